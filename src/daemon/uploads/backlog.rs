//! The files that wait their turn, by name alone. They start in portions, as earlier tasks end.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use crate::daemon::mount_points::{MountPoint, MountPoints};
use crate::daemon::policy::Policy;
use crate::input::InputPath;

/// The longest time for which a portion takes more files. They all count as arriving together.
const LONGEST_PORTION: Duration = Duration::from_millis(100);

/// Files of one folder that joined the backlog together. An event takes a file out of the backlog
/// and leaves its name here, so its compact state says whether it still waits.
pub(super) struct Portion {
    pub arrived: Instant,
    /// When its last file joined.
    pub completed: Instant,
    folder: InputPath,
    /// The files' names, each followed by a `/`.
    names: Vec<u8>,
    length: usize,
}

impl Portion {
    pub fn paths(&self) -> impl Iterator<Item = InputPath> {
        let names = self.names.split(|&byte| byte == b'/').take(self.length);
        names.map(|name| self.folder.child(OsStr::from_bytes(name)))
    }
}

#[derive(Default)]
pub(super) struct Backlog {
    by_mount: BTreeMap<MountPoint, VecDeque<Portion>>,
    /// For each mount, since when files have been allowed to pass the backlog, and how many.
    passed: BTreeMap<MountPoint, (Instant, usize)>,
}

impl Backlog {
    pub fn push(&mut self, path: &InputPath, mount: &MountPoint, policy: &Policy, now: Instant) {
        let queue = self.by_mount.entry(mount.clone()).or_default();
        let takes_it = |last: &Portion| {
            last.length < policy.limits.portion
                && now < last.arrived + LONGEST_PORTION
                && last.folder.as_path().as_os_str() == path.folder().as_os_str()
        };
        if !queue.back().is_some_and(takes_it) {
            queue.back_mut().into_iter().for_each(|last| last.names.shrink_to_fit());
            let folder = InputPath::new(path.folder());
            queue.push_back(Portion {
                arrived: now,
                completed: now,
                folder,
                names: Vec::new(),
                length: 0,
            });
        }
        let portion = queue.back_mut().expect("there is one by now");
        portion.names.extend_from_slice(path.name().as_bytes());
        portion.names.push(b'/');
        (portion.length, portion.completed) = (portion.length + 1, now);
    }

    pub fn pop(&mut self, has_room: impl Fn(&MountPoint) -> bool) -> Option<Portion> {
        self.by_mount
            .iter_mut()
            .filter(|(mount, _)| has_room(mount))
            .find_map(|(_, queue)| queue.pop_front())
    }

    /// Whether so many files that a listing has found together may go ahead of the backlog. While
    /// the backlog `is_busy`, only a few may in a short time, since a burst may come in many small
    /// folders.
    pub fn lets_pass(
        &mut self,
        mount: &MountPoint,
        files: usize,
        is_busy: bool,
        policy: &Policy,
        now: Instant,
    ) -> bool {
        let (since, passed) = self.passed.entry(mount.clone()).or_insert((now, 0));
        if !is_busy || now >= *since + LONGEST_PORTION {
            (*since, *passed) = (now, 0);
        }
        let fits = *passed + files <= policy.limits.fresh_finds;
        *passed += if fits { files } else { 0 };
        fits
    }

    pub fn first_arrival(&self) -> Option<Instant> {
        self.by_mount.values().filter_map(|queue| Some(queue.front()?.arrived)).min()
    }

    /// The first `most` names of each mount, with the time that each arrived.
    pub fn oldest(&self, most: usize) -> impl Iterator<Item = (InputPath, Instant)> {
        self.by_mount.values().flat_map(move |queue| {
            queue
                .iter()
                .flat_map(|portion| portion.paths().map(|path| (path, portion.arrived)))
                .take(most)
        })
    }

    pub fn regroup(&mut self, mount_points: &MountPoints) {
        let mut portions =
            Vec::from_iter(std::mem::take(&mut self.by_mount).into_values().flatten());
        portions.sort_by_key(|portion| portion.arrived);
        for portion in portions {
            self.by_mount.entry(mount_points.of(&portion.folder)).or_default().push_back(portion);
        }
    }
}
