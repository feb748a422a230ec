//! Shared code of the commands that act on a daemon's folders from outside.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, ValueHint};

use super::settings::Settings;
use crate::cancel::Cancel;
use crate::config::{Config, Overrides};
use crate::daemon::Status;
use crate::error::Fatal;
use crate::input::{After, InputPath};
use crate::outbox::{daemon_of, has_state_folder};
use crate::spool::SPOOL_FOLDER;
use crate::sys::{Links, Tree};
use crate::text::escape_path;

/// How much longer than its settings say a busy daemon may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

#[derive(Args)]
pub(super) struct Folders {
    /// The folder of inputs
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub inbox: Option<PathBuf>,
    /// The folder of results, which has the history
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub outbox: Option<PathBuf>,
}

impl Folders {
    pub fn config(&self, settings: &Settings) -> Result<Config, Fatal> {
        let (inbox, outbox) = (self.inbox.clone(), self.outbox.clone());
        let config = settings
            .of_daemon(Overrides { inbox, outbox, ..Overrides::default() }, has_state_folder)?;
        self.inbox.iter().chain(&self.outbox).try_for_each(|named| check_exists(named))?;
        Ok(config)
    }
}

/// Refuses a missing folder, so that a mistyped name does not look like an empty folder.
pub(super) fn check_exists(folder: &Path) -> Result<(), Fatal> {
    folder.metadata().map(drop).map_err(Fatal::at("find", folder))
}

pub(super) fn no_daemon(outbox: &Path) -> String {
    format!("no daemon has the outbox {}", escape_path(outbox))
}

/// Whether the hot folder is a mirror. A running daemon's status decides, since its flags may
/// override the config. Otherwise a spool shows that it is a queue.
pub(super) fn keeps_inputs(config: &Config, status: Option<&Status>) -> bool {
    match status.and_then(|status| status.after) {
        Some(after) => after == After::Keep,
        None => config.after == After::Keep && !config.inbox.join(SPOOL_FOLDER).exists(),
    }
}

/// Waits until the file that has this name has left the inbox. Returns false if no daemon runs, or
/// the file stays for longer than a finished one would.
pub(super) fn await_free_name(
    config: &Config,
    path: &InputPath,
    cancel: &Cancel,
) -> io::Result<bool> {
    let inbox = Tree::new(&config.inbox, Links::Refuse);
    let occupant = || Ok::<_, io::Error>(inbox.stat(path.as_path())?.map(|it| it.version().file));
    let (first, start, mut has_said_so) = (occupant()?, Instant::now(), false);
    loop {
        std::thread::sleep(POLL);
        if first.is_none() || occupant()? != first {
            return Ok(true);
        } else if cancel.is_raised()
            || daemon_of(&config.outbox).is_ok_and(|daemon| daemon.is_none())
            || start.elapsed() > config.watch.settle + config.watch.linger + PATIENCE
        {
            return Ok(false);
        } else if start.elapsed().as_secs() > 0 && !std::mem::replace(&mut has_said_so, true) {
            log::info!("{path}: waiting for the file of that name to leave the inbox");
        }
    }
}
