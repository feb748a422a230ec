//! Each job has a result of its own.

use rustix::process::Signal;

use crate::harness::*;

const SCRIPT: &str = "grep -v bad";

fn config(after: &str, linger: &str, more: &str) -> String {
    format!("{PATIENT}\ninput.after = '{after}'\nwatch.linger = '{linger}'\n{more}")
}

/// Delivers a file, and waits until it has left the inbox.
#[track_caller]
fn pass_through(site: &Site, daemon: &Daemon, name: &str, text: &str) {
    site.deliver(format!("inbox/{name}"), text);
    daemon.removes(&format!("inbox/{name}"));
    daemon.until("its job is done", || !site.names("inbox").contains(&SPOOL.into()));
}

#[test]
fn results_are_numbered_as_the_archive_is_even_for_equal_bytes() {
    for (after, more, names) in [
        ("archive", "", ["a.own.out", "a.own.1.out", "a.own.2.out"]),
        ("delete", "problems.own.result = '{name}'", ["a.own", "a.1.own", "a.2.own"]),
    ] {
        let site = Site::with_program(SCRIPT, &config(after, "0s", more));
        let daemon = site.watch();
        let texts = ["monday\n", "same\n", "same\n"];
        texts.iter().for_each(|text| pass_through(&site, &daemon, "a.own", text));
        assert_eq!(site.files("outbox").len(), 3);
        assert_eq!(names.map(|name| site.read(format!("outbox/{name}")).unwrap()), texts);
    }
}

#[test]
fn built_in_answers_are_numbered_across_restarts() {
    let site = Site::with_config(&queue_config("delete", "output.existing = 'number'"));
    for number in [1, 2, 2] {
        site.deliver("inbox/a.fingers", typed(number).0);
        site.run("watch --once").exits(0);
    }
    assert_eq!(site.files("outbox"), ["a.fingers.1.out", "a.fingers.2.out", "a.fingers.out"]);
    assert_eq!(site.contents("outbox"), [1, 2, 2].map(|number| typed(number).1));
}

#[test]
fn no_result_removes_that_of_another_job() {
    let site = Site::with_program(SCRIPT, &config("archive", "0s", ""));
    let daemon = site.watch();
    for text in ["one\n", "bad\n", "bad\n", "two\n"] {
        pass_through(&site, &daemon, "a.own", text);
    }
    let (failures, answers): (Vec<_>, Vec<_>) =
        site.files("outbox").into_iter().partition(|name| name.ends_with(".err"));
    assert_eq!((failures.len(), answers.len()), (2, 2), "{failures:?} {answers:?}");
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "one\n");
    assert!(site.contents("outbox").contains(&"two\n".into()));
}

#[test]
fn folder_results_are_numbered() {
    let config = config("delete", "0s", "problems.own.result = '{stem}'");
    let site = Site::with_file_program("folder", r#"cp "$1" "$2/copy""#, &config);
    let daemon = site.watch();
    ["one", "two"].iter().for_each(|text| pass_through(&site, &daemon, "a.own", text));
    assert_eq!(site.names("outbox"), ["a", "a.1"]);
    assert_eq!(site.read("outbox/a/copy").unwrap(), "one");
    assert_eq!(site.read("outbox/a.1/copy").unwrap(), "two");
}

#[test]
fn an_input_named_like_a_numbered_result_replaces_nothing() {
    let site =
        Site::with_program(SCRIPT, &config("delete", "0s", "problems.own.result = '{name}'"));
    let daemon = site.watch();
    for (name, text) in [("a.own", "1\n"), ("a.own", "2\n"), ("a.1.own", "3\n")] {
        pass_through(&site, &daemon, name, text);
    }
    assert_eq!(site.contents("outbox"), ["1\n", "2\n", "3\n"]);
}

#[test]
fn two_inputs_that_ask_for_one_name_lose_nothing() {
    let more = "problems.own.extensions = ['jpg', 'gif']\nproblems.own.result = '{stem}.png'";
    let site = Site::with_program(SCRIPT, &config("delete", "0s", more));
    site.write("inbox/a.jpg", "jpg\n");
    site.write("inbox/a.gif", "gif\n");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("outbox"), ["a.1.png", "a.png"]);
    assert_eq!(site.contents("outbox"), ["gif\n", "jpg\n"]);
}

