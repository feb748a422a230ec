//! Jobs whose results have to appear in the order of their arrival.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Instant, SystemTime};

use crate::daemon::mount_points::MountPoint;
use crate::input::InputPath;
use crate::spool::JobId;

/// Jobs that publish one after the other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    /// Under `existing = "replace"`, all jobs of one name, so that the last one's result stays.
    Path(InputPath),
    /// Under `jobs = 1`, the answered jobs of one problem on one mount.
    Problem(MountPoint, String),
}

/// A file's ctime, and when the daemon first heard of it.
type Arrival = (SystemTime, Instant);

/// All lines have the same order, so no two jobs can wait for each other.
#[derive(Default)]
pub(super) struct Order {
    lines: BTreeMap<Line, BTreeSet<(Arrival, JobId)>>,
    lines_of: BTreeMap<JobId, (Arrival, BTreeSet<Line>)>,
}

impl Order {
    pub fn join(&mut self, line: Line, arrived: Arrival, id: JobId) {
        self.lines.entry(line.clone()).or_default().insert((arrived, id));
        self.lines_of.entry(id).or_insert((arrived, BTreeSet::new())).1.insert(line);
    }

    /// In all its lines.
    pub fn is_first(&self, id: JobId) -> bool {
        let mut lines = self.lines_of.get(&id).into_iter().flat_map(|(_, lines)| lines);
        lines.all(|line| self.first_in(line) == Some(id))
    }

    /// Returns the jobs that are first in its lines now.
    pub fn leave(&mut self, id: JobId) -> Vec<JobId> {
        let Some((arrived, lines)) = self.lines_of.remove(&id) else { return Vec::new() };
        for line in &lines {
            if self
                .lines
                .get_mut(line)
                .is_some_and(|jobs| jobs.remove(&(arrived, id)) && jobs.is_empty())
            {
                self.lines.remove(line);
            }
        }
        lines.iter().filter_map(|line| self.first_in(line)).collect()
    }

    fn first_in(&self, line: &Line) -> Option<JobId> {
        self.lines.get(line)?.first().map(|&(_, id)| id)
    }
}
