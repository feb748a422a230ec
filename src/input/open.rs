//! An input that a task has open.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::InputPath;
use crate::engine::{Digest, NameTemplate};
use crate::sys::{Folder, Stat};

/// A regular file that is open for reading, and its state when it was opened.
pub(crate) struct Input<'a> {
    pub path: &'a InputPath,
    /// The folder that it lies in.
    pub folder: Arc<Folder>,
    pub file: File,
    pub stat: Stat,
}

impl Input<'_> {
    /// Tells it from a later file that gets the same inode, where birth times are kept.
    pub fn identity(&self) -> u64 {
        let born = self
            .birth_time()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default();
        Digest::of_numbers([self.stat.inode(), born.as_nanos() as u64]).0
    }

    pub fn birth_time(&self) -> Option<SystemTime> {
        self.file.metadata().and_then(|file| file.created()).ok()
    }

    /// Its marker, if that is there.
    pub fn marker(&self, template: &NameTemplate) -> io::Result<Option<Stat>> {
        Ok(self.folder.stat(&template.expand(self.path.name()))?.filter(Stat::is_file))
    }
}
