//! A program runs once for a delivery, and a run that is no longer needed is ended.

use std::fs;

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn a_write_error_retries_only_the_write() {
    for (script, result) in [("cat", "outbox/a/x.own.out"), ("exit 1", "outbox/a/x.own.err")] {
        let site = Site::with_program(script, PATIENT);
        site.write("outbox/a", "a file in the place of the result's folder");
        let daemon = site.watch();
        site.deliver("inbox/a/x.own", "text");
        daemon.reports("in the way");
        fs::remove_file(site.path("outbox/a")).unwrap();
        daemon.makes(result);
        assert_eq!(site.runs().len(), 1, "{script}");
    }
}

/// Lets `disturb` loose on an input that has its result and lingers, and then lets the input go.
fn runs_once_despite(disturb: impl for<'a> Fn(&'a Site, Daemon<'a>) -> Daemon<'a>) {
    for after in ["archive", "delete"] {
        let config =
            |linger| format!("{PATIENT}\ninput.after = '{after}'\nwatch.linger = '{linger}'");
        let site = Site::with_program("cat", &config("1h"));
        let daemon = site.watch();
        site.deliver("inbox/a.own", "text");
        daemon.holds("a.own", "lingering");
        let daemon = disturb(&site, daemon);
        daemon.settles();
        daemon.holds("a.own", "lingering");
        assert_eq!(site.runs().len(), 1, "under {after}");

        site.set_program(&config("0s"));
        daemon.reload();
        daemon.removes("inbox/a.own");
        assert_eq!(site.read("outbox/a.own.out").unwrap(), "text");
        assert_eq!(site.runs().len(), 1, "under {after}, once `linger` had changed");
    }
}

#[test]
fn a_chmod_or_a_touch_does_not_run_it_again() {
    runs_once_despite(|site, daemon| {
        site.set_mode("inbox/a.own", 0o640);
        daemon.settles();
        tool(&mut site.shell("touch inbox/a.own"));
        daemon
    });
}

#[test]
fn a_reload_does_not_run_it_again() {
    runs_once_despite(|_, daemon| {
        daemon.reload();
        daemon
    });
}

#[test]
fn a_restart_does_not_run_it_again_even_after_a_chmod() {
    runs_once_despite(|site, daemon| {
        daemon.stop();
        site.set_mode("inbox/a.own", 0o640);
        site.watch()
    });
}

#[test]
fn other_bytes_of_the_same_size_and_time_run_it_again() {
    let site = Site::with_program("cat", "input.after = 'delete'\nwatch.linger = '1h'");
    let daemon = site.watch();
    site.deliver("inbox/a.own", "one");
    daemon.gives("a.own.out", "one");
    daemon.stop();
    tool(
        &mut site
            .shell("cd inbox; touch -r a.own .times; printf two > a.own; touch -r .times a.own"),
    );
    site.watch().gives("a.own.1.out", "two");
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "one");
}

#[test]
fn an_early_failure_is_published_without_a_second_run() {
    let site = Site::with_program("exit 1", "watch.settle = '2s'");
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.makes("outbox/a.own.err");
    assert_eq!(site.runs().len(), 1);
}

fn a_replaced_input_cancels_the_old_run(config: &str) {
    let script = "read word; [ $word = new ] || await never; echo $word";
    let site = Site::with_program(script, &format!("{PATIENT}\n{config}"));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "old\n");
    daemon.until("the program runs", || site.runs().len() == 1);
    site.deliver("inbox/a.own", "new\n");
    daemon.gives("a.own.out", "new\n");
    daemon.until("the old run has ended", || has_ended(site.runs()[0]));
    assert_eq!((site.runs().len(), site.files("outbox").len()), (2, 1));
}

#[test]
fn an_event_for_a_replaced_input_cancels_the_old_run() {
    a_replaced_input_cancels_the_old_run("watch.rescan = '1h'");
}

#[test]
fn a_scan_that_finds_a_replaced_input_cancels_the_old_run() {
    a_replaced_input_cancels_the_old_run("watch.events = false");
}

/// The program and its child both note SIGTERM and go on, so only SIGKILL ends them.
fn cancel_is_sigterm_then_sigkill(arguments: &str, cancel: impl Fn(&Site, &Daemon)) {
    let script = "exec 2> /dev/null; trap ': > program-told' TERM
                  (trap ': > child-told' TERM; : > ready; await never) &
                  echo $! > child; await never";
    let site = Site::with_program(script, PATIENT);
    site.write("inbox/stubborn.own", "text");
    let process = site.start(arguments);
    let child = || site.read("child")?.trim().parse().ok();
    process.until("the program runs", || site.exists("ready") && child().is_some());
    let (program, child, logged) = (site.runs()[0], child().unwrap(), process.log().len());

    cancel(&site, &process);
    process.until("the group has ended", || has_ended(program) && has_ended(child));
    assert!(site.exists("program-told") && site.exists("child-told"), "no SIGTERM came first");
    process.until("the log names the input", || process.log()[logged..].contains("stubborn.own"));
    assert_eq!(site.files("outbox"), [""; 0]);
}

#[test]
fn a_stop_sends_sigterm_and_then_sigkill() {
    for arguments in ["watch", "batch"] {
        cancel_is_sigterm_then_sigkill(arguments, |_, process| process.signal(Signal::TERM));
    }
}

#[test]
fn replacing_the_input_sends_sigterm_and_then_sigkill() {
    cancel_is_sigterm_then_sigkill("watch", |site, _| site.deliver("inbox/stubborn.own", ""));
}

#[test]
fn removing_the_input_sends_sigterm_and_then_sigkill() {
    cancel_is_sigterm_then_sigkill("watch", |site, _| site.rename("inbox/stubborn.own", "gone"));
}

/// An input that lingers for good, and whose result a consumer has taken.
fn with_a_taken_result(site: &Site) -> Daemon<'_> {
    site.set_program(&format!("{PATIENT}\ninput.after = 'delete'\nwatch.linger = '1h'"));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.holds("a.own", "lingering");
    fs::remove_file(site.path("outbox/a.own.out")).unwrap();
    daemon
}

#[test]
fn after_its_result_was_taken_it_runs_again_only_for_another_file() {
    let site = Site::with_program("cat", PATIENT);
    let daemon = with_a_taken_result(&site);
    site.set_mode("inbox/a.own", 0o640);
    site.write("own.sh", site.read("own.sh").unwrap() + "# changed");
    daemon.reload();
    (0..2).for_each(|_| daemon.settles());
    daemon.holds("a.own", "lingering");
    assert_eq!(site.runs().len(), 1);
    site.deliver("inbox/a.own", "text");
    daemon.gives("a.own.out", "text");
}
