//! Which folders are watched, and that scans alone achieve what events do.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::harness::*;

const NO_SCANS: &str = "watch.rescan = '1h'\nwatch.settle = '100ms'";

/// The inodes that the daemon has an inotify watch on.
fn watched_inodes(daemon: &Daemon) -> BTreeSet<u64> {
    let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", daemon.pid())).unwrap().flatten();
    let text: String =
        descriptors.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect();
    let watches = text.lines().filter(|line| line.starts_with("inotify "));
    watches
        .filter_map(|line| line.split(' ').find_map(|field| field.strip_prefix("ino:")))
        .map(|inode| u64::from_str_radix(inode, 16).unwrap())
        .collect()
}

/// Waits until just these folders below the inbox are watched.
#[track_caller]
fn assert_watches(site: &Site, daemon: &Daemon, expected: &[&str]) {
    let mut watched = Vec::new();
    let matches = holds_in_time(|| {
        let inodes = watched_inodes(daemon);
        let entries = walkdir::WalkDir::new(site.path("inbox")).min_depth(1).into_iter().flatten();
        watched = entries
            .filter(|entry| {
                fs::metadata(entry.path()).is_ok_and(|folder| inodes.contains(&folder.ino()))
            })
            .map(|entry| entry.relative_path().to_string_lossy().into_owned())
            .collect();
        watched.sort();
        watched == expected
    });
    assert!(matches, "watched are {watched:?}, not {expected:?}");
}

#[test]
fn hidden_and_ignored_folders_are_not_watched() {
    let site = Site::with_config(&format!("{NO_SCANS}\ninput.ignore = ['build']"));
    let make_tree = |root: &str| {
        for folder in ["deep", ".git/objects", "build/deep", "@eaDir"] {
            site.make_folder(format!("inbox/{root}/{folder}"));
        }
    };
    make_tree("early");
    let daemon = site.watch();
    make_tree("late");
    daemon.settles();
    assert_watches(&site, &daemon, &["early", "early/deep", "late", "late/deep"]);
}

#[test]
fn an_outbox_and_an_archive_inside_the_inbox_are_not_watched() {
    let folders = "outbox = 'inbox/out'\ninput.archive = 'inbox/done'";
    let site = Site::with_config(&queue_config("archive", folders));
    site.write("inbox/a/x.tetris", TETRIS);
    let daemon = site.watch();
    daemon.makes("inbox/done/a/x.tetris");
    assert_watches(&site, &daemon, &["a"]);
}

#[test]
fn watches_follow_renames_and_reloads() {
    let site = Site::with_config(NO_SCANS);
    site.make_folder("inbox/a/deep");
    site.make_folder("inbox/.b/deep");
    let daemon = site.watch();
    site.rename("inbox/a", "inbox/.a");
    site.rename("inbox/.b", "inbox/b");
    assert_watches(&site, &daemon, &["b", "b/deep"]);
    for (more, watched) in [("input.ignore = ['deep']", &["b"][..]), ("", &["b", "b/deep"])] {
        site.deliver("config.toml", format!("{NO_SCANS}\n{more}"));
        daemon.reload();
        assert_watches(&site, &daemon, watched);
    }
}

#[test]
fn a_folder_is_watched_once_it_allows_it() {
    let site = Site::with_config(NO_SCANS).unprivileged();
    let daemon = site.watch();
    // As `cp -a` and `tar` make folders: closed at first.
    tool(&mut site.shell("mkdir -m 0 inbox/closed"));
    daemon.reports("let dropsolve's user read it");
    site.set_mode("inbox/closed", 0o755);
    daemon.recovers();
    site.write("inbox/closed/a.tetris", TETRIS);
    daemon.gives("closed/a.tetris.out", TETRIS_ANSWER);
    assert_watches(&site, &daemon, &["closed"]);
    daemon.until("it goes by events", || daemon.status()["mode"] == "events");
}

#[test]
fn scans_alone_raise_and_clear_a_name_conflict() {
    let site =
        Site::with_config("output.naming = 'out'\n[watch]\nevents = false\nsettle = '100ms'");
    let daemon = site.watch();
    site.write("inbox/a/x", BLINDS);
    daemon.gives("a/x.out", BLINDS_ANSWER);
    site.write("inbox/a/x.in", TETRIS);
    daemon.makes("outbox/a/x.err");
    daemon.gives("a/x.out", TETRIS_ANSWER);
    site.rename("inbox/a/x.in", "elsewhere");
    daemon.gives("a/x.out", BLINDS_ANSWER);
    daemon.removes("outbox/a/x.err");
}
