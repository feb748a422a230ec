//! `retries` and `retry_delay`.

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::*;

/// The input is the number of the first attempt that succeeds.
const FLAKY: &str = r#"read -r needed; echo "$DROPSOLVE_ATTEMPT" >> attempts
    echo "trouble $DROPSOLVE_ATTEMPT" >&2
    [ "$DROPSOLVE_ATTEMPT" -ge "$needed" ] && echo "done $DROPSOLVE_ATTEMPT""#;

fn retrying(retries: u32, delay: &str) -> String {
    format!("{PATIENT}\nproblems.own.retries = {retries}\nproblems.own.retry_delay = '{delay}'\n")
}

/// Waits until the status shows a file that waits after its first failed run.
#[track_caller]
fn first_retry(daemon: &Daemon, path: &str) -> Value {
    let mut found = None;
    daemon.until("it waits for its second attempt", || {
        let status = daemon.status();
        let is_it = |file: &&Value| file["path"] == path && file["attempt"] == 1;
        found = status["waiting"].as_array().unwrap().iter().find(is_it).cloned();
        found.is_some()
    });
    found.unwrap()
}

#[test]
fn a_passing_failure_ends_in_an_answer() {
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_program(FLAKY, &retrying(5, "10ms"));
        site.write("inbox/a.own", "3\n");
        site.run(arguments).exits(0);
        assert_eq!(site.lines("attempts"), ["1", "2", "3"]);
        assert_eq!(site.contents("outbox"), ["done 3\n"]);
    }
}

#[test]
fn only_the_last_failure_is_published_and_it_stands() {
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_program(FLAKY, &retrying(2, "10ms"));
        site.write("inbox/a.own", "9\n");
        site.run(arguments).exits(1);
        assert_has(&site.read("outbox/a.own.err").unwrap(), "trouble 3");
        site.run("watch --once").exits(1);
        assert_eq!(site.lines("attempts"), ["1", "2", "3"], "{arguments}");
    }
}

#[test]
fn check_retries_and_solve_does_not() {
    let site = Site::with_program(FLAKY, &retrying(1, "10ms"));
    site.write("inbox/a.own", "2\n");
    site.write("inbox/a.own.out", "done 2\n");
    assert_eq!(
        site.run("check --config config.toml inbox --json").exits(0).counts(["total", "matched"]),
        [1, 1]
    );
    site.run("solve --config config.toml inbox/a.own").exits(1);
    assert_eq!(site.lines("attempts"), ["1", "2", "1"]);
}

#[test]
fn the_delay_doubles() {
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_program("date +%s%3N >> times; exit 1", &retrying(3, "100ms"));
        site.write("inbox/a.own", "x");
        site.run(arguments).exits(1);
        let times: Vec<u64> =
            site.lines("times").iter().map(|time| time.parse().unwrap()).collect();
        assert_eq!(times.len(), 4);
        // Only the least delay is sure on a busy machine.
        for (pair, least) in times.windows(2).zip([100, 200, 400]) {
            assert!(pair[1] - pair[0] >= least, "{arguments}: {times:?}");
        }
    }
}

#[test]
fn each_attempt_has_a_fresh_input_and_output() {
    let script = r#"cat "$1" >> "$2/copy"; echo spoilt > "$1"; : > "$2/$DROPSOLVE_ATTEMPT"
                    [ "$DROPSOLVE_ATTEMPT" = 2 ]"#;
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_file_program("folder", script, &retrying(1, "10ms"));
        site.write("inbox/a.own", "text");
        site.run(arguments).exits(0);
        assert_eq!(site.files("outbox/a.own.out"), ["2", "copy"]);
        assert_eq!(site.read("outbox/a.own.out/copy").unwrap(), "text");
    }
}

#[test]
fn a_signal_and_a_missing_output_are_retried_too() {
    let script = r#"case $DROPSOLVE_ATTEMPT in 1) kill -KILL $$ ;; 3) cp "$1" "$2" ;; esac"#;
    let site = Site::with_file_program("file", script, &retrying(2, "10ms"));
    site.write("inbox/a.own", "text");
    site.run("batch").exits(0);
    assert_eq!(site.contents("outbox"), ["text"]);
}

#[test]
fn the_status_shows_the_attempt_and_the_time_of_the_next() {
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let config = retrying(3, "1h") + "input.after = 'delete'\nwatch.linger = '0s'";
    let site = Site::with_program(FLAKY, &config);
    let daemon = site.watch();
    let before = now();
    site.deliver("inbox/a.own", "2\n");
    let waiting = first_retry(&daemon, "a.own");
    assert_has(waiting["reason"].as_str().unwrap(), "attempt");
    let until = waiting["until"].as_u64().unwrap();
    assert!((before + 3599..=now() + 3601).contains(&until), "{waiting}");
    assert_has(&site.run("status").stdout, "attempt");
    assert_eq!(daemon.status()["failed"], 0);

    daemon.settles();
    daemon.stop();
    assert_eq!(site.files("outbox"), [""; 0]);
    assert_eq!(site.lines("attempts"), ["1"]);

    // The count and the time last through a restart.
    let waiting = first_retry(&site.watch(), "a.own");
    assert!(waiting["until"].as_u64().unwrap().abs_diff(until) < 5, "{waiting}");
    assert_eq!(site.lines("attempts"), ["1"]);
}

#[test]
fn a_waiting_file_holds_no_slot_and_a_stop_does_not_wait_for_it() {
    for (arguments, code) in [("watch", 0), ("batch", 143)] {
        for slots in ["threads = 1", "problems.own.jobs = 1"] {
            let site = Site::with_program(FLAKY, &(retrying(1, "1h") + slots));
            site.write_in_order([("inbox/a.own", "2\n"), ("inbox/b.own", "1\n")]);
            let mut process = site.start(arguments);
            process.gives("b.own.out", "done 1\n");
            process.signal(Signal::TERM);
            assert_eq!(process.ends(), Some(code), "{arguments}, {slots}");
            assert_eq!(site.files("outbox"), ["b.own.out"]);
        }
    }
}

#[test]
fn a_new_version_starts_at_once_from_the_first_attempt() {
    let site = Site::with_program(FLAKY, &retrying(3, "1h"));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "2\n");
    first_retry(&daemon, "a.own");
    site.deliver("inbox/a.own", "1\n");
    daemon.gives("a.own.out", "done 1\n");
}

#[test]
fn scans_do_not_cut_the_delay_short_and_a_removed_file_is_forgotten() {
    let site = Site::with_program(FLAKY, &(retrying(3, "1h") + "watch.events = false"));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "2\n");
    first_retry(&daemon, "a.own");
    daemon.settles();
    site.rename("inbox/a.own", "gone");
    daemon.until("nothing waits", || daemon.status()["waiting_count"] == 0);
    assert_eq!(site.lines("attempts"), ["1"]);
}

#[test]
fn a_program_that_cannot_start_uses_up_no_attempt() {
    let site = Site::with_config(&format!(
        "{}problems.own.command = ['./later', 'DROPSOLVE_ATTEMPT']",
        retrying(1, "1h")
    ));
    site.write("inbox/a.own", "x");
    let daemon = site.watch();
    daemon.holds("a.own", "cannot run the program");
    site.link("later", "/usr/bin/printenv");
    daemon.gives("a.own.out", "1\n");
}
