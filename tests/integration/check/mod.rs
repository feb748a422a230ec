//! `check`: pairing inputs with expected answers, and comparing.

mod checkers;
mod comparing;
mod false_passes;
mod layouts;
mod own_results;
mod packages;
mod programs;
mod summary;
mod tables;

use crate::harness::*;

const COUNTS: [&str; 6] = ["total", "matched", "differed", "missing", "failed", "skipped"];

/// Writes files under `t`, each given as `name=content`. `cat` gets a test right if both hold the
/// same.
fn site_with(files: &[&str]) -> Site {
    let site = Site::new();
    for file in files {
        let (name, content) = file.split_once('=').unwrap();
        site.write(format!("t/{name}"), content);
    }
    site
}

#[test]
fn every_layout_is_paired_beside_the_inputs_or_under_answers() {
    let pairs = [
        ("own.in", "own.in.out"),
        ("icpc/secret/1.in", "icpc/secret/1.ans"),
        ("usaco/1.in", "usaco/1.out"),
        ("coci/tetris.in.1a", "coci/tetris.out.1a"),
        ("DOS.IN", "DOS.OUT"),
        ("polygon/01", "polygon/01.a"),
        ("input01.txt", "output01.txt"),
        ("a.tetris", "a.tetris.out"),
        ("b.tetris", "b.tetris.ans"),
    ];
    for (answers, flags) in [("tests", ""), ("answers", "--answers answers")] {
        let site = Site::new();
        for (input, answer) in pairs {
            site.write(format!("tests/{input}"), TETRIS);
            site.write(format!("{answers}/{answer}"), TETRIS_ANSWER);
        }
        let before = site.files("");
        assert_eq!(
            site.run(&format!("check tests --json {flags}")).exits(0).counts(COUNTS),
            [9, 9, 0, 0, 0, 0]
        );
        assert_eq!(site.files(""), before);
    }
}

#[test]
fn blanks_line_ends_and_a_bom_do_not_matter() {
    let site = Site::new();
    let utf16: Vec<_> = "\u{feff}1 1 1 1 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (number, answer) in
        ["\u{feff} 1\r\n1\t1\n\n1  1".as_bytes(), &utf16].into_iter().enumerate()
    {
        site.write(format!("tests/{number}.in"), TETRIS);
        site.write(format!("tests/{number}.out"), answer);
    }
    assert_eq!(site.run("check tests --json").exits(0).counts(["matched"]), [2]);
}

#[test]
fn a_difference_is_told_by_label() {
    let site = Site::new();
    for (name, answer) in [
        ("wrong", "1 1 2 1 0"),
        ("short", "1 1 1 1"),
        ("long", "1 1 1 1 1 7"),
        ("joined", "11 1 1 1"),
    ] {
        site.write(format!("tests/{name}.in"), TETRIS);
        site.write(format!("tests/{name}.out"), answer);
    }
    site.write("tests/alone.in", TETRIS);
    site.write("tests/bad.in", BAD_TETRIS);
    let said = site.run("check tests").exits(1).stdout;
    assert_has(&said, "wrong.in: T: expected 2, got 1; Z: expected 0, got 1\n");
    assert_has(&said, "short.in: Z: expected nothing more, got 1\n");
    assert_has(&said, "long.in: token 6: expected 7, got nothing more\n");
    assert_has(&said, "alone.in: no expected answer\n");
    assert_eq!(site.run("check tests --json").counts(COUNTS), [6, 0, 4, 1, 1, 0]);
}

#[test]
fn a_missing_answer_or_no_input_at_all_exits_1() {
    let site = Site::new();
    assert_has(&site.run("check inbox").exits(1).stderr, "no input");
    site.link("inbox/link", "nowhere");
    site.run("check inbox --shard 1/1").exits(2);
    std::fs::remove_file(site.path("inbox/link")).unwrap();
    site.write("inbox/a.tetris", TETRIS);
    site.run("check inbox").exits(1);
    site.write("inbox/a.tetris.out", TETRIS_ANSWER);
    let totals = [1, 2].map(|index| {
        site.run(&format!("check inbox --json --shard {index}/2")).exits(0).counts(["total"])
    });
    assert!(totals.contains(&[0]), "a shard with nothing to do passes");
}

#[test]
fn tests_under_the_other_rules_are_pointed_out_once() {
    let site = Site::new();
    for (name, input, answer) in [
        ("1.tetris", "2 3\n.aa\naa.\n", "0 0 1 0 0"),
        ("2.tetris", "2 3\naaa\n.a.\n", "0 0 0 0 1"),
        ("3.tetris", TETRIS, "9 9 9 9 9"),
        ("4.fingers", "u\n", "0 0 0 0 1 0 0 0"),
    ] {
        site.write(format!("tests/{name}"), input);
        site.write(format!("tests/{name}.out"), answer);
    }
    let said = site.run("check tests").exits(1).stdout;
    assert_has(&said, "2 of these would match with `--problem tetris-coci`");
    assert_has(&said, "1 of these would match with `--problem strojopis`");
    assert_eq!(said.matches("would match").count(), 2);
}

#[test]
fn a_program_is_judged_with_no_config_and_its_slowest_cases_shown() {
    let site = Site::new();
    site.write("mine", "read a b; [ $a != 9 ] || sleep 1; echo $((a + b))");
    for (name, input, answer) in [("1", "1 2\n", "3"), ("2", "9 9\n", "18"), ("3", "2 2\n", "5")] {
        site.write(format!("tests/{name}.in"), input);
        site.write(format!("tests/{name}.ans"), answer);
    }
    let said = site.run("check tests -- sh ./mine").exits(1).stdout;
    assert_has(&said, "3.in: token 1: expected 5, got 4\n");
    assert_has(&said, "2 matched, 1 differed");
    let slowest = said.split_once("slowest:\n").unwrap().1;
    assert!(slowest.lines().next().unwrap().ends_with(" s  2.in"), "{said}");
}
