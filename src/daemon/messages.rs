//! What goes into the state machine, and what comes out.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::uploads::{ListReason, PollingReason, Readiness, WaitReason};
use crate::cancel::Cancel;
use crate::error::EnvError;
use crate::history::{Record, Subject};
use crate::input::{InputPath, NotInput};
use crate::pipeline::{Abort, Pool, ProgramRun};
use crate::spool::{Disposal, JobId, JobStep, Progress, SettlingCopy};
use crate::sys::Version;

/// What an event says of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileEvent {
    FolderCreated,
    Created,
    Written,
    Closed,
    /// The number is the cookie that the two halves of a rename share.
    RenamedHere(Option<usize>),
    /// Its times, owner or mode changed.
    Touched,
    /// The entry was deleted, or renamed away with this cookie.
    Removed(Option<usize>),
}

/// What a listing found under a name. `is_recent` means that the entry has changed since the
/// settings were loaded, or just before.
pub(super) enum ScanEntry {
    Input { version: Version, is_recent: bool },
    FolderInput,
    Folder { is_recent: bool },
    NotInput(NotInput),
}

/// What the daemon is to do about a path. Each task is answered by one [`TaskResult`].
pub(super) enum Action {
    /// Watch the folder and list it. The number comes back with the results.
    List {
        listing: u64,
        reason: ListReason,
        is_urgent: bool,
    },
    Look(LookTask),
    /// Run a program on a kept file.
    Run(Box<ProgramRun>, Cancel),
    Claim {
        id: JobId,
        pool: Pool,
        is_being_uploaded: bool,
    },
    Step {
        id: JobId,
        step: JobStep,
        pool: Pool,
        cancel: Cancel,
    },
    /// End the folder's watch. This action and those below are not tasks, and have no result.
    Unwatch,
    /// End the runs that have been cancelled before they started.
    EndCancelledRuns,
    Report(Notice),
}

/// A task that checks whether a file is finished. If so, a queue takes it as a job, and a mirror
/// publishes its result or asks for a run.
pub(super) struct LookTask {
    pub pool: Pool,
    pub readiness: Readiness,
    /// The version that was dealt with before.
    pub handled: Option<Version>,
    /// It was in the inbox when the settings came into force, and has not changed.
    pub is_from_start: bool,
    /// A folder on its path has just been made, and is still being filled.
    pub is_in_new_folder: bool,
    /// The last flush failed, so nothing in the outbox can be trusted.
    pub rewrite: bool,
    pub is_paused: bool,
    /// The run that is under way on a kept file, or has ended.
    pub run: Option<Box<ProgramRun>>,
    /// The copy in memory of a file that settles. Only a queue keeps one.
    pub settling_copy: Option<SettlingCopy>,
    pub cancel: Cancel,
}

pub(super) enum TaskResult {
    List(u64, Result<Listed, Abort>),
    /// The version that was looked at, and what the look found.
    Look(Result<(Version, Looked), Abort>),
    Run(Result<ProgramRun, Abort>),
    Claim(JobId, Result<Progress, Abort>),
    Step(JobId, Result<Progress, Abort>),
}

impl TaskResult {
    pub fn error_mut(&mut self) -> Option<&mut EnvError> {
        match self {
            Self::List(_, Err(Abort::Env(error)) | Ok(Listed { error: Some(error), .. }))
            | Self::Look(Err(Abort::Env(error)))
            | Self::Run(Err(Abort::Env(error)))
            | Self::Claim(_, Err(Abort::Env(error)))
            | Self::Step(_, Err(Abort::Env(error))) => Some(error),
            _ => None,
        }
    }
}

/// The outcome of a listing that read its whole folder.
pub(super) struct Listed {
    /// The folder's mode, owner and group.
    pub permissions: Option<[u32; 3]>,
    /// Why the folder has no watch.
    pub watch_error: Option<String>,
    /// When to list the folder again, to see whether it is still empty.
    pub again_after: Option<Duration>,
    /// An error from the listing's other duties, such as noting an empty folder.
    pub error: Option<EnvError>,
}

pub(super) enum Looked {
    Waits(WaitReason),
    /// The file belongs to a job.
    Taken,
    NeedsRun(Box<ProgramRun>),
    Published(Box<KeptResult>),
}

/// A kept file's result that is in place, and on disk if that is required.
pub(super) struct KeptResult {
    pub record: Record,
    /// `None` if the record does not go into the history.
    pub subject: Option<Subject>,
    pub is_unchanged: bool,
    /// The result's name, if it was written or its program ran, and retention has to list it.
    pub written: Option<OsString>,
    /// This version of the file has not been counted yet.
    pub is_new: bool,
    /// Another input that may have had the result's name so far.
    pub displaced: Option<InputPath>,
}

/// Something for the log and the counters.
pub(super) enum Notice {
    /// `waited` is `None` if its file has been counted before.
    Published {
        record: Box<Record>,
        is_unchanged: bool,
        waited: Option<Duration>,
    },
    Ignored(NotInput),
    /// Why the daemon now scans instead of waiting for events. `None` if it has stopped doing so.
    Polling(Option<PollingReason>),
}

/// A file or a job that is not done yet, as the status lists it.
pub(super) struct Waiter<'a> {
    pub since: Instant,
    pub path: InputPath,
    pub job: Option<JobId>,
    pub wait: Wait<'a>,
    /// When the wait ends if nothing changes.
    pub until: Option<Instant>,
    /// How many attempts of its program have failed.
    pub failed_attempts: u32,
}

pub(super) enum Wait<'a> {
    Upload(WaitReason),
    /// It waits for a thread, a slot, or the end of its task.
    Task,
    NextAttempt,
    /// Its job has no snapshot, and starts when its name has lingered.
    Claim,
    /// It waits for the results of earlier jobs, which have to appear first.
    Order,
    Error(&'a EnvError),
    Lingering(Disposal),
    Leaving(Disposal),
}

impl<'a> Waiter<'a> {
    /// The waiter for a program's run. `waits` overrides the reason, if it is given.
    pub fn for_run(
        since: Instant,
        path: &InputPath,
        run: &ProgramRun,
        waits: Option<Wait<'a>>,
        now: Instant,
    ) -> Self {
        let until = run.not_before.filter(|&due| due > now && run.outcome.is_none());
        let wait = waits.unwrap_or(if until.is_some() { Wait::NextAttempt } else { Wait::Task });
        Self { until, failed_attempts: run.attempt - 1, ..Self::new(since, path, wait) }
    }

    pub fn new(since: Instant, path: &InputPath, wait: Wait<'a>) -> Self {
        Self { since, path: path.clone(), job: None, wait, until: None, failed_attempts: 0 }
    }
}
