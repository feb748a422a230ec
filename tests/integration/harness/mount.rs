//! A file system mounted for one test. Needs root.

use std::path::PathBuf;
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
}

impl Drop for Mount {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
