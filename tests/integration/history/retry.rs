//! `dropsolve retry`

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown};

use super::*;

#[test]
fn a_failed_input_is_run_again_under_the_name_that_it_came_with() {
    let program = "problems.own.command = ['sh', '-c', 'cat mended -']\ninput.prune = true";
    let site = Site::with_config(&queue_config("archive", program));
    site.write("inbox/.failed/day/orders.own", "an earlier one\n");
    let daemon = site.watch();
    site.deliver("inbox/day/orders.own", "today\n");
    daemon.leaves_in_inbox(&[".failed/day/orders.1.own", ".failed/day/orders.own"]);
    daemon.removes("inbox/day");
    site.write("mended", "");

    let before = site.files("inbox");
    let planned = site.run("retry orders.1.own --dry-run").exits(0).stdout;
    assert_has(&planned, "would move day/orders.1.own to the inbox as day/orders.own\n");
    assert_eq!(site.files("inbox"), before);
    assert_eq!(
        site.run("retry orders.1.own").exits(0).stdout,
        planned.replace("would move", "moved")
    );
    daemon.gives("day/orders.own.out", "today\n");
    daemon.makes("inbox/.done/day/orders.own");
    assert_eq!(site.files("inbox/.failed"), ["day/orders.own"]);
    assert_eq!(column(&records(&site), "outcome"), ["failed", "solved"]);
}

#[test]
fn it_never_overwrites_and_each_delivery_of_a_name_gets_its_turn() {
    let site = Site::with_config(&queue_config("delete", ""));
    process(&site, &[("a.tetris", "first\n")]);
    process(&site, &[("a.tetris", "second\n")]);
    site.write("inbox/a.tetris", TETRIS);
    assert_has(
        &site.run("retry").exits(1).stdout,
        "left a.1.tetris: the inbox already has a.tetris",
    );
    assert_eq!(site.read("inbox/a.tetris").unwrap(), TETRIS);
    process(&site, &[]);
    for turn in ["first\n", "second\n", "first\n"] {
        assert_has(&site.run("retry --dry-run").exits(1).stdout, "would move 1 of 2");
        assert_has(&site.run("retry").exits(1).stdout, "moved 1 of 2");
        assert_eq!(site.read("inbox/a.tetris").unwrap(), turn);
        process(&site, &[]);
    }
    assert_eq!(site.contents("inbox/.failed"), ["first\n", "second\n"]);
    assert_eq!(records(&site).len(), 6);
}

#[test]
fn a_name_is_kept_unless_the_history_knows_better() {
    let site = Site::with_config(&queue_config("archive", ""));
    let odd = OsStr::from_bytes(b"inbox/\xff.tetris");
    for _ in 0..2 {
        site.write(odd, BAD_TETRIS);
        process(&site, &[("own.1.tetris", BAD_TETRIS), ("a\\xfe.tetris", BAD_TETRIS)]);
    }
    site.run("retry *.1.tetris --dry-run").exits(1);
    ["own.1.tetris", "a\\xfe.tetris"].iter().for_each(|name| {
        fs::remove_file(site.path("inbox/.failed").join(name)).unwrap();
    });
    fs::remove_file(site.path(OsStr::from_bytes(b"inbox/.failed/\xff.tetris"))).unwrap();
    site.write("inbox/.failed/unknown.2.tetris", BAD_TETRIS);
    site.write("inbox/.failed/own.1.tetris~", "an editor's backup");
    site.run("retry --config outbox/../config.toml").exits(0);
    assert!(site.exists(odd));
    let names = [
        ".failed/own.1.tetris~",
        "a\\xfe.tetris",
        "own.1.tetris",
        "unknown.2.tetris",
        "\u{fffd}.tetris",
    ];
    assert_eq!(site.files("inbox"), names);
}

#[test]
fn neither_an_edited_history_nor_a_link_leads_out_of_the_inbox() {
    let site = Site::with_config(&queue_config("archive", ""));
    process(&site, &[("a/a.tetris", BAD_TETRIS), ("b/c.tetris", BAD_TETRIS)]);
    let path = &segments(&site)[0];
    let edited = fs::read_to_string(path).unwrap().replace(":\"a/a.tetris\"", ":\"../a.tetris\"");
    fs::write(path, edited).unwrap();
    site.write("outside/private", "x");
    site.link("inbox/.failed/link", "../../outside");
    fs::remove_dir(site.path("inbox/b")).unwrap();
    site.link("inbox/b", "../outside");
    assert_has(&site.run("retry").exits(2).stderr, "cannot move b/c.tetris");
    assert_eq!(site.files("outside"), ["private"]);
    assert_eq!(site.files("inbox"), [".failed/b/c.tetris", ".failed/link", "a/a.tetris", "b"]);
}

#[test]
fn answered_inputs_stay_where_the_failed_folder_is_also_the_archive() {
    let site =
        Site::with_config(&queue_config("archive", "input.archive = 'old'\ninput.failed = 'old'"));
    process(&site, &[("good.tetris", TETRIS), ("bad.tetris", BAD_TETRIS)]);
    site.run("retry").exits(0);
    assert_eq!([site.files("inbox"), site.files("old")], [["bad.tetris"], ["good.tetris"]]);
}

#[test]
fn an_input_gets_a_marker() {
    let site = Site::with_config(&queue_config("archive", "input.marker = '{name}.done'"));
    let markers = [("a.tetris.done", ""), ("b.tetris.done", "a checksum\n")];
    process(&site, &[[("a.tetris", BAD_TETRIS), ("b.tetris", BAD_TETRIS)], markers].concat());
    site.write("inbox/.failed/a.tetris", TETRIS);
    assert_has(&site.run("retry").exits(0).stdout, "moved 2 of 2");
    assert!(markers.iter().all(|(marker, _)| site.exists(format!("inbox/{marker}"))));
    process(&site, &[]);
    assert_eq!(site.read("outbox/a.tetris.out").unwrap(), TETRIS_ANSWER);
}

#[test]
fn with_nothing_to_retry_it_says_so() {
    let site = Site::with_config("watch.settle = '10ms'");
    process(&site, &[("good.tetris", TETRIS)]);
    for arguments in ["retry", "retry --inbox inbox"] {
        assert_has(&site.run(arguments).exits(0).stdout, "nothing to retry");
    }
}

#[test]
#[ignore = "needs root"]
fn from_another_disk_it_is_copied_with_its_owner_or_stays_whole() {
    let site = Site::with_config("input.failed = 'failed'");
    let _mount = Mount::tmpfs(&site, "1m", "inbox");
    site.write("failed/a/small.tetris", BAD_TETRIS);
    chown(site.path("failed/a/small.tetris"), Some(1), Some(2)).unwrap();
    chown(site.path("inbox"), Some(3), None).unwrap();
    site.write("failed/large.fingers", large_text(1, 2));
    assert_has(&site.run("retry").exits(2).stderr, "cannot move large.fingers");
    assert_eq!(
        [site.files("inbox"), site.files("failed")],
        [["a/small.tetris"], ["large.fingers"]]
    );
    assert_eq!(site.contents("inbox"), [BAD_TETRIS]);
    let owner = |path| site.path(path).metadata().unwrap().uid();
    assert_eq!(["inbox/a/small.tetris", "inbox/a"].map(owner), [1, 3]);
}
