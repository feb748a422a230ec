//! `input.prune`: folders that came with their files are removed.

use crate::harness::*;

const PRUNE: &str = "input.prune = true";

#[test]
fn the_same_folder_can_be_moved_in_again() {
    for (after, more) in [("archive", ""), ("delete", "watch.events = false")] {
        let site = Site::with_config(&queue_config(after, &format!("{PRUNE}\n{more}")));
        let daemon = site.watch();
        for ((text, answer), number) in [(typed(1), ""), (typed(2), ".1")] {
            site.write("export/deep/er/a.fingers", text);
            site.write("export/bad.tetris", BAD_TETRIS);
            tool(&mut site.shell("mv export inbox/"));
            daemon.gives(format!("export/deep/er/a.fingers{number}.out"), &answer);
            daemon.removes("inbox/export");
        }
        let failed = || site.files("inbox/.failed/export");
        daemon.until("both have been set aside", || failed() == ["bad.1.tetris", "bad.tetris"]);
    }
}

#[test]
fn only_folders_that_it_emptied_go() {
    let site =
        Site::with_config(&queue_config("delete", &format!("{PRUNE}\ninput.ignore = ['*.mine']")));
    for folder in ["emptied/deep", "hidden", "ignored", "parent", "shared/emptied"] {
        site.write(format!("inbox/{folder}/a.tetris"), TETRIS);
    }
    site.make_folder("inbox/always-empty");
    site.make_folder("inbox/parent/always-empty");
    site.write("inbox/hidden/.keep", "");
    site.write("inbox/ignored/a.mine", "x");
    site.write("inbox/shared/upload.part", "x");
    site.run("watch --once").exits(0);
    assert_eq!(site.names("inbox"), ["always-empty", "hidden", "ignored", "parent", "shared"]);
    assert_eq!(site.names("inbox/parent"), ["always-empty"]);
    assert_eq!(site.files("inbox"), ["hidden/.keep", "ignored/a.mine", "shared/upload.part"]);
    assert!(!site.exists("inbox/shared/emptied"));
}

#[test]
fn the_inbox_itself_stays() {
    let site = Site::with_config(&queue_config("delete", PRUNE));
    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/sub/a.tetris", TETRIS);
    site.run("watch --once").exits(0);
    assert!(site.exists("inbox") && site.names("inbox").is_empty());
}

#[test]
fn a_folder_that_someone_else_emptied_stays() {
    let site = Site::with_config(&queue_config("delete", PRUNE));
    let daemon = site.watch();
    site.write("inbox/theirs/placeholder.tetris", "");
    daemon.holds("theirs/placeholder.tetris", "empty");
    site.rename("inbox/theirs/placeholder.tetris", "gone");
    site.deliver("inbox/ours/a.tetris", TETRIS);
    daemon.removes("inbox/ours");
    daemon.settles();
    assert!(site.exists("inbox/theirs"));
}

#[test]
fn a_folder_that_is_moved_in_stays_for_linger_even_if_its_files_are_old() {
    let linger = std::time::Duration::from_millis(500);
    let site =
        Site::with_config(&format!("{PRUNE}\ninput.after = 'delete'\nwatch.linger = '500ms'"));
    site.write("sub/a.tetris", TETRIS);
    let daemon = site.watch();
    std::thread::sleep(linger);
    let before = std::time::Instant::now();
    site.rename("sub", "inbox/sub");
    daemon.removes("inbox/sub");
    assert!(before.elapsed() >= linger, "{:?}", before.elapsed());
}

#[test]
fn a_marker_does_not_keep_its_folder() {
    let config = queue_config("archive", &format!("{PRUNE}\ninput.marker = '{{name}}.done'"));
    let site = Site::with_config(&config);
    for (folder, marker) in [("empty", ""), ("full", "checksum")] {
        site.write(format!("inbox/{folder}/a.tetris"), TETRIS);
        site.write(format!("inbox/{folder}/a.tetris.done"), marker);
    }
    site.run("watch --once").exits(0);
    assert_eq!(site.names("inbox"), [".done"]);
}

#[test]
fn nothing_is_pruned_by_default_or_by_batch() {
    for (more, arguments) in [("", "watch --once"), (PRUNE, "batch")] {
        let site = Site::with_config(&queue_config("delete", more));
        site.write("inbox/sub/a.tetris", TETRIS);
        site.run(arguments).exits(0);
        assert!(site.exists("inbox/sub"), "{arguments}");
    }
}

#[test]
fn a_folder_that_stood_empty_or_that_the_config_names_stays_through_restarts() {
    let more = format!("{PRUNE}\nproblems.tetris.paths = ['class-b/**']");
    let site = Site::with_config(&queue_config("delete", &more));
    site.make_folder("inbox/scanner");
    site.run("watch --once").exits(0);
    for _ in 0..2 {
        for folder in ["scanner/monday", "class-b", "came"] {
            site.write(format!("inbox/{folder}/a.tetris"), TETRIS);
        }
        site.run("watch --once").exits(0);
        assert_eq!(site.names("inbox"), ["class-b", "scanner"]);
        assert_eq!(site.names("inbox/scanner"), [""; 0]);
    }
}
