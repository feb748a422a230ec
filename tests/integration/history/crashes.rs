//! Through `kill -9`, each input has one result and one record, the hook is told of it, and no
//! finished program runs again.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use rustix::pipe::{PipeFlags, fcntl_setpipe_size, pipe_with};

use super::*;

const HOOK: &str = "watch.on_result = ['sh', '-c', 'cat >> told']";
/// Long enough for the daemon to start while the file is young.
const LINGER: &str = "300ms";

/// Finishes the work, and compares the history and the hook with the folders.
#[track_caller]
fn assert_complete(site: &Site, after: &str, names: &[String], case: &str) {
    site.run("--once").exits(0);
    let records = records(site);
    assert_eq!(sorted(column(&records, "input")), names, "{case}");
    for (name, moved_to) in column(&records, "input").iter().zip(column(&records, "moved_to")) {
        let expected = (after == "archive").then(|| full_path(site, &format!("archive/{name}")));
        assert_eq!(moved_to, expected.unwrap_or_default(), "{case}");
    }
    let told = site.lines("told");
    let is_told = |name: &&String| told.iter().any(|line| line.contains(&format!("\"{name}\"")));
    assert_eq!(names.iter().find(|name| !is_told(name)), None, "{case}");
}

#[test]
fn kills_in_a_burst() {
    for after in ["keep", "archive", "delete"] {
        let config = format!("input.archive = 'archive'\n{HOOK}");
        let (site, mut names) = (Site::with_config(&queue_config(after, &config)), Vec::new());
        for round in 0..8 {
            for number in 0..40 {
                names.push(format!("{round}-{number:02}.fingers"));
                site.write(format!("inbox/{round}-{number:02}.fingers"), FINGERS);
            }
            let _killed_when_dropped = site.start("watch");
            let name = format!("{round}-{:02}.fingers", 5 * round);
            let has_got_there = || match round % 2 == 0 || after == "keep" {
                true => site.exists(format!("outbox/{name}.out")),
                false => !site.exists(format!("inbox/{name}")),
            };
            // With no pause, so that the kill comes while the others of its group are under way.
            let started = std::time::Instant::now();
            while !has_got_there() {
                assert!(started.elapsed() < DEADLINE);
                std::thread::yield_now();
            }
        }
        assert_complete(&site, after, &names, after);
    }
}

/// The calls that change a file or a folder, or start a program.
const CALLS: &str =
    "/^(p?write|copy_file_range|ftruncate|fsetxattr|rename|link|unlink|mkdir|wait|clone$)";

/// Runs the daemon, and kills it after so many calls of all its threads. False if it ended before.
///
/// strace writes twice for each call, and the daemon stands still meanwhile. The pipe holds only
/// one write, so the daemon gets no further than the test has read.
fn is_killed_after(site: &Site, calls: usize) -> bool {
    let (trace, writer) = pipe_with(PipeFlags::DIRECT | PipeFlags::CLOEXEC).unwrap();
    fcntl_setpipe_size(&trace, 1).unwrap();
    let strace = format!(
        "exec strace -D -f -qq -b execve -e signal=none -e 'trace={CALLS}' $DROPSOLVE --once -q"
    );
    let mut daemon = site.shell(&strace).stdout(Stdio::null()).stderr(writer).spawn().unwrap();
    let mut trace = File::from(trace);
    let mut reads_more = || trace.read(&mut [0; 1 << 16]).unwrap() > 0;
    let is_killed = (0..2 * calls).all(|_| reads_more());
    _ = daemon.kill();
    while reads_more() {}
    daemon.wait().unwrap();
    is_killed
}

/// The paths of the spool's folders of jobs.
fn groups(site: &Site) -> Vec<String> {
    const SPOOL: &str = "inbox/.dropsolve-spool";
    let paths = site.names(SPOOL).into_iter().map(|name| format!("{SPOOL}/{name}"));
    paths.filter(|path| site.path(path).is_dir()).collect()
}

/// A program's outcome has been saved once a note says so, or its result is there.
fn has_saved_outcome(site: &Site, result: &str) -> bool {
    let notes = |group: &String| site.read(format!("{group}/notes.jsonl"));
    site.exists(result)
        || groups(site).iter().filter_map(notes).any(|notes| notes.contains("\"answered\""))
}

