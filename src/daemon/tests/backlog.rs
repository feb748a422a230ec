//! Many files at once: what starts first, and what is remembered of the rest.

use super::*;
use crate::outcome::{InputError, InputErrorKind};
use crate::spool::Progress;

const LIMITS: Limits = Limits {
    fresh_tasks: 2,
    fresh_finds: 1,
    backlog_tasks: 4,
    portion: 2,
    retries: 64,
    admitted_jobs: 64,
};

fn small_policy() -> Policy {
    Policy { limits: LIMITS, ..policy() }
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

fn paths(tasks: &[(String, LookTask)]) -> Vec<&str> {
    tasks.iter().map(|(path, _)| path.as_str()).collect()
}

impl Bench {
    /// Answers every file, in the order of their tasks. Returns those, and the most at a time.
    fn answer_all(&mut self) -> (Vec<(String, LookTask)>, usize) {
        let (mut tasks, mut answered, mut most) = (self.started(), 0, 0);
        while answered < tasks.len() {
            most = most.max(tasks.len() - answered);
            self.end_at(&tasks[answered].0, published());
            answered += 1;
            tasks.extend(self.started());
        }
        assert_eq!(self.waiting(), 0);
        (tasks, most)
    }
}

#[test]
fn the_backlog_starts_in_portions_and_the_status_has_all_of_it() {
    let old = names("old", 9);
    let mut bench = Bench::starting_with(small_policy(), &old);
    assert_eq!(bench.waiting(), 9);
    let waiting = bench.state.oldest_waiting(8, bench.now);
    assert_eq!(Vec::from_iter(waiting.iter().map(|waiter| waiter.path.to_string())), old[..8]);
    let (tasks, most) = bench.answer_all();
    assert_eq!((paths(&tasks), most), (old.iter().map(String::as_str).collect(), 5));
    assert!(tasks.iter().all(|(_, task)| task.pool == Pool::Backlog));
}

#[test]
fn a_fresh_arrival_passes_the_backlog_even_if_it_was_in_it() {
    let mut bench = Bench::starting_with(small_policy(), &names("old", 9));
    let under_way = bench.started();
    bench.event("new", FileEvent::Closed);
    bench.event("old8", FileEvent::RenamedHere(None));
    let fresh = bench.started();
    assert_eq!(paths(&fresh), ["new", "old8"]);
    assert!(fresh.iter().all(|(_, task)| task.pool == Pool::Small));
    under_way.iter().chain(&fresh).for_each(|(path, _)| bench.end_at(path, published()));
    assert_eq!(paths(&bench.answer_all().0), ["old4", "old5", "old6", "old7"]);
}

#[test]
fn a_mount_that_hangs_holds_up_only_its_own_backlog() {
    let all = [names("hung/", 9), names("well/", 2)].concat();
    let mut bench = Bench::starting_with(small_policy(), &all);
    bench.mount("hung");
    assert_eq!(paths(&bench.started()), [&all[9..], &all[..4]].concat());
    all[..2].iter().for_each(|path| bench.end_at(path, published()));
    assert_eq!(paths(&bench.started()), all[4..6]);
}

#[test]
fn a_file_settles_while_it_is_in_the_backlog_but_only_at_the_version_first_seen() {
    let old = names("old", 6);
    let mut bench = Bench::starting_with(small_policy(), &old);
    let first = bench.started();
    assert!(first.iter().all(|(_, task)| task.readiness.settled.is_none()));
    bench.now += SECOND;
    bench.state.handle_lost_events(bench.now);
    let entries = old.iter().map(|name| (name.as_str(), input(if name == "old5" { 2 } else { 1 })));
    bench.list(entries.collect(), Duration::ZERO);
    first.iter().for_each(|(path, _)| bench.end_at(path, published()));
    let settled = bench.started().into_iter().map(|(path, task)| (path, task.readiness.settled));
    let expected = ["old4", "old5"].map(|name| (name.into(), Some(version(1))));
    assert_eq!(Vec::from_iter(settled), expected);
}

#[test]
fn a_reload_has_kept_files_looked_at_again_in_portions() {
    let old = names("old", 9);
    let mut bench = Bench::starting_with(small_policy(), &old);
    bench.answer_all();
    bench.state.handle_reload(small_policy(), bench.now);
    bench.list_inputs(&old[..8], 1);
    assert_eq!(bench.waiting(), 8);
    let (tasks, most) = bench.answer_all();
    assert_eq!((tasks.len(), most), (8, 5));
    assert!(tasks.iter().all(|(_, task)| task.handled == Some(version(1))));
}

#[test]
fn kept_files_that_all_change_unannounced_go_through_the_backlog() {
    let old = names("old", 9);
    let mut bench = Bench::starting_with(small_policy(), &old);
    bench.answer_all();
    bench.list_inputs(&old, 2);
    let (tasks, most) = bench.answer_all();
    assert_eq!((tasks.len(), most), (9, 5));
    assert!(tasks.iter().all(|(_, task)| task.readiness.settled != Some(version(2))));
}

#[test]
fn kept_files_that_are_all_touched_go_through_the_backlog() {
    let old = names("old", 20);
    let mut bench = Bench::starting_with(small_policy(), &old);
    bench.answer_all();
    old.iter().for_each(|name| bench.event(name, FileEvent::RenamedHere(None)));
    let (tasks, most) = bench.answer_all();
    assert_eq!(tasks.len(), 20);
    assert!(most <= 7, "{most} at a time");
    assert!(tasks.iter().all(|(_, task)| task.readiness.last_writer == LastWriterEvent::Renamed));
}

#[test]
fn a_drop_that_a_listing_finds_passes_a_burst_but_a_burst_of_small_folders_does_not() {
    let mut bench = Bench::new(small_policy());
    bench.event("burst", FileEvent::FolderCreated);
    bench.list_inputs(&names("burst/", 20), 1);
    bench.started();
    for (folder, pause, passes) in [("a", SECOND, true), ("b", Duration::ZERO, false)] {
        bench.now += pause;
        bench.event(folder, FileEvent::FolderCreated);
        bench.list_inputs(&names(&format!("{folder}/"), 1), 1);
        assert_eq!(bench.started().len(), usize::from(passes));
    }
}

#[test]
fn a_removed_folder_leaves_nothing_in_the_backlog() {
    let mut bench = Bench::new(small_policy());
    bench.event("a", FileEvent::FolderCreated);
    bench.list_inputs(&names("a/", 20), 1);
    let under_way = bench.started();
    bench.event("a", FileEvent::Removed(None));
    assert_eq!(bench.waiting(), under_way.len() + 1);
    under_way.iter().for_each(|(path, _)| bench.end_at(path, TaskResult::Look(Err(Abort::Gone))));
    assert_eq!(paths(&bench.started()), [""; 0]);
}

#[test]
fn the_first_files_of_a_burst_pass_the_old_files_and_the_rest_follow_them() {
    let mut bench = Bench::starting_with(small_policy(), &names("old", 4));
    names("new", 6).iter().for_each(|name| bench.event(name, FileEvent::RenamedHere(None)));
    let (tasks, _) = bench.answer_all();
    assert_eq!(paths(&tasks).join(" "), "new0 new1 old0 old1 old2 old3 new2 new3 new4 new5");
    let new = tasks.iter().filter(|(path, _)| path.starts_with("new"));
    assert!(new.clone().all(|(_, task)| task.readiness.last_writer == LastWriterEvent::Renamed));
    assert_eq!(new.filter(|(_, task)| task.pool == Pool::Small).count(), LIMITS.fresh_tasks);
}

#[test]
fn a_result_name_that_is_freed_with_no_event_goes_to_the_file_that_lacked_it() {
    for is_still_looking in [false, true] {
        let mut bench = Bench::starting_with(policy(), &["x.in".into()]);
        bench.answer_all();
        bench.event("x", FileEvent::Closed);
        bench.next_look();
        let conflict = Err(InputError::new(InputErrorKind::Conflict, "").into());
        let mut result = Some(published_as(conflict));
        result.take_if(|_| !is_still_looking).into_iter().for_each(|result| bench.end(result));
        bench.list_inputs(&["x".into()], 1);
        let mut started = bench.started();
        result.into_iter().for_each(|result| bench.end_at("x", result));
        started.extend(bench.started());
        assert_eq!(paths(&started), ["x"]);
    }
}

#[test]
fn the_jobs_of_a_mount_that_hangs_hold_up_no_others() {
    let mut bench = Bench::new(Policy { is_queue: true, ..small_policy() });
    bench.mount("hung");
    let all = [names("hung/", 9), names("well/", 2)].concat();
    for (number, path) in (0..).zip(&all) {
        bench.state.handle_news(claimed_job(number, path, JobStep::Read), bench.now);
    }
    let started = |bench: &mut Bench| {
        let mut paths = Vec::from_iter(std::iter::from_fn(|| Some(bench.poll()?.0.to_string())));
        paths.sort();
        paths
    };
    assert_eq!(started(&mut bench), [&all[..4], &all[9..]].concat());
    let first = JobId { group: 0, number: 0 };
    bench.end_at(&all[0], TaskResult::Step(first, Ok(Progress::Forgotten)));
    assert_eq!(started(&mut bench), all[4..5]);
}

#[test]
fn one_at_a_time_waits_for_earlier_files_that_are_in_the_backlog_or_not_listed_yet() {
    let limits = Limits { backlog_tasks: 1, portion: 1, ..LIMITS };
    let (policy, old) =
        (Policy { problems: vec![one_at_a_time()], limits, ..policy() }, names("old", 3));
    let mut bench = Bench::starting_with(policy.clone(), &old);
    for is_reload in [false, true] {
        let began = bench.now;
        if is_reload {
            bench.state.handle_reload(policy.clone(), began);
            assert_eq!(bench.state.read_until(began + SECOND), began);
            bench.list_inputs(&old, 1);
        }
        for _ in &old {
            bench.now += SECOND;
            assert_eq!(bench.state.read_until(bench.now), began);
            bench.next_look();
            assert_eq!(bench.state.read_until(bench.now), began);
            bench.end(published());
        }
        assert_eq!(bench.state.read_until(bench.now), bench.now);
    }
}
