//! Kills, races and power cuts.

use std::time::{Duration, Instant};

use crate::harness::*;

/// Seeded, so that a run can be repeated as nearly as timing allows.
fn pauses(longest: Duration) -> impl Iterator<Item = Duration> {
    (0_u32..).map(move |round| {
        longest * (xxhash_rust::xxh3::xxh3_64(&round.to_le_bytes()) % 1000) as u32 / 1000
    })
}

fn name(number: usize) -> String {
    format!("{}/{number}.fingers", number % 5)
}

fn survives_kills(site: &Site) {
    const PER_ROUND: usize = 5;
    site.write("config.toml", queue_config("archive", "input.archive = 'archive'"));
    let (mut count, mut kills_amid_a_job) = (0, 0);
    for (round, pause) in pauses(Duration::from_millis(15)).enumerate() {
        // A job is brief, so a loaded machine may need more rounds to hit one.
        if round >= 200 && kills_amid_a_job > 0 {
            break;
        }
        assert!(round < 2000, "no kill hit a job");
        let numbers = count..count + PER_ROUND;
        count = numbers.end;
        for number in numbers.clone() {
            site.deliver(format!("inbox/{}", name(number)), typed(number).0);
        }
        let daemon = Daemon::start(site, site.command("watch"));
        // Counting from a sign of life puts the kills amid the work, however slow the machine.
        // Every other one is aimed at the time just after a claim.
        let watched_input = format!("inbox/{}", name(numbers.start));
        let (has_begun, pause): (&dyn Fn() -> bool, _) = match round % 2 {
            0 => (&|| !daemon.log().is_empty(), pause),
            _ => (&|| !site.exists(&watched_input), pause / 100),
        };
        let deadline = Instant::now() + DEADLINE;
        while !has_begun() {
            assert!(Instant::now() < deadline, "it never began: {}", daemon.log());
            std::thread::sleep(Duration::from_micros(50));
        }
        std::thread::sleep(pause);
        drop(daemon);
        let is_in_spool = |number| {
            !["inbox", "archive"].iter().any(|it| site.exists(format!("{it}/{}", name(number))))
        };
        kills_amid_a_job += usize::from(numbers.into_iter().any(is_in_spool));
    }
    site.run("watch --once").exits(0);

    for number in 0..count {
        assert_eq!(site.read(format!("archive/{}", name(number))).unwrap(), typed(number).0);
        assert_eq!(site.read(format!("outbox/{}.out", name(number))).unwrap(), typed(number).1);
    }
    assert_eq!(site.files("inbox"), [""; 0]);
    assert_eq!((site.files("archive").len(), site.files("outbox").len()), (count, count));
    assert_eq!(
        site.names("outbox/.dropsolve"),
        ["confirmed", "history", "lock", "origin", "queue-since", "status.json"]
    );
    let history = site.run("history").exits(0).stdout;
    assert_eq!((history.lines().count(), history.matches("moved to").count()), (count, count));
}

#[test]
fn after_200_kills_each_input_is_archived_exactly_once() {
    survives_kills(&Site::new());
}

#[test]
#[ignore = "needs root"]
fn also_with_the_archive_on_another_mount() {
    let site = Site::new();
    site.make_folder("behind");
    let _mount = Mount::new(&site, "mount --bind behind", "archive");
    survives_kills(&site);
}

/// One that is replaced before the daemon has seen it is no job, so only the last is sure to be
/// one.
#[test]
fn of_inputs_replaced_every_few_milliseconds_each_that_is_taken_is_answered_once() {
    for linger in ["0s", "20ms"] {
        let config = "input.after = 'archive'\ninput.archive = 'archive'";
        let site = Site::with_config(&format!("{config}\nwatch.linger = '{linger}'"));
        let daemon = site.watch();
        let mut pauses = pauses(Duration::from_millis(4));
        for round in 0..15 {
            let last = round * 20 + 19;
            for number in round * 20..=last {
                std::thread::sleep(pauses.next().unwrap());
                site.deliver("inbox/a.fingers", typed(number).0);
            }
            daemon.until("the last is archived", || {
                site.contents("archive").contains(&typed(last).0)
            });
        }
        daemon.stop();
        site.run("watch --once").exits(0);

        let archived = site.contents("archive");
        let taken = (0..300).map(typed).filter(|(text, _)| archived.contains(text));
        let mut answers = Vec::from_iter(taken.map(|(_, answer)| answer));
        answers.sort();
        assert_eq!(archived.len(), answers.len(), "linger {linger}: one is archived twice");
        assert_eq!(site.contents("outbox"), answers, "linger {linger}");
    }
}

