//! A program on the command line of `watch` and `batch`, with no config.

use crate::harness::*;

const CAPITALS: &str = "--result {stem}.up -- dd if={input} of={output} conv=ucase";

#[test]
fn it_takes_every_input_and_names_the_results() {
    for command in ["batch", "watch --once", "--once", "watch --once --after delete"] {
        let site = Site::new();
        site.write("inbox/a.txt", "text\n");
        site.write("inbox/sub/b.tetris", "# problem: tetris\n");
        site.run(&format!("{command} {CAPITALS}")).exits(0);
        assert_eq!(site.files("outbox"), ["a.up", "sub/b.up"], "{command}");
        assert_eq!(site.contents("outbox"), ["# PROBLEM: TETRIS\n", "TEXT\n"]);
    }
}

#[test]
fn two_kept_inputs_do_not_share_a_result() {
    for command in BATCH_AND_DAEMON {
        let site = Site::new();
        ["inbox/a.jpg", "inbox/a.gif"].iter().for_each(|name| site.write(name, name));
        site.run(&format!("{command} {CAPITALS}")).exits(1);
        assert_eq!(site.files("outbox").len(), 2, "{command}");
    }
}

#[test]
fn it_outlasts_a_reload_and_does_not_run_again_after_a_restart() {
    let site = Site::with_program("cat", "");
    let daemon = site.start("-- sh own.sh").ready();
    daemon.reload();
    site.deliver("inbox/a.tetris", "text");
    daemon.gives("a.tetris.out", "text");
    daemon.stop();
    site.run("--once -- sh own.sh").exits(0);
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn its_timeout_fails_an_input_and_retry_runs_it_again() {
    for after in ["keep", "archive"] {
        let site = Site::with_program("await go; cat", "watch.linger = '0s'");
        site.write("inbox/a.txt", "text");
        let watch = format!("watch --once --after {after} --result {{stem}}.up");
        site.run(&format!("{watch} --timeout 50ms -- sh own.sh")).exits(1);
        assert_has(&site.read("outbox/a.txt.err").unwrap(), "`--timeout` sets this limit");
        site.write("go", "");
        site.run("retry").exits(0);
        site.run(&format!("{watch} -- sh own.sh")).exits(0);
        assert_eq!(site.read("outbox/a.up").unwrap(), "text", "{after}");
    }
}

#[test]
fn mistakes_are_refused_before_any_run() {
    for (arguments, complaint) in [
        ("watch --result {stem}.png", "PROGRAM"),
        ("watch --timeout 1s", "PROGRAM"),
        ("watch --result out.png -- cat", "{stem}"),
        ("batch --result {stem}.{ext} -- cat", "no other braces"),
        ("watch --result {date}.txt -- cat", "--after archive"),
        ("watch -- cp {input} {stem}.png", "--result"),
        ("watch --problem tetris -- cat", "--problem"),
    ] {
        assert_has(&Site::new().run(arguments).exits(2).stderr, complaint);
    }
    let site = Site::new();
    site.start("watch -- ./absent").logs("the program `./absent` is not found");
}

#[test]
fn the_help_shows_it() {
    for arguments in ["--help", "watch --help"] {
        let example = "dropsolve watch --result '{stem}.png' -- convert {input} {output}\n";
        assert_has(&Site::new().run(arguments).stdout, example);
    }
}
