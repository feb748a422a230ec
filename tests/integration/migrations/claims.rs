//! Inputs that an earlier release had renamed to a hidden name.

use crate::harness::*;

fn site_with_archive() -> Site {
    Site::with_config(&queue_config("archive", "input.archive = 'archive'"))
}

#[test]
fn a_claim_with_no_sign_of_an_answer_is_answered() {
    let (site, long) = (site_with_archive(), "n".repeat(250));
    site.write("inbox/a/.dropsolve-claim.free.tetris", TETRIS);
    site.write("inbox/.dropsolve-claim.taken.in", TETRIS);
    site.write("inbox/taken.in", BLINDS);
    site.write(format!("inbox/.dropsolve-claim-79ffdeb3d658047e/{long}"), TETRIS);
    site.make_folder("inbox/.dropsolve-claim-0000000000000000");
    site.run("watch --once").exits(0);
    assert_eq!((site.names("inbox"), site.names("inbox/a")), (vec!["a".into()], vec![]));
    assert_eq!(site.files("archive"), ["a/free.tetris", &long, "taken.1.in", "taken.in"]);
    assert_eq!(
        site.contents("outbox"),
        [TETRIS_ANSWER, TETRIS_ANSWER, TETRIS_ANSWER, BLINDS_ANSWER]
    );
}

#[test]
fn a_claim_with_a_result_is_not_answered_again_and_its_marker_goes() {
    for after in ["archive", "delete", "keep"] {
        let site = Site::with_program("cat", &queue_config(after, "input.marker = '{name}.ok'"));
        site.write_in_order([
            ("inbox/a.own.ok", ""),
            ("inbox/.dropsolve-claim.a.own", "a\n"),
            ("inbox/.dropsolve-claim.b.own", "b\n"),
            ("outbox/a.own.out", "answer\n"),
            ("outbox/b.own.err", "failure\n"),
        ]);
        site.run("watch --once");
        assert_eq!(site.files("inbox"), [".done/a.own", ".failed/b.own"], "{after}");
        assert_eq!(site.files("outbox"), ["a.own.out", "b.own.err"]);
        assert_eq!(site.runs().len(), 0);
    }
}

#[test]
fn the_result_of_an_earlier_delivery_does_not_pass_for_a_claims() {
    let site = Site::with_program("cat", &queue_config("delete", ""));
    site.write_in_order([("outbox/a.own.out", "old\n"), ("inbox/.dropsolve-claim.a.own", "new\n")]);
    site.run("watch --once").exits(0);
    assert_eq!(site.contents("outbox"), ["new\n", "old\n"]);
}

#[test]
fn a_claim_whose_copy_reached_the_archive_is_not_archived_twice() {
    let gaps =
        [(&[][..], "a.in"), (&["a.1.in"], "a.in"), (&["a.in", "a.2.in", "a.3.in"], "a.1.in")];
    for (taken, gap) in gaps {
        let site = site_with_archive();
        site.make_folder("archive");
        taken.iter().for_each(|name| site.write(format!("archive/{name}"), BLINDS));
        site.write("inbox/.dropsolve-claim.a.in", TETRIS);
        tool(&mut site.shell(&format!("cp -p inbox/.dropsolve-claim.a.in archive/{gap}")));
        site.run("watch --once").exits(0);
        assert_eq!(site.files("inbox"), [""; 0]);
        assert_eq!(site.files("archive").len(), taken.len() + 1, "{:?}", site.files("archive"));
    }
}

#[test]
fn an_equal_earlier_delivery_does_not_pass_for_a_claims_copy() {
    let site = site_with_archive();
    site.write_in_order([("archive/a.in", TETRIS), ("inbox/.dropsolve-claim.a.in", TETRIS)]);
    tool(&mut site.shell("touch -r archive/a.in inbox/.dropsolve-claim.a.in"));
    site.run("watch --once").exits(0);
    assert_eq!(site.files("archive"), ["a.1.in", "a.in"]);
}

#[test]
fn a_claim_that_the_rules_now_ignore_gets_its_name_back() {
    let site = Site::with_config(&queue_config("delete", "input.ignore = ['*.mine']"));
    site.write("inbox/.dropsolve-claim.a.mine", TETRIS);
    site.run("watch --once").exits(0);
    assert_eq!((site.files("inbox"), site.files("outbox")), (vec!["a.mine".into()], vec![]));
}

#[test]
fn a_link_with_a_claims_name_is_left_alone() {
    let site = site_with_archive();
    site.write("private/a.tetris", TETRIS);
    site.link("inbox/.dropsolve-claim.a.tetris", "../private/a.tetris");
    site.link("inbox/.dropsolve-transfer-archive-1", "../private");
    site.run("watch --once").exits(0);
    assert_eq!(site.files("private"), ["a.tetris"]);
    assert_eq!((site.files("archive"), site.files("outbox")), (vec![], vec![]));
}
