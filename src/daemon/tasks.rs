//! What the daemon's threads do with one input.

use std::sync::Arc;

use super::hot_folder::HotFolder;
use super::state::{Publication, SolveResult, SolveTask};
use crate::activity;
use crate::cancel::Cancel;
use crate::error::Step;
use crate::input::{After, Fingerprint, Found, InputPath, classify};
use crate::outbox::{Effect, StageOptions, Staged};
use crate::pipeline::{Abort, Hashing, Input, Pool, ProgramJob, Reading, Reply, Verdict};
use crate::sys::{Folder, writer_of};

/// Takes a dropped file to its result, or as far as it can go for now.
pub(super) fn solve(
    folder: &HotFolder,
    path: &InputPath,
    task: &SolveTask,
    reply: Reply<SolveResult>,
) {
    let _activity = activity::begin(Step::Read, path.as_path());
    match read_and_stage(folder, path, task) {
        Ok((result, Some(staged))) => folder.committer.submit(staged, result, reply),
        ended => reply.send(ended.map(|(result, _)| result)),
    }
}

fn read_and_stage(
    folder: &HotFolder,
    path: &InputPath,
    task: &SolveTask,
) -> Result<(SolveResult, Option<Staged>), Abort> {
    let HotFolder { config, engine, writer, .. } = folder;
    let (home, input) = open(folder, path, task.pool, &task.cancel)?;
    let (version, size) = (input.stat.version(), input.stat.size());
    let wait = |reason| Ok((SolveResult::Wait(reason, version), None));
    if let Some(reason) = task.readiness.before_reading(version, size, || writer_of(&input.file)) {
        return wait(reason);
    }

    let conflict = config.output.naming.conflict(&home, path).map_err(Abort::unreadable)?;
    // Retiring compares the bytes.
    let hashing = if config.after == After::Keep { Hashing::ForPrograms } else { Hashing::Always };
    let verdict = match input.read(engine, conflict, hashing, &task.cancel)? {
        Reading::Solved(verdict) => verdict,
        Reading::NeedsProgram(job)
            if let Some(verdict) = job.reuse(task.program_verdict.as_ref()) =>
        {
            verdict
        }
        Reading::NeedsProgram(job) => {
            if let Some(reason) = task.readiness.before_running(version) {
                return wait(reason);
            }
            let key = input.cache_key(&job).filter(|_| !task.rewrite);
            let cached = key.and_then(|key| {
                writer.outbox.cached_result(path, &job.problem, &key, task.cache_rule)
            });
            return match cached {
                Some(cached) => Ok(published(writer.stage_cached(path, cached)?, job.input, size)),
                None => Ok((SolveResult::NeedsProgram(job), None)),
            };
        }
    };
    if let Some(reason) = task.readiness.before_publishing(&verdict) {
        return wait(reason);
    }

    let options = StageOptions { cache_key: verdict.cache_key.as_deref(), rewrite: task.rewrite };
    Ok(published(writer.stage(path, &verdict.solved, options)?, verdict.input, verdict.bytes_read))
}

fn published(
    (staged, effect): (Staged, Effect),
    input: Fingerprint,
    bytes_read: u64,
) -> (SolveResult, Option<Staged>) {
    (SolveResult::Published(Box::new(Publication { effect, input, bytes_read })), Some(staged))
}

pub(super) fn run_program(
    folder: &HotFolder,
    path: &InputPath,
    job: &ProgramJob,
    cancel: &Cancel,
) -> Result<Verdict, Abort> {
    let _activity = activity::begin(Step::RunProgram, path.as_path());
    open(folder, path, Pool::Large, cancel)?.1.run_program(&folder.engine, job, cancel)
}

/// Whether the file is still this delivery.
pub(super) fn compare(
    folder: &HotFolder,
    path: &InputPath,
    delivery: Fingerprint,
) -> Result<bool, Abort> {
    let _activity = activity::begin(Step::Read, path.as_path());
    let stop = &folder.policy.stop;
    let (_, input) = open(folder, path, Pool::Large, stop)?;
    Ok(input.stat.size() == delivery.size && input.hash(stop)?.is_same_delivery(&delivery))
}

/// Repeats the scanner's checks, because paths from events have not been through it, and a device
/// must not be opened.
fn open<'a>(
    folder: &HotFolder,
    path: &'a InputPath,
    pool: Pool,
    cancel: &Cancel,
) -> Result<(Arc<Folder>, Input<'a>), Abort> {
    if cancel.is_raised() {
        return Err(Abort::Cancelled);
    } else if !folder.rules.reaches(path.as_path()) {
        return Err(Abort::Gone);
    }
    let home = folder.inbox.folder(path.folder()).map_err(Abort::unreadable)?;
    let stat = home.stat(path.name()).map_err(Abort::unreadable)?.ok_or(Abort::Gone)?;
    match classify(path, stat.kind(), &folder.rules) {
        Some(Found::Input) => Input::open(&home, path, pool).map(|input| (home, input)),
        Some(Found::Folder) => Err(Abort::IsFolder),
        Some(Found::NotInput(reason)) => Err(Abort::NotInput(reason)),
        Some(Found::Retiring) | None => Err(Abort::Gone),
    }
}
