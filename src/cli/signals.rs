//! Signals, handled on a thread of their own.

use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Exit;
use crate::cancel::Cancel;
use crate::error::{Fatal, spawn};
use crate::sys::ignores_hang_up;

pub(super) fn listen(
    mut on_signal: impl FnMut(i32) + Send + 'static,
    signals: &[i32],
) -> Result<(), Fatal> {
    let mut signals = Signals::new(signals).map_err(Fatal::to("handle signals"))?;
    spawn("signals", move || signals.forever().for_each(&mut on_signal)).map(drop)
}

/// The first signal cancels the work and is remembered; a second ends the process at once.
pub(super) fn cancel_on_interrupt(cancel: Cancel) -> Result<Arc<OnceLock<i32>>, Fatal> {
    let first = Arc::new(OnceLock::new());
    let seen = Arc::clone(&first);
    let on_signal = move |signal| match seen.set(signal) {
        Ok(()) => cancel.raise(),
        Err(_) => exit_by(signal),
    };
    listen(on_signal, &interrupts()).map(|()| first)
}

/// Programs have process groups of their own, so the terminal's Ctrl-C does not reach them.
pub(super) fn exit_on_interrupt(cancel: Cancel) -> Result<(), Fatal> {
    let on_signal = move |signal| {
        // Holding standard error keeps the other threads from reporting the kill as an error.
        let _silence = std::io::stderr().lock();
        cancel.raise();
        exit_by(signal);
    };
    listen(on_signal, &interrupts())
}

/// A hang-up interrupts too, unless it is ignored, as under `nohup`.
pub(super) fn interrupts() -> Vec<i32> {
    let hang_up = (!ignores_hang_up()).then_some(SIGHUP);
    [SIGINT, SIGTERM].into_iter().chain(hang_up).collect()
}

fn exit_by(signal: i32) {
    signal_hook::low_level::exit(Exit::Signal(signal).code().into())
}
