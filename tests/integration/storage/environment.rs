//! A bad file is not a bad disk, and the daemon stays inside its folders.

use std::fs;

use crate::harness::*;

#[test]
#[ignore = "needs root"]
fn a_full_outbox_blames_no_input_and_work_resumes() {
    let site = Site::with_config("input.after = 'delete'\nwatch.linger = '0s'");
    let _mount = Mount::new(&site, "mount -t tmpfs -o size=256k tmpfs", "outbox");
    let daemon = site.watch();
    assert!(fs::write(site.path("outbox/.ballast"), vec![1; 1 << 20]).is_err());
    (0..5).for_each(|number| site.write(format!("inbox/{number}.tetris"), TETRIS));
    (0..5).for_each(|number| daemon.holds(&format!("{number}.tetris"), "free some space"));
    assert_has(&site.run("status").stdout, "environment errors");
    assert_eq!(site.copies_in("inbox", TETRIS), 5);
    assert!(site.files("outbox").iter().all(|name| name.starts_with('.')));

    fs::remove_file(site.path("outbox/.ballast")).unwrap();
    (0..5).for_each(|number| daemon.gives(format!("{number}.tetris.out"), TETRIS_ANSWER));
    assert_eq!(daemon.stop().matches("WARN").count(), 1);
    assert_eq!(site.files("outbox").len(), 5);
}

#[test]
fn a_deleted_outbox_is_made_again() {
    let site = Site::new();
    let daemon = site.watch();
    wait_until("the outbox is removed", || fs::remove_dir_all(site.path("outbox")).is_ok());
    site.write("inbox/a.tetris", TETRIS);
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    daemon.ready();
}

#[test]
fn inputs_that_cannot_be_read_for_a_while_are_not_blamed() {
    let site = Site::with_config("[watch]\nsettle = '100ms'\nrescan = '1h'").unprivileged();
    for name in ["a.tetris", "b.tetris", "closed/c.tetris"] {
        site.write(format!("inbox/{name}"), TETRIS);
    }
    let set_modes = |mode| {
        ["a.tetris", "b.tetris", "closed"]
            .iter()
            .for_each(|name| site.set_mode(&format!("inbox/{name}"), mode))
    };
    set_modes(0);
    site.run("watch --once").exits(2);
    let daemon = site.watch();
    daemon.holds("a.tetris", "let dropsolve's user read it");
    daemon.logs("closed: cannot list the folder");
    daemon.settles();
    assert_eq!(site.files("outbox"), [""; 0]);

    set_modes(0o755);
    ["a", "b", "closed/c"]
        .iter()
        .for_each(|name| daemon.gives(format!("{name}.tetris.out"), TETRIS_ANSWER));
    daemon.recovers();
    site.write("inbox/closed/d.tetris", TETRIS);
    daemon.gives("closed/d.tetris.out", TETRIS_ANSWER);
    assert_eq!(daemon.stop().matches("cannot read the file").count(), 1);
}

#[test]
fn an_archive_that_cannot_be_written_holds_up_no_result() {
    let site =
        Site::with_config("input.after = 'archive'\n[watch]\nlinger = '0s'\nsettle = '100ms'")
            .unprivileged();
    site.make_folder("inbox/.done");
    site.set_mode("inbox/.done", 0o555);
    let daemon = site.watch();
    site.write("inbox/a.tetris", TETRIS);
    daemon.holds("a.tetris", "cannot archive the input");
    daemon.gives("a.tetris.out", TETRIS_ANSWER);
    site.set_mode("inbox/.done", 0o777);
    daemon.makes("inbox/.done/a.tetris");
    let log = daemon.stop();
    assert_eq!(
        (log.matches("WARN").count(), log.matches("a.tetris: tetris").count()),
        (1, 1),
        "{log}"
    );
}

#[test]
fn no_link_in_the_outbox_or_the_archive_is_followed() {
    let site = Site::with_config("input.after = 'archive'\nwatch.linger = '0s'");
    site.write("outside/precious", "mine");
    site.make_folder("outbox");
    site.link("outbox/a.tetris.out", "../outside/precious");
    site.link("outbox/folder", "../outside");
    site.link("inbox/.done", "../outside");
    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/folder/b.tetris", TETRIS);
    assert_has(&site.run("watch --once").exits(2).stderr, "link that is in the way");
    assert_eq!(
        (site.files("outside").len(), site.read("outside/precious").unwrap()),
        (1, "mine".into())
    );
    assert_eq!(site.read("outbox/a.tetris.1.out").unwrap(), TETRIS_ANSWER);
    assert_eq!(site.copies_in("inbox", TETRIS), 2);
}
