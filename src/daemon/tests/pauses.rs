//! What a pause holds back, and what it lets finish.

use super::*;
use crate::spool::{Disposal, Progress};

#[test]
fn kept_files_wait_through_a_reload_and_cause_no_wake_up() {
    let mut bench = Bench::starting_with(policy(), &["old".into()]);
    bench.state.handle_pause(true, bench.now);
    bench.event("new", FileEvent::RenamedHere(None));
    bench.state.handle_reload(policy(), bench.now);
    bench.list_inputs(&["new".into(), "old".into()], 1);
    bench.now += 10 * SECOND;
    assert!(bench.poll().is_none());
    assert_eq!((bench.waiting(), bench.state.work_under_way()), (2, 0));
    assert!(bench.state.poll_timeout().is_none_or(|due| due > bench.now));

    bench.state.handle_pause(false, bench.now);
    assert_eq!((bench.started().len(), bench.state.work_under_way()), (2, 2));
}

#[test]
fn a_job_that_has_started_is_finished_and_a_new_one_is_not_published() {
    let mut bench = Bench::new(Policy { is_queue: true, ..policy() });
    let publish = || JobStep::Publish { is_large: false };
    bench.state.handle_news(claimed_job(0, "started", JobStep::Read), bench.now);
    let (_, Action::Step { id, .. }) = bench.next() else { panic!("expected a step") };
    bench.state.handle_pause(true, bench.now);
    bench.state.handle_news(claimed_job(1, "new", publish()), bench.now);

    let published = Progress::Published(None, Disposal::Archive);
    for progress in [Progress::Next(publish()), published, Progress::Forgotten] {
        assert_eq!(bench.state.work_under_way(), 1);
        bench.end(TaskResult::Step(id, Ok(progress)));
        assert!(bench.poll().is_none_or(|(path, _)| path.to_string() == "started"));
    }
    assert_eq!((bench.waiting(), bench.state.work_under_way()), (1, 0));

    bench.state.handle_pause(false, bench.now);
    assert_eq!(bench.poll().unwrap().0.to_string(), "new");
}
