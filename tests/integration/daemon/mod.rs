//! `watch`: the main job, the lock, reloading, stopping, and `--once`.

mod many_files;
mod process;
mod reloading;
mod status;

use std::fs::{self, File};
use std::io::Write;

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn it_answers_what_is_there_and_what_is_dropped_and_logs_each_once() {
    let site = Site::new();
    site.write("inbox/there.tetris", TETRIS);
    site.write("inbox/README.md", FINGERS);
    let daemon = site.watch();
    daemon.gives("there.tetris.out", TETRIS_ANSWER);
    site.write("inbox/a/b/dropped.blinds", BLINDS);
    daemon.gives("a/b/dropped.blinds.out", BLINDS_ANSWER);
    site.write("inbox/README.md", "changed");
    daemon.settles();

    let log = daemon.stop();
    assert_has(
        &log,
        &format!(
            "inbox {}, outbox {}",
            site.path("inbox").display(),
            site.path("outbox").display()
        ),
    );
    for line in [
        "there.tetris: tetris: 1 1 1 1 1\n",
        "a/b/dropped.blinds: blinds: 1 1 2 1 1\n",
        "README.md: ignored",
    ] {
        assert_eq!(log.matches(line).count(), 1, "{line:?} in {log}");
    }
    assert_eq!(site.files("outbox"), ["a/b/dropped.blinds.out", "there.tetris.out"]);
}

#[test]
fn the_verdict_follows_the_input() {
    let site = Site::with_config("watch.settle = '100ms'");
    let daemon = site.watch();
    for (input, answer) in [
        (TETRIS, Some(TETRIS_ANSWER)),
        (BLINDS, Some(BLINDS_ANSWER)),
        (BAD_TETRIS, None),
        (TETRIS, Some(TETRIS_ANSWER)),
    ] {
        site.write("inbox/x.in", input);
        match answer {
            Some(answer) => daemon.gives("x.in.out", answer),
            None => daemon.makes("outbox/x.in.err"),
        }
        assert_ne!(site.exists("outbox/x.in.out"), site.exists("outbox/x.in.err"));
    }
}

#[test]
fn a_removed_result_comes_back_on_a_touch_or_a_start() {
    let site = Site::new();
    site.write("inbox/a.tetris", TETRIS);
    let take_result = |daemon: &Daemon| {
        daemon.gives("a.tetris.out", TETRIS_ANSWER);
        fs::remove_file(site.path("outbox/a.tetris.out")).unwrap();
    };
    let daemon = site.watch();
    take_result(&daemon);
    site.set_mode("inbox/a.tetris", 0o640);
    take_result(&daemon);
    daemon.stop();
    take_result(&site.watch());
}

#[test]
fn x_gives_way_while_x_in_is_there() {
    let site = Site::with_config("output.naming = 'out'\nwatch.settle = '100ms'");
    let daemon = site.watch();
    site.write("inbox/x", BLINDS);
    daemon.gives("x.out", BLINDS_ANSWER);
    site.write("inbox/x.in", TETRIS);
    daemon.makes("outbox/x.err");
    daemon.gives("x.out", TETRIS_ANSWER);
    site.rename("inbox/x.in", "inbox/y.in");
    daemon.gives("x.out", BLINDS_ANSWER);
}

#[test]
fn an_outbox_and_an_archive_inside_the_inbox_are_left_out() {
    let site = Site::with_config(
        "outbox = 'inbox/out'\n[input]\nafter = 'archive'\narchive = 'inbox/done'\n[watch]\nlinger = '0s'",
    );
    site.write("inbox/out/notes.tetris", TETRIS);
    site.write("inbox/a.tetris", TETRIS);
    site.run("watch --once").exits(0);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), ["done/a.tetris", "out/a.tetris.out", "out/notes.tetris"]);
}

#[test]
fn a_second_daemon_and_a_batch_are_refused_even_after_the_lock_was_removed() {
    let site = Site::new();
    let daemon = site.watch();
    wait_until("the state is removed", || {
        fs::remove_dir_all(site.path("outbox/.dropsolve")).is_ok()
    });
    let daemon = daemon.ready();
    assert_has(&site.run("watch").exits(2).stderr, "another daemon");
    assert_has(&site.run("batch").exits(2).stderr, "a daemon is running");
    site.write("other/a.tetris", TETRIS);
    site.run("batch other").exits(0);
    daemon.stop();
    site.run("batch").exits(0);
}

