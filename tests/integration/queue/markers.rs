//! A marker belongs to its job.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;

use crate::harness::*;

fn config(linger: &str) -> String {
    format!(
        "{PATIENT}\ninput.after = 'archive'\ninput.marker = '{{name}}.done'
         watch.linger = '{linger}'"
    )
}

#[test]
fn a_marker_that_is_open_for_writing_is_not_finished() {
    let site = Site::with_program("cat", &config("0s"));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    let mut marker = File::create(site.path("inbox/a.own.done")).unwrap();
    marker.write_all(b"check").unwrap();
    daemon.holds("a.own", "open for writing");
    assert!(site.runs().is_empty());
    marker.write_all(b"sum").unwrap();
    drop(marker);
    daemon.leaves_in_inbox(&[".done/a.own", ".done/a.own.done"]);
    assert_eq!(site.read("inbox/.done/a.own.done").unwrap(), "checksum");
}

#[test]
fn the_marker_of_a_lingering_job_does_not_release_the_next_file() {
    let site = Site::with_program("cat", &config("1h"));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "monday");
    site.deliver("inbox/a.own.done", "of monday");
    daemon.gives("a.own.out", "monday");
    site.deliver("inbox/a.own", "tuesday");
    daemon.holds("a.own", "a.own.done");
    assert_eq!(site.runs().len(), 1);
    site.deliver("inbox/a.own.done", "of tuesday");
    daemon.gives("a.own.1.out", "tuesday");

    site.set_program(&config("0s"));
    daemon.reload();
    let files = [".done/a.1.own", ".done/a.1.own.done", ".done/a.own", ".done/a.own.done"];
    daemon.leaves_in_inbox(&files);
    for file in ["a.own", "a.1.own"] {
        let read = |ending| site.read(format!("inbox/.done/{file}{ending}")).unwrap();
        assert_eq!(read(".done"), format!("of {}", read("")));
    }
}

#[test]
fn a_marker_is_set_aside_and_retried_with_its_file() {
    let site = Site::with_program("[ -e mended ] && cat", &config("0s"));
    site.write("inbox/a.own", "text");
    site.write("inbox/a.own.done", "checksum");
    site.run("watch --once").exits(1);
    assert_eq!(site.files("inbox"), [".failed/a.own", ".failed/a.own.done"]);
    site.write("mended", "");
    site.run("retry").exits(0);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".done/a.own", ".done/a.own.done"]);
    assert_eq!(site.contents("inbox"), ["checksum", "text"]);
}

#[test]
fn an_input_with_an_empty_marker_is_not_archived_beside_the_marker_of_another() {
    let site = Site::with_config(&queue_config(
        "archive",
        "input.archive = 'archive'\ninput.marker = '{name}.done'",
    ));
    site.write("archive/a.tetris.done", "another's");
    site.write_in_order([("inbox/a.tetris", TETRIS), ("inbox/a.tetris.done", "")]);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("archive"), ["a.1.tetris", "a.tetris.done"]);
}

#[test]
fn the_same_marker_that_is_copied_again_with_its_times_releases_the_next_file() {
    let site = Site::with_program("cat", &config("1h"));
    let daemon = site.watch();
    site.write("a.own.done", "");
    for (text, result) in [("monday", "a.own.out"), ("tuesday", "a.own.1.out")] {
        site.write("a.own", text);
        tool(&mut site.shell("cp -p a.own a.own.done inbox/"));
        daemon.gives(result, text);
    }
    site.write("inbox/a.own", "wednesday");
    site.set_mode("inbox/a.own.done", 0o664);
    daemon.holds("a.own", "a.own.done");
}

