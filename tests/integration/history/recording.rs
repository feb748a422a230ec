//! What a record holds, and which results get one.

use std::fs;
use std::io::Write;

use serde_json::json;

use super::*;

#[test]
fn a_record_tells_the_whole_life_of_an_answer_and_of_a_failure() {
    let site = Site::with_config(&queue_config("archive", "output.format = 'json'"));
    process(&site, &[("a/x.tetris", TETRIS)]);
    process(&site, &[("bad.tetris", BAD_TETRIS)]);
    let [mut solved, failed] = <[Value; 2]>::try_from(records(&site)).unwrap();
    let fields = solved.as_object_mut().unwrap();
    let time = humantime::parse_rfc3339(fields.remove("time").unwrap().as_str().unwrap());
    assert!(time.unwrap().elapsed().unwrap() < 10 * DEADLINE);
    assert_ne!(fields.remove("job").unwrap(), failed["job"]);
    assert!(fields.remove("seconds").unwrap().as_f64().unwrap() > 0.0);
    let expected = json!({
        "input": "a/x.tetris", "problem": "tetris", "outcome": "solved", "bytes": TETRIS.len(),
        "attempts": 1, "result": full_path(&site, "outbox/a/x.tetris.out.json"),
        "result_bytes": site.read("outbox/a/x.tetris.out.json").unwrap().len(),
        "moved_to": full_path(&site, "inbox/.done/a/x.tetris"),
        "answer": "1 1 1 1 1", "counts": {"O": 1, "I": 1, "T": 1, "L": 1, "Z": 1},
    });
    assert_eq!(solved, expected);
    let result = json_lines(&site.read("outbox/bad.tetris.err.json").unwrap());
    assert_eq!((&failed["outcome"], &failed["error"]), (&json!("failed"), &result[0]["error"]));
    assert_eq!(failed["moved_to"], full_path(&site, "inbox/.failed/bad.tetris"));
}

#[test]
fn a_programs_record_has_its_attempts_and_messages_but_not_its_answer() {
    let script = "echo \"try $DROPSOLVE_ATTEMPT\" >&2; [ $DROPSOLVE_ATTEMPT = 3 ] && echo secret";
    let site = Site::with_config(&format!(
        "[problems.own]\ncommand = ['sh', '-c', '{script}']\nretries = 2\nretry_delay = '1ms'"
    ));
    process(&site, &[("a.own", "x\n")]);
    let record = &records(&site)[0];
    assert_eq!((&record["attempts"], &record["stderr"]), (&json!(3), &json!("try 3")));
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "secret\n");
    assert!(!fs::read_to_string(&segments(&site)[0]).unwrap().contains("secret"));
}

#[test]
fn a_programs_failure_has_its_cause_in_the_record_and_in_the_result() {
    let site = Site::with_config(
        "output.format = 'json'\nwatch.settle = '10ms'\n\
         problems.own = { command = ['sh'], timeout = '30s', max_output = 100 }\n\
         problems.slow = { command = ['sleep', '600'], timeout = '50ms' }\n\
         problems.file = { command = ['true', '{output}'], output = 'file' }",
    );
    let cases = [
        ("exit.own", "echo one >&2; echo two >&2; exit 3\n", "exit"),
        ("flood.own", "yes\n", "output"),
        ("none.file", "x\n", "output"),
        ("signal.own", "kill -USR1 $$\n", "signal"),
        ("timeout.slow", "x\n", "timeout"),
    ];
    process(&site, &cases.map(|(name, script, _)| (name, script)));
    let records = records(&site);
    for (name, _, cause) in cases {
        let record = records.iter().find(|record| record["input"] == name).unwrap();
        let result = json_lines(&site.read(format!("outbox/{name}.err.json")).unwrap());
        assert_eq!(
            (&record["error"]["cause"], &record["error"]),
            (&json!(cause), &result[0]["error"])
        );
    }
    assert!(column(&records, "stderr").contains(&"one\ntwo".into()));
}

#[test]
fn each_delivery_of_a_name_has_a_record_even_with_the_same_bytes() {
    for after in ["archive", "delete"] {
        let site = Site::with_config(&queue_config(after, ""));
        process(&site, &[("orders.fingers", FINGERS)]);
        process(&site, &[("orders.fingers", FINGERS)]);
        let daemon = site.watch();
        for count in 1..=2 {
            site.deliver("inbox/orders.fingers", FINGERS);
            daemon.until("it has left", || {
                let status = daemon.status();
                status["solved"] == count && status["waiting_count"] == 0
            });
        }
        daemon.stop();
        let moved_to = |number| match after {
            "archive" => full_path(&site, &format!("inbox/.done/orders{number}.fingers")),
            _ => String::new(),
        };
        assert_eq!(column(&records(&site), "moved_to"), ["", ".1", ".2", ".3"].map(moved_to));
    }
}

