//! What a check prints at its end.

use super::site_with;
use crate::harness::*;

#[test]
fn differences_are_capped_and_in_natural_order_on_every_run() {
    let site = Site::new();
    for number in 1..=25 {
        site.write(format!("t/{number}.in"), "1");
        site.write(format!("t/{number}.ans"), "2");
    }
    let names = |last| Vec::from_iter((1..=last).map(|number| format!("{number}.in")));
    for threads in [1, 8] {
        let said = site.run(&format!("check t -j {threads} -- cat")).exits(1).stdout;
        assert!(said.starts_with("differed (25):\n"), "{said}");
        let listed = said.lines().filter_map(|line| Some(line.split_once(": token")?.0.trim()));
        assert_eq!(Vec::from_iter(listed), names(10));
        assert_has(&said, "  and 15 more");
    }
    let summary = site.run("check t --json -- cat").json();
    assert_eq!(summary["differences"], serde_json::json!(names(25)));
}

#[test]
fn only_slow_runs_are_listed_as_slowest() {
    let site = site_with(&["1.in=1", "1.ans=1"]);
    // On a busy machine any one run may be slow.
    wait_until("a run is quick", || !site.run("check t -- cat").stdout.contains("slowest"));
}

#[test]
fn each_hint_comes_once_and_only_where_it_applies() {
    for (files, hints) in [
        (&["1.in=1", "2.in=2"][..], &["the answer of 1.in is"][..]),
        (&["1.in=1", "1.ans=1", "2.in=2"], &[]),
        (&["1.in=1", "1.ans=1", "2.ans=2", "3.ans=3"], &["`--ignore` leaves out"]),
    ] {
        let said = site_with(files).run("check t -- cat").exits(1).stdout;
        assert_eq!(said.matches("hint: ").count(), hints.len(), "{said}");
        hints.iter().for_each(|hint| assert_eq!(said.matches(hint).count(), 1, "{said}"));
    }
}