#[test]
#[ignore = "needs root and perl"]
fn a_power_cut_takes_no_input_that_a_program_has_started_on() {
    let config = "input.after = 'archive'\ninput.archive = 'archive'\ninput.marker = '{name}.done'";
    let site = Site::with_program("await go; cat", &format!("{config}\nwatch.linger = '1h'"));
    let disk = Disk::new(&site, "ext4", "inbox");
    let daemon = site.watch();
    site.write_in_order([("inbox/a.own", "text"), ("inbox/a.own.done", "sum")]);
    daemon.makes("runs");
    // Now the snapshots are the only copies.
    tool(&mut site.shell("rm inbox/a.own inbox/a.own.done"));
    disk.flush_names();
    disk.cut_power();
    let run = site.runs()[0];
    drop(daemon);
    site.write("go", "");
    wait_until("the program has ended", || has_ended(run));
    disk.remount();

    site.set_program(&format!("{config}\nwatch.linger = '0s'"));
    site.run("watch --once").exits(0);
    assert_eq!(site.contents("outbox"), ["text"]);
    assert_eq!(site.contents("archive"), ["sum", "text"]);
}

#[test]
#[ignore = "needs root"]
fn a_power_cut_leaves_whole_results_and_loses_no_input() {
    // A burst is flushed together and a lone file by itself; retiring flushes even without `sync`.
    for (count, settings) in [
        (3000, "input.after = 'delete'\noutput.sync = false"),
        (1, "input.after = 'delete'\noutput.sync = false"),
        (3000, "input.after = 'keep'"),
        (1, "input.after = 'keep'"),
    ] {
        let site = Site::with_config(&format!("{settings}\nwatch.linger = '0s'"));
        let disk = Disk::new(&site, "ext4", "outbox");
        // Otherwise ext4 itself flushes some files when they are renamed.
        tool(&mut site.shell("mount -o remount,noauto_da_alloc outbox"));
        (0..count)
            .for_each(|number| site.write(format!("inbox/{}", name(number)), typed(number).0));
        let daemon = Daemon::start(&site, site.command("watch"));
        if settings.contains("delete") {
            // It is logged once its result is relied on.
            daemon.logs(&format!(" {}: ", name(0)));
        } else {
            daemon.makes(&format!("outbox/{}.out", name(0)));
            disk.flush_names();
        }
        disk.cut_power();
        drop(daemon);
        disk.remount();

        assert!(
            site.exists(format!("outbox/{}.out", name(0))),
            "a result that was relied on is gone"
        );
        let result = |number| site.read(format!("outbox/{}.out", name(number)));
        for number in 0..count {
            assert!(result(number).is_none_or(|it| it == typed(number).1), "{number} is not whole");
        }
        site.run("watch --once").exits(0);
        assert_eq!((0..count).find(|&number| result(number) != Some(typed(number).1)), None);
        assert_eq!(site.files("outbox").iter().filter(|it| it.ends_with(".out")).count(), count);
    }
}

#[test]
#[ignore = "needs root, perl and xfsprogs"]
fn kept_inputs_survive_a_power_cut_though_their_uploader_never_flushed() {
    // A burst is flushed together and a lone file by itself.
    for (kind, count) in [("ext4", 1), ("ext4", 40), ("xfs", 40)] {
        let site = Site::with_config(&queue_config("archive", ""));
        let disk = Disk::new(&site, kind, "inbox");
        (0..count)
            .for_each(|number| site.write(format!("inbox/{}", name(number)), typed(number).0));
        site.write("inbox/bad.tetris", BAD_TETRIS);
        site.run("watch --once").exits(1);
        disk.flush_names();
        disk.cut_power();
        disk.remount();

        for number in 0..count {
            let kept = site.read(format!("inbox/.done/{}", name(number)));
            assert_eq!(kept, Some(typed(number).0), "{kind}, input {number} of {count}");
        }
        assert_eq!(site.contents("inbox/.failed"), [BAD_TETRIS], "{kind}");
    }
}

#[test]
#[ignore = "needs root and perl"]
fn a_power_cut_of_the_inboxs_disk_keeps_no_input_twice() {
    let folders = "input.archive = 'archive'\ninput.failed = 'failed'";
    let site = Site::with_config(&queue_config("archive", folders));
    let disk = Disk::new(&site, "ext4", "inbox");
    (0..20).for_each(|number| site.write(format!("inbox/{}", name(number)), typed(number).0));
    site.write("inbox/bad.tetris", BAD_TETRIS);
    tool(&mut site.shell("sync -f inbox"));
    site.run("watch --once").exits(1);
    disk.cut_power();
    disk.remount();

    let again = site.run("watch --once");
    assert_eq!(site.files("inbox"), [""; 0], "{}", again.stderr);
    assert_eq!(site.files("failed"), ["bad.tetris"]);
    assert_eq!(site.files("archive").len(), 20);
}

