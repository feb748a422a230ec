//! `dropsolve watch`

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::settings::Settings;
use super::{Exit, args, signals};
use crate::config::Config;
use crate::daemon::{self, Stopped};
use crate::error::Fatal;

pub(super) fn run(arguments: &args::Watch, settings: &Settings) -> Result<Exit, Fatal> {
    let (sender, received) = crossbeam_channel::unbounded();
    let heard = if arguments.once { signals::interrupts() } else { vec![SIGHUP, SIGINT, SIGTERM] };
    signals::listen(move |signal| _ = sender.send(signal), &heard)?;
    let load = || settings.load(settings.source.as_deref(), arguments.settings.overrides());
    let adopt = |config: &Config| {
        settings.logging.follow(config);
        config.log_warnings();
    };
    let Stopped { signal, status } = daemon::run(load, adopt, &received, arguments.once)?;
    Ok(if arguments.once {
        Exit::of_run(signal, !status.faults.is_empty(), status.failed > 0)
    } else {
        Exit::Success
    })
}
