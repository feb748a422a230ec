//! What `batch` wrote is an expected answer only under `--answers`.

use super::{COUNTS, site_with};
use crate::harness::*;

const NAMINGS: [&str; 3] = ["append", "out", "ans"];

#[test]
fn a_program_is_not_held_to_its_own_output() {
    for naming in NAMINGS {
        for (input, answer) in [("#.in", "#.sol"), ("#", "#.a"), ("in#.txt", "out#.txt")] {
            let site = site_with(&[]);
            for (name, number) in [(input, "1"), (answer, "1"), (input, "2")] {
                site.write(format!("t/{}", name.replace('#', number)), number);
            }
            site.run(&format!("batch t --out t --naming {naming} -- cat")).exits(0);
            let run = site.run("check t --json -- cat").exits(1);
            assert_eq!(run.counts(COUNTS), [2, 1, 0, 1, 0, 0], "{naming} {input}");
            assert_has(&run.stderr, "only if `--answers` names its folder");
            let run = site.run("check t --answers t --json -- cat").exits(0);
            assert_eq!(run.counts(["total", "matched"]), [2, 2], "{naming} {input}");
        }
    }
}

#[test]
fn nor_wherever_batch_put_it() {
    for (batch, tests, answers) in [
        ("t/in --out t/out", "t", "t"),
        ("t/in --out t/out", "t/in", "t/out"),
        ("t/in --out t/ans", "t/in", "t/ans"),
        ("t --out t", "t/in", "t/in"),
        ("t/in --out t/in --force", "t/in/1.in", "t/in"),
    ] {
        let site = site_with(&["in/1.in=1", "ans/README="]);
        site.run(&format!("batch {batch} -- cat")).exits(0);
        assert_has(&site.run(&format!("check {tests} -- cat")).exits(1).stdout, "1 missing");
        site.run(&format!("check {tests} --answers {answers} -- cat")).exits(0);
    }
}

#[test]
fn it_neither_hides_nor_contradicts_an_expected_answer() {
    for (input, answer) in [("1.in", "1.sol"), ("in1.dat", "out1.dat"), ("in/1.txt", "out/1.txt")] {
        for naming in NAMINGS {
            let site = site_with(&[&format!("{input}=1"), &format!("{answer}=2"), "gen.py="]);
            site.run(&format!("batch t --out t --naming {naming} -- cat")).exits(0);
            site.run("check t -- cat").exits(1);
            assert_eq!(site.run("check t --json -- echo 2").exits(0).counts(["total"]), [1]);
            assert_has(&site.run("check t --answers t -- cat").exits(1).stdout, "disagree");
        }
    }
}

#[test]
fn a_result_whose_input_is_gone_is_missing_where_it_counts() {
    let site = site_with(&["1.in=1", "1.ans=1", "2.in=2"]);
    ["done", "t"].iter().for_each(|out| _ = site.run(&format!("batch t --out {out} -- cat")));
    std::fs::remove_file(site.path("t/2.in")).unwrap();
    assert_has(&site.run("check t --answers done -- cat").exits(1).stdout, "2.in.out: an expected");
    site.run("check t -- cat").exits(0);
}

const CORRECTING: &str = "mkdir t/cases; cd t; echo 1 >cases/1.in
    $DROPSOLVE batch cases --out cases --naming ans -- cat
    if $DROPSOLVE check cases -- cat; then exit 1; fi
    echo 2 >cases/1.ans; $DROPSOLVE check cases -- echo 2";

#[test]
fn a_result_that_someone_corrected_is_theirs() {
    tool(&mut Site::new().shell(&format!("mkdir t; {CORRECTING}")));
}

#[test]
#[ignore = "needs root"]
fn the_same_holds_without_extended_attributes() {
    let script = format!("mkdir t; mount -t ramfs none t; {CORRECTING}; ls -A cases");
    let site = Site::new();
    let mut command = site.other_command("unshare");
    command.args(["-m", "sh", "-ec", &script]).env("DROPSOLVE", env!("CARGO_BIN_EXE_dropsolve"));
    assert_has(&tool(&mut command), ".dropsolve-written-");
}
