//! `batch`: what it takes, where it writes, and what it leaves alone.

use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;

use crate::harness::*;

const COUNTS: [&str; 5] = ["total", "written", "unchanged", "failed", "skipped"];

#[test]
fn a_tree_is_mirrored_and_its_inputs_stay() {
    let site = Site::with_config("input.after = 'delete'");
    site.write("inbox/a/b/x.in", TETRIS);
    site.write("inbox/empty.fingers", "");
    site.write("inbox/bad.tetris", BAD_TETRIS);
    site.link("inbox/link.tetris", "bad.tetris");
    assert_eq!(site.run("batch --json").exits(1).counts(COUNTS), [4, 2, 0, 1, 1]);
    assert_eq!(site.files("outbox"), ["a/b/x.in.out", "bad.tetris.err", "empty.fingers.out"]);
    assert_eq!(site.read("outbox/a/b/x.in.out").unwrap(), TETRIS_ANSWER);
    assert!(site.read("outbox/bad.tetris.err").unwrap().starts_with("bad.tetris:2:1: error: "));
    assert_eq!(site.files("inbox").len(), 4);
}

#[test]
fn hidden_temporary_and_answer_files_are_never_inputs() {
    let site = Site::with_config("inbox = '.'\n[input]\nignore = ['*.BAK', 'old/*', 'drafts']");
    let names = ".a .git/a a~ ~$a a.tmp a.PART a.partial a.filepart a.crdownload a.download a.swp Thumbs.db desktop.ini \
                 a:Zone.Identifier @eaDir/a x/__MACOSX/a lost+found/a a.out a.out.1 a.ans a.ans.1 01.a a.err a.err.json \
                 output01.txt readme.md x/y.bak old/a x/drafts/a flagged outbox/a";
    names.split(' ').for_each(|name| site.write(name, TETRIS));
    ["x/old/a", "README/a", "output.txt"].iter().for_each(|name| site.write(name, TETRIS));
    assert_eq!(site.run("batch --json --ignore flag*").exits(0).counts(COUNTS), [3, 3, 0, 0, 0]);
    assert_eq!(
        site.run("batch .git --out done --json").counts(["written"]),
        [1],
        "only the path below the root counts"
    );
}

#[test]
fn results_are_named_as_the_config_says() {
    for (flags, expected) in [
        ("", ["bad.in.err", "x.in.1a.out", "x.in.out", "y.tetris.out"]),
        ("--naming out", ["bad.in.err", "x.out", "x.out.1a", "y.tetris.out"]),
        ("--naming ans", ["bad.in.err", "x.ans", "x.ans.1a", "y.tetris.ans"]),
        (
            "--naming out --format json",
            ["bad.in.err.json", "x.out.1a.json", "x.out.json", "y.tetris.out.json"],
        ),
    ] {
        let site = Site::new();
        ["x.in", "x.in.1a", "y.tetris"]
            .iter()
            .for_each(|name| site.write(format!("inbox/{name}"), TETRIS));
        site.write("inbox/bad.in", BAD_TETRIS);
        site.run(&format!("batch {flags}")).exits(1);
        assert_eq!(site.files("outbox"), expected);
    }
}

#[test]
fn an_input_that_would_take_anothers_place_fails_as_a_conflict() {
    let site = Site::new();
    site.write("inbox/x", FINGERS);
    site.write("inbox/x.in", TETRIS);
    site.write("inbox/y.in", TETRIS);
    site.make_folder("outbox/y.out");
    assert_eq!(
        site.run("batch --naming out --json").exits(1).json()["failed_by_kind"]["conflict"],
        2
    );
    assert_eq!(site.read("outbox/x.out").unwrap(), TETRIS_ANSWER);
    assert_eq!(site.files("outbox"), ["x.err", "x.out", "y.in.err"]);
}

#[test]
fn another_tree_goes_to_a_folder_of_its_name_or_to_out() {
    let site = Site::new();
    site.write("some/tests/a.tetris", TETRIS);
    site.run("batch some/tests/").exits(0);
    assert_eq!(site.files("outbox"), ["tests/a.tetris.out"]);
    site.write("some/tests/results/notes.txt", "mine");
    site.run("batch some/tests --out some/tests/results").exits(0);
    site.run("batch some/tests --out some/tests --ignore results").exits(0);
    assert_eq!(
        site.files("some/tests"),
        ["a.tetris", "a.tetris.out", "results/a.tetris.out", "results/notes.txt"]
    );
}

