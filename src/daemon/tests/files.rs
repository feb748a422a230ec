//! When one file is looked at, and what its task is told.

use super::*;
use crate::daemon::uploads::WaitReason;

/// A bench with one file that has just been closed.
fn with_file() -> Bench {
    let mut bench = Bench::new(policy());
    bench.event("a", FileEvent::Closed);
    bench
}

fn waits(reason: WaitReason) -> TaskResult {
    TaskResult::Look(Ok((version(1), Looked::Waits(reason))))
}

#[test]
fn an_event_cancels_the_look_at_a_kept_file_but_not_the_taking_of_a_job() {
    for is_queue in [false, true] {
        let mut bench = Bench::new(Policy { is_queue, ..policy() });
        bench.event("a", FileEvent::Closed);
        let overtaken = bench.next_look();
        bench.event("a", FileEvent::Closed);
        assert_eq!(overtaken.cancel.is_raised(), !is_queue);
        assert!(bench.poll().is_none(), "a path has one look at a time");
        bench.end(TaskResult::Look(Err(Abort::Changed)));
        assert_eq!(bench.next_look().readiness.settled, None);
    }
}

#[test]
fn retries_back_off_to_under_ten_seconds() {
    let mut bench = with_file();
    let retry = |_| {
        let (wait, _) = bench.next();
        bench.end(TaskResult::Look(full_disk(Step::Write)));
        wait
    };
    let waits: Vec<_> = (0..300).map(retry).collect();
    assert!(waits.is_sorted() && waits[1] < SECOND);
    assert!((5..10).contains(&waits[299].as_secs()));
}

#[test]
fn a_failed_flush_has_even_equal_bytes_rewritten() {
    let mut bench = with_file();
    for (step, rewrites) in [(Step::Flush, false), (Step::Write, true)] {
        assert_eq!(bench.next_look().rewrite, rewrites);
        bench.end(TaskResult::Look(full_disk(step)));
    }
    assert!(bench.next_look().rewrite);
    bench.end(published());
    bench.event("a", FileEvent::Closed);
    assert!(!bench.next_look().rewrite);
}

#[test]
fn lost_events_end_the_wait_for_a_close() {
    let mut bench = with_file();
    bench.event("a", FileEvent::Written);
    assert_eq!(bench.next_look().readiness.last_writer, LastWriterEvent::Written);
    bench.end(waits(WaitReason::NeverClosed));
    bench.state.handle_lost_events(bench.now);
    bench.list(vec![("a", input(1))], Duration::ZERO);
    assert_eq!(bench.next_look().readiness.last_writer, LastWriterEvent::None);
}

#[test]
fn a_change_with_no_event_voids_an_earlier_rename() {
    let mut bench = with_file();
    bench.event("a", FileEvent::RenamedHere(None));
    bench.next_look();
    bench.end(waits(WaitReason::Marker));
    bench.list(vec![("a", input(2))], Duration::ZERO);
    assert_eq!(bench.next_look().readiness.last_writer, LastWriterEvent::None);
}
