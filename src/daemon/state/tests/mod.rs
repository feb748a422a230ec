//! Single rules of the state machine, on a virtual clock.

mod backlog;
mod held;
mod scans;

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::cancel::Cancel;
use crate::engine::{Digest, Solved};
use crate::error::Step;
use crate::history::{Record, Work};
use crate::input::{After, Fingerprint};
use crate::outbox::{Change, Effect, Naming};
use crate::outcome::Answer;
use crate::pipeline::{Abort, ProgramJob};
use crate::sys::Version;

pub(super) const SECOND: Duration = Duration::from_secs(1);

pub(super) fn policy(after: After) -> Policy {
    Policy {
        eager: true,
        settle: SECOND,
        linger: Duration::ZERO,
        rescan: 3600 * SECOND,
        events: true,
        after,
        marker: None,
        prune: false,
        naming: Naming::Append,
        threads: 1,
        keeps_order: false,
        limits: Limits::default(),
        once: false,
        stop: Cancel::default(),
    }
}

pub(super) fn fingerprint(bytes: u64) -> Fingerprint {
    let version = Version { file: bytes, ctime: 0 };
    Fingerprint { version, inode: 1, size: 1, digest: Some(Digest(bytes)) }
}

pub(super) fn program(name: &str) -> Arc<Problem> {
    Arc::new(Problem { name: name.into(), ..Problem::ad_hoc(vec!["cat".into()], "/".into()) })
}

pub(super) fn answered(problem: Option<Arc<Problem>>) -> Solved {
    Solved::new(problem, Ok(Answer::from_counts(Vec::new(), " ")))
}

pub(super) fn published(solved: Solved, input: Fingerprint) -> TaskResult {
    let effect = Effect { solved, change: Change::Unchanged, result: None };
    let work = Work { bytes: 0, took: Duration::ZERO, attempts: 1 };
    let record = Record::new(&InputPath::root(), &effect.solved, work);
    let publication = Publication { effect, input, bytes_read: 0, record, history_id: None };
    TaskResult::Solve(Ok(SolveResult::Published(Box::new(publication))))
}

pub(super) fn full_disk<T>(step: Step) -> Result<T, Abort> {
    Err(step.failed(io::ErrorKind::StorageFull.into()).into())
}

/// An inbox that has been scanned and found empty.
struct Bench {
    state: FolderState,
    now: Instant,
    /// The path of the latest task.
    path: InputPath,
    counted: usize,
}

impl Bench {
    fn new(policy: Policy) -> Self {
        let now = Instant::now();
        let mut bench =
            Self { state: FolderState::new(policy, now), now, path: InputPath::root(), counted: 0 };
        bench.list(Vec::new(), Duration::ZERO);
        bench
    }

    /// With one file that has just been closed.
    fn with_file(after: After) -> Self {
        let mut bench = Self::new(policy(after));
        bench.event("a", FileEvent::Closed);
        bench
    }

    fn event(&mut self, path: &str, event: FileEvent) {
        self.state.handle_event(&InputPath::new(path), event, self.now);
    }

    /// Moves the clock to the next task. Returns how far that was, and the task.
    fn next(&mut self) -> (Duration, Action) {
        let start = self.now;
        loop {
            match self.state.poll_action(self.now) {
                Some((_, Action::Report(Notice::Published { waited: Some(_), .. }))) => {
                    self.counted += 1
                }
                Some((_, Action::Report(_) | Action::Unwatch)) => {}
                Some((path, action)) => {
                    self.path = path;
                    return (self.now - start, action);
                }
                None => self.now = self.state.poll_timeout().expect("a task is due"),
            }
        }
    }

    fn next_solve(&mut self) -> SolveTask {
        let (_, Action::Solve(task)) = self.next() else { panic!("expected a solve") };
        task
    }

    fn next_retire(&mut self) -> (Duration, RetireTask) {
        let (wait, Action::Retire(task)) = self.next() else { panic!("expected a retirement") };
        (wait, task)
    }

    fn end(&mut self, result: TaskResult) {
        self.state.handle_result(&self.path.clone(), result, self.now);
    }

    /// Answers the next task, which is a listing. Returns how long it was in coming.
    fn list(&mut self, entries: Vec<(&str, ScanEntry)>, cost: Duration) -> Duration {
        let (wait, Action::List(id, _)) = self.next() else { panic!("expected a listing") };
        let entries =
            entries.into_iter().map(|(path, entry)| (InputPath::new(path), entry)).collect();
        self.state.handle_entries(&self.path, id, entries, self.now);
        self.state.handle_scan_cost(&self.path, cost, Some(self.now));
        self.end(TaskResult::List(id, Ok(Ok(()))));
        wait
    }

    /// The solve tasks that start now.
    fn started(&mut self) -> Vec<(String, SolveTask)> {
        let solves = |(path, action): (InputPath, _)| match action {
            Action::Solve(task) => Some((path.to_string(), task)),
            Action::Report(Notice::Published { waited, .. }) => {
                self.counted += usize::from(waited.is_some());
                None
            }
            Action::Report(_) | Action::Unwatch => None,
            _ => panic!("expected only solves"),
        };
        std::iter::from_fn(|| self.state.poll_action(self.now)).filter_map(solves).collect()
    }

    fn end_at(&mut self, path: &str, result: TaskResult) {
        self.state.handle_result(&InputPath::new(path), result, self.now);
    }

    fn publish(&mut self, path: &str) {
        self.end_at(path, published(answered(None), fingerprint(1)));
    }

    fn answer(&mut self, bytes: u64) {
        self.next_solve();
        self.end(published(answered(None), fingerprint(bytes)));
    }
}