#[test]
fn an_unchanged_result_is_no_new_record_at_a_restart_or_a_reload() {
    let program = "problems.own.command = ['cat']\nwatch.settle = '10ms'\n";
    for config in ["", "output.sync = false", "input.after = 'archive'\nwatch.linger = '1h'"] {
        let site = Site::with_config(&format!("{program}{config}"));
        let inputs = [("a.tetris", TETRIS), ("b/c.own", "x\n"), ("d.tetris", BAD_TETRIS)];
        inputs.iter().for_each(|(name, content)| site.write(format!("inbox/{name}"), content));
        for _ in 0..2 {
            let daemon = site.watch();
            // A job counts once, in the daemon that published its result.
            let has_done_all = || {
                let status = daemon.status();
                (status["solved"] == 2 && status["failed"] == 1)
                    || status["waiting"].to_string().matches("and lingering").count() >= 3
            };
            daemon.until("all have results", has_done_all);
            site.set_mode("inbox/a.tetris", 0o640);
            daemon.reload();
            daemon.settles();
            daemon.stop();
        }
        let mut names = sorted(column(&records(&site), "input"));
        names.retain(|name| name != "marker.tetris");
        assert_eq!(names, inputs.map(|(name, _)| name), "{config}");

        // They leave at last, and their first records say where to.
        site.write("config.toml", queue_config("archive", "problems.own.command = ['cat']"));
        process(&site, &[]);
        let mut records = records(&site);
        records.retain(|record| record["input"] != "marker.tetris");
        assert_eq!(records.len(), 3, "{config}");
        assert!(records.iter().all(|record| record["moved_to"].is_string()));
    }
}

#[test]
fn a_lingering_input_whose_times_are_set_has_one_record() {
    let site = Site::with_config("input.after = 'archive'\nwatch.linger = '1h'");
    let daemon = site.watch();
    site.deliver("inbox/a.tetris", TETRIS);
    daemon.holds("a.tetris", "lingering");
    tool(&mut site.shell("touch -d 2020-01-01 inbox/a.tetris"));
    daemon.stop();
    site.write("config.toml", queue_config("archive", ""));
    process(&site, &[]);
    assert_eq!(column(&records(&site), "moved_to"), [full_path(&site, "inbox/.done/a.tetris")]);
}

#[test]
fn a_changed_result_is_a_new_record_and_a_batchs_result_is_none() {
    let site = Site::new();
    site.write("inbox/a.fingers", FINGERS);
    site.run("batch").exits(0);
    process(&site, &[]);
    assert_eq!(records(&site).len(), 0);
    process(&site, &[("a.fingers", &typed(1).0)]);
    site.write("config.toml", "problems.fingers.separator = ','");
    process(&site, &[]);
    assert_eq!(column(&records(&site), "answer"), ["0 1 1 0 0 0 0 0", "0,1,1,0,0,0,0,0"]);
}

#[test]
fn the_oldest_records_are_dropped_to_stay_within_the_size() {
    let site = Site::with_config(&queue_config("archive", "watch.history_size = '20 KiB'"));
    for round in 0..3 {
        (0..100).for_each(|n| site.write(format!("inbox/{round}-{n}.fingers"), FINGERS));
        process(&site, &[]);
        process(&site, &[("last.fingers", FINGERS)]);
        let size: u64 = segments(&site).iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!((15 << 10..=20 << 10).contains(&size), "{size}");
        let names = column(&records(&site), "input");
        let (last, others) = names.split_last().unwrap();
        assert_eq!(last, "last.fingers");
        assert!(others.iter().all(|name| name.starts_with(&format!("{round}-"))), "{names:?}");
    }
}

#[test]
fn a_move_is_found_many_segments_after_its_record() {
    let site = Site::with_config("watch.history_size = '100 KiB'");
    (0..100).for_each(|number| site.write(format!("inbox/{number}.fingers"), FINGERS));
    process(&site, &[]);
    site.write("config.toml", queue_config("archive", "watch.history_size = '100 KiB'"));
    process(&site, &[]);
    assert!(segments(&site).len() > 4);
    let records = records(&site);
    let archived = |name: String| full_path(&site, &format!("inbox/.done/{name}"));
    let expected: Vec<_> = column(&records, "input").into_iter().map(archived).collect();
    assert_eq!((records.len(), column(&records, "moved_to")), (100, expected));
}

#[test]
fn size_zero_switches_it_off() {
    let site = Site::with_config(&queue_config("archive", "watch.history_size = 0"));
    process(&site, &[("a.tetris", TETRIS)]);
    assert!(site.exists("inbox/.done/a.tetris") && !site.exists("outbox/.dropsolve/history"));
    assert_has(&site.run("history").exits(0).stderr, "no records");
    site.write("again.toml", site.run("config").exits(0).stdout);
    assert_has(&site.run("config --config again.toml").exits(0).stdout, "history_size = \"0 B\"");
}

