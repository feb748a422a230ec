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
    for (number, name) in ["x.fingers", "x.1.fingers", "x.2.fingers"].into_iter().enumerate() {
        site.write("inbox/a/x.fingers", typed(number).0);
        daemon.makes(&format!("{archive}/a/{name}"));
        assert_eq!(site.read(format!("{archive}/a/{name}")).unwrap(), typed(number).0);
        assert_eq!(site.read("outbox/a/x.fingers.out").unwrap(), typed(number).1);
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
fn a_claim_that_a_crash_left_goes_back_or_to_the_failed_folder() {
    let site = Site::with_config(&config("delete", "0s"));
    site.write("inbox/a/.dropsolve-claim.free.tetris", TETRIS);
    site.write("inbox/.dropsolve-claim.taken.in", TETRIS);
    site.write("inbox/taken.in", BLINDS);
    site.write("inbox/.dropsolve-claim-79ffdeb3d658047e/".to_owned() + &"n".repeat(250), TETRIS);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".failed/taken.in"]);
    assert_eq!(site.read("inbox/.failed/taken.in").unwrap(), TETRIS);
    assert_eq!(site.read("outbox/a/free.tetris.out").unwrap(), TETRIS_ANSWER);
    assert_eq!(site.read("outbox/taken.in.out").unwrap(), BLINDS_ANSWER);
    assert_eq!(site.read(format!("outbox/{}.out", "n".repeat(250))).unwrap(), TETRIS_ANSWER);
}
