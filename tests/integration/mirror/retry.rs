//! `dropsolve retry` for inputs that stay.

use super::records_of;
use crate::harness::*;

fn site_with_failures() -> Site {
    let site = Site::with_program("grep good || cat mended", PATIENT);
    for (name, text) in [("a.own", "bad"), ("sub/b.own", "bad"), ("c.own", "good")] {
        site.write(format!("inbox/{name}"), text);
    }
    site.run("watch --once").exits(1);
    site
}

#[test]
fn a_running_daemon_runs_the_failed_inputs_again() {
    let site = site_with_failures();
    let daemon = site.watch();
    daemon.settles();
    let modified = || site.path("inbox/a.own").metadata().unwrap().modified().unwrap();
    let before = modified();

    site.run("retry a.own").exits(0);
    daemon.until("it has failed again", || records_of(&site, "a.own") == 2);
    assert!(site.exists("outbox/a.own.err"));
    site.write("mended", "mended");
    site.run("retry").exits(0);
    daemon.gives("a.own.out", "mended");
    daemon.gives("sub/b.own.out", "mended");
    daemon.stop();
    assert_eq!(site.files("outbox"), ["a.own.out", "c.own.out", "sub/b.own.out"]);
    assert_eq!((site.runs().len(), modified()), (6, before));
    assert_has(&site.run("retry").exits(0).stdout, "nothing to retry");
}

#[test]
fn a_daemon_that_only_scans_runs_them_too() {
    let site = site_with_failures();
    site.set_program(&format!("{PATIENT}\nwatch.events = false\nwatch.rescan = '100ms'"));
    let daemon = site.watch();
    daemon.settles();
    site.write("mended", "mended");
    site.run("retry").exits(0);
    daemon.gives("a.own.out", "mended");
    daemon.gives("sub/b.own.out", "mended");
}

#[test]
fn without_a_daemon_the_next_start_runs_them_and_a_dry_run_changes_nothing() {
    let site = site_with_failures();
    site.write("mended", "mended");
    assert_has(&site.run("retry --dry-run").exits(0).stdout, "sub/b.own");
    site.run("retry sub/*").exits(0);
    site.run("watch --once").exits(1);
    assert_eq!(site.files("outbox"), ["a.own.err", "c.own.out", "sub/b.own.out"]);
    assert_eq!(site.runs().len(), 4);
}