#[test]
fn a_rerun_rewrites_only_what_differs_and_says_which() {
    let site = Site::new();
    site.write("inbox/a.fingers", FINGERS);
    site.write("inbox/b.tetris", TETRIS);
    site.write("inbox/s.tetris", "2 3\n.aa\naa.\n");
    site.run("batch").exits(1);
    let stamp = || {
        site.path("outbox/a.fingers.out")
            .metadata()
            .map(|file| (file.ino(), file.modified().unwrap()))
            .unwrap()
    };
    let before = stamp();

    site.write("config.toml", "problems.tetris.shapes = ['O', 'I', 'T', 'L', 'Z', 'S']");
    for (arguments, stays) in [("batch --dry-run", true), ("batch", false)] {
        let said = site.run(arguments).exits(0).stdout;
        assert_has(&said, "changed b.tetris: was 1 1 1 1 1, now 1 1 1 1 1 0\n");
        assert_has(&said, "changed s.tetris: was a failure, now 0 0 0 0 0 1\n");
        assert_has(&said, "2 written, 1 unchanged, 0 failed");
        assert_eq!(
            (site.exists("outbox/s.tetris.err"), site.exists("outbox/s.tetris.out")),
            (stays, !stays)
        );
    }
    assert_eq!(stamp(), before);
}

#[test]
fn a_dry_run_makes_nothing() {
    let site = Site::new();
    site.write("inbox/a/b.tetris", TETRIS);
    assert_eq!(site.run("batch --dry-run --json").exits(0).counts(COUNTS), [1, 1, 0, 0, 0]);
    assert!(!site.exists("outbox"));
}

#[test]
fn peoples_own_answers_are_safe_without_force() {
    let site = Site::new();
    for (name, input, answer) in [
        ("differs", TETRIS, "mine\n"),
        ("equal", TETRIS, TETRIS_ANSWER),
        ("fails", BAD_TETRIS, "mine\n"),
    ] {
        site.write(format!("tests/{name}.in"), input);
        site.write(format!("tests/{name}.out"), answer);
    }
    site.write("tests/new.in", TETRIS);
    for written in [1, 0] {
        let run = site.run("batch tests --out tests --naming out --json").exits(1);
        assert_eq!(run.counts(COUNTS), [4, written, 2 - written, 2, 0]);
        assert_eq!(run.json()["failed_by_kind"]["conflict"], 2);
    }
    assert_eq!(
        [site.read("tests/differs.out").unwrap(), site.read("tests/fails.out").unwrap()],
        ["mine\n"; 2]
    );

    site.run("batch tests --out tests --naming out --force").exits(1);
    assert_eq!(site.read("tests/differs.out").unwrap(), TETRIS_ANSWER);
    assert!(
        site.exists("tests/fails.in.err")
            && !site.exists("tests/fails.out")
            && !site.exists("tests/.dropsolve")
    );
}

#[test]
fn a_folder_that_batch_made_or_found_empty_is_its_own() {
    let site = Site::new();
    site.make_folder("empty");
    for out in ["empty", "made/here"] {
        for (input, answer) in [(TETRIS, TETRIS_ANSWER), (BLINDS, BLINDS_ANSWER)] {
            site.write("inbox/x.in", input);
            site.run(&format!("batch --out {out}")).exits(0);
            assert_eq!(site.read(format!("{out}/x.in.out")).unwrap(), answer);
        }
    }
}

#[test]
fn failures_are_listed_by_kind_and_capped() {
    let site = Site::new();
    (10..35).for_each(|number| site.write(format!("inbox/{number}.tetris"), BAD_TETRIS));
    site.write("inbox/x.csv", "a,b\n");
    let said = site.run("batch").exits(1).stdout;
    assert_has(&said, "failed, unrecognised (1):\n  x.csv: error: ");
    assert_has(&said, "failed, malformed (25):\n  10.tetris:2:1: error: ");
    assert_has(&said, "and 15 more: -v logs them all; see also the *.err files in ");
    assert!(!said.contains("20.tetris"));
}

#[test]
fn follow_takes_links_and_copes_with_loops() {
    let site = Site::new();
    site.write("elsewhere/a.tetris", TETRIS);
    for (link, target) in [
        ("folder", "../elsewhere"),
        ("b.tetris", "folder/a.tetris"),
        ("loop", "."),
        ("self", "self"),
        ("broken", "no"),
    ] {
        site.link(&format!("inbox/{link}"), target);
    }
    assert_eq!(site.run("batch --json").exits(0).counts(COUNTS), [5, 0, 0, 0, 5]);
    assert_eq!(site.run("batch --follow --json").exits(0).counts(COUNTS), [5, 2, 0, 0, 3]);
    assert_eq!(site.files("outbox"), ["b.tetris.out", "folder/a.tetris.out"]);
}

