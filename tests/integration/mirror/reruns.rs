//! What does and does not run a program again. Each run has a record.

use super::records_of;
use crate::harness::*;

const SETTLE: &str = "watch.settle = '100ms'\n";

/// Has an input, and its result from one run.
fn answered_site() -> Site {
    let site = Site::with_program("cat", SETTLE);
    site.write("inbox/a.own", "text\n");
    assert_restart_runs(&site, 1, "at first");
    site
}

#[track_caller]
fn assert_restart_runs(site: &Site, runs: usize, why: &str) {
    let before = site.runs().len();
    site.run("watch --once").exits(0);
    assert_eq!(site.runs().len() - before, runs, "{why}");
    assert_eq!(records_of(site, "a.own"), site.runs().len(), "{why}");
}

#[test]
fn a_restart_runs_nothing_after_changes_that_do_not_count() {
    let site = answered_site();
    for change in [
        "true",
        "echo '# A comment.' >> config.toml",
        "echo 'problems.own.timeout = \"5m\"' >> config.toml",
        "echo 'problems.own.retries = 2' >> config.toml",
        "echo 'problems.other.command = [\"cat\"]' >> config.toml",
        "echo '# A comment.' >> own.sh",
        "chmod 600 inbox/a.own; ln inbox/a.own backup",
        "touch outbox/a.own.out",
    ] {
        tool(&mut site.shell(change));
        assert_restart_runs(&site, 0, change);
    }
}

#[test]
fn a_restart_runs_it_once_after_each_change_that_counts() {
    let site = answered_site();
    for change in [
        "touch -d 2020-01-01 inbox/a.own",
        "echo same > inbox/a.own; touch -d 2020-01-01 inbox/a.own",
        "rm outbox/a.own.out",
        // As a power cut leaves a result: its label is intact.
        ": > outbox/a.own.out",
        "truncate -s 0 outbox/a.own.out; truncate -s 5 outbox/a.own.out",
        "sed -i \"s/'own.sh'/'own.sh', 'more'/\" config.toml",
        "echo 'problems.own.success = [0, 1]' >> config.toml",
        "echo 'problems.own.result = \"{name}.out\"' >> config.toml",
    ] {
        tool(&mut site.shell(change));
        assert_restart_runs(&site, 1, change);
        assert_eq!(site.read("outbox/a.own.out"), site.read("inbox/a.own"), "{change}");
        assert_restart_runs(&site, 0, change);
    }
}

#[test]
fn a_running_daemon_goes_by_the_same_rules() {
    let site = answered_site();
    let daemon = site.watch();
    site.set_mode("inbox/a.own", 0o600);
    site.set_program(&format!("{PATIENT}\nproblems.other.command = ['cat']"));
    daemon.reload();
    daemon.settles();
    assert_eq!(site.runs().len(), 1);

    tool(&mut site.shell("touch -d 2020-01-01 inbox/a.own"));
    daemon.until("the touch has its record", || records_of(&site, "a.own") == 2);
    site.set_program(&format!("{PATIENT}\nproblems.own.result = '{{stem}}.txt'"));
    daemon.reload();
    daemon.gives("a.txt", "text\n");
    daemon.settles();
    daemon.stop();
    assert_eq!([site.runs().len(), records_of(&site, "a.own")], [3, 3]);
}

#[test]
fn a_failure_is_not_run_again_by_a_restart() {
    let site = Site::with_program("exit 3", SETTLE);
    site.write("inbox/a.own", "text\n");
    (0..2).for_each(|_| _ = site.run("watch --once").exits(1));
    assert_eq!([site.runs().len(), records_of(&site, "a.own")], [1, 1]);
}

#[test]
fn what_people_add_to_a_result_folder_survives_a_restart_and_a_reload() {
    let site = Site::with_file_program("folder", r#"cp "$1" "$2/copy""#, SETTLE);
    site.write("inbox/a.own", "text\n");
    assert_restart_runs(&site, 1, "at first");
    site.write("outbox/a.own.out/notes/mine", "added\n");
    site.write("outbox/a.own.out/copy", "corrected\n");
    assert_restart_runs(&site, 0, "after additions");
    let daemon = site.watch();
    site.set_file_program("folder", PATIENT);
    daemon.reload();
    daemon.settles();
    daemon.stop();
    assert_eq!(site.contents("outbox"), ["added\n", "corrected\n"]);
    assert_eq!(site.runs().len(), 1);
}
