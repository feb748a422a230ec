//! What the daemon's threads do with one input.

use std::io;

use super::hot_folder::HotFolder;
use super::recording;
use super::state::{Publication, SolveResult, SolveTask, WaitReason};
use crate::activity;
use crate::cancel::Cancel;
use crate::error::Step;
use crate::history::{Record, Work};
use crate::input::{After, Fingerprint, Found, Input, InputPath, classify};
use crate::outbox::{Effect, StageOptions, Staged};
use crate::pipeline::{Abort, Hashing, Pool, ProgramJob, Reading, Reply, Verdict};
use crate::sys::{Tree, writer_of};

/// One folder of the inbox and its mirror in the outbox, for the tasks that start there together.
/// The first of them opens each, and the last one closes it.
pub(super) struct TaskFolders {
    first: InputPath,
    inbox: Tree,
    outbox: Tree,
}

impl TaskFolders {
    pub fn new(folder: &HotFolder, first: &InputPath) -> Self {
        let [inbox, outbox] =
            [&folder.inbox, &folder.writer.outbox.tree].map(|tree| tree.clone().cached());
        Self { first: first.clone(), inbox, outbox }
    }

    pub fn serves(&self, path: &InputPath) -> bool {
        self.first.is_beside(path)
    }
}

/// Takes a dropped file to its result, or as far as it can go for now.
///
/// A file that needs a program comes here twice: before the run, and after it with the verdict. So
/// what is published is always checked against the file and the settings as they are by then.
pub(super) fn solve(
    folder: &HotFolder,
    open_folders: &TaskFolders,
    path: &InputPath,
    task: &SolveTask,
    reply: Reply<SolveResult>,
) {
    let _activity = activity::begin(Step::Read, path.as_path());
    match read_and_stage(folder, open_folders, path, task) {
        Ok((result, Some(staged))) => folder.committer_for(task.pool).submit(staged, result, reply),
        ended => reply.send(ended.map(|(result, _)| result)),
    }
}

fn read_and_stage(
    folder: &HotFolder,
    open_folders: &TaskFolders,
    path: &InputPath,
    task: &SolveTask,
) -> Result<(SolveResult, Option<Staged>), Abort> {
    let HotFolder { config, engine, writer, .. } = folder;
    let input = open(folder, &open_folders.inbox, path, task.pool, &task.cancel)?;
    let (version, size) = (input.stat.version(), input.stat.size());
    let wait = |reason| Ok((SolveResult::Wait(reason, version), None));
    let published = |(staged, effect): (Staged, Effect), read: Fingerprint, bytes_read, work| {
        let publication = Publication {
            record: Record::in_outbox(&config.outbox, path, &effect, work),
            history_id: recording::history_id(&folder.history, task, &input, &read, &effect),
            input: read,
            effect,
            bytes_read,
        };
        (SolveResult::Published(Box::new(publication)), Some(staged))
    };
    let readiness = match &config.marker {
        None => task.readiness,
        Some(marker) => match input.marker(marker).map_err(Abort::unreadable)? {
            Some(marker) => task.readiness.with_marker(&input.stat, &marker),
            None => return wait(WaitReason::Marker),
        },
    };
    if let Some(reason) = readiness.before_reading(version, size, || writer_of(&input.file)) {
        return wait(reason);
    }

    let conflict = config.output.naming.conflict(&input.folder, path).map_err(Abort::unreadable)?;
    // Retiring compares the bytes.
    let hashing = if config.after == After::Keep { Hashing::ForPrograms } else { Hashing::Always };
    let verdict = match input.read(engine, conflict, hashing, &task.cancel)? {
        Reading::Solved(verdict) => verdict,
        Reading::NeedsProgram(job)
            if let Some(verdict) = job.reuse(task.program_verdict.as_deref()) =>
        {
            verdict
        }
        Reading::NeedsProgram(job)
            if let Some(conflict) = input.foreseen_conflict(&job, &writer.outbox)? =>
        {
            conflict
        }
        Reading::NeedsProgram(job) => {
            if let Some(reason) = readiness.before_running(version) {
                return wait(reason);
            }
            if task.rewrite || !writer.outbox.has_result(path, &job.problem) {
                return Ok((SolveResult::NeedsProgram(job), None));
            } else if task.pool != Pool::CacheLookups {
                return Err(Abort::MoveTo(Pool::CacheLookups));
            }
            let cached = input.cache_key(&job).and_then(|key| {
                writer.outbox.cached_result(&input, &job.problem, &key, task.cache_rule)
            });
            return match cached {
                Some(cached) => {
                    let staged = writer.stage_cached(path, cached)?;
                    Ok(published(staged, job.input, size, Work::cached(&job)))
                }
                None => Ok((SolveResult::NeedsProgram(job), None)),
            };
        }
    };
    if let Some(reason) = readiness.before_publishing(&verdict) {
        return wait(reason);
    }

    let options = StageOptions {
        cache_key: verdict.cache_key.as_ref(),
        rewrite: task.rewrite,
        is_known_delivery: task.is_known_delivery,
        tree: Some(&open_folders.outbox),
    };
    Ok(published(
        writer.stage(&input, &verdict.solved, options)?,
        verdict.input,
        verdict.bytes_read,
        Work::of(&verdict),
    ))
}

