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
    site.write(
        "config.toml",
        "[input]\nafter = 'archive'\narchive = 'archive'\n[watch]\nlinger = '0s'",
    );
    for (round, pause) in pauses(Duration::from_millis(15)).take(200).enumerate() {
        for number in round * PER_ROUND..(round + 1) * PER_ROUND {
            site.deliver(format!("inbox/{}", name(number)), typed(number).0);
        }
        let daemon = Daemon::start(site, site.command("watch"));
        // Counting from a sign of life puts the kills amid the work, however slow the machine.
        // Every other one is aimed at the brief time in which inputs are claimed.
        let watched_input = format!("inbox/{}", name(round * PER_ROUND));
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
    }
    site.run("watch --once").exits(0);

    let count = 200 * PER_ROUND;
    for number in 0..count {
        assert_eq!(site.read(format!("archive/{}", name(number))).unwrap(), typed(number).0);
        assert_eq!(site.read(format!("outbox/{}.out", name(number))).unwrap(), typed(number).1);
    }
    assert_eq!(site.files("inbox"), [""; 0]);
    assert_eq!((site.files("archive").len(), site.files("outbox").len()), (count, count));
    assert_eq!(site.files("outbox/.dropsolve"), ["lock", "status.json"]);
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

#[test]
fn of_inputs_replaced_every_few_milliseconds_the_last_is_the_one_answered() {
    let site = Site::with_config("input.after = 'delete'\nwatch.linger = '0s'");
    let daemon = site.watch();
    let mut pauses = pauses(Duration::from_millis(4));
    for round in 0..30 {
        let last = round * 20 + 19;
        for number in round * 20..=last {
            std::thread::sleep(pauses.next().unwrap());
            site.deliver("inbox/a.fingers", typed(number).0);
        }
        daemon.gives("a.fingers.out", &typed(last).1);
        daemon.removes("inbox/a.fingers");
        assert_eq!(site.read("outbox/a.fingers.out").unwrap(), typed(last).1);
    }
}

/// FS_IOC_SHUTDOWN with the flag that skips the log flush: what is not on the disk is gone.
const CUT_THE_POWER: &str = "perl -e 'open(my $disk, \"<\", \"outbox\") or die; \
                             my $flag = pack(\"I\", 2); ioctl($disk, 0x8004587d, $flag) or die $!'";

#[test]
#[ignore = "needs root"]
fn a_power_cut_leaves_whole_results_and_loses_no_input() {
    const MOUNT: &str = "mount -o loop,noauto_da_alloc disk.img";
    // A burst is flushed together and a lone file by itself; retiring flushes even without `sync`.
    for (count, settings) in [
        (3000, "input.after = 'delete'\noutput.sync = false"),
        (1, "input.after = 'delete'\noutput.sync = false"),
        (3000, "input.after = 'keep'"),
        (1, "input.after = 'keep'"),
    ] {
        let site = Site::with_config(&format!("{settings}\nwatch.linger = '0s'"));
        tool(&mut site.shell("truncate -s 128M disk.img; mkfs.ext4 -q disk.img"));
        let mount = Mount::new(&site, MOUNT, "outbox");
        (0..count)
            .for_each(|number| site.write(format!("inbox/{}", name(number)), typed(number).0));
        let daemon = Daemon::start(&site, site.command("watch"));
        if settings.contains("delete") {
            daemon.removes(&format!("inbox/{}", name(0)));
        } else {
            daemon.makes(&format!("outbox/{}.out", name(0)));
            // Anyone's flush commits the journal, and with it the names, but not the bytes.
            tool(&mut site.shell("touch outbox/.other; sync outbox/.other"));
        }
        tool(&mut site.shell(CUT_THE_POWER));
        drop(daemon);
        drop(mount);

        let _mount = Mount::new(&site, MOUNT, "outbox");
        assert!(
            site.exists(format!("outbox/{}.out", name(0))),
            "a result that was relied on is gone"
        );
        for number in 0..count {
            match site.read(format!("outbox/{}.out", name(number))) {
                Some(result) => assert_eq!(result, typed(number).1, "a result is not whole"),
                None => assert!(
                    site.exists(format!("inbox/{}", name(number))),
                    "input {number} is lost"
                ),
            }
        }
    }
}
