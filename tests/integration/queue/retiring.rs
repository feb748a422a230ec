//! `archive` and `delete`.

use std::fs::File;
use std::io::Write;

use crate::harness::*;

fn config(after: &str, linger: &str) -> String {
    format!("[watch]\nsettle = '100ms'\nlinger = '{linger}'\n[input]\nafter = '{after}'\n")
}

#[test]
fn delete_removes_answered_inputs_and_sets_failed_ones_aside() {
    let site = Site::with_config(&(config("delete", "0s") + "max_size = 100"));
    site.write("inbox/a/good.tetris", TETRIS);
    site.write("inbox/a/bad.tetris", BAD_TETRIS);
    site.write("inbox/a/large.fingers", "q".repeat(101));
    site.run("watch --once").exits(1);
    assert_eq!(site.files("inbox"), [".failed/a/bad.tetris", ".failed/a/large.fingers"]);
    assert_eq!(
        site.files("outbox"),
        ["a/bad.tetris.err", "a/good.tetris.out", "a/large.fingers.err"]
    );
    assert!(site.exists("inbox/a"), "emptied folders stay");
}

#[test]
fn an_input_lingers_and_says_so() {
    let site = Site::with_config(&config("delete", "1h"));
    let daemon = site.watch();
    site.write("inbox/a.tetris", TETRIS);
    daemon.holds("a.tetris", "answered, and lingering: it is deleted when unchanged for 1h");
    daemon.settles();
    assert_eq!(site.read("inbox/a.tetris").unwrap(), TETRIS);
}

#[test]
fn an_input_that_is_opened_again_stays_until_its_writer_is_done() {
    let site = Site::with_config(&config("delete", "3s"));
    let daemon = site.watch();
    site.write("inbox/a.fingers", "QAZ\n");
    daemon.makes("outbox/a.fingers.out");
    let mut writer = File::options().append(true).open(site.path("inbox/a.fingers")).unwrap();
    daemon.holds("a.fingers", "open for writing");
    writer.write_all(b"1ws\n").unwrap();
    drop(writer);
    daemon.removes("inbox/a.fingers");
    daemon.gives("a.fingers.out", FINGERS_ANSWER);
}

fn archive_one_name_three_times(site: &Site, archive: &str) {
    site.write("config.toml", config("archive", "0s") + &format!("archive = '{archive}'"));
    let daemon = site.watch();
    for (number, part) in ["", ".1", ".2"].into_iter().enumerate() {
        let name = format!("x{part}.fingers");
        site.write("inbox/a/x.fingers", typed(number).0);
        daemon.makes(&format!("{archive}/a/{name}"));
        assert_eq!(site.read(format!("{archive}/a/{name}")).unwrap(), typed(number).0);
        assert_eq!(site.read(format!("outbox/a/x.fingers{part}.out")).unwrap(), typed(number).1);
    }
    daemon.stop();
    assert_eq!(site.files("inbox/a"), [""; 0]);
    assert_eq!(
        site.run(&format!("batch {archive} --out again --json")).counts(["total", "written"]),
        [3, 3]
    );
    assert_eq!(site.files(archive).len(), 3);
}

#[test]
fn the_archive_never_overwrites() {
    archive_one_name_three_times(&Site::new(), "inbox/.done");
}

#[test]
#[ignore = "needs root and bindfs"]
fn the_archive_may_be_on_another_mount() {
    for mount in ["mount -t tmpfs tmpfs", "mount --bind behind", "bindfs behind"] {
        let site = Site::new();
        site.make_folder("behind");
        let _mount = Mount::new(&site, mount, "archive");
        archive_one_name_three_times(&site, "archive");
    }
}

#[test]
fn a_folder_gets_a_number_where_an_archived_file_has_its_name() {
    let site = Site::with_config(&config("archive", "0s"));
    for name in ["week", "week/a.tetris", "week/b.tetris"] {
        site.write(format!("inbox/{name}"), TETRIS);
        site.run("watch --once").exits(0);
    }
    assert_eq!(site.files("inbox/.done"), ["week", "week.1/a.tetris", "week.1/b.tetris"]);
}

#[test]
fn hard_links_to_one_file_leave_together() {
    let site = Site::with_config(&config("archive", "300ms"));
    site.write("original", TETRIS);
    (0..20).for_each(|number| {
        std::fs::hard_link(site.path("original"), site.path(format!("inbox/{number}"))).unwrap()
    });
    let log = site.run("watch --once").exits(0).stderr;
    assert_eq!(site.files("inbox/.done").len(), 20);
    assert_has(&log, "stopped: 20 solved");
}

#[test]
fn a_file_that_new_rules_ignore_is_left_alone() {
    let site = Site::with_config("watch.rescan = '1h'");
    let daemon = site.watch();
    let mut writer = File::create(site.path("inbox/open.mine")).unwrap();
    writer.write_all(TETRIS.as_bytes()).unwrap();
    daemon.holds("open.mine", "open for writing");
    site.write("config.toml", config("delete", "0s") + "ignore = ['*.mine']");

    daemon.signal(rustix::process::Signal::HUP);
    daemon.logs("reloaded");
    drop(writer);
    daemon.until("it is ignored", || daemon.status()["ignored_count"] == 1);
    assert_eq!(site.files("inbox"), ["open.mine"]);
    assert_eq!(site.files("outbox"), [""; 0]);
}

#[test]
fn an_input_that_is_too_large_fails_beside_one_with_the_same_result_name() {
    let site =
        Site::with_config(&(config("archive", "1h") + "max_size = 100\n[output]\nnaming = 'out'"));
    site.write("inbox/x", "q".repeat(101));
    site.write("inbox/x.in", TETRIS);
    site.watch().makes("outbox/x.err");
}
