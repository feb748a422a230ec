//! A run that was cut short is not repeated while any of its processes lives.

use std::fs;

use rustix::process::{Signal, kill_process};

use crate::harness::*;

/// The first run starts children that hide in every usual way, and waits. A later run tells how
/// many of those processes are alive.
const SCRIPT: &str = r#"
    if mkdir first 2> /dev/null; then
        stay='trap "" TERM; echo $$ >> pids; while [ -e own.sh ]; do sleep 0.05; done'
        sh -c "$stay" &
        timeout 1h sh -c "$stay" &
        (setsid env -i sh -c "$stay" <&- >&- 2>&- &)
        eval "$stay"
    fi
    for pid in $(cat pids); do cat /proc/$pid/status; done 2> /dev/null | grep -c '^State:.[^Z]'
    :"#;

/// Leaves a process behind on purpose, and succeeds.
const DETACH: &str =
    "setsid sh -c 'echo $$ >> pids; while [ -e own.sh ]; do sleep 0.05; done' >&- 2>&- &
                      await pids";

fn pids(site: &Site) -> Vec<u32> {
    site.lines("pids").iter().map(|line| line.parse().unwrap()).collect()
}

fn start_first_run(site: &Site) -> Daemon<'_> {
    site.deliver("inbox/a.own", "text");
    let daemon = site.start("watch");
    daemon.until("all its processes run", || pids(site).len() == 4);
    daemon
}

#[test]
fn the_next_daemon_ends_what_a_killed_one_left_before_it_runs_anything() {
    for (after, loses_outbox) in [("keep", false), ("keep", true), ("archive", false)] {
        let site = Site::with_program(SCRIPT, &queue_config(after, ""));
        let mut daemon = start_first_run(&site);
        daemon.signal(Signal::KILL);
        daemon.ends();
        if loses_outbox {
            fs::remove_dir_all(site.path("outbox")).unwrap();
        }
        assert_has(&site.run("watch --once").exits(0).stderr, "killed the processes");
        assert_eq!(site.contents("outbox"), ["0\n"], "{after}");
    }
}

#[test]
fn the_program_itself_dies_with_any_command() {
    for arguments in ["watch", "batch", "solve --config config.toml inbox/a.own"] {
        let site = Site::with_program("await never", "");
        site.deliver("inbox/a.own", "text");
        let process = site.start(arguments);
        process.until("the program runs", || site.runs().len() == 1);
        process.signal(Signal::KILL);
        wait_until("the program has ended", || has_ended(site.runs()[0]));
    }
}

#[test]
fn a_stop_ends_them_all() {
    let site = Site::with_program(SCRIPT, "");
    start_first_run(&site).stop();
    wait_until("all have ended", || pids(&site).into_iter().all(has_ended));
}

#[test]
fn a_retry_meets_nothing_of_a_run_that_timed_out_or_was_killed() {
    for (timeout, is_killed) in [("3s", false), ("1h", true)] {
        let retries = "problems.own.retries = 1\nproblems.own.retry_delay = '0s'";
        let config = format!("{retries}\nproblems.own.timeout = '{timeout}'");
        let site = Site::with_program(SCRIPT, &config);
        let daemon = start_first_run(&site);
        if is_killed {
            kill_process(pid(site.runs()[0]), Signal::KILL).unwrap();
        }
        daemon.gives("a.own.out", "0\n");
    }
}

#[test]
fn the_programs_of_another_daemon_are_left_alone() {
    let (site, other) = (Site::with_program(SCRIPT, ""), Site::with_program(SCRIPT, ""));
    let (mut daemon, _other_daemon) = (start_first_run(&site), start_first_run(&other));
    // A second daemon that is refused must not touch them either.
    other.run("watch --once").exits(2);
    daemon.signal(Signal::KILL);
    daemon.ends();
    site.run("watch --once").exits(0);
    assert!(pids(&site).into_iter().all(has_ended));
    assert!(!pids(&other).into_iter().any(has_ended));
}

#[test]
fn what_a_finished_run_detached_outlives_a_clean_restart() {
    let site = Site::with_program(DETACH, PATIENT);
    site.deliver("inbox/a.own", "text");
    site.run("watch --once").exits(0);
    wait_until("it has started", || pids(&site).len() == 1);
    fs::remove_file(site.path("inbox/a.own")).unwrap();
    site.run("watch --once").exits(0);
    assert!(!has_ended(pids(&site)[0]));
}
