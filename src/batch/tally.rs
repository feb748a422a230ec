//! The counts of a pass, and a bounded choice of its rows to show at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::outcome::{FailureCause, InputError, InputErrorKind};
use crate::report::{NaturalOrder, Row, RowStatus};
use crate::shortlist::Shortlist;

/// A run counts as slow once it takes this long, or half of its timeout.
const SLOW: Duration = Duration::from_secs(1);

/// The totals of a pass.
#[derive(Default)]
pub(crate) struct Tally {
    counts: BTreeMap<RowStatus, u64>,
    /// The failures, by kind and, for a program, by whether it crashed or timed out.
    pub failures: BTreeMap<(InputErrorKind, Option<&'static str>), Sample>,
    pub causes: BTreeMap<FailureCause, u64>,
    /// The hint of the first timeout, which says where that limit is set.
    pub timeout_hint: Option<String>,
    /// Rows that differ, or are missing, blocked or skipped.
    pub others: BTreeMap<RowStatus, Sample>,
    /// The slowest of the slow runs of a user's program.
    pub slowest: Shortlist<(Reverse<Duration>, NaturalOrder), (), 5>,
}

impl Tally {
    pub fn add(&mut self, row: &Row) {
        *self.counts.entry(row.status).or_default() += 1;
        if let Some(failure) = row.failure() {
            self.add_failure(row, failure);
        } else if matches!(
            row.status,
            RowStatus::Differed | RowStatus::Missing | RowStatus::Blocked | RowStatus::Skipped
        ) {
            self.others.entry(row.status).or_default().add(row);
        }
        let took = row.solved().map_or(Duration::ZERO, |solved| solved.work.took);
        let program = row.solved().and_then(|solved| solved.problem.as_ref()?.program());
        if program.is_some_and(|program| took >= SLOW.min(program.timeout / 2)) {
            self.slowest.offer((Reverse(took), NaturalOrder(row.path.clone())), || ());
        }
    }

    fn add_failure(&mut self, row: &Row, failure: &InputError) {
        let how = match failure.cause {
            Some(FailureCause::Exit | FailureCause::Signal) => Some("crashed"),
            Some(FailureCause::Timeout) => Some("timed out"),
            Some(FailureCause::Output) | None => None,
        };
        self.failures.entry((failure.kind, how)).or_default().add(row);
        if let Some(cause) = failure.cause {
            *self.causes.entry(cause).or_default() += 1;
        }
        if failure.cause == Some(FailureCause::Timeout) && self.timeout_hint.is_none() {
            self.timeout_hint.clone_from(&failure.hint);
        }
    }

    pub fn count(&self, status: RowStatus) -> u64 {
        self.counts.get(&status).copied().unwrap_or(0)
    }

    /// How many entries were links or special files, or met an environment error.
    pub fn skipped(&self) -> u64 {
        let counts = self.counts.iter();
        counts.filter(|(status, _)| status.shown_as() == RowStatus::Skipped).map(|it| it.1).sum()
    }

    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }
}

/// The first few rows by path, so that the same run always shows the same ones.
#[derive(Default)]
pub(crate) struct Sample {
    pub count: u64,
    pub lines: Shortlist<NaturalOrder, String, 10>,
}

impl Sample {
    fn add(&mut self, row: &Row) {
        self.count += 1;
        self.lines.offer(NaturalOrder(row.path.clone()), || row.lines());
    }
}
