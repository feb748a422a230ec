//! The outbox's lock: one daemon, or any number of batches.
//!
//! It is a POSIX record lock, because `status` can ask about one without taking it. A process
//! loses such a lock when it closes any descriptor of the file, so a holder never reopens it.
//!
//! The length of the daemon's lock is the Unix time at which it last found its status file up to
//! date. So an idle daemon shows that it is alive without writing, and a stuck one is found out.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::STATE_FOLDER;
use crate::error::Fatal;
use crate::sys::{Stat, Tree, if_found, lock_range};
use crate::text::escape_path;

const LOCK_FILE: &str = "lock";

/// Who takes the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Daemon,
    Batch,
}

pub(crate) enum LockError {
    /// Says who has the outbox.
    Taken(Fatal),
    Io(io::Error),
}

impl From<io::Error> for LockError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) struct Lock {
    file: File,
    holder: Holder,
}

impl Lock {
    pub fn take(outbox: &Tree, holder: Holder) -> Result<Self, Fatal> {
        Self::try_take(outbox, holder).map_err(|error| match error {
            LockError::Taken(refusal) => refusal,
            LockError::Io(error) => Fatal::at("lock the outbox", outbox.root())(error),
        })
    }

    /// Takes the lock again if its file is no longer the one in the outbox. Returns whether it did.
    pub fn renew(&mut self, outbox: &Tree) -> Result<bool, LockError> {
        if self.guards(outbox)? {
            return Ok(false);
        }
        // A share that was mounted anew may still know of the old lock.
        _ = lock_range(&self.file, FlockType::Unlocked, 0..0);
        *self = Self::try_take(outbox, self.holder)?;
        // Closing the old descriptor has dropped the new lock if both are of one file.
        acquire(&self.file, self.holder, outbox).map(|()| true)
    }

    /// Tells `status` that the status file is up to date.
    pub fn confirm_status(&self, outbox: &Tree) -> Result<(), LockError> {
        acquire(&self.file, self.holder, outbox)
    }

    pub fn guards(&self, outbox: &Tree) -> io::Result<bool> {
        let held = Stat::of(&self.file);
        let visible = outbox.stat(&Path::new(STATE_FOLDER).join(LOCK_FILE))?;
        Ok(visible.zip(held.ok()).is_some_and(|(visible, held)| visible.is_same_file(&held)))
    }

    fn try_take(outbox: &Tree, holder: Holder) -> Result<Self, LockError> {
        let file = outbox.make_folder(STATE_FOLDER.as_ref())?.open_or_create(LOCK_FILE.as_ref())?;
        acquire(&file, holder, outbox).map(|()| Self { file, holder })
    }
}

fn acquire(file: &File, holder: Holder, outbox: &Tree) -> Result<(), LockError> {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()).max(1);
    let locked = match holder {
        // The clock may have been set back. An empty range reaches to the end of all offsets.
        Holder::Daemon => lock_range(file, FlockType::WriteLock, 0..now)
            .and_then(|()| lock_range(file, FlockType::Unlocked, now..now)),
        Holder::Batch => lock_range(file, FlockType::ReadLock, 0..0),
    };
    locked.map_err(|error| match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EACCES) => LockError::Taken(refusal(outbox.root(), file, holder)),
        _ => LockError::Io(error),
    })
}

fn refusal(outbox: &Path, file: &File, wanted_by: Holder) -> Fatal {
    let outbox = escape_path(outbox);
    Fatal::Refused(match (holding_daemon(file), wanted_by) {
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

/// What its lock tells of a daemon.
pub(crate) struct RunningDaemon {
    /// 0 if it runs in another namespace.
    pub pid: u32,
    /// When it last found its status file up to date. A daemon of format version 1 does not say.
    pub status_confirmed: Option<u64>,
}

pub(crate) fn daemon_of(outbox: &Path) -> io::Result<Option<RunningDaemon>> {
    if_found(File::open(outbox.join(STATE_FOLDER).join(LOCK_FILE)))?
        .map_or(Ok(None), |file| holding_daemon(&file))
}

fn holding_daemon(file: &File) -> io::Result<Option<RunningDaemon>> {
    // Only a daemon's exclusive lock stands in a reader's way.
    let obstacle = fcntl_getlk(file, &Flock::from(FlockType::ReadLock))?;
    Ok(obstacle.map(|lock| RunningDaemon {
        pid: lock.pid.map_or(0, |pid| pid.as_raw_pid().unsigned_abs()),
        status_confirmed: Some(lock.length).filter(|&length| length > 0),
    }))
}
