//! What an administrator sees: the status, the metrics, and the service manager's protocol.

mod modes;

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

fn busy_daemon(site: &Site) -> Daemon<'_> {
    site.write("config.toml", "[watch]\nsettle = '100ms'\nmetrics = 'inbox/dropsolve.prom'");
    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/bad\x1b.tetris", BAD_TETRIS);
    site.write("inbox/empty.blinds", "");
    site.write("inbox/upload.part", TETRIS);
    let daemon = site.watch();
    daemon.until("all is counted", || {
        site.run("status --json").counts(["solved", "failed", "waiting_count"]) == [1, 1, 1]
    });
    daemon
}

#[test]
fn status_tells_what_happened_and_why_files_are_still_there() {
    let site = Site::new();
    let daemon = busy_daemon(&site);
    assert_eq!(daemon.status()["problems"], json!({"tetris": {"solved": 1, "failed": 1}}));
    let text = site.run("status").exits(0).stdout;
    for part in [
        "running for ",
        "mode    events\n",
        "  tetris: 1 solved, 1 failed\n",
        "): empty: taken for a placeholder",
        "  upload.part: it has a temporary name",
        " ago: bad\\x1b.tetris:2:1: error: ",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn status_knows_at_once_that_no_daemon_runs() {
    let site = Site::new();
    assert_has(&site.run("status --outbox outbox").exits(3).stdout, "not running");
    drop(busy_daemon(&site));
    let status = site.run("status --json").exits(3).json();
    assert_eq!((&status["running"], &status["waiting"]), (&json!(false), &json!([])));
}

#[test]
fn status_lists_the_oldest_thousand() {
    let site = Site::new();
    let daemon = site.watch();
    site.write("inbox/z-first", "");
    daemon.holds("z-first", "empty");
    (0..1100).for_each(|number| site.write(format!("inbox/{number}"), ""));
    daemon.until("all wait", || daemon.status()["waiting_count"] == 1101);
    let status = daemon.status();
    assert_eq!(
        (status["waiting"].as_array().unwrap().len(), &status["waiting"][0]["path"]),
        (1000, &json!("z-first"))
    );
}

#[test]
fn the_metrics_count_verdicts_and_waiting_files() {
    let site = Site::new();
    busy_daemon(&site).stop();
    let metrics = site.read("inbox/dropsolve.prom").unwrap();
    let label = format!("outbox={:?}", site.path("outbox").canonicalize().unwrap());
    assert!(
        metrics.lines().all(|line| line.starts_with('#') || line.contains(&label)),
        "{metrics}"
    );
    let metrics = metrics.replace(&format!("{{{label}}}"), "").replace(&format!("{label},"), "");
    for line in [
        "dropsolve_verdicts_total{problem=\"tetris\",outcome=\"solved\"} 1\n",
        "dropsolve_verdicts_total{problem=\"tetris\",outcome=\"failed\"} 1\n",
        "dropsolve_verdicts_total{problem=\"blinds\",outcome=\"solved\"} 0\n",
        &format!("dropsolve_read_bytes_total {}\n", TETRIS.len() + BAD_TETRIS.len()),
        "dropsolve_arrival_to_result_seconds_count 2\n",
        "dropsolve_waiting_files 1\n",
        "\ndropsolve_oldest_waiting_age_seconds ",
        "dropsolve_faults 0\n",
    ] {
        assert_has(&metrics, line);
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let site = Site::new();
    busy_daemon(&site).stop();
    tool(&mut site.shell("promtool check metrics < inbox/dropsolve.prom"));
}

#[test]
fn the_service_manager_hears_of_each_step() {
    let site = Site::with_config("[problems.slow]\ncommand = ['sleep', '600']\ntimeout = '1h'");
    let manager = UnixDatagram::bind(site.path("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let hears = |expected: &str| {
        let mut message = [0; 256];
        wait_until(expected, || {
            let length = manager.recv(&mut message).unwrap();
            message[..length].starts_with(expected.as_bytes())
        });
    };
    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/b.slow", "x");
    let script =
        "export NOTIFY_SOCKET=$PWD/notify WATCHDOG_USEC=300000 WATCHDOG_PID=$$; exec $DROPSOLVE";
    let mut daemon = Daemon::start(&site, site.shell(script));
    hears("READY=1");
    assert_has(&site.run("watch").exits(2).stderr, "another daemon");
    hears("STATUS=1 solved, 0 failed, 1 waiting");
    (0..3).for_each(|_| hears("WATCHDOG=1"));
    daemon.signal(Signal::HUP);
    hears("RELOADING=1");
    hears("READY=1");
    daemon.signal(Signal::TERM);
    hears("STOPPING=1");
    assert_eq!(daemon.ends(), Some(0));
}

#[test]
fn under_the_journal_lines_carry_a_priority_and_no_time() {
    let site = Site::with_config("watch.settle = '0s'");
    site.write("inbox/bad.tetris", BAD_TETRIS);
    let log_with = |stream: &str| {
        site.shell(&format!("touch log; JOURNAL_STREAM={stream} $DROPSOLVE --once 2>log"))
            .status()
            .unwrap();
        site.read("log").unwrap()
    };
    let log = log_with("$(stat -c %d:%i log)");
    assert!(log.starts_with("<6>inbox ") && log.contains("\n<4>bad.tetris:2:1: "), "{log}");
    assert!(log_with("1:1").starts_with('['));
}

#[test]
fn an_instance_that_does_not_exist_is_an_error_and_not_the_local_config() {
    let site = Site::with_config("");
    for command in ["status", "history", "retry", "config", "watch --once"] {
        let run = site.run(&format!("{command} --instance ../none")).exits(2);
        assert_has(&run.stderr, "there is no instance `../none`; ");
    }
    assert_has(&site.run("--config config.toml status --instance a").exits(2).stderr, "not both");
}
