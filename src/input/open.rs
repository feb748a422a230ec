//! An input that a task has open.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::sync::Arc;

use super::InputPath;

use crate::sys::{Folder, Stat, if_found};

/// A regular file that is open for reading, and its state when it was opened.
pub(crate) struct Input<'a> {
    pub path: &'a InputPath,
    /// The folder that it lies in.
    pub folder: Arc<Folder>,
    pub file: File,
    pub stat: Stat,
}

/// An input's marker.
pub(crate) struct MarkerFile {
    pub name: OsString,
    pub file: File,
    pub stat: Stat,
}

impl Input<'_> {
    /// Its marker, if a file of that name is there. Anything else is not opened.
    pub fn open_marker(&self, name: OsString) -> io::Result<Option<MarkerFile>> {
        if !self.folder.stat(&name)?.is_some_and(|stat| stat.is_file()) {
            return Ok(None);
        }
        Ok(if_found(self.folder.open_file(&name))?.map(|(file, stat)| MarkerFile {
            name,
            file,
            stat,
        }))
    }
}
