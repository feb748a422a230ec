//! The task that each phase of a file leads to.

use std::ffi::OsStr;
use std::time::Instant;

use super::{FileState, Phase};
use crate::daemon::state::backlog::Lane;
use crate::daemon::state::{Action, Policy, Readiness, RetireTask, SolveTask};
use crate::error::Step;
use crate::input::After;
use crate::outbox::CacheRule;
use crate::pipeline::{Pool, ProgramJob, Slot};

impl FileState {
    /// If the task that is due is a retry after an environment error, has it wait for its turn.
    /// Returns whether it is.
    pub fn await_turn(&mut self) -> bool {
        let is_published = matches!(self.phase, Phase::Lingering { .. });
        // A retirement that is under way may yet clear the error.
        let is_retry = self.error.is_some()
            && self.retirement.is_none()
            && (is_published || matches!(self.phase, Phase::Retrying { .. }));
        if is_retry {
            self.phase = Phase::Held { is_published };
        }
        is_retry
    }

    /// Starts the task that is due.
    pub fn start_task(&mut self, name: &OsStr, policy: &Policy, now: Instant) -> Action {
        let cancel = policy.stop.for_task();
        let pool = match (&mut self.phase, &self.published) {
            (Phase::Running { job, compare, is_comparing, .. }, _) => {
                (*compare, *is_comparing) = (None, true);
                return Action::Compare(job.input);
            }
            (Phase::Lingering { .. } | Phase::Held { is_published: true }, Some(published)) => {
                self.phase = Phase::Retiring { look_again: false };
                self.retirement = Some(Box::new((published.input, cancel.clone())));
                return Action::Retire(RetireTask {
                    input: published.input,
                    disposal: published.disposal(policy),
                    copy: self.failed_flush == Some(Step::FlushInput),
                    problem: published.problem.clone(),
                    marker: policy
                        .marker
                        .as_ref()
                        .filter(|_| !published.is_marker())
                        .map(|marker| marker.expand(name)),
                    cancel,
                });
            }
            (Phase::Waiting { pool, .. }, _) => *pool,
            _ => Pool::Small,
        };
        self.cancel_retirement();
        let lane = (pool == Pool::Small).then_some(self.lane);
        self.phase = Phase::Solving { lane, cancel: cancel.clone(), again: None, seen: None };
        self.has_been_read = true;
        Action::Solve(SolveTask {
            pool: if lane.is_some_and(|lane| lane != Lane::Fresh) { Pool::Backlog } else { pool },
            readiness: Readiness {
                eager: policy.eager,
                settle: policy.settle,
                last_writer: self.last_writer,
                settled: self.version.filter(|_| now >= self.settles_at),
                is_marked: false,
            },
            program_verdict: self.program_verdict.clone(),
            cache_rule: match policy.after {
                After::Keep if self.is_from_start => CacheRule::VersionOrTime,
                After::Keep => CacheRule::Version,
                After::Archive | After::Delete => CacheRule::Delivery,
            },
            rewrite: self.failed_flush == Some(Step::Flush),
            is_known_delivery: self.published.is_some()
                && self.retirement.is_none()
                && !self.was_removed,
            published: self.published.as_ref().map(|published| published.input),
            is_from_start: self.is_from_start,
            cancel,
        })
    }

    /// Starts its program, now that a slot is free.
    pub fn start_program(&mut self, job: ProgramJob, slot: Slot, policy: &Policy) -> Action {
        let cancel = policy.stop.for_task();
        let action = Action::Run(job.clone(), cancel.clone());
        self.phase = Phase::Running {
            job: Box::new(job),
            slot: Box::new(slot),
            cancel,
            compare: None,
            is_comparing: false,
        };
        action
    }
}