pub(super) fn run_program(
    folder: &HotFolder,
    path: &InputPath,
    job: &ProgramJob,
    cancel: &Cancel,
) -> Result<Verdict, Abort> {
    let _activity = activity::begin(Step::RunProgram, path.as_path());
    open(folder, &folder.inbox, path, Pool::Large, cancel)?.run_program(&folder.engine, job, cancel)
}

/// Whether the file is still this delivery.
pub(super) fn compare(
    folder: &HotFolder,
    path: &InputPath,
    delivery: Fingerprint,
) -> Result<bool, Abort> {
    let _activity = activity::begin(Step::Read, path.as_path());
    let stop = &folder.policy.stop;
    let input = open(folder, &folder.inbox, path, Pool::Large, stop)?;
    Ok(input.stat.size() == delivery.size && input.hash(stop)?.is_same_delivery(&delivery))
}

/// Removes a folder of the inbox if it is empty. Returns whether it did.
pub(super) fn prune(folder: &HotFolder, path: &InputPath) -> Result<bool, Abort> {
    use io::ErrorKind::{DirectoryNotEmpty, NotADirectory, NotFound, ResourceBusy};
    if folder.config.names_folder(path.as_path()) {
        return Ok(false);
    }
    let _activity = activity::begin(Step::Prune, path.as_path());
    match folder
        .inbox
        .folder(path.folder())
        .and_then(|parent| parent.remove_empty_child(path.name()))
    {
        // A mount point is busy.
        Err(error)
            if matches!(
                error.kind(),
                DirectoryNotEmpty | NotADirectory | NotFound | ResourceBusy
            ) =>
        {
            Ok(false)
        }
        removed => removed.map(|()| true).map_err(|error| Step::Prune.failed(error).into()),
    }
}

/// Repeats the scanner's checks, because paths from events have not been through it, and a device
/// must not be opened.
fn open<'a>(
    folder: &HotFolder,
    inbox: &Tree,
    path: &'a InputPath,
    pool: Pool,
    cancel: &Cancel,
) -> Result<Input<'a>, Abort> {
    if cancel.is_raised() {
        return Err(Abort::Cancelled);
    } else if !folder.rules.reaches(path.as_path()) {
        return Err(Abort::Gone);
    }
    let home = inbox.folder(path.folder()).map_err(Abort::unreadable)?;
    let stat = home.stat(path.name()).map_err(Abort::unreadable)?.ok_or(Abort::Gone)?;
    match classify(path, stat.kind(), &folder.rules) {
        Some(Found::Input) => Input::open(&home, path, pool),
        Some(Found::Folder) => Err(Abort::IsFolder),
        Some(Found::NotInput(reason)) => Err(Abort::NotInput(reason)),
        Some(Found::Claims) | None => Err(Abort::Gone),
    }
}
