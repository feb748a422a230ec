//! A file is never read too early.

use std::fs::File;
use std::io::Write;

use crate::harness::*;

const QUICK: &str = "watch.settle = '100ms'";
const NEVER_SETTLES: &str = "watch.settle = '1h'";

/// A writer that has written a whole line and stalls.
fn stall(site: &Site) -> File {
    let mut writer = File::create(site.path("inbox/a.fingers")).unwrap();
    writer.write_all(b"QAZ\n").unwrap();
    writer
}

fn assert_waited_for(site: &Site, daemon: &Daemon, mut writer: File) {
    daemon.holds("a.fingers", "open for writing");
    (0..3).for_each(|_| daemon.settles());
    assert_eq!(site.files("outbox"), [""; 0]);
    writer.write_all(b"1ws\n").unwrap();
    drop(writer);
    daemon.gives("a.fingers.out", FINGERS_ANSWER);
}

#[test]
fn a_stalled_writer_is_waited_for() {
    let site = Site::with_config(QUICK);
    let daemon = site.watch();
    assert_waited_for(&site, &daemon, stall(&site));
}

#[test]
fn a_lease_tells_of_a_writer_that_no_event_told_of() {
    let site = Site::with_config(QUICK);
    let writer = stall(&site);
    assert_waited_for(&site, &site.watch(), writer);
}

#[test]
#[ignore = "needs root"]
fn without_a_lease_a_write_with_no_close_tells_of_a_writer() {
    let site = Site::with_config(QUICK).unprivileged();
    let daemon = site.watch();
    let writer = stall(&site);
    daemon.holds("a.fingers", "no close followed");
    // None of these may make the daemon forget the writer.
    site.set_mode("inbox", 0o777);
    site.rename("inbox/a.fingers", "inbox/b.fingers");
    daemon.holds("b.fingers", "no close followed");
    site.rename("inbox/b.fingers", "inbox/a.fingers");
    daemon.signal(rustix::process::Signal::HUP);
    daemon.logs("reloaded");
    assert_waited_for(&site, &daemon, writer);
}

#[test]
fn a_writer_that_closes_between_pieces_gets_one_answer() {
    let site = Site::with_config(NEVER_SETTLES);
    let daemon = site.watch();
    let append = |piece: &str| {
        let path = site.path("inbox/a.fingers");
        let mut writer = File::options().create(true).append(true).open(path).unwrap();
        writer.write_all(piece.as_bytes()).unwrap();
        writer
    };
    for piece in ["QA", "Z 1"] {
        // The reason changes twice, which shows that the daemon has judged this very piece.
        let writer = append(piece);
        daemon.holds("a.fingers", "open for writing");
        drop(writer);
        daemon.holds("a.fingers", "its writer may come back to add more");
        assert_eq!(site.files("outbox"), [""; 0]);
    }
    drop(append("ws\n"));
    daemon.gives("a.fingers.out", FINGERS_ANSWER);
    assert_eq!(daemon.stop().matches("a.fingers: ").count(), 1);
}

#[test]
fn only_a_whole_file_is_answered_at_once() {
    let site = Site::with_config(NEVER_SETTLES);
    let daemon = site.watch();
    site.write("inbox/grid", TETRIS.trim_end());
    site.write("inbox/marked.fingers", FINGERS);
    site.deliver("inbox/renamed", FINGERS.trim_end());
    site.write("inbox/guessed", FINGERS);
    site.write("inbox/cut.fingers", FINGERS.trim_end());
    site.deliver("inbox/bad.tetris", BAD_TETRIS);
    daemon.holds("guessed", "its writer may come back to add more");
    daemon.holds("cut.fingers", "its writer may come back to add more");
    daemon.holds("bad.tetris", "as it stands it fails");
    daemon.until("three are answered", || {
        site.files("outbox") == ["grid.out", "marked.fingers.out", "renamed.out"]
    });
}

#[test]
fn without_eager_even_a_whole_file_settles() {
    let site = Site::with_config("[watch]\neager = false\nsettle = '1h'");
    let daemon = site.watch();
    site.deliver("inbox/a.tetris", TETRIS);
    daemon.holds("a.tetris", "watch.eager is off");
    daemon.stop();
    assert_eq!(site.files("outbox"), [""; 0]);
    site.write("config.toml", "[watch]\neager = false\nsettle = '100ms'");
    site.watch().gives("a.tetris.out", TETRIS_ANSWER);
}

#[test]
fn a_placeholder_waits_and_a_completed_file_loses_its_failure() {
    let site = Site::with_config(QUICK);
    let daemon = site.watch();
    site.write("inbox/a.tetris", "");
    daemon.holds("a.tetris", "empty");
    daemon.settles();
    assert_eq!(site.files("outbox"), [""; 0]);
    site.write("inbox/a.tetris", &TETRIS[..20]);
    daemon.makes("outbox/a.tetris.err");
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    assert_eq!(site.files("outbox"), ["a.tetris.out"]);
}

#[test]
fn only_final_names_get_results() {
    let site = Site::with_config(QUICK);
    let daemon = site.watch();
    site.write("inbox/a.filepart", format!("# problem: tetris\n{TETRIS}"));
    site.write("inbox/.stversions/old/a.tetris", TETRIS);
    daemon.settles();
    site.rename("inbox/a.filepart", "inbox/a");
    daemon.gives("a.out", TETRIS_ANSWER);
    assert_eq!(site.files("outbox"), ["a.out"]);
}

#[test]
#[ignore = "needs rsync"]
fn rsync_with_delayed_updates_gives_results_for_final_names_only() {
    let site = Site::with_config(QUICK);
    let names: Vec<_> = (10..60).map(|number| format!("{}/{number}.tetris", number / 10)).collect();
    names.iter().for_each(|name| site.write(format!("source/{name}"), TETRIS));
    let daemon = site.watch();
    tool(&mut site.shell("rsync -a --delay-updates source/ inbox/"));
    names.iter().for_each(|name| daemon.gives(format!("{name}.out"), TETRIS_ANSWER));
    daemon.settles();
    assert_eq!(site.files("outbox").len(), names.len());
}
