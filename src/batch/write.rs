//! `batch`: each input's result is written, or in a dry run only compared.

use std::sync::Arc;
use std::time::Duration;

use super::pass::{Progress, Task};
use super::{Destination, Pass};
use crate::error::Fatal;
use crate::outbox::{
    CacheRule, CachedResult, Change, Effect, Outbox, OutboxWriter, StageOptions, Staged,
};
use crate::pipeline::{Abort, Committer, Input, ProgramJob, Reading, Reply};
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
    let ((staged, effect), took) = match task.read(writer.outbox.style.naming)? {
        (_, Reading::Solved(verdict)) => {
            let options = StageOptions { cache_key: verdict.cache_key.as_deref(), rewrite: false };
            (writer.stage(&task.path, &verdict.solved, options)?, verdict.took)
        }
        (input, Reading::NeedsProgram(job)) => {
            match cached_result(&writer.outbox, &input, &job, force) {
                Some(cached) => (writer.stage_cached(&task.path, cached)?, Duration::ZERO),
                None => return Ok((Progress::NeedsProgram(job), None)),
            }
        }
    };
    Ok((done(task, effect, took), Some(staged)))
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
    Ok(match task.read(outbox.style.naming)? {
        (_, Reading::Solved(verdict)) => {
            done(task, outbox.preview(&task.path, &verdict.solved)?, verdict.took)
        }
        (input, Reading::NeedsProgram(job)) => match cached_result(outbox, &input, &job, force) {
            Some(CachedResult { solved, .. }) => {
                done(task, Effect { solved, change: Change::Unchanged }, Duration::ZERO)
            }
            None => Progress::NeedsProgram(job),
        },
    })
}

fn cached_result(
    outbox: &Outbox,
    input: &Input,
    job: &ProgramJob,
    force: bool,
) -> Option<CachedResult> {
    let key = input.cache_key(job).filter(|_| !force)?;
    outbox.cached_result(input.path, &job.problem, &key, CacheRule::VersionOrTime)
}

fn done(task: &Task, Effect { solved, change }: Effect, took: Duration) -> Progress {
    let status = match (&solved.outcome, &change) {
        (Err(_), _) => Status::Failed,
        (Ok(_), Change::Unchanged) => Status::Unchanged,
        (Ok(_), _) => Status::Written,
    };
    let was = match change {
        Change::Replaced { was } => Some(was),
        Change::New | Change::Unchanged => None,
    };
    Progress::Done(Row { was, ..Row::new(task.path.clone(), status, solved, took) })
}
