//! The five rules that tell a file's problem.

use crate::harness::*;

/// The problem that a file in the inbox is taken for, or `unrecognised`.
fn problem_of(site: &Site, flags: &str, name: &str, content: &str) -> String {
    site.write(format!("inbox/{name}"), content);
    let result = site.run(&format!("solve --format json {flags} inbox/{name}")).json();
    result.get("problem").unwrap_or(&result["error"]["kind"]).as_str().unwrap().to_owned()
}

#[test]
fn the_first_rule_that_applies_decides() {
    let site = Site::with_config(
        "[problems.strojopis]\npaths = ['Class/**']\n[problems.blinds]\npaths = ['**/*.tetris']",
    );
    let with_header = format!("\n  #PROBLEM:Typing\n{TETRIS}");
    assert_eq!(problem_of(&site, "--problem TETRIS", "class/a.tetris", &with_header), "tetris");
    assert_eq!(problem_of(&site, "", "class/a.tetris", &with_header), "fingers");
    assert_eq!(problem_of(&site, "", "class/a.tetris", TETRIS), "strojopis");
    assert_eq!(problem_of(&site, "", "other/a.tetris", TETRIS), "blinds");
    assert_eq!(problem_of(&site, "", "a.fingers", TETRIS), "fingers");
    assert_eq!(problem_of(&site, "", "a.dat", TETRIS), "tetris");
}

#[test]
fn the_header_is_never_part_of_the_input() {
    let site = Site::new();
    assert_eq!(
        site.pipe("solve --problem fingers", format!("# problem: unheard-of\n{FINGERS}")).stdout,
        FINGERS_ANSWER
    );
    let run = site.pipe("solve", format!("# problem: unheard-of\n{FINGERS}")).exits(1);
    assert_has(
        &run.stderr,
        "`unheard-of`; the problems are fingers, blinds, tetris, strojopis, tetris-coci",
    );
}

#[test]
fn a_name_counts_without_its_filler() {
    let site = Site::new();
    for (name, problem) in [
        ("a.tetris", "tetris"),
        ("A.TETRIS.TXT", "tetris"),
        ("prozori.in.1a", "blinds"),
        ("strojopis.dummy.in.01", "strojopis"),
        ("typing", "fingers"),
        ("typing.csv", "unrecognised"),
        ("fingers.py", "unrecognised"),
    ] {
        assert_eq!(problem_of(&site, "", name, "two\nlines\n"), problem, "{name}");
    }
}

#[test]
fn content_is_the_last_resort() {
    let site = Site::new();
    for (name, content, problem) in [
        ("a.dat", BLINDS, "blinds"),
        ("a", FINGERS, "fingers"),
        ("a.txt", FINGERS, "fingers"),
        ("01.in", FINGERS, "fingers"),
        ("a.dat", FINGERS, "unrecognised"),
        ("a", "two\nlines\n", "unrecognised"),
        ("a", "", "unrecognised"),
    ] {
        assert_eq!(problem_of(&site, "", name, content), problem, "{name} with {content:?}");
    }
    assert_has(&site.pipe("solve", "7 8\n").exits(1).stderr, "cut-off grid");
}

#[test]
fn a_second_line_far_down_is_not_typing_after_all() {
    let run = Site::new().pipe("solve --format json", "q".repeat(3 << 20) + "\nmore\n").exits(1);
    assert_eq!(run.json()["error"]["kind"], "unrecognised");
    assert!(run.json().get("problem").is_none());
}

#[test]
fn a_path_glob_may_be_written_as_a_shell_would_take_it() {
    let site = Site::with_config("problems.blinds.paths = ['./b/**', '/c/*', 'd/', 'Č/*']");
    for name in ["b/f", "c/f", "d/e/f", "č/f"] {
        assert_eq!(problem_of(&site, "", name, FINGERS), "blinds", "{name}");
    }
}

#[test]
fn a_damaged_first_grid_is_not_taken_for_a_title() {
    Site::new().pipe("solve --problem tetris", "2 2\na1\na1\n1 4\naaaa\n").exits(1);
}