#[test]
fn a_reload_applies_new_settings_and_misses_nothing() {
    let site = Site::with_config("");
    site.write("inbox/kept.tetris", TETRIS);
    let daemon = site.watch();
    daemon.gives("kept.tetris.out", TETRIS_ANSWER);
    site.deliver("config.toml", "problems.tetris.separator = ','");
    for number in 0..200 {
        site.write(format!("inbox/{number}.fingers"), typed(number).0);
        if number % 40 == 0 {
            daemon.signal(Signal::HUP);
        }
    }
    daemon.gives("kept.tetris.out", "1,1,1,1,1\n");
    (0..200).for_each(|number| daemon.gives(format!("{number}.fingers.out"), &typed(number).1));
    site.run("watch").exits(2);

    site.deliver("config.toml", "outbox = 'second'");
    daemon.signal(Signal::HUP);
    daemon.makes("second/kept.tetris.out");
    daemon.until("the first outbox is free", || site.run("status --outbox outbox").code == Some(3));
}

#[test]
fn a_bad_config_on_reload_changes_nothing() {
    let site = Site::with_config("problems.tetris.separator = ','");
    let daemon = site.watch();
    for (config, complaint) in [
        ("thread = 1", "did you mean `threads`?"),
        ("outbox = 'no/such/share'", "cannot make the outbox"),
    ] {
        site.write("config.toml", config);
        daemon.signal(Signal::HUP);
        daemon.logs(complaint);
    }
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", "1,1,1,1,1\n");
}

/// A sparse file. The daemon hashes a kept input before its program runs, and this takes it hours.
fn drop_endless_file(site: &Site, name: &str) {
    site.write("inbox/.endless", "1 1\n");
    File::options()
        .append(true)
        .open(site.path("inbox/.endless"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    site.rename("inbox/.endless", format!("inbox/{name}"));
}

#[test]
fn large_files_hold_up_neither_a_small_one_nor_a_stop() {
    let site =
        Site::with_config("threads = 1\ninput.max_size = '2 TiB'\nproblems.own.command = ['cat']");
    let mut daemon = site.watch();
    drop_endless_file(&site, "1.own");
    daemon.holds("1.own", "running");
    drop_endless_file(&site, "2.own");
    daemon.holds("2.own", "queued");
    site.write("inbox/small.tetris", TETRIS);
    daemon.gives("small.tetris.out", TETRIS_ANSWER);
    daemon.signal(Signal::INT);
    assert_eq!(daemon.ends(), Some(0));
    assert_eq!(site.files("outbox"), ["small.tetris.out"]);
}

#[test]
fn once_does_what_it_can_and_names_the_rest() {
    let site =
        Site::with_config("input.after = 'archive'\n[watch]\nsettle = '200ms'\nlinger = '200ms'");
    site.write("inbox/no-line-end.fingers", "QAZ 1ws");
    site.write("inbox/bad.tetris", BAD_TETRIS);
    site.write("inbox/empty.tetris", "");
    let mut writer = File::create(site.path("inbox/open.tetris")).unwrap();
    writer.write_all(TETRIS.as_bytes()).unwrap();

    let log = site.run("watch --once").exits(1).stderr;
    assert_has(&log, "empty.tetris: left in the inbox: empty");
    assert_has(&log, "open.tetris: left in the inbox: open for writing");
    assert_eq!(site.files("outbox"), ["bad.tetris.err", "no-line-end.fingers.out"]);
    assert_eq!(
        site.files("inbox"),
        [".done/no-line-end.fingers", ".failed/bad.tetris", "empty.tetris", "open.tetris"]
    );
    site.run("watch --once").exits(0);
}

#[test]
fn results_are_as_readable_as_the_umask_allows() {
    let site = Site::new();
    site.write("inbox/a/b.tetris", TETRIS);
    let modes = tool(
        &mut site
            .shell("umask 027; $DROPSOLVE watch --once; stat -c %a outbox/a outbox/a/b.tetris.out"),
    );
    assert_eq!(modes, "750\n640\n");
}

#[test]
fn under_nohup_a_hang_up_does_not_stop_once() {
    let site = Site::with_config("watch.settle = '2s'");
    site.write("inbox/a.fingers", "QAZ");
    let mut daemon = Daemon::start(&site, site.shell("trap '' HUP; exec $DROPSOLVE watch --once"));
    daemon.logs("inbox ");
    daemon.signal(Signal::HUP);
    assert_eq!(daemon.ends(), Some(0));
    assert!(site.exists("outbox/a.fingers.out"));
}
