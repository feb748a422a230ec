//! A program's result is reused only if it is the result of this input, program and config.

use crate::harness::*;

#[track_caller]
fn assert_gives(site: &Site, arguments: &str, answer: &str) {
    site.run(arguments).exits(0);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), answer, "{arguments}");
}

/// Has an input, and its result from one run.
fn answered_site(script: &str, answer: &str) -> Site {
    let site = Site::with_program(script, "watch.settle = '100ms'");
    site.write("inbox/a.own", "text\n");
    assert_gives(&site, "batch", answer);
    site
}

#[test]
fn an_older_program_that_is_swapped_in_runs() {
    let site = Site::with_config("problems.own.command = ['sh', 'tools/own.sh']");
    site.write("older/own.sh", "echo older");
    site.write("tools/own.sh", "echo newer");
    site.write("inbox/a.own", "text\n");
    assert_gives(&site, "batch", "newer\n");
    // Renaming a folder changes no time of the files in it.
    site.rename("tools", "newer");
    site.rename("older", "tools");
    assert_gives(&site, "batch", "older\n");
}

#[test]
fn an_older_config_with_other_arguments_runs() {
    let site = Site::new();
    for word in ["one", "two"] {
        site.write(format!("{word}.toml"), format!("problems.own.command = ['printf', '{word}']"));
    }
    site.write("inbox/a.own", "text\n");
    assert_gives(&site, "batch --config two.toml", "two");
    assert_gives(&site, "batch --config one.toml", "one");
}

#[test]
fn a_result_from_a_clock_that_ran_ahead_does_not_outlive_its_program() {
    for command in ["batch", "watch --once"] {
        let site = answered_site("echo old", "old\n");
        tool(&mut site.shell("touch -d tomorrow outbox/a.own.out"));
        site.write("own.sh", "echo new");
        assert_gives(&site, command, "new\n");
    }
}

#[test]
fn a_result_whose_bytes_were_lost_is_made_again() {
    // As a power cut leaves it: the times and the extended attributes are intact.
    for (command, damaged) in [("batch", ""), ("watch --once", ""), ("batch", "\0\0\0\0\0")] {
        let site = answered_site("cat", "text\n");
        tool(&mut site.shell("touch -r outbox/a.own.out times"));
        site.write("outbox/a.own.out", damaged);
        tool(&mut site.shell("touch -r times outbox/a.own.out"));
        assert_gives(&site, command, "text\n");
    }
}

#[test]
#[ignore = "needs a file system with extended attributes"]
fn an_answer_that_really_is_empty_is_reused() {
    let site = answered_site("true", "");
    assert_gives(&site, "batch", "");
    assert_eq!(site.runs().len(), 1);
}
