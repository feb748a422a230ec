//! `input.marker`: a file waits until another says that it is complete.

use std::fs::File;
use std::io::Write;

use crate::harness::*;

const BY_NAME: &str = "input.marker = '{name}.done'";
const BY_STEM: &str = "input.marker = '{stem}.ready'";

/// Returns once the daemon has dealt with all before now. `Daemon::settles` writes no marker.
fn catch_up(site: &Site, daemon: &Daemon, marker: &str) {
    site.write("inbox/probe.tetris", TETRIS);
    site.write(format!("inbox/{marker}"), "");
    daemon.makes("outbox/probe.tetris.out");
}

#[test]
fn a_file_waits_for_its_marker_which_the_status_names() {
    for events in [true, false] {
        let config = format!("{BY_NAME}\nwatch.settle = '100ms'\nwatch.events = {events}");
        let site = Site::with_config(&config);
        let daemon = site.watch();
        site.deliver("inbox/sub/a.tetris", TETRIS);
        site.write("inbox/a.tetris.done", "");
        daemon.holds("sub/a.tetris", "a.tetris.done");
        assert_has(&site.run("status").stdout, "a.tetris.done");
        catch_up(&site, &daemon, "probe.tetris.done");
        assert_eq!(site.files("outbox"), ["probe.tetris.out"]);
        site.write("inbox/sub/a.tetris.done", "");
        daemon.gives("sub/a.tetris.out", TETRIS_ANSWER);
    }
}

#[test]
fn with_its_marker_a_file_is_taken_at_once_even_if_empty_or_bad() {
    let site = Site::with_program(
        "wc -c",
        &format!("{BY_NAME}\nwatch = {{ settle = '1h', rescan = '1h' }}"),
    );
    let daemon = site.watch();
    for (name, content) in [("full.own", "text"), ("empty.own", ""), ("bad.tetris", BAD_TETRIS)] {
        site.write(format!("inbox/{name}"), content);
        daemon.holds(name, ".done");
        site.write(format!("inbox/{name}.done"), "");
    }
    daemon.gives("full.own.out", "4\n");
    daemon.gives("empty.own.out", "0\n");
    daemon.makes("outbox/bad.tetris.err");
}

