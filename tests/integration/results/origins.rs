//! One folder with the results of several trees, or of a tree and a queue.

use std::fs;

use crate::harness::*;

#[track_caller]
fn assert_conflicts(site: &Site, arguments: &str, count: u64) {
    let summary = site.run(&format!("{arguments} --json")).exits(1).json();
    assert_eq!(summary["failed_by_kind"]["conflict"], count, "{arguments}");
}

fn two_trees_share_a_folder(site: &Site) {
    site.write("a/both.in", TETRIS);
    site.run("batch a --out done").exits(0);
    site.write("b/both.in", BLINDS);
    site.write("b/later.in", BLINDS);
    for flags in ["--dry-run", "", "--force"] {
        assert_conflicts(site, &format!("batch b --out done {flags}"), 1);
    }
    site.write("a/later.in", TETRIS);
    assert_conflicts(site, "batch a --out done", 1);
    assert_eq!(site.read("done/both.in.out").unwrap(), TETRIS_ANSWER);
    assert_eq!(site.read("done/later.in.out").unwrap(), BLINDS_ANSWER);

    // Each still replaces its own.
    site.write("a/both.in", BLINDS);
    site.write("b/later.in", TETRIS);
    ["a", "b"]
        .iter()
        .for_each(|tree| assert_conflicts(site, &format!("batch {tree} --out done"), 1));
    assert_eq!(site.read("done/both.in.out").unwrap(), BLINDS_ANSWER);
    assert_eq!(site.read("done/later.in.out").unwrap(), TETRIS_ANSWER);
}

#[test]
fn no_tree_replaces_the_results_of_another() {
    two_trees_share_a_folder(&Site::new());
}

#[test]
#[ignore = "needs root"]
fn nor_does_it_without_extended_attributes() {
    let site = Site::new();
    let _mount = Mount::new(&site, "mount -t ramfs ramfs", "done");
    two_trees_share_a_folder(&site);
}

#[test]
fn a_tree_keeps_its_results_when_it_is_moved_or_copied_with_them() {
    let site = Site::new();
    site.write("project/cases/1.in", TETRIS);
    site.run("batch project/cases --out project/done").exits(0);
    tool(&mut site.shell("cp -r project copy; mv project/cases moved"));
    for (tree, out) in [("copy/cases", "copy/done"), ("moved", "project/done")] {
        site.write(format!("{tree}/1.in"), BLINDS);
        site.run(&format!("batch {tree} --out {out}")).exits(0);
        assert_eq!(site.contents(out), [BLINDS_ANSWER]);
    }
}

#[test]
fn the_results_of_a_queue_are_safe_from_inputs_that_stay() {
    for arguments in ["batch", "batch --force", "watch --once --after keep"] {
        let site = Site::with_program("grep good", &queue_config("delete", ""));
        let deliver = |texts: [&str; 3]| {
            for (name, text) in ["a.own", "sub/b.own", "c.own"].iter().zip(texts) {
                site.write(format!("inbox/{name}"), text);
            }
        };
        deliver(["good 1", "good 2", "bad"]);
        site.run("watch --once").exits(1);
        let results = ["a.own.out", "sub/b.own.out", "c.own.err"];
        let read = || results.map(|name| site.read(format!("outbox/{name}")).unwrap());
        let of_jobs = read();

        deliver(["good 3", "", "good 4"]);
        site.run(arguments).exits(1);
        assert_eq!(read(), of_jobs, "{arguments}");
        assert_has(&site.read("outbox/a.own.err").unwrap(), "would replace that of a job");
        assert_eq!(site.read("outbox/c.own.out").unwrap(), "good 4\n");
        assert_eq!(site.runs().len(), 4, "a program ran for a name that was taken");

        site.set_program(PATIENT);
        fs::remove_dir_all(site.path("inbox/.failed")).unwrap();
        assert_has(&site.run("retry c.own").exits(0).stdout, "nothing to retry");
        fs::remove_file(site.path("outbox/a.own.out")).unwrap();
        site.run(&format!("{arguments} --only a.own")).exits(0);
        assert_eq!(read(), ["good 3\n", &of_jobs[1], &of_jobs[2]]);
        assert!(!site.exists("outbox/a.own.err"));
    }
}

#[test]
fn a_queues_config_tells_whose_results_an_outbox_without_a_note_has() {
    let site = Site::with_config(&queue_config("delete", ""));
    for (folder, arguments) in [("sub/", "batch inbox/sub --out outbox/sub"), ("", "batch")] {
        site.write(format!("outbox/{folder}a.in.out"), "of a job\n");
        site.write(format!("inbox/{folder}a.in"), TETRIS);
        site.run(arguments).exits(1);
        assert_eq!(site.read(format!("outbox/{folder}a.in.out")).unwrap(), "of a job\n");
    }
}

#[test]
fn the_daemon_and_a_batch_in_the_outbox_leave_each_others_results() {
    for config in [queue_config("keep", ""), queue_config("delete", "output.existing = 'replace'")]
    {
        let site = Site::with_config(&config);
        site.write("cases/1.in", TETRIS);
        site.run("batch cases").exits(0);
        site.write("inbox/cases/1.in", BLINDS);
        site.write("inbox/cases/2.in", BLINDS);
        site.run("watch --once");
        site.write("cases/2.in", TETRIS);
        assert_conflicts(&site, "batch cases", 1);
        assert_eq!(site.read("outbox/cases/1.in.out").unwrap(), TETRIS_ANSWER);
        assert_eq!(site.read("outbox/cases/2.in.out").unwrap(), BLINDS_ANSWER);
    }
}

#[test]
fn a_crash_while_the_origin_is_noted_leaves_nothing_behind() {
    for command in BATCH_AND_DAEMON {
        let (site, left) = (Site::new(), "outbox/.dropsolve/.dropsolve-0123456789abcdef-0.tmp");
        site.write("inbox/a.tetris", TETRIS);
        site.write(left, "tree ../in");
        site.run(command).exits(0);
        assert_eq!(site.read("outbox/.dropsolve/origin").unwrap(), "tree ../inbox\n");
        assert!(!site.exists(left), "{command}");
    }
}
