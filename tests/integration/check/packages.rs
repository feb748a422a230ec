//! Whole packages, in which tests lie among sources and notes.

use super::{COUNTS, site_with};
use crate::harness::*;

fn icpc_package() -> Site {
    site_with(&[
        "problem.yaml=",
        "data/testdata.yaml=",
        "data/sample/1.in=1",
        "data/sample/1.ans=1",
        "data/secret/2.in=2",
        "data/secret/2.ans=2",
        "data/secret/2.desc=",
        "data/secret/input.txt=",
        "data/secret/sol.c=",
        "data/secret/gen.out=\x7fELF",
        "input_validators/validate.cpp=a",
        "output_validators/validate.cpp=b",
        "submissions/accepted/sol1.c=",
    ])
}

#[test]
fn a_package_needs_no_flags_and_one_line_counts_what_is_left_out() {
    let site = icpc_package();
    let said = site.run("check t/data -- cat").exits(0).stdout;
    let lines: Vec<_> = said.lines().collect();
    assert_eq!(lines[0], "left out 5 files not named like the tests, such as secret/2.desc");
    assert!(lines[1].starts_with("2 files in ") && lines.len() == 2, "{said}");
    assert_eq!(site.run("check t --json -- cat").exits(0).counts(COUNTS), [2, 2, 0, 0, 0, 0]);
}

#[test]
fn half_a_test_is_missing_among_them() {
    for (input, answer, half) in [
        ("1.in", "1.ans", "big.in"),
        ("1.in", "1.ans", "big.out"),
        ("1.in", "1.ans", "input2.txt"),
        ("1.in", "1.ans", "secret/01"),
        ("01", "01.a", "02"),
        ("01", "01.a", "max.a"),
        ("sample", "sample.out", "big"),
        ("a.txt", "a.txt.out", "in_range.txt"),
        ("a.txt", "a.txt.out", "deep/er/b.txt"),
        ("a.tetris", "a.tetris.out", "b.fingers"),
        ("in/a.json", "out/a.json", "out/b.json"),
        ("in/a.py", "out/a.py", "in/b.py"),
    ] {
        let site = site_with(&[&format!("{input}=1"), &format!("{answer}=1"), &format!("{half}=")]);
        let run = site.run("check t --json -- cat");
        assert_eq!(run.counts(COUNTS), [2, 1, 0, 1, 0, 0], "{half}: {}", run.stderr);
    }
}

#[test]
fn a_program_beside_the_tests_is_no_test_and_no_answer() {
    for files in [
        &["01=1", "01.a=1", "Makefile=", "gen="][..],
        &["01=1", "01.a=1", "libgrader2.a=!<arch>"],
        &["task.in=1", "task.out=1", "task=\x7fELF"],
        &["in=1", "out=1", "sol=\x7fELF"],
        &["1.in=1", "1.ans=1", "input.py=a", "solution.py=b"],
    ] {
        let run = site_with(files).run("check t --json -- cat");
        assert_eq!(run.counts(COUNTS), [1, 1, 0, 0, 0, 0], "{files:?}: {}", run.stderr);
    }
}

#[test]
fn sources_in_a_folder_of_inputs_are_tests() {
    let site = site_with(&["1.in=1", "1.ans=1", "format/in/a.py=a", "format/out/a.py=b"]);
    assert_has(&site.run("check t -- cat").exits(1).stdout, "format/in/a.py: token 1");
}

#[test]
fn where_tests_follow_no_one_pattern_any_file_may_be_one() {
    let site = site_with(&["a.xml=1", "a.xml.out=1", "b.csv=2", "b.csv.out=2", "c.json=3"]);
    assert_has(&site.run("check t -- cat").exits(1).stdout, "c.json: no expected answer");
}

#[test]
fn a_difference_in_a_package_points_to_its_problem_yaml() {
    let site = icpc_package();
    let is_hinted = |arguments: &str| {
        site.run(&format!("check {arguments}")).stdout.matches("hint: this package's").count()
    };
    for tests in ["t", "t/data", "t/data/secret", "t/data/secret/2.in"] {
        assert_eq!(is_hinted(&format!("{tests} -- echo 7")), 1, "{tests}");
    }
    for arguments in ["-- cat", "-- false", "--tolerance 0.1 -- echo 7", "--checker false -- cat"] {
        assert_eq!(is_hinted(&format!("t/data {arguments}")), 0, "{arguments}");
    }
    std::fs::remove_file(site.path("t/problem.yaml")).unwrap();
    assert_eq!(is_hinted("t -- echo 7"), 0);
}

#[test]
fn a_validator_gets_the_ans_file_and_not_the_out_beside_it() {
    let site = site_with(&["1.in=1", "1.ans=for the jury", "1.out=shown", "2.in=2", "2.out=jury"]);
    site.write("my judge.sh", r#"grep -q jury "$2" && [ "$4" = 'a b' ] && exit 42"#);
    let mut command = site.command("check t --validator");
    tool(command.args(["sh 'my judge.sh'", "--validator-flags", "\"a b\"", "--", "cat"]));
}

#[test]
fn a_sample_under_other_names_makes_no_tests_of_sources() {
    let tests = ["1.in=1", "1.out=1", "sample_input.txt=2", "sample_output.txt=2"];
    let site = site_with(&[&tests[..], &["gen.py=", "testdata.yaml="]].concat());
    assert_eq!(site.run("check t --json -- cat").exits(0).counts(COUNTS), [2, 2, 0, 0, 0, 0]);
}
