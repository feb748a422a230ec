//! What the daemon has done since its start.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use super::metrics::Metrics;
use super::model::{LatestFailure, ProblemCounts, Status, unix_seconds};
use crate::history::Record;
use crate::text::unicode;

const LATEST_FAILURES: usize = 10;
/// Stands for the problem of an input that failed before it was recognised.
const NO_PROBLEM: &str = "unknown";

pub(super) struct Stats {
    started: (Instant, SystemTime),
    problems: BTreeMap<String, ProblemCounts>,
    latest_failures: VecDeque<LatestFailure>,
    pub metrics: Metrics,
}

impl Stats {
    pub fn new() -> Self {
        let (problems, latest_failures) = Default::default();
        let started = (Instant::now(), SystemTime::now());
        Self { started, problems, latest_failures, metrics: Metrics::new() }
    }

    /// `waited` is `None` for a file that has been counted before.
    pub fn record(&mut self, record: &Record, waited: Option<Duration>) {
        if let Some(waited) = waited {
            let (problem, failed) =
                (record.problem.as_deref().unwrap_or(NO_PROBLEM), record.error.is_some());
            self.metrics.record(problem, failed, record.bytes, waited);
            let counts = self.problems.entry(problem.to_owned()).or_default();
            *(if failed { &mut counts.failed } else { &mut counts.solved }) += 1;
        }
        if let Some(error) = &record.error {
            self.latest_failures.truncate(LATEST_FAILURES - 1);
            self.latest_failures.push_front(LatestFailure {
                path: unicode(record.input.as_bytes()),
                kind: error.kind.to_string(),
                message: record.log_line(),
                at: unix_seconds(record.time),
            });
        }
    }

    pub fn uptime(&self) -> Duration {
        self.started.0.elapsed()
    }

    /// Converts an instant to Unix seconds.
    pub fn on_wall_clock(&self, time: Instant) -> u64 {
        unix_seconds(self.started.1 + (time - self.started.0))
    }

    /// A status with the daemon and its counts, and nothing of the inbox.
    pub fn to_status(&self) -> Status {
        Status {
            running: true,
            pid: std::process::id(),
            started: unix_seconds(self.started.1),
            solved: self.problems.values().map(|counts| counts.solved).sum(),
            failed: self.problems.values().map(|counts| counts.failed).sum(),
            problems: self.problems.clone(),
            latest_failures: self.latest_failures.iter().cloned().collect(),
            ..Status::default()
        }
    }
}
