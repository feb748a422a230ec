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
    /// For a folder, the size and the times cover all that it holds.
    pub stat: Stat,
    /// Set only for a folder.
    pub contents: Option<Box<FolderContents>>,
    /// Set once the input's problem is known.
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
    /// The entry of the problem's `with` that names this file, in the file's own letter case.
    pub name: NameTemplate,
    pub file: File,
    pub stat: Stat,
}

impl<'a> Input<'a> {
    /// Wraps an open file. For a folder, it walks the whole folder.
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

    /// The name and the time from which a mirror's result is named. The mtime stands for the
    /// input's arrival, since it survives a move to the archive.
    pub fn naming(&self) -> (&OsStr, SystemTime) {
        (self.path.name(), self.stat.modified())
    }

    /// Whether the input has a writer. For a folder, this is the state when it was opened.
    pub fn writer(&self) -> Writer {
        self.contents.as_ref().map_or_else(|| writer_of(&self.file), |contents| contents.writer)
    }

    pub fn companions(&self) -> &[Companion] {
        self.companions.get().map_or(&[], Vec::as_slice)
    }

    /// Opens the input's marker, if a file of that name lies beside the input.
    pub fn open_marker(&self, name: OsString) -> io::Result<Option<MarkerFile>> {
        Ok(self.folder.open_if_file(&name)?.map(|(file, stat)| MarkerFile { name, file, stat }))
    }

    /// Whether this input, a folder, has a direct entry of this name.
    pub fn has_entry(&self, name: &OsStr) -> io::Result<bool> {
        Ok(self.folder.enter(&self.file)?.stat(name)?.is_some())
    }
}
