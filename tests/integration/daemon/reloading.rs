//! A reload switches settings without stopping the work.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::*;

const PATIENT: &str = "problems.own.timeout = '1h'";

#[test]
fn a_reload_counts_no_file_again() {
    let site = Site::with_config("watch.settle = '100ms'");
    site.write("inbox/good.tetris", TETRIS);
    site.write("inbox/bad.tetris", BAD_TETRIS);
    let daemon = site.watch();
    let counts = || site.run("status --json").counts(["solved", "failed", "waiting_count"]);
    daemon.until("both are counted", || counts() == [1, 1, 0]);
    daemon.reload();
    // Its failure takes a whole `settle`, so the others have been looked at by then.
    site.write("inbox/later.tetris", BAD_TETRIS);
    daemon.until("the later one is counted", || {
        let status = daemon.status();
        status["latest_failures"].to_string().contains("later") && status["waiting_count"] == 0
    });
    assert_eq!(counts(), [1, 2, 0]);
    assert_eq!(daemon.status()["latest_failures"].as_array().unwrap().len(), 2);
}

#[test]
fn a_running_program_goes_on_when_other_settings_change() {
    for change in ["", "threads = 3", "problems.other.command = ['true']"] {
        let site = Site::with_program("await go; cat", PATIENT);
        let daemon = site.watch();
        site.deliver("inbox/a.own", "text");
        daemon.until("the program runs", || site.runs().len() == 1);
        site.set_program(&format!("{PATIENT}\n{change}"));
        daemon.reload();
        site.write("go", "");
        daemon.gives("a.own.out", "text");
        daemon.until("nothing waits", || daemon.status()["waiting_count"] == 0);
        assert_eq!(site.runs().len(), 1, "after {change:?}");
    }
}

#[test]
fn a_running_program_is_replaced_when_its_own_problem_changes() {
    let site = Site::with_program("[ \"$1\" ] || await go; echo \"$1\"", PATIENT);
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.until("the program runs", || site.runs().len() == 1);
    site.deliver(
        "config.toml",
        format!("problems.own.command = ['sh', 'own.sh', 'new']\n{PATIENT}"),
    );
    daemon.reload();
    daemon.gives("a.own.out", "new\n");
    daemon.until("the old run has ended", || has_ended(site.runs()[0]));
    assert_eq!(site.runs().len(), 2);
}

#[test]
fn a_reload_that_is_refused_leaves_a_running_program_alone() {
    let site = Site::with_program("await go; cat", PATIENT);
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.until("the program runs", || site.runs().len() == 1);
    site.set_program("outbox = 'no/such/share'");
    daemon.signal(Signal::HUP);
    daemon.logs("cannot make the outbox");
    site.write("go", "");
    daemon.gives("a.own.out", "text");
    assert_eq!(site.runs().len(), 1);
}

#[test]
#[ignore = "needs root"]
fn a_reload_whose_threads_cannot_start_changes_nothing() {
    let site = Site::with_config("threads = 1").unprivileged();
    // The limit counts all of a user's threads, so this is a user that no other test has.
    let script = "exec prlimit --nproc=80 setpriv --reuid=64321 $DROPSOLVE watch";
    let daemon = Daemon::start(&site, site.shell(script)).ready();
    site.deliver("config.toml", "threads = 200\nproblems.tetris.separator = ','");
    daemon.signal(Signal::HUP);
    daemon.logs("Resource temporarily unavailable");
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.stop();
}

/// Sends many SIGHUPs while a reload waits for its config, which it gets when the file is dropped.
fn pile_up_reloads(site: &Site) -> (Daemon<'_>, File) {
    site.write("live.toml", "");
    let daemon = site.start("watch --config live.toml").ready();
    tool(&mut site.shell("rm live.toml; mkfifo live.toml"));
    daemon.signal(Signal::HUP);
    let mut pipe = None;
    daemon.until("the reload reads the config", || {
        let mut options = File::options();
        pipe = options.write(true).custom_flags(libc::O_NONBLOCK).open(site.path("live.toml")).ok();
        pipe.is_some()
    });
    site.deliver("live.toml", "problems.tetris.separator = ','");
    for _ in 0..50 {
        daemon.signal(Signal::HUP);
        // Otherwise the kernel merges them.
        std::thread::sleep(Duration::from_millis(5));
    }
    (daemon, pipe.unwrap())
}

#[test]
fn signals_that_come_during_a_reload_merge() {
    let site = Site::new();
    let (daemon, pipe) = pile_up_reloads(&site);
    drop(pipe);
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", "1,1,1,1,1\n");
    daemon.settles();
    // The one that waited, one for all the rest, and one if the last signal was slow to arrive.
    let reloads = daemon.stop().matches("reloaded").count();
    assert!(reloads <= 3, "{reloads} reloads");
}

#[test]
fn a_stop_overtakes_reloads() {
    let site = Site::new();
    let (mut daemon, pipe) = pile_up_reloads(&site);
    daemon.signal(Signal::TERM);
    drop(pipe);
    assert_eq!(daemon.ends(), Some(0));
    // The one that waited, and one if the stop was slow to arrive.
    let reloads = daemon.log().matches("reloaded").count();
    assert!(reloads <= 2, "{reloads} reloads");
}
