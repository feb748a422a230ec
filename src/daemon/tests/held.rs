//! Many files that environment errors hold up.

use std::collections::BTreeMap;

use super::*;
use crate::daemon::messages::Wait;
use crate::daemon::uploads::ListReason;
use crate::spool::{Disposal, Progress};

const RETRIES: usize = 4;

/// Kept files or jobs that are about to meet an error, and a disk that decides what their tries
/// meet.
struct Outage {
    bench: Bench,
    tries: BTreeMap<String, usize>,
}

fn full(_: &str) -> Option<io::ErrorKind> {
    Some(io::ErrorKind::StorageFull)
}

impl Outage {
    fn new(is_queue: bool, folders: &[(&str, usize)]) -> Self {
        let limits = Limits { retries: RETRIES, ..Limits::default() };
        let mut bench = Bench::new(Policy { limits, is_queue, ..policy() });
        let paths = folders
            .iter()
            .flat_map(|&(folder, files)| (0..files).map(move |name| format!("{folder}/{name}")));
        for (number, path) in (0..).zip(paths) {
            let job = claimed_job(number, &path, JobStep::Retire(Disposal::Archive));
            match is_queue {
                true => bench.state.handle_news(job, bench.now),
                false => bench.event(&path, FileEvent::Closed),
            }
        }
        Self { bench, tries: BTreeMap::new() }
    }

    /// Returns how many tasks met the disk in that time.
    fn run(&mut self, time: Duration, error: impl Fn(&str) -> Option<io::ErrorKind>) -> usize {
        let (Bench { state, now, .. }, mut tries) = (&mut self.bench, 0);
        let end = *now + time;
        while *now < end {
            while let Some((path, action)) = state.poll_action(*now) {
                let mut meet = |step: Step| {
                    tries += 1;
                    *self.tries.entry(path.to_string()).or_default() += 1;
                    error(&path.to_string()).map(|kind| Abort::from(step.failed(kind.into())))
                };
                let result = match action {
                    Action::Look(_) => meet(Step::Write)
                        .map_or_else(published, |abort| TaskResult::Look(Err(abort))),
                    Action::Step { id, .. } => TaskResult::Step(
                        id,
                        meet(Step::Retire).map_or(Ok(Progress::Forgotten), Err),
                    ),
                    _ => continue,
                };
                state.handle_result(&path, result, *now);
            }
            *now = state.poll_timeout().map_or(end, |timeout| timeout.min(end));
        }
        tries
    }

    fn waiting(&self) -> usize {
        self.bench.waiting()
    }
}

#[test]
fn one_error_is_tried_by_a_few_files_and_its_end_frees_all_at_once() {
    for is_queue in [false, true] {
        let mut outage = Outage::new(is_queue, &[("a", 700), ("b", 300)]);
        assert_eq!(outage.run(SECOND, full), 1000 + RETRIES);
        assert_eq!(outage.run(60 * SECOND, full), 60 * RETRIES);
        assert!(matches!(
            outage.bench.state.oldest_waiting(1, outage.bench.now)[0].wait,
            Wait::Error(_)
        ));
        assert_eq!(outage.waiting(), 1000);
        assert_eq!(outage.run(SECOND, |_| None), 1000);
        assert_eq!(outage.waiting(), 0);
    }
}

#[test]
fn a_file_with_another_error_keeps_its_own_retries() {
    let mut outage = Outage::new(false, &[("a", 1000)]);
    let denied = |path: &str| {
        if path == "a/900" { Some(io::ErrorKind::PermissionDenied) } else { full(path) }
    };
    outage.run(30 * SECOND, denied);
    outage.run(8 * SECOND, |path| full(path).filter(|_| path != "a/900"));
    assert_eq!(outage.waiting(), 999);
}

#[test]
fn the_same_error_may_end_in_one_folder_alone() {
    let mut outage = Outage::new(false, &[("a", 5000), ("b", 100), ("c", 5000)]);
    outage.run(SECOND, full);
    let tries = outage.run(2 * SECOND, |path| full(path).filter(|_| !path.starts_with("b/")));
    assert_eq!(outage.waiting(), 10_000);
    assert!(tries < 500, "{tries} tries");
}

#[test]
fn files_that_always_fail_keep_no_other_from_its_turn() {
    let mut outage = Outage::new(false, &[("a", 100)]);
    outage.run(26 * SECOND, full);
    assert!(outage.tries.values().all(|tries| (2..=3).contains(tries)), "{:?}", outage.tries);
}

#[test]
fn a_scan_leaves_held_files_alone_and_still_trusts_events() {
    let mut outage = Outage::new(false, &[("a", 100)]);
    outage.run(2 * SECOND, full);
    let Bench { state, now, .. } = &mut outage.bench;
    state.uploads.scans.list(&InputPath::root(), ListReason::Timer, *now);
    let entry = |number| (InputPath::new(format!("a/{number}")), input(1));
    let id = state.uploads.scans.latest_listing;
    state.handle_entries((&InputPath::root(), id), (0..100).map(entry).collect(), *now);
    assert_eq!(outage.run(3 * SECOND, full), 3 * RETRIES);
    assert!(outage.bench.state.uploads.scans.polling_reason(&policy()).is_none());
}

#[test]
fn an_event_has_a_held_file_tried_at_once() {
    let mut outage = Outage::new(false, &[("a", 1000)]);
    outage.run(SECOND, full);
    outage.bench.event("a/900", FileEvent::Touched);
    outage.run(SECOND / 10, |path| full(path).filter(|_| path != "a/900"));
    assert_eq!(outage.waiting(), 999);
}
