//! The file systems that are mounted inside the four folders. Any of them can hang by itself, so
//! the inputs that depend on one get threads of their own.

use std::path::Path;

use crate::input::InputPath;
use crate::sys::MountTable;

/// A mount point below the inbox, or below a folder that mirrors it. The root stands for the rest.
pub(super) type MountPoint = InputPath;

#[derive(Clone, Default)]
pub(super) struct MountPoints(Vec<MountPoint>);

impl MountPoints {
    pub fn find(table: &MountTable, real_folders: [&Path; 4]) -> Self {
        let points = real_folders.into_iter().flat_map(|folder| table.points_below(folder));
        points.map(InputPath::new).collect()
    }

    /// The deepest mount that holds this path.
    pub fn of(&self, path: &InputPath) -> MountPoint {
        let found = self.0.iter().rfind(|mount| path.as_path().starts_with(mount.as_path()));
        found.cloned().unwrap_or_else(InputPath::root)
    }

    pub fn contains(&self, mount: &MountPoint) -> bool {
        mount.is_root() || self.0.contains(mount)
    }
}

impl FromIterator<MountPoint> for MountPoints {
    fn from_iter<I: IntoIterator<Item = MountPoint>>(mounts: I) -> Self {
        let mut mounts = Vec::from_iter(mounts);
        mounts.sort();
        Self(mounts)
    }
}