/// Lets `disturb` loose between the parts of an upload that goes on.
fn a_longer_upload_replaces_its_own_despite(
    disturb: impl for<'a> Fn(&'a Site, Daemon<'a>) -> Daemon<'a>,
) {
    let site = Site::with_program("tail -n 1 | grep -v bad", &config("archive", "1h", ""));
    let append = |line| tool(&mut site.shell(&format!("echo {line} >> inbox/a.own")));
    site.write("outbox/a.own.out", "yesterday\n");
    let mut daemon = site.watch();
    append("first");
    daemon.gives("a.own.1.out", "first\n");

    daemon = disturb(&site, daemon);
    append("second");
    daemon.gives("a.own.1.out", "second\n");

    daemon = disturb(&site, daemon);
    append("bad");
    daemon.makes("outbox/a.own.err");
    assert!(!site.exists("outbox/a.own.1.out"));

    daemon = disturb(&site, daemon);
    append("last");
    daemon.gives("a.own.1.out", "last\n");

    site.set_program(&config("archive", "0s", ""));
    daemon.reload();
    daemon.leaves_in_inbox(&[".done/a.own"]);
    assert_eq!(site.contents("outbox"), ["last\n", "yesterday\n"]);
    assert_eq!(site.run("history --format json").stdout.lines().count(), 1);
}

#[test]
fn an_upload_that_goes_on_replaces_its_own_result() {
    a_longer_upload_replaces_its_own_despite(|_, daemon| daemon);
}

#[test]
fn a_job_keeps_its_result_through_a_reload() {
    a_longer_upload_replaces_its_own_despite(|_, daemon| {
        daemon.reload();
        daemon
    });
}

#[test]
fn a_job_keeps_its_result_through_a_crash() {
    a_longer_upload_replaces_its_own_despite(|site, mut daemon| {
        daemon.signal(Signal::KILL);
        daemon.ends();
        let daemon = site.watch();
        daemon.holds("a.own", "lingering");
        daemon
    });
}

#[test]
fn a_number_that_was_collected_and_given_out_again_is_no_longer_its_own() {
    let more = "problems.own.extensions = ['jpg', 'gif']\nproblems.own.result = '{stem}.png'";
    let site = Site::with_program(SCRIPT, &config("archive", "1h", more));
    let daemon = site.watch();
    let has = |text: &str| site.contents("outbox").contains(&text.into());
    site.deliver("inbox/a.jpg", "jpg\n");
    daemon.gives("a.png", "jpg\n");
    site.rename("outbox/a.png", "collected");
    site.deliver("inbox/a.gif", "gif\n");
    daemon.holds("a.gif", "lingering");
    tool(&mut site.shell("echo again >> inbox/a.jpg"));
    daemon.until("the longer upload is answered", || has("jpg\nagain\n"));
    daemon.stop();
    assert_eq!(site.contents("outbox"), ["gif\n", "jpg\nagain\n"]);
}

#[test]
fn under_keep_it_warns_and_has_no_effect_and_batch_replaces() {
    for (after, arguments) in [("keep", "watch --once"), ("archive", "batch")] {
        let site = Site::with_program(SCRIPT, &config(after, "0s", ""));
        site.set_program(&config(after, "0s", "output.existing = 'number'"));
        assert_eq!(site.run("config").exits(0).stderr.contains("existing"), after == "keep");
        for text in ["one\n", "two\n"] {
            site.deliver("inbox/a.own", text);
            site.run(arguments).exits(0);
            assert_eq!(site.contents("outbox"), [text]);
        }
    }
}
