//! The names under which contests keep their tests.

use super::{COUNTS, site_with};
use crate::harness::*;

/// `#` stands for the number of the test.
const LAYOUTS: [(&str, &str); 37] = [
    ("#.in", "#.ans"),
    ("#.inp", "#.out"),
    ("#.dat", "#.ans"),
    ("#.tst", "#.ans"),
    ("#.in", "#.sol"),
    ("#.in", "#.ok"),
    ("#.inp", "#.cor"),
    ("#.in", "#.expected"),
    ("#.input", "#.output"),
    ("#.in.txt", "#.out.txt"),
    ("#.in.dat", "#.out.dat"),
    ("#.in.json", "#.ans.json"),
    ("#", "#.a"),
    ("task.in.#a", "task.out.#a"),
    ("task#.in.a", "task#.out.a"),
    ("task.in#", "task.ou#"),
    ("task.i#", "task.o#"),
    ("in#.txt", "out#.txt"),
    ("in#", "ans#"),
    ("#_in.txt", "#_out.txt"),
    ("input_#.txt", "output_#.txt"),
    ("input.#", "output.#"),
    ("input#.in", "output#.out"),
    ("input#.dat", "output#.dat"),
    ("input#.txt", "answer#.txt"),
    ("ex_input#.txt", "ex_output#.txt"),
    ("sampleinput#.txt", "sampleoutput#.txt"),
    ("#/input.txt", "#/output.txt"),
    ("#/input.txt", "#/expected_output.txt"),
    ("#/in", "#/out"),
    ("input/#.txt", "output/#.txt"),
    ("input/input#.txt", "output/output#.txt"),
    ("in/task#.in", "out/task#.out"),
    ("in/#.in", "out/#.in"),
    ("inputs/easy/#", "expected/easy/#"),
    ("test_input/#.in", "test_output/#.ans"),
    ("#/input/data.txt", "#/output/data.txt"),
];

/// Two tests in this layout, of which `cat` gets the first right.
fn write_tests(site: &Site, input: &str, answer: &str) {
    for (number, expected) in [("1", "1"), ("007", "wrong")] {
        site.write(input.replace('#', number), number);
        site.write(answer.replace('#', number), expected);
    }
}

#[test]
fn each_is_paired_alone_in_small_letters_and_in_capitals() {
    for (input, answer) in LAYOUTS {
        let site = Site::new();
        write_tests(&site, &format!("t/small/{input}"), &format!("t/small/{answer}"));
        let [input, answer] = [input, answer].map(|name| format!("t/big/{}", name.to_uppercase()));
        write_tests(&site, &input, &answer);
        let run = site.run("check t --json -- cat");
        assert_eq!(run.counts(COUNTS), [4, 2, 2, 0, 0, 0], "{input}: {}", run.stderr);
    }
}

#[test]
fn all_are_paired_in_one_tree_and_under_answers() {
    for (answers, flags) in [("t", ""), ("a", "--answers a"), ("t/a", "--answers t/a")] {
        let site = Site::new();
        for (index, (input, answer)) in LAYOUTS.iter().enumerate() {
            write_tests(
                &site,
                &format!("t/{index}/{input}"),
                &format!("{answers}/{index}/{answer}"),
            );
        }
        let (run, count) =
            (site.run(&format!("check t {flags} --json -- cat")), LAYOUTS.len() as u64);
        assert_eq!(run.counts(COUNTS), [2 * count, count, count, 0, 0, 0], "{}", run.stderr);
    }
}

#[test]
fn in_each_a_lost_half_is_no_pass() {
    for (input, answer) in LAYOUTS {
        let site = Site::new();
        for (name, number) in [(input, "1"), (answer, "1"), (input, "2"), (answer, "3")] {
            site.write(format!("t/{}", name.replace('#', number)), number);
        }
        let run = site.run("check t --json -- cat").exits(1);
        assert_eq!(run.counts(COUNTS), [3, 1, 0, 2, 0, 0], "{input}: {}", run.stderr);
        assert_has(&run.stderr, &answer.replace('#', "3"));
    }
}

#[test]
fn letter_case_may_be_mixed_and_keeps_two_tests_apart() {
    let site = site_with(&[
        "1.IN=1",
        "1.out=1",
        "Input2.txt=2",
        "Output2.txt=2",
        "testIn3.txt=3",
        "testOut3.txt=3",
        "x.in=4",
        "x.out=4",
        "x.IN=5",
        "x.OUT=5",
        "Input/6.txt=6",
        "output/6.txt=6",
    ]);
    assert_eq!(site.run("check t --json -- cat").exits(0).counts(["total", "matched"]), [6, 6]);
}

