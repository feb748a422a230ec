//! A marker belongs to its job.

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