#[test]
fn an_input_past_64_folders_fails_as_a_limit() {
    let site = Site::new();
    site.write(format!("inbox/{}a.tetris", "d/".repeat(64)), TETRIS);
    site.write(format!("inbox/{}a.tetris", "d/".repeat(65)), TETRIS);
    assert_eq!(site.run("batch --json").exits(1).counts(COUNTS), [2, 1, 0, 1, 0]);
    assert_has(
        &site.read(format!("outbox/{}a.tetris.err", "d/".repeat(65))).unwrap(),
        "the limit is 64",
    );
}

#[test]
fn an_unreadable_input_is_skipped_and_not_blamed() {
    let site = Site::new().unprivileged();
    site.write("inbox/secret.tetris", TETRIS);
    site.write("inbox/open.tetris", TETRIS);
    site.set_mode("inbox/secret.tetris", 0);
    assert_eq!(site.run("batch --json").exits(2).counts(COUNTS), [2, 1, 0, 0, 1]);
    assert_eq!(site.files("outbox"), ["open.tetris.out"]);
}

fn many_inputs(site: &Site, count: usize) {
    (0..count).for_each(|number| {
        site.write(format!("inbox/{}/{number}.fingers", number % 7), typed(number).0)
    });
}

fn assert_all_answered(site: &Site, out: &str, count: usize) {
    assert_eq!(site.files(out).len(), count, "there are stray files");
    for number in 0..count {
        assert_eq!(
            site.read(format!("{out}/{}/{number}.fingers.out", number % 7)).unwrap(),
            typed(number).1
        );
    }
}

#[test]
fn shards_run_at_once_and_do_each_input_exactly_once() {
    let site = Site::new();
    many_inputs(&site, 600);
    let written: Vec<_> = std::thread::scope(|scope| {
        let site = &site;
        let shards = [1, 2, 3].map(|index| {
            scope.spawn(move || site.run(&format!("batch --out out --json --shard {index}/3")))
        });
        shards
            .into_iter()
            .map(|shard| shard.join().unwrap().exits(0).counts(["total", "written"]))
            .collect()
    });
    // The split is a promise: these numbers come from the reference implementation of XXH3.
    assert_eq!(written, [[208; 2], [202; 2], [190; 2]]);
    assert_all_answered(&site, "out", 600);
}

#[test]
fn after_an_interrupt_or_a_kill_a_rerun_finishes_the_job() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let site = Site::with_config(
            "[problems.slow]\ncommand = ['sh', '-c', 'while [ -e hold ]; do sleep 0.1; done']",
        );
        many_inputs(&site, 3000);
        // It keeps the run alive until the signal comes.
        site.write("inbox/last.slow", "x");
        site.write("hold", "");
        let mut run = Daemon::start(&site, site.command("batch"));
        run.makes("outbox/0");
        run.signal(signal);
        assert_eq!(run.ends(), code);
        std::fs::remove_file(site.path("hold")).unwrap();
        assert_eq!(site.run("batch --json --ignore *.slow").exits(0).counts(["total"]), [3000]);
        _ = std::fs::remove_file(site.path("outbox/last.slow.out"));
        assert_all_answered(&site, "outbox", 3000);
    }
}

#[test]
fn a_sweep_spares_the_temporary_files_of_a_run_that_is_alive() {
    let site = Site::new();
    for id in ["dead", "alive"] {
        site.write(format!("outbox/.dropsolve/.dropsolve-{id}.run"), "");
        site.write(format!("outbox/a/.dropsolve-{id}-1.tmp"), "half");
    }
    let marker = std::fs::File::open(site.path("outbox/.dropsolve/.dropsolve-alive.run")).unwrap();
    marker.lock().unwrap();
    site.run("batch").exits(0);
    assert_eq!(site.files("outbox"), ["a/.dropsolve-alive-1.tmp"]);
}

#[test]
#[ignore = "needs script(1)"]
fn a_terminal_gets_a_bar_with_rate_and_time_left() {
    let site = Site::with_config("problems.slow.command = ['sleep', '0.3']");
    (0..4).for_each(|number| site.write(format!("inbox/{number}.slow"), "x"));
    let screen = tool(
        site.shell("script -qec \"stty cols 80; $DROPSOLVE batch -j1\" /dev/null")
            .env("TERM", "xterm"),
    );
    assert!(
        screen.contains("/4 files, ") && screen.contains("/s, ") && screen.contains(" left"),
        "{screen}"
    );
    assert_eq!(site.run("batch --force").stderr, "");
}
