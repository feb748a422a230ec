//! Copying a folder that someone has delivered, without following its links.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use super::{Access, EntryKind, Folder, copy_with_holes};

/// Well past the depth at which such a folder fails, so that it can still be moved to the failed
/// folder.
const DEEPEST: usize = 256;

/// How a folder is copied. Files keep their mtimes and their holes. Pipes, sockets and devices hold
/// nothing, and are left out.
pub(crate) struct FolderCopy<'a> {
    /// The copy's access. With `Access::Usual`, everything keeps its mode.
    pub access: &'a Access,
    /// Links that lead out of the folder get a target that leads nowhere.
    pub breaks_outward_links: bool,
    /// Called with each new file and folder, once that is complete.
    pub each: &'a dyn Fn(&File) -> io::Result<()>,
    /// Called regularly during the copy. An error from it ends the copy.
    pub go_on: &'a dyn Fn() -> io::Result<()>,
}

impl FolderCopy<'_> {
    /// Copies `source` to `name` in `parent`. A copy that fails is removed.
    pub fn make(&self, source: &Folder, (parent, name): (&Folder, &OsStr)) -> io::Result<()> {
        parent.remove_tree(name)?;
        self.copy(source, (parent, name), 0).inspect_err(|_| _ = parent.remove_tree(name))
    }

    fn copy(
        &self,
        source: &Folder,
        (parent, name): (&Folder, &OsStr),
        depth: usize,
    ) -> io::Result<()> {
        if depth > DEEPEST {
            return Err(io::Error::other("it has too many levels of folders to be copied"));
        }
        let target = self.access.make_child(parent, name)?;
        for entry in source.entries()? {
            (self.go_on)()?;
            match entry? {
                (name, EntryKind::Folder) => {
                    self.copy(&source.child(&name)?, (&target, &name), depth + 1)?
                }
                (name, EntryKind::File) => {
                    let (file, _) = source.open_file(&name)?;
                    (self.each)(&copy_with_holes(
                        &file,
                        (&target, &name),
                        self.access,
                        self.go_on,
                    )?)?;
                }
                (name, EntryKind::Link) => {
                    let mut leads_to = source.read_link(&name)?;
                    if self.breaks_outward_links && !stays_inside(leads_to.as_ref(), depth) {
                        leads_to = OsString::from_iter(["/dev/null/".as_ref(), &*leads_to]);
                    }
                    target.make_link(&name, &leads_to)?;
                }
                (_, EntryKind::Special) => {}
            }
        }
        let [(_, original), (copy, made)] =
            [source.open_file(".".as_ref())?, target.open_file(".".as_ref())?];
        // Not every file system keeps modes and times. We must be able to move and remove the copy.
        let mode = original.mode() & 0o777 | 0o700;
        if *self.access == Access::Usual && made.mode() & 0o777 != mode {
            _ = copy.set_permissions(Permissions::from_mode(mode));
        }
        _ = copy.set_modified(original.modified());
        (self.each)(&copy)
    }
}

/// Whether the target of a link at this depth stays inside the copy. A `..` after a name does not
/// count as safe, since it could climb out through another link.
fn stays_inside(target: &Path, depth: usize) -> bool {
    let parts = || target.components().filter(|&part| part != Component::CurDir);
    let ups = parts().take_while(|&part| part == Component::ParentDir).count();
    ups <= depth && parts().skip(ups).all(|part| matches!(part, Component::Normal(_)))
}
