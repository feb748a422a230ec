//! `status` returns whatever hangs, and never shows old data as current.

use serde_json::json;

use crate::harness::*;

#[track_caller]
fn assert_turns_stale(site: &Site) {
    wait_until("the status is stale", || {
        // Started, not run: if it blocks, the test must still fail and clean up.
        let mut status = site.start("status --json");
        assert_eq!(status.ends(), Some(0), "{}", status.log());
        status.log().contains("\"stale\":true")
    });
    let status = site.run("status --json").exits(0).json();
    assert_eq!(status["running"], true);
    assert!(!status["faults"].as_array().unwrap().is_empty(), "{status}");
    assert_has(&site.run("status").exits(0).stdout, "environment errors");
}

#[test]
fn the_status_of_a_suspended_daemon_is_stale() {
    let site = Site::new();
    let daemon = site.watch();
    let suspended = Suspended::new(daemon.pid());
    assert_turns_stale(&site);
    drop(suspended);
    daemon.recovers();
    assert_ne!(daemon.status()["stale"], true);
}

#[test]
fn the_status_of_an_idle_daemon_stays_current() {
    let (idle_site, site) = (Site::new(), Site::new());
    let (idle, daemon) = (idle_site.watch(), site.watch());
    // The suspended one is the clock: by then the other has been idle for at least as long.
    let _suspended = Suspended::new(daemon.pid());
    let changed = || {
        let names = ["", "lock", "confirmed", "status.json"];
        let state = idle_site.path("outbox/.dropsolve");
        names.map(|name| state.join(name).metadata().unwrap().modified().unwrap())
    };
    let before = changed();
    assert_turns_stale(&site);
    assert_eq!(changed(), before, "an idle daemon lets its disk sleep");
    idle.recovers();
    assert_ne!(idle.status()["stale"], true);
}

#[test]
#[ignore = "needs root"]
fn the_status_in_a_frozen_outbox_is_stale() {
    let site = Site::new();
    let disk = Disk::new(&site, "ext4", "outbox");
    let daemon = site.watch();
    let frozen = disk.freeze();
    site.write("inbox/a.tetris", TETRIS);
    assert_turns_stale(&site);
    drop(frozen);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.recovers();
}

#[test]
#[ignore = "needs root and bindfs"]
fn status_gives_up_on_a_hung_outbox() {
    let site = Site::new();
    let share = Share::new(&site, "server", "outbox");
    let _daemon = site.watch();
    let _hang = share.hang();
    for arguments in ["status", "status --json"] {
        let mut status = site.start(arguments);
        assert_eq!(status.ends(), Some(2), "{}", status.log());
        assert_has(&status.log(), "outbox");
    }
}

#[test]
fn a_file_is_queued_until_it_is_running() {
    let site = Site::with_program("await go", "threads = 1\nproblems.own.timeout = '1h'");
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.until("the program runs", || site.runs().len() == 1);
    site.deliver("inbox/b.own", "text");
    daemon.until("one is running and one is queued", || {
        let status = daemon.status();
        let has = |path: &str, start| {
            status["waiting"].as_array().unwrap().iter().any(|file| {
                file["path"] == path && file["reason"].as_str().unwrap().starts_with(start)
            })
        };
        has("a.own", "running") && has("b.own", "queued")
    });
    daemon.stop();
}

#[test]
fn status_reads_a_failure_kind_of_a_later_release() {
    let site = Site::new();
    let daemon = site.watch();
    let mut status = daemon.status();
    let _suspended = Suspended::new(daemon.pid());
    status["failed"] = json!(1);
    status["latest_failures"] =
        json!([{"path": "a.in", "kind": "novel", "message": "a new way to fail", "at": 1}]);
    site.write("outbox/.dropsolve/status.json", status.to_string());

    assert_has(&site.run("status").exits(0).stdout, "a new way to fail");
    let read = site.run("status --json").exits(0).json();
    assert_eq!(
        (&read["failed"], &read["latest_failures"][0]["kind"]),
        (&json!(1), &json!("novel"))
    );
}
