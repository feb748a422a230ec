//! Jobs whose results have to appear in the order of their arrival.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Instant, SystemTime};

use super::{Queue, QueuedJob};
use crate::daemon::lanes::Lanes;
use crate::daemon::mount_points::MountPoint;
use crate::daemon::policy::Policy;
use crate::input::InputPath;
use crate::spool::{JobId, JobStep};

/// Jobs that publish one after the other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Sequence {
    /// Under `existing = "replace"`, all jobs of one name, so that the last one's result stays.
    Path(InputPath),
    /// Under `jobs = 1`, the answered jobs of one problem on one mount.
    Problem(MountPoint, String),
}

/// A file's ctime, and when the daemon first heard of it.
type Arrival = (SystemTime, Instant);

/// All sequences have the same order, so no two jobs can wait for each other.
#[derive(Default)]
pub(super) struct Order {
    sequences: BTreeMap<Sequence, BTreeSet<(Arrival, JobId)>>,
    sequences_of: BTreeMap<JobId, (Arrival, BTreeSet<Sequence>)>,
}

impl Order {
    fn join(&mut self, sequence: Sequence, arrived: Arrival, id: JobId) {
        self.sequences.entry(sequence.clone()).or_default().insert((arrived, id));
        self.sequences_of.entry(id).or_insert((arrived, BTreeSet::new())).1.insert(sequence);
    }

    /// Whether the job is first in all its sequences.
    pub fn is_first(&self, id: JobId) -> bool {
        let mut sequences =
            self.sequences_of.get(&id).into_iter().flat_map(|(_, sequences)| sequences);
        sequences.all(|sequence| self.first_in(sequence) == Some(id))
    }

    /// Removes a job. Returns the jobs that are now first in its sequences.
    fn leave(&mut self, id: JobId) -> Vec<JobId> {
        let Some((arrived, sequences)) = self.sequences_of.remove(&id) else { return Vec::new() };
        for sequence in &sequences {
            if self
                .sequences
                .get_mut(sequence)
                .is_some_and(|jobs| jobs.remove(&(arrived, id)) && jobs.is_empty())
            {
                self.sequences.remove(sequence);
            }
        }
        sequences.iter().filter_map(|sequence| self.first_in(sequence)).collect()
    }

    fn first_in(&self, sequence: &Sequence) -> Option<JobId> {
        self.sequences.get(sequence)?.first().map(|&(_, id)| id)
    }
}

impl Queue {
    /// Under `existing = "replace"`, the result that stays must be that of a name's latest job.
    pub(super) fn join_path_order(&mut self, id: JobId, policy: &Policy) {
        let is_unpublished =
            |job: &&QueuedJob| !matches!(job.step, JobStep::Retire(_)) && !job.is_unloaded;
        if let Some(job) =
            self.jobs.get(&id).map(Box::as_ref).filter(is_unpublished).filter(|_| policy.replaces)
        {
            self.order.join(Sequence::Path(job.path.clone()), (job.arrived, job.since), id);
        }
    }

    /// Under `jobs = 1`, results appear in the order of arrival, also after an error.
    pub(super) fn join_order(&mut self, id: JobId, policy: &Policy, lanes: &Lanes) {
        self.join_path_order(id, policy);
        let Some(job @ QueuedJob { step: JobStep::Publish { .. }, problem: Some(name), .. }) =
            self.jobs.get(&id).map(Box::as_ref)
        else {
            return;
        };
        if job.has_bytes && policy.keeps_order_of(name) {
            self.order.join(
                Sequence::Problem(lanes.mount_points.of(&job.path), name.clone()),
                (job.arrived, job.since),
                id,
            );
        }
    }

    pub(super) fn leave_order(&mut self, id: JobId, policy: &Policy, now: Instant) {
        for next in self.order.leave(id) {
            if self.jobs.get(&next).is_some_and(|job| matches!(job.step, JobStep::Publish { .. })) {
                self.schedule(next, policy, now);
            }
        }
    }
}
