//! `batch`: each input's result is written, or in a dry run only compared.

use std::path::Path;
use std::sync::Arc;

use super::task::{Task, TaskResult};
use super::{Destination, Pass};
use crate::error::Fatal;
use crate::history::Work;
use crate::input::Input;
use crate::outbox::{
    CacheRule, CachedResult, Change, Effect, Outbox, OutboxWriter, StageOptions, Staged,
};
use crate::pipeline::{Abort, Committer, LONGEST_GATHERING, ProgramJob, Reading, Reply, Verdict};
use crate::report::{Row, RowStatus};
use crate::sys::real_path;

/// Where an input's result is to come from.
enum Source {
    Verdict(Verdict),
    Cache(CachedResult, Work),
    Program(ProgramJob),
}

/// Solves every input and writes its result.
pub(crate) fn write_results(
    pass: Pass,
    destination: &Destination,
    each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let (writer, _lock) = destination.open_for_writing(&pass)?;
    let (committer, force, run) =
        (Committer::new(LONGEST_GATHERING), destination.force, Arc::clone(&writer.run));
    let work = move |task: Task, reply: Reply<_>| match read_and_stage(&task, &writer, force) {
        Ok((progress, Some(staged))) => committer.submit(staged, progress, reply),
        ended => reply.send(ended.map(|(progress, _)| progress)),
    };
    let passed = run_into(destination, pass, work, each);
    run.end();
    passed
}

/// Solves every input, and tells what writing its result would change.
pub(crate) fn preview_results(
    pass: Pass,
    destination: &Destination,
    each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let (outbox, force) = (destination.forced(destination.open(&pass)), destination.force);
    let work = move |task, reply: Reply<_>| reply.send(read_and_compare(&task, &outbox, force));
    run_into(destination, pass, work, each)
}

fn run_into(
    destination: &Destination,
    pass: Pass,
    work: impl Fn(Task, Reply<TaskResult>) + Send + Sync + 'static,
    mut each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let outbox: Arc<Path> = real_path(&destination.root).into();
    let items = pass.selection.items();
    pass.run(items, work, |mut row| {
        row.outbox = Some(Arc::clone(&outbox));
        each(row);
    })
}

fn read_and_stage(
    task: &Task,
    writer: &Arc<OutboxWriter>,
    force: bool,
) -> Result<(TaskResult, Option<Staged>), Abort> {
    let ((staged, effect), work) = match read(task, &writer.outbox, force)? {
        (input, Source::Verdict(verdict)) => {
            let cache_key = verdict.cache_key.as_ref();
            let options = StageOptions { cache_key, ..StageOptions::default() };
            (writer.stage(&input, &verdict.solved, options)?, Work::of(&verdict))
        }
        (_, Source::Cache(cached, work)) => (writer.stage_cached(&task.path, cached)?, work),
        (_, Source::Program(job)) => return Ok((TaskResult::NeedsProgram(job), None)),
    };
    Ok((done(task, effect, work), Some(staged)))
}

fn read_and_compare(task: &Task, outbox: &Outbox, force: bool) -> Result<TaskResult, Abort> {
    let (mut effect, work) = match read(task, outbox, force)? {
        (input, Source::Verdict(verdict)) => {
            (outbox.preview(&input, &verdict.solved)?, Work::of(&verdict))
        }
        (_, Source::Cache(cached, work)) => (cached.effect, work),
        (_, Source::Program(job)) => return Ok(TaskResult::NeedsProgram(job)),
    };
    // A row names only a result that is there.
    effect.result.take_if(|_| effect.change != Change::Unchanged);
    Ok(done(task, effect, work))
}

/// A program runs only if its result's name is free for it, and no cached result holds.
fn read<'a>(task: &'a Task, outbox: &Outbox, force: bool) -> Result<(Input<'a>, Source), Abort> {
    let (input, reading) = task.read(outbox.style.naming)?;
    let source = match reading {
        Reading::Solved(verdict) => Source::Verdict(verdict),
        Reading::NeedsProgram(job) => match input.foreseen_conflict(&job, outbox)? {
            Some(conflict) => Source::Verdict(conflict),
            None if !force && let Some(cached) = cached_result(outbox, &input, &job) => {
                Source::Cache(cached, Work::cached(&job))
            }
            None => Source::Program(job),
        },
    };
    Ok((input, source))
}

fn cached_result(outbox: &Outbox, input: &Input, job: &ProgramJob) -> Option<CachedResult> {
    let key = outbox.has_result(input.path, &job.problem).then(|| input.cache_key(job))??;
    outbox.cached_result(input, &job.problem, &key, CacheRule::VersionOrTime)
}

fn done(task: &Task, effect: Effect, work: Work) -> TaskResult {
    let status = match (&effect.solved.outcome, &effect.change) {
        (Err(_), _) => RowStatus::Failed,
        (Ok(_), Change::Unchanged) => RowStatus::Unchanged,
        (Ok(_), _) => RowStatus::Written,
    };
    TaskResult::Done(Box::new(Row::new(task.path.clone(), status, effect, work)))
}
