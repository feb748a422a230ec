//! With the service's capability, the modes that come with a member's drop do not hold it up.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, chown};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::harness::*;

/// Two accounts that every system has. The daemon's group is the first one's primary group.
const MEMBER: u32 = 1;
const STRANGER: u32 = 2;
const NOT_A_MEMBER: &str = "is not a member of the group";

fn site(more: &str) -> Site {
    let config = format!("input.archive = 'archive'\nwatch.rescan = '1h'\n{more}");
    let site = Site::with_config(&queue_config("archive", &config)).unprivileged();
    chown(site.path("inbox"), None, Some(MEMBER)).unwrap();
    site
}

/// Starts the daemon as the unit does, after `first` has run in its mount namespace.
fn start<'a>(site: &'a Site, first: &str) -> Daemon<'a> {
    let script = format!(
        "exec unshare --mount sh -ec '{first}
         exec setpriv --reuid 65534 --regid {MEMBER} --clear-groups \
         --inh-caps +lease,+dac_override --ambient-caps +lease,+dac_override $DROPSOLVE'"
    );
    Daemon::start(site, site.shell(&script)).ready()
}

fn own(site: &Site, path: &str, owner: u32, mode: u32) {
    chown(site.path(path), Some(owner), Some(STRANGER)).unwrap();
    site.set_mode(path, mode);
}

fn board(site: &Site, path: &str, owner: u32, mode: u32) {
    site.write(path, TETRIS);
    own(site, path, owner, mode);
}

#[test]
#[ignore = "needs root"]
fn a_members_private_files_and_folders_are_answered_archived_and_pruned() {
    let site = site("input.prune = true\ninput.marker = '{name}.done'");
    let long = format!("{}.tetris", "x".repeat(240));
    let inputs = ["a.tetris".into(), "closed/b.tetris".into(), format!("closed/frozen/{long}")];
    for input in &inputs {
        board(&site, &format!("drop/{input}"), MEMBER, 0o600);
        site.write(format!("drop/{input}.done"), "");
        own(&site, &format!("drop/{input}.done"), MEMBER, 0o600);
    }
    for (folder, mode) in [("drop/closed/frozen", 0o555), ("drop/closed", 0), ("drop", 0o700)] {
        own(&site, folder, MEMBER, mode);
    }
    let daemon = start(&site, "");
    site.rename("drop", "inbox/drop");
    daemon.removes("inbox/drop");
    daemon.until("all are archived", || site.files("archive/drop") == inputs);
    assert_eq!(site.contents("outbox"), [TETRIS_ANSWER; 3]);
    let kept = site.path("archive/drop/a.tetris").metadata().unwrap();
    assert_eq!((kept.uid(), kept.mode() & 0o777), (MEMBER, 0o600));
    let log = daemon.stop();
    assert!(!log.contains("WARN"), "{log}");
}

#[test]
#[ignore = "needs root"]
fn a_closed_folder_gives_events_through_renames_and_changes_of_mode() {
    let site = site("");
    site.make_folder("inbox/one");
    own(&site, "inbox/one", MEMBER, 0o700);
    let daemon = start(&site, "");
    let answers = |name: &str| {
        site.deliver(format!("inbox/{name}.tetris"), TETRIS);
        daemon.makes(&format!("archive/{name}.tetris"));
        assert_eq!(daemon.status()["mode"], "events");
    };
    answers("one/a");
    answers("one/b");
    answers("one/below/c");
    site.rename("inbox/one", "inbox/two");
    answers("two/d");
    answers("two/below/e");
    for (mode, name) in [(0o755, "two/f"), (0o700, "two/g")] {
        site.set_mode("inbox/two", mode);
        answers(name);
    }
    fs::remove_dir_all(site.path("inbox/two")).unwrap();
    site.make_folder("inbox/two");
    answers("two/h");
    answers("two/below/j");
    own(&site, "inbox/two", MEMBER, 0o700);
    answers("two/i");
    answers("two/below/k");

    let mut upload = fs::File::create(site.path("inbox/two/slow.tetris")).unwrap();
    upload.write_all(TETRIS.as_bytes()).unwrap();
    daemon.holds("two/slow.tetris", "open for writing");
    drop(upload);
    daemon.gives("two/slow.tetris.out", TETRIS_ANSWER);
    site.write("inbox/two/empty.tetris", "");
    daemon.holds("two/empty.tetris", "empty");
    fs::remove_file(site.path("inbox/two/empty.tetris")).unwrap();
    daemon.until("nothing waits", || daemon.status()["waiting_count"] == 0);
    assert!(!daemon.stop().contains("WARN"));
}

