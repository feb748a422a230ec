//! A user's own program as a problem.

use rustix::process::Signal;

use crate::harness::*;

/// The problem `own` runs this script. It leaves its process group's id in `groups`.
fn with_script(script: &str, options: &str) -> Site {
    let site = Site::with_config(&format!(
        "watch.settle = '100ms'\n[problems.own]\ncommand = ['sh', 'own.sh']\n{options}"
    ));
    site.write("own.sh", format!("echo $$ >> groups\n{script}"));
    site
}

fn runs(site: &Site) -> usize {
    site.read("groups").unwrap_or_default().lines().count()
}

#[track_caller]
fn assert_no_process_is_left(site: &Site) {
    let groups = site.read("groups").unwrap();
    let is_alive_in_a_group = |stat: String| {
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
        fields[0] != "Z" && groups.lines().any(|group| group == fields[2])
    };
    wait_until("no process is left", || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        !processes
            .filter_map(|process| std::fs::read_to_string(process.path().join("stat")).ok())
            .any(is_alive_in_a_group)
    });
}

#[test]
fn it_is_recognised_and_served_like_any_other_problem() {
    let site = with_script("tr a-z A-Z", "paths = ['shout/**']");
    let daemon = site.watch();
    site.write("inbox/a.own", "by name");
    site.write("inbox/b.txt", "# problem: own\nby header\r\n");
    site.write("inbox/shout/c.tetris", "by path\0");
    site.write("inbox/$(touch x);.own", "only a name");
    daemon.gives("a.own.out", "BY NAME");
    daemon.gives("b.txt.out", "BY HEADER\r\n");
    daemon.gives("shout/c.tetris.out", "BY PATH\0");
    daemon.gives("$(touch x);.own.out", "ONLY A NAME");
    assert!(!site.exists("x"));
    assert_eq!(site.run("solve --config config.toml inbox/a.own").stdout, "BY NAME");
    assert_eq!(
        site.run("solve --config config.toml --format json inbox/a.own").json(),
        serde_json::json!({"input": "inbox/a.own", "problem": "own", "answer": "BY NAME"})
    );
    assert_eq!(
        site.run("check --config config.toml inbox --answers outbox --json")
            .exits(0)
            .counts(["matched"]),
        [4]
    );
}

#[test]
fn it_runs_in_the_config_files_folder() {
    let site = Site::new();
    site.write("etc/config.toml", "problems.own.command = ['./show', 'beside']");
    site.write("etc/beside", "found");
    tool(&mut site.shell("printf '#!/bin/sh\\ncat \"$1\"' > etc/show; chmod +x etc/show"));
    assert_eq!(site.pipe("solve --config etc/config.toml --problem own", "x").stdout, "found");
}

#[test]
fn large_inputs_and_answers_pass_and_an_input_need_not_be_read() {
    let large = "0123456789abcde\n".repeat(1 << 19);
    for (script, answer) in [
        ("cat", large.as_str()),
        ("echo unread", "unread\n"),
        ("exec <&-; sleep 0.1; echo closed", "closed\n"),
    ] {
        let site = with_script(script, "timeout = '1m'");
        site.write("inbox/a.own", &large);
        site.run("batch").exits(0);
        assert!(site.read("outbox/a.own.out").unwrap() == answer, "{script}");
    }
}

#[test]
fn a_program_that_misbehaves_fails_clearly_and_leaves_nothing_behind() {
    for (script, options, complaint) in [
        (
            "echo half; echo 'it \x1b broke' >&2; exit 3",
            "",
            "exited with status 3\n  | it \\x1b broke\n",
        ),
        ("sleep 600 & kill -SEGV $$", "", "was killed by signal 11 (SIGSEGV)"),
        ("yes", "max_output = '1 MiB'", "more than its max_output of 1.0 MiB to standard output"),
        ("yes >&2", "max_output = '1 MiB'", "to standard error\n  | y\n"),
        ("sleep 600", "timeout = '1s'", "ran past its timeout of 1s"),
        ("trap '' TERM; sh -c 'sleep 600 & wait' & wait", "timeout = '1s'", "ran past its timeout"),
        ("sleep 600 & echo early", "timeout = '2s'", "a process it started kept its output open"),
    ] {
        let site = with_script(script, options);
        // More than a pipe holds, and never read.
        site.write("inbox/a.own", "x".repeat(1 << 20));
        assert_eq!(
            site.run("batch --json").exits(1).json()["failed_by_kind"]["command"],
            1,
            "{script}"
        );
        assert_eq!(site.files("outbox"), ["a.own.err"]);
        let failure = site.read("outbox/a.own.err").unwrap();
        assert_has(&failure, complaint);
        assert!(failure.len() < 4096);
        assert_no_process_is_left(&site);
    }
}

#[test]
fn a_missing_program_blames_no_input() {
    let site = Site::with_config("watch.settle = '100ms'\nproblems.own.command = ['./later']");
    site.write("inbox/a.own", "text");
    assert_eq!(site.run("batch --json").exits(2).counts(["failed", "skipped"]), [0, 1]);
    site.run("solve --config config.toml inbox/a.own").exits(2);
    let daemon = site.watch();
    daemon.holds("a.own", "cannot run the program: ./later: No such file");
    assert_eq!(site.files("outbox"), [""; 0]);
    site.link("later", "/bin/cat");
    daemon.gives("a.own.out", "text");
}

#[test]
fn stopping_ends_programs_and_blames_no_input() {
    for (arguments, signal, code) in [
        ("watch", Signal::TERM, 0),
        ("batch", Signal::INT, 130),
        ("check --config config.toml inbox", Signal::TERM, 143),
        ("solve --config config.toml inbox/a.own", Signal::INT, 130),
    ] {
        let site = with_script("sleep 600 & wait", "timeout = '1h'");
        site.write("inbox/a.own", "text");
        let mut process = Daemon::start(&site, site.command(arguments));
        process.until("the program runs", || runs(&site) == 1);
        process.signal(signal);
        assert_eq!(process.ends(), Some(code), "{arguments}");
        assert_no_process_is_left(&site);
        assert_eq!(site.files("outbox"), [""; 0]);
    }
}

#[test]
fn a_thousand_slow_jobs_take_few_resources_and_hold_up_no_built_in_one() {
    let site = with_script("sleep 600", "timeout = '1h'");
    (0..1000).for_each(|number| site.write(format!("inbox/{number}.own"), "x"));
    let daemon = Daemon::start(&site, site.command("watch -j 3")).ready();
    daemon.until("the slots are full", || runs(&site) == 3);
    site.write("inbox/quick.tetris", TETRIS);
    daemon.gives("quick.tetris.out", TETRIS_ANSWER);
    daemon.settles();
    let count = |what| std::fs::read_dir(format!("/proc/{}/{what}", daemon.pid())).unwrap().count();
    assert!(
        count("task") < 30 && count("fd") < 50,
        "{} threads, {} descriptors",
        count("task"),
        count("fd")
    );
    assert_eq!(runs(&site), 3);
    daemon.stop();
}
