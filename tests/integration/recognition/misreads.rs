//! Files as people write and name them: each is answered as what it is, or refused with the cause.

use super::solve;
use crate::harness::*;

const BOARD: &str = "2 3\naaa\n.a.\n";
const AS_TETRIS: &str = "0 0 1 0 0\n";
const AS_COCI: &str = "0\n0\n0\n0\n1\n";
const AS_STROJOPIS: &str = "0\n0\n0\n0\n3\n0\n0\n0\n";
const ECHO: &str = "[problems.echo]\ncommand = ['cat']\npaths = ['tickets/**']\n";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_header_may_be_written_loosely_or_in_a_block() {
    let site = Site::new();
    let last_of_ten = "# note\n".repeat(9) + "# task NAME";
    for top in [
        "NAME",
        "#!NAME",
        "; Task NAME",
        "% type=NAME",
        "// problem : NAME",
        "# class 4b\n\n# problem: NAME\n# by Ana",
        "# Tetris\n# type: NAME",
        &last_of_ten,
    ] {
        let below = |name, input| format!("{}\n{input}", top.replace("NAME", name));
        assert_eq!(solve(&site, "a.tetris", below("tetris-coci", BOARD)).stdout, AS_COCI, "{top}");
        assert_eq!(solve(&site, "a.txt", below("typing", FINGERS)).stdout, FINGERS_ANSWER, "{top}");
    }
    let misspelt = solve(&site, "a.tetris", format!("# 4b\n# problem: tetirs\n{BOARD}")).exits(1);
    assert_has(&misspelt.stderr, "a.tetris:2:12: error: the header names the unknown problem");
}

#[test]
fn what_only_looks_like_a_header_is_counted() {
    let site = Site::new();
    let eleventh = "#\n".repeat(10) + "# fingers\n!";
    for (text, answer) in [
        ("fingers\n", "0 1 1 3 1 0 1 0\n"),
        (&eleventh, "0 1 1 3 1 0 1 0\n"),
        ("fingers q\n!", "1 1 1 3 1 0 1 0\n"),
        ("# tetris\nq\n", "1 1 1 3 0 0 1 0\n"),
        ("# q\nw\n", "1 1 0 0 0 0 0 0\n"),
        ("# problem: fingers\n\n# q\n", "1 0 0 0 0 0 0 0\n"),
    ] {
        assert_eq!(solve(&site, "a.fingers", text).stdout, answer, "{text}");
    }
}

#[test]
fn a_fence_is_dropped_only_if_it_is_around_the_whole_input() {
    let site = Site::new();
    assert_eq!(solve(&site, "a", format!("```\n{BOARD}```\n")).stdout, AS_TETRIS);
    assert_eq!(solve(&site, "a", format!("```text\n{FINGERS}```")).stdout, FINGERS_ANSWER);
    assert_eq!(solve(&site, "a.fingers", "```q\nw\n```\ne\n").stdout, "1 1 1 0 0 0 0 0\n");
    assert_has(&solve(&site, "a.tetris", "```\n2 3\naaa\n```\n").stderr, "expected 2 rows");
}

#[test]
fn a_program_gets_every_byte_but_a_header_of_a_problem_in_force() {
    let site = Site::with_config(ECHO);
    for text in
        ["# Problem: disk full\nRoom 4.\n", "echo\nx", "# tetris\nx", "```\nx\n```", "#problem:\0"]
    {
        assert_eq!(solve(&site, "tickets/a.md", text).stdout, text);
    }
    assert_eq!(
        solve(&site, "a.txt", "# a\r\n# problem: echo\r\n# b\r\nx").stdout,
        "# a\r\n# b\r\nx"
    );
    site.write("a.txt", utf16("\n# problem: echo\r\nč\u{a0d}\n"));
    assert_eq!(
        site.command("solve --config config.toml a.txt").output().unwrap().stdout,
        utf16("\nč\u{a0d}\n")
    );

    site.write("config.toml", format!("input.problems = ['echo']\n{ECHO}"));
    assert_eq!(solve(&site, "a.echo", "# problem: tetris\n").stdout, "# problem: tetris\n");
}

