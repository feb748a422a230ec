//! A config that changes from `keep` to `archive` or `delete`.

use super::record_count;
use crate::harness::*;

const SCRIPT: &str = "read -r word; [ $word != bad ] || exit 1; [ $word = empty ] || echo $word";

fn site_with_kept_files() -> Site {
    let site = Site::with_program(SCRIPT, &queue_config("keep", ""));
    for word in ["good", "bad", "empty"] {
        site.write(format!("inbox/{word}.own"), format!("{word}\n"));
    }
    site.write("inbox/a.tetris", TETRIS);
    site.run("watch --once").exits(1);
    site
}

#[test]
fn kept_files_leave_without_another_run_result_or_record() {
    let archived = [".done/a.tetris", ".done/empty.own", ".done/good.own", ".failed/bad.own"];
    for (after, left) in [("archive", &archived[..]), ("delete", &[archived[1], archived[3]])] {
        let site = site_with_kept_files();
        let results = site.files("outbox");
        site.set_program(&queue_config(after, ""));
        site.run("watch --once");
        assert_eq!(site.files("inbox"), left);
        assert_eq!((site.files("outbox"), site.runs().len(), record_count(&site)), (results, 3, 4));
    }
}

#[test]
fn a_reload_does_the_same_and_retry_then_runs_the_program() {
    let site = site_with_kept_files();
    let (results, daemon) = (site.files("outbox"), site.watch());
    site.set_program(&queue_config("archive", ""));
    daemon.reload();
    daemon.until("all have left", || {
        site.files("inbox").iter().filter(|it| it.starts_with('.')).count() == 4
    });
    assert_eq!((site.files("outbox"), site.runs().len(), record_count(&site)), (results, 3, 4));
    site.run("retry").exits(0);
    daemon.until("it has run again", || site.runs().len() == 4);
}

#[test]
fn a_kept_file_whose_result_no_longer_holds_is_answered() {
    let site = site_with_kept_files();
    site.write("inbox/good.own", "next\n");
    std::fs::remove_file(site.path("outbox/empty.own.out")).unwrap();
    site.write("outbox/a.tetris.out", "torn");
    site.set_program(&queue_config("delete", ""));
    site.run("watch --once");
    assert_eq!(site.read("outbox/good.own.1.out").unwrap(), "next\n");
    assert_eq!(site.read("outbox/a.tetris.1.out").unwrap(), TETRIS_ANSWER);
    assert_eq!(site.runs().len(), 5);
}

#[test]
fn a_jobs_result_never_passes_for_that_of_an_older_file() {
    let site = Site::with_config(&queue_config("archive", ""));
    site.write_in_order([("older/a.tetris", TETRIS), ("inbox/sub/a.tetris", TETRIS)]);
    site.run("watch --once").exits(0);
    site.rename("older", "inbox/sub");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("outbox"), ["sub/a.tetris.1.out", "sub/a.tetris.out"]);
}

#[test]
fn a_file_that_was_kept_between_two_queues_is_not_answered_again() {
    let site = Site::with_program("cat", &queue_config("archive", ""));
    site.write("inbox/first.own", "1\n");
    site.run("watch --once").exits(0);
    site.write("inbox/a.own", "a\n");
    site.write("inbox/a.tetris", TETRIS);
    for after in ["keep", "archive"] {
        site.set_program(&queue_config(after, ""));
        site.run("watch --once").exits(0);
    }
    assert_eq!(site.files("inbox/.done"), ["a.own", "a.tetris", "first.own"]);
    assert_eq!((site.files("outbox").len(), site.runs().len()), (3, 2));
}
