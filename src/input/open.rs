//! An input that a task has open.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::InputPath;
use crate::engine::NameTemplate;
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
    /// Its marker, if that is there.
    pub fn marker(&self, template: &NameTemplate) -> io::Result<Option<Stat>> {
        Ok(self.folder.stat(&template.expand_simply(self.path.name()))?.filter(Stat::is_file))
    }
}