#[test]
#[ignore = "needs root"]
fn what_a_stranger_keeps_private_is_not_read() {
    let site = site("");
    board(&site, "inbox/theirs.tetris", STRANGER, 0o600);
    board(&site, "inbox/roots.tetris", 0, 0o600);
    board(&site, "inbox/mine/theirs.tetris", STRANGER, 0o600);
    board(&site, "inbox/mine/open.tetris", STRANGER, 0o644);
    own(&site, "inbox/mine", MEMBER, 0o700);
    for (folder, mode) in [("closed", 0o700), ("unlisted", 0o711), ("unentered", 0o744)] {
        board(&site, &format!("inbox/{folder}/a.tetris"), MEMBER, 0o644);
        own(&site, &format!("inbox/{folder}"), STRANGER, mode);
    }
    board(&site, "inbox/readable/a.tetris", 0, 0o644);
    board(&site, "outside.tetris", MEMBER, 0o600);
    site.link("inbox/mine/link.tetris", "../../outside.tetris");
    let daemon = start(&site, "");
    for path in ["theirs.tetris", "roots.tetris", "mine/theirs.tetris"] {
        daemon.holds(path, NOT_A_MEMBER);
    }
    daemon.reports("cannot list the folder: Permission denied, and the owner, ");
    daemon.until("the open files are archived", || site.files("archive").len() == 2);
    daemon.stop();
    assert_eq!(site.files("outbox"), ["mine/open.tetris.out", "readable/a.tetris.out"]);
}

#[test]
#[ignore = "needs root"]
fn a_name_that_changes_hands_never_has_the_strangers_file_read() {
    let site = site("");
    site.write("config.toml", "[watch]\nsettle = '0s'");
    board(&site, "inbox/a.tetris", MEMBER, 0o600);
    // The log tells nothing of a private file but the size of its result, and this one's is larger.
    site.write("inbox/.other", format!("2 20\n{0}\n{0}\n", "aabb".repeat(5)));
    own(&site, "inbox/.other", STRANGER, 0o600);
    let (daemon, is_done) = (start(&site, ""), AtomicBool::new(false));
    let (one, other) = (site.path("inbox/a.tetris"), site.path("inbox/.other"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for pause in (0..200).cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                renameat_with(CWD, &one, CWD, &other, RenameFlags::EXCHANGE).unwrap();
                std::thread::sleep(std::time::Duration::from_micros(pause * 20));
            }
        });
        holds_in_time(|| daemon.log().matches("a.tetris.out, 10 B").count() >= 50);
        is_done.store(true, Ordering::Relaxed);
    });
    let log = daemon.stop();
    assert!(log.contains("out, 10 B") && !log.contains("out, 11 B"), "{log}");
}

#[test]
#[ignore = "needs root"]
fn a_hard_link_is_read_only_if_no_one_but_its_owner_could_make_it() {
    for is_protected in [true, false] {
        let site = site("");
        site.write("sysctl", if is_protected { "1\n" } else { "0\n" });
        board(&site, "private.tetris", MEMBER, 0o600);
        fs::hard_link(site.path("private.tetris"), site.path("inbox/a.tetris")).unwrap();
        let daemon = start(&site, "mount --bind sysctl /proc/sys/fs/protected_hardlinks");
        if is_protected {
            daemon.makes("archive/a.tetris");
        } else {
            daemon.holds("a.tetris", "fs.protected_hardlinks is off");
            assert_eq!(site.files("outbox"), [""; 0]);
        }
    }
}

