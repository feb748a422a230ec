//! Recognising a file again after a rename, a restart or a new mount.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A file's identity, size and mtime. Unlike a [`Version`](super::Version), it can be stored, and a
/// rename or a `chmod` does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// A hash of the inode and the birth time, which tells it from a later file with that inode.
    pub identity: u64,
    pub size: u64,
    /// In nanoseconds.
    pub modified: u64,
}

impl Stamp {
    pub fn of(file: &File) -> io::Result<Self> {
        let found = file.metadata()?;
        let nanoseconds = |time: io::Result<SystemTime>| {
            let since_epoch = time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
            Some(since_epoch.as_nanos() as u64)
        };
        let [born, modified] =
            [found.created(), found.modified()].map(|time| nanoseconds(time).unwrap_or(0));
        Ok(Self { identity: hash_numbers([found.ino(), born]), size: found.size(), modified })
    }

    /// Whether two stamps are of one unchanged file. Some shares make up new inode numbers at each
    /// mount, so unless `is_local`, the size and mtime decide.
    pub fn matches(self, other: Self, is_local: bool) -> bool {
        self == Self { identity: if is_local { other.identity } else { self.identity }, ..other }
    }

    /// Whether it may be the file that was `written` to a share whose server has since rounded the
    /// mtime, as FAT does to two seconds.
    pub fn is_rounded_from(self, written: Self) -> bool {
        const SECOND: u64 = 1_000_000_000;
        self.size == written.size
            && self.modified.is_multiple_of(SECOND)
            && !written.modified.is_multiple_of(SECOND)
            && self.modified.abs_diff(written.modified) < 2 * SECOND
    }
}

/// Stored names and labels depend on this hash, so it must stay the same in every release.
pub(crate) fn hash_numbers<const N: usize>(numbers: [u64; N]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(numbers.map(u64::to_le_bytes).as_flattened())
}
