//! Folders of ours that lie where others can write.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use super::Folder;
use crate::sys::{Stat, hidden, unique_id};

impl Folder {
    /// Fails if another user has made this open child. If it is ours, this closes it to others.
    pub fn check_own_child(&self, name: &OsStr, (child, stat): (&File, &Stat)) -> io::Result<()> {
        if stat.owner() != rustix::process::geteuid().as_raw()
            && stat.owner() != self.owner_of_ours()?
        {
            let message =
                format!("{} belongs to another user, so it is not trusted", name.display());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        } else if stat.is_open_to_others() {
            // It fails where the file system has no modes.
            _ = child.set_permissions(Permissions::from_mode(0o700));
        }
        Ok(())
    }

    /// The owner that our new files get here. Some file systems and shares give them to another
    /// user.
    fn owner_of_ours(&self) -> io::Result<u32> {
        let name = format!("{}{}", hidden::PROBE, unique_id());
        let owner = self.create(name.as_ref()).and_then(Stat::of).map(|stat| stat.owner());
        self.remove(name.as_ref()).and(owner)
    }
}
