//! What the log and the status tell of a program's result.

use crate::harness::*;

const SECRET: &str = "confidential";

/// A site for each kind of output. The result holds the input's bytes.
fn sites() -> [Site; 3] {
    let config = format!("{PATIENT}\nproblems.own.result = '{{stem}}.result'");
    [
        Site::with_program("cat", &config),
        Site::with_file_program("file", r#"tee "$2" < "$1""#, &config),
        Site::with_file_program("folder", r#"tee "$2/copy" < "$1""#, &config),
    ]
}

#[track_caller]
fn assert_names_the_result(log: &str) {
    assert_has(log, "sub/a.own: own: ");
    let line = log.lines().find(|line| line.contains("sub/a.own: own: ")).unwrap();
    let (_, time) = line.split_once("a.result, 12 B in ").unwrap_or_else(|| panic!("{line}"));
    assert!(time.starts_with(|first: char| first.is_ascii_digit()), "{line}");
}

#[test]
fn the_daemon_logs_name_size_and_time_but_no_bytes() {
    for site in sites() {
        let daemon = site.start("watch -vv").ready();
        site.deliver("inbox/sub/a.own", SECRET);
        daemon.until("it is counted", || daemon.status()["solved"] == 1);
        let status = daemon.status().to_string() + &site.run("status").stdout;
        let log = daemon.stop();
        assert_names_the_result(&log);
        assert!(!log.contains(SECRET) && !status.contains(SECRET), "{log}\n{status}");
    }
}

#[test]
fn batch_logs_name_size_and_time() {
    for site in sites() {
        site.write("inbox/sub/a.own", SECRET);
        assert_names_the_result(&site.run("batch -v").exits(0).stderr);
    }
}

#[test]
fn batch_prints_no_bytes_even_of_a_changed_result() {
    for site in sites() {
        for (round, flags) in ["", "--dry-run", "--json", ""].iter().enumerate() {
            site.deliver("inbox/sub/a.own", format!("{SECRET} {round}"));
            let run = site.run(&format!("batch -vv {flags}")).exits(0);
            let said = run.stdout + &run.stderr;
            assert_eq!(said.contains("changed sub/a.own: was another answer"), round > 0, "{said}");
            assert!(!said.contains(SECRET), "{said}");
        }
    }
}

#[test]
fn batch_prints_no_bytes_of_a_programs_answer_that_a_built_in_one_replaces() {
    let site = Site::with_program("echo 4711 0815", PATIENT);
    site.write("inbox/a.tetris", TETRIS);
    site.run("batch --problem own").exits(0);
    let said = site.run("batch").exits(0).stdout;
    assert_has(&said, "changed a.tetris: was another answer, now 1 1 1 1 1");
}

#[test]
fn the_output_of_a_failed_run_stays_out_too() {
    let site = Site::with_program("cat; exit 1", PATIENT);
    let daemon = site.start("watch -vv").ready();
    site.deliver("inbox/a.own", SECRET);
    daemon.until("it is counted", || daemon.status()["failed"] == 1);
    let told = daemon.status().to_string() + &daemon.stop();
    assert!(!told.contains(SECRET), "{told}");
}

#[test]
fn a_built_in_answer_is_still_logged() {
    let site = Site::new();
    site.write("inbox/a.tetris", TETRIS);
    assert_has(&site.run("watch --once").exits(0).stderr, TETRIS_ANSWER.trim_end());
}
