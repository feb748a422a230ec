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
