//! Inputs that version 2 was copying to another file system.

use crate::harness::*;

const TRANSFER: &str = "inbox/.dropsolve-transfer-archive-1";

fn site_with_transfer(after: &str, plan: &str) -> Site {
    let site = Site::with_program("cat", &queue_config(after, "input.archive = 'archive'"));
    site.write(format!("{TRANSFER}/a.own"), "a\n");
    site.write(format!("{TRANSFER}/.plan"), plan);
    site
}

#[test]
fn a_transfer_is_finished_without_a_run_whatever_the_config_says_now() {
    for after in ["archive", "delete", "keep"] {
        let site = site_with_transfer(after, "\0a.own\0a.7.own\0b.own\0b.own\0");
        site.write(format!("{TRANSFER}/b.own"), "b\n");
        site.write("archive/a.7.own", "a\n");
        site.write("inbox/.dropsolve-transfer-failed-2/c.own", "c\n");
        site.run("watch --once");
        assert_eq!(site.files("archive"), ["a.7.own", "b.own"], "{after}");
        assert_eq!(site.names("inbox"), [".failed"]);
        assert_eq!(site.files("inbox"), [".failed/c.own"]);
        assert_eq!((site.runs().len(), super::record_count(&site)), (0, 0));
    }
}

#[test]
fn another_file_under_the_planned_name_does_not_pass_for_the_copy() {
    let site = site_with_transfer("archive", "\0a.own\0a.own\0");
    site.write("archive/a.own", "x\n");
    site.run("watch --once").exits(0);
    assert_eq!(site.contents("archive"), ["a\n", "x\n"]);
}

#[test]
fn a_plan_that_an_uploader_wrote_leads_nowhere_else() {
    let outside = ["../outside\0a.own\0b\0", "\0a.own\0../outside/b\0", "SITE/outside\0a.own\0b\0"];
    for plan in outside.into_iter().chain(["\0a.own\0\0", "\0\0\0", ""]) {
        let site = site_with_transfer("archive", "");
        site.write(
            format!("{TRANSFER}/.plan"),
            plan.replace("SITE", site.path("").to_str().unwrap()),
        );
        site.write("outside/b", "a\n");
        site.make_folder("archive");
        site.run("watch --once").exits(0);
        assert_eq!(site.files("archive"), ["a.own"], "{plan:?}");
        assert_eq!((site.files("outside"), site.files("inbox")), (vec!["b".into()], vec![]));
    }
}

#[test]
fn a_transfer_that_its_daemon_still_holds_is_left_alone() {
    let site = site_with_transfer("keep", "\0");
    let lock = std::fs::File::open(site.path(TRANSFER)).unwrap();
    lock.lock().unwrap();
    site.run("watch --once").exits(0);
    assert_eq!(site.files(TRANSFER), [".plan", "a.own"]);
}

#[test]
#[ignore = "needs root and bindfs"]
fn an_archive_that_hangs_holds_up_no_listing() {
    let site = site_with_transfer("archive", "\0a.own\0a.own\0");
    site.rename(TRANSFER, "transfer");
    let share = Share::new(&site, "server", "archive");
    site.write("server/a.own", "a\n");
    let daemon = site.watch();
    let hang = share.hang();
    site.write("new/.dropsolve-claim.b.tetris", TETRIS);
    site.write("new/c.tetris", TETRIS);
    site.rename("transfer", "new/.dropsolve-transfer-archive-1");
    site.rename("new", "inbox/new");
    daemon.gives("new/c.tetris.out", TETRIS_ANSWER);
    drop(hang);
    daemon.until("all are archived", || {
        site.files("server") == ["a.own", "new/b.tetris", "new/c.tetris"]
    });
}
