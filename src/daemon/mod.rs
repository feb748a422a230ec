//! The daemon.
//!
//! `state` makes every decision, by the `policy`, and the other modules serve it. `event_loop`
//! feeds it with events from the `watcher` and the results of `tasks`, and has the `dispatcher`
//! start what it asks for; `messages` has those inputs and outputs. A `hot_folder` is one set of
//! settings with its folders opened, and has a `retention_thread`. `status`, `systemd` and
//! `log_queue` report on the daemon. `pause` and `retry` are what other commands do to it.

mod agenda;
mod dispatcher;
mod event_loop;
mod hot_folder;
mod lanes;
pub(crate) mod log_queue;
mod messages;
mod mirror;
mod mount_points;
mod pause;
mod policy;
mod queue;
mod retention_thread;
mod retry;
#[cfg(test)]
mod simulation;
mod state;
mod status;
mod stopwatch;
mod systemd;
mod tasks;
#[cfg(test)]
mod tests;
mod uploads;
mod watcher;

use std::sync::Arc;

use crossbeam_channel::{Receiver, select};

pub(crate) use pause::{pause_id, set_paused};
pub(crate) use retry::KeptFiles;
pub(crate) use status::{Status, unix_seconds};

use self::event_loop::{EventLoop, LoopEnd};
use self::hot_folder::{HotFolder, Loader};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::error::Fatal;
use crate::sys::process::end_earlier_runs;

/// The signals that the daemon receives. Each channel holds one, so repeats merge.
pub(crate) struct Signals {
    /// Raised before the signal reaches `stops`.
    pub stop: Cancel,
    pub stops: Receiver<i32>,
    pub reloads: Receiver<()>,
}

pub(crate) struct Stopped {
    /// `None` when `--once` ran to its end.
    pub signal: Option<i32>,
    pub status: Status,
}

/// Runs the daemon until it stops. `load` reads the settings, at the start and at each reload.
/// `adopt` is called with the settings that come into force.
pub(crate) fn run(
    load: impl Fn() -> Result<Config, Fatal> + Send + Sync + 'static,
    adopt: impl Fn(&Config),
    signals: &Signals,
    once: bool,
) -> Result<Stopped, Fatal> {
    let loader =
        Loader { load: Arc::new(load), stop: signals.stop.clone(), once, end_earlier_runs };
    let folder = select! {
        recv(loader.prepare(None).prepared) -> prepared => prepared.unwrap_or_else(|_| Err(HotFolder::panicked()))?,
        recv(signals.stops) -> signal => return Ok(Stopped { signal: signal.ok(), status: Status::default() }),
    };
    adopt(&folder.config);
    let mut event_loop = EventLoop::new(folder);
    let mut reload = None;
    systemd::ready();
    let signal = loop {
        // The loop runs on while new settings are prepared, and a stop does not wait for them.
        match event_loop.run(signals, reload.as_ref()) {
            LoopEnd::Stop(signal) => break Ok(Some(signal)),
            LoopEnd::Finished => break Ok(None),
            LoopEnd::Fatal(error) => break Err(error),
            LoopEnd::ReloadAsked => {
                systemd::reloading();
                reload = Some(loader.prepare(Some(event_loop.folder())));
            }
            LoopEnd::Prepared(prepared) => {
                match prepared {
                    Ok(folder) => {
                        adopt(&folder.config);
                        event_loop.switch_to(folder);
                        log::info!("reloaded the settings");
                    }
                    Err(error) => log::error!("not reloaded, the old settings stay: {error}"),
                }
                reload = None;
                systemd::ready();
            }
        }
    };
    systemd::stopping();
    let status = event_loop.stop(matches!(signal, Ok(None)));
    log::info!("stopped: {} solved, {} failed", status.solved, status.failed);
    Ok(Stopped { signal: signal?, status })
}
