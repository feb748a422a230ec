//! How many tasks are under way. New drops go first, and the rest wait for room, in order.
//!
//! Each mount has its own counts, so one that hangs holds up no other.

use std::collections::BTreeMap;

use super::mount_points::{MountPoint, MountPoints};
use super::policy::Limits;
use crate::input::InputPath;
use crate::pipeline::Pool;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    /// New drops, which have threads and flushes of their own.
    Fresh,
    /// Files that were there at a start, came in a burst, or are tried again after an error.
    Backlog,
}

impl Lane {
    pub fn pool(self, is_large: bool) -> Pool {
        match self {
            _ if is_large => Pool::Large,
            Self::Fresh => Pool::Small,
            Self::Backlog => Pool::Backlog,
        }
    }
}

/// The token of a task that has been counted. Pass it to [`Lanes::end`].
pub(super) struct Counted(MountPoint, Lane);

#[derive(Default)]
pub(super) struct Lanes {
    pub mount_points: MountPoints,
    tasks: BTreeMap<MountPoint, [usize; 2]>,
}

impl Lanes {
    pub fn start(&mut self, path: &InputPath, lane: Lane) -> Counted {
        let mount = self.mount_points.of(path);
        self.tasks.entry(mount.clone()).or_default()[lane as usize] += 1;
        Counted(mount, lane)
    }

    pub fn end(&mut self, counted: Option<Counted>) {
        if let Some(Counted(mount, lane)) = counted {
            self.tasks.entry(mount).or_default()[lane as usize] -= 1;
        }
    }

    pub fn count(&self, mount: &MountPoint, lane: Lane) -> usize {
        self.tasks.get(mount).map_or(0, |tasks| tasks[lane as usize])
    }

    pub fn has_room(&self, mount: &MountPoint, lane: Lane, limits: &Limits) -> bool {
        self.count(mount, lane)
            < if lane == Lane::Fresh { limits.fresh_tasks } else { limits.backlog_tasks }
    }
}
