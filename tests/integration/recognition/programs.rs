//! A folder with programs gets people's documents, so only its owner's rules route them.

use super::solve;
use crate::harness::*;

const CSV: &str = "[problems.csv]\ncommand = ['cat']\npaths = ['tables/**']\n\
                   [problems.upload]\ncommand = ['echo', 'sent']\nextensions = ['xml']\n";

#[track_caller]
fn assert_unrecognised(run: Run) {
    assert_has(&run.exits(1).stderr, "unrecognised input");
}

#[test]
fn no_header_takes_a_file_from_its_program() {
    let site = Site::with_config(CSV);
    for text in ["# problem: fingers\n1;2\n", "# problem: upload\n1;2\n", "csv\n1\n", "# csv\n1\n"]
    {
        assert_eq!(solve(&site, "a.csv", text).stdout, text);
        assert_eq!(solve(&site, "tables/a", text).stdout, text);
        assert_eq!(site.pipe("solve --config config.toml --problem csv", text).stdout, text);
    }
    let both = "# problem: upload\n# Problem: CSV\n1;2\n";
    assert_eq!(solve(&site, "a.csv", both).stdout, "# problem: upload\n1;2\n");
}

#[test]
fn only_a_strict_header_selects_a_program() {
    let site = Site::with_config(CSV);
    for name in ["notes.md", "notes.txt", "notes"] {
        for text in ["# Upload\n\nsecret\n", "Task: upload\nsecret\n", "```xml\n<a/>\n```\n"] {
            assert_unrecognised(solve(&site, name, text));
        }
        assert_eq!(solve(&site, name, "# problem: upload\n<a/>\n").stdout, "sent\n");
    }
}

#[test]
fn a_loose_header_claims_no_file_with_a_foreign_extension() {
    let site = Site::new();
    for text in ["# Typing\nQAZ\n", "Task: fingers\nQAZ\nWSX\n", "```typing\nQAZ\n```\n"] {
        assert_unrecognised(solve(&site, "notes.md", text));
        solve(&site, "notes.txt", text).exits(0);
    }
    // The content claims these, and the title only picks the rules.
    assert_eq!(solve(&site, "a.md", "# tetris-coci\n2 2\naa\naa\n").stdout, "1\n0\n0\n0\n0\n");
    assert_eq!(solve(&site, "a.md", "# Fingers\n2 2\naa\naa\n").stdout, "1 0 0 0 0\n");
}

#[test]
fn beside_a_program_nothing_is_guessed_unless_the_config_asks() {
    let default_file = Site::new().run("config --default").stdout;
    let site = Site::with_config(&format!("{default_file}{CSV}"));
    assert_unrecognised(solve(&site, "orders.txt", "ACME;4711\n"));
    assert_unrecognised(solve(&site, "01.in", TETRIS));
    assert_eq!(solve(&site, "a.tetris", TETRIS).stdout, TETRIS_ANSWER);
    for asking in ["input.detect = ['name', 'content']", "input.problems = ['tetris']"] {
        site.write("config.toml", format!("{asking}\n{CSV}"));
        assert_eq!(solve(&site, "01.in", TETRIS).stdout, TETRIS_ANSWER);
    }
}

#[test]
fn the_advice_for_an_unclaimed_file_names_the_problems_in_force() {
    for detect in ["", "input.detect = ['name', 'content']"] {
        let site = Site::with_config(&format!("{detect}\n{CSV}"));
        for content in [&b"%PDF-1.4\n1 0 obj\n"[..], b"\x89PNG\r\n\x1a\n\0\0\0\r", b"a\0"] {
            let error = solve(&site, "scan.bin", content).exits(1).stderr;
            assert_has(&error, "an extension such as `.csv`");
            assert_has(&error, "the problems are csv, upload");
            assert!(!error.contains("plain text"), "{error}");
        }
    }
}

#[test]
fn a_bare_number_after_a_programs_extension_is_not_passed_over() {
    let site = Site::with_config(CSV);
    for name in ["rows.csv.7z", "rows.csv.001", "rows.csv.txt.7z", "csv.1"] {
        assert_unrecognised(solve(&site, name, "x\n"));
    }
    for name in ["csv.in.1", "csv.1a.in", "csv.dummy.in.01", "rows.csv.txt", "rows.1.csv"] {
        assert_eq!(solve(&site, name, "x\n").stdout, "x\n", "{name}");
    }
    assert_eq!(solve(&site, "a.tetris.1", TETRIS).stdout, TETRIS_ANSWER);
}

#[test]
fn an_extension_may_look_like_a_case_number() {
    let site = Site::with_config(&format!(
        "{CSV}[problems.7z]\ncommand = ['echo', '7z']\n[problems.1]\ncommand = ['echo', '1']\n\
         [problems.join]\ncommand = ['echo', 'join']\nextensions = ['001']"
    ));
    assert_eq!(solve(&site, "rows.csv.7Z", "x").stdout, "7z\n");
    assert_eq!(solve(&site, "rows.csv.001", "x").stdout, "join\n");
    assert_eq!(solve(&site, "csv.in.1", "x").stdout, "x");
    for case in ["001.in", "7z.in", "0012.in"] {
        assert_unrecognised(solve(&site, case, "x"));
    }
}

#[test]
fn a_name_that_only_spells_a_programs_extension_selects_it_only_for_a_test_case() {
    let site = Site::with_config(CSV);
    for name in ["xml", "xml.txt", "XML (2).txt", "csv1.txt"] {
        let mut command = site.command("solve --config config.toml");
        site.write(name, "notes\n");
        assert_unrecognised(command.arg(name).output().unwrap().into());
    }
    for name in ["xml.in", "xml_01.in", "a.xml.1.txt"] {
        assert_eq!(solve(&site, name, "<a/>\n").stdout, "sent\n", "{name}");
    }
}
