//! `--checker` and `--validator`

use rustix::process::Signal;

use super::site_with;
use crate::harness::*;

/// `check` turns the input into capitals, so the input, the actual answer and the expected one all
/// differ.
fn with_judge(script: &str) -> Site {
    let site = site_with(&["1.in=ab\n", "1.ans=jury\n"]);
    site.write("judge.sh", script);
    site
}

fn check(site: &Site, flag: &str, more: &str) -> Run {
    let mut command = site.command(&format!("check t {more} {flag}"));
    command.args(["sh judge.sh", "--", "tr", "a-z", "A-Z"]).output().unwrap().into()
}

#[test]
fn a_checker_gets_input_actual_and_expected() {
    let site = with_judge(r#"echo wrong answer $# $(cat "$@" -) >&2; exit 1"#);
    assert_has(
        &check(&site, "--checker", "").exits(1).stdout,
        "1.in: the checker rejects it: wrong answer 3 ab AB jury\n",
    );
}

#[test]
fn a_validator_gets_input_expected_feedback_and_flags_and_reads_the_actual() {
    let site = with_judge(
        r#"echo debug >&2; (cat "$1" "$2" -; echo "$4" "$5") >"$3"judgemessage.txt; exit 43"#,
    );
    let mut command = site.command("check t --validator-flags");
    command.args(["float_tolerance 1e-6", "--validator", "sh judge.sh", "--", "tr", "a-z", "A-Z"]);
    let said = Run::from(command.output().unwrap()).exits(1).stdout;
    assert_has(
        &said,
        "the validator rejects it\n    | ab\n    | jury\n    | AB\n    | float_tolerance 1e-6\n",
    );
    assert!(!said.contains("debug"));
}

#[test]
fn each_ending_is_a_match_a_difference_or_an_environment_error() {
    let testlib = [
        ("exit 0", 0),
        ("exit 1", 1),
        ("exit 2", 1),
        ("exit 3", 2),
        ("exit 4", 1),
        ("exit 7", 1),
        ("exit 8", 1),
        ("exit 42", 2),
        ("exit 127", 2),
        ("if", 2),
        ("echo \"python3: can't open file 'c.py': [Errno 2] No such file\"; exit 2", 2),
        ("echo 'wrong answer found SyntaxError: x' >&2; exit 1", 1),
        ("printf 'wrong answer %09999d SyntaxError: x' 0 >&2; exit 1", 1),
        ("printf 'partially correct (0) %09999d' 0 >&2", 1),
        ("echo 'wrong answer 1st numbers differ' >&2", 1),
        ("echo 'FAIL the jury is wrong' >&2", 2),
        ("printf 'ok found\\npartially correct (0)' >&2", 0),
        ("kill -SEGV $$", 2),
        ("echo 'partially correct (0) ' >&2", 1),
        ("echo 'Traceback (most recent call last):' >&2; exit 1", 2),
    ];
    let icpc = [("exit 42", 0), ("exit 43", 1), ("exit 0", 2), ("exit 1", 2), ("kill -ABRT $$", 2)];
    for (flag, endings) in [("--checker", &testlib[..]), ("--validator", &icpc)] {
        for &(ending, code) in endings {
            let run = check(
                &with_judge(&format!("ulimit -c 0; echo its words\n{ending}")),
                flag,
                "--json -v",
            );
            assert_eq!(run.code, Some(code), "{flag}: {ending}");
            let counts = run.counts(["matched", "differed", "skipped"]);
            assert_eq!(counts, [0, 1, 2].map(|own| u64::from(own == code)));
            assert!(code != 2 || run.stderr.contains("its words"), "{}", run.stderr);
        }
    }
}

#[test]
fn a_checker_that_prints_a_score_is_broken_and_passes_nothing() {
    for script in [
        "echo 0.0; echo translate:wrong >&2",
        "echo 1.0; echo translate:success >&2",
        "printf 0",
        "echo 0.5 half of it",
        "echo 100",
        "echo read 1 token; echo 0.0",
        "echo translate:wrong >&2",
        "echo Score: 0",
        "echo OK; echo half of it; echo 50",
        "seq 9999 >&2; echo 0; seq 9999",
    ] {
        let said = check(&with_judge(script), "--checker", "").exits(2).stdout;
        assert_has(&said, "printed a score, as a checker for CMS or the IOI does");
    }
    for (script, code) in
        [("echo WA", 1), ("echo Incorrect", 1), ("echo 3 numbers match", 0), ("echo ok 1 >&2", 0)]
    {
        check(&with_judge(script), "--checker", "").exits(code);
    }
}

#[test]
fn the_manuals_script_makes_a_testlib_checker_of_one_that_prints_a_score() {
    let manual = include_str!("../../../docs/guide/judging.md");
    let site = with_judge(manual.split_once("#!/bin/sh").unwrap().1.split_once("```").unwrap().0);
    site.write("score", "#!/bin/sh\ngrep -q AB \"$3\" && cat \"$2\"");
    tool(&mut site.shell("cp score cms-checker; chmod +x cms-checker"));
    for (score, code) in [("1.0", 0), ("0.5", 1), ("0", 1)] {
        site.write("t/1.ans", score);
        check(&site, "--checker", "").exits(code);
    }
}

#[test]
fn a_long_message_is_shown_from_its_start() {
    let site = with_judge("(echo wrong answer in line 1; seq 9999) >&2; exit 1");
    assert_has(&check(&site, "--checker", "").exits(1).stdout, "| wrong answer in line 1\n");
}

#[test]
#[ignore = "needs Node and Java"]
fn a_checker_that_node_or_java_cannot_run_is_broken() {
    let site = with_judge("");
    let main = |body| format!("class A {{ public static void main(String[] a) {{ {body} }} }}");
    for (name, source) in [
        ("throws.js", "null.x".into()),
        ("syntax.js", "if (".into()),
        ("rejects.js", "console.error('no'); process.exit(1)".into()),
        ("Syntax.java", main("x")),
        ("Throws.java", main("a[9].trim();")),
        ("Rejects.java", main("System.exit(1);")),
        ("NoMain.java", "class A {}".into()),
        ("corrupt.jar", "x".into()),
    ] {
        site.write(name, source);
    }
    for checker in [
        "node none.js",
        "node throws.js",
        "node syntax.js",
        "node rejects.js",
        "java None",
        "java -jar none.jar",
        "java -jar corrupt.jar",
        "java -Xbad None",
        "java -Xmx1k None",
        "java Syntax.java",
        "java Throws.java",
        "java NoMain.java",
        "java Rejects.java",
    ] {
        let mut command = site.command("check t --checker-timeout 5m --checker");
        let run = Run::from(command.args([checker, "--", "cat"]).output().unwrap());
        let words = if checker.contains("ejects") { "rejects it" } else { "an error of its own" };
        assert_has(&run.stdout, words);
    }
}

#[test]
fn a_checker_cannot_hang_the_run() {
    for (script, code, words) in [
        ("sleep 600", 2, "ran past its timeout of 1s"),
        ("trap '' TERM; exec >&- 2>&-; sleep 600", 2, "ran past its timeout of 1s"),
        ("yes", 2, "the validator broke"),
        ("sleep 600 & exit 42", 0, "1 matched"),
        (r#"mkfifo "$3"judgemessage.txt; exit 43"#, 1, "rejects it\n"),
        (r#"truncate -s 1T "$3"judgemessage.txt; exit 43"#, 1, "rejects it: \\x00"),
    ] {
        assert_has(
            &check(&with_judge(script), "--validator", "--checker-timeout 1").exits(code).stdout,
            words,
        );
    }
}

#[test]
fn an_interrupt_ends_the_checker_and_gives_no_verdict_and_no_table() {
    let site = with_judge("#!/bin/sh\necho $$ >pid.next; mv pid.next pid; exec sleep 600");
    tool(&mut site.shell("cp judge.sh judge; chmod +x judge"));
    site.write("rows.csv", "earlier");
    let mut run =
        site.start("check t --checker judge --checker-timeout 1h --table rows.csv -- cat");
    run.until("the checker runs", || site.exists("pid"));
    run.signal(Signal::INT);
    run.logs("after 0 files");
    assert_eq!(run.ends(), Some(130));
    assert!(!std::path::Path::new("/proc").join(&site.lines("pid")[0]).exists());
    assert_eq!(site.read("rows.csv").unwrap(), "earlier");
}

#[test]
fn it_judges_long_answers_and_those_of_built_in_solvers_by_every_expected_one() {
    let site = with_judge(r#"cmp "$2" "$3""#);
    ["t/1.in", "t/1.ans"].iter().for_each(|name| site.write(name, "1234567\n".repeat(1 << 18)));
    check(&site, "--checker", "").exits(0);
    site.write("t/1.out", "other");
    assert_has(&check(&site, "--checker", "").exits(1).stdout, "1.ans disagree");

    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/a.tetris.out", TETRIS_ANSWER);
    tool(&mut site.shell("$DROPSOLVE check inbox --checker 'sh judge.sh'"));
}

#[test]
fn programs_wait_while_many_long_answers_do() {
    let site = with_judge("until [ -e go ]; do sleep 0.05; done");
    for number in 0..40 {
        ["in", "ans"].iter().for_each(|word| site.write(format!("t/{number}.{word}"), ""));
    }
    site.write("mine", "echo >>runs; seq 5000");
    let mut command = site.command("check t -j 1 --checker-timeout 1h --checker");
    command.args(["sh judge.sh", "--", "sh", "mine"]);
    let mut run = Daemon::start(&site, command);
    run.until("the answers pile up", || site.lines("runs").len() >= 16);
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(site.lines("runs").len(), 16);
    site.write("go", "");
    assert_eq!(run.ends(), Some(0));
}

#[test]
fn a_missing_checker_or_flags_that_clash_exit_2() {
    let site = with_judge("");
    assert_has(
        &site.run("check t --checker ./none -- cat").exits(2).stdout,
        "./none: No such file",
    );
    for flags in [
        "--checker true --validator true",
        "--checker true --tolerance 0.1",
        "--validator true --ignore-case",
        "--checker true --validator-flags x",
        "--checker-timeout 1",
        "--checker=",
        "--checker 'true",
    ] {
        assert_eq!(site.run(&format!("check t {flags} -- cat")).exits(2).stdout, "");
    }
}