/// Calls `trial` with every count of calls, until it says that the daemon ended before the kill.
fn at_each_call(trial: impl Fn(usize) -> bool) {
    // A kill before the first call could hit strace as it starts, and leave its other half asleep.
    let kills = (1..).take_while(|&calls| trial(calls)).count();
    assert!(kills >= 10, "only {kills} calls were traced");
}

/// With `linger`, the job is answered from a snapshot, and without, it is claimed first.
fn site_for(after: &str, linger: &str, more: &str) -> Site {
    Site::with_config(&format!(
        "input.after = '{after}'\ninput.archive = 'archive'\n\
         watch.settle = '10ms'\nwatch.linger = '{linger}'\n{HOOK}\n{more}"
    ))
}

fn built_in_solver(after: &str, linger: &str, is_archive_a_disk: bool) {
    at_each_call(|calls| {
        let site = site_for(after, linger, "");
        let _mount = is_archive_a_disk.then(|| Mount::tmpfs(&site, "8m", "archive"));
        site.write("inbox/a.fingers", FINGERS);
        let is_killed = is_killed_after(&site, calls);

        let case = format!("{after}, linger {linger}: after {calls} calls");
        assert_complete(&site, after, &["a.fingers".into()], &case);
        assert_eq!(site.contents("outbox"), [FINGERS_ANSWER], "{case}");
        for (folder, its_after) in [("inbox", "keep"), ("archive", "archive")] {
            let expected = Vec::from_iter((after == its_after).then_some(FINGERS));
            assert_eq!(site.contents(folder), expected, "{case}: {folder}");
        }
        assert_eq!(groups(&site), [""; 0], "{case}");
        is_killed
    });
}

/// The name has come before, so a job that mistook its own result or input for that one's would
/// show.
fn program_with_a_marker(linger: &str, is_archive_a_disk: bool) {
    const PROGRAM: &str = "input.marker = '{name}.done'
        problems.own.command = ['sh', '-c', 'echo $DROPSOLVE_JOB >> runs; cat']";
    // Too long for a note, so the outcome is saved in a file.
    let text = "a line\n".repeat(1000);
    at_each_call(|calls| {
        let site = site_for("archive", linger, PROGRAM);
        let _mount = is_archive_a_disk.then(|| Mount::tmpfs(&site, "8m", "archive"));
        site.write("outbox/a.own.out", "earlier");
        site.write("archive/a.own", "earlier");
        site.write_in_order([("inbox/a.own", &*text), ("inbox/a.own.done", "sum")]);
        let is_killed = is_killed_after(&site, calls);
        let runs_to_come = usize::from(!has_saved_outcome(&site, "outbox/a.own.1.out"));
        let runs_before = site.lines("runs").len();
        site.run("--once").exits(0);

        let case = format!("linger {linger}: after {calls} calls");
        let records = records(&site);
        assert_eq!(column(&records, "result"), [full_path(&site, "outbox/a.own.1.out")], "{case}");
        assert_eq!(column(&records, "moved_to"), [full_path(&site, "archive/a.1.own")], "{case}");
        let job = &*column(&records, "job")[0];
        assert_eq!(site.lines("runs"), vec![job; runs_before + runs_to_come], "{case}");
        assert!(site.lines("told").iter().any(|line| line.contains(job)), "{case}");
        assert_eq!(site.contents("outbox"), [&text, "earlier"], "{case}");
        assert_eq!(site.files("archive"), ["a.1.own", "a.1.own.done", "a.own"], "{case}");
        assert_eq!(site.contents("archive"), [&text, "earlier", "sum"], "{case}");
        assert_eq!(site.files("inbox"), [""; 0], "{case}");
        assert_eq!(groups(&site), [""; 0], "{case}");
        is_killed
    });
}

#[test]
#[ignore = "needs strace"]
fn a_kill_between_any_two_calls_for_a_built_in_solver() {
    for (after, linger) in [("keep", "0s"), ("delete", "0s"), ("archive", LINGER)] {
        built_in_solver(after, linger, false);
    }
}

#[test]
#[ignore = "needs root and strace"]
fn a_kill_between_any_two_calls_for_a_built_in_solver_across_mounts() {
    built_in_solver("archive", "0s", true);
}

#[test]
#[ignore = "needs strace"]
fn a_kill_between_any_two_calls_for_a_program() {
    program_with_a_marker("0s", false);
}

#[test]
#[ignore = "needs root and strace"]
fn a_kill_between_any_two_calls_for_a_program_across_mounts() {
    program_with_a_marker(LINGER, true);
}
