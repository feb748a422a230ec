//! What each job waits for.

use std::time::Instant;

use super::{Queue, StepTask};
use crate::daemon::messages::{Wait, Waiter};
use crate::daemon::uploads::WaitReason;
use crate::spool::JobStep;

impl Queue {
    /// What each job in memory waits for, oldest first.
    pub fn waiters(&self, now: Instant) -> impl Iterator<Item = Waiter<'_>> {
        let jobs = self.jobs.iter();
        let named = jobs.filter(|(id, job)| !job.is_unloaded || self.steps.error(id).is_some());
        named.map(move |(id, job)| {
            let is_running =
                matches!((&job.step, &job.task), (JobStep::Run(_), StepTask::UnderWay { .. }));
            let error = self.steps.error(id).filter(|_| !is_running).or(self.claims.error(id));
            let new = |wait, until| Waiter { until, ..Waiter::new(job.since, &job.path, wait) };
            let waiter = match job.step {
                JobStep::Run(ref run) if job.has_bytes => {
                    Waiter::for_run(job.since, &job.path, run, error.map(Wait::Error), now)
                }
                _ if let Some(error) = error => new(Wait::Error(error), None),
                _ if job.is_open => new(Wait::Upload(WaitReason::OpenForWriting), None),
                _ if !job.has_bytes && job.claim.is_none() => new(Wait::Claim, job.lingers_until),
                JobStep::Publish { .. } if !self.order.is_first(*id) => new(Wait::Order, None),
                JobStep::Retire(disposal) => match job.lingers_until.or(self.steps.due(id)) {
                    Some(until) => new(Wait::Lingering(disposal), Some(until)),
                    None => new(Wait::Leaving(disposal), None),
                },
                _ => new(Wait::Task, None),
            };
            Waiter { job: Some(*id), ..waiter }
        })
    }
}
