//! Copying inputs to an archive or a failed folder on another file system.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use crate::harness::*;

fn site_with_archive() -> Site {
    Site::with_config(&queue_config("archive", "input.archive = 'archive'"))
}

/// Delivers a file that takes seconds to copy to a slow share, and hangs the share amid the copy.
fn hang_amid_copy(site: &Site, daemon: &Daemon, share: &Share, name: &str) -> Suspended {
    site.deliver(format!("inbox/{name}"), large_text(1, 3));
    daemon.until("the copy has begun", || {
        site.contents("server").iter().any(|copy| copy.starts_with("000"))
    });
    share.hang()
}

/// Stops the daemon once the inbox is empty, and compares the archive, hidden files included.
#[track_caller]
fn assert_archives(site: &Site, daemon: Daemon, inputs: &[String]) {
    // Stopping any sooner could cut a second copy short, and so hide it.
    daemon.until("the inbox is empty and no copy is under way", || {
        site.files("inbox").is_empty()
            && site.files("server").iter().all(|name| !name.contains(".dropsolve"))
            && daemon.status()["waiting_count"] == 0
    });
    let log = daemon.stop();
    assert!(site.contents("server") == inputs, "it holds {:?}\n{log}", site.files("server"));
}

#[test]
#[ignore = "needs root and bindfs"]
fn two_daemons_that_copy_one_name_at_once_each_archive_their_own() {
    let site = site_with_archive();
    let _share = Share::slow(&site, "server", "archive");
    let archive = format!("input.archive = '{}'", site.path("archive").display());
    let other_site = Site::with_config(&queue_config("archive", &archive));
    let (daemon, other_daemon) = (site.watch(), other_site.watch());
    let inputs = [large_text(1, 2), large_text(2, 2)];
    site.deliver("inbox/a.fingers", &inputs[0]);
    other_site.deliver("inbox/a.fingers", &inputs[1]);
    other_daemon.until("the inbox is empty", || other_site.files("inbox").is_empty());
    assert_archives(&site, daemon, &inputs);
    assert!(!other_daemon.stop().contains("WARN"));
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_name_that_is_delivered_again_amid_its_copy_is_archived_once_for_each_delivery() {
    let site = site_with_archive();
    let share = Share::slow(&site, "server", "archive");
    let daemon = site.watch();
    let hang = hang_amid_copy(&site, &daemon, &share, "a.fingers");
    site.deliver("inbox/a.fingers", FINGERS);
    drop(hang);
    daemon.gives("a.fingers.1.out", FINGERS_ANSWER);
    assert_archives(&site, daemon, &[large_text(1, 3), FINGERS.into()]);
}

#[test]
#[ignore = "needs root and bindfs"]
fn an_input_whose_folder_is_renamed_amid_its_copy_is_archived_once() {
    let site = site_with_archive();
    let share = Share::slow(&site, "server", "archive");
    let daemon = site.watch();
    let hang = hang_amid_copy(&site, &daemon, &share, "old/a.fingers");

    site.rename("inbox/old", "inbox/new");
    drop(hang);
    assert_archives(&site, daemon, &[large_text(1, 3)]);
}

#[test]
#[ignore = "needs root and bindfs"]
fn an_input_whose_inbox_is_replaced_amid_its_copy_is_archived_once() {
    let site = site_with_archive();
    let share = Share::slow(&site, "server", "archive");
    let daemon = site.watch();
    let hang = hang_amid_copy(&site, &daemon, &share, "a.fingers");
    site.rename("inbox", "old-inbox");
    site.deliver("inbox/a.fingers", FINGERS);
    drop(hang);
    daemon.until("the old inbox is empty", || site.files("old-inbox").is_empty());
    assert_archives(&site, daemon, &[large_text(1, 3), FINGERS.into()]);
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_reload_amid_a_copy_archives_each_delivery_once() {
    let site = site_with_archive();
    let share = Share::slow(&site, "server", "archive");
    let daemon = site.watch();
    let hang = hang_amid_copy(&site, &daemon, &share, "a.fingers");
    site.deliver("inbox/a.fingers", FINGERS);
    daemon.signal(rustix::process::Signal::HUP);
    drop(hang);
    daemon.logs("reloaded");
    assert_archives(&site, daemon, &[large_text(1, 3), FINGERS.into()]);
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_kill_amid_a_copy_leaves_no_part_of_it_behind() {
    let site = site_with_archive();
    let share = Share::slow(&site, "server", "archive");
    let daemon = site.watch();
    let hang = hang_amid_copy(&site, &daemon, &share, "a.fingers");
    daemon.signal(rustix::process::Signal::KILL);
    drop(hang);
    drop(daemon);
    assert_archives(&site, site.watch(), &[large_text(1, 3)]);
}

#[test]
#[ignore = "needs root and strace"]
fn a_copy_that_would_not_fit_is_not_begun() {
    let site = site_with_archive();
    let _mount = Mount::tmpfs(&site, "1m", "archive");
    site.write("inbox/a.fingers", large_text(1, 2));
    let writes = "write,writev,pwrite64,copy_file_range,sendfile,splice";
    let script = format!("strace -f -o trace -e trace={writes} $DROPSOLVE watch --once");
    let run = Run::from(site.shell(&script).output().unwrap());
    assert_has(&run.exits(2).stderr, "free some space");
    assert!(!site.read("trace").unwrap().contains("ENOSPC"), "it wrote until the disk was full");

    let daemon = site.watch();
    daemon.reports("free some space");
    tool(&mut site.shell("mount -o remount,size=64m archive"));
    daemon.makes("archive/a.fingers");
    assert!(site.contents("archive") == [large_text(1, 2)]);
}

#[test]
#[ignore = "needs root"]
fn a_copy_keeps_holes() {
    const SIZE: u64 = 8 << 20;
    // The first is answered, and the second fails as too large.
    let inputs = [("a.own", SIZE, "kept/done"), ("b.own", SIZE + 1, "kept/failed")];
    let folders = "input.archive = 'kept/done'\ninput.failed = 'kept/failed'";
    let config = queue_config("archive", &format!("{folders}\ninput.max_size = {SIZE}"));
    let site = Site::with_program("echo unread", &config);
    let _mount = Mount::tmpfs(&site, "4m", "kept");
    let originals = inputs.map(|(name, size, _)| {
        let path = site.path("inbox").join(name);
        let file = File::create(&path).unwrap();
        file.write_all_at(b"start\n", 0).unwrap();
        file.write_all_at(b"middle\n", size / 2 + 5).unwrap();
        file.set_len(size).unwrap();
        fs::read(path).unwrap()
    });

    site.run("watch --once").exits(1);
    for ((name, _, folder), original) in inputs.into_iter().zip(originals) {
        let copy = site.path(folder).join(name);
        assert!(fs::read(&copy).unwrap() == original, "{name} differs");
        assert!(copy.metadata().unwrap().blocks() * 512 < SIZE / 8, "{name} lost its holes");
    }
}

#[test]
#[ignore = "needs root and bindfs"]
fn another_daemon_on_the_inbox_leaves_a_copy_under_way_alone() {
    let site = site_with_archive();
    let share = Share::slow(&site, "server", "archive");
    let daemon = site.watch();
    let hang = hang_amid_copy(&site, &daemon, &share, "a.fingers");
    site.write("other.toml", "outbox = 'other'\ninput.archive = 'elsewhere'");
    site.run("watch --once --config other.toml").exits(0);
    assert_eq!(site.files("elsewhere"), [""; 0]);
    drop(hang);
    assert_archives(&site, daemon, &[large_text(1, 3)]);
}

#[test]
#[ignore = "needs root"]
fn a_full_inbox_is_emptied_into_the_archive() {
    let site = site_with_archive();
    let _mount = Mount::tmpfs(&site, "512k", "inbox");
    site.run("watch --once").exits(0);
    site.write("inbox/a.fingers", FINGERS);
    assert!(fs::write(site.path("inbox/.ballast"), vec![1; 1 << 20]).is_err());
    site.run("watch --once").exits(0);
    assert_eq!(
        (site.files("inbox"), site.contents("archive")),
        (vec![".ballast".into()], vec![FINGERS.into()])
    );
}
