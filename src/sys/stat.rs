//! What `stat` tells of a file, and the version made of it.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;

use super::EntryKind;

/// Device, inode, size, mtime and ctime. Hashed, as the daemon keeps one for each file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    /// A hash of all but the ctime, which also moves when any link to the file is made, renamed or
    /// removed.
    pub file: u64,
    pub ctime: u64,
}

/// What `stat` returns. Its field types differ between platforms, so they are read through `i128`,
/// which holds them all.
#[derive(Clone, Copy)]
pub(crate) struct Stat(pub(super) rustix::fs::Stat);

impl Stat {
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(Self(rustix::fs::fstat(file)?))
    }

    /// Follows links.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::stat(path)?))
    }

    /// Does not follow a link.
    pub fn of_entry(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::lstat(path)?))
    }

    pub fn kind(&self) -> EntryKind {
        FileType::from_raw_mode(self.0.st_mode).into()
    }

    pub fn is_file(&self) -> bool {
        self.kind() == EntryKind::File
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == EntryKind::Folder
    }

    pub fn owner(&self) -> u32 {
        self.0.st_uid
    }

    pub fn group(&self) -> u32 {
        self.0.st_gid
    }

    /// Its permissions, without the bits for its kind.
    pub fn mode(&self) -> u32 {
        self.0.st_mode & 0o7777
    }

    /// Whether its mode lets anyone but its owner use it.
    pub fn is_open_to_others(&self) -> bool {
        self.0.st_mode & 0o077 != 0
    }

    /// Whether it has more names than one.
    pub fn is_hard_linked(&self) -> bool {
        self.0.st_nlink > 1
    }

    pub fn is_executable(&self) -> bool {
        self.0.st_mode & 0o111 != 0
    }

    /// Whether it still has a name.
    pub fn is_linked(&self) -> bool {
        self.0.st_nlink > 0
    }

    pub fn inode(&self) -> u64 {
        i128::from(self.0.st_ino) as u64
    }

    /// Less than the size if the file has holes.
    pub fn allocated_bytes(&self) -> u64 {
        (i128::from(self.0.st_blocks) * 512) as u64
    }

    pub fn size(&self) -> u64 {
        self.0.st_size.try_into().unwrap_or(0)
    }

    pub(super) fn device(&self) -> i128 {
        self.0.st_dev.into()
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.0.st_dev, self.0.st_ino) == (other.0.st_dev, other.0.st_ino)
    }

    /// Whether size and mtime agree, as they do after a rename or a faithful copy.
    pub fn is_file_like(&self, other: &Self) -> bool {
        self.is_file() && (self.size(), self.modified()) == (other.size(), other.modified())
    }

    pub fn modified(&self) -> SystemTime {
        time(self.0.st_mtime.into(), self.0.st_mtime_nsec.into())
    }

    pub fn changed(&self) -> SystemTime {
        time(self.0.st_ctime.into(), self.0.st_ctime_nsec.into())
    }

    /// For a folder: how many lookups of absent names cost about as much as listing it.
    pub fn lookups_worth_a_listing(&self) -> u64 {
        32 + self.size() / 1024
    }

    /// Whether its last change is so recent that another could get the same ctime. The clock ticks
    /// at least every 10 ms, and some file systems keep only seconds.
    pub fn may_miss_a_change(&self) -> bool {
        let tick = Duration::from_millis(if self.0.st_ctime_nsec == 0 { 2000 } else { 20 });
        !self.changed().elapsed().is_ok_and(|age| age > tick)
    }

    /// The stat of a folder input, altered so that its version changes with anything in the folder.
    pub fn of_contents(mut self, bytes: u64, digest: u64, changed: SystemTime) -> Self {
        let changed = changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        (self.0.st_size, self.0.st_mtime_nsec) = (bytes as _, (digest % 1_000_000_000) as _);
        (self.0.st_ctime, self.0.st_ctime_nsec) =
            (changed.as_secs() as _, changed.subsec_nanos() as _);
        self
    }

    pub fn version(&self) -> Version {
        let stat = &self.0;
        let file = [
            self.device(),
            stat.st_ino.into(),
            stat.st_size.into(),
            stat.st_mtime.into(),
            stat.st_mtime_nsec.into(),
        ];
        Version {
            file: hash(&file),
            ctime: hash(&[stat.st_ctime.into(), stat.st_ctime_nsec.into()]),
        }
    }
}

fn hash<const N: usize>(fields: &[i128; N]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(fields.map(i128::to_le_bytes).as_flattened())
}

fn time(seconds: i128, nanoseconds: i128) -> SystemTime {
    let since_epoch = u64::try_from(seconds * 1_000_000_000 + nanoseconds).unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::from_nanos(since_epoch)
}
