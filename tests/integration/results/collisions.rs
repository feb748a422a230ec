//! Under `result`, a name that another input's result, or an input, has already.

use std::fs;

use crate::harness::*;

/// `a.jpg` and `a.gif` both ask for `a.png`.
fn thumbnails(config: &str) -> Site {
    let config = format!(
        "{PATIENT}\noutput.format = 'json'\nproblems.own.extensions = ['jpg', 'gif']
         problems.own.result = '{{stem}}.png'\n{config}"
    );
    Site::with_program("grep -v bad", &config)
}

#[test]
fn of_two_inputs_present_together_one_fails_and_the_winner_stays() {
    for first in BATCH_AND_DAEMON {
        let site = thumbnails("threads = 4");
        for number in 0..10 {
            site.write(format!("inbox/{number}.jpg"), "jpg\n");
            site.write(format!("inbox/{number}.gif"), "gif\n");
        }
        let winners = |arguments| {
            site.run(arguments).exits(1);
            assert_eq!(site.files("outbox").len(), 20, "{arguments}");
            let winner = |number| {
                let winner = site.read(format!("outbox/{number}.png")).unwrap();
                let loser = if winner == "jpg\n" { "gif" } else { "jpg" };
                assert_eq!(site.failure_kind(&format!("{number}.{loser}")), "conflict");
                winner
            };
            (0..10).map(winner).collect::<Vec<_>>()
        };
        let at_first = winners(first);
        for again in ["batch", "batch --force", "watch --once"] {
            assert_eq!(winners(again), at_first, "{first}, then {again}");
        }
    }
}

#[test]
fn equal_bytes_are_a_conflict_too() {
    let site = thumbnails("");
    site.write("inbox/a.jpg", "same\n");
    site.write("inbox/a.gif", "same\n");
    assert_eq!(site.run("batch --json").exits(1).json()["failed_by_kind"]["conflict"], 1);
}

#[test]
fn the_first_keeps_the_name_and_removing_it_clears_the_conflict() {
    for [first, second] in [["a.jpg", "a.gif"], ["a.gif", "a.jpg"]] {
        let site = thumbnails("");
        let daemon = site.watch();
        site.deliver(format!("inbox/{first}"), "first\n");
        daemon.gives("a.png", "first\n");
        site.deliver(format!("inbox/{second}"), "second\n");
        let failure = format!("outbox/{second}.err.json");
        daemon.makes(&failure);
        assert_eq!(site.failure_kind(second), "conflict");
        assert_has(&site.read(&failure).unwrap(), first);
        assert_eq!(site.read("outbox/a.png").unwrap(), "first\n");

        site.deliver(format!("inbox/{first}"), "first again\n");
        daemon.gives("a.png", "first again\n");
        fs::remove_file(site.path(format!("inbox/{first}"))).unwrap();
        daemon.gives("a.png", "second\n");
        daemon.removes(&failure);
    }
}

#[test]
fn a_failure_never_removes_another_inputs_result() {
    for arguments in BATCH_AND_DAEMON {
        let site = thumbnails("");
        site.write("inbox/a.jpg", "good\n");
        site.run(arguments).exits(0);
        site.write("inbox/a.gif", "bad\n");
        site.run(arguments).exits(1);
        assert_eq!(site.files("outbox"), ["a.gif.err.json", "a.png"]);

        fs::remove_file(site.path("inbox/a.jpg")).unwrap();
        site.deliver("inbox/a.gif", "bad again\n");
        site.run(arguments).exits(1);
        assert_eq!(site.read("outbox/a.png").as_deref(), Some("good\n"), "{arguments}");
    }
}

#[test]
fn a_job_never_replaces_the_result_of_another_name() {
    for existing in ["number", "replace"] {
        let site = thumbnails(&format!(
            "input.after = 'delete'\nwatch.linger = '0s'\noutput.existing = '{existing}'"
        ));
        for name in ["a.jpg", "a.gif"] {
            site.deliver(format!("inbox/{name}"), name);
            site.run("watch --once").exits(0);
        }
        assert_eq!(site.files("outbox"), ["a.1.png", "a.png"]);
        assert_eq!(site.read("outbox/a.png").unwrap(), "a.jpg\n");
    }
}

#[test]
fn a_named_result_and_a_default_one_collide_too() {
    for arguments in BATCH_AND_DAEMON {
        let site =
            Site::with_program("cat", &format!("{PATIENT}\nproblems.own.result = '{{stem}}.out'"));
        site.write("inbox/a.tetris", TETRIS);
        site.write("inbox/a.tetris.own", "program");
        site.run(arguments).exits(1);
        let is_programs = site.read("outbox/a.tetris.out").unwrap() == "program";
        let loser = if is_programs { "outbox/a.tetris.err" } else { "outbox/a.tetris.own.err" };
        assert!(site.exists(loser), "{:?}", site.files("outbox"));
    }
}

#[test]
fn a_result_never_replaces_an_input_even_with_force() {
    for template in ["{name}", "{stem}.tetris"] {
        for text in ["good\n", "bad\n"] {
            let config = format!("{PATIENT}\nproblems.own.result = '{template}'");
            let site = Site::with_program("grep good && echo more", &config);
            site.write("tree/a.own", text);
            site.write("tree/a.tetris", TETRIS);
            let run = site.run("batch tree --out tree --force --json").exits(1);
            assert_eq!(run.counts(["failed"]), [1], "{template}");
            assert_eq!(site.read("tree/a.own").unwrap(), text);
            assert_eq!(site.read("tree/a.tetris").unwrap(), TETRIS);
        }
    }
}

#[test]
fn a_folder_result_never_replaces_a_folder_of_inputs() {
    let config = format!("{PATIENT}\nproblems.own.result = '{{stem}}'");
    let site = Site::with_file_program("folder", r#": > "$2/new""#, &config);
    site.write("tree/a.own", "x");
    site.write("tree/a/b.tetris", TETRIS);
    let run = site.run("batch tree --out tree --force --json").exits(1);
    assert_eq!(run.json()["failed_by_kind"]["conflict"], 1);
    assert_eq!(site.files("tree/a"), ["b.tetris", "b.tetris.out"]);
}

#[test]
fn an_input_that_a_run_leaves_out_keeps_its_result() {
    let site = thumbnails("");
    site.write("inbox/a.jpg", "jpg\n");
    site.write("inbox/a.gif", "gif\n");
    site.run("batch --only *.jpg").exits(0);
    site.run("batch --only *.gif").exits(1);
    assert_eq!(site.failure_kind("a.gif"), "conflict");
    assert_eq!(site.read("outbox/a.png").unwrap(), "jpg\n");
}
