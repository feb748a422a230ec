//! Every delivery is a job: it is taken first, and its program runs once.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::*;

fn config(after: &str, linger: &str, more: &str) -> String {
    format!("{PATIENT}\ninput.after = '{after}'\nwatch.linger = '{linger}'\n{more}")
}

fn records(site: &Site) -> Vec<Value> {
    let lines = site.run("history --format json").exits(0).stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn until_jobs(daemon: &Daemon, count: usize) {
    daemon.until(&format!("{count} jobs wait"), || {
        let status = daemon.status();
        let waiting = status["waiting"].as_array().unwrap();
        waiting.iter().filter(|entry| entry["job"].is_string()).count() == count
    });
}

#[test]
fn files_under_one_name_are_jobs_of_their_own_while_the_first_still_runs() {
    for is_in_place in [false, true] {
        let site = Site::with_program("await go; cat", &config("archive", "1h", ""));
        let daemon = site.watch();
        let scans = ["first scan", "second", "the third scan"];
        for (index, scan) in scans.into_iter().enumerate() {
            match is_in_place {
                true => site.write("inbox/scan.own", scan),
                false => site.deliver("inbox/scan.own", scan),
            }
            until_jobs(&daemon, index + 1);
        }
        site.write("go", "");
        daemon.until("each has a result", || site.contents("outbox") == scans);

        site.set_program(&config("archive", "0s", ""));
        daemon.reload();
        daemon.leaves_in_inbox(&[".done/scan.1.own", ".done/scan.2.own", ".done/scan.own"]);
        assert_eq!(site.contents("inbox/.done"), scans);
        assert_eq!((site.runs().len(), records(&site).len()), (3, 3));
    }
}

#[test]
fn a_file_that_is_overwritten_while_it_settles_is_a_job_unless_its_upload_went_on() {
    for (next, deliveries) in [
        ("printf second > a.own", &["first\0", "second"][..]),
        ("printf second > .new; mv .new a.own", &["first\0", "second"]),
        ("printf more >> a.own", &["first\0more"]),
        ("printf ! | dd of=a.own bs=1 seek=5 conv=notrunc", &["first!"]),
        ("rm a.own; printf second > a.own", &["second"]),
        ("mv a.own b.own; printf second > a.own", &["first\0", "second"]),
    ] {
        let config = |settle| {
            format!("input.after = 'archive'\nwatch = {{ settle = '{settle}', linger = '0s' }}")
        };
        let site = Site::with_program("cat", &config("1h"));
        let daemon = site.watch();
        site.write("inbox/a.own", "first\0");
        daemon.holds("a.own", "settling");
        tool(&mut site.shell(&format!("cd inbox; {next}")));
        site.set_program(&config("100ms"));
        daemon.reload();
        daemon.until(&format!("the inbox is empty after {next}"), || {
            site.names("inbox") == [".done"]
        });
        assert_eq!(site.contents("inbox/.done"), deliveries, "{next}");
        assert_eq!(site.contents("outbox"), deliveries, "{next}");
    }
}

#[test]
fn a_job_goes_on_when_its_file_is_removed_or_renamed() {
    for (script, archived) in [("rm a.own", ".done/a.own"), ("mv a.own b.own", ".done/b.own")] {
        let site = Site::with_program("await go; cat", &config("archive", "1h", ""));
        let daemon = site.watch();
        site.deliver("inbox/a.own", "text");
        daemon.until("the program runs", || site.runs().len() == 1);
        tool(&mut site.shell(&format!("cd inbox; {script}")));
        site.set_program(&config("archive", "2s", ""));
        daemon.reload();
        site.write("go", "");
        daemon.leaves_in_inbox(&[archived]);
        assert_eq!(site.contents("inbox"), ["text"]);
        assert_eq!((site.contents("outbox"), site.runs().len()), (vec!["text".into()], 1));
    }
}

#[test]
fn a_file_that_is_given_the_right_extension_is_answered_as_that() {
    let site = Site::with_program("cat", &config("archive", "1h", ""));
    let daemon = site.watch();
    site.deliver("inbox/a.tetris", "no board");
    daemon.makes("outbox/a.tetris.err");
    site.rename("inbox/a.tetris", "inbox/a.own");
    daemon.gives("a.own.out", "no board");
    assert_eq!(site.files("outbox"), ["a.own.out"]);
}

#[test]
fn an_outcome_that_could_not_be_written_lasts_through_a_crash_and_a_new_config() {
    // One fits in the job's note, and one needs a file.
    for text in ["short".to_owned(), "long\n".repeat(10_000)] {
        let site = Site::with_program("cat", &config("delete", "0s", ""));
        site.write("outbox/a", "a file in the place of the result's folder");
        let mut daemon = site.watch();
        site.deliver("inbox/a/x.own", &text);
        daemon.reports("in the way");
        daemon.signal(Signal::KILL);
        daemon.ends();

        fs::remove_file(site.path("outbox/a")).unwrap();
        site.write("config.toml", queue_config("delete", "problems.own.command = ['false']"));
        site.run("watch --once").exits(0);
        assert!(site.read("outbox/a/x.own.out") == Some(text));
        assert_eq!((site.runs().len(), site.files("inbox").len()), (1, 0));
    }
}

#[test]
fn a_run_that_was_cut_short_is_repeated_under_the_same_id_and_has_one_record() {
    let script = r#"echo "$DROPSOLVE_JOB" >> ids; await go; cat"#;
    let site = Site::with_program(script, &config("archive", "0s", ""));
    let mut daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.until("the program runs", || site.lines("ids").len() == 1);
    daemon.signal(Signal::KILL);
    daemon.ends();

    let daemon = site.watch();
    daemon.until("it runs again", || site.lines("ids").len() == 2);
    assert!(has_ended(site.runs()[0]), "two runs of one job were alive");
    site.write("go", "");
    daemon.leaves_in_inbox(&[".done/a.own"]);
    let [record] = <[Value; 1]>::try_from(records(&site)).unwrap();
    assert_eq!(site.lines("ids"), [record["job"].as_str().unwrap(); 2]);
    assert_has(&site.run("history --format csv").stdout, &site.lines("ids")[0]);
}

#[test]
fn with_one_slot_results_and_records_keep_the_order_of_arrival() {
    let site = Site::with_program("cat", &config("delete", "0s", "problems.own.jobs = 1"));
    let daemon = site.watch();
    let names = Vec::from_iter((0..40).map(|index| format!("{}.own", index * 7 % 40)));
    for (index, name) in names.iter().enumerate() {
        site.deliver(format!("inbox/{name}"), "text\n".repeat(1 + index % 3 * 20_000));
    }
    daemon.leaves_in_inbox(&[]);
    assert_eq!(Vec::from_iter(records(&site).iter().map(|it| it["input"].clone())), names);
}

#[test]
fn under_replace_the_result_of_the_last_job_stays_even_if_an_earlier_one_is_slower() {
    let script = "read word; [ $word = new ] || await go; echo $word";
    let more = "threads = 2\noutput.existing = 'replace'";
    let site = Site::with_program(script, &config("archive", "0s", more));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "old\n");
    daemon.until("the program runs", || site.runs().len() == 1);
    site.deliver("inbox/a.own", "new\n");
    daemon.holds("a.own", "waits for that of an earlier job");
    site.write("go", "");
    daemon.leaves_in_inbox(&[".done/a.1.own", ".done/a.own"]);
    assert_eq!(site.contents("outbox"), ["new\n"]);
}

