//! The outbox's lock: one daemon, or any number of batches.
//!
//! It is a POSIX record lock, because `status` can ask about one without taking it. A process
//! loses such a lock when it closes any descriptor of the file, so a holder never reopens it.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::STATE_FOLDER;
use crate::error::Fatal;
use crate::sys::{Stat, Tree, if_found};
use crate::text::escape_path;

const LOCK_FILE: &str = "lock";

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

    /// Takes the lock again if its file was removed.
    pub fn renew(&mut self, outbox: &Tree) -> Result<(), LockError> {
        if self.guards(outbox)? {
            return acquire(&self.file, self.holder, outbox);
        }
        *self = Self::try_take(outbox, self.holder)?;
        Ok(())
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
    let operation = match holder {
        Holder::Daemon => FlockOperation::NonBlockingLockExclusive,
        Holder::Batch => FlockOperation::NonBlockingLockShared,
    };
    fcntl_lock(file, operation).map_err(|error| match error {
        Errno::AGAIN | Errno::ACCESS => LockError::Taken(refusal(outbox.root(), file, holder)),
        _ => LockError::Io(error.into()),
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

/// The process id of the outbox's daemon; 0 if it runs in another namespace.
pub(crate) fn daemon_of(outbox: &Path) -> io::Result<Option<i32>> {
    if_found(File::open(outbox.join(STATE_FOLDER).join(LOCK_FILE)))?
        .map_or(Ok(None), |file| holding_daemon(&file))
}

fn holding_daemon(file: &File) -> io::Result<Option<i32>> {
    // Only a daemon's exclusive lock stands in a reader's way.
    let obstacle = fcntl_getlk(file, &Flock::from(FlockType::ReadLock))?;
    Ok(obstacle.map(|lock| lock.pid.map_or(0, |pid| pid.as_raw_pid())))
}