#[test]
#[ignore = "needs root"]
fn the_protection_of_hard_links_is_found_out_where_only_root_can_read_the_setting() {
    let site = site("");
    let setting = fs::read_to_string("/proc/sys/fs/protected_hardlinks").unwrap();
    site.write("sysctl", &setting);
    site.set_mode("sysctl", 0o600);
    board(&site, "private.tetris", MEMBER, 0o600);
    fs::hard_link(site.path("private.tetris"), site.path("inbox/a.tetris")).unwrap();
    let daemon = start(&site, "mount --bind sysctl /proc/sys/fs/protected_hardlinks");
    if setting == "1\n" {
        daemon.makes("archive/a.tetris");
    } else {
        daemon.holds("a.tetris", "fs.protected_hardlinks is off");
    }
}

#[test]
#[ignore = "needs root"]
fn the_group_that_root_gave_the_inbox_does_not_count() {
    let site = site("");
    own(&site, "inbox", STRANGER, 0o755);
    board(&site, "inbox/theirs.tetris", STRANGER, 0o600);
    board(&site, "inbox/mine.tetris", MEMBER, 0o600);
    let daemon = start(&site, "");
    daemon.holds("theirs.tetris", NOT_A_MEMBER);
    daemon.makes("archive/mine.tetris");
}

#[test]
#[ignore = "needs root"]
fn no_mode_is_overridden_outside_the_inbox() {
    let site = site("");
    for folder in ["outbox/no-answer", "archive/no-archive"] {
        site.make_folder(folder);
        own(&site, folder, MEMBER, 0o755);
    }
    ["outbox", "archive"].iter().for_each(|folder| site.set_mode(folder, 0o777));
    board(&site, "inbox/no-answer/a.tetris", MEMBER, 0o600);
    board(&site, "inbox/no-archive/a.tetris", MEMBER, 0o600);
    let daemon = start(&site, "");
    daemon.holds("no-answer/a.tetris", "cannot write the result: Permission denied");
    daemon.holds("no-archive/a.tetris", "cannot archive the input");
    assert_eq!(site.files("archive"), [""; 0]);
}

#[test]
#[ignore = "needs root"]
fn a_copy_in_an_archive_on_another_disk_can_be_read_by_its_owner() {
    let site = site("");
    let _mount = Mount::new(&site, "mount -t tmpfs tmpfs", "archive");
    board(&site, "inbox/closed/a.tetris", MEMBER, 0o600);
    own(&site, "inbox/closed", MEMBER, 0o700);
    let daemon = start(&site, "");
    daemon.makes("archive/closed/a.tetris");
    let read = format!(
        "setpriv --reuid {MEMBER} --regid {STRANGER} --clear-groups cat archive/closed/a.tetris"
    );
    assert_eq!(tool(&mut site.shell(&read)), TETRIS);
}

#[test]
#[ignore = "needs root"]
fn no_program_gets_a_capability_and_no_thread_keeps_the_override() {
    let site = site(
        "problems.sets.command = ['grep', '-E', '^Cap(Inh|Prm|Eff|Amb)', '/proc/self/status']",
    );
    board(&site, "inbox/closed/a.sets", MEMBER, 0o600);
    own(&site, "inbox/closed", MEMBER, 0o700);
    let daemon = start(&site, "");
    let none = ["Inh", "Prm", "Eff", "Amb"].map(|set| format!("Cap{set}:\t{:016}\n", 0));
    daemon.gives("closed/a.sets.out", &none.concat());
    daemon.makes("archive/closed/a.sets");
    let lease_alone = "CapEff:\t0000000010000000\n";
    daemon.until("each thread has CAP_LEASE alone", || {
        fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap().flatten().all(|thread| {
            fs::read_to_string(thread.path().join("status"))
                .is_ok_and(|sets| sets.contains(lease_alone))
        })
    });
}

#[test]
#[ignore = "needs root"]
fn a_sticky_folder_is_named_as_the_cause() {
    let site = site("");
    board(&site, "inbox/sticky/a.tetris", MEMBER, 0o600);
    own(&site, "inbox/sticky", MEMBER, 0o1777);
    let daemon = start(&site, "");
    daemon.holds("sticky/a.tetris", "`chmod -t`");
    site.set_mode("inbox/sticky", 0o755);
    daemon.makes("archive/sticky/a.tetris");
}