#[test]
fn words_that_only_describe_a_test_pair_nothing() {
    let site = site_with(&[
        "big_input.in=1",
        "big_input.ans=1",
        "big_output.in=2",
        "big_output.ans=2",
        "in_range.dat=3",
        "in_range.ans=3",
        "out_range.dat=4",
        "out_range.ans=4",
        "check_in.in=5",
        "check_in.in.out=5",
        "check_out.in=6",
        "check_out.in.out=6",
        "small_input/1.in=7",
        "small_input/1.ans=7",
        "small_output/1.in=8",
        "small_output/1.ans=8",
        "i.txt=9",
        "i.txt.out=9",
        "o.txt=10",
        "o.txt.out=10",
        "my.out.in=11",
        "my.out.ans=11",
        "zoom_in_input.txt=12",
        "zoom_in_output.txt=12",
        "zoom_out_input.txt=13",
        "zoom_out_output.txt=13",
    ]);
    assert_eq!(site.run("check t --json -- cat").exits(0).counts(["total", "matched"]), [13, 13]);
}

#[test]
fn a_folder_of_inputs_finds_its_sibling() {
    let site = site_with(&["input/1.txt=1", "output/1.txt=1", "input/README=a", "output/README=b"]);
    site.write("t/input/a.out", "\x7fELF");
    for tests in ["t", "t/input", "t/input/1.txt", "t/input --answers t/output"] {
        assert_eq!(
            site.run(&format!("check {tests} --json -- cat")).exits(0).counts(["total"]),
            [1]
        );
    }
    site.write("t/output/a/2.txt", "2");
    for tests in ["t/input", "t/input --answers t/output"] {
        assert_has(
            &site.run(&format!("check {tests} -- cat")).exits(1).stdout,
            "a/2.txt: an expected",
        );
    }
}

#[test]
fn answers_in_a_sibling_folder_count_beside_those_among_the_inputs() {
    let site = site_with(&["in/1.in=1", "in/1.ans=1", "out/1.ans=2"]);
    for tests in ["t", "t/in", "t/in/1.in"] {
        assert_has(&site.run(&format!("check {tests} -- cat")).exits(1).stdout, "disagree");
    }
    site.run("check t/in --answers t/in -- cat").exits(0);
}

#[test]
fn problems_and_tests_with_such_words_in_their_names_stay_apart() {
    let site = site_with(&[
        "check-in/input/1.txt=1",
        "check-in/output/1.txt=1",
        "check-out/input/1.txt=2",
        "check-out/output/1.txt=2",
        "zoom_in/01=3",
        "zoom_in/01.a=3",
        "zoom_out/01=4",
        "zoom_out/01.a=4",
        "small_input.own=5",
        "small_input.own.out=5",
        "small_output.own=6",
        "small_output.own.out=6",
    ]);
    for (tests, total) in [("t", 6), ("t/check-in", 1), ("t/zoom_in", 1)] {
        assert_eq!(
            site.run(&format!("check {tests} --json -- cat")).exits(0).counts(["total"]),
            [total]
        );
    }
}

#[test]
fn a_copy_of_the_input_among_the_answers_is_no_answer() {
    let site = site_with(&["1.in=1", "x.txt=1", "1.out=mine"]);
    for (name, content) in [("1.in", "1"), ("1.out", "2"), ("x.txt", "1"), ("x.txt.out", "2")] {
        site.write(format!("package/{name}"), content);
    }
    let run = site.run("check t --answers package --json -- echo 2").exits(0);
    assert_eq!(run.counts(["total", "matched"]), [2, 2]);
}

#[test]
fn files_and_folders_may_be_named_together() {
    let site = site_with(&[
        "a/1.in=1",
        "a/1.ans=1",
        "a/2.in=2",
        "a/2.ans=no",
        "a/9.ans=",
        "b/1.in=3",
        "b/1.out=3",
    ]);
    for (tests, code, total) in [
        ("t/a/1.in", 0, 1),
        ("t/a/2.in", 1, 1),
        ("t/a/1.in t/a/1.ans ./t/b/../a/1.in", 0, 1),
        ("t/a/1.in t/b t/b/1.in", 0, 2),
        ("t/a t/b", 1, 4),
        ("t/a/1.ans", 1, 0),
    ] {
        let run = site.run(&format!("check {tests} --json -- cat")).exits(code);
        assert_eq!(run.counts(["total"]), [total], "{tests}");
    }
    site.command("check 1.in -- cat")
        .current_dir(site.path("t/a"))
        .output()
        .map(Run::from)
        .unwrap()
        .exits(0);
    assert_has(&site.run("check t/a/1.in t/a/3.in").exits(2).stderr, "cannot read t/a/3.in");
    site.write("t/a/x.tmp", "");
    assert_has(
        &site.run("check t/a/1.in t/a/x.tmp -- cat").exits(1).stdout,
        "x.tmp: no expected answer",
    );
}

#[test]
fn in_each_the_other_files_of_a_package_are_left_out() {
    for (input, answer) in LAYOUTS {
        let site = Site::new();
        for name in [input, answer].map(|name| format!("t/{}", name.replace('#', "1"))) {
            site.write(&name, "1");
            for other in ["gen.py", "testdata.yaml", "sol.c", "solution.cpp"] {
                site.write(std::path::Path::new(&name).with_file_name(other), other);
            }
        }
        let input_path = site.path(format!("t/{}", input.replace('#', "1")));
        site.write(input_path.with_file_name("1.desc"), "");
        let run = site.run("check t --json -- cat");
        assert_eq!(run.counts(COUNTS), [1, 1, 0, 0, 0, 0], "{input}: {}", run.stderr);
    }
}
