//! Tolerance, letter case, encodings, and what a difference shows.

use super::site_with;
use crate::harness::*;

fn check(expected: impl AsRef<[u8]>, actual: impl AsRef<[u8]>, flags: &str) -> Run {
    let site = Site::new();
    site.write("t/1.in", actual);
    site.write("t/1.ans", expected);
    site.run(&format!("check t {flags} -- cat"))
}

#[test]
fn numbers_match_within_an_absolute_or_a_relative_error() {
    for (expected, actual, tolerance, code) in [
        ("0.0314", "3.14000000e-2", "1e-6", 0),
        ("0", "-0.0000009", "1e-6", 0),
        ("0", "0.0000011", "1e-6", 1),
        ("1000000", "1000000.9", "1e-6", 0),
        ("1000000", "1000001.1", "1e-6", 1),
        ("0.3", "0.4", "0.1", 0),
        ("100", "200", "0.5", 1),
        ("1", "+1.0", "0", 0),
        ("9007199254740993", "9007199254740992", "0", 1),
        ("1.5", "nan", "0.9", 1),
        ("NaN", "1.5", "0.9", 1),
        ("nan", "nan", "1e-6", 0),
        ("inf", "1e308", "0.9", 1),
        ("1e999", "2e999", "1e-6", 1),
        ("1.5", "1,5", "0.1", 1),
        ("1.5", "1.5x", "0.1", 1),
        ("1.5 2", "1.5", "0.9", 1),
        ("yes 1.5", "YES 1.5", "0.1", 1),
    ] {
        let run = check(expected, actual, &format!("--tolerance {tolerance}"));
        assert_eq!(run.code, Some(code), "{expected} and {actual}");
    }
    for tolerance in ["nan", "inf", "-1", "tiny", "1", "1e6"] {
        assert_has(
            &check("", "", &format!("--tolerance={tolerance}")).exits(2).stderr,
            "such as 1e-6",
        );
    }
    assert_has(&check("0.5", "7", "--tolerance 1e6").exits(2).stderr, "minus missing");
}

#[test]
fn the_end_of_a_very_long_token_is_no_number_of_its_own() {
    let long = |end: &str| "7".repeat(1 << 20) + end;
    check(long("1.0"), long("1.00"), "--tolerance 0.1").exits(1);
    check(long(" 1"), long("1"), "").exits(1);
    check(long("\n"), long(""), "").exits(0);
}

#[test]
fn letter_case_matters_unless_it_is_ignored() {
    check("Yes čaj", "YES ČAJ", "").exits(1);
    check("Yes čaj", "YES ČAJ", "--ignore-case").exits(0);
    check("Yes", "Yess", "--ignore-case").exits(1);
    check(b"\xe8", b"\xe9", "--ignore-case").exits(1);
}

#[test]
fn the_flags_that_would_help_are_told_once_and_do_help() {
    let site = site_with(&[
        "1.in=0.3333333",
        "1.ans=0.333333333",
        "2.in=YES 2.0",
        "2.ans=yes 2",
        "3.in=no",
        "3.ans=No",
    ]);
    let said = site.run("check t -- cat").exits(1).stdout;
    assert_has(&said, "hint: 3 of these would match with `--tolerance 1e-6 --ignore-case`");
    assert_eq!(said.matches("--tolerance").count(), 1);
    site.run("check t --tolerance 1e-6 --ignore-case -- cat").exits(0);

    for (expected, actual) in
        [("0.5", "0.6"), ("1000000007", "1000000008"), ("yes 1", "YES 2"), ("1.0 2", "1")]
    {
        assert!(!check(expected, actual, "").exits(1).stdout.contains("hint"), "{expected}");
    }
}

#[test]
fn both_sides_are_decoded_alike() {
    let text = "\u{feff}čaj 1\r\n";
    let forms: [Vec<u8>; 4] = [
        "čaj\n1".into(),
        text.into(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for expected in &forms {
        forms.iter().for_each(|actual| _ = check(expected, actual, "").exits(0));
    }
    check(b"\xef\xbb\xbf\xe8", b"\xe8", "").exits(0);
    check(b"\xef\xbb\xbf\xe8", b"\xef\xbb\xbf\xe9", "").exits(1);
}

#[test]
fn a_difference_shows_the_line_of_each_side() {
    let many = "1 2 3\r\n".repeat(50_000);
    let long = |middle| format!("{}{middle}{}", "a".repeat(5000), "b".repeat(5000));
    let cut = |middle| format!("…{}{middle}{}…", "a".repeat(24), "b".repeat(47));
    for (expected, actual, lines) in [
        (
            "a\nb c\n".to_owned(),
            "a\n\nb\x1b d".to_owned(),
            ["line 2: b c".into(), "line 3: b\\x1b d".into()],
        ),
        (many.clone() + "4 5", many + "4 6", ["line 50001: 4 5".into(), "line 50001: 4 6".into()]),
        ("1\n2\n".into(), "1\n\n".into(), ["line 2: 2".into(), "line 1: 1".into()]),
        ("1".into(), String::new(), ["line 1: 1".into(), "is empty".into()]),
        (long("X"), long("Y"), ["X", "Y"].map(|middle| format!("line 1: {}", cut(middle)))),
    ] {
        let [wanted, got]: [String; 2] = lines;
        let said = check(expected, actual, "").exits(1).stdout;
        assert_has(&said, &format!("\n    expected {wanted}\n    actual   {got}\n"));
    }
}
