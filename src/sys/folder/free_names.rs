//! Taking a name only if it is free, so that of several processes exactly one gets it.
//!
//! | Where | How |
//! |---|---|
//! | A local file system, or FUSE that has the flag | `RENAME_NOREPLACE` |
//! | A share | A hard link, and then the old name is removed |
//! | A share, for a folder or a file that cannot be linked | A rename while the name is reserved |
//!
//! NFS lacks the flag. An SMB client takes it, but only looks for the name and then has the server
//! replace it, so two clients can both win.

use std::ffi::{OsStr, OsString};
use std::io;

use rustix::fs::{self, AtFlags, RenameFlags};
use rustix::io::Errno;

use super::Folder;
use crate::sys::hidden::STAGED;
use crate::sys::{FileLock, begins_with, name_hash};

/// While it exists, no other dropsolve process reserves the name. It is a locked file, so one that
/// a crash has left stands in nobody's way.
pub(crate) struct ReservedName<'a> {
    folder: &'a Folder,
    file_name: OsString,
    lock: Option<FileLock>,
}

impl Drop for ReservedName<'_> {
    fn drop(&mut self) {
        // A share does not remove a file that is open.
        self.lock = None;
        _ = self.folder.remove(&self.file_name);
    }
}

impl Folder {
    /// Moves an entry, or fails with `AlreadyExists`: it never overwrites. Nobody else may replace
    /// `name` meanwhile. A crash can leave a file under both names.
    pub fn move_new(&self, name: &OsStr, target: &Self, new_name: &OsStr) -> io::Result<()> {
        if !target.file_system().may_have_server()
            && self.rename_without_replacing(name, target, new_name)?
        {
            return Ok(());
        }
        let moved = match fs::linkat(
            &self.descriptor,
            name,
            &target.descriptor,
            new_name,
            AtFlags::empty(),
        ) {
            Ok(()) => return self.remove(name),
            Err(Errno::EXIST) => Err(Errno::EXIST.into()),
            Err(_) => target
                .reserve_name(new_name)
                .and_then(|_reserved| self.move_to_own_name(name, target, new_name)),
        };
        let is_taken = moved.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::AlreadyExists);
        // A server that went away may have made the link without saying so.
        if is_taken && self.is_linked_as(name, target, new_name)? {
            self.remove(name)
        } else {
            moved
        }
    }

    fn is_linked_as(&self, name: &OsStr, target: &Self, new_name: &OsStr) -> io::Result<bool> {
        let Some((file, stat)) = self.open_if_file(name)?.filter(|it| it.1.is_hard_linked()) else {
            return Ok(false);
        };
        match target.stat(new_name)?.filter(|new| target.may_be_link(new, &stat)) {
            Some(_) => begins_with(&target.open_file(new_name)?.0, &file, stat.size(), &|| Ok(())),
            None => Ok(false),
        }
    }

    /// Like `move_new` in one step, for a new name that no other process is taking.
    pub fn move_to_own_name(
        &self,
        name: &OsStr,
        target: &Self,
        new_name: &OsStr,
    ) -> io::Result<()> {
        if self.rename_without_replacing(name, target, new_name)? {
            return Ok(());
        } else if target.stat(new_name)?.is_some() {
            return Err(Errno::EXIST.into());
        }
        let rename = || fs::renameat(&self.descriptor, name, &target.descriptor, new_name);
        self.on_entries_with(target, rename)?.map_err(|error| self.naming_error(error, name))
    }

    /// Reserves a name. Fails with `AlreadyExists` if it is taken or reserved.
    pub fn reserve_name(&self, name: &OsStr) -> io::Result<ReservedName<'_>> {
        // The lock file is named like a temporary file that belongs to no run, so a sweep clears
        // it.
        let hash = name_hash(name.to_string_lossy().to_lowercase().as_ref());
        let file_name = OsString::from(format!("{STAGED}{hash:016x}-0.tmp"));
        let lock = FileLock::open(self, &file_name)?;
        if let Ok(false) = lock.lock() {
            return Err(Errno::EXIST.into());
        }
        let reserved = ReservedName { folder: self, file_name, lock: Some(lock) };
        // A client answers `stat` from its cache, but asks the server about the name of a new link.
        // No link is made, since a folder can have none.
        match fs::linkat(&self.descriptor, ".", &self.descriptor, name, AtFlags::empty()) {
            Err(Errno::EXIST) => Err(Errno::EXIST.into()),
            _ => Ok(reserved),
        }
    }

    /// Removes what a crash just after a move has left of the reservation of its new name.
    pub fn clear_reservation(&self, name: &OsStr) {
        if !self.is_local() {
            drop(self.reserve_name(name));
        }
    }

    /// Renames with `RENAME_NOREPLACE`. Returns false if the file system lacks that flag.
    fn rename_without_replacing(
        &self,
        name: &OsStr,
        target: &Self,
        new_name: &OsStr,
    ) -> io::Result<bool> {
        let (from, to) = (&self.descriptor, &target.descriptor);
        let rename = || fs::renameat_with(from, name, to, new_name, RenameFlags::NOREPLACE);
        match self.on_entries_with(target, rename)? {
            Err(Errno::INVAL | Errno::NOSYS) => Ok(false),
            done => done.map(|()| true).map_err(|error| self.naming_error(error, name)),
        }
    }
}
