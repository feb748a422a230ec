//! `dropsolve status --check`, and the metrics of several daemons.

use crate::harness::*;

#[track_caller]
fn check(site: &Site, code: i32) -> String {
    let line = site.run("status --check").exits(code).stdout;
    assert_eq!(line.lines().count(), 1, "{line}");
    line
}

#[test]
fn the_check_fails_for_an_environment_error_and_not_for_a_bad_input() {
    let site = Site::with_config("watch.settle = '100ms'");
    assert_has(&check(&site, 3), "not running");
    let daemon = site.watch();
    site.deliver("inbox/bad.tetris", BAD_TETRIS);
    daemon.until("it is counted", || daemon.status()["failed"] == 1);
    assert_eq!(check(&site, 0), "ok: 0 solved, 1 failed, 0 waiting\n");

    site.write("outbox/two\nlines", "in the way");
    site.deliver("inbox/two\nlines/a.tetris", TETRIS);
    daemon.reports("cannot write the result");
    assert_has(&check(&site, 1), "error: 0 solved, 1 failed, 1 waiting; two\\nlines/a.tetris");
    std::fs::remove_file(site.path("outbox/two\nlines")).unwrap();
    daemon.recovers();
    check(&site, 0);
}

#[test]
fn a_suspended_daemon_fails_the_check_and_a_pause_says_so() {
    let site = Site::with_config("");
    let daemon = site.watch();
    let suspended = Suspended::new(daemon.pid());
    assert_has(&site.run("pause").exits(2).stderr, "does not answer");
    assert_has(&check(&site, 1), "the daemon is suspended");
    drop(suspended);
    daemon.until("it is paused", || daemon.status()["paused"] == true);
}

#[test]
#[ignore = "needs prometheus-node-exporter and curl"]
fn the_node_exporter_shows_each_daemons_series() {
    let exported = Site::new();
    let sites = [("well", "outbox"), ("ill", "out\"\\box")].map(|(name, outbox)| {
        let metrics = exported.path(format!("{name}.prom"));
        Site::with_config(&format!("outbox = '{outbox}'\nwatch.metrics = {metrics:?}"))
    });
    sites[1].write("out\"\\box/a", "in the way");
    sites[1].write("inbox/a/a.tetris", TETRIS);
    let _daemons = sites.each_ref().map(Site::watch);

    let mut command = exported.other_command("prometheus-node-exporter");
    command.args([
        "--web.listen-address=127.0.0.1:0",
        "--collector.disable-defaults",
        "--collector.textfile",
        "--collector.textfile.directory=.",
    ]);
    let exporter = Daemon::start(&exported, command);
    exporter.logs("TLS is disabled");
    let log = exporter.log();
    let address = log.split("address=").nth(1).unwrap().lines().next().unwrap();
    let folders = sites.each_ref().map(|site| site.path("").canonicalize().unwrap());
    let expected = [
        format!("\ndropsolve_faults{{outbox=\"{}/outbox\"}} 0\n", folders[0].display()),
        format!("\ndropsolve_faults{{outbox=\"{}/out\\\"\\\\box\"}} 1\n", folders[1].display()),
        "\nnode_textfile_scrape_error 0\n".into(),
    ];
    exporter.until("it shows both", || {
        let url = format!("http://{address}/metrics");
        let page = tool(exported.other_command("curl").args(["-sS", "--noproxy", "*", &url]));
        expected.iter().all(|line| page.contains(line))
    });
    assert!(!exporter.log().contains("level=error"), "{}", exporter.log());
}
