//! The lines in which jobs wait to be answered, so that a million of them fit in memory.
//!
//! Each problem has a line on each mount. Only so many of its jobs are admitted at a time, oldest
//! first, and the others take no step. A job gives up its admission while it waits for its next
//! attempt. Of a job far back in a long line, only its position is kept: its first step reads its
//! note again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use super::{Queue, QueuedJob, StepTask};
use crate::daemon::lanes::Lane;
use crate::daemon::mount_points::MountPoint;
use crate::daemon::policy::Policy;
use crate::daemon::uploads::Uploads;
use crate::pipeline::LONGEST_WAIT_FOR_ORDER;
use crate::spool::{JobId, JobStep};

pub(super) struct Lines {
    indexes: BTreeMap<(MountPoint, Option<String>), usize>,
    lines: Vec<Line>,
    /// How many waiting jobs are in memory only as a position in a line.
    pub unloaded: usize,
    /// No job was heard of before this. Times are counted from it, which makes a position smaller.
    started: Instant,
}

#[derive(Default)]
struct Line {
    /// Ordered by arrival, then by when the daemon first heard of the job, both in nanoseconds.
    waiting: BTreeSet<(u64, u64, JobId)>,
    admitted: usize,
    /// Since when the line has had room, but has waited for inputs that may be older.
    closed_since: Option<Instant>,
}

/// Whether an unanswered job waits or is admitted. The number is the index of its line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Admission {
    Waiting(usize),
    Admitted(usize),
}

impl Lines {
    pub fn new(started: Instant) -> Self {
        Self { indexes: BTreeMap::new(), lines: Vec::new(), unloaded: 0, started }
    }

    pub fn join(&mut self, id: JobId, job: &mut QueuedJob, mount: MountPoint) {
        let index = *self.indexes.entry((mount, job.problem.clone())).or_insert(self.lines.len());
        self.lines.resize_with(self.indexes.len(), Line::default);
        self.lines[index].waiting.insert(turn_of(id, job, self.started));
        job.admission = Some(Admission::Waiting(index));
    }

    pub fn leave(&mut self, id: JobId, job: &mut QueuedJob) {
        match job.admission.take() {
            Some(Admission::Waiting(index)) => {
                _ = self.lines[index].waiting.remove(&turn_of(id, job, self.started))
            }
            Some(Admission::Admitted(index)) => self.lines[index].admitted -= 1,
            None => {}
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        Some(self.lines.iter().filter_map(|line| line.closed_since).min()? + LONGEST_WAIT_FOR_ORDER)
    }
}

impl Queue {
    /// Drops a waiting job from memory if its line is long. A job whose name lingers is kept, since
    /// its file may still change.
    pub(super) fn unload_if_far_back(&mut self, id: JobId, policy: &Policy) {
        if let Some(job @ QueuedJob { admission: Some(Admission::Waiting(index)), .. }) =
            self.jobs.get(&id).map(Box::as_ref)
            && job.lingers_until.is_none()
            && self.lines.lines[*index].waiting.len() > policy.limits.admitted_jobs
        {
            self.jobs.remove(&id);
            self.lines.unloaded += 1;
        }
    }

    /// Admits the next job of a line that has room. Returns false if none has.
    pub(super) fn admit_one(&mut self, uploads: &Uploads, policy: &Policy, now: Instant) -> bool {
        let Lines { indexes, lines, unloaded, started } = &mut self.lines;
        let admit = |((mount, problem), &index): (&(MountPoint, Option<String>), &usize)| {
            let line = &mut lines[index];
            let closed_since = line.closed_since.take();
            let room =
                policy.limits.admitted_jobs.checked_sub(line.admitted).filter(|&it| it > 0)?;
            let &(arrived, since, id) = line.waiting.first()?;
            // During a pause an unloaded job's note is not read, so the status could not name it.
            if policy.is_paused && !self.jobs.contains_key(&id) {
                return None;
            }
            // The scheduler puts the admitted jobs in order, so those must be the oldest.
            if problem.as_ref().is_some_and(|name| policy.keeps_order_of(name))
                && uploads.has_more_unread_than(room.saturating_sub(line.waiting.len()))
                && now
                    < *line.closed_since.insert(closed_since.unwrap_or(now))
                        + LONGEST_WAIT_FOR_ORDER
            {
                return None;
            }
            line.waiting.pop_first();
            line.admitted += 1;
            let job = self.jobs.entry(id).or_insert_with(|| {
                *unloaded -= 1;
                let since = *started + Duration::from_nanos(since);
                Box::new(QueuedJob::unloaded(mount, problem, (arrived, since)))
            });
            job.admission = Some(Admission::Admitted(index));
            Some(id)
        };
        indexes.iter().find_map(admit).inspect(|&id| self.schedule(id, policy, now)).is_some()
    }
}

impl QueuedJob {
    /// An unloaded job that has been admitted. Its mount stands in for its path until its first
    /// step has read the note.
    fn unloaded(
        mount: &MountPoint,
        problem: &Option<String>,
        (arrived, since): (u64, Instant),
    ) -> Self {
        Self {
            path: mount.clone(),
            is_unloaded: true,
            arrived: SystemTime::UNIX_EPOCH + Duration::from_nanos(arrived),
            since,
            problem: problem.clone(),
            admission: None,
            lane: Lane::Backlog,
            is_large: false,
            has_bytes: true,
            lingers_until: None,
            is_open: false,
            claim: None,
            step: JobStep::Read,
            task: StepTask::None,
            polls: 0,
        }
    }
}

fn turn_of(id: JobId, job: &QueuedJob, started: Instant) -> (u64, u64, JobId) {
    let arrived = job.arrived.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    (arrived.as_nanos() as u64, (job.since - started).as_nanos() as u64, id)
}
