//! `dropsolve watch`

use std::time::Duration;

use super::settings::Settings;
use super::{Exit, args, signals};
use crate::config::{Config, Overrides};
use crate::daemon::{self, Stopped, log_queue};
use crate::error::Fatal;

pub(super) fn run(arguments: &args::Watch, settings: &Settings) -> Result<Exit, Fatal> {
    let signals = signals::for_daemon(arguments.once)?;
    let program = arguments.solver.given(arguments.name.result.as_ref());
    let (loading, overrides) =
        (settings.clone(), Overrides { program, ..arguments.settings.overrides() });
    let load = move || loading.load(overrides.clone());
    let adopt = |config: &Config| {
        settings.logging.follow(config);
        config.log_warnings();
    };
    let stopped = daemon::run(load, adopt, &signals, arguments.once);
    // After a finished `--once`, wait for the whole log: a pager may be slow to read it.
    let is_finished = stopped.as_ref().is_ok_and(|stopped| stopped.signal.is_none());
    while !log_queue::drain(Duration::from_millis(200)) && is_finished && signals.stops.is_empty() {
    }
    let Stopped { signal, status } = stopped?;
    Ok(if arguments.once {
        Exit::of_run(signal, !status.errors.is_empty(), status.failed > 0)
    } else {
        Exit::Success
    })
}
