//! What goes into the state machine, and what comes out.

use std::ffi::OsString;
use std::time::Duration;

use super::{PollingReason, Readiness, WaitReason};
use crate::cancel::Cancel;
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
    Folder,
    NotInput(NotInput),
    /// A claim or a transfer, which a crash may have left.
    Retiring,
}

/// What the daemon is to do about a path. Each task is answered by one [`TaskResult`].
pub(crate) enum Action {
    Solve(SolveTask),
    Run(ProgramJob, Cancel),
    /// Tell whether the file that a program is running on is still this one.
    Compare(Fingerprint),
    Retire(RetireTask),
    /// Watch the folder and list it. The number comes back with the results.
    List(u64),
    /// Finish or undo these claims and transfers in the folder.
    Recover(Vec<OsString>),
    /// No task: it has no result.
    Unwatch,
    Report(Notice),
}

/// Read the file and, if it is ready and needs no run of a program, publish its result.
pub(crate) struct SolveTask {
    pub pool: Pool,
    pub readiness: Readiness,
    /// The verdict of a program's run that is not published yet.
    pub program_verdict: Option<Verdict>,
    pub cache_rule: CacheRule,
    /// The last flush failed, so nothing in the outbox can be trusted.
    pub rewrite: bool,
    pub cancel: Cancel,
}

/// Take an answered input out of the inbox.
pub(crate) struct RetireTask {
    pub input: Fingerprint,
    pub destination: Destination,
    /// Its bytes could not be flushed, so keep a copy of them in place of the file.
    pub copy: bool,
    pub has_cached_result: bool,
    /// Raised before another version of the file is solved.
    pub cancel: Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Destination {
    Archive,
    FailedFolder,
    Deleted,
}

pub(crate) enum TaskResult {
    Solve(Result<SolveResult, Abort>),
    Run(Result<Verdict, Abort>),
    /// With the fingerprint that was asked about.
    Compare(Fingerprint, Result<bool, Abort>),
    Retire(Result<(), Abort>),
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
}

/// Something for the log and the counters.
pub(crate) enum Notice {
    /// `waited` is `None` if this delivery has been counted before.
    Published {
        publication: Box<Publication>,
        waited: Option<Duration>,
    },
    Ignored(NotInput),
    /// Why the daemon now scans in place of waiting for events. `None` if it no longer does.
    Polling(Option<PollingReason>),
}
