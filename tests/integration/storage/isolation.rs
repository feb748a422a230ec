//! What hangs holds up only the work that needs it.

use std::fs;

use rustix::process::Signal;

use crate::harness::*;

/// Unlike `Daemon::stop`, a failure here ends the hang before it waits for the daemon.
#[track_caller]
fn assert_stops_during(_hang: Suspended, daemon: &mut Daemon) {
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.ends(), Some(0), "{}", daemon.log());
}

/// More inputs than threads get stuck on their way to the folder that `key` names.
fn with_a_hung_folder(key: &str, input: &str, other_input: &str) {
    let folders = format!("threads = 1\ninput.{key} = 'share'");
    let site = Site::with_config(&queue_config("archive", &folders));
    let share = Share::new(&site, "server", "share");
    let daemon = site.watch();
    let hang = share.hang();
    for number in 0..6 {
        site.deliver(format!("inbox/{number}.tetris"), input);
        daemon.until("it has a result", || {
            ["out", "err"].iter().any(|end| site.exists(format!("outbox/{number}.tetris.{end}")))
        });
    }
    daemon.reports("stuck");
    // This one goes to the other folder.
    site.deliver("inbox/other.tetris", other_input);
    daemon.until("the other input is kept", || {
        site.exists("inbox/.done/other.tetris") || site.exists("inbox/.failed/other.tetris")
    });
    daemon.reload();
    site.deliver("inbox/later.blinds", BLINDS);
    daemon.gives("later.blinds.out", BLINDS_ANSWER);

    drop(hang);
    (0..6).for_each(|number| daemon.makes(&format!("server/{number}.tetris")));
    daemon.recovers();
    daemon.stop();
    assert_eq!(site.contents("server").iter().filter(|kept| *kept == input).count(), 6);
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_hung_archive_holds_up_only_archiving() {
    with_a_hung_folder("archive", TETRIS, BAD_TETRIS);
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_hung_failed_folder_holds_up_only_the_moves_of_failed_inputs() {
    with_a_hung_folder("failed", BAD_TETRIS, TETRIS);
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_hung_archive_holds_up_no_stop() {
    let site = Site::with_config(&queue_config("archive", "input.archive = 'share'"));
    let share = Share::new(&site, "server", "share");
    let mut daemon = site.watch();
    let hang = share.hang();
    site.deliver("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.reports("stuck");
    assert_stops_during(hang, &mut daemon);
    assert_eq!(site.copies_in("inbox", TETRIS), 1);
}

fn with_a_hung_subfolder(config: &str) {
    let site = Site::with_config(&format!("threads = 1\nwatch.settle = '100ms'\n{config}"));
    let share = Share::new(&site, "server", "inbox/middle");
    let mut daemon = site.watch();
    let hang = share.hang();
    daemon.reports("stuck");
    // Only a scan finds the files of a folder that is moved in. One lies on each side of the share.
    for folder in ["first", "second"] {
        site.write(format!("{folder}/a.tetris"), TETRIS);
        site.rename(folder, format!("inbox/{folder}"));
        daemon.gives(format!("{folder}/a.tetris.out"), TETRIS_ANSWER);
        daemon.reload();
    }

    site.write("server/a.tetris", TETRIS);
    drop(hang);
    daemon.gives("middle/a.tetris.out", TETRIS_ANSWER);
    daemon.recovers();
    assert_stops_during(share.hang(), &mut daemon);
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_hung_subfolder_holds_up_no_other() {
    with_a_hung_subfolder("watch.rescan = '200ms'");
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_hung_subfolder_holds_up_no_other_without_events() {
    with_a_hung_subfolder("watch.events = false");
}

#[test]
#[ignore = "needs root and bindfs"]
fn one_slow_scan_does_not_postpone_later_ones() {
    // With so long a `settle`, the daemon stays with its safety scans.
    let site = Site::with_config("[watch]\nrescan = '100ms'\nsettle = '1h'");
    let share = Share::new(&site, "server", "inbox/share");
    let daemon = site.watch();
    let hang = share.hang();
    // That takes seconds, and a hundred times as long is far past the deadline.
    daemon.reports("stuck");
    drop(hang);
    // Files made behind the share cause no event. The slow scan itself may find the first.
    for name in ["a", "b"] {
        site.write(format!("server/{name}"), "");
        daemon.holds(&format!("share/{name}"), "empty");
    }
}

#[test]
fn a_log_that_nobody_reads_holds_up_nothing_and_dropped_lines_are_counted() {
    let site = Site::new();
    let script = "mkfifo log; exec $DROPSOLVE watch 2<>log";
    let daemon = Daemon::start(&site, site.shell(script)).ready();
    assert_eq!(daemon.status()["dropped_log_lines"], 0);
    // Each is logged as ignored, which is the cheapest way to a line.
    site.write("note", "text");
    for thousands in 0.. {
        assert!(thousands < 50, "no line was dropped");
        for number in 0..1000 {
            let name = format!("inbox/README-{thousands}-{number:0200}");
            fs::hard_link(site.path("note"), site.path(name)).unwrap();
        }
        daemon.until("all are seen", || daemon.status()["ignored_count"] == (thousands + 1) * 1000);
        if daemon.status()["dropped_log_lines"] != 0 {
            break;
        }
    }
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.stop();
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_script_on_a_hung_share_holds_up_no_built_in_solver() {
    let site = Site::with_config("threads = 1\nproblems.own.command = ['sh', 'share/own.sh']");
    site.write("server/own.sh", "cat");
    let share = Share::new(&site, "server", "share");
    let daemon = site.watch();
    site.deliver("inbox/answered.own", "one");
    daemon.gives("answered.own.out", "one");
    let _hang = share.hang();
    // One has a result to look up, and one has none.
    ["answered", "new"].iter().for_each(|name| site.deliver(format!("inbox/{name}.own"), "two"));
    daemon.holds("answered.own", "running");
    site.deliver("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
}
