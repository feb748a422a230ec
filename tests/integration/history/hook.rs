//! `watch.on_result`

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::*;

const CURSOR: &str = "outbox/.dropsolve/history/hook-cursor";

/// The script has its record in `$record`, and `told` notes it.
fn site(script: &str, more: &str) -> Site {
    let site = Site::with_config(&format!("watch.on_result = ['sh', 'hook.sh']\n{more}"));
    let start = "record=$(cat); told() { printf '%s\\n' \"$record\" >> told; }";
    site.write("hook.sh", format!("{start}\n{script}\n"));
    site
}

fn told(site: &Site) -> Vec<String> {
    column(&json_lines(&site.read("told").unwrap_or_default()), "input")
}

/// Delivers files one after another, so that their records are in this order.
fn deliver(site: &Site, daemon: &Daemon, names: &[&str]) {
    for name in names {
        site.deliver(format!("inbox/{name}"), TETRIS);
        daemon.logs(&format!("{name}: tetris"));
    }
}

#[test]
fn it_gets_each_record_once_in_order_and_one_at_a_time_after_the_result() {
    let script = r#"mkdir running || touch overlap
        cat "$(printf %s "$record" | sed 's/.*"result":"\([^"]*\)".*/\1/')" >> results
        told; echo noise; rmdir running"#;
    let site = site(script, "watch.settle = '10ms'");
    (0..40).for_each(|number| site.write(format!("inbox/{number}.fingers"), typed(number).0));
    site.write("inbox/$(touch x) \"'.tetris", BAD_TETRIS);
    assert_eq!(site.run("--once").exits(1).stdout, "");
    site.run("--once").exits(1);
    let records = records(&site);
    assert_eq!((json_lines(&site.read("told").unwrap()), records.len()), (records.clone(), 41));
    let mut answers = column(&records, "answer");
    answers.retain(|answer| !answer.is_empty());
    assert_eq!(site.lines("results"), answers);
    assert!(!site.exists("overlap") && !site.exists("x"));
}

#[test]
fn a_new_hook_starts_at_new_records_and_one_that_returns_misses_none() {
    let site = site("told", "");
    let with_hook = site.read("config.toml").unwrap();
    site.write("config.toml", "");
    let daemon = site.watch();
    for (config, name) in [("", "before"), (&with_hook, "a"), ("", "b"), (&with_hook, "c")] {
        site.write("config.toml", config);
        daemon.reload();
        deliver(&site, &daemon, &[name]);
    }
    daemon.until("it has caught up", || told(&site).len() >= 3);
    assert_eq!(told(&site), ["a", "b", "c"]);
}

#[test]
fn one_that_hangs_holds_up_no_answer_and_is_told_again_after_a_stop_or_a_kill() {
    for signal in [Signal::TERM, Signal::KILL] {
        let script = "echo $$ > pid; if [ -e hang ]; then exec sleep 600; fi; told";
        let site = site(script, &queue_config("archive", "watch.on_result_timeout = '1h'"));
        site.write("hang", "");
        let mut daemon = site.watch();
        deliver(&site, &daemon, &["a", "b", "c"]);
        daemon.makes("inbox/.done/c");
        daemon.until("the status tells", || daemon.status()["hook"]["behind"] == 3);
        assert_has(&site.run("status").stdout, "hook: 3 records behind");
        daemon.until("it has started", || site.lines("pid").len() == 1);
        let hook = site.lines("pid")[0].parse().unwrap();
        daemon.signal(signal);
        daemon.ends();
        wait_until("the hook has ended", || has_ended(hook));
        fs::remove_file(site.path("hang")).unwrap();
        site.run("--once").exits(0);
        assert_eq!(told(&site), ["a", "b", "c"]);
    }
}

#[test]
fn a_start_that_cannot_read_the_history_keeps_the_hooks_place() {
    const HISTORY: &str = "outbox/.dropsolve/history";
    let site = site("[ ! -e down ] && told", "");
    site.write("down", "");
    let daemon = site.watch();
    deliver(&site, &daemon, &["a", "b"]);
    daemon.stop();
    fs::remove_file(site.path("down")).unwrap();
    site.rename(HISTORY, "aside");
    site.write(HISTORY, "in the way");
    let daemon = site.watch();
    deliver(&site, &daemon, &["c"]);
    let stopped = Suspended::new(daemon.pid());
    fs::remove_file(site.path(HISTORY)).unwrap();
    site.rename("aside", HISTORY);
    drop(stopped);
    daemon.until("it has caught up", || told(&site).last().is_some_and(|last| last == "c"));
    assert_eq!(told(&site), ["a", "b", "c"]);
    assert!(!daemon.stop().contains("has missed"));
}

#[test]
fn a_failure_is_named_and_nothing_is_lost_while_the_consumer_is_down() {
    let cases = [
        ("echo no route >&2; exit 7", "exited with status 7 (no route)"),
        ("exec sleep 600", "ran past its timeout"),
    ];
    for (failure, message) in cases {
        let script = format!("if [ -e down ]; then echo >> tries; {failure}; fi; told");
        let site = site(&script, "watch.on_result_timeout = '1s'");
        site.write("down", "");
        let daemon = site.watch();
        deliver(&site, &daemon, &["a", "b"]);
        daemon.reports(message);
        daemon.logs(&format!("a: cannot tell the hook: the program {message}"));
        daemon.until("it has been tried again", || site.lines("tries").len() >= 3);
        fs::remove_file(site.path("down")).unwrap();
        daemon.reload();
        daemon.until("it has caught up", || {
            daemon.status()["hook"] == json!({"behind": 0, "missed": 0})
        });
        daemon.recovers();
        assert_eq!(told(&site), ["a", "b"]);
    }
}

#[test]
fn a_record_that_it_refuses_is_named_and_holds_up_later_ones_also_through_a_restart() {
    let script = "case $record in *bad*) echo >> tries; [ -e mended ] || exit 1;; esac; told";
    let site = site(script, "");
    let daemon = site.watch();
    deliver(&site, &daemon, &["a", "bad", "b"]);
    daemon.until("it has refused five times", || site.lines("tries").len() >= 5);
    assert_eq!((told(&site), &daemon.status()["hook"]["behind"]), (vec!["a".into()], &json!(2)));
    assert_has(&site.run("status").stdout, "bad: cannot tell the hook");
    daemon.stop();
    site.write("mended", "");
    site.run("--once").exits(0);
    site.run("--once").exits(0);
    assert_eq!(told(&site), ["a", "bad", "b"]);
}

#[test]
fn no_record_is_lost_that_a_released_or_damaged_cursor_still_owes() {
    let lines = |numbers: &[u64]| numbers.iter().map(|number| format!("{number:020}\n")).collect();
    for (cursor, owed) in [
        (lines(&[3]), "de"),
        (lines(&[4, 2, 4]), "bcde"),
        (lines(&[5, 1]), "abcde"),
        (lines(&[u64::MAX]), "abcde"),
        ("4\n\0\0".to_owned(), "abcde"),
        (String::new(), "abcde"),
    ] {
        let site = site("told", "");
        let daemon = site.watch();
        deliver(&site, &daemon, &["a", "b", "c", "d", "e"]);
        daemon.until("it has caught up", || told(&site).len() == 5);
        daemon.stop();
        site.write("told", "");
        site.write(CURSOR, &cursor);
        site.run("--once").exits(0);
        assert_eq!(told(&site).concat(), owed, "{cursor:?}");
        assert_eq!(site.read(CURSOR), Some(lines(&[5])));
    }
}

#[test]
#[ignore = "needs root, perl and e2fsprogs"]
fn the_cursor_is_on_disk_before_the_first_record() {
    let site = site("told", "outbox = 'disk/outbox'");
    let disk = Disk::new(&site, "ext4", "disk");
    let daemon = site.watch();
    disk.cut_power();
    drop(daemon);
    disk.remount();
    // With no cursor, the next start would begin after whatever records had reached the disk.
    assert_eq!(site.read(format!("disk/{CURSOR}")).unwrap().trim().parse(), Ok(0));
}

#[test]
fn the_daemon_does_not_start_if_a_first_cursor_cannot_be_written() {
    let site = site("told", "").unprivileged();
    site.make_folder("outbox/.dropsolve/history");
    ["outbox", "outbox/.dropsolve"].iter().for_each(|folder| site.set_mode(folder, 0o777));
    site.set_mode("outbox/.dropsolve/history", 0o555);
    site.write("inbox/a.tetris", TETRIS);
    assert_has(&site.run("--once").exits(2).stderr, "cannot write the hook's cursor");
    assert_eq!(site.files("outbox"), [""; 0]);
}

#[test]
fn a_consumer_that_takes_every_other_call_gets_all_in_order() {
    let site = site("rmdir busy && exit 22; mkdir busy; told", "");
    (0..4).for_each(|number| site.write(format!("inbox/{number}.tetris"), TETRIS));
    site.run("--once").exits(0);
    assert_eq!((told(&site), told(&site).len()), (column(&records(&site), "input"), 4));
}

#[test]
fn an_input_stays_until_its_record_is_written_for_the_hook() {
    let site = site("told", &queue_config("delete", ""));
    site.write("outbox/.dropsolve/history", "in the way");
    let daemon = site.watch();
    deliver(&site, &daemon, &["a"]);
    daemon.holds("a", "cannot write the history");
    assert_has(&daemon.stop(), "1 of the records could not be written");
    fs::remove_file(site.path("outbox/.dropsolve/history")).unwrap();
    site.run("--once").exits(0);
    assert_eq!((told(&site), site.exists("inbox/a")), (vec!["a".into()], false));
}

#[test]
fn once_ends_with_status_2_if_it_fails_or_is_missing_and_the_next_run_tells_it() {
    for (command, message) in [("false", "status 1"), ("./missing", "No such file")] {
        let site = site("told", "");
        let working = site.read("config.toml").unwrap();
        site.write("config.toml", format!("watch.on_result = ['{command}']"));
        site.write("inbox/a.tetris", TETRIS);
        assert_has(&site.run("--once").exits(2).stderr, message);
        site.write("config.toml", working);
        site.run("--once").exits(0);
        assert_eq!(told(&site), ["a.tetris"]);
    }
}

#[test]
fn it_goes_on_through_deleted_files_and_warns_of_dropped_records() {
    let script = "while [ -e wait ]; do sleep 0.01; done; told";
    let site = site(script, "watch.history_size = '8 KiB'\nwatch.on_result_timeout = '1h'");
    process(&site, &[("a", TETRIS)]);
    segments(&site).iter().for_each(|path| fs::remove_file(path).unwrap());
    let daemon = site.watch();
    deliver(&site, &daemon, &["b"]);
    daemon.until("it is told", || daemon.status()["hook"]["behind"] == 0 && told(&site).len() == 2);
    fs::remove_dir_all(site.path("outbox/.dropsolve/history")).unwrap();
    deliver(&site, &daemon, &["c"]);
    daemon.until("it is told", || told(&site) == ["a", "b", "c"]);

    site.write("wait", "");
    (0..100).for_each(|number| site.deliver(format!("inbox/{number}.tetris"), TETRIS));
    daemon.until("all are answered", || daemon.status()["solved"] == 103);
    fs::remove_file(site.path("wait")).unwrap();
    daemon.until("it is through", || daemon.status()["hook"]["behind"] == 0);
    let missed = daemon.status()["hook"]["missed"].as_u64().unwrap() as usize;
    assert_eq!(told(&site).len() + missed, 103);
    assert_has(&daemon.stop(), "the hook has missed");
}

#[test]
fn mistakes_in_its_settings_are_named() {
    let cases = [
        ("on_result = ['cat']\nhistory_size = 0", 2, "`history_size` cannot be 0"),
        ("on_result = ['']", 2, "expected a program and its arguments"),
        ("on_result = ['cat > x']", 0, "give each argument as a string of its own"),
        ("history_size = 64", 0, "only a few records"),
        ("history_size = -1", 2, "expected 0, or a size"),
    ];
    for (keys, code, message) in cases {
        let site = Site::with_config(&format!("[watch]\n{keys}"));
        assert_has(&site.run("config").exits(code).stderr, message);
    }
}