#[test]
fn markers_are_archived_and_retried_with_names_that_have_no_extension_or_are_cut() {
    for (name, marker) in [("data", "{stem}.done"), (&"n".repeat(250), "{name}.done")] {
        let config = format!("input.marker = '{marker}'\nproblems.own.paths = ['*']");
        let site = Site::with_program("cat", &queue_config("archive", &config));
        for number in ["1", "2"] {
            site.write(format!("inbox/{name}"), number);
            site.write(format!("inbox/{name}.done"), format!("sum {number}"));
            site.run("watch --once").exits(0);
        }
        let archived = || site.contents("inbox/.done").into_iter().collect::<BTreeSet<_>>();
        let all = BTreeSet::from(["1", "2", "sum 1", "sum 2"].map(String::from));
        assert_eq!(archived(), all);
        let second = site.files("inbox/.done").into_iter().find(|it| it.ends_with(".1")).unwrap();
        site.run(&format!("retry --solved {second}")).exits(0);
        assert_eq!(site.read(format!("inbox/{name}.done")).unwrap(), "sum 2");
    }
}

#[test]
fn retry_neither_takes_another_marker_nor_releases_another_file() {
    let config = queue_config("archive", "input.marker = '{stem}.done'");
    let site = Site::with_program("false", &config);
    site.write("inbox/a.own", "text");
    site.write("inbox/a.done", "checksum");
    site.run("watch --once").exits(1);
    for other in ["a.done", "a.tetris"] {
        site.write(format!("inbox/{other}"), "of the next delivery");
        assert_has(&site.run("retry").exits(1).stdout, &format!("already has {other}"));
        std::fs::remove_file(site.path(format!("inbox/{other}"))).unwrap();
    }
    site.run("retry").exits(0);
    assert_eq!(site.files("inbox"), ["a.done", "a.own"]);
}

#[test]
fn a_file_that_grows_after_its_marker_is_the_next_delivery() {
    let site = Site::with_program("cat", &config("1h"));
    let daemon = site.watch();
    site.write_in_order([("inbox/a.own", "id\n"), ("inbox/a.own.done", "")]);
    daemon.gives("a.own.out", "id\n");
    site.write("inbox/a.own", "id\nha");
    daemon.holds("a.own", "a.own.done");
    site.write_in_order([("inbox/a.own", "id\nhalf\n"), ("inbox/a.own.done", "")]);
    daemon.gives("a.own.1.out", "id\nhalf\n");
    assert_eq!((site.read("outbox/a.own.out").unwrap(), site.runs().len()), ("id\n".into(), 2));
}

#[test]
fn a_marker_that_a_renamed_file_leaves_behind_still_belongs_to_its_job() {
    let site = Site::with_program("cat", &config("1h"));
    let daemon = site.watch();
    site.write_in_order([("inbox/a.own", "monday"), ("inbox/a.own.done", "of monday")]);
    daemon.gives("a.own.out", "monday");
    site.rename("inbox/a.own", "inbox/old.own");
    daemon.holds("old.own", "lingering");
    site.write("inbox/a.own", "half");
    daemon.holds("a.own", "a.own.done");
    site.set_program(&config("0s"));
    daemon.reload();
    daemon.leaves_in_inbox(&[".done/old.own", ".done/old.own.done", "a.own"]);
    assert_eq!(site.runs().len(), 1);
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn a_marker_that_a_power_cut_has_left_under_both_its_names_leaves_the_inbox() {
    // The input's rename may or may not have reached the disk.
    for links in
        ["ln a.own.done $group/0.marker", "ln a.own.done $group/0.marker; ln a.own $group/0"]
    {
        let site = Site::with_program("cat", &config("1h"));
        let _disk = Disk::new(&site, "btrfs", "inbox");
        site.write_in_order([("inbox/a.own", "text"), ("inbox/a.own.done", "checksum")]);
        let daemon = site.watch();
        daemon.gives("a.own.out", "text");
        daemon.stop();
        tool(&mut site.shell(&format!("cd inbox; group=$(echo .dropsolve-spool/*/); {links}")));
        site.set_program(&config("0s"));
        site.run("watch --once").exits(0);
        assert_eq!(site.files("inbox"), [".done/a.own", ".done/a.own.done"], "{links}");
    }
}
