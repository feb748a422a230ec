//! The archive and the failed folder: they mirror the inbox's paths and never overwrite.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claim::Claim;
use super::numbering::{first_free_number, numbered};
use super::{Digest, InputPath, Metered};
use crate::cancel::Cancel;
use crate::sys::{Folder, Links, Stat, Tree, if_found, name_hash};

pub(super) struct Shelf {
    tree: Tree,
    /// The shelf's own path below the tree's root.
    prefix: PathBuf,
}

impl Shelf {
    pub fn new(path: &Path, inbox: &Path) -> Self {
        // Uploaders can plant links in the inbox, so a shelf in there is reached without following
        // any.
        let below_inbox =
            path.strip_prefix(inbox).ok().filter(|below| !below.iter().any(|part| part == ".."));
        let (root, prefix) = below_inbox.map_or((path, Path::new("")), |below| (inbox, below));
        Self { tree: Tree::new(root, Links::Refuse), prefix: prefix.to_owned() }
    }

    /// Makes the folder for an input, and sees that it can be written to.
    pub fn make_room<'a>(&'a self, input: &'a InputPath) -> io::Result<Room<'a>> {
        let path = self.mirror(input.folder())?;
        let folder = self.tree.make_folder(&path)?;
        folder.check_writable()?;
        Ok(Room { tree: &self.tree, path, folder, name: input.name() })
    }

    /// Unlinks a claim whose copy reached this shelf just before a crash. Returns whether it did.
    pub fn finish_copy(&self, claim: &Claim, input: &InputPath) -> io::Result<bool> {
        let path = self.mirror(input.folder())?;
        let Some(folder) = if_found(self.tree.folder(&path))? else { return Ok(false) };
        let room = Room { tree: &self.tree, path, folder, name: input.name() };
        if !room.holds_copy_of(claim)? {
            return Ok(false);
        }
        room.let_go_of(claim).map(|()| true)
    }

    /// The shelf's path for a folder of the inbox. A part gets a number if a file has its name.
    fn mirror(&self, folder: &Path) -> io::Result<PathBuf> {
        let mut path = self.prefix.clone();
        for part in folder {
            let mut number = 0;
            while self
                .tree
                .stat(&path.join(numbered(part, number)))?
                .is_some_and(|stat| !stat.is_folder())
            {
                number += 1;
            }
            path.push(numbered(part, number));
        }
        Ok(path)
    }
}

/// One input's place on a shelf.
pub(super) struct Room<'a> {
    tree: &'a Tree,
    path: PathBuf,
    folder: Arc<Folder>,
    name: &'a OsStr,
}

impl Room<'_> {
    pub fn store(&self, claim: &Claim, cancel: &Cancel) -> io::Result<()> {
        // Two bind mounts of one device refuse a rename too, so only trying tells.
        match self.move_in(claim.folder(), &claim.name) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
            moved => return moved,
        }
        // The same name at each try, so that the retry after a crash clears a half-made copy.
        let temporary = OsString::from(format!(".dropsolve-copy-{:016x}", name_hash(self.name)));
        self.folder.remove(&temporary)?;
        let (source, _) = claim.folder().open_file(&claim.name)?;
        copy(&source, &self.folder.create(&temporary)?, cancel)
            .and_then(|()| self.move_in(&self.folder, &temporary))
            .inspect_err(|_| _ = self.folder.remove(&temporary))?;
        self.let_go_of(claim)
    }

    fn move_in(&self, from: &Folder, name: &OsStr) -> io::Result<()> {
        loop {
            let free = numbered(self.name, first_free_number(&self.folder, self.name)?);
            match from.move_new(name, &self.folder, &free) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                moved => return moved,
            }
        }
    }

    /// Unlinks a claim once the name of its copy is on disk.
    fn let_go_of(&self, claim: &Claim) -> io::Result<()> {
        self.path.ancestors().try_for_each(|folder| self.tree.folder(folder)?.flush())?;
        claim.folder().remove(&claim.name)
    }

    /// Whether the newest file of this name equals the claim, and came here after it was claimed.
    fn holds_copy_of(&self, claim: &Claim) -> io::Result<bool> {
        let Some(newest) = first_free_number(&self.folder, self.name)?.checked_sub(1) else {
            return Ok(false);
        };
        let newest = numbered(self.name, newest);
        let (source, claimed) = claim.folder().open_file(&claim.name)?;
        let is_later_twin =
            |copy: Stat| copy.is_file_like(&claimed) && copy.changed() >= claimed.changed();
        if !self.folder.stat(&newest)?.is_some_and(is_later_twin) {
            return Ok(false);
        }
        let cancel = Cancel::default();
        Ok(Digest::of(&source, &cancel)?
            == Digest::of(&self.folder.open_file(&newest)?.0, &cancel)?)
    }
}

fn copy(source: &File, mut copy: &File, cancel: &Cancel) -> io::Result<()> {
    let metadata = source.metadata()?;
    // Not every file system keeps modes and times; the bytes are what must not be lost.
    _ = copy.set_permissions(Permissions::from_mode(metadata.mode() & 0o777));
    let mut source = BufReader::with_capacity(1 << 17, Metered::new(source, u64::MAX, cancel));
    io::copy(&mut source, &mut copy)?;
    _ = copy.set_modified(metadata.modified()?);
    copy.sync_all()
}