#[test]
fn a_file_that_is_open_for_writing_still_waits() {
    let site = Site::with_program("cat", &format!("{BY_NAME}\n{PATIENT}"));
    let daemon = site.watch();
    let mut file = File::create(site.path("inbox/a.own")).unwrap();
    file.write_all(b"half").unwrap();
    site.write("inbox/a.own.done", "");
    daemon.holds("a.own", "writing");
    catch_up(&site, &daemon, "probe.tetris.done");
    file.write_all(b" and half").unwrap();
    drop(file);
    daemon.gives("a.own.out", "half and half");
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn a_marker_is_never_an_input_and_may_come_first() {
    let site = Site::with_program(
        "cat",
        &queue_config("delete", &format!("{BY_NAME}\nproblems.own.paths = ['a*']")),
    );
    let daemon = site.watch();
    site.deliver("inbox/a.csv.done", "checksum");
    site.deliver("inbox/a.csv.done.done", "");
    catch_up(&site, &daemon, "probe.tetris.done");
    assert!(site.exists("inbox/a.csv.done"));
    site.deliver("inbox/a.csv", "rows");
    daemon.gives("a.csv.out", "rows");
    daemon.removes("inbox/a.csv.done");
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn an_empty_marker_is_deleted_and_one_with_content_follows_its_file() {
    for (after, left) in [
        ("archive", &[".done/a.tetris", ".done/b.tetris", ".done/b.tetris.done"][..]),
        ("delete", &[]),
    ] {
        let site = Site::with_config(&queue_config(after, BY_NAME));
        for (name, content, marker) in [
            ("a", TETRIS, ""),
            ("b", TETRIS, "checksum"),
            ("c", BAD_TETRIS, ""),
            ("d", BAD_TETRIS, "checksum"),
        ] {
            site.write(format!("inbox/{name}.tetris"), content);
            site.write(format!("inbox/{name}.tetris.done"), marker);
        }
        site.run("watch --once").exits(1);
        let failed = [".failed/c.tetris", ".failed/d.tetris", ".failed/d.tetris.done"];
        assert_eq!(site.files("inbox"), [left, &failed].concat());
        assert_eq!(site.files("outbox").len(), 4);
    }
}

#[test]
fn under_keep_the_marker_stays() {
    let site = Site::with_config(&queue_config("keep", BY_NAME));
    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/a.tetris.done", "");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), ["a.tetris", "a.tetris.done"]);
    assert_eq!(site.files("outbox"), ["a.tetris.out"]);
}

#[test]
fn the_next_delivery_waits_for_a_marker_of_its_own() {
    let site = Site::with_program("cat", &queue_config("archive", BY_NAME));
    let daemon = site.watch();
    for (day, result) in [("monday", "a.own.out"), ("tuesday", "a.own.1.out")] {
        site.deliver("inbox/a.own", day);
        daemon.holds("a.own", "a.own.done");
        assert!(!site.exists(format!("outbox/{result}")));
        site.write("inbox/a.own.done", "");
        daemon.gives(result, day);
        daemon.removes("inbox/a.own.done");
        daemon.removes("inbox/a.own");
        daemon.until("nothing waits", || daemon.status()["waiting_count"] == 0);
    }
}

#[test]
fn a_shared_marker_serves_all_its_files_before_it_leaves() {
    let config = queue_config("delete", &format!("{BY_STEM}\nproblems.own.timeout = '1h'"));
    let site = Site::with_program("await go; cat", &config);
    let daemon = site.watch();
    site.deliver("inbox/a.own", "slow");
    site.deliver("inbox/a.tetris", TETRIS);
    daemon.holds("a.tetris", "a.ready");
    site.write("inbox/a.ready", "");
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.until("the program runs", || site.runs().len() == 1);
    daemon.removes("inbox/a.ready");
    site.write("go", "");
    daemon.gives("a.own.out", "slow");
    daemon.until("the inbox is empty", || site.files("inbox").is_empty());
}

#[test]
fn a_marker_may_have_a_prefix_or_a_name_that_is_ignored() {
    for (template, marker) in [("ok-{stem}", "ok-a"), ("{name}.tmp", "a.tetris.tmp")] {
        let config =
            format!("input.marker = '{template}'\ninput.only = ['*.tetris']\nwatch.rescan = '1h'");
        let site = Site::with_config(&queue_config("delete", &config));
        let daemon = site.watch();
        site.deliver("inbox/a.tetris", TETRIS);
        daemon.holds("a.tetris", marker);
        site.write(format!("inbox/{marker}"), "");
        daemon.gives("a.tetris.out", TETRIS_ANSWER);
        daemon.until("the inbox is empty", || site.files("inbox").is_empty());
    }
}

#[test]
fn once_names_and_leaves_a_file_without_its_marker() {
    let site = Site::with_config(&queue_config("delete", BY_NAME));
    site.write("inbox/a.tetris", TETRIS);
    assert_has(&site.run("watch --once").exits(0).stderr, "a.tetris.done");
    assert_eq!(site.files("inbox"), ["a.tetris"]);
    assert_eq!(site.files("outbox"), [""; 0]);
}

#[test]
fn batch_takes_no_marker_for_an_input_and_asks_for_one_only_in_the_inbox() {
    let site = Site::with_config(&queue_config("delete", BY_NAME));
    site.write("inbox/marked.tetris", TETRIS);
    site.write("inbox/marked.tetris.done", "checksum");
    site.write("inbox/unmarked.tetris", TETRIS);
    site.run("batch").exits(0);
    assert_eq!(site.files("outbox"), ["marked.tetris.out"]);
    assert_eq!(site.files("inbox").len(), 3);

    site.rename("inbox", "tree");
    site.run("batch tree --out results").exits(0);
    assert_eq!(site.files("results"), ["marked.tetris.out", "unmarked.tetris.out"]);
}

#[test]
fn a_bad_template_is_refused() {
    for template in ["done", "{name}", "sub/{name}.done", "{nmae}.done"] {
        let site = Site::with_config(&format!("input.marker = '{template}'"));
        assert_has(&site.run("config").exits(2).stderr, "marker");
    }
}