#[test]
fn numbers_folders_and_long_extensions_tell_the_problem() {
    let site = Site::with_config(
        "input.detect = ['name', 'content']\n\
         problems.a = { command = ['echo', 'a'], extensions = ['gz'] }\n\
         problems.b = { command = ['echo', 'b'], extensions = ['tar.gz'] }",
    );
    for name in ["strojopis1.in", "Strojopis_01a", "strojopis (2).txt", "fingers/Strojopis/x/01.in"]
    {
        assert_eq!(solve(&site, name, "UJM\n").stdout, AS_STROJOPIS, "{name}");
    }
    assert_eq!(solve(&site, "strojopis/a.fingers", FINGERS).stdout, FINGERS_ANSWER);
    assert_eq!(solve(&site, "tetris-coci/strojopis/01.in", BOARD).stdout, AS_COCI);
    assert_has(&solve(&site, "coci_prozori.in", "x").stderr, "expected a size line");
    solve(&site, "strojopis1.csv", "UJM\n").exits(1);
    assert_eq!(solve(&site, "x.TAR.gz.in.1", "").stdout, "b\n");
    assert_eq!(solve(&site, "xtar.gz", "").stdout, "a\n");
}

#[test]
fn a_grid_on_one_line_has_lost_its_line_ends() {
    let site = Site::new();
    let building = BLINDS.replace('\n', " ");
    for (name, text) in [
        ("a.txt", "2 3 aaa .a.\n"),
        ("a.txt", "2 3aaa.a."),
        ("a.tetris", r"2 3\naaa\n.a.\n"),
        ("a.txt", &building),
        ("a.blinds", &building),
    ] {
        assert_has(&solve(&site, name, text).exits(1).stderr, "the line ends were lost");
    }
    solve(&site, "a.txt", "2 3 little pigs\n").exits(0);
    solve(&site, "a.fingers", "2 3 aaa .a.\n").exits(0);
    assert_eq!(solve(&site, "a", format!("1 4 love\n{BOARD}")).stdout, AS_TETRIS);
}

