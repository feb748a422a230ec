//! `dropsolve retry --solved`, and the times that `retry` and `history` take.

use std::time::{Duration, SystemTime};

use super::MODES;
use crate::harness::*;

/// A time after all that has happened, and before all that will, also by a file system's coarse
/// clock.
fn time_between(site: &Site) -> String {
    const STEP: Duration = Duration::from_millis(2);
    let time = SystemTime::now() + STEP;
    wait_until("the clock has ticked", || {
        site.write("clock", "");
        site.path("clock").metadata().unwrap().modified().unwrap() > time + STEP
    });
    humantime::format_rfc3339_micros(time).to_string()
}

#[test]
fn answered_inputs_are_run_again_and_failed_ones_are_not() {
    for mode in MODES {
        let config = format!("{PATIENT}\noutput.existing = 'replace'\n{mode}");
        let site = Site::with_file_program("folder", "grep good $1 && cp edition $2/", &config);
        site.write("edition", "1");
        for (name, text) in [("a.own", "good"), ("sub/b.own", "good"), ("c.own", "bad")] {
            site.write(format!("inbox/{name}"), text);
        }
        site.run("watch --once").exits(1);
        let daemon = site.watch();
        site.write("edition", "2");
        assert_has(&site.run("retry --solved --dry-run").exits(0).stdout, "sub/b.own");
        site.run("retry --solved").exits(0);
        daemon.gives("a.own.out/edition", "2");
        daemon.gives("sub/b.own.out/edition", "2");
        daemon.stop();
        assert_eq!(
            site.files("outbox"),
            ["a.own.out/edition", "c.own.err", "sub/b.own.out/edition"]
        );
        assert_eq!(site.runs().len(), 5);
    }
}

#[test]
fn all_deliveries_of_one_name_go_round_once_and_in_order() {
    let config = format!("{PATIENT}\nproblems.own.jobs = 1\n{}", MODES[1]);
    let site = Site::with_program("echo $DROPSOLVE_NAME $(cat) | tee -a seen", &config);
    let daemon = site.watch();
    for number in 0..4 {
        site.write("scan.own", number.to_string());
        site.run("submit --wait scan.own").exits(0);
    }
    daemon.makes("inbox/.done/scan.3.own");
    assert_has(&site.run("retry --solved --dry-run").exits(0).stdout, "would move 4 of 4");
    assert_has(&site.run("retry --solved").exits(0).stdout, "moved 4 of 4");
    daemon.makes("outbox/scan.own.7.out");
    assert_eq!(site.lines("seen"), [0, 1, 2, 3, 0, 1, 2, 3].map(|it| format!("scan.own {it}")));
    daemon.until("all are back", || site.contents("inbox") == ["0", "1", "2", "3"]);
    daemon.stop();
    assert_has(&site.run("retry --solved").exits(1).stdout, "moved 1 of 4");
}

#[test]
fn since_and_until_choose_by_the_time_of_the_result() {
    for config in [MODES[0], MODES[1], &format!("{}\nwatch.history_size = 0", MODES[1])] {
        let site = Site::with_config(&format!("watch.settle = '10ms'\n{config}"));
        let times = ["early", "middle", "late"].map(|name| {
            site.write(format!("inbox/{name}.tetris"), TETRIS);
            site.write(format!("inbox/{name}-bad.tetris"), BAD_TETRIS);
            tool(&mut site.shell(&format!("touch -d 2001-01-01 inbox/{name}*")));
            site.run("watch --once").exits(1);
            time_between(&site)
        });
        let period = format!("--since {} --until {}", times[0], times[1]);
        let named = |command: &str| {
            let text = site.run(&format!("{command} {period}")).exits(0).stdout;
            let names = ["early", "middle.", "middle-bad", "late"].into_iter();
            Vec::from_iter(names.filter(|name| text.contains(name)))
        };
        assert_eq!(named("retry --dry-run"), ["middle-bad"], "{config}");
        assert_eq!(named("retry --dry-run --solved"), ["middle."]);
        if !config.contains("history_size") {
            assert_eq!(named("history"), ["middle.", "middle-bad"]);
        }
        assert_has(
            &site.run("retry --solved --until 1d").exits(0).stdout,
            "no answered input matches",
        );
        for command in ["retry", "history"] {
            assert_has(
                &site.run(&format!("{command} --since 1d --until 2d")).exits(2).stderr,
                "earlier than",
            );
        }
    }
}

#[test]
fn failed_inputs_stay_where_the_archive_is_also_the_failed_folder() {
    let site =
        Site::with_config(&queue_config("archive", "input.archive = 'old'\ninput.failed = 'old'"));
    site.write("inbox/good.tetris", TETRIS);
    site.write("inbox/bad.tetris", BAD_TETRIS);
    site.run("watch --once").exits(1);
    site.run("retry --solved").exits(0);
    assert_eq!([site.files("inbox"), site.files("old")], [["good.tetris"], ["bad.tetris"]]);
}

#[test]
fn a_folder_that_cannot_be_entered_is_left_out() {
    let site = Site::with_config("input.after = 'archive'\ninput.archive = 'old'").unprivileged();
    site.write("old/closed/a.tetris", TETRIS);
    site.write("old/open.tetris", TETRIS);
    site.set_mode("old", 0o777);
    site.set_mode("old/closed", 0);
    let run = site.run("retry --solved").exits(0);
    site.set_mode("old/closed", 0o700);
    assert_has(&run.stderr, "old/closed: you may not enter it");
    assert_eq!(site.files("inbox"), ["open.tetris"]);
}

#[test]
fn a_kept_input_is_retried_whatever_name_the_daemons_flags_gave_its_result() {
    let site = Site::with_config("watch.settle = '100ms'");
    site.write("inbox/a.own", "x");
    let daemon = site.start("watch --result {stem}.copy -- tee -a seen").ready();
    daemon.gives("a.copy", "x");
    daemon.until("it has a record", || site.run("history").stdout.contains("a.own"));
    assert_has(&site.run("retry --solved").exits(0).stdout, "another try at a.own");
    daemon.until("it has run again", || site.read("seen").unwrap() == "xx");
    daemon.gives("a.copy", "x");
}
