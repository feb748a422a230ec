//! The counts of a pass, and a bounded choice of its rows to show at the end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::input::InputPath;
use crate::outcome::InputErrorKind;
use crate::report::{Row, Status};

const SLOWEST: usize = 5;

#[derive(Default)]
pub(crate) struct Tally {
    counts: BTreeMap<Status, u64>,
    pub failures: BTreeMap<InputErrorKind, Sample>,
    /// Rows that are missing their answer, blocked or skipped.
    pub others: BTreeMap<Status, Sample>,
    /// The slowest runs of a user's program.
    pub slowest: BTreeSet<(Reverse<Duration>, InputPath)>,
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
            self.slowest.insert((Reverse(row.took), row.path.clone()));
            if self.slowest.len() > SLOWEST {
                self.slowest.pop_last();
            }
        }
        if let Some(twin) = &row.twin {
            *self.twins.entry(twin.name.clone()).or_default() += 1;
        }
    }

    pub fn count(&self, status: Status) -> u64 {
        self.counts.get(&status).copied().unwrap_or(0)
    }

    /// Links, special files, and what the surroundings prevented.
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
    pub lines: BTreeMap<InputPath, String>,
}

impl Sample {
    const SIZE: usize = 10;

    fn add(&mut self, row: &Row) {
        self.count += 1;
        self.lines.insert(row.path.clone(), row.line());
        if self.lines.len() > Self::SIZE {
            self.lines.pop_last();
        }
    }
}
