//! A program is not blamed for time that was not its own, nor for the service's stop.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Signal, kill_process_group};

use crate::harness::*;

const TIMEOUT: &str = "problems.own.timeout = '3s'\nwatch.settle = '0s'";
const PAST_THE_TIMEOUT: Duration = Duration::from_secs(4);

fn time_while_suspended_does_not_count(arguments: &str) {
    // The answer is more than a pipe holds, so the program cannot finish without dropsolve.
    let script = ": > ready; await go; cat";
    let site = Site::with_program(script, TIMEOUT);
    site.write("inbox/a.own", large_text(1, 3));
    let mut process = site.start(arguments);
    process.until("the program runs", || site.exists("ready"));
    let suspended = Suspended::new(process.pid());
    site.write("go", "");
    std::thread::sleep(PAST_THE_TIMEOUT);
    drop(suspended);
    assert_eq!(process.ends(), Some(0), "{}", process.log());
    assert!(site.read("outbox/a.own.out") == Some(large_text(1, 3)));
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn time_while_a_batch_is_suspended_does_not_count() {
    time_while_suspended_does_not_count("batch");
}

#[test]
fn time_while_the_daemon_is_suspended_does_not_count() {
    time_while_suspended_does_not_count("watch --once");
}

#[test]
fn time_spent_waiting_for_standard_input_does_not_count() {
    let site = Site::with_program("wc -c", TIMEOUT);
    let mut command = site.command("solve --config config.toml --problem own");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(large_text(1, 1).as_bytes()).unwrap();
    std::thread::sleep(PAST_THE_TIMEOUT);
    // If it has given up, the assertion below says why.
    _ = input.write_all(large_text(2, 1).as_bytes());
    drop(input);
    assert_eq!(Run::from(child.wait_with_output().unwrap()).exits(0).stdout, "2097152\n");
}

#[test]
#[ignore = "needs root and bindfs"]
fn time_spent_reading_from_a_slow_share_does_not_count() {
    let site = Site::with_program("wc -c", TIMEOUT);
    site.write("server/a.own", large_text(1, 5));
    let _share = Share::slow(&site, "server", "inbox");
    site.run("batch").exits(0);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "5242880\n");
}

/// systemd sends SIGTERM to all of a service's processes, and the program may act on it first.
fn stop_the_whole_service(arguments: &str, status: u8) -> Site {
    let script = format!("trap 'echo half; exit {status}' TERM; : > ready; await never");
    let site = Site::with_program(&script, "problems.own.timeout = '1h'\nwatch.settle = '0s'");
    site.write("inbox/a.own", "text");
    let mut process = site.start(arguments);
    process.until("the program runs", || site.exists("ready"));
    // Suspended, it learns of both at the same moment however loaded the machine is.
    let suspended = Suspended::new(process.pid());
    process.signal(Signal::TERM);
    kill_process_group(pid(site.runs()[0]), Signal::TERM).unwrap();
    wait_until("the program has ended", || has_ended(site.runs()[0]));
    drop(suspended);
    assert_eq!(process.ends(), Some(if arguments == "watch" { 0 } else { 143 }));
    assert!(!process.log().contains("exited with status"), "{}", process.log());
    drop(process);
    site
}

#[test]
fn a_program_that_ends_because_the_service_stops_gives_no_result() {
    // Several times each, since dropsolve's threads race to see the two.
    for _ in 0..4 {
        for (arguments, status) in [("watch", 1), ("watch", 143), ("watch", 0), ("batch", 1)] {
            let site = stop_the_whole_service(arguments, status);
            assert_eq!(site.files("outbox"), [""; 0], "{arguments}, after status {status}");
        }
    }
}
