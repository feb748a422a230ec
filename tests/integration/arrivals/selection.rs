//! Which files are taken: `only`, `ignore`, and what is never an input.

use crate::harness::*;

/// The files among `names` that `batch` gives a result.
fn taken(config: &str, flags: &str, names: &[&str]) -> Vec<String> {
    let site = Site::with_config(config);
    names.iter().for_each(|name| site.write(format!("inbox/{name}"), TETRIS));
    site.run(&format!("batch {flags}")).exits(0);
    site.files("outbox").iter().map(|name| name.strip_suffix(".out").unwrap().into()).collect()
}

#[test]
fn only_takes_what_it_matches() {
    let names = ["a.in", "b.dat", "b.out", "c/d.dat", "c/d.out", "e.tmp"];
    assert_eq!(taken("input.only = ['*.IN', 'c']", "", &names), ["a.in", "c/d.dat"]);
    assert_eq!(taken("input.only = ['*.in']", "--only b.*", &names), ["b.dat"]);
    assert_eq!(taken("", "--only *.out --only *.tmp", &names), ["b.out", "c/d.out"]);
    assert_eq!(taken("", "--only *.{in,out} --ignore c", &names), ["a.in", "b.out"]);
}

#[test]
fn results_written_beside_their_inputs_are_never_taken() {
    let site = Site::new();
    site.write("t/a.out", TETRIS);
    assert_eq!(site.run("batch t --out t --only *.out --json").counts(["total"]), [0]);
}

#[test]
fn bins_litter_and_unfinished_folders_are_left_alone() {
    let names = [
        "#recycle/a",
        "x/@Recycle/a",
        "$Recycle.Bin/S-1/a",
        "System Volume Information/a",
        "#snapshot/a",
        "week.part/a",
        "x.download/y/a",
        "Icon\r",
        "ehthumbs.db",
        "a\u{f03a}Zone.Identifier",
        "recycle/a",
    ];
    assert_eq!(taken("", "", &names), ["recycle/a"]);
}

#[test]
fn globs_match_characters_in_either_spelling() {
    let config = "input.ignore = ['Entwürfe', '[čć]*', 'z\u{30c}?']";
    assert_eq!(taken(config, "", &["Entwu\u{308}rfe/a", "Č", "žš", "đ"]), ["đ"]);
}

#[test]
fn a_marker_and_a_result_have_the_same_stem() {
    let site = Site::with_config(
        "input.marker = '{stem}.done'\n\
         problems.pack = { command = ['cat'], extensions = ['tar.gz'], result = '{stem}.txt' }",
    );
    for name in ["a.tar.gz", "a.done", "b.tar.gz", "b.tar.done"] {
        site.write(format!("inbox/{name}"), "x\n");
    }
    site.run("batch");
    assert_eq!(site.files("outbox"), ["a.txt"]);
}

#[test]
fn a_folder_that_a_glob_spells_out_is_not_pruned() {
    let site = Site::with_config(&queue_config(
        "delete",
        "input.prune = true\ninput.only = ['*.tetris', 'only/']\n\
         problems.tetris.paths = ['./Class-B/deep/**', '*/in/**', '{c,d}/e*/**']",
    ));
    for folder in ["class-b/deep/er", "class", "x/in", "d/e", "only"] {
        site.write(format!("inbox/{folder}/a.tetris"), TETRIS);
    }
    site.run("watch --once").exits(0);
    assert_eq!(site.names("inbox"), ["class-b", "d", "only"]);
    assert_eq!(site.names("inbox/class-b"), ["deep"]);
    assert!(site.names("inbox/class-b/deep").is_empty() && site.names("inbox/d").is_empty());
}

