//! Lists of moves that chance seldom finds.

use super::moves::Move::{self, *};
use super::moves::{Kind, Marking, Method, Settings, Slow, UserAction};
use super::simulate;
use crate::daemon::policy::Limits;

fn archiving() -> Settings {
    Settings {
        after: "archive",
        marker: None,
        replaces: false,
        one_at_a_time: false,
        lingers: true,
        events: true,
        limits: Limits::default(),
        rearranges: false,
        ends_with_once: false,
        once: false,
        edition: 0,
    }
}

fn upload(name: &'static str) -> Move {
    User(UserAction::Upload(name, Method::Rename, Kind::Plain, Marking::After))
}

#[test]
fn a_file_that_is_rotated_just_before_its_claim_has_one_job() {
    let moves = vec![
        upload("a.cat"),
        WorkFor(5000, Slow::Claims),
        User(UserAction::Rename("a.cat", "b.cat")),
        upload("a.cat"),
        WorkFor(100, Slow::Events),
    ];
    simulate(Settings { rearranges: true, ..archiving() }, moves).check_queue();
}

#[test]
fn a_job_that_starts_again_does_not_replace_the_result_of_a_later_one() {
    let moves = vec![
        upload("a.cat"),
        WorkFor(1500, Slow::Nothing),
        User(UserAction::Append("a.cat")),
        WorkFor(1500, Slow::Programs),
        upload("a.cat"),
        WorkFor(100, Slow::Programs),
        RunProgram(1),
        RunProgram(1),
        WorkFor(100, Slow::Programs),
    ];
    simulate(Settings { replaces: true, ..archiving() }, moves).check_queue();
}

#[test]
fn jobs_that_were_taken_out_of_order_keep_their_order_through_a_crash() {
    let moves = vec![
        WorkFor(100, Slow::Nothing),
        upload("a.cat"),
        upload("b.cat"),
        WorkFor(100, Slow::Reading),
        Work(1),
        WorkFor(100, Slow::Results),
        Crash,
    ];
    simulate(Settings { one_at_a_time: true, ..archiving() }, moves).check_queue();
}

#[test]
fn a_job_does_not_follow_the_rename_of_a_file_that_has_been_overwritten() {
    let moves = vec![
        upload("a.key"),
        WorkFor(1500, Slow::Nothing),
        User(UserAction::Upload("a.key", Method::InPlace, Kind::Plain, Marking::After)),
        User(UserAction::Rename("a.key", "a.cat")),
    ];
    simulate(Settings { rearranges: true, ..archiving() }, moves).check_queue();
}

#[test]
fn after_a_crash_a_run_waits_for_an_earlier_job_that_is_still_being_read() {
    let mut moves = vec![upload("a.cat"), upload("b.cat"), WorkFor(1500, Slow::Programs), Crash];
    // Both files are looked at, and then only the later job is read.
    moves.extend([
        WorkFor(100, Slow::Reading),
        Work(0),
        Work(0),
        Work(1),
        WorkFor(100, Slow::Reading),
    ]);
    simulate(Settings { one_at_a_time: true, ..archiving() }, moves).check_queue();
}

#[test]
fn a_claim_that_a_full_outbox_has_put_off_is_made_up_for() {
    simulate(archiving(), vec![upload("a.cat"), WorkFor(6000, Slow::FullOutbox)]).check_queue();
}

#[test]
fn jobs_that_wait_only_on_disk_are_answered_once_and_in_order() {
    for interruption in [Wait(1), Crash, Reload { changes_command: true }] {
        let mut moves = vec![SetPaused(true), WorkFor(100, Slow::Nothing)];
        for name in ["f.cat", "e.cat", "a.cat", "d.cat", "a.cat", "b.cat"] {
            moves.extend([upload(name), WorkFor(6000, Slow::Nothing)]);
        }
        moves.extend([interruption, WorkFor(100, Slow::Nothing), SetPaused(false)]);
        let limits = Limits { admitted_jobs: 1, ..Limits::default() };
        simulate(Settings { limits, one_at_a_time: true, replaces: true, ..archiving() }, moves)
            .check_queue();
    }
}

#[test]
fn a_file_that_is_renamed_overwritten_and_renamed_back_has_one_job() {
    let moves = vec![
        upload("b.cat"),
        WorkFor(1001, Slow::Nothing),
        User(UserAction::Rename("b.cat", "a.cat")),
        User(UserAction::Upload("a.cat", Method::InPlace, Kind::Plain, Marking::After)),
        WorkFor(0, Slow::Programs),
        User(UserAction::Rename("a.cat", "b.cat")),
    ];
    simulate(Settings { rearranges: true, ..archiving() }, moves).check_queue();
}
