//! The folders that inputs have left, and when to try to remove each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::input::InputPath;

#[derive(Default)]
pub(super) struct Prunes {
    by_path: BTreeMap<InputPath, Instant>,
    by_due: BTreeSet<(Instant, InputPath)>,
}

impl Prunes {
    /// Something has been taken out of this path's folder. The inbox itself stays.
    pub fn schedule_parent(&mut self, path: &InputPath, due: Instant) {
        let folder = InputPath::new(path.folder());
        let due = self.cancel(&folder).map_or(due, |earlier| earlier.max(due));
        if !folder.is_root() {
            self.by_path.insert(folder.clone(), due);
            self.by_due.insert((due, folder));
        }
    }

    /// Something has happened in this path's folder, so an uploader may be using it.
    pub fn postpone_parent(&mut self, path: &InputPath, due: Instant) {
        if !self.by_path.is_empty() && self.by_path.contains_key(&InputPath::new(path.folder())) {
            self.schedule_parent(path, due);
        }
    }

    /// Returns when it was due.
    pub fn cancel(&mut self, folder: &InputPath) -> Option<Instant> {
        self.by_path.remove(folder).inspect(|&due| _ = self.by_due.remove(&(due, folder.clone())))
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<InputPath> {
        let (_, folder) = self.by_due.first().filter(|(due, _)| *due <= now)?.clone();
        self.cancel(&folder).map(|_| folder)
    }

    pub fn first_due(&self) -> Option<Instant> {
        self.by_due.first().map(|&(due, _)| due)
    }
}
