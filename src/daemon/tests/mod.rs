//! Single rules of the state machine, on a virtual clock. The tests give each task's result.

mod backlog;
mod files;
mod held;
mod pauses;
mod scans;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::messages::{
    Action, FileEvent, KeptResult, Listed, LookTask, Looked, ScanEntry, TaskResult,
};
use super::policy::{Limits, Policy};
use super::state::DaemonState;
use super::uploads::LastWriterEvent;
use crate::cancel::Cancel;
use crate::engine::{Method, Problem, Solved};
use crate::error::Step;
use crate::history::Record;
use crate::input::InputPath;
use crate::outcome::{Answer, Outcome};
use crate::pipeline::{Abort, Pool};
use crate::program::Program;
use crate::spool::{JobId, JobNews, JobStep, NewJob};
use crate::sys::Version;

const SECOND: Duration = Duration::from_secs(1);
const LISTED: Result<Listed, Abort> =
    Ok(Listed { permissions: None, watch_error: None, again_after: None, error: None });

/// A mirror's policy.
fn policy() -> Policy {
    Policy {
        eager: true,
        settle: SECOND,
        linger: Duration::ZERO,
        rescan: 3600 * SECOND,
        events: true,
        is_queue: false,
        marker: None,
        prune: false,
        replaces: false,
        problems: Vec::new(),
        limits: Limits::default(),
        once: false,
        is_paused: false,
        stop: Cancel::default(),
    }
}

fn version(file: u64) -> Version {
    Version { file, ctime: 0 }
}

fn input(file: u64) -> ScanEntry {
    ScanEntry::Input { version: version(file), is_recent: false }
}

fn published_as(outcome: Outcome) -> TaskResult {
    let record = Record::new(&InputPath::root(), &Solved::new(None, outcome));
    let result = KeptResult {
        record,
        subject: None,
        is_unchanged: false,
        written: None,
        is_new: true,
        displaced: None,
    };
    TaskResult::Look(Ok((version(1), Looked::Published(Box::new(result)))))
}

fn published() -> TaskResult {
    published_as(Ok(Answer::from_counts(Vec::new(), " ")))
}

fn full_disk<T>(step: Step) -> Result<T, Abort> {
    Err(step.failed(io::ErrorKind::StorageFull.into()).into())
}

/// A job that has been claimed, as a listing finds it in a spool.
fn claimed_job(number: u32, path: &str, next: JobStep) -> JobNews {
    JobNews::New(NewJob {
        id: JobId { group: 0, number },
        path: InputPath::new(path),
        arrived: UNIX_EPOCH + number * SECOND,
        size: 1,
        problem: None,
        linger: None,
        has_bytes: true,
        next,
    })
}

fn one_at_a_time() -> Arc<Problem> {
    let program = Program { jobs: Some(1), ..Program::new(vec!["cat".into()], "/".into()) };
    Arc::new(Problem::new("command", Method::Program(program)))
}

struct Bench {
    state: DaemonState,
    now: Instant,
    /// The path of the latest task.
    path: InputPath,
}

impl Bench {
    /// A daemon that has listed these files at its start, and has begun none.
    fn starting_with(policy: Policy, names: &[String]) -> Self {
        let now = Instant::now();
        let mut bench = Self { state: DaemonState::new(policy, now), now, path: InputPath::root() };
        bench.list_inputs(names, 1);
        bench
    }

    fn new(policy: Policy) -> Self {
        Self::starting_with(policy, &[])
    }

    fn event(&mut self, path: &str, event: FileEvent) {
        self.state.handle_event(&InputPath::new(path), event, self.now);
    }

    /// The next task that starts now.
    fn poll(&mut self) -> Option<(InputPath, Action)> {
        let mut actions = std::iter::from_fn(|| self.state.poll_action(self.now));
        actions.find(|(_, action)| !matches!(action, Action::Report(_) | Action::Unwatch))
    }

    /// Moves the clock to the next task. Returns how far that was, and the task.
    fn next(&mut self) -> (Duration, Action) {
        let start = self.now;
        loop {
            match self.poll() {
                Some((path, action)) => {
                    self.path = path;
                    return (self.now - start, action);
                }
                None => self.now = self.state.poll_timeout().expect("a task is due"),
            }
        }
    }

    fn next_look(&mut self) -> LookTask {
        let (_, Action::Look(task)) = self.next() else { panic!("expected a look") };
        task
    }

    /// The looks that start now.
    fn started(&mut self) -> Vec<(String, LookTask)> {
        let look = |(path, action): (InputPath, _)| match action {
            Action::Look(task) => (path.to_string(), task),
            _ => panic!("expected only looks"),
        };
        std::iter::from_fn(|| self.poll()).map(look).collect()
    }

    fn end(&mut self, result: TaskResult) {
        self.state.handle_result(&self.path.clone(), result, self.now);
    }

    fn end_at(&mut self, path: &str, result: TaskResult) {
        self.state.handle_result(&InputPath::new(path), result, self.now);
    }

    /// Answers the next task, which is a listing. Returns how long it was in coming.
    fn list(&mut self, entries: Vec<(&str, ScanEntry)>, cost: Duration) -> Duration {
        let (wait, Action::List { listing, .. }) = self.next() else {
            panic!("expected a listing")
        };
        let entries = entries.into_iter().map(|(path, entry)| (InputPath::new(path), entry));
        self.state.handle_entries((&self.path, listing), entries.collect(), self.now);
        self.state.handle_scan_cost(&self.path, cost, self.now);
        self.end(TaskResult::List(listing, LISTED));
        wait
    }

    fn list_inputs(&mut self, names: &[String], file: u64) {
        self.list(names.iter().map(|name| (name.as_str(), input(file))).collect(), Duration::ZERO);
    }

    fn mount(&mut self, path: &str) {
        self.state.handle_mount_points([InputPath::new(path)].into_iter().collect());
    }

    fn waiting(&self) -> usize {
        self.state.waiting_count(self.now)
    }
}
