//! Every way in which a test could go unrun or unmatched, and what must not spoil a pass.

use std::process::Command;

use super::{COUNTS, site_with};
use crate::harness::*;

fn one_good_test() -> Site {
    site_with(&["1.in=1", "1.ans=1"])
}

#[test]
fn a_file_with_an_answer_is_run_whatever_its_name() {
    for (input, answer) in [
        ("readme_case.in", "readme_case.ans"),
        ("README", "README.out"),
        ("std.err.in", "std.err.ans"),
        ("case.a", "case.a.out"),
        ("max", "max.a"),
        ("max.in", "max.a"),
        ("task.in.a", "task.out.a"),
        ("big.part", "big.part.ans"),
        (".2.in", ".2.ans"),
        (".secret/2.in", ".secret/2.ans"),
        ("week.tmp/2.in", "week.tmp/2.ans"),
    ] {
        let site = one_good_test();
        site.write(format!("t/{input}"), "2");
        site.write(format!("t/{answer}"), "3");
        assert_has(&site.run("check t -- cat").exits(1).stdout, &format!("{input}: token 1"));
        site.write(format!("t/{answer}"), "2");
        assert_eq!(site.run("check t --json -- cat").exits(0).counts(["total"]), [2]);
    }
}

#[test]
fn litter_notes_and_copies_spoil_no_pass() {
    let site = one_good_test();
    for name in [
        "._1.#",
        "1.#~",
        "1.#:Zone.Identifier",
        ".1.#.swo",
        "__MACOSX/1.#",
        ".git/1.#",
        "#recycle/1.#",
        ".ipynb_checkpoints/1-checkpoint.#",
    ] {
        let (start, end) = name.rsplit_once('#').unwrap();
        ["in", "ans"].iter().for_each(|word| site.write(format!("t/{start}{word}{end}"), word));
    }
    for name in [
        "README.md",
        "1.ans.bak",
        "1.in.err",
        "1.in.out.json",
        "libm.a",
        ".venv/MANIFEST.in",
        ".old/7.ans",
    ] {
        site.write(format!("t/{name}"), "x");
    }
    site.write("t/a.out", "\x7fELF");
    assert_eq!(site.run("check t --json -- cat").exits(0).counts(COUNTS), [1, 1, 0, 0, 0, 0]);
    ["t/a.in", "t/a.ans"].iter().for_each(|name| site.write(name, "a"));
    site.run("check t -- cat").exits(0);
}

#[test]
fn tests_behind_links_are_run() {
    let site = one_good_test();
    for (name, content) in [("2.in", "2"), ("2.ans", "wrong"), ("notes.txt", "")] {
        site.write(format!("pool/{name}"), content);
    }
    site.write("t/2.ans", "wrong");
    for (link, target) in [
        ("2.in", "../pool/2.in"),
        ("group", "../pool"),
        ("up", ".."),
        ("same", "."),
        ("notes", "../pool/notes.txt"),
    ] {
        site.link(&format!("t/{link}"), target);
    }
    let run = site.run("check t --json -- cat").exits(1);
    assert_eq!(run.json()["differences"], serde_json::json!(["2.in", "group/2.in"]));
    assert_eq!(run.counts(COUNTS), [3, 1, 2, 0, 0, 0]);
    site.link("t/3.in", "../pool/2.in");
    site.link("pool/back", "../t");
    assert_eq!(site.run("check t --json -- cat").counts(COUNTS), [4, 1, 2, 1, 0, 0]);
}

#[test]
fn a_test_that_cannot_be_run_or_read_is_no_pass() {
    for script in [
        "ln -s nowhere 2.in; echo 2 >2.ans",
        "ln -s 2.in 2.in; echo 2 >2.ans",
        "mkfifo 2.in; echo 2 >2.ans",
        "echo 2 | tee 2.in >2.ans; chmod 0 2.in",
        "echo 2 | tee 2.in >2.ans; chmod 0 2.ans",
        "echo 2 | tee 2.in >2.out; ln -s nowhere 2.ans",
        "echo 2 | tee 2.in >2.out; mkfifo 2.ans",
        "echo 2 >2.in; ln -s /dev/zero 2.ans",
        "ln -s ../unmounted/secret 2.group",
        "ln -s ../unmounted/secret .2.group",
        "ln -s 2.group 2.group",
        "mkfifo 2.in",
        "mkdir -m 0 2.group",
        "mkdir -m 0 .2.group",
        "mkdir -m 0 ../locked; ln -s ../locked 2.group",
    ] {
        let site = one_good_test().unprivileged();
        tool(&mut site.shell(&format!("cd t; {script}")));
        assert_has(&site.run("check t -- cat").exits(2).stdout, "2.");
        site.run("check t --ignore *2.* -- cat").exits(0);
        tool(Command::new("chmod").args(["-R", "u+rwx"]).arg(site.path("")));
    }
}

