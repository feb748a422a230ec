//! dropsolve as a process: what it inherits, its limits, its orphans, and others' leases.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use rustix::process::Signal;

use crate::harness::*;

/// Starts the daemon at the end of a shell command.
fn watch_after<'a>(site: &'a Site, start: &str) -> Daemon<'a> {
    Daemon::start(site, site.shell(&format!("{start} $DROPSOLVE watch"))).ready()
}

#[test]
fn programs_work_when_sigchld_was_ignored() {
    let site = Site::with_program("grep good", "");
    site.write("inbox/a.own", "good\n");
    site.write("inbox/b.own", "bad\n");
    Run::from(site.shell("exec env --ignore-signal=CHLD $DROPSOLVE batch").output().unwrap())
        .exits(1);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "good\n");
    assert_has(&site.read("outbox/b.own.err").unwrap(), "exited with status 1");
}

fn the_daemon_obeys_signals(start: &str) {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Site::new();
        let mut daemon = watch_after(&site, start);
        daemon.reload();
        daemon.signal(signal);
        assert_eq!(daemon.ends(), Some(0), "{signal:?}");
    }
}

#[test]
fn the_daemon_obeys_signals_that_were_ignored() {
    the_daemon_obeys_signals("exec env --ignore-signal=HUP,INT,TERM");
}

#[test]
fn the_daemon_obeys_signals_that_were_blocked() {
    the_daemon_obeys_signals("exec env --block-signal=HUP,INT,TERM");
}

#[test]
fn a_program_does_not_inherit_deafness_to_sigterm() {
    for option in ["--ignore-signal=TERM", "--block-signal=TERM"] {
        let site = Site::new();
        site.write("inbox/a.txt", "text");
        let script = format!("env {option} $DROPSOLVE batch -- grep ^Sig[BI] /proc/self/status");
        tool(&mut site.shell(&format!("set -f; {script}")));
        let masks = site.read("outbox/a.txt.out").unwrap();
        assert_eq!(masks.lines().count(), 2);
        for line in masks.lines() {
            let mask = u64::from_str_radix(line.split_once('\t').unwrap().1, 16).unwrap();
            assert_eq!(mask & (1 << (libc::SIGTERM - 1)), 0, "{option}: {line}");
        }
    }
}

#[test]
fn rayon_num_threads_has_no_effect() {
    let cores = std::thread::available_parallelism().unwrap().get();
    for threads in [1, cores + 5] {
        let site = Site::with_program("await never", "problems.own.timeout = '1h'");
        let daemon = watch_after(&site, &format!("exec env RAYON_NUM_THREADS={threads}"));
        (0..cores + 5).for_each(|number| site.deliver(format!("inbox/{number}.own"), "text"));
        daemon.until("a program runs for each core", || site.runs().len() >= cores);
        daemon.settles();
        assert_eq!(site.runs().len(), cores);
        daemon.stop();
    }
}

#[test]
fn the_soft_descriptor_limit_is_raised_but_not_for_programs() {
    let site = Site::with_program("ulimit -Sn", "");
    let daemon = watch_after(&site, "ulimit -Sn 200; ulimit -Hn 900; exec");
    let limits = fs::read_to_string(format!("/proc/{}/limits", daemon.pid())).unwrap();
    let limit = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert_eq!(limit.split_whitespace().next(), Some("900"));
    // A program that uses select(2) breaks on descriptors past its usual limit.
    site.deliver("inbox/a.own", "text");
    daemon.gives("a.own.out", "200\n");
}

#[test]
fn a_low_hard_descriptor_limit_is_enough_for_many_folders() {
    for command in ["batch", "watch --once"] {
        let site = Site::with_config(&queue_config("archive", "threads = 2"));
        (0..150).for_each(|number| site.write(format!("inbox/{number}/a/x.tetris"), TETRIS));
        tool(&mut site.shell(&format!("ulimit -n 64; $DROPSOLVE {command} -q")));
        assert_eq!(site.contents("outbox"), [TETRIS_ANSWER; 150], "{command}");
    }
}

#[test]
fn a_low_hard_descriptor_limit_means_fewer_programs_at_once() {
    let site = Site::with_program("sleep 0.2; cat", "threads = 40");
    (0..40).for_each(|number| site.write(format!("inbox/{number}.own"), "text"));
    tool(&mut site.shell("ulimit -n 100; $DROPSOLVE batch -q"));
    assert_eq!(site.contents("outbox"), ["text"; 40]);
}

#[test]
#[ignore = "needs root"]
fn as_process_one_it_reaps_orphans_and_still_learns_each_programs_status() {
    let script = "(sleep 600 > /dev/null 2>&1 &); grep good";
    let site = Site::with_program(script, "watch.settle = '100ms'");
    let unshare = Daemon::start(&site, site.shell("exec unshare --pid --kill-child $DROPSOLVE"));
    for number in 0..5 {
        site.deliver(format!("inbox/good{number}.own"), "good\n");
        site.deliver(format!("inbox/bad{number}.own"), "bad\n");
    }
    for number in 0..5 {
        unshare.gives(format!("good{number}.own.out"), "good\n");
        unshare.makes(&format!("outbox/bad{number}.own.err"));
        assert_has(&site.read(format!("outbox/bad{number}.own.err")).unwrap(), "with status 1");
    }
    let daemon = children_of(unshare.pid())[0];
    unshare.until("no zombie is left", || children_of(daemon).is_empty());
}

#[test]
fn the_service_managers_socket_may_be_abstract() {
    let site = Site::new();
    // The site's path is a name that nobody else has.
    let name = site.path("notify").display().to_string();
    let manager = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    manager.set_nonblocking(true).unwrap();
    let daemon = watch_after(&site, &format!("exec env NOTIFY_SOCKET=@{name}"));
    let mut message = [0; 256];
    daemon.until("the manager hears that it is ready", || {
        manager.recv(&mut message).is_ok_and(|length| message[..length].starts_with(b"READY=1"))
    });
}

/// As a file server does: takes a write lease, and lets go a moment after someone opens the file.
const HOLD_A_LEASE: &str = "open(my $file, '+<', 'inbox/a.tetris') or die; $| = 1; \
    $SIG{IO} = sub { select(undef, undef, undef, 0.1); exit }; \
    select(undef, undef, undef, 0.01) until fcntl($file, 1024, 1); print 'leased'; sleep 600";

#[test]
#[ignore = "needs perl"]
fn batch_and_check_wait_for_the_write_lease_of_another_process() {
    let site = Site::new();
    site.write("inbox/a.tetris", TETRIS);
    site.write("answers/a.tetris.out", TETRIS_ANSWER);
    for (arguments, count) in [("batch", "written"), ("check inbox --answers answers", "matched")] {
        let mut perl = site.other_command("perl");
        perl.args(["-e", HOLD_A_LEASE]);
        let mut holder = Daemon::start(&site, perl);
        holder.logs("leased");
        assert_eq!(site.run(&format!("{arguments} --json")).exits(0).counts([count]), [1]);
        assert_eq!(holder.ends(), Some(0));
    }
}
