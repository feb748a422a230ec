//! Files and folders that their owner keeps locked, so that those of a dead owner can be swept up.
//!
//! The kernel drops a lock however its owner ends, and on a shared file system other machines see
//! it too.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::file_lock::is_refusal;
use super::file_system::FileSystemKind;

const MOST_TRIES: usize = 10;

/// Locks what `create` makes and opens. A sweep may take that for a dead owner's before it is
/// locked, or even opened. Then `create` is called again.
pub(crate) fn create_locked(
    mut create: impl FnMut() -> io::Result<Option<File>>,
) -> io::Result<File> {
    for _ in 0..MOST_TRIES {
        if let Some(file) = create()?
            // Where the file system has no locks, no sweep can take one either.
            && !file.try_lock().is_err_and(is_taken)
            && file.metadata()?.nlink() > 0
        {
            return Ok(file);
        }
    }
    Err(io::Error::other("something keeps removing or locking what was just made there"))
}

fn is_taken(error: TryLockError) -> bool {
    match error {
        TryLockError::WouldBlock => true,
        TryLockError::Error(error) => is_refusal(&error),
    }
}

/// What the lock on a file or a folder tells of its owner.
pub(crate) enum Owner {
    /// There is no such file or folder.
    Missing,
    /// The owner is alive, or that cannot be told, so nothing may be swept up.
    Alive,
    /// Keep the lock while sweeping: it tells an owner that is only just starting to try again.
    Dead { _lock: File },
}

impl Owner {
    pub fn of(path: &Path) -> Self {
        if !path.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_dir()) {
            return Self::Missing;
        }
        match File::open(path) {
            // A share keeps the lock on a folder to one machine, and the owner may run on another.
            Ok(file) if path.is_dir() && FileSystemKind::of(&file).may_have_server() => Self::Alive,
            Ok(file) if file.try_lock_shared().is_ok() => Self::Dead { _lock: file },
            _ => Self::Alive,
        }
    }

    pub fn is_dead(&self) -> bool {
        matches!(self, Self::Dead { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_swept_up_before_it_is_locked_is_made_again_but_not_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("marker");
        let swept = |mut times: usize| {
            create_locked(|| {
                let file = File::create(&path)?;
                if times > 0 {
                    times -= 1;
                    std::fs::remove_file(&path)?;
                }
                Ok(Some(file))
            })
        };
        assert!(swept(usize::MAX).is_err());
        assert!(matches!(Owner::of(&path), Owner::Missing));
        let lock = swept(2).unwrap();
        assert!(matches!(Owner::of(&path), Owner::Alive));
        lock.unlock().unwrap();
        assert!(Owner::of(&path).is_dead());
    }
}