#[test]
fn a_test_that_goes_during_the_run_or_lacks_its_marker_is_no_pass() {
    let site = one_good_test();
    site.write("mine", "cat; rm t/1.in");
    assert_has(&site.run("check t -- sh mine").exits(2).stdout, "1.in: the test cannot be run");

    let site = Site::with_config("input.marker = '{name}.done'");
    ["1.in", "1.ans", "1.in.done", "2.in", "2.ans"]
        .iter()
        .for_each(|name| site.write(format!("inbox/{name}"), ""));
    assert_has(
        &site.run("check inbox -- cat").exits(2).stdout,
        "2.in: the test cannot be run: its marker",
    );
}

#[test]
fn an_answer_with_no_input_is_named_unless_its_test_is_left_out() {
    let site = site_with(&["sample/1.in=1", "sample/1.ans=1", "secret/7.ans=7"]);
    for flags in ["", "--only *.in"] {
        let said = site.run(&format!("check t {flags} -- cat")).exits(1).stdout;
        assert_has(&said, "missing (1):\n  secret/7.ans: an expected answer with no input");
    }
    for flags in ["--only sample", "--only 1.in", "--ignore secret", "--ignore 7.*"] {
        site.run(&format!("check t {flags} -- cat")).exits(0);
    }
    site.write("inputs/sample/1.in", "1");
    assert_has(
        &site.run("check inputs --answers t -- cat").exits(1).stdout,
        "secret/7.ans: an expected answer with no input, at t/secret/7.ans",
    );
}

#[test]
fn a_broken_link_may_hide_tests_of_any_shard_and_any_name() {
    let site = one_good_test();
    site.link("t/.#1.in", "an-editors-lock");
    site.run("check t -- cat").exits(0);
    site.link("t/secret", "nowhere");
    for flags in ["--shard 1/2", "--shard 2/2", "--only *.in"] {
        let said = site.run(&format!("check t {flags} -- cat")).exits(2).stdout;
        assert_has(&said, "secret: it may stand for tests, but it is a link to nothing");
    }
    site.run("check t/1.in -- cat").exits(0);
}

#[test]
fn only_a_config_that_was_named_leaves_out_a_test() {
    for config in [
        "input.ignore = ['secret']",
        "input.only = ['1.in']",
        "input.marker = '{name}2.in'",
        "outbox = 't/secret'",
        "input.archive = 't/secret'",
    ] {
        let site = site_with(&["1.in=1", "1.ans=1", "secret/12.in=2", "secret/12.ans=3"]);
        site.write("config.toml", config);
        let said = site.run("check t -- cat").exits(1).stdout;
        assert_has(&said, "secret/12.in: token 1");
        assert_eq!(said.contains("only if `--config` names"), config.contains('['), "{said}");
        if !config.contains("marker") {
            site.run("check t --config config.toml -- cat").exits(0);
            tool(&mut site.shell("DROPSOLVE_CONFIG=config.toml $DROPSOLVE check t -- cat"));
        }
    }
}

#[test]
fn tests_that_globs_leave_out_are_mentioned() {
    let site = site_with(&[
        "1.in=1",
        "1.ans=1",
        "1.desc=",
        "2.inp=2",
        "2.out=3",
        "big/3.in=",
        "big/3.ans=",
    ]);
    site.write("config.toml", "input.ignore = ['big']");
    let said = site.run("check t --config config.toml --only *.in -- cat").exits(0).stdout;
    assert_has(&said, "left out 2 tests or folders by the ignore or only globs, such as 2.inp\n");
    assert_has(&site.run("check t --only *.none -- cat").exits(1).stderr, "no input");
}

