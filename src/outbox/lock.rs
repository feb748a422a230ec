//! The outbox's lock: one daemon, or any number of batches.
//!
//! A daemon also shows when it last found its status file up to date: in a second file it locks the
//! byte whose offset is that Unix time. So an idle daemon writes nothing to its disk, and a stuck
//! one is found out, also from another machine.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::STATE_FOLDER;
use crate::error::Fatal;
use crate::sys::{FileLock, Tree, first_number_without, if_found, open_latest};
use crate::text::escape_path;

const LOCK_FILE: &str = "lock";
const CONFIRMATION_FILE: &str = "confirmed";

/// Who takes the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Daemon,
    Batch,
}

pub(crate) enum LockError {
    /// Another process holds the lock. The message says which kind.
    Taken(Fatal),
    Io(io::Error),
}

impl From<io::Error> for LockError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) struct Lock {
    /// `None` while the lock is lost and cannot be taken again.
    lock: Option<FileLock>,
    /// The second file, and the time whose byte is locked in it.
    confirmation: Option<(FileLock, u64)>,
    holder: Holder,
}

impl Lock {
    pub fn take(outbox: &Tree, holder: Holder) -> Result<Self, Fatal> {
        let mut lock = Self { lock: None, confirmation: None, holder };
        lock.renew(outbox).map(|_| lock).map_err(|error| match error {
            LockError::Taken(refusal) => refusal,
            LockError::Io(error) => Fatal::at("lock the outbox", outbox.root())(error),
        })
    }

    /// Takes the lock again if it has been lost. Returns whether it did.
    pub fn renew(&mut self, outbox: &Tree) -> Result<bool, LockError> {
        let folder = outbox.make_folder(STATE_FOLDER.as_ref())?;
        if self.lock.as_ref().map_or(Ok(false), |lock| lock.is_held(&folder))? {
            return Ok(false);
        }
        // Close the old descriptors first: closing one later would drop the new lock on the same
        // file.
        (self.lock, self.confirmation) = (None, None);
        let lock = FileLock::open(&folder, LOCK_FILE.as_ref())?;
        let is_taken = match self.holder {
            Holder::Daemon => lock.lock()?,
            Holder::Batch => lock.lock_shared()?,
        };
        if !is_taken {
            return Err(LockError::Taken(refusal(outbox.root(), self.holder)));
        }
        self.lock = Some(lock);
        Ok(true)
    }

    /// Tells `status` that the status file is up to date.
    pub fn confirm_status(&mut self, outbox: &Tree) -> io::Result<()> {
        let (file, earlier) = match self.confirmation.take() {
            Some(confirmation) => confirmation,
            None => {
                let folder = outbox.folder(STATE_FOLDER.as_ref())?;
                (FileLock::open(&folder, CONFIRMATION_FILE.as_ref())?, 0)
            }
        };
        let now = unix_time();
        let has_moved = now != earlier && file.lock_byte(now)?;
        if has_moved && earlier > 0 {
            file.unlock_byte(earlier)?;
        }
        self.confirmation = Some((file, if has_moved { now } else { earlier }));
        Ok(())
    }
}

fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

fn refusal(outbox: &Path, wanted_by: Holder) -> Fatal {
    let (daemon, outbox) = (daemon_of(outbox), escape_path(outbox));
    Fatal::Refused(match (daemon, wanted_by) {
        (Ok(None), _) => {
            format!("a batch is writing to the outbox {outbox}; start the daemon when it is done")
        }
        (_, Holder::Daemon) => format!(
            "another daemon is already running on the outbox {outbox}; see `dropsolve status`"
        ),
        (_, Holder::Batch) => format!(
            "a daemon is running on the outbox {outbox}; a reload (SIGHUP) makes it solve the inbox again, \
             or give another folder with --out"
        ),
    })
}

/// What the outbox's lock reveals about the daemon that holds it.
pub(crate) struct RunningDaemon {
    /// 0 if it runs in another namespace or on another machine.
    pub pid: u32,
    /// When it last found its status file up to date. A daemon of an earlier release does not say.
    pub status_confirmed: Option<u64>,
}

pub(crate) fn daemon_of(outbox: &Path) -> io::Result<Option<RunningDaemon>> {
    let open = |name| if_found(open_latest(&outbox.join(STATE_FOLDER).join(name)));
    let Some(pid) = open(LOCK_FILE)?.map_or(Ok(None), |file| FileLock::holder(&file, 0))? else {
        return Ok(None);
    };
    let confirmed = open(CONFIRMATION_FILE)?.map_or(Ok(None), |file| confirmed_time(&file))?;
    Ok(Some(RunningDaemon { pid, status_confirmed: confirmed }))
}

/// The time whose byte is locked. SMB tells whether a range has a lock, but not where, so the byte
/// is found by a search.
fn confirmed_time(file: &File) -> io::Result<Option<u64>> {
    let now = unix_time();
    let is_older = |age| Ok(age < now && FileLock::holder(file, now - age)?.is_none());
    let is_confirmed = FileLock::holder(file, 0)?.is_some();
    is_confirmed.then(|| first_number_without(is_older).map(|age| now - age)).transpose()
}
