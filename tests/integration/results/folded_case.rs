//! An outbox on which `a` and `A` are one name.

use crate::harness::*;

const PAIRS: [[&str; 2]; 2] = [["a.fingers", "A.fingers"], ["é.fingers", "É.fingers"]];

fn exfat(site: &Site, point: &str) -> Mount {
    tool(&mut site.shell("truncate -s 16M exfat.img; mkfs.exfat exfat.img"));
    Mount::new(site, "mount -t exfat-fuse -o loop exfat.img", point)
}

#[test]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn of_two_inputs_that_stay_one_fails_and_the_other_keeps_its_answer() {
    for (first, below) in [("batch", ""), ("watch --once", ""), ("batch", "stick/")] {
        let site = Site::with_config("threads = 4\nwatch.settle = '100ms'");
        let _mount = exfat(&site, &format!("outbox/{below}"));
        let mut winners = None;
        for (round, arguments) in [first, "batch --force", "watch --once"].iter().enumerate() {
            for (index, name) in PAIRS.iter().flat_map(|pair| pair.iter().enumerate()) {
                site.write(format!("inbox/{below}{name}"), typed(2 * round + index).0);
            }
            site.run(arguments).exits(1);
            // The driver caches what other spellings led to, so each result is read under its own.
            let results = site.files("outbox");
            let winner = |[name, _]: [&str; 2]| {
                let read = |ending| {
                    let wanted = format!("{below}{name}.{ending}");
                    let found = results.iter().find(|it| it.to_lowercase() == wanted).unwrap();
                    site.read(format!("outbox/{found}")).unwrap()
                };
                assert_has(&read("err"), "would replace that of");
                (0..2).find(|index| read("out") == typed(2 * round + index).1).unwrap()
            };
            let now = PAIRS.map(winner);
            assert_eq!(*winners.get_or_insert(now), now, "{first}, then {arguments}");
        }
    }
}

#[test]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn two_folders_are_one_too_even_among_the_users_own_files() {
    for flags in ["", "--force"] {
        let site = Site::new();
        let _mount = exfat(&site, "stick");
        site.write("stick/mine", "");
        site.write("inbox/sub/a.in", TETRIS);
        site.write("inbox/SUB/a.in", BLINDS);
        let run = site.run(&format!("batch --out stick --json {flags}")).exits(1);
        assert_eq!(run.counts(["written", "failed"]), [1, 1]);
    }
}

#[test]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn of_two_failures_the_second_is_reported_without_a_file() {
    let site = Site::new();
    let _mount = exfat(&site, "outbox");
    site.write("inbox/a.tetris", BAD_TETRIS);
    site.write("inbox/A.tetris", BAD_TETRIS);
    let summary = site.run("batch --json").exits(1).json();
    assert_eq!(summary["failed_by_kind"], serde_json::json!({"conflict": 1, "malformed": 1}));
}

#[test]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn an_input_that_is_renamed_to_capitals_keeps_its_result() {
    let site = Site::new();
    let _mount = exfat(&site, "outbox");
    site.write("inbox/sub/a.in", TETRIS);
    site.run("batch").exits(0);
    tool(&mut site.shell("rm -r inbox/sub"));
    site.write("inbox/SUB/A.in", BLINDS);
    site.run("batch").exits(0);
    assert_eq!(site.contents("outbox"), [BLINDS_ANSWER]);
}

#[test]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn a_job_replaces_only_the_result_of_its_very_name() {
    for (existing, first_kept) in [("number", 0), ("replace", 6)] {
        let config = queue_config("delete", &format!("output.existing = '{existing}'"));
        let site = Site::with_config(&config);
        let _mount = exfat(&site, "outbox");
        for round in [0, 6] {
            let names = PAIRS.as_flattened().iter().chain(&["sub/b.fingers", "SUB/b.fingers"]);
            for (name, number) in names.zip(round..) {
                site.write(format!("inbox/{name}"), typed(10 + number).0);
            }
            site.run("watch --once").exits(0);
        }
        let answers = Vec::from_iter((first_kept..12).map(|number| typed(10 + number).1));
        assert_eq!(site.contents("outbox"), answers);
    }
}
