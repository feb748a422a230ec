//! What the daemon has done since its start, across reloads, and the status and metrics made of it.

use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use super::metrics::Metrics;
use super::reasons::{explain_deafness, explain_wait};
use super::schedule::Deafness;
use super::status::{Ignored, LatestFailure, ProblemCounts, Status, Waiting, unix_seconds};
use super::tracker::Tracker;
use crate::config::Config;
use crate::input::InputPath;
use crate::outbox::unicode;
use crate::pipeline::Verdict;

const LATEST_FAILURES: usize = 10;
const LISTED_WAITING: usize = 1000;
const LISTED_IGNORED: usize = 100;
/// Stands for the problem of an input that failed before it was recognised.
const NO_PROBLEM: &str = "unknown";

pub(super) struct Ledger {
    started: (Instant, SystemTime),
    problems: BTreeMap<String, ProblemCounts>,
    latest_failures: VecDeque<LatestFailure>,
    pub metrics: Metrics,
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            started: (Instant::now(), SystemTime::now()),
            problems: BTreeMap::new(),
            latest_failures: VecDeque::new(),
            metrics: Metrics::new(),
        }
    }

    pub fn record(&mut self, path: &InputPath, verdict: &Verdict, waited: Duration) {
        let problem = verdict.solved.problem_name().unwrap_or(NO_PROBLEM);
        self.metrics.record(problem, verdict, waited);
        let counts = self.problems.entry(problem.to_owned()).or_default();
        let Err(failure) = &verdict.solved.outcome else { return counts.solved += 1 };
        counts.failed += 1;
        self.latest_failures.truncate(LATEST_FAILURES - 1);
        self.latest_failures.push_front(LatestFailure {
            path: unicode(path.as_bytes()),
            kind: failure.kind,
            message: failure.headline(path),
            at: unix_seconds(SystemTime::now()),
        });
    }

    fn total(&self) -> ProblemCounts {
        let sum = |count: fn(&ProblemCounts) -> u64| self.problems.values().map(count).sum();
        ProblemCounts { solved: sum(|counts| counts.solved), failed: sum(|counts| counts.failed) }
    }

    pub fn status(
        &self,
        config: &Config,
        tracker: &Tracker,
        deafness: Option<&Deafness>,
        faults: Vec<String>,
    ) -> Status {
        let ProblemCounts { solved, failed } = self.total();
        let (waiting_count, waiting) = self.oldest_waiting(config, tracker);
        let (ignored_count, ignored) = first_ignored(tracker);
        Status {
            running: true,
            pid: std::process::id(),
            started: unix_seconds(self.started.1),
            inbox: unicode(config.inbox.as_os_str().as_encoded_bytes()),
            mode: if deafness.is_some() { "scanning" } else { "events" }.into(),
            mode_reason: deafness.map(explain_deafness),
            solved,
            failed,
            problems: self.problems.clone(),
            latest_failures: self.latest_failures.iter().cloned().collect(),
            faults,
            waiting_count,
            waiting,
            ignored_count,
            ignored,
        }
    }

    fn oldest_waiting(&self, config: &Config, tracker: &Tracker) -> (usize, Vec<Waiting>) {
        let (mut count, mut oldest) = (0, BinaryHeap::new());
        for (path, since) in tracker.waiting() {
            count += 1;
            oldest.push((since, path));
            if oldest.len() > LISTED_WAITING {
                oldest.pop();
            }
        }
        let on_wall_clock = |time: Instant| unix_seconds(self.started.1 + (time - self.started.0));
        let describe = |(since, path): (Instant, &InputPath)| {
            let (reason, until) = explain_wait(&tracker.wait_of(path)?, config);
            Some(Waiting {
                path: unicode(path.as_bytes()),
                reason,
                since: on_wall_clock(since),
                until: until.map(on_wall_clock),
            })
        };
        (count, oldest.into_sorted_vec().into_iter().filter_map(describe).collect())
    }
}

fn first_ignored(tracker: &Tracker) -> (usize, Vec<Ignored>) {
    let mut all = tracker.ignored();
    let listed = all.by_ref().take(LISTED_IGNORED);
    let listed: Vec<_> = listed
        .map(|(path, reason)| Ignored {
            path: unicode(path.as_bytes()),
            reason: reason.to_string(),
        })
        .collect();
    (listed.len() + all.count(), listed)
}
