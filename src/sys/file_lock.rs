//! A lock on a file, which other processes can ask about without taking it.
//!
//! It is a POSIX record lock, which SMB and NFS pass on to their servers. Three rules follow:
//!
//! - A process loses it when it closes any descriptor of the file, so a holder never reopens that.
//! - SMB refuses a range that the same process holds, so each range is locked once.
//! - A server can forget it, so a holder that lasts asks [`FileLock::is_held`] from time to time.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::raw::lock_range;
use super::{Folder, Stat};

/// An empty range reaches to the end of all offsets.
const WHOLE_FILE: Range<u64> = 0..0;

/// Dropping it unlocks the file.
pub(crate) struct FileLock {
    file: File,
    name: OsString,
    is_on_share: bool,
}

impl FileLock {
    /// Makes the file if it is missing, and does not lock it yet.
    pub fn open(folder: &Folder, name: &OsStr) -> io::Result<Self> {
        let is_on_share = folder.file_system().may_have_server();
        Ok(Self { file: folder.open_or_create(name)?, name: name.into(), is_on_share })
    }

    /// Takes an exclusive lock. Returns false if another process has any lock on the file.
    pub fn lock(&self) -> io::Result<bool> {
        self.set(FlockType::WriteLock, WHOLE_FILE)
    }

    /// Takes a shared lock. Returns false if another process has an exclusive lock on the file.
    pub fn lock_shared(&self) -> io::Result<bool> {
        self.set(FlockType::ReadLock, WHOLE_FILE)
    }

    pub fn lock_byte(&self, offset: u64) -> io::Result<bool> {
        self.set(FlockType::WriteLock, offset..offset + 1)
    }

    pub fn unlock_byte(&self, offset: u64) -> io::Result<()> {
        lock_range(&self.file, FlockType::Unlocked, offset..offset + 1)
    }

    fn set(&self, kind: FlockType, range: Range<u64>) -> io::Result<bool> {
        // Try several times on a share, since an SMB client asks about a lock by taking it for a
        // moment.
        let mut tries_left = if self.is_on_share { 10 } else { 0 };
        loop {
            match lock_range(&self.file, kind, range.clone()) {
                Err(error) if is_refusal(&error) && tries_left == 0 => return Ok(false),
                Err(error) if is_refusal(&error) => tries_left -= 1,
                locked => return locked.map(|()| true),
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Whether the file is still the one in `folder`, and its server still knows of the lock.
    pub fn is_held(&self, folder: &Folder) -> io::Result<bool> {
        let files = folder.stat(&self.name)?.zip(Stat::of(&self.file).ok());
        Ok(files.is_some_and(|(named, held)| named.is_same_file(&held)) && !self.is_forgotten())
    }

    /// Whether the server has forgotten the lock. After a new connection, SMB refuses to flush the
    /// file. After its lease has run out, NFS refuses a direct read, which gets to the server.
    fn is_forgotten(&self) -> bool {
        let read = || {
            _ = fcntl_setfl(&self.file, OFlags::DIRECT);
            self.file.read_at(&mut [0], 0)
        };
        let has_failed = |error: io::Error| {
            matches!(error.raw_os_error(), Some(libc::EBADF | libc::EIO | libc::ESTALE))
        };
        self.is_on_share && self.file.sync_data().and_then(|()| read()).is_err_and(has_failed)
    }

    /// The process that has an exclusive lock on `file` at this offset or beyond. It is 0 if that
    /// runs in another namespace or on another machine.
    pub fn holder(file: &File, start: u64) -> io::Result<Option<u32>> {
        let obstacle = fcntl_getlk(file, &Flock { start, ..FlockType::ReadLock.into() })?;
        let pid = |lock: Flock| lock.pid.map_or(0, |pid| pid.as_raw_pid().unsigned_abs());
        // For a holder on another machine, SMB names the process that asks.
        Ok(obstacle.map(pid).map(|pid| if pid == std::process::id() { 0 } else { pid }))
    }
}

/// Whether a lock failed because another process has it. SMB says so with `EACCES`.
pub(super) fn is_refusal(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES))
}