#[test]
fn another_format_is_named_and_a_text_that_starts_like_one_is_solved() {
    let site = Site::new();
    let docx = [&b"PK\x03\x04"[..], &[0; 26], b"word/document.xml"].concat();
    for (content, format) in [
        (&br"{\rtf1\ansi QAZ}"[..], "an RTF document"),
        (b"%PDF-1.4\n1 0 obj\n", "a PDF document"),
        (b"PK\x03\x04\x14\0\0\0", "zip"),
        (&docx, "docx"),
        (b"\x1f\x8b\x08\0\0\0", "gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "an image (png)"),
    ] {
        for name in ["a", "a.fingers", "a.tetris", "a.bin"] {
            let error = solve(&site, name, content).exits(1).stderr;
            assert_has(&error, format);
            assert!(error.contains("hint: ") && !error.contains("\\x"), "{error}");
        }
    }
    for text in
        ["BM q", "MZ q", "GIF89a", "%PDF-1.4 is a version", r"{\rtf1 starts a file", "a %PDF"]
    {
        solve(&site, "a.fingers", text).exits(0);
    }
    assert_has(&solve(&site, "a.tetris", "BMW\n1 2\na\n").stderr, "expected a row");
}

#[test]
fn an_encoding_can_be_named_for_the_built_in_solvers() {
    let katakana = b"\x83\x65\x83\x58\x83\x67 QAZ 1ws\n";
    assert_eq!(Site::new().pipe("solve --encoding sjis", katakana).stdout, FINGERS_ANSWER);
    assert_has(&Site::new().run("solve --encoding cp949").exits(2).stderr, "euc-kr");

    let site = Site::with_config(&format!("input.encoding = 'shift_jis'\n{ECHO}"));
    assert_eq!(solve(&site, "a.fingers", katakana).stdout, FINGERS_ANSWER);
    assert_eq!(solve(&site, "a.fingers", "\u{feff}カードQAZ 1ws").stdout, FINGERS_ANSWER);
    site.write("a.echo", katakana);
    assert_eq!(
        site.command("solve --config config.toml a.echo").output().unwrap().stdout,
        katakana
    );
}

#[test]
fn a_count_that_depends_on_the_encoding_asks_for_it() {
    let site = Site::new();
    for (label, start) in [
        ("shift_jis", &b"\x83\x65\x83\x58\x83\x67"[..]),
        ("euc-kr", b"\x8c\x63"),
        ("gbk", b"\xa0\x41"),
        ("big5", b"\xa4\x6a"),
    ] {
        let text = [start, b" QAZ 1ws\n"].concat();
        let error = site.pipe("solve", &text).exits(1).stderr;
        assert_has(&error, "<stdin>:1:1: error: expected text in UTF-8");
        assert_has(&error, "`--encoding`");
        assert_eq!(site.pipe(&format!("solve --encoding {label}"), &text).stdout, FINGERS_ANSWER);
    }
    assert_eq!(site.pipe("solve", b"QAZ\xe9 1ws\xe9\n").stdout, FINGERS_ANSWER);
    let misnamed = site.pipe("solve --encoding shift_jis", b"QAZ \x85\x61\n").exits(1);
    assert_has(&misnamed.stderr, "1:5: error: expected text in Shift_JIS");
    assert_eq!(site.pipe("solve", utf16("\u{fffd}QAZ 1ws")).stdout, FINGERS_ANSWER);
}

#[test]
fn an_accent_counts_alike_in_both_spellings_also_in_a_large_file() {
    let site = Site::new();
    for word in ["caf\u{e9} ", "cafe\u{301} "] {
        assert_eq!(site.pipe("solve", word).stdout, "1 0 1 1 0 0 0 0\n");
        assert_eq!(site.pipe("solve", utf16(word)).stdout, "1 0 1 1 0 0 0 0\n");
        let large = solve(&site, "a.fingers", word.repeat(800_000)).stdout;
        assert_eq!(large, "800000 0 800000 800000 0 0 0 0\n");
    }
}

#[test]
fn a_picture_shows_the_text_that_the_solver_saw() {
    let site = Site::new();
    let top = "# note\n".repeat(9) + "# tetris\n" + &"title\n".repeat(10);
    site.write("inbox/a", &utf16(&format!("```\n{top}{BOARD}```\n"))[2..]);
    let drawn = site.run("solve --explain --encoding utf-16le inbox/a").exits(0).stdout;
    assert!(drawn.contains(" 24 ") && !drawn.contains(" 25 "), "{drawn}");
    site.run("batch --encoding utf-16le --report r.html").exits(0);
    assert!(!site.read("r.html").unwrap().contains("no picture"));
}

#[test]
fn problems_that_are_not_in_force_are_neither_used_nor_suggested() {
    let site = Site::with_config("input.problems = ['Tetris']");
    assert_eq!(solve(&site, "a", BOARD).stdout, AS_TETRIS);
    for (name, text) in [
        ("a", FINGERS),
        ("a.tetris-coci", BOARD),
        ("tetris-coci/a", BOARD),
        ("a", "2 3\n.aa\naa.\n"),
    ] {
        let error = solve(&site, name, text).exits(1).stderr.replacen(name, "", 1);
        assert!(!error.contains("coci") && !error.contains("fingers"), "{error}");
    }
    solve(&site, "a.tetris", format!("problem: tetris-coci\n{BOARD}")).exits(1);
    assert_has(&site.run("solve --problem blinds").exits(2).stderr, "The problems are tetris\n");
}

#[test]
fn each_rule_of_recognition_can_be_turned_off() {
    let with_header = format!("# problem: tetris-coci\n{BOARD}");
    let cases = [
        ("header", "a", &with_header[..]),
        ("path", "p/a", BOARD),
        ("name", "a.tetris-coci", BOARD),
        ("content", "tetris-coci/a", BOARD),
    ];
    for (rule, ..) in cases {
        let config = format!("input.detect = ['{rule}']\nproblems.tetris-coci.paths = ['p/*']");
        let site = Site::with_config(&config);
        for (needed, name, text) in cases {
            let answer = solve(&site, name, text).stdout;
            assert_eq!(answer == AS_COCI, rule == needed, "{name} under {rule}");
            assert!(rule == "content" || rule == needed || answer.is_empty());
        }
    }
}

#[test]
fn a_text_that_starts_with_a_hash_sign_is_input_below_its_header() {
    assert_eq!(
        solve(&Site::new(), "a.txt", "# problem: fingers\n#QAZ 1ws\n").stdout,
        FINGERS_ANSWER
    );
}

#[test]
fn a_fence_may_name_the_problem_but_the_title_tetris_does_not() {
    let site = Site::new();
    assert_eq!(solve(&site, "a.txt", format!("```tetris-coci\n{BOARD}```\n")).stdout, AS_COCI);
    assert_eq!(solve(&site, "a.tetris-coci", format!("Tetris\n{BOARD}")).stdout, AS_COCI);
}

#[test]
fn an_extension_of_several_parts_counts_with_the_archives_number_in_it() {
    let site = Site::with_config("[problems.pack]\ncommand = ['cat']\nextensions = ['tar.gz']");
    assert_eq!(solve(&site, "x.tar.1.gz", "two\nlines\n").stdout, "two\nlines\n");
}
