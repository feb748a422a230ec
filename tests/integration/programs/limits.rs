//! `success`, and the limits of a program that sets none.

use crate::harness::*;

#[test]
fn success_lists_the_statuses_that_give_an_answer() {
    // The answer is complete only once the child has closed standard output too.
    let script = "read -r status; (sleep 0.1; echo late) & echo early; exit $status";
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_program(script, &format!("{PATIENT}\nproblems.own.success = [3, 1]"));
        (0..4).for_each(|status| site.write(format!("inbox/{status}.own"), format!("{status}\n")));
        site.run(arguments).exits(1);
        assert_eq!(site.files("outbox"), ["0.own.err", "1.own.out", "2.own.err", "3.own.out"]);
        assert_eq!(site.lines("outbox/1.own.out"), ["early", "late"]);
        assert_has(&site.read("outbox/0.own.err").unwrap(), "exited with status 0");
    }
}

#[test]
fn mistakes_in_success_are_named() {
    for list in ["[]", "[256]", "[0, -1]"] {
        let site = Site::with_program("cat", &format!("problems.own.success = {list}"));
        assert_has(&site.run("config").exits(2).stderr, "exit statuses from 0 to 255");
    }
    let site = Site::with_config("problems.tetris.success = [0]");
    assert_has(&site.run("config").exits(2).stderr, "`success` is an option of a `command`");
}

#[test]
fn by_default_a_program_has_an_hour_and_may_write_as_much_as_an_input_holds() {
    let site = Site::with_program("yes", "input.max_size = '3 MiB'");
    let shown = site.run("config").exits(0).stdout;
    assert_has(&shown, "timeout = \"1h\"\nmax_output = \"3 MiB\"\nsuccess = [0]");
    site.write("inbox/a.own", "text");
    for arguments in ["batch", "batch -- yes"] {
        assert_has(&site.run(arguments).exits(1).stdout, "max_output of 3.0 MiB");
    }
}

#[test]
fn check_has_a_judges_limits_unless_the_problem_sets_its_own() {
    let site = Site::with_program("yes", "");
    site.write("cases/1.own", "text");
    site.write("cases/1.own.out", "y");
    for arguments in ["check --config config.toml cases", "check cases -- yes"] {
        assert_has(&site.run(arguments).exits(1).stdout, "max_output of 64.0 MiB");
    }
    site.set_program("problems.own.max_output = '2 MiB'");
    assert_has(
        &site.run("check --config config.toml cases").exits(1).stdout,
        "max_output of 2.0 MiB",
    );
    site.write("own.sh", "sleep 600");
    assert_has(&site.run("check --config config.toml cases").exits(1).stdout, "timeout of 10s");
}

#[test]
fn with_no_tmpdir_an_answer_in_memory_has_a_limit() {
    let site = Site::with_program("head -c $(cat) /dev/zero", "");
    let solve = |size: usize| {
        site.write("a.own", size.to_string());
        Run::from(
            site.command("solve --config config.toml a.own")
                .env("TMPDIR", "missing")
                .output()
                .unwrap(),
        )
    };
    assert_eq!(solve(2 << 20).exits(0).stdout.len(), 2 << 20);
    assert_has(&solve(80 << 20).exits(2).stderr, "TMPDIR");
}

#[test]
fn a_program_past_a_limit_is_told_to_stop_and_fails_even_if_it_then_succeeds() {
    for (work, limit, complaint) in [
        ("await never", "timeout = '2s'", "ran past its timeout"),
        ("echo too long; await never", "max_output = '4 B'", "more than its max_output"),
    ] {
        let script = format!("trap ': > told; exit 0' TERM; {work}");
        let site = Site::with_program(&script, &format!("problems.own.{limit}"));
        site.write("inbox/a.own", "x");
        site.run("batch").exits(1);
        assert_has(&site.read("outbox/a.own.err").unwrap(), complaint);
        assert!(site.exists("told"), "{limit}");
    }
}
