//! The settings that the state machine goes by.

use std::time::Duration;

use crate::cancel::Cancel;
use crate::engine::NameTemplate;
use crate::input::After;
use crate::outbox::Naming;

#[derive(Clone)]
pub(crate) struct Policy {
    pub eager: bool,
    pub settle: Duration,
    pub linger: Duration,
    pub rescan: Duration,
    pub events: bool,
    pub after: After,
    pub marker: Option<NameTemplate>,
    pub prune: bool,
    pub naming: Naming,
    /// The size of each pool, and how many programs run at once.
    pub threads: usize,
    /// Some problem has `jobs = 1`, so its files run in the order of their arrival.
    pub keeps_order: bool,
    pub limits: Limits,
    /// Scan once, and leave open writers and environment errors.
    pub once: bool,
    /// Cancels every task.
    pub stop: Cancel,
}

/// How much is started at a time. Tests make these small.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Tasks of one share that go ahead of the backlog.
    pub fresh_tasks: usize,
    /// More changes than this in one part of a listing are a burst.
    pub fresh_finds: usize,
    /// Tasks of one share from the backlog: enough for full commit groups.
    pub backlog_tasks: usize,
    /// Files that leave the backlog together.
    pub portion: usize,
    /// Files that are tried in a second while one environment error lasts.
    pub retries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { fresh_tasks: 128, fresh_finds: 32, backlog_tasks: 4096, portion: 1024, retries: 64 }
    }
}

impl Policy {
    /// The most tasks of one share from the backlog. A file in there cannot be found by its stem, so
    /// with shared markers none stays there.
    pub(super) fn backlog_tasks(&self) -> usize {
        if self.retires_shared_markers() { usize::MAX } else { self.limits.backlog_tasks }
    }

    /// Whether several inputs may have one marker, which must not leave before the last of them.
    pub(super) fn retires_shared_markers(&self) -> bool {
        let is_shared =
            |marker: &NameTemplate| marker.expand("a.b".as_ref()) == marker.expand("a.c".as_ref());
        self.after != After::Keep && self.marker.as_ref().is_some_and(is_shared)
    }
}
