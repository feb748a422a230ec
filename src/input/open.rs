//! An input that a task has open.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use super::{FolderContents, InputPath};
use crate::engine::NameTemplate;
use crate::sys::{Folder, Stat, Writer, writer_of};

/// A regular file or a folder that is open for reading, and its state when it was opened.
pub(crate) struct Input<'a> {
    pub path: &'a InputPath,
    /// The folder that it lies in.
    pub folder: Arc<Folder>,
    pub file: File,
    /// A folder's has the size and the times of all that it holds.
    pub stat: Stat,
    /// Only for a folder.
    pub contents: Option<Box<FolderContents>>,
    /// Once its problem is known.
    pub companions: OnceCell<Vec<Companion>>,
}

/// An input's marker.
pub(crate) struct MarkerFile {
    pub name: OsString,
    pub file: File,
    pub stat: Stat,
}

/// A file that goes with an input.
pub(crate) struct Companion {
    /// One of its problem's `with`, in the letter case that this file has.
    pub name: NameTemplate,
    pub file: File,
    pub stat: Stat,
}

impl<'a> Input<'a> {
    /// For a folder, this walks through all of it.
    pub fn new(
        path: &'a InputPath,
        folder: Arc<Folder>,
        (file, mut stat): (File, Stat),
    ) -> io::Result<Self> {
        let survey = || FolderContents::survey(&folder, &file, &|_| Ok(())).map(Box::new);
        let contents = stat.is_folder().then(survey).transpose()?;
        if let Some(FolderContents { bytes, digest, changed, .. }) = contents.as_deref() {
            stat = stat.of_contents(*bytes, *digest, *changed);
        }
        Ok(Self { path, folder, file, stat, contents, companions: OnceCell::new() })
    }

    /// What the result of an input that stays is named for. Its mtime stands for its arrival, since
    /// that outlasts a move to the archive.
    pub fn naming(&self) -> (&OsStr, SystemTime) {
        (self.path.name(), self.stat.modified())
    }

    /// For a folder, it is what was found when that was opened.
    pub fn writer(&self) -> Writer {
        self.contents.as_ref().map_or_else(|| writer_of(&self.file), |contents| contents.writer)
    }

    pub fn companions(&self) -> &[Companion] {
        self.companions.get().map_or(&[], Vec::as_slice)
    }

    /// Its marker, if a file of that name is there.
    pub fn open_marker(&self, name: OsString) -> io::Result<Option<MarkerFile>> {
        Ok(self.folder.open_if_file(&name)?.map(|(file, stat)| MarkerFile { name, file, stat }))
    }

    /// For a folder: whether something of this name is right in it.
    pub fn has_entry(&self, name: &OsStr) -> io::Result<bool> {
        Ok(self.folder.enter(&self.file)?.stat(name)?.is_some())
    }
}