/// On ext4, a power cut can keep a file's new size and lose the bytes that were appended.
#[test]
fn zeros_at_the_end_of_the_notes_take_no_earlier_note() {
    const SCRIPT: &str = "echo $DROPSOLVE_JOB >> jobs; await go; cat";
    let site = Site::with_program(SCRIPT, &queue_config("archive", ""));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.until("the program runs", || site.lines("jobs").len() == 1);
    drop(daemon);
    tool(&mut site.shell("truncate --no-create --size +300 inbox/.dropsolve-spool/*/notes.jsonl"));

    site.write("go", "");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("outbox"), ["a.own.out"]);
    let jobs = site.lines("jobs");
    assert_eq!(jobs, [&*jobs[0]; 2]);
}

#[test]
#[ignore = "needs root, perl and btrfs-progs"]
fn a_power_cut_does_not_bring_back_an_input_that_was_overwritten() {
    const CONFIG: &str = "input.after = 'archive'\ninput.archive = 'archive'";
    let site = Site::with_config(&format!("{CONFIG}\nwatch.linger = '1h'"));
    let disk = Disk::new(&site, "btrfs", "inbox");
    let daemon = site.watch();
    site.write("inbox/a.fingers", typed(1).0);
    daemon.gives("a.fingers.out", &typed(1).1);
    tool(&mut site.shell("sync -f inbox"));
    site.write("inbox/a.fingers", typed(2).0);
    daemon.gives("a.fingers.1.out", &typed(2).1);
    disk.cut_power();
    drop(daemon);
    disk.remount();

    site.write("config.toml", format!("{CONFIG}\nwatch.linger = '0s'"));
    site.run("watch --once").exits(0);
    assert_eq!(site.contents("outbox"), [typed(1).1, typed(2).1]);
    assert_eq!(site.contents("archive"), [typed(1).0, typed(2).0]);
}

/// The test makes a move that a share has reported as failed, so the history does not know of it.
#[test]
fn an_input_that_is_found_in_the_archive_gets_its_place_in_the_history() {
    let site = Site::with_config("input.after = 'archive'\nwatch.linger = '1h'");
    site.write("inbox/a.fingers", FINGERS);
    site.watch().logs("a.fingers: ");
    tool(&mut site.shell(
        r#"cd inbox; sed -i 's/"target":null/"target":"a.fingers"/' .dropsolve-spool/*/notes.jsonl
           rm .dropsolve-spool/*/0.snapshot; mkdir -p .done; mv a.fingers .done"#,
    ));
    site.run("watch --once").exits(0);
    assert_has(&site.run("history --format json").stdout, "inbox/.done/a.fingers");
}

/// The test makes the moves of a claim and a retirement, whose notes a power cut can take.
#[test]
fn the_marker_of_an_archived_input_does_not_come_back() {
    const CONFIG: &str = "input.after = 'archive'\ninput.marker = '{name}.done'";
    let site = Site::with_config(&format!("{CONFIG}\nwatch.linger = '1h'"));
    site.write_in_order([("inbox/a.fingers", FINGERS), ("inbox/a.fingers.done", "")]);
    site.watch().logs("a.fingers: ");
    tool(&mut site.shell(
        "group=$(echo inbox/.dropsolve-spool/*/); mv inbox/a.fingers.done ${group}0.marker
         rm ${group}0.snapshot; mkdir -p inbox/.done; mv inbox/a.fingers inbox/.done",
    ));

    site.write("config.toml", format!("{CONFIG}\nwatch.linger = '0s'"));
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".done/a.fingers"]);
    assert_eq!(site.files("outbox"), ["a.fingers.out"]);
}

#[test]
#[ignore = "needs root and perl"]
fn a_power_cut_after_a_snapshot_has_become_the_input_repeats_no_run() {
    let config = "input.after = 'archive'\ninput.archive = 'kept/archive'\nwatch.linger = '3s'";
    let site = Site::with_program("cat", &format!("{PATIENT}\n{config}"));
    let disk = Disk::new(&site, "ext4", "inbox");
    let daemon = site.watch();
    // With no archive, the job stays in the spool after its claim.
    site.write("kept", "in the way");
    site.write("inbox/a.own", "text");
    daemon.gives("a.own.out", "text");
    std::fs::remove_file(site.path("inbox/a.own")).unwrap();
    daemon.until("it is claimed", || site.files("inbox").iter().any(|it| it.ends_with("/0")));
    disk.flush_names();
    disk.cut_power();
    drop(daemon);
    disk.remount();

    std::fs::remove_file(site.path("kept")).unwrap();
    site.make_folder("kept");
    site.run("watch --once").exits(0);
    assert_eq!((site.contents("kept"), site.runs().len()), (vec!["text".into()], 1));
}
