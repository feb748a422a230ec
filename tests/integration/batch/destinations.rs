//! The folder that a tree's results go to without `--out`.

use std::fs;

use crate::harness::*;

#[test]
fn trees_of_one_name_each_keep_a_folder() {
    let site = Site::new();
    for round in [0, 10] {
        for (number, class) in ["a", "b", "c"].iter().enumerate() {
            site.write(format!("{class}/homework/1.fingers"), typed(round + number).0);
            site.run(&format!("batch {class}/homework")).exits(0);
        }
        for (number, folder) in ["homework", "homework-2", "homework-3"].iter().enumerate() {
            let answer = site.read(format!("outbox/{folder}/1.fingers.out"));
            assert_eq!(answer.unwrap(), typed(round + number).1);
        }
    }
    fs::remove_dir_all(site.path("a")).unwrap();
    site.write("d/homework/1.fingers", FINGERS);
    assert_has(&site.run("batch d/homework --dry-run").exits(0).stdout, "outbox/homework-4\n");
    assert_eq!(site.names("outbox").len(), 3);
}

#[test]
fn trees_of_one_name_that_start_together_get_a_folder_each() {
    let site = Site::new();
    (0..4).for_each(|number| site.write(format!("{number}/tests/1.fingers"), typed(number).0));
    let batches = [0, 1, 2, 3].map(|number| site.start(&format!("batch {number}/tests")));
    batches.into_iter().for_each(|mut batch| assert_eq!(batch.ends(), Some(0)));
    assert_eq!(site.contents("outbox"), [0, 1, 2, 3].map(|number| typed(number).1));
}

#[test]
fn the_folder_for_a_subfolder_of_the_inbox_is_left_to_that() {
    for after in ["keep", "delete"] {
        let site = Site::with_config(&queue_config(after, ""));
        site.write("inbox/cases/1.in", TETRIS);
        site.run("watch --once").exits(0);
        site.write("cases/1.in", BLINDS);
        site.run("batch cases").exits(0);
        assert_eq!(site.read("outbox/cases/1.in.out").unwrap(), TETRIS_ANSWER);
        assert_eq!(site.read("outbox/cases-2/1.in.out").unwrap(), BLINDS_ANSWER);
    }
}

#[test]
fn a_subfolder_of_a_kept_inbox_has_the_same_results_however_it_is_reached() {
    let site = Site::new();
    for (number, arguments) in ["batch", "batch inbox/sub", "watch --once"].iter().enumerate() {
        site.write("inbox/sub/1.fingers", typed(number).0);
        site.run(arguments).exits(0);
        assert_eq!(site.contents("outbox"), [typed(number).1]);
    }
}

#[test]
fn the_folder_is_never_hidden() {
    let site = Site::new();
    for tree in ["inbox/.done", ".dropsolve", "..."] {
        site.write(format!("{tree}/a.tetris"), TETRIS);
    }
    site.run("batch inbox/.done").exits(0);
    site.run("batch .dropsolve").exits(0);
    assert_has(&site.run("batch ...").exits(2).stderr, "use --out");
    assert_eq!(site.files("outbox"), ["done/a.tetris.out", "dropsolve/a.tetris.out"]);
}

#[test]
fn a_folder_that_names_no_tree_goes_to_the_first_that_comes() {
    let site = Site::new();
    site.make_folder("outbox/cases/.dropsolve");
    site.write("outbox/cases/1.in.out", "earlier\n");
    site.write("cases/1.in", TETRIS);
    site.run("batch cases").exits(0);
    assert_eq!(site.contents("outbox"), [TETRIS_ANSWER]);
}
