//! Removing and renaming the entries of a folder.

use std::ffi::{OsStr, OsString};
use std::io;

use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::{Folder, Links, OPEN_FOLDER};
use crate::sys::{Stat, hidden, if_found, unique_id};

impl Folder {
    /// Removes a file if it is there.
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        let removed = self.on_entry(|| fs::unlinkat(&self.descriptor, name, AtFlags::empty()))?;
        if_found(removed.map_err(Into::into)).map(drop)
    }

    /// Gives an entry a hidden name for its removal, so that nobody sees a folder half removed.
    pub fn hide_for_removal(&self, name: &OsStr) -> io::Result<OsString> {
        let hidden = OsString::from(format!("{}{}", hidden::REMOVED, unique_id()));
        self.rename(name, &hidden).map(|()| hidden)
    }

    /// Removes a file, or a folder with all that it holds.
    pub fn remove_tree(&self, name: &OsStr) -> io::Result<()> {
        let Some(top) = self.remove_or_open(name)? else { return Ok(()) };
        while top.remove_entries(&top, 1)? {}
        self.remove_empty_child(name)
    }

    /// Removes this folder's entries. Each level takes two descriptors, so folders that lie too
    /// deep are moved up to `top` for the next pass. Returns whether any were.
    fn remove_entries(&self, top: &Self, depth: usize) -> io::Result<bool> {
        const DEEPEST: usize = 8;
        let mut has_moved = false;
        for entry in self.entries()? {
            let (name, _) = entry?;
            let Some(child) = self.remove_or_open(&name)? else { continue };
            let move_up = || self.move_to_own_name(&name, top, unique_id().as_ref());
            match (depth >= DEEPEST).then(move_up) {
                Some(Ok(())) => has_moved = true,
                // overlayfs cannot rename a folder of its lower layer, so that is emptied where it
                // is.
                Some(Err(error)) if error.kind() != io::ErrorKind::CrossesDevices => {
                    return Err(error);
                }
                _ => {
                    has_moved |= child.remove_entries(top, depth + 1)?;
                    self.remove_empty_child(&name)?;
                }
            }
        }
        Ok(has_moved)
    }

    /// Removes a file. A folder is opened instead, so that it can be emptied.
    fn remove_or_open(&self, name: &OsStr) -> io::Result<Option<Self>> {
        match self.remove(name) {
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => {}
            removed => return removed.map(|()| None),
        }
        // Another user's folder may still be open to us, or to the capability.
        self.stat(name)?.inspect(|stat| _ = self.allow_owner(name, stat));
        let child = self.open_entry(name, OPEN_FOLDER | OFlags::NOFOLLOW)?;
        Ok(Some(Self { member_group: self.member_group, ..Self::new(child, Links::Refuse) }))
    }

    /// Lets us read a file of ours, or use a folder. Programs leave any modes, as `unzip` does.
    pub fn allow_owner(&self, name: &OsStr, stat: &Stat) -> io::Result<()> {
        let (mode, needed) = (
            Mode::from_raw_mode(stat.0.st_mode),
            if stat.is_folder() { Mode::RWXU } else { Mode::RUSR },
        );
        if mode.contains(needed) {
            return Ok(());
        }
        Ok(fs::chmodat(&self.descriptor, name, mode | needed, AtFlags::empty())?)
    }

    /// Swaps two entries in one step. Returns false if the file system cannot, or one has gone.
    pub fn exchange(&self, one: &OsStr, other: &OsStr) -> io::Result<bool> {
        match fs::renameat_with(
            &self.descriptor,
            one,
            &self.descriptor,
            other,
            RenameFlags::EXCHANGE,
        ) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::XDEV | Errno::NOENT) => Ok(false),
            exchanged => Ok(exchanged.map(|()| true)?),
        }
    }

    pub fn remove_empty_child(&self, name: &OsStr) -> io::Result<()> {
        Ok(self.on_entry(|| fs::unlinkat(&self.descriptor, name, AtFlags::REMOVEDIR))??)
    }

    /// Renames within the folder, replacing whatever has the new name.
    pub fn rename(&self, name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        fs::renameat(&self.descriptor, name, &self.descriptor, new_name)
            .map_err(|error| self.naming_error(error, name))
    }

    /// Turns a refusal of the new name into `InvalidFilename`. File systems refuse a name, such as
    /// one with `:` on exFAT, in many ways. One is "no such file" although `source` is there.
    pub(super) fn naming_error(&self, error: Errno, source: &OsStr) -> io::Error {
        let is_refusal = match error {
            Errno::NOENT => {
                self.stat(source).is_ok_and(|stat| stat.is_some_and(|stat| stat.is_linked()))
            }
            _ => matches!(error, Errno::INVAL | Errno::ILSEQ | Errno::NAMETOOLONG),
        };
        if !is_refusal {
            return error.into();
        }
        io::Error::new(io::ErrorKind::InvalidFilename, "the file system cannot hold this name")
    }
}
