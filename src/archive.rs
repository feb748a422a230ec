//! The archive and the failed folder: they mirror the inbox's paths and never overwrite.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::activity;
use crate::cancel::Cancel;
use crate::engine::NameTemplate;
use crate::sys::hidden;
use crate::sys::{
    Access, Flusher, Folder, FolderCopy, Stat, Tree, Unflushed, begins_with, check_space_for,
    copy_with_holes, if_found, numbered, unique_id,
};

/// The archive or the failed folder.
#[derive(Clone)]
pub(crate) struct ArchiveDir {
    tree: Tree,
    /// Its own path below the tree's root.
    prefix: PathBuf,
}

/// An open folder of an [`ArchiveDir`].
pub(crate) struct ArchiveFolder {
    /// The folder's path below the `ArchiveDir`.
    pub path: PathBuf,
    pub folder: Arc<Folder>,
}

impl ArchiveDir {
    /// `outside` makes the tree of a folder that is not in the inbox.
    pub fn new(inbox: &Tree, path: &Path, outside: impl FnOnce() -> Tree) -> Self {
        match path.strip_prefix(inbox.root()) {
            // Uploaders can plant links in the inbox, so a folder in there is reached without
            // following any.
            Ok(below) if !below.iter().any(|part| part == "..") => {
                Self { tree: inbox.clone(), prefix: below.to_owned() }
            }
            _ => Self { tree: outside(), prefix: PathBuf::new() },
        }
    }

    /// A copy that keeps the latest folders open, for one group of inputs.
    pub fn cached(&self) -> Self {
        Self { tree: self.tree.clone().cached(), prefix: self.prefix.clone() }
    }

    pub fn full_path(&self) -> PathBuf {
        self.tree.root().iter().chain(&self.prefix).collect()
    }

    pub fn open(&self, path: &Path) -> io::Result<ArchiveFolder> {
        Ok(ArchiveFolder { folder: self.tree.folder(&self.below_root(path))?, path: path.into() })
    }

    /// Like `open`, for an input with this access. It makes what is missing.
    pub fn open_for(&self, path: &Path, access: &Access) -> io::Result<ArchiveFolder> {
        let folder = self.tree.make_folder_for(&self.below_root(path), access)?;
        Ok(ArchiveFolder { folder, path: path.into() })
    }

    /// Makes the folder that mirrors one of the inbox, and sees that it can be written to. A part
    /// of its path gets a number if a file has its name.
    pub fn make_mirror(&self, inbox_folder: &Path, access: &Access) -> io::Result<ArchiveFolder> {
        let (mut folder, mut path) = (self.tree.make_folder(&self.prefix)?, PathBuf::new());
        for part in inbox_folder {
            let (limit, mut number) = (folder.name_limit_for(part), 0);
            while folder.stat(&numbered(part, number, limit))?.is_some_and(|it| !it.is_folder()) {
                number += 1;
            }
            path.push(numbered(part, number, limit));
            folder = self.open_for(&path, access)?.folder;
        }
        folder.check_writable()?;
        Ok(ArchiveFolder { path, folder })
    }

    /// Makes the names in these folders durable, and those of the folders above them.
    pub fn flush<'a>(&self, folders: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
        let mut all = BTreeSet::new();
        for path in folders.into_iter().map(|path| self.below_root(path)) {
            if !self.tree.leads_to(&path, &*self.tree.folder(&path)?) {
                return Err(io::Error::other(
                    "the folder was moved or mounted anew during the move",
                ));
            }
            all.extend(path.ancestors().map(Path::to_owned));
        }
        all.iter().try_for_each(|path| {
            activity::note_progress();
            self.tree.folder(path)?.flush()
        })
    }

    fn below_root(&self, path: &Path) -> PathBuf {
        self.prefix.iter().chain(path).collect()
    }
}

impl ArchiveFolder {
    /// Fails if the file system cannot hold this name, so that nothing is copied in vain.
    pub fn check_name(&self, name: &OsStr) -> io::Result<()> {
        let is_unusual = |byte: &&u8| b"\"*:<>?\\|".contains(byte) || byte.is_ascii_control();
        let unusual: Vec<u8> =
            name.as_encoded_bytes().iter().filter(is_unusual).take(32).copied().collect();
        if unusual.is_empty() || self.folder.is_local() {
            return Ok(());
        }
        let probe = OsString::from_vec(
            [hidden::PROBE.as_bytes(), unique_id().as_bytes(), &unusual].concat(),
        );
        self.folder.make_child(&probe).and_then(|_| self.folder.remove_empty_child(&probe))
    }

    /// Copies a file or a folder that lies in `from` to a hidden name here. A copy that fails is
    /// removed.
    pub fn copy_in(
        &self,
        (from, source, access): (&Folder, &File, &Access),
        hidden: &OsStr,
        flusher: &Flusher,
        cancel: &Cancel,
    ) -> io::Result<Unflushed> {
        let before = Stat::of(source)?;
        if before.is_folder() {
            let unflushed = flusher.register(&self.folder)?;
            let each = &|file: &File| {
                // Give each folder to the source's owner, which only root can do. The daemon could
                // not empty folders of root's later.
                if *access == Access::Usual && Stat::of(file)?.is_folder() {
                    _ = fchown(file, Some(before.owner()), None);
                }
                unflushed.include(|| file.sync_data())
            };
            let copy =
                FolderCopy { access, breaks_outward_links: false, each, go_on: &|| cancel.go_on() };
            copy.make(&from.enter(source)?, (&self.folder, hidden))?;
            return Ok(unflushed.finish_including());
        }
        self.folder.remove(hidden)?;
        check_space_for(&before, &self.folder)?;
        let unflushed = flusher.register(&self.folder)?;
        let copy = copy_with_holes(source, (&self.folder, hidden), access, &|| cancel.go_on())?;
        match Stat::of(source)?.is_file_like(&before) {
            true => unflushed.finish_writing(copy),
            false => Err(io::Error::other("it was written to during the copy")),
        }
        .inspect_err(|_| _ = self.folder.remove(hidden))
    }

    /// Whether the file of this name has the same bytes as `source`.
    pub fn holds_copy(&self, name: &OsStr, source: &File) -> io::Result<bool> {
        let size = Stat::of(source)?.size();
        let is_like = self.folder.stat(name)?.is_some_and(|it| it.is_file() && it.size() == size);
        match is_like.then(|| if_found(self.folder.open_file(name))).transpose()?.flatten() {
            Some((copy, _)) => begins_with(&copy, source, size, &|| Cancel::default().go_on()),
            None => Ok(false),
        }
    }
}

/// The name of a marker or a companion in the archive, for an input that was `delivered` under one
/// name and is `kept` there under another.
pub(crate) fn name_beside(
    folder: &Folder,
    template: &NameTemplate,
    (kept, delivered): (&OsStr, &OsStr),
) -> OsString {
    // In `data.1`, the number would pass for an extension, and every such file have one stem.
    let name = match Path::new(delivered).extension() {
        None => template.with_whole_name().expand(kept),
        Some(_) => template.expand(kept),
    };
    numbered(&name, 0, folder.name_limit_for(&name))
}
