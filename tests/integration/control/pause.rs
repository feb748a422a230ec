//! `dropsolve pause` and `dropsolve resume`

use super::MODES;
use crate::harness::*;

#[test]
fn a_running_program_finishes_and_nothing_else_starts() {
    for mode in MODES {
        let config = format!("{PATIENT}\nproblems.own.jobs = 1\n{mode}");
        let site = Site::with_program("await go; cat", &config);
        let daemon = site.watch();
        site.deliver("inbox/a.own", "a");
        daemon.until("it runs", || site.runs().len() == 1);
        site.deliver("inbox/b.own", "b");
        daemon.holds("b.own", "queued");

        assert_has(&site.run("pause").exits(0).stdout, "still finishing");
        let mut waiting = site.start("pause --wait");
        waiting.logs("waiting for the work");
        site.deliver("inbox/c.tetris", TETRIS);
        daemon.holds("c.tetris", "paused");
        assert!(!has_ended(waiting.pid()));
        site.write("go", "");
        assert_eq!(waiting.ends(), Some(0));
        assert_has(&waiting.log(), "nothing runs");
        assert_eq!((site.files("outbox"), site.runs().len()), (vec!["a.own.out".into()], 1));
        daemon.holds("b.own", "paused");

        site.run("resume").exits(0);
        daemon.gives("b.own.out", "b");
        daemon.gives("c.tetris.out", TETRIS_ANSWER);
        assert_eq!(site.runs().len(), 2);
    }
}

#[test]
fn a_paused_queue_takes_every_delivery_of_a_name() {
    let site = Site::with_config(&queue_config("archive", ""));
    let daemon = site.watch();
    site.run("pause").exits(0);
    for number in 0..3 {
        site.deliver("inbox/scan.fingers", typed(number).0);
        daemon.removes("inbox/scan.fingers");
    }
    assert!(site.files("outbox").is_empty());
    site.run("resume").exits(0);
    daemon.makes("inbox/.done/scan.2.fingers");
    assert_eq!(site.contents("outbox"), [0, 1, 2].map(|number| typed(number).1));
}

#[test]
fn it_lasts_through_a_restart_a_reload_and_a_lost_outbox() {
    for mode in MODES {
        let config = format!("watch.metrics = 'metrics.prom'\n{mode}");
        let site = Site::with_config(&config);
        let paused_metric = |value: &str| {
            let is_it =
                |line: &String| line.starts_with("dropsolve_paused{") && line.ends_with(value);
            site.lines("metrics.prom").iter().any(is_it)
        };
        assert_has(&site.run("pause --wait").exits(0).stdout, "one that starts will be paused");
        assert_has(&site.run("status").exits(3).stdout, "one that starts will be paused");
        site.write("inbox/a.tetris", TETRIS);
        assert_has(&site.run("watch --once").exits(0).stderr, "paused: it waits for");
        drop(site.watch());

        let daemon = site.watch();
        daemon.reload();
        site.rename("outbox", "old-outbox");
        daemon.makes("outbox/.dropsolve/paused");
        daemon.makes("outbox/.dropsolve/status.json");
        site.deliver("config.toml", format!("outbox = 'other'\n{config}"));
        daemon.reload();
        daemon.holds("a.tetris", "paused");
        assert_eq!(daemon.status()["paused"], true);
        assert_has(&site.run("status").exits(0).stdout, "\npaused until `dropsolve resume`");
        assert_has(&site.run("status --check").exits(0).stdout, "ok: paused; ");
        daemon.until("the metrics say so", || paused_metric(" 1"));
        assert!(["old-outbox", "outbox", "other"].iter().all(|it| site.files(it).is_empty()));

        site.run("resume").exits(0);
        assert_eq!(daemon.status()["paused"], false);
        daemon.makes("other/a.tetris.out");
        daemon.until("the metrics say so", || paused_metric(" 0"));
    }
}

#[test]
fn a_failed_attempt_is_not_followed_by_another_and_still_counts() {
    for mode in MODES {
        let retries = "problems.own.retries = 2\nproblems.own.retry_delay = '1ms'";
        let site = Site::with_program("await go; exit 1", &format!("{PATIENT}\n{retries}\n{mode}"));
        let daemon = site.watch();
        site.deliver("inbox/a.own", "a");
        daemon.until("it runs", || site.runs().len() == 1);
        site.run("pause").exits(0);
        site.write("go", "");
        site.run("pause --wait").exits(0);
        daemon.holds("a.own", "paused");
        assert_eq!(site.runs().len(), 1);

        site.run("resume").exits(0);
        daemon.makes("outbox/a.own.err");
        assert_eq!(site.runs().len(), 3);
    }
}

#[test]
fn a_wait_ends_with_an_error_if_someone_resumes() {
    let site = Site::with_program("await go; cat", PATIENT);
    let daemon = site.watch();
    site.deliver("inbox/a.own", "a");
    daemon.until("it runs", || site.runs().len() == 1);
    let mut waiting = site.start("pause --wait");
    waiting.logs("waiting for the work");
    site.run("resume").exits(0);
    assert_eq!(waiting.ends(), Some(2));
    assert_has(&waiting.log(), "someone has resumed the daemon");
}

#[test]
fn a_mistyped_outbox_is_refused() {
    let site = Site::new();
    assert_has(&site.run("pause --outbox typo").exits(2).stderr, "cannot find");
    assert!(!site.exists("typo"));
}

#[test]
#[ignore = "takes a minute"]
fn more_jobs_than_stay_in_memory_are_counted_and_each_answered_once() {
    const JOBS: usize = 9000;
    let site =
        Site::with_config(&queue_config("archive", "input.archive = 'archive'\nlog = 'warn'"));
    (0..JOBS).for_each(|number| site.write(format!("inbox/{number}.fingers"), typed(number).0));
    site.run("pause").exits(0);
    for _ in 0..2 {
        let daemon = site.watch();
        daemon.until("all are taken", || site.names("inbox") == [SPOOL]);
        daemon.until("all are counted", || daemon.status()["waiting_count"] == JOBS);
        daemon.stop();
    }
    site.run("resume").exits(0);
    site.run("watch --once").exits(0);
    assert_eq!([site.files("outbox").len(), site.files("archive").len()], [JOBS; 2]);
    for number in 0..JOBS {
        assert_eq!(site.read(format!("outbox/{number}.fingers.out")), Some(typed(number).1));
    }
}
