//! However a file arrives, it is noticed. Where events should do it, the safety scan is off.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;

use rustix::process::Signal;

use crate::harness::*;

const NO_SAFETY_SCAN: &str = "[watch]\nrescan = '1h'\nsettle = '100ms'";

#[test]
fn a_hard_link() {
    let site = Site::with_config(NO_SAFETY_SCAN);
    let daemon = site.watch();
    daemon.settles();
    site.write("original", TETRIS);
    fs::hard_link(site.path("original"), site.path("inbox/a.tetris")).unwrap();
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
}

#[test]
fn a_tree_moved_in_and_then_added_to_and_renamed() {
    let site = Site::with_config(NO_SAFETY_SCAN);
    let daemon = site.watch();
    daemon.settles();
    site.write("a/b/c/first.tetris", TETRIS);
    site.rename("a", "inbox/a");
    daemon.gives("a/b/c/first.tetris.out", TETRIS_ANSWER);
    site.write("inbox/a/b/c/second.tetris", TETRIS);
    daemon.gives("a/b/c/second.tetris.out", TETRIS_ANSWER);
    site.rename("inbox/a", "inbox/z");
    daemon.gives("z/b/c/first.tetris.out", TETRIS_ANSWER);
    site.write("inbox/z/b/third.tetris", TETRIS);
    daemon.gives("z/b/third.tetris.out", TETRIS_ANSWER);
}

#[test]
fn new_folders_that_are_each_given_a_file_at_once() {
    let site = Site::with_config(NO_SAFETY_SCAN);
    let daemon = site.watch();
    let name = |number: usize| format!("{number}/{}a.fingers", "deeper/".repeat(number % 3));
    (0..300).for_each(|number| site.write(format!("inbox/{}", name(number)), typed(number).0));
    (0..300).for_each(|number| daemon.gives(name(number) + ".out", &typed(number).1));
}

#[test]
fn other_bytes_with_the_same_size_and_mtime() {
    for config in [NO_SAFETY_SCAN, "[watch]\nevents = false\nsettle = '100ms'"] {
        let site = Site::with_config(config);
        let daemon = site.watch();
        for (text, answer) in [("q\n", "1 0 0 0 0 0 0 0\n"), ("w\n", "0 1 0 0 0 0 0 0\n")] {
            site.write("inbox/a.fingers", text);
            File::open(site.path("inbox/a.fingers"))
                .unwrap()
                .set_modified(std::time::UNIX_EPOCH)
                .unwrap();
            daemon.gives("a.fingers.out", answer);
            daemon.settles();
        }
    }
}

#[test]
fn the_inbox_deleted_or_moved_and_made_again() {
    let site = Site::with_config(NO_SAFETY_SCAN);
    let daemon = site.watch();
    let still_works = |round: &str| {
        for name in [format!("{round}-by-scan.tetris"), format!("{round}-by-event.tetris")] {
            site.write(format!("inbox/{name}"), TETRIS);
            daemon.gives(name + ".out", TETRIS_ANSWER);
            daemon.settles();
        }
    };
    fs::remove_dir_all(site.path("inbox")).unwrap();
    still_works("at-once");
    fs::remove_dir_all(site.path("inbox")).unwrap();
    daemon.logs("make the folder again");
    still_works("later");
    site.rename("inbox", "moved");
    still_works("moved");
    daemon.until("all is well", || daemon.status()["faults"] == serde_json::json!([]));
}