#[test]
fn an_answer_with_no_input_is_named_in_any_format_that_the_inputs_have() {
    for format in ["json", "csv", "dat"] {
        let files = ["1.in.#=1", "1.out.#=1", "2.out.#=2", "1.out.bak=0"];
        let files = files.map(|file| file.replace('#', format));
        let said = site_with(&files.each_ref().map(String::as_str)).run("check t -- cat");
        assert_has(&said.exits(1).stdout, &format!("missing (1):\n  2.out.{format}: an expected"));
    }
}

#[test]
fn a_tolerance_of_zero_lets_no_digit_differ() {
    let long = "1234567890".repeat(5);
    for (expected, actual, status) in [
        (format!("{long}1"), format!("{long}2"), 1),
        ("9007199254740993.0".into(), "9007199254740992".into(), 1),
        ("1500".into(), "15".into(), 1),
        ("1500".into(), "+01.50e3".into(), 0),
        ("0".into(), "-0.0".into(), 0),
    ] {
        let site = site_with(&[&format!("1.in={actual}"), &format!("1.ans={expected}")]);
        site.run("check t --tolerance 0 -- cat").exits(status);
    }
}

#[test]
fn an_answer_that_equals_its_input_is_not_hidden_either() {
    let site = site_with(&["input/1.txt=1", "output/1.txt=1", "input/1.txt.out=2"]);
    assert_has(&site.run("check t -- echo 2").exits(1).stdout, "disagree");
}

#[test]
fn a_million_ways_through_links_end_in_an_error() {
    let site = one_good_test();
    for (step, name) in (0..20).flat_map(|step| [(step, "a"), (step, "b")]) {
        site.make_folder(format!("chain/{step}"));
        site.link(&format!("chain/{step}/{name}"), &format!("../{}", step + 1));
    }
    site.make_folder("chain/20");
    site.link("t/chain", "../chain/0");
    for flags in ["", "--follow"] {
        let run = site.run(&format!("check t {flags} -- cat"));
        assert_has(&run.exits(2).stdout, "too many links lead to it");
    }
}

#[test]
fn answers_that_agree_pass_and_an_ignored_one_serves_if_it_is_alone() {
    let site = site_with(&["1.in=1", "1.ans=1\r\n", "1.out= 1", "2.in=2", "2.out=2"]);
    for flags in ["", "--ignore *.out"] {
        assert_eq!(
            site.run(&format!("check t {flags} --json -- cat")).exits(0).counts(["matched"]),
            [2]
        );
    }
}

#[test]
fn an_input_is_never_its_own_answer() {
    let site = site_with(&["1.txt=1"]);
    site.link("same", "t");
    for answers in ["t", "./t/", "same"] {
        assert_eq!(
            site.run(&format!("check t --answers {answers} --json -- cat"))
                .exits(1)
                .counts(["missing"]),
            [1]
        );
    }
}

#[test]
fn shards_together_tell_of_each_fault_once() {
    let site =
        site_with(&["1.in=1", "1.ans=1", ".2.in=2", ".2.ans=no", "3.in=3", "4.ans=4", "5.ans=5"]);
    site.link("t/5.in", "nowhere");
    let shards = [1, 2, 3]
        .map(|index| site.run(&format!("check t --shard {index}/3 --json -- cat")).counts(COUNTS));
    let sums: [u64; 6] =
        std::array::from_fn(|column| shards.iter().map(|counts| counts[column]).sum());
    assert_eq!(sums, [5, 1, 1, 2, 0, 1]);
}

#[test]
fn a_test_in_two_folders_may_have_an_answer_word_in_its_name() {
    for name in ["no_solution", "max_ans.txt", "random_out_01.txt"] {
        let site = site_with(&["in/01=1", "out/01=1", &format!("in/{name}=2")]);
        for (answer, code) in [("3", 1), ("2", 0)] {
            site.write(format!("t/out/{name}"), answer);
            let run = site.run("check t --json -- cat").exits(code);
            assert_eq!(run.counts(["total", "missing"]), [2, 0], "{name}");
        }
    }
}