#[test]
fn an_event_makes_a_new_version_even_with_the_same_times() {
    let mut bench = Bench::with_file(After::Delete);
    let overtaken = bench.next_solve();
    bench.event("a", FileEvent::Written);
    bench.event("a", FileEvent::Closed);
    assert!(overtaken.cancel.is_raised());
    bench.end(published(answered(None), fingerprint(1)));
    assert_eq!(bench.next_solve().readiness.settled, None);
    bench.end(published(answered(None), fingerprint(1)));
    assert_eq!(bench.next_retire().1.input, fingerprint(1));
    assert_eq!(bench.counted, 1, "the same bytes are not counted again");
}

#[test]
fn retries_back_off_to_under_ten_seconds() {
    let mut bench = Bench::with_file(After::Keep);
    let retry = |_| {
        let (wait, _) = bench.next();
        bench.end(TaskResult::Solve(full_disk(Step::Write)));
        wait
    };
    let waits: Vec<_> = (0..300).map(retry).collect();
    assert!(waits.is_sorted() && waits[1] < SECOND);
    assert!((5..10).contains(&waits[299].as_secs()));
}

#[test]
fn a_failed_flush_has_even_equal_bytes_rewritten() {
    let mut bench = Bench::with_file(After::Keep);
    for (step, rewrites) in [(Step::Flush, false), (Step::Write, true)] {
        assert_eq!(bench.next_solve().rewrite, rewrites);
        bench.end(TaskResult::Solve(full_disk(step)));
    }
    assert!(bench.next_solve().rewrite);
    bench.end(published(answered(None), fingerprint(1)));
    bench.event("a", FileEvent::Closed);
    assert!(!bench.next_solve().rewrite);
}

#[test]
fn an_input_that_could_not_be_flushed_is_copied() {
    let mut bench = Bench::with_file(After::Archive);
    bench.answer(1);
    assert!(!bench.next_retire().1.copy);
    bench.end(TaskResult::Retire(full_disk(Step::FlushInput)));
    assert!(bench.next_retire().1.copy);
}

#[test]
fn the_events_of_a_failed_retirement_do_not_reset_its_back_off() {
    let mut bench = Bench::with_file(After::Delete);
    let mut wait = Duration::ZERO;
    for _ in 0..10 {
        bench.answer(1);
        wait = bench.next_retire().0;
        bench.end(TaskResult::Retire(full_disk(Step::Retire)));
        bench.event("a", FileEvent::Removed(None));
        bench.event("a", FileEvent::RenamedHere(None));
    }
    assert!(wait > 5 * SECOND);
}

#[test]
fn a_new_delivery_does_not_wait_for_a_retirement_that_hangs() {
    let mut bench = Bench::with_file(After::Archive);
    bench.answer(1);
    let (_, hung) = bench.next_retire();
    bench.event("a", FileEvent::RenamedHere(None));
    bench.answer(2);
    assert!(hung.cancel.is_raised());
    bench.end(TaskResult::Retire(Ok(None)));
    assert_eq!(
        bench.next_retire().1.input,
        fingerprint(2),
        "the end of one does not undo the other"
    );
}

#[test]
fn a_guess_is_archived_under_delete() {
    for (is_guess, disposal) in [(false, Disposal::Deleted), (true, Disposal::Archive)] {
        let mut bench = Bench::with_file(After::Delete);
        bench.next_solve();
        bench.end(published(Solved { is_guess, ..answered(None) }, fingerprint(1)));
        assert_eq!(bench.next_retire().1.disposal, disposal);
    }
}

#[test]
fn lost_events_end_the_wait_for_a_close() {
    let mut bench = Bench::with_file(After::Keep);
    bench.event("a", FileEvent::Written);
    assert_eq!(bench.next_solve().readiness.last_writer, LastWriterEvent::Written);
    bench.end(TaskResult::Solve(Ok(SolveResult::Wait(
        WaitReason::NeverClosed,
        fingerprint(1).version,
    ))));
    bench.state.handle_lost_events(bench.now);
    bench.list(vec![("a", ScanEntry::Input(fingerprint(1).version))], Duration::ZERO);
    assert_eq!(bench.next_solve().readiness.last_writer, LastWriterEvent::None);
}

#[test]
fn a_change_with_no_event_voids_an_earlier_rename() {
    let mut bench = Bench::with_file(After::Keep);
    bench.event("a", FileEvent::RenamedHere(None));
    bench.next_solve();
    bench.end(TaskResult::Solve(Ok(SolveResult::Wait(WaitReason::Empty, fingerprint(1).version))));
    bench.list(vec![("a", ScanEntry::Input(fingerprint(2).version))], Duration::ZERO);
    assert_eq!(bench.next_solve().readiness.last_writer, LastWriterEvent::None);
}

#[test]
fn problems_take_turns_at_the_slots_and_each_takes_its_oldest_first() {
    let mut bench = Bench::new(policy(After::Keep));
    for name in ["slow/3", "slow/1", "slow/2", "quick/1"] {
        bench.now += SECOND;
        bench.event(name, FileEvent::RenamedHere(None));
    }
    let solves: Vec<_> = std::iter::from_fn(|| bench.state.poll_action(bench.now)).collect();
    for (path, _) in solves {
        let job =
            ProgramJob::new(program(path.folder().to_str().unwrap()), fingerprint(1), UNIX_EPOCH);
        bench.state.handle_result(
            &path,
            TaskResult::Solve(Ok(SolveResult::NeedsProgram(job))),
            bench.now,
        );
    }
    let order = [(); 4].map(|()| {
        bench.next();
        assert!(bench.state.poll_action(bench.now).is_none(), "there is one slot");
        bench.end(TaskResult::Run(full_disk(Step::RunProgram)));
        bench.path.to_string()
    });
    assert_eq!(order, ["quick/1", "slow/3", "slow/1", "slow/2"]);
}
