//! The counts of a pass, and a bounded choice of its rows to show at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::input::InputPath;
use crate::outcome::InputErrorKind;
use crate::report::{Row, Status};
use crate::shortlist::Shortlist;

/// What a pass has come to.
#[derive(Default)]
pub(crate) struct Tally {
    counts: BTreeMap<Status, u64>,
    pub failures: BTreeMap<InputErrorKind, Sample>,
    /// Rows that are missing their answer, blocked or skipped.
    pub others: BTreeMap<Status, Sample>,
    /// The slowest runs of a user's program.
    pub slowest: Shortlist<(Reverse<Duration>, InputPath), (), 5>,
    /// How many inputs would match under other rules, by the name of those.
    pub twins: BTreeMap<String, u64>,
}

impl Tally {
    pub fn add(&mut self, row: &Row) {
        *self.counts.entry(row.status).or_default() += 1;
        if let Some(failure) = row.failure() {
            self.failures.entry(failure.kind).or_default().add(row);
        } else if matches!(row.status, Status::Missing | Status::Blocked | Status::Skipped) {
            self.others.entry(row.status).or_default().add(row);
        }
        let problem = row.solved.as_ref().and_then(|solved| solved.problem.as_ref());
        if problem.is_some_and(|problem| problem.program().is_some()) {
            self.slowest.offer((Reverse(row.took), row.path.clone()), || ());
        }
        if let Some(twin) = &row.twin {
            *self.twins.entry(twin.name.clone()).or_default() += 1;
        }
    }

    pub fn count(&self, status: Status) -> u64 {
        self.counts.get(&status).copied().unwrap_or(0)
    }

    /// Links, special files, and what an environment error prevented.
    pub fn skipped(&self) -> u64 {
        self.count(Status::Skipped) + self.count(Status::Blocked)
    }

    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }
}

/// The first few rows by path, so that the same run always shows the same ones.
#[derive(Default)]
pub(crate) struct Sample {
    pub count: u64,
    pub lines: Shortlist<InputPath, String, 10>,
}

impl Sample {
    fn add(&mut self, row: &Row) {
        self.count += 1;
        self.lines.offer(row.path.clone(), || row.line());
    }
}
