//! Single rules of the tracker, on a virtual clock.

use std::io;

use super::*;
use crate::error::Step;
use crate::input::Receipt;
use crate::outbox::Change;
use crate::outcome::Answer;
use crate::pipeline::{Hold, Sign, Solved, Terms, Verdict};

pub(super) const SETTLE: Duration = Duration::from_secs(1);
const RECEIPT: Receipt = Receipt { version: numbered(1), digest: None, failed: false };

pub(super) const fn numbered(file: u64) -> Version {
    Version { file, ctime: 0 }
}

pub(super) fn judged(receipt: Receipt) -> Ending {
    let solved =
        Solved { problem: None, outcome: Ok(Answer::from_counts(Vec::new(), " ")), is_whole: true };
    Ending::Judged(Box::new(Verdict {
        solved,
        change: Change::Unchanged,
        receipt,
        bytes_read: 0,
        took: Duration::ZERO,
    }))
}

fn blocked(step: Step) -> Ending {
    step.failed(io::ErrorKind::StorageFull.into()).into()
}

/// One file, which has just been closed.
struct Bench {
    tracker: Tracker,
    path: InputPath,
    now: Instant,
}

impl Bench {
    fn new(linger: Option<Duration>) -> Self {
        let tracker = Tracker::new(Policy { settle: SETTLE, linger, persists: true });
        let mut bench = Self { tracker, path: InputPath::new("a/b"), now: Instant::now() };
        bench.hear(News::Closed);
        bench
    }

    fn hear(&mut self, news: News) {
        self.tracker.heard(&self.path, news, self.now);
    }

    /// Moves the clock to the next task. Returns how far that was, and the task.
    fn next(&mut self) -> (Duration, Task) {
        let wait = self.tracker.deadline().expect("a task is due") - self.now;
        self.now += wait;
        (wait, self.tracker.next_task(self.now).unwrap().1)
    }

    fn next_terms(&mut self) -> Terms {
        let (_, Task::Solve(terms)) = self.next() else { panic!("expected a solve") };
        terms
    }

    fn end(&mut self, ending: Ending) -> Option<Duration> {
        self.tracker.ended(&self.path, &ending, self.now)
    }
}

#[test]
fn an_event_makes_a_new_version_even_with_the_same_times() {
    let mut bench = Bench::new(Some(Duration::ZERO));
    bench.next();
    bench.hear(News::Written);
    bench.hear(News::Closed);
    assert!(bench.end(judged(RECEIPT)).is_some());
    assert_eq!(bench.next_terms().gate.unwrap().settled, None);
    assert_eq!(bench.end(judged(RECEIPT)), None, "a repeat is not counted again");
    assert_eq!(bench.next().1, Task::Retire(RECEIPT));
}

#[test]
fn retries_back_off_to_under_ten_seconds() {
    let mut bench = Bench::new(None);
    let waits: Vec<_> = (0..300)
        .map(|_| {
            let (wait, _) = bench.next();
            bench.end(blocked(Step::Write));
            wait
        })
        .collect();
    assert!(waits.is_sorted() && waits[1] < SETTLE);
    assert!((5..10).contains(&waits[299].as_secs()));
}

#[test]
fn a_failed_flush_has_even_equal_bytes_rewritten() {
    let mut bench = Bench::new(None);
    assert!(!bench.next_terms().rewrite);
    bench.end(blocked(Step::Flush));
    assert!(bench.next_terms().rewrite);
    bench.end(blocked(Step::Write));
    assert!(bench.next_terms().rewrite);
    bench.end(judged(RECEIPT));
    bench.hear(News::Closed);
    assert!(!bench.next_terms().rewrite);
}

#[test]
fn the_events_of_a_failed_retirement_do_not_reset_its_back_off() {
    let mut bench = Bench::new(Some(Duration::ZERO));
    let mut wait = Duration::ZERO;
    for _ in 0..10 {
        bench.next_terms();
        bench.end(judged(RECEIPT));
        wait = bench.next().0;
        bench.end(blocked(Step::Retire));
        bench.hear(News::Removed);
        bench.hear(News::RenamedHere);
    }
    assert!(wait > 5 * SETTLE);
}

#[test]
fn lost_events_end_the_wait_for_a_close() {
    let mut bench = Bench::new(None);
    bench.hear(News::Written);
    assert_eq!(bench.next_terms().gate.unwrap().sign, Sign::Writing);
    bench.end(Ending::Held(Hold::NeverClosed, numbered(1)));
    assert!(bench.tracker.is_idle());
    bench.tracker.events_lost(bench.now);
    assert_eq!(bench.next_terms().gate.unwrap().sign, Sign::None);
}

#[test]
fn a_change_with_no_event_voids_an_earlier_rename() {
    let mut bench = Bench::new(None);
    bench.hear(News::RenamedHere);
    bench.next();
    bench.end(Ending::Held(Hold::Empty, numbered(1)));
    bench.tracker.sighted(&bench.path, numbered(2), bench.now);
    assert_eq!(bench.next_terms().gate.unwrap().sign, Sign::None);
}

#[test]
fn a_folder_that_leaves_takes_only_its_own_files_along() {
    let mut bench = Bench::new(None);
    for other in ["a.b", "a0", "ab/c"] {
        bench.tracker.heard(&InputPath::new(other), News::Closed, bench.now);
    }
    bench.tracker.heard(&InputPath::new("a"), News::Removed, bench.now);
    let waiting: Vec<_> = bench.tracker.waiting().map(|(path, _)| path.to_string()).collect();
    assert_eq!(waiting, ["a.b", "a0", "ab/c"]);
}