#[test]
fn a_claimed_extension_beats_the_list_of_answers_and_notes() {
    let config = "problems.film = { command = ['cat'], extensions = ['mkv', 'json'] }";
    let names = [
        "Lights.Out.1999.mkv",
        "Readme first.mkv",
        "README.md",
        "a.mkv.out",
        "a.mkv.part",
        ".a.mkv",
    ];
    assert_eq!(taken(config, "", &names), names[..2]);
    assert!(taken(&format!("input.problems = ['tetris']\n{config}"), "", &names).is_empty());

    let site = Site::with_config(config);
    site.write("t/To.Err.Again.json", "x");
    for _ in 0..2 {
        assert_eq!(
            site.run("batch --config config.toml t --out t --format json --json").counts(["total"]),
            [1]
        );
    }
}

#[test]
fn what_other_tools_are_still_writing_is_left_alone() {
    let names = ["job/_temporary/0/a", "a._COPYING_", "b.ytdl", "b.part-Frag3", "c.aria2", "d"];
    assert_eq!(taken("", "", &names), ["d"]);
}

#[test]
fn batch_leaves_a_download_until_its_control_file_is_gone() {
    for control_file in ["inbox/a.fingers.aria2", "inbox/a.fingers.lftp-pget-status"] {
        let site = Site::new();
        site.write("inbox/a.fingers", FINGERS);
        site.write(control_file, "");
        assert_has(&site.run("batch").exits(2).stdout, "its download is not finished");
        assert!(site.files("outbox").is_empty());
        std::fs::remove_file(site.path(control_file)).unwrap();
        site.run("batch").exits(0);
        assert_eq!(site.read("outbox/a.fingers.out").unwrap(), FINGERS_ANSWER);
    }
}

#[test]
fn the_files_of_a_folder_that_is_being_downloaded_wait() {
    let site = Site::with_config(&queue_config("delete", ""));
    site.write("inbox/new/album.aria2", "");
    site.write("inbox/new/album/disc/a.fingers", FINGERS);
    site.run("batch inbox --out out").exits(2);
    assert!(site.files("out").is_empty());
    let daemon = site.watch();
    daemon.holds("new/album/disc/a.fingers", "its download");
    std::fs::remove_file(site.path("inbox/new/album.aria2")).unwrap();
    daemon.gives("new/album/disc/a.fingers.out", FINGERS_ANSWER);
}

#[test]
fn downloads_among_many_files_are_left() {
    let site = Site::with_config("threads = 1\noutput.sync = false");
    (0..300).for_each(|number| site.write(format!("inbox/{number}.fingers"), FINGERS));
    (0..300).step_by(50).for_each(|it| site.write(format!("inbox/{it}.fingers.aria2"), ""));
    site.run("batch");
    assert_eq!(site.files("outbox").len(), 294);
}

#[test]
fn batch_counts_the_visible_files_that_it_left_alone() {
    let site = Site::with_config("input.ignore = ['*.mine']");
    for name in ["a.tetris", "README", "b.part", "c/d.mine", ".hidden"] {
        site.write(format!("inbox/{name}"), TETRIS);
    }
    let run = site.run("batch -v").exits(0);
    assert_has(&run.stdout, "3 files were left alone");
    assert_has(&run.stderr, "README: left alone: it is named like an answer or a note");
    assert_eq!(site.run("batch --json").counts(["total", "left_alone"]), [1, 3]);
}

#[test]
fn a_download_that_starts_after_a_burst_waits() {
    let site = Site::with_config("threads = 1\noutput.sync = false");
    let daemon = site.watch();
    (0..300).for_each(|number| site.write(format!("staged/{number}.fingers"), FINGERS));
    site.rename("staged", "inbox/a");
    daemon.until("all are answered", || daemon.status()["solved"] == 300);
    // Whichever thread gets them, the downloads are a burst too.
    let suspended = Suspended::new(daemon.pid());
    for number in 300..600 {
        site.write(format!("inbox/a/{number}.fingers.aria2"), "");
        site.write(format!("inbox/a/{number}.fingers"), FINGERS);
    }
    drop(suspended);
    site.write("inbox/a/last.fingers", FINGERS);
    daemon.gives("a/last.fingers.out", FINGERS_ANSWER);
    daemon.until("the downloads wait", || daemon.status()["waiting_count"] == 300);
    assert_eq!(site.files("outbox").len(), 301);
}
