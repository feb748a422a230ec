//! More files than the daemon works on at a time.

use std::collections::BTreeSet;
use std::fs;

use crate::harness::*;

/// Writes typing texts that each have their own answer.
fn write_texts(site: &Site, folder: &str, count: usize) {
    (0..count).for_each(|number| site.write(format!("{folder}/{number}.fingers"), typed(number).0));
}

#[track_caller]
fn assert_answered(daemon: &Daemon, folder: &str, count: usize) {
    for number in 0..count {
        daemon.gives(format!("{folder}/{number}.fingers.out"), &typed(number).1);
    }
}

#[test]
fn a_new_file_and_a_new_folder_pass_a_burst() {
    const FILES: usize = 6000;
    let site = Site::with_config("threads = 1\noutput.sync = false");
    write_texts(&site, "staged", FILES);
    let daemon = site.watch();
    site.rename("staged", "inbox/burst");
    daemon.until("the burst is under way", || daemon.log().matches("burst/").count() > 300);
    let suspended = Suspended::new(daemon.pid());
    let done_at_drop = site.names("outbox/burst").len();
    site.deliver("inbox/new.tetris", TETRIS);
    drop(suspended);
    daemon.gives("new.tetris.out", TETRIS_ANSWER);
    site.write("inbox/folder/later.tetris", TETRIS);
    daemon.gives("folder/later.tetris.out", TETRIS_ANSWER);
    // In steps, since a busy machine may need longer than one deadline for them all.
    for done in (0..=FILES).step_by(500) {
        daemon.until("the burst goes on", || daemon.log().matches("burst/").count() >= done);
    }
    assert_answered(&daemon, "burst", FILES);
    let log = daemon.stop();
    let done_at_answer = log.split_once("new.tetris: ").unwrap().0.matches("burst/").count();
    // Over 4,000 tasks of the burst were queued.
    assert!(done_at_answer < done_at_drop + 3000, "{done_at_drop}, then {done_at_answer}");
    assert_eq!(log.matches("burst/").count(), FILES);
}

#[test]
fn no_result_follows_a_folder_that_a_consumer_has_taken() {
    const FILES: usize = 3000;
    let site = Site::with_config("threads = 1\noutput.sync = false");
    write_texts(&site, "staged", FILES);
    let daemon = site.watch();
    site.rename("staged", "inbox/a");
    daemon.until("the burst is under way", || site.names("outbox/a").len() > 100);
    let suspended = Suspended::new(daemon.pid());
    site.rename("outbox/a", "taken");
    let taken = site.names("taken").len();
    drop(suspended);
    daemon.until("all are answered", || daemon.status()["solved"] == FILES);
    // Each of the two pools may have been about to write one.
    assert!(site.names("taken").len() <= taken + 2, "{taken}, then {}", site.names("taken").len());
    // A result that was renamed just as its folder was taken is written again.
    let mut results = [site.names("taken"), site.names("outbox/a")].concat();
    assert!(results.len() <= FILES + 2);
    results.retain(|name| !name.starts_with('.'));
    assert_eq!(BTreeSet::from_iter(results).len(), FILES);
}

#[test]
fn a_reload_brings_back_lost_results_and_counts_nothing_again() {
    const FILES: usize = 1500;
    let site = Site::with_config("output.sync = false");
    write_texts(&site, "inbox/kept", FILES);
    let daemon = site.watch();
    let counts = || site.run("status --json").counts(["solved", "waiting_count"]);
    daemon.until("all are counted", || counts() == [FILES as u64, 0]);
    fs::remove_dir_all(site.path("outbox/kept")).unwrap();
    daemon.reload();
    assert_answered(&daemon, "kept", FILES);
    site.deliver("inbox/new.tetris", TETRIS);
    daemon.until("one more is counted", || counts() == [FILES as u64 + 1, 0]);
}

#[test]
fn files_that_share_an_error_go_on_in_each_folder_where_it_ends() {
    let site = Site::with_config("output.sync = false");
    let daemon = site.watch();
    for (folder, count) in [("a", 1500), ("b", 300)] {
        site.write(format!("outbox/{folder}"), "in the way");
        write_texts(&site, "staged", count);
        site.rename("staged", format!("inbox/{folder}"));
    }
    daemon.reports("in the way");
    let waiting = || daemon.status()["waiting_count"].clone();
    daemon.until("all wait", || waiting() == 1800);
    site.deliver("inbox/other.tetris", TETRIS);
    daemon.gives("other.tetris.out", TETRIS_ANSWER);

    fs::remove_file(site.path("outbox/b")).unwrap();
    assert_answered(&daemon, "b", 300);
    daemon.until("the rest wait", || waiting() == 1500);
    fs::remove_file(site.path("outbox/a")).unwrap();
    assert_answered(&daemon, "a", 1500);
    daemon.recovers();
    assert_eq!(daemon.stop().matches("WARN").count(), 1);
}

#[test]
fn a_burst_of_renames_is_archived_whole() {
    const FILES: usize = 1000;
    let site = Site::with_config(&queue_config("archive", ""));
    write_texts(&site, "staged", FILES);
    let daemon = site.watch();
    let suspended = Suspended::new(daemon.pid());
    for name in site.files("staged") {
        site.rename(format!("staged/{name}"), format!("inbox/{name}"));
    }
    drop(suspended);
    daemon.until("all have left", || site.names("inbox") == [".done"]);
    assert_answered(&daemon, ".", FILES);
    assert_eq!(site.files("inbox/.done").len(), FILES);
}

#[test]
fn each_file_of_a_burst_has_only_its_latest_result() {
    const FILES: usize = 150;
    let site = Site::with_config("output.sync = false");
    let inputs = || (0..FILES).map(|number| format!("{number}.tetris"));
    inputs().for_each(|name| site.write(format!("outbox/{name}.err"), "an earlier failure"));
    let daemon = site.watch();
    for (content, ending) in [(TETRIS, "out"), (BAD_TETRIS, "err"), (TETRIS, "out")] {
        inputs().for_each(|name| site.deliver(format!("inbox/{name}"), content));
        let mut expected = Vec::from_iter(inputs().map(|name| format!("{name}.{ending}")));
        expected.sort();
        daemon.until("each has one result", || site.files("outbox") == expected);
    }
}
