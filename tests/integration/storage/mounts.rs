//! Shares that leave, return or come late, under each of the four folders.

use std::fs;

use crate::harness::*;

const SCANS_OFTEN: &str = "watch.rescan = '200ms'";

#[track_caller]
fn assert_nothing_beneath(site: &Site, point: &str) {
    let names: Vec<_> = fs::read_dir(site.path(point)).unwrap().collect();
    assert!(names.is_empty(), "written beneath the mount point: {names:?}");
}

/// The status and the lock are in the outbox that is mounted now.
#[track_caller]
fn assert_holds_the_outbox(site: &Site, daemon: &Daemon) {
    daemon.recovers();
    let mut second = site.start("watch");
    assert_eq!(second.ends(), Some(2));
    assert_has(&second.log(), "another daemon");
}

/// A bind mount keeps the device number, so only the mount itself tells that it has gone.
fn outbox_leaves_and_returns(outbox: &str) {
    let site = Site::with_config(&queue_config("delete", &format!("outbox = '{outbox}'")));
    let mount = Mount::bind(&site, "server", "share");
    let daemon = site.watch();
    drop(mount);
    site.write("inbox/a.tetris", TETRIS);
    daemon.logs("not mounted");
    assert_nothing_beneath(&site, "share");

    let _mount = Mount::bind(&site, "server", "share");
    daemon.leaves_in_inbox(&[]);
    assert_eq!(site.contents("server"), [TETRIS_ANSWER]);
    assert_holds_the_outbox(&site, &daemon);
}

#[test]
#[ignore = "needs root"]
fn an_outbox_that_is_a_mount_leaves_and_returns() {
    outbox_leaves_and_returns("share");
}

#[test]
#[ignore = "needs root"]
fn an_outbox_below_a_mount_leaves_and_returns() {
    outbox_leaves_and_returns("share/outbox");
}

#[test]
#[ignore = "needs root"]
fn an_outbox_that_is_mounted_again_as_another_device_is_used() {
    let site = Site::new();
    let mount = Mount::tmpfs(&site, "8m", "outbox");
    let daemon = site.watch();
    // Made while the first is mounted, so that it cannot get the same device number.
    let _second = Mount::tmpfs(&site, "8m", "second");
    drop(mount);
    let _mount = Mount::bind(&site, "second", "outbox");
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    assert_holds_the_outbox(&site, &daemon);
}

#[test]
#[ignore = "needs root"]
fn a_reload_accepts_an_outbox_that_is_no_longer_mounted() {
    let site = Site::new();
    let mount = Mount::tmpfs(&site, "8m", "outbox");
    let daemon = site.watch();
    drop(mount);
    site.write("inbox/a.tetris", TETRIS);
    daemon.logs("not mounted");
    assert_nothing_beneath(&site, "outbox");
    daemon.reload();
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    assert_holds_the_outbox(&site, &daemon);
}

#[test]
#[ignore = "needs root"]
fn an_outbox_that_is_mounted_after_the_start_is_used_and_then_missed() {
    let site = Site::new();
    let daemon = site.watch();
    let mount = Mount::tmpfs(&site, "8m", "outbox");
    assert_holds_the_outbox(&site, &daemon);
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);

    drop(mount);
    site.write("inbox/b.tetris", TETRIS);
    daemon.logs("not mounted");
    assert_eq!(site.files("outbox"), [""; 0]);
}

/// `key` names the archive or the failed folder, and `input` is one that goes there.
fn kept_inputs_wait_for_their_share(key: &str, folder: &str, input: &str) {
    let site = Site::with_config(&queue_config("archive", &format!("input.{key} = '{folder}'")));
    let mount = Mount::bind(&site, "server", "share");
    let daemon = site.watch();
    drop(mount);
    site.write("inbox/a.tetris", input);
    daemon.reports("not mounted");
    daemon.holds("a.tetris", "not mounted");
    assert_nothing_beneath(&site, "share");
    assert_eq!(site.files("outbox").len(), 1, "the result must not wait for the share");

    let _mount = Mount::bind(&site, "server", "share");
    daemon.until("the inbox is empty", || site.files("inbox").is_empty());
    assert_eq!(site.contents("server"), [input]);
    daemon.recovers();
}

#[test]
#[ignore = "needs root"]
fn the_archives_share_leaves_and_returns() {
    kept_inputs_wait_for_their_share("archive", "share", TETRIS);
}

#[test]
#[ignore = "needs root"]
fn the_failed_folders_share_leaves_before_the_folder_is_made_and_returns() {
    kept_inputs_wait_for_their_share("failed", "share/failed", BAD_TETRIS);
}

