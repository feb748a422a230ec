//! A file system mounted for one test. Needs root.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Site, tool};

pub struct Mount(PathBuf);

impl Mount {
    /// Runs a shell command that takes the mount point as its last word.
    pub fn new(site: &Site, command: &str, point: &str) -> Self {
        site.make_folder(point);
        tool(&mut site.shell(&format!("{command} {point}")));
        Self(site.path(point))
    }

    pub fn tmpfs(site: &Site, size: &str, point: &str) -> Self {
        Self::new(site, &format!("mount -t tmpfs -o size={size} tmpfs"), point)
    }

    /// Shows the folder `behind` at `point`, with the same device number as all around it.
    pub fn bind(site: &Site, behind: &str, point: &str) -> Self {
        site.make_folder(behind);
        Self::new(site, &format!("mount --bind {behind}"), point)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        detach(&self.0);
    }
}

/// Unmounts, even what is busy or hangs.
pub(super) fn detach(point: &Path) {
    _ = Command::new("umount").args(["--lazy", "--no-canonicalize"]).arg(point).status();
}