#[test]
fn damage_costs_only_the_damaged_lines_with_or_without_a_restart() {
    type Damage = fn(&Site);
    fn append(site: &Site, bytes: &[u8]) {
        let mut file = fs::File::options().append(true).open(segments(site).pop().unwrap());
        file.as_mut().unwrap().write_all(bytes).unwrap();
    }
    let cases: [(Damage, &[&str]); 6] = [
        (|site| append(site, br#"{"event":"result","number":2,"file":1,"birth":1,"ti"#), &["a"]),
        (|site| append(site, &[b"\xff\n{}\n[\n".as_slice(), &[0; 3 << 20]].concat()), &["a"]),
        (
            |site| {
                append(site, b"{");
                site.make_folder("outbox/.dropsolve/history/00000002.jsonl");
            },
            &["a"],
        ),
        (|site| fs::write(&segments(site)[0], "").unwrap(), &[]),
        (|site| fs::remove_file(&segments(site)[0]).unwrap(), &[]),
        (|site| fs::remove_dir_all(site.path("outbox/.dropsolve/history")).unwrap(), &[]),
    ];
    for ((damage, left), restarts) in cases.iter().flat_map(|case| [(case, true), (case, false)]) {
        let site = Site::new();
        let mut daemon = site.watch();
        site.deliver("inbox/a", TETRIS);
        daemon.logs("a: tetris");
        damage(&site);
        if restarts {
            daemon.stop();
            daemon = site.watch();
        }
        for name in ["b", "c"] {
            site.deliver(format!("inbox/{name}"), TETRIS);
            daemon.logs(&format!("{name}: tetris"));
        }
        assert!(!daemon.stop().contains("WARN"));
        assert_eq!(column(&records(&site), "input"), [left, &["b", "c"][..]].concat());
    }
}

#[test]
fn a_history_that_cannot_be_written_holds_up_no_result_and_catches_up() {
    let site = Site::with_config(&queue_config("archive", ""));
    site.write("outbox/.dropsolve/history", "in the way");
    let daemon = site.watch();
    site.deliver("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.holds("a.tetris", "cannot write the history");
    assert!(!site.exists("inbox/.done/a.tetris"), "its job was forgotten without a record");
    fs::remove_file(site.path("outbox/.dropsolve/history")).unwrap();
    daemon.leaves_in_inbox(&[".done/a.tetris"]);
    daemon.recovers();
    assert_eq!(column(&records(&site), "moved_to"), [full_path(&site, "inbox/.done/a.tetris")]);
}

#[test]
fn records_that_do_not_fit_while_it_cannot_be_written_get_one_warning() {
    let site = Site::with_config("watch.history_size = '64KiB'");
    site.write("outbox/.dropsolve/history", "in the way");
    let daemon = site.watch();
    (0..400).for_each(|number| site.deliver(format!("inbox/{number}.tetris"), TETRIS));
    daemon.until("all are answered", || daemon.status()["solved"] == 400);
    ["a", "b"].iter().for_each(|name| site.deliver(format!("inbox/{name}.tetris"), TETRIS));
    daemon.until("these are too", || daemon.status()["solved"] == 402);
    assert_eq!(daemon.stop().matches("fill `watch.history_size`").count(), 1);
}

#[test]
fn an_idle_daemon_writes_no_history() {
    let site = Site::with_config("watch.rescan = '10ms'\nwatch.on_result = ['true']");
    process(&site, &[("a.tetris", TETRIS)]);
    let state = || {
        let files = site.names("outbox/.dropsolve/history").into_iter();
        let path = |name| site.path("outbox/.dropsolve/history").join(name);
        Vec::from_iter(files.map(|name| path(name).metadata().unwrap().modified().unwrap()))
    };
    let before = state();
    let daemon = site.watch();
    daemon.until("some time has passed", || daemon.status()["uptime_seconds"].as_u64() > Some(1));
    daemon.stop();
    assert_eq!((state(), before.len()), (before, 2));
}

#[test]
#[ignore = "needs root"]
fn a_move_to_another_disk_is_recorded() {
    let site = Site::with_config(&queue_config("archive", "input.archive = 'disk'"));
    let _mount = Mount::tmpfs(&site, "8m", "disk");
    site.write("disk/a.tetris", "an earlier one");
    process(&site, &[("a.tetris", TETRIS), ("b/c.tetris", TETRIS)]);
    let expected = ["disk/a.1.tetris", "disk/b/c.tetris"].map(|path| full_path(&site, path));
    assert_eq!(sorted(column(&records(&site), "moved_to")), expected);
}
