//! The daemon: its start, reloads and stop.
//!
//! `tracker` and `schedule` are the policy. `events` and `scanner` bring them news, `main_loop`
//! waits for it and `desk` hands it over. `ledger`, `keeper` and `systemd` tell the world.

mod desk;
mod events;
mod faults;
mod handover;
mod keeper;
mod ledger;
mod main_loop;
mod metrics;
mod premises;
mod reasons;
mod scanner;
mod schedule;
mod status;
mod systemd;
mod tracker;

use std::sync::Arc;

use crossbeam_channel::Receiver;
use signal_hook::consts::SIGHUP;

pub(crate) use status::{Status, unix_seconds};

use self::main_loop::MainLoop;
use self::premises::Premises;
use crate::config::Config;
use crate::error::Fatal;

pub(crate) struct Stopped {
    /// `None` when `--once` ran to its end.
    pub signal: Option<i32>,
    pub status: Status,
}

/// `load` reads the settings, at the start and at each reload; `adopt` is told which come into
/// force.
pub(crate) fn run(
    load: impl Fn() -> Result<Config, Fatal>,
    adopt: impl Fn(&Config),
    signals: &Receiver<i32>,
    once: bool,
) -> Result<Stopped, Fatal> {
    let mut premises = Premises::open(load()?, None)?;
    let mut handover = None;
    loop {
        adopt(&premises.config);
        let lock = Arc::clone(&premises.lock);
        let mut main_loop = MainLoop::start(premises, once)?;
        if let Some(handover) = handover.take() {
            main_loop.take_over(handover);
        }
        premises = loop {
            systemd::ready();
            let signal = main_loop.run(signals);
            if once || signal != Some(SIGHUP) {
                systemd::stopping();
                let (status, _) = main_loop.stop(once && signal.is_none())?;
                log::info!("stopped: {} solved, {} failed", status.solved, status.failed);
                return Ok(Stopped { signal, status });
            }
            systemd::reloading();
            match load().and_then(|config| Premises::open(config, Some(&lock))) {
                Ok(premises) => break premises,
                Err(error) => log::error!("not reloaded, the old settings stay: {error}"),
            }
        };
        handover = Some(main_loop.stop(false)?.1);
        log::info!("reloaded the settings");
    }
}
