//! The spool: who may use it, and what happens when it is damaged.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use crate::harness::*;

/// A site whose one job has been claimed, and whose daemon was stopped while the program ran.
fn site_with_a_job() -> Site {
    let site = Site::with_program("await go; cat", &queue_config("archive", ""));
    let daemon = site.watch();
    site.deliver("inbox/a.own", "text");
    daemon.until("the program runs", || site.runs().len() == 1);
    daemon.removes("inbox/a.own");
    daemon.stop();
    site.write("go", "");
    site
}

fn notes(site: &Site) -> String {
    let is_notes = |name: &String| name.ends_with("notes.jsonl");
    format!("inbox/{}", site.files("inbox").into_iter().find(is_notes).unwrap())
}

#[test]
fn a_second_daemon_on_a_queue_is_refused_even_with_another_outbox() {
    let site = Site::with_config(&queue_config("archive", ""));
    let _daemon = site.watch();
    assert_has(&site.run("watch --once --outbox other").exits(2).stderr, "another daemon");
    assert_eq!(site.path("inbox").join(SPOOL).metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_subfolder_that_is_the_inbox_of_another_queue_is_left_to_that() {
    let site = Site::with_program("cat", &format!("{PATIENT}\ninput.after = 'archive'"));
    site.make_folder("inbox/inner");
    let outer = site.watch();
    let inner = site.start("watch --inbox inbox/inner --outbox other --after archive");
    // The reserve is made once the spool is locked.
    inner.makes(&format!("inbox/inner/{SPOOL}/reserve"));
    site.deliver("inbox/inner/a.own", "text");
    inner.makes("other/a.own.out");
    outer.reports("another daemon");
    assert_eq!((site.runs().len(), site.files("outbox").len()), (1, 0));
}

#[test]
fn jobs_are_finished_after_a_change_to_keep() {
    let site = site_with_a_job();
    site.set_program("");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".done/a.own"]);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "text");
}

#[test]
fn a_torn_last_note_is_passed_over() {
    let site = site_with_a_job();
    site.write(notes(&site), site.read(notes(&site)).unwrap() + r#"{"number":0,"pa"#);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [".done/a.own"]);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "text");
}

#[test]
fn an_input_whose_note_is_lost_or_leads_elsewhere_is_still_set_aside() {
    for is_lost in [true, false] {
        let site = site_with_a_job();
        let text = site.read(notes(&site)).unwrap();
        assert_has(&text, r#""a.own""#);
        match is_lost {
            true => fs::remove_file(site.path(notes(&site))).unwrap(),
            false => site.write(notes(&site), text.replace(r#""a.own""#, r#""../../a.own""#)),
        }
        site.run("watch --once").exits(1);
        assert_eq!(site.contents("inbox/.failed"), ["text"]);
        assert_eq!((site.files("inbox").len(), site.exists("a.own")), (1, false));
    }
}

#[test]
#[ignore = "needs root"]
fn a_spool_of_another_user_is_not_trusted() {
    let site = site_with_a_job();
    chown(site.path("inbox").join(SPOOL), Some(1234), None).unwrap();
    assert_has(&site.run("watch --once").exits(2).stderr, "belongs to another user");
    assert_eq!((site.runs().len(), site.copies_in("inbox", "text")), (1, 1));
}

#[test]
fn a_job_goes_on_when_its_folder_is_replaced_and_takes_no_spool_that_was_left_there() {
    let config = |linger| format!("{PATIENT}\ninput.after = 'archive'\nwatch.linger = '{linger}'");
    let site = Site::with_program("cat", &config("1h"));
    site.make_folder("inbox/sub");
    site.run("watch --once --inbox inbox/sub --outbox other --after archive").exits(0);
    let daemon = site.watch();
    site.deliver("inbox/sub/a.own", "text");
    daemon.gives("sub/a.own.out", "text");
    site.rename("inbox/sub", "elsewhere");
    site.link("inbox/sub", "../elsewhere");
    site.set_program(&config("0s"));
    daemon.reload();
    daemon.makes("inbox/.done/sub/a.own");
}
