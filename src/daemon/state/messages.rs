//! What goes into the state machine, and what comes out.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use super::{Cause, PollingReason, Readiness, WaitReason};
use crate::cancel::Cancel;
use crate::engine::Problem;
use crate::history::{InputId, Record};
use crate::input::{Fingerprint, NotInput};
use crate::outbox::{CacheRule, Effect};
use crate::pipeline::{Abort, Pool, ProgramJob, Verdict};
use crate::sys::Version;

/// What an event says of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileEvent {
    FolderCreated,
    Created,
    Written,
    Closed,
    /// With the number that the two halves of a rename share.
    RenamedHere(Option<usize>),
    /// Its times, owner or mode changed.
    Touched,
    /// Deleted, or renamed away under this number.
    Removed(Option<usize>),
}

/// What a scan found under a name.
pub(crate) enum ScanEntry {
    Input(Version),
    /// One that has changed since the settings were loaded, or just before.
    RecentInput(Version),
    Folder,
    NotInput(NotInput),
    /// A claim or a transfer, which a crash may have left.
    Claims,
}

/// What the daemon is to do about a path. Each task is answered by one [`TaskResult`].
pub(crate) enum Action {
    Solve(SolveTask),
    Run(ProgramJob, Cancel),
    /// Tell whether the file that a program is running on is still this one.
    Compare(Fingerprint),
    Retire(RetireTask),
    /// Watch the folder and list it. The number comes back with the results.
    List(u64, Cause),
    /// Finish or undo these claims and transfers in the folder.
    Recover(Vec<OsString>),
    /// Remove the folder if it is empty.
    Prune,
    /// No task: it has no result.
    Unwatch,
    Report(Notice),
}

/// Read the file and, if it is ready and needs no run of a program, publish its result.
pub(crate) struct SolveTask {
    pub pool: Pool,
    pub readiness: Readiness,
    /// The verdict of a program's run that is not published yet.
    pub program_verdict: Option<Box<Verdict>>,
    pub cache_rule: CacheRule,
    /// The last flush failed, so nothing in the outbox can be trusted.
    pub rewrite: bool,
    /// An earlier version of the file has been published since it came.
    pub is_known_delivery: bool,
    /// The delivery that was last published under this path.
    pub published: Option<Fingerprint>,
    /// It was in the inbox when the settings came into force, and has not changed.
    pub is_from_start: bool,
    pub cancel: Cancel,
}

/// Take an answered input out of the inbox.
pub(crate) struct RetireTask {
    pub input: Fingerprint,
    pub disposal: Disposal,
    /// Its bytes could not be flushed, so keep a copy of them in place of the file.
    pub copy: bool,
    pub problem: Option<Arc<Problem>>,
    /// The name of its marker, which is looked at just before the input leaves.
    pub marker: Option<OsString>,
    /// Raised before another version of the file is solved.
    pub cancel: Cancel,
}

/// What becomes of an input that leaves the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Disposal {
    Archive,
    FailedFolder,
    Deleted,
}

pub(crate) enum TaskResult {
    Solve(Result<SolveResult, Abort>),
    Run(Result<Verdict, Abort>),
    /// With the fingerprint that was asked about.
    Compare(Fingerprint, Result<bool, Abort>),
    /// With the marker as it was.
    Retire(Result<Option<Fingerprint>, Abort>),
    /// Whether the folder was removed.
    Prune(Result<bool, Abort>),
    /// Whether the folder is watched, or why not.
    List(u64, Result<Result<(), String>, Abort>),
    /// Whether anything was moved.
    Recover(Result<bool, Abort>),
}

impl TaskResult {
    pub fn abort_mut(&mut self) -> Option<&mut Abort> {
        match self {
            Self::Solve(Err(abort))
            | Self::Run(Err(abort))
            | Self::Retire(Err(abort))
            | Self::List(_, Err(abort))
            | Self::Prune(Err(abort))
            | Self::Recover(Err(abort)) => Some(abort),
            _ => None,
        }
    }
}

pub(crate) enum SolveResult {
    Wait(WaitReason, Version),
    NeedsProgram(ProgramJob),
    Published(Box<Publication>),
}

/// A verdict whose result is in place, and on disk if that is required.
pub(crate) struct Publication {
    pub effect: Effect,
    pub input: Fingerprint,
    pub bytes_read: u64,
    pub record: Record,
    /// `None` if the record does not go into the history.
    pub history_id: Option<InputId>,
}

/// Something for the log and the counters.
pub(crate) enum Notice {
    /// `waited` is `None` if this delivery has been counted before.
    Published {
        publication: Box<Publication>,
        waited: Option<Duration>,
    },
    Ignored(NotInput),
    /// A run failed, and is tried again after this delay.
    WillRetry(ProgramJob, Verdict, Duration),
    /// Why the daemon now scans in place of waiting for events. `None` if it no longer does.
    Polling(Option<PollingReason>),
}
