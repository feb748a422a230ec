//! `batch` runs every program, `--resume` finishes a run, and neither answers half a file.

use std::fs::{self, File};
use std::io::Write;

use rustix::process::Signal;

use crate::harness::*;

/// How often the program ran.
#[track_caller]
fn runs_of(site: &Site, arguments: &str, code: i32) -> usize {
    let before = site.runs().len();
    site.run(arguments).exits(code);
    site.runs().len() - before
}

#[test]
fn a_change_of_any_file_that_a_program_reads_shows_in_the_next_batch() {
    let site = Site::with_program("cat helper", PATIENT);
    site.write("inbox/a.own", "x");
    for word in ["wrong", "right"] {
        site.write("helper", word);
        assert_eq!(site.run("batch --json").exits(0).counts(["written"]), [1]);
        assert_eq!(site.read("outbox/a.own.out").unwrap(), word);
    }
    assert_eq!(site.run("batch --json").exits(0).counts(["unchanged"]), [1]);
    assert_eq!(site.runs().len(), 3);
}

#[test]
fn resume_reuses_answers_and_tries_failures_again() {
    let site = Site::with_program("grep good || [ -e mended ]", PATIENT);
    site.write("inbox/a.own", "good\n");
    site.write("inbox/b.own", "bad\n");
    assert_eq!([runs_of(&site, "batch", 1), runs_of(&site, "batch --resume", 1)], [2, 1]);
    site.write("mended", "");
    // The second answer is empty.
    assert_eq!([runs_of(&site, "batch --resume", 0), runs_of(&site, "batch --resume", 0)], [1, 0]);
    assert_eq!(site.files("outbox"), ["a.own.out", "b.own.out"]);
}

#[test]
fn resume_reuses_no_answer_to_other_bytes_or_of_another_program() {
    let site = Site::with_program("cat", "problems.other.command = ['echo', 'other']");
    let gives = |flags: &str| {
        site.run(&format!("batch --resume {flags}")).exits(0);
        site.read("outbox/a.tetris.out").unwrap()
    };
    site.write("inbox/a.tetris", TETRIS);
    assert_eq!(gives(""), TETRIS_ANSWER);
    assert_eq!(gives("--problem other"), "other\n");
    assert_eq!([gives("-- printf one"), gives("-- printf two")], ["one", "two"]);
    for text in ["old", "new"] {
        site.write("inbox/a.tetris", text);
        tool(&mut site.shell("touch -d 2020-01-01 inbox/a.tetris"));
        assert_eq!(gives("--problem own"), text);
    }
    site.write("outbox/a.tetris.out", "\0\0\0");
    assert_eq!(gives("--problem own"), "new");
}

#[test]
fn resume_finishes_an_interrupted_run_and_keeps_no_answer_from_before_it() {
    for signal in [Signal::INT, Signal::KILL] {
        let site = Site::with_program("[ \"$(cat)\" = quick ] || await go; cat helper", PATIENT);
        site.write("inbox/a.own", "quick");
        site.write("inbox/b.own", "slow");
        site.write("helper", "wrong");
        site.write("go", "");
        site.run("batch").exits(0);

        site.write("helper", "right");
        fs::remove_file(site.path("go")).unwrap();
        let mut batch = site.start("batch -j2");
        batch.gives("a.own.out", "right");
        batch.until("both have run again", || site.runs().len() == 4);
        batch.signal(signal);
        batch.ends();
        assert_eq!(batch.log().contains("with --resume to finish"), signal == Signal::INT);

        site.write("go", "");
        assert_eq!(
            [runs_of(&site, "batch --resume", 0), runs_of(&site, "batch --resume", 0)],
            [1, 0]
        );
        assert_eq!(site.contents("outbox"), ["right"; 2]);
    }
}

#[test]
fn a_file_that_is_open_for_writing_gets_no_answer() {
    let site = Site::with_program("cat", PATIENT);
    site.write("inbox/whole.fingers", FINGERS);
    let mut halves =
        ["a.fingers", "b.own"].map(|name| File::create(site.path("inbox").join(name)).unwrap());
    halves.iter_mut().for_each(|file| file.write_all(b"QAZ ").unwrap());
    assert_has(&site.run("batch").exits(2).stdout, "a.fingers: it is open for writing");
    assert_eq!(site.files("outbox"), ["whole.fingers.out"]);
    assert!(site.runs().is_empty());

    halves.into_iter().for_each(|mut file| file.write_all(b"1ws\n").unwrap());
    site.run("batch").exits(0);
    assert_eq!(site.read("outbox/a.fingers.out").unwrap(), FINGERS_ANSWER);
}

#[test]
fn a_growing_file_gets_no_answer_even_where_no_lease_can_tell() {
    // Only its owner gets a lease on a file.
    let site = Site::with_config("watch.settle = '5s'").unprivileged();
    let mut file = File::create(site.path("inbox/a.fingers")).unwrap();
    let batch = site.start("batch");
    batch.until("it gives up", || {
        file.write_all(b"q").unwrap();
        batch.log().contains("1 file in")
    });
    assert_has(&batch.log(), "a.fingers: it keeps changing");
    assert_eq!(site.files("outbox"), [""; 0]);
}