#[test]
fn a_flood_while_the_daemon_is_paused() {
    let site = Site::with_config(NO_SAFETY_SCAN);
    let daemon = site.watch();
    daemon.settles();
    daemon.signal(Signal::STOP);
    // Each file gives three events, and Linux queues 16,384 by default.
    const FILES: usize = 7000;
    (0..FILES).for_each(|number| {
        fs::write(site.path(format!("inbox/{number}.fingers")), typed(number).0).unwrap()
    });
    site.write("inbox/new/first.tetris", TETRIS);
    daemon.signal(Signal::CONT);
    (0..FILES).for_each(|number| daemon.gives(format!("{number}.fingers.out"), &typed(number).1));
    daemon.gives("new/first.tetris.out", TETRIS_ANSWER);
    daemon.settles();
    site.write("inbox/new/second.tetris", TETRIS);
    daemon.gives("new/second.tetris.out", TETRIS_ANSWER);
    assert_eq!(daemon.status()["mode"], "events");
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_mount_that_gives_no_events() {
    let site = Site::with_config("[watch]\nrescan = '500ms'\nsettle = '100ms'");
    site.make_folder("behind");
    let _mount = Mount::new(&site, "bindfs behind", "inbox");
    let daemon = site.watch();
    daemon.settles();
    for name in ["a", "b/c"] {
        site.write(format!("behind/{name}"), TETRIS);
        daemon.gives(format!("{name}.out"), TETRIS_ANSWER);
        daemon.until("it scans", || daemon.status()["mode"] == "scanning");
    }
    assert_eq!(daemon.stop().matches("events do not arrive").count(), 1);
}

#[test]
#[ignore = "needs root, for a user namespace with a limit of its own"]
fn the_watch_limit_reached_at_the_start_or_later() {
    for folders_at_start in [0, 20] {
        let site = Site::with_config(NO_SAFETY_SCAN);
        (0..folders_at_start).for_each(|number| site.make_folder(format!("inbox/{number}")));
        let script = "exec unshare -Ur sh -ec 'echo 5 > /proc/sys/user/max_inotify_watches; exec $DROPSOLVE watch'";
        let daemon = Daemon::start(&site, site.shell(script)).ready();
        (0..20).for_each(|number| site.make_folder(format!("inbox/{number}")));
        daemon.settles();
        (0..20).for_each(|number| site.write(format!("inbox/{number}/a.tetris"), TETRIS));
        (0..20).for_each(|number| daemon.gives(format!("{number}/a.tetris.out"), TETRIS_ANSWER));
        assert_eq!(daemon.stop().matches("fs.inotify.max_user_watches").count(), 1);
    }
}

#[test]
fn odd_names() {
    let site = Site::with_config("input.after = 'archive'\nwatch.linger = '0s'");
    let daemon = site.watch();
    let archived = |name: &OsStr| {
        daemon.until("it is archived", || site.exists(site.path("inbox/.done").join(name)))
    };
    for name in [&b"caf\xe9.tetris"[..], b"two\nlines.tetris", b"-rf"] {
        site.write(site.path("inbox").join(OsStr::from_bytes(name)), TETRIS);
        daemon.gives(OsStr::from_bytes(&[name, b".out"].concat()), TETRIS_ANSWER);
        archived(OsStr::from_bytes(name));
    }
    for last in ["a", "b"] {
        let name = "n".repeat(254) + last;
        site.write(format!("inbox/{name}"), TETRIS);
        archived(name.as_ref());
    }
    daemon.until("no job is left", || site.names("inbox").len() == 1);
    let log = daemon.stop();
    assert_has(&log, "caf\\xe9.tetris: ");
    assert_has(&log, "two\\nlines.tetris: ");
    let long: Vec<_> = site
        .files("outbox")
        .into_iter()
        .filter(|name| name.len() == 255 && name.ends_with(".out"))
        .collect();
    assert_eq!(long.len(), 2);
    assert_eq!(site.names("inbox"), [".done"]);
}

#[test]
fn links_and_special_files_are_named_once_and_never_opened() {
    let site = Site::with_config(
        "input.after = 'delete'\n[watch]\nlinger = '0s'\nsettle = '100ms'\nrescan = '50ms'",
    );
    site.write("outside/secret.tetris", TETRIS);
    site.link("inbox/early.tetris", "../outside/secret.tetris");
    let daemon = site.watch();
    site.link("inbox/file.tetris", "../outside/secret.tetris");
    site.link("inbox/folder", "../outside");
    tool(&mut site.shell("mkfifo inbox/pipe.tetris"));
    site.write("outside/later.tetris", TETRIS);
    daemon.settles();
    tool(&mut site.shell("touch -hc inbox/pipe.tetris inbox/file.tetris"));
    daemon.settles();
    daemon.until("the status lists them", || daemon.status()["ignored_count"] == 4);
    let log = daemon.stop();
    for name in ["early.tetris", "file.tetris", "folder", "pipe.tetris"] {
        assert_eq!(log.matches(&format!(" {name}: ignored")).count(), 1, "{name} in {log}");
    }
    assert_eq!((site.files("outbox").len(), site.files("outside").len()), (0, 2));
}

#[test]
fn a_link_removed_elsewhere_is_no_sign_that_events_fail() {
    let site = Site::with_config("[watch]\nrescan = '50ms'\nsettle = '200ms'");
    let daemon = site.watch();
    site.write("original", TETRIS);
    fs::hard_link(site.path("original"), site.path("inbox/a.tetris")).unwrap();
    daemon.settles();
    fs::remove_file(site.path("original")).unwrap();
    (0..5).for_each(|_| daemon.settles());
    let log = daemon.stop();
    assert!(!log.contains("events do not arrive") && log.contains("stopped: 1 solved"), "{log}");
}
