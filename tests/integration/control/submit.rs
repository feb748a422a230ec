//! `dropsolve submit`

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown};

use rustix::process::Signal;

use super::MODES;
use crate::harness::*;

/// What the files hold whose paths a command has printed.
fn printed_results(printed: &str) -> Vec<String> {
    printed.lines().map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn it_prints_each_result_in_the_order_of_the_files_and_fails_for_a_failure() {
    for mode in MODES {
        let site = Site::with_config(&format!("watch.settle = '100ms'\n{mode}"));
        let _daemon = site.watch();
        for (name, text) in [("bad.tetris", BAD_TETRIS), ("a.blinds", BLINDS), ("b.tetris", TETRIS)]
        {
            site.write(name, text);
        }
        let run = site.run("submit --wait bad.tetris b.tetris a.blinds").exits(1);
        let results = printed_results(&run.stdout);
        assert_has(&results[0], "bad.tetris:2:1: error");
        assert_has(&run.stderr, "bad.tetris:2:1: error");
        assert_eq!(results[1..], [TETRIS_ANSWER, BLINDS_ANSWER]);
        // The same bytes again, which under `keep` leave the result as it is.
        let again = site.run("submit --wait b.tetris").exits(0).stdout;
        assert_eq!(printed_results(&again), [TETRIS_ANSWER]);
        assert_eq!(site.read("b.tetris").unwrap(), TETRIS);
        assert!(!site.run("history --format json").stdout.contains("stamp"));
    }
}

#[test]
fn an_earlier_delivery_of_the_same_name_and_size_is_not_taken_for_it() {
    let config = format!("{PATIENT}\nproblems.own.jobs = 1\n{}", MODES[1]);
    let site = Site::with_program("text=$(cat); await go-$text; echo $text", &config);
    let daemon = site.watch();
    site.deliver("inbox/a.own", "old");
    daemon.until("it runs", || site.runs().len() == 1);
    site.write("a.own", "new");
    let mut submit = site.start("submit --wait a.own");
    daemon.until("both are jobs", || daemon.status()["waiting_count"] == 2);
    site.write("go-old", "");
    daemon.makes("inbox/.done/a.own");
    site.write("go-new", "");
    assert_eq!(submit.ends(), Some(0));
    assert_eq!(printed_results(&submit.log()), ["new\n"]);
}

#[test]
fn many_who_submit_one_name_at_once_each_get_their_own_result() {
    for marker in ["", "input.marker = '{name}.done'"] {
        let site =
            Site::with_config(&format!("input.after = 'delete'\nwatch.linger = '1s'\n{marker}"));
        let daemon = site.watch();
        let start = |number| {
            site.write(format!("{number}/scan.fingers"), typed(number).0);
            site.start(&format!("-q submit --wait {number}/scan.fingers"))
        };
        for (number, mut submit) in Vec::from_iter((0..12).map(start)).into_iter().enumerate() {
            assert_eq!(submit.ends(), Some(0), "{}", submit.log());
            assert_eq!(printed_results(&submit.log()), [typed(number).1]);
        }
        daemon.leaves_in_inbox(&[]);
        assert_eq!(site.files("outbox").len(), 12);
    }
}

#[test]
fn a_submitted_file_does_not_linger_but_a_copy_of_it_does() {
    let site = Site::with_config("input.after = 'archive'\nwatch.linger = '1h'");
    site.write("probe", "");
    if rustix::fs::setxattr(site.path("probe"), "user.a", b"", rustix::fs::XattrFlags::empty())
        .is_err()
    {
        return;
    }
    let daemon = site.watch();
    site.write("a.tetris", TETRIS);
    site.run("submit a.tetris").exits(0);
    daemon.makes("inbox/.done/a.tetris");
    tool(&mut site.shell("cp -a inbox/.done/a.tetris inbox/b.tetris"));
    daemon.holds("b.tetris", "lingering");
}

#[test]
fn with_no_daemon_it_delivers_only_if_it_need_not_wait_and_a_queue_loses_nothing() {
    let site = Site::with_config(MODES[1]);
    site.write("a.tetris", TETRIS);
    assert_has(&site.run("submit --wait a.tetris").exits(3).stderr, "nothing was submitted");
    assert!(site.files("inbox").is_empty());
    assert_has(&site.run("submit a.tetris").exits(0).stderr, "no daemon");
    site.write("a.tetris", BAD_TETRIS);
    assert_has(&site.run("submit a.tetris").exits(3).stderr, "the inbox has a file named a.tetris");
    assert_eq!(site.contents("inbox"), [TETRIS]);
}

#[test]
fn it_goes_by_the_daemons_flags_and_overwrites_no_upload_in_a_queue() {
    let site = Site::with_config("watch.linger = '0s'");
    let daemon = site.start("watch --after archive").ready();
    site.write("inbox/a.tetris", "");
    site.write("a.tetris", TETRIS);
    let mut interrupted = site.start("submit a.tetris");
    interrupted.logs("waiting for the file of that name");
    interrupted.signal(Signal::INT);
    assert_eq!((interrupted.ends(), site.files("inbox")), (Some(130), vec!["a.tetris".into()]));

    let mut submit = site.start("-v submit --wait a.tetris");
    submit.logs("waiting for the file of that name");
    site.write("inbox/a.tetris", BAD_TETRIS);
    assert_eq!(submit.ends(), Some(0));
    daemon.makes("inbox/.failed/a.tetris");
    assert_has(&submit.log(), "/outbox/a.tetris.out\n");
}

#[test]
fn files_get_their_markers() {
    for marker in ["{name}.done", "{stem}.done"] {
        let site =
            Site::with_config(&queue_config("archive", &format!("input.marker = '{marker}'")));
        let daemon = site.watch();
        let own_marker = marker.replace("{name}", "b.tetris").replace("{stem}", "b");
        for (name, text) in
            [("a.tetris", TETRIS), ("a.blinds", BLINDS), ("b.tetris", TETRIS), (&own_marker, "sum")]
        {
            site.write(name, text);
        }
        site.run(&format!("submit --wait {own_marker} a.tetris b.tetris a.blinds")).exits(0);
        let own_marker = format!(".done/{own_marker}");
        let mut archived = [".done/a.blinds", ".done/a.tetris", ".done/b.tetris", &own_marker];
        archived.sort();
        daemon.leaves_in_inbox(&archived);
    }
}

#[test]
fn nothing_is_delivered_if_one_file_would_get_no_result() {
    let site = Site::with_config("");
    for name in
        ["good.tetris", "other/good.tetris", "a.part", ".hidden", "a.out", "inbox/there.tetris"]
    {
        site.write(name, TETRIS);
    }
    site.write("empty.tetris", "");
    tool(&mut site.shell("mkfifo fifo"));
    for (name, why) in [
        ("a.part", "temporary name"),
        (".hidden", "hidden"),
        ("a.out", "named like an answer"),
        ("empty.tetris", "it is empty"),
        ("fifo", "not a regular file"),
        ("other", "it is a folder"),
        ("missing", "No such file"),
        ("other/good.tetris", "the same name"),
        ("inbox/there.tetris", "in the inbox already"),
    ] {
        assert_has(&site.run(&format!("submit good.tetris {name}")).exits(2).stderr, why);
    }
    site.write("config.toml", "watch.history_size = 0");
    let _daemon = site.watch();
    assert_has(&site.run("submit --wait good.tetris").exits(2).stderr, "history_size");
    assert_eq!(site.files("inbox"), ["there.tetris"]);
}

#[test]
fn the_copy_is_no_more_readable_than_its_source_and_an_odd_name_is_printed_as_it_is() {
    let site = Site::with_config("");
    let _daemon = site.watch();
    for (name, mode) in [(&b"\xff \x1b.tetris"[..], 0o600), (b"a\\xfe.tetris", 0o644)] {
        let name = OsStr::from_bytes(name);
        site.write("source", TETRIS);
        site.set_mode("source", mode);
        site.rename("source", name);
        let printed = site.command("submit --wait").arg(name).output().unwrap().stdout;
        let result = OsStr::from_bytes(printed.strip_suffix(b"\n").unwrap());
        assert_eq!(fs::read_to_string(result).unwrap(), TETRIS_ANSWER);
        assert_eq!(site.path("inbox").join(name).metadata().unwrap().mode() & 0o777, mode);
    }
}

#[test]
#[ignore = "needs root"]
fn the_inboxs_group_does_not_get_what_was_for_the_sources() {
    let site = Site::with_config("").unprivileged();
    chown(site.path("inbox"), None, Some(2)).unwrap();
    site.set_mode("inbox", 0o2777);
    site.write("a.tetris", TETRIS);
    chown(site.path("a.tetris"), Some(65534), Some(1)).unwrap();
    site.set_mode("a.tetris", 0o640);
    site.run("submit a.tetris").exits(0);
    let read_by = |group: &str| {
        let script = format!("setpriv --reuid 5 --regid {group} --clear-groups cat inbox/a.tetris");
        site.shell(&script).output().unwrap().status.success()
    };
    assert_eq!(["1", "2"].map(read_by), [true, false]);
}

#[test]
fn the_wait_outlasts_a_restart_even_if_a_kept_result_is_right_already() {
    for mode in MODES {
        let site = Site::with_config(mode);
        let daemon = site.watch();
        site.write("a.tetris", TETRIS);
        site.run("submit --wait a.tetris").exits(0);
        site.run("pause").exits(0);
        let mut submit = site.start("submit --wait a.tetris");
        submit.logs("paused");
        // Suspended, so that a slow restart does not look like a stop.
        let suspended = Suspended::new(submit.pid());
        daemon.stop();
        let delivered = site.path("a.tetris").metadata().unwrap().modified().unwrap();
        wait_until("it is no recent file", || delivered.elapsed().unwrap().as_secs() > 3);
        let _daemon = site.watch();
        site.run("resume").exits(0);
        drop(suspended);
        assert_eq!(submit.ends(), Some(0), "{}", submit.log());
    }
}

#[test]
fn the_wait_ends_if_the_file_is_replaced_or_the_daemon_stops() {
    let site = Site::with_config("");
    let daemon = site.watch();
    site.write("a.tetris", TETRIS);
    for (code, why) in [(2, "replaced or removed"), (3, "waits for the next start")] {
        site.run("pause").exits(0);
        let mut submit = site.start("submit --wait a.tetris");
        submit.logs("paused");
        site.deliver("inbox/a.tetris", TETRIS);
        match code {
            2 => _ = site.run("resume").exits(0),
            _ => daemon.signal(Signal::KILL),
        }
        assert_eq!(submit.ends(), Some(code));
        assert_has(&submit.log(), why);
        assert!(!submit.log().contains(".out"));
    }
}

#[test]
fn a_program_sees_the_mtime_of_the_file_that_was_submitted() {
    for mode in MODES {
        let problem = "problems.dated.command = ['stat', '-c', '%Y', '{input}']";
        let site = Site::with_config(&format!("{problem}\n{mode}"));
        let daemon = site.watch();
        tool(&mut site.shell("echo >a.dated; echo >b.dated; touch -d @86400 *.dated"));
        let printed = site.run("submit --wait a.dated").exits(0).stdout;
        assert_eq!(printed_results(&printed), ["86400\n"]);
        site.run("submit b.dated").exits(0);
        daemon.gives("b.dated.out", "86400\n");
    }
}

#[test]
fn nothing_is_delivered_if_a_markers_name_would_be_too_long() {
    let site = Site::with_config("input.marker = '{name}.done'");
    let long = format!("{}.tetris", "n".repeat(247));
    site.make_folder("inbox");
    ["a.tetris", &long].iter().for_each(|name| site.write(name, TETRIS));
    assert_has(&site.run(&format!("submit a.tetris {long}")).exits(2).stderr, "too long");
    assert!(site.files("inbox").is_empty());
}

#[test]
fn with_no_daemon_it_replaces_nothing_in_an_inbox_that_a_flag_names() {
    let site = Site::with_config(&queue_config("archive", ""));
    site.write("inbox/a.tetris", BAD_TETRIS);
    site.write("a.tetris", TETRIS);
    site.run("submit --inbox inbox a.tetris").exits(3);
    assert_eq!(site.contents("inbox"), [BAD_TETRIS]);
}
