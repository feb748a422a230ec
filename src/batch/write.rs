//! `batch`: each input's result is written, or in a dry run only compared.

use std::sync::Arc;
use std::time::Duration;

use super::pass::{Progress, Task};
use super::{Destination, Pass};
use crate::error::Fatal;
use crate::input::Input;
use crate::outbox::{
    CacheRule, CachedResult, Change, Effect, Outbox, OutboxWriter, StageOptions, Staged,
};
use crate::pipeline::{Abort, Committer, ProgramJob, Reading, Reply};
use crate::report::{Row, Status};

/// Nobody waits for any one result of a batch, so fewer and larger flushes pay.
const LONGEST_GATHERING: Duration = Duration::from_millis(100);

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
    let passed = pass.run(work, each);
    run.end();
    passed
}

fn read_and_stage(
    task: &Task,
    writer: &Arc<OutboxWriter>,
    force: bool,
) -> Result<(Progress, Option<Staged>), Abort> {
    let (input, reading) = task.read(writer.outbox.style.naming)?;
    let verdict = match reading {
        Reading::Solved(verdict) => verdict,
        Reading::NeedsProgram(job)
            if let Some(conflict) = input.foreseen_conflict(&job, &writer.outbox)? =>
        {
            conflict
        }
        Reading::NeedsProgram(job) => {
            let Some(cached) = cached_result(&writer.outbox, &input, &job, force) else {
                return Ok((Progress::NeedsProgram(job), None));
            };
            let (staged, effect) = writer.stage_cached(&task.path, cached)?;
            return Ok((done(task, effect, Duration::ZERO), Some(staged)));
        }
    };
    let options = StageOptions { cache_key: verdict.cache_key.as_ref(), ..StageOptions::default() };
    let (staged, effect) = writer.stage(&input, &verdict.solved, options)?;
    Ok((done(task, effect, verdict.took), Some(staged)))
}

/// Solves every input, and tells what writing its result would change.
pub(crate) fn preview_results(
    pass: Pass,
    destination: &Destination,
    each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let (outbox, force) = (destination.forced(destination.open(&pass)), destination.force);
    pass.run(move |task, reply| reply.send(read_and_compare(&task, &outbox, force)), each)
}

fn read_and_compare(task: &Task, outbox: &Outbox, force: bool) -> Result<Progress, Abort> {
    let (input, reading) = task.read(outbox.style.naming)?;
    let verdict = match reading {
        Reading::Solved(verdict) => verdict,
        Reading::NeedsProgram(job)
            if let Some(conflict) = input.foreseen_conflict(&job, outbox)? =>
        {
            conflict
        }
        Reading::NeedsProgram(job) => {
            let cached = cached_result(outbox, &input, &job, force);
            return Ok(cached.map_or(Progress::NeedsProgram(job), |cached| {
                done(task, cached.effect, Duration::ZERO)
            }));
        }
    };
    Ok(done(task, outbox.preview(&input, &verdict.solved)?, verdict.took))
}

fn cached_result(
    outbox: &Outbox,
    input: &Input,
    job: &ProgramJob,
    force: bool,
) -> Option<CachedResult> {
    let key =
        (!force && outbox.has_result(input.path, &job.problem)).then(|| input.cache_key(job))??;
    outbox.cached_result(input, &job.problem, &key, CacheRule::VersionOrTime)
}

fn done(task: &Task, effect: Effect, took: Duration) -> Progress {
    let receipt = effect.program_receipt(took);
    let Effect { solved, change, .. } = effect;
    let status = match (&solved.outcome, &change) {
        (Err(_), _) => Status::Failed,
        (Ok(_), Change::Unchanged) => Status::Unchanged,
        (Ok(_), _) => Status::Written,
    };
    let was = match change {
        Change::Replaced { was } => Some(was),
        Change::New | Change::Unchanged => None,
    };
    Progress::Done(Row { was, receipt, ..Row::new(task.path.clone(), status, solved, took) })
}
