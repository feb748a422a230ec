//! The limits of a program after `--`, and what is told of its failures.

use super::site_with;
use crate::harness::*;

/// Each input is a shell script.
fn failing_tests() -> Site {
    site_with(&[
        "exit.in=echo first >&2; printf 'last \\033[2J' >&2; exit 3",
        "exit.ans=1",
        "signal.in=kill -KILL $$",
        "signal.ans=",
        "slow.in=exec sleep 600",
        "slow.ans=",
        "wrong.in=seq 4; echo '<b>'",
        "wrong.ans=1\n2\n3\n4\n<i>\n",
    ])
}

#[test]
fn the_summary_shows_standard_error_and_tells_time_outs_from_crashes() {
    let site = failing_tests();
    for command in ["check t", "batch t --out done"] {
        let said = site.run(&format!("{command} --timeout 1.5 -- sh")).exits(1).stdout;
        assert_has(
            &said,
            "crashed (2):\n  exit.in: error: the program exited with status 3\n    | first\n    | last \\x1b[2J\n",
        );
        assert_has(
            &said,
            "timed out (1):\n  slow.in: error: the program ran past its timeout of 1s 500ms\n",
        );
        assert_has(&said, "`--timeout` sets this limit");
    }
    let summary = site.run("check t --timeout 1500ms --json -- sh").json();
    assert_eq!(summary["failed_by_kind"], serde_json::json!({"command": 3}));
    assert_eq!(
        summary["failed_by_cause"],
        serde_json::json!({"exit": 1, "signal": 1, "timeout": 1})
    );
}

#[test]
fn a_timeout_needs_a_program_and_a_sensible_time() {
    let site = failing_tests();
    for flags in
        ["--timeout 1s", "--timeout 0 -- sh", "--timeout nan -- sh", "--timeout 1e18 -- sh"]
    {
        assert_has(&site.run(&format!("check t {flags}")).exits(2).stderr, "--timeout");
    }
}

#[test]
fn its_standard_input_is_the_test_file_itself() {
    let site = site_with(&["1.in=2 3\n", "1.ans=4 same 2 3"]);
    site.write("mine", "stat -Lc %s /dev/stdin; [ /dev/stdin -ef t/1.in ] && echo same; cat");
    site.run("check t -- sh mine").exits(0);
}

#[test]
fn it_gets_the_largest_stack_allowed() {
    let site = site_with(&["1.in=ulimit -s", "1.ans=6000"]);
    let script = "ulimit -s 6000; ulimit -Ss 4000; $DROPSOLVE check t -- sh; $DROPSOLVE batch t --out done -- sh";
    tool(&mut site.shell(script));
    assert_eq!(site.lines("done/1.in.out"), ["6000"]);
}

#[test]
fn the_report_names_the_program_and_shows_times_and_texts() {
    let site = failing_tests();
    site.run("check t --timeout 1.5 --ignore-case --report page.html -- sh -u").exits(1);
    let page = site.read("page.html").unwrap();
    let mut rest = page.as_str();
    for part in [
        "Program: <code>sh -u</code>, judged with <code>--ignore-case</code>",
        "<samp>first\nlast",
        "<h4>input</h4>",
        "echo first &gt;&amp;2",
        "<h4>expected</h4>",
        "<samp>1</samp>",
        "wrong.in",
        "<h4>input</h4>",
        "seq 4;",
        "<h4>expected</h4>",
        "3</span><samp>3</samp>",
        "5</span><mark>&lt;i&gt;</mark>",
        "<h4>actual</h4>",
        "5</span><mark>&lt;b&gt;</mark>",
        "<th>Time",
    ] {
        assert_has(rest, part);
        rest = rest.split_once(part).unwrap().1;
    }
    let time = rest.split_once("slow.in").unwrap().1.split_once("\n<td>").unwrap().1;
    assert!(time.split_once(" s<").unwrap().0.parse::<f64>().unwrap() >= 1.5, "{time}");
}
