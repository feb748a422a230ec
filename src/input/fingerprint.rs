//! Telling whether a file is still the one that was read.

use crate::engine::Digest;
use crate::sys::{Stat, Version};

/// What is known of an input as it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub version: Version,
    pub inode: u64,
    pub size: u64,
    /// `None` if nothing depends on it, or the input failed without being read.
    pub digest: Option<Digest>,
}

impl Fingerprint {
    pub fn new(stat: &Stat, digest: Option<Digest>) -> Self {
        Self { version: stat.version(), inode: stat.inode(), size: stat.size(), digest }
    }

    /// Whether both are the same bytes in the same file. A `chmod` makes no new delivery, and
    /// where the bytes are known, neither do new times.
    pub fn is_same_delivery(&self, other: &Self) -> bool {
        match self.digest.zip(other.digest) {
            Some((one, another)) => one == another && self.inode == other.inode,
            None => self.version.file == other.version.file,
        }
    }
}
