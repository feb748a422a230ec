//! When folders are listed.

use std::collections::BTreeMap;

use super::*;
use crate::daemon::uploads::{PollingReason, children};

const FOLDER: ScanEntry = ScanEntry::Folder { is_recent: false };

#[test]
fn a_listing_misses_only_what_lies_right_in_its_folder() {
    let paths = ["a", "a.b", "a/b", "a/b.c", "a/b/c", "a/b/d/e", "a/b0", "a0", "b/c"];
    let map: BTreeMap<_, _> = paths.into_iter().map(|path| (InputPath::new(path), ())).collect();
    for (folder, expected) in [("", ["a", "a.b", "a0"]), ("a", ["a/b", "a/b.c", "a/b0"])] {
        assert_eq!(
            children(&map, &InputPath::new(folder), |()| true),
            expected.map(InputPath::new)
        );
    }
}

#[test]
fn a_costly_scan_is_repeated_less_often() {
    let mut bench = Bench::new(Policy { rescan: 10 * SECOND, ..policy() });
    assert_eq!(bench.list(Vec::new(), SECOND), 10 * SECOND);
    assert_eq!(bench.list(Vec::new(), Duration::ZERO), 200 * SECOND);
}

#[test]
fn a_folder_that_hangs_postpones_no_scan() {
    let mut bench = Bench::new(Policy { rescan: 10 * SECOND, events: false, ..policy() });
    bench.list(vec![("hung", FOLDER)], Duration::ZERO);
    bench.next();
    assert_eq!(bench.path, InputPath::new("hung"));
    for _ in 0..3 {
        assert_eq!(bench.list(vec![("hung", FOLDER)], Duration::ZERO), SECOND);
        assert!(bench.path.is_root());
    }
}

#[test]
fn a_slow_share_in_the_inbox_postpones_no_scan() {
    let mut bench = Bench::new(Policy { events: false, ..policy() });
    bench.mount("share");
    bench.list(vec![("share", FOLDER)], Duration::ZERO);
    bench.next();
    bench.now += SECOND * 3 / 4;
    bench.state.handle_scan_cost(&bench.path, Duration::ZERO, bench.now);
    assert_eq!(bench.list(Vec::new(), Duration::ZERO), SECOND / 4);
}

#[test]
fn a_file_that_stays_unreported_turns_scanning_on() {
    for (is_reported, reason) in [(false, Some(PollingReason::EventsDoNotArrive)), (true, None)] {
        let mut bench = Bench::new(policy());
        bench.list(vec![("a", input(1))], Duration::ZERO);
        if is_reported {
            bench.event("a", FileEvent::Closed);
        }
        bench.next_look();
        bench.end(published());
        let wait = bench.list(Vec::new(), Duration::ZERO);
        assert_eq!(
            (wait == SECOND, bench.state.uploads.scans.polling_reason(&policy())),
            (!is_reported, reason)
        );
    }
}

#[test]
fn the_safety_scan_of_many_folders_is_spread_evenly_and_misses_none() {
    let mut bench = Bench::new(Policy { rescan: 10 * SECOND, ..policy() });
    bench.state.handle_lost_events(bench.now);
    let (names, cost) = (Vec::from_iter((0..100).map(|number| number.to_string())), SECOND / 100);
    let mut scan = || {
        let folders = names.iter().map(|name| (name.as_str(), FOLDER));
        bench.list(folders.collect(), Duration::ZERO);
        assert!(bench.path.is_root());
        let list = |name: &String| {
            let wait = bench.list(Vec::new(), cost);
            assert_eq!(&bench.path.to_string(), name);
            wait
        };
        names.iter().map(list).collect::<Vec<_>>()
    };
    assert!(scan().iter().all(Duration::is_zero), "a scan for lost events is not");
    for _ in 0..2 {
        let waits = scan();
        assert_eq!(waits[..5], [Duration::ZERO; 5], "the pause before the scan pays for these");
        assert_eq!(waits[5..], [200 * cost; 95]);
    }
}