#[test]
fn an_input_with_an_empty_answer_is_archived_and_not_deleted() {
    let site = Site::with_program("grep keep || true", &config("delete", "0s", ""));
    site.write("inbox/answered.own", "keep\n");
    site.write("inbox/empty.own", "nothing\n");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".done/empty.own"]);
    assert_eq!(site.contents("outbox"), ["", "keep\n"]);
}

#[test]
fn an_input_with_a_long_blank_answer_is_archived_too() {
    let site = Site::with_program("cat", &config("delete", "0s", ""));
    site.write("inbox/blank.own", "\n".repeat(2 << 20));
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".done/blank.own"]);
}

#[test]
fn an_input_is_archived_and_not_deleted_if_nothing_shows_that_its_writer_has_finished() {
    let site = Site::with_config(&queue_config("delete", "")).unprivileged();
    // Only a file's owner can ask the kernel whether it has a writer.
    let is_anothers = rustix::process::geteuid().is_root();
    site.write("inbox/a.tetris", TETRIS);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox").len(), usize::from(is_anothers));
    assert_eq!(site.exists("inbox/.done/a.tetris"), is_anothers);
}

#[test]
fn a_folder_result_is_never_written_into_by_another_job() {
    let more = "problems.own.result = '{stem}'";
    let script = r#"cp "$1" "$2/copy""#;
    let site = Site::with_file_program("folder", script, &config("archive", "0s", more));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.makes("inbox/.done/a.own");
    site.deliver("inbox/a/b.tetris", TETRIS);
    daemon.holds("a/b.tetris", "in the way");
    assert_eq!(site.files("outbox"), ["a/copy"]);
    site.rename("outbox/a", "collected");
    daemon.gives("a/b.tetris.out", TETRIS_ANSWER);
}