#[test]
#[ignore = "needs root"]
fn an_archive_that_is_mounted_after_the_start_is_used() {
    let site = Site::with_config(&queue_config("archive", "input.archive = 'archive'"));
    let daemon = site.watch();
    site.write("inbox/a.tetris", TETRIS);
    daemon.makes("archive/a.tetris");
    let _mount = Mount::tmpfs(&site, "8m", "archive");
    site.write("inbox/b.tetris", TETRIS);
    daemon.makes("archive/b.tetris");
    daemon.recovers();
}

#[test]
#[ignore = "needs root"]
fn the_inboxs_share_leaves_and_returns() {
    let site = Site::with_config(&queue_config("archive", SCANS_OFTEN));
    site.write("inbox/beneath.tetris", TETRIS);
    let mount = Mount::bind(&site, "server", "inbox");
    let daemon = site.watch();
    drop(mount);
    daemon.reports("not mounted");
    assert_eq!(site.files("inbox"), ["beneath.tetris"]);

    site.write("server/a.tetris", TETRIS);
    let _mount = Mount::bind(&site, "server", "inbox");
    daemon.makes("server/.done/a.tetris");
    assert_eq!(site.files("outbox"), ["a.tetris.out"]);
    daemon.recovers();
}

#[test]
#[ignore = "needs root"]
fn an_inbox_that_is_mounted_after_the_start_is_used() {
    let site = Site::with_config(&queue_config("archive", SCANS_OFTEN));
    let daemon = site.watch();
    let _mount = Mount::tmpfs(&site, "8m", "inbox");
    site.write("inbox/a.tetris", TETRIS);
    daemon.makes("inbox/.done/a.tetris");
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.recovers();
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn a_deleted_subvolume_is_no_missing_mount() {
    let folders = "outbox = 'disk/outbox'\ninput.archive = 'disk/archive'";
    let site = Site::with_config(&queue_config("archive", folders));
    let _disk = Disk::new(&site, "btrfs", "disk");
    let subvolumes = |action| {
        let script = format!("cd disk; for name in outbox archive; do {action} $name; done");
        tool(&mut site.shell(&script));
    };
    subvolumes("btrfs subvolume create");
    let daemon = site.watch();
    // They are made again as plain folders, which have another device number.
    subvolumes("btrfs subvolume delete");
    site.write("inbox/a.tetris", TETRIS);
    daemon.makes("disk/archive/a.tetris");
    assert_eq!(site.contents("disk/outbox"), [TETRIS_ANSWER]);
    daemon.recovers();
    assert!(!daemon.stop().contains("not mounted"));
}

#[test]
#[ignore = "needs root"]
fn where_inputs_leave_a_reload_accepts_no_outbox_without_its_mount() {
    let site = Site::with_config(&queue_config("delete", ""));
    let mount = Mount::tmpfs(&site, "8m", "outbox");
    let daemon = site.watch();
    drop(mount);
    daemon.reload();
    site.write("inbox/a.tetris", TETRIS);
    daemon.logs("a.tetris: cannot write the result");
    assert_nothing_beneath(&site, "outbox");
    assert_eq!(site.copies_in("inbox", TETRIS), 1);
}

#[test]
#[ignore = "needs root"]
fn a_reload_accepts_a_folder_of_the_inbox_without_its_mount() {
    let site = Site::new();
    let mount = Mount::tmpfs(&site, "8m", "inbox/stick");
    let daemon = site.watch();
    drop(mount);
    site.write("inbox/stick/a.tetris", TETRIS);
    daemon.reports("not mounted");
    daemon.reload();
    daemon.gives("stick/a.tetris.out", TETRIS_ANSWER);
}

#[test]
#[ignore = "needs root"]
fn a_queue_that_starts_without_its_share_waits_and_says_how_to_go_on() {
    for (key, input) in
        [("outbox", TETRIS), ("input.archive", TETRIS), ("input.failed", BAD_TETRIS)]
    {
        let site = Site::with_config(&queue_config("archive", &format!("{key} = 'share'")));
        let mount = Mount::bind(&site, "server", "share");
        site.run("watch --once").exits(0);
        drop(mount);

        site.write("inbox/a.tetris", input);
        let daemon = site.start("watch");
        daemon.logs("mounts.json");
        assert_nothing_beneath(&site, "share");
        let mount = Mount::bind(&site, "server", "share");
        daemon.until("the share is used", || site.files("server").len() == 1);
        daemon.stop();
        drop(mount);

        fs::remove_file(site.path(format!("inbox/{SPOOL}/mounts.json"))).unwrap();
        site.write("inbox/b.tetris", input);
        site.run("watch --once");
        assert_eq!(site.files("share").len(), 1, "{key}");
    }
}
