//! The settings that the state machine uses.

use std::sync::Arc;
use std::time::Duration;

use crate::cancel::Cancel;
use crate::engine::{NameTemplate, Problem};

#[derive(Clone)]
pub(super) struct Policy {
    pub eager: bool,
    pub settle: Duration,
    pub linger: Duration,
    pub rescan: Duration,
    pub events: bool,
    /// Finished files become jobs. Otherwise they are kept, and the outbox mirrors them.
    pub is_queue: bool,
    pub marker: Option<NameTemplate>,
    pub prune: bool,
    /// A job's result replaces that of an earlier job with the same name.
    pub replaces: bool,
    /// The problems in force.
    pub problems: Vec<Arc<Problem>>,
    pub limits: Limits,
    /// `--once`: scan once, and do not wait for open writers or retry environment errors.
    pub once: bool,
    /// No work starts, but what has started is finished, and a queue still takes files.
    pub is_paused: bool,
    /// Cancels every task.
    pub stop: Cancel,
}

/// How much is started at a time. Tests make these small.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The most tasks on one mount that go ahead of the backlog.
    pub fresh_tasks: usize,
    /// More changes than this in one part of a listing count as a burst.
    pub fresh_finds: usize,
    /// The most tasks on one mount from the backlog: enough for full commit groups.
    pub backlog_tasks: usize,
    /// The most files that leave the backlog together.
    pub portion: usize,
    /// How many files are tried each second while one environment error lasts.
    pub retries: usize,
    /// The most jobs of one problem on one mount that are being answered. The rest wait in line.
    pub admitted_jobs: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fresh_tasks: 128,
            fresh_finds: 32,
            backlog_tasks: 4096,
            portion: 1024,
            retries: 64,
            admitted_jobs: 4096,
        }
    }
}

impl Policy {
    /// Whether a pause holds back looks. It does in a mirror, where a look also publishes a result.
    pub fn holds_looks(&self) -> bool {
        self.is_paused && !self.is_queue
    }

    /// The problem's index in `problems`.
    pub fn index_of(&self, problem: &Problem) -> u16 {
        self.problems.iter().position(|other| other.name == problem.name).unwrap_or_default() as u16
    }

    pub fn keeps_order_of(&self, problem: &str) -> bool {
        self.problems.iter().any(|other| other.name == problem && other.keeps_order())
    }

    /// Whether some problem has `jobs = 1`.
    pub fn keeps_order(&self) -> bool {
        self.problems.iter().any(|problem| problem.keeps_order())
    }
}
