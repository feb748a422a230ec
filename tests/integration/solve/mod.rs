//! `solve`: answers, failures and their forms.

mod explain;
mod large_files;

use crate::harness::*;

#[test]
fn the_samples_give_their_answers() {
    let site = Site::new();
    for (name, answer) in [
        ("one-floor.blinds", "1 0 1 0 0\n"),
        ("two-floors.blinds", "1 1 2 1 1\n"),
        ("one-of-each.tetris", "1 1 1 1 1\n"),
        ("warm-up.fingers", "4 2 0 0 0 0 0 0\n"),
    ] {
        std::fs::copy(format!("{}/inbox/{name}", env!("CARGO_MANIFEST_DIR")), site.path(name))
            .unwrap();
        assert_eq!(site.run(&format!("solve {name}")).exits(0).stdout, answer);
    }
}

#[test]
fn the_presets_follow_the_contest() {
    let site = Site::new();
    assert_eq!(site.pipe("solve --problem fingers", "7u-\n").stdout, "0 0 0 0 0 2 0 0\n");
    assert_eq!(site.pipe("solve --problem strojopis", "7u-\n").stdout, "0\n0\n0\n0\n2\n0\n0\n1\n");
    let s_shape = "2 3\n.aa\naa.\n";
    assert_eq!(site.pipe("solve --problem tetris-coci", s_shape).stdout, "0\n0\n1\n0\n0\n");
    assert_has(&site.pipe("solve", s_shape).exits(1).stderr, "tetris-coci");
}

#[test]
fn several_inputs_are_named_in_order_and_failures_go_to_standard_error() {
    let site = Site::new();
    site.write("a.tetris", TETRIS);
    site.write("bad.tetris", BAD_TETRIS);
    site.write("b.blinds", BLINDS);
    let run = site.pipe("solve b.blinds bad.tetris - a.tetris", FINGERS).exits(1);
    assert_eq!(
        run.stdout,
        format!("b.blinds: {BLINDS_ANSWER}<stdin>: {FINGERS_ANSWER}a.tetris: {TETRIS_ANSWER}")
    );
    assert!(run.stderr.starts_with("bad.tetris:2:1: error: expected "), "{}", run.stderr);
    assert_has(&run.stderr, "\naa\n^\nhint: ");
}

#[test]
fn json_is_one_line_and_leaves_out_what_is_not_known() {
    let site = Site::new();
    site.write("x.in", TETRIS);
    site.write("cut.tetris", "2 2\naa\n");
    site.write("x.csv", "a,b\n");
    let expected = r#"{"input":"x.in","problem":"tetris","answer":"1 1 1 1 1","counts":{"O":1,"I":1,"T":1,"L":1,"Z":1}}"#;
    assert_eq!(site.run("solve --format json x.in").stdout, format!("{expected}\n"));

    let cut = site.run("solve --format json cut.tetris").exits(1).json();
    assert_eq!((&cut["error"]["kind"], &cut["error"]["line"]), (&"truncated".into(), &3.into()));
    let unknown = site.run("solve --format json x.csv").exits(1).json();
    assert_eq!(unknown["error"]["kind"], "unrecognised");
    assert!(unknown.get("problem").is_none() && unknown["error"].get("line").is_none());
}

#[test]
fn a_size_line_that_lies_fails_in_little_memory() {
    let site = Site::new();
    for size in ["4000000000 900000", "12345678901234567890123 2"] {
        site.write("lie.tetris", format!("{size}\naa\naa\n"));
        let run = Run::from(
            site.shell("ulimit -d 32768; exec $DROPSOLVE solve lie.tetris").output().unwrap(),
        );
        assert_has(&run.exits(1).stderr, ": error: ");
    }
}

#[test]
fn max_size_holds_for_files_and_for_streams() {
    let site = Site::with_config("input.max_size = 8");
    assert_eq!(site.pipe("solve", FINGERS).stdout, FINGERS_ANSWER);
    site.write("long.fingers", "123456789");
    for run in [
        site.run("solve --format json long.fingers"),
        site.pipe("solve --format json", "123456789"),
    ] {
        assert_eq!(run.json()["error"]["kind"], "limit");
        assert_has(&run.exits(1).stdout, "input.max_size");
    }
}

#[test]
fn an_input_that_cannot_be_read_is_not_a_failed_input() {
    let site = Site::new();
    assert_has(&site.run("solve missing.tetris").exits(2).stderr, "missing.tetris: cannot read");
    assert_has(&site.run("solve inbox").exits(2).stderr, "dropsolve batch");
}

#[test]
fn names_and_quoted_input_cannot_drive_the_terminal() {
    let site = Site::new();
    site.write("\x1b[2J.tetris", "1 4\n\x1b[2J\n");
    let run = site.run("solve \x1b[2J.tetris").exits(1);
    assert!(
        run.stderr.starts_with("\\x1b[2J.tetris:2:1:") && !run.stderr.contains('\x1b'),
        "{:?}",
        run.stderr
    );
}
