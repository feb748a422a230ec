//! Signals, handled on a thread of their own.

use std::time::Duration;

use crossbeam_channel::Receiver;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Exit;
use crate::cancel::Cancel;
use crate::daemon;
use crate::error::Fatal;
use crate::program::await_scratch_removals;
use crate::sys::{is_signal_ignored, process};
use crate::threads::spawn;

/// Handles the daemon's signals. SIGHUP reloads, except under `--once`, where it interrupts.
pub(super) fn for_daemon(once: bool) -> Result<daemon::Signals, Fatal> {
    let ((stop_sender, stops), (reload_sender, reloads)) =
        (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
    let (stop, stopping) =
        (Cancel::default(), if once { interrupts() } else { vec![SIGINT, SIGTERM] });
    let reloading: &[_] = if once { &[] } else { &[SIGHUP] };
    listen(&stop, &stopping, reloading, move |signal| match reloading.contains(&signal) {
        true => _ = reload_sender.try_send(()),
        false => _ = stop_sender.try_send(signal),
    })?;
    Ok(daemon::Signals { stop, stops, reloads })
}

/// The first signal cancels the work and is passed on; a second ends the process at once.
pub(super) fn cancel_on_interrupt(cancel: &Cancel) -> Result<Receiver<i32>, Fatal> {
    let (sender, first) = crossbeam_channel::bounded(1);
    let mut is_first = true;
    listen(cancel, &interrupts(), &[], move |signal| match std::mem::take(&mut is_first) {
        true => _ = sender.send(signal),
        false => exit_by(signal),
    })?;
    Ok(first)
}

/// For work that may be blocked on standard input: the process ends from the signal's thread, once
/// its programs have had their time to clean up.
pub(super) fn exit_on_interrupt(cancel: &Cancel) -> Result<(), Fatal> {
    listen(cancel, &interrupts(), &[], move |signal| {
        process::await_all_groups();
        exit_by(signal);
    })
}

/// The `stopping` signals raise `cancel`. Those and the `others` are passed to `on_signal`.
fn listen(
    cancel: &Cancel,
    stopping: &[i32],
    others: &[i32],
    mut on_signal: impl FnMut(i32) + Send + 'static,
) -> Result<(), Fatal> {
    let mut signals =
        Signals::new(stopping.iter().chain(others)).map_err(Fatal::to("handle signals"))?;
    stopping
        .iter()
        .try_for_each(|&signal| cancel.raise_on(signal))
        .map_err(Fatal::to("handle signals"))?;
    spawn("signals", move || signals.forever().for_each(&mut on_signal)).map(drop)
}

/// A hang-up interrupts too, unless it is ignored, as under `nohup`.
fn interrupts() -> Vec<i32> {
    let hang_up = (!is_signal_ignored(SIGHUP)).then_some(SIGHUP);
    [SIGINT, SIGTERM].into_iter().chain(hang_up).collect()
}

fn exit_by(signal: i32) {
    process::kill_all_groups();
    await_scratch_removals(Duration::from_millis(100));
    signal_hook::low_level::exit(Exit::Signal(signal).code().into())
}
