//! `dropsolve pause` and `dropsolve resume`

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::hot_folder::{check_exists, no_daemon};
use super::settings::Settings;
use super::{Exit, stdout};
use crate::config::Overrides;
use crate::daemon::{Status, pause_id, set_paused};
use crate::error::Fatal;
use crate::outbox::has_state_folder;
use crate::sys::{Links, Tree};

const POLL: Duration = Duration::from_millis(50);

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve pause --wait && ./upgrade-the-tool && dropsolve resume")]
pub(super) struct Pause {
    /// Return only when nothing runs any more
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    daemon: WhichDaemon,
}

#[derive(Args)]
pub(super) struct WhichDaemon {
    /// The outbox of the daemon
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    outbox: Option<PathBuf>,
}

pub(super) fn pause(arguments: &Pause, settings: &Settings) -> Result<Exit, Fatal> {
    let outbox = arguments.daemon.outbox(settings)?;
    set_paused(&outbox, true).map_err(Fatal::at("pause the daemon of", outbox.root()))?;
    let mut status = await_status(&outbox, true, |_| true)?;
    if arguments.wait && status.finishing > 0 {
        log::info!("waiting for the work that is under way");
        status = await_status(&outbox, true, |status| status.finishing == 0)?;
    }
    let text = match status.running {
        true => format!("{}\n", status.pause_line()),
        false => format!("paused: {}; one that starts will be paused\n", no_daemon(outbox.root())),
    };
    stdout::write(text).map(|_| Exit::Success)
}

pub(super) fn resume(arguments: &WhichDaemon, settings: &Settings) -> Result<Exit, Fatal> {
    let outbox = arguments.outbox(settings)?;
    set_paused(&outbox, false).map_err(Fatal::at("resume the daemon of", outbox.root()))?;
    let text = match await_status(&outbox, false, |_| true)?.running {
        true => "resumed\n".into(),
        false => format!("resumed, but {}\n", no_daemon(outbox.root())),
    };
    stdout::write(text).map(|_| Exit::Success)
}

impl WhichDaemon {
    fn outbox(&self, settings: &Settings) -> Result<Tree, Fatal> {
        let overrides = Overrides { outbox: self.outbox.clone(), ..Overrides::default() };
        let config = settings.of_daemon(overrides, has_state_folder)?;
        // A pause in the wrong folder must not seem to have worked.
        if self.outbox.is_some() || !config.inbox.exists() {
            check_exists(&config.outbox)?;
        }
        Ok(Tree::new(&config.outbox, Links::Refuse))
    }
}

/// Waits until no daemon runs, or its status shows that it has seen the change and `is_done` holds.
fn await_status(
    outbox: &Tree,
    is_paused: bool,
    is_done: impl Fn(&Status) -> bool,
) -> Result<Status, Fatal> {
    let mut unseen_for = Duration::ZERO;
    loop {
        let status = Status::read(outbox.root())?;
        let id = pause_id(outbox).map_err(Fatal::at("read the outbox", outbox.root()))?;
        let has_seen_it = status.pause_id == id && !status.stale;
        if id.is_some() != is_paused {
            let other = if is_paused { "resumed" } else { "paused" };
            return Err(Fatal::Refused(format!("someone has {other} the daemon meanwhile")));
        } else if !status.running || (has_seen_it && is_done(&status)) {
            return Ok(status);
        }
        unseen_for = if has_seen_it { Duration::ZERO } else { unseen_for + POLL };
        if unseen_for > 2 * Status::STALE_AFTER {
            let message = "the daemon does not answer, but the change holds for when it does; \
                           see `dropsolve status`";
            return Err(Fatal::Refused(message.into()));
        }
        std::thread::sleep(POLL);
    }
}
