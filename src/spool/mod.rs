//! The jobs of a queue (`archive` and `delete`), on disk.
//!
//! A finished file becomes a [`job`] in the spool: a hidden folder that only the daemon's user can
//! enter, on the file's own mount. From then on nothing that happens to its name harms it. These
//! are its steps, and `daemon/queue` says when each is due:
//!
//! | Step | What it does |
//! |---|---|
//! | [`take`] | Notes the job, and makes a snapshot of a file whose name has yet to linger |
//! | [`claim`] | After `linger`, moves the original and its marker into the spool |
//! | [`answer`] | Solves it, or runs its program and saves the outcome |
//! | [`publish`] | Gives it a result and a record |
//! | [`retire`] | Archives or deletes the input, and forgets the job |
//!
//! `claim` runs beside `answer` and `publish`, unless the job has no snapshot: then it comes first.
//! Every step is noted before it is done, and can be done twice. So there is no separate recovery:
//! when a listing finds a spool, [`resume`] reads the notes, and each job goes on.
//!
//! A file may bring `companions`. A folder that is one input does not linger: it is taken and
//! claimed at once. `settling` saves a file that is overwritten before it could be taken.
//!
//! `folders` opens spools, and `group` is a folder in one, with the notes of its jobs.
//! `archive_names` names the inputs that leave, and `retry` brings them back, by a `delivery`.
//! `mounts` and `prune` are what a spool remembers of the folders around it, and `known_jobs` keeps
//! waiting jobs out of memory. `refused_names` repeats a step under a plainer name.

mod answer;
mod archive_names;
mod claim;
mod companions;
mod delivery;
mod folders;
mod group;
mod job;
mod known_jobs;
mod mounts;
mod prune;
mod publish;
mod refused_names;
mod resume;
mod retire;
mod retry;
mod settling;
mod take;

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(crate) use crate::sys::hidden::SPOOL_FOLDER;
pub(crate) use delivery::{HiddenCopy, InboxFolder, is_labelled_as_whole};
pub(crate) use folders::{Spool, Spools};
pub(crate) use job::JobId;
pub(crate) use mounts::MOUNTS_FILE;
pub(crate) use retry::{RetiredInput, RetiredInputs};
pub(crate) use settling::SettlingCopy;
pub(crate) use take::{Content, Taking};

use crate::archive::ArchiveDir;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::Step;
use crate::history::{History, Record};
use crate::input::{InputPath, Rules};
use crate::migrate::EarlierResults;
use crate::outbox::OutboxWriter;
use crate::pipeline::{Abort, ProgramRun, Reply};
use crate::retention::Retention;
use crate::sys::Tree;

/// Does the steps of jobs under one set of settings. The jobs outlast it.
pub(crate) struct JobSteps {
    pub spools: Arc<Spools>,
    pub config: Arc<Config>,
    pub engine: Engine,
    pub rules: Rules,
    pub inbox: Tree,
    pub archive: ArchiveDir,
    pub failed: ArchiveDir,
    pub writer: Arc<OutboxWriter>,
    pub history: History,
    pub earlier: EarlierResults,
    pub retention: Arc<Retention>,
    pub stop: Cancel,
}

/// What the daemon has to hear of, other than the end of a step.
pub(crate) enum JobNews {
    /// A job has been taken, or found in a spool.
    New(NewJob),
    /// The job's file has been touched or renamed, so its name lingers anew, or a claimed job's
    /// step tells its name. With `starts_again`, what has been done for the job so far is void.
    Changed { id: JobId, path: InputPath, starts_again: bool },
}

pub(crate) struct NewJob {
    pub id: JobId,
    pub path: InputPath,
    /// Its file's ctime when it came.
    pub arrived: SystemTime,
    pub size: u64,
    pub problem: Option<String>,
    /// How long its name has yet to linger. `None` if it has been claimed.
    pub linger: Option<Duration>,
    /// Its bytes are in the spool, so it need not wait for its claim.
    pub has_bytes: bool,
    pub next: JobStep,
}

/// A step other than `take` and `claim`.
#[derive(Clone)]
pub(crate) enum JobStep {
    /// Recognises the job's bytes, and solves them or asks for a run.
    Read,
    Run(Box<ProgramRun>),
    Publish {
        is_large: bool,
    },
    Retire(Disposal),
}

/// What becomes of a job's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Disposal {
    Archive,
    FailedFolder,
    Delete,
}

/// How a step has ended.
pub(crate) enum Progress {
    Next(JobStep),
    /// The record is `None` if the result was published before a restart.
    Published(Option<Box<Record>>, Disposal),
    /// The step has to be repeated, after at least this delay.
    NotYet(Duration),
    /// Only from `claim`: its file or its marker has a writer.
    StillOpen,
    /// Only from `claim`: the file under its name has to become another job. The claim has to be
    /// repeated.
    GaveUpFile,
    /// Only from `claim`: the name is no longer the job's, and its bytes are in the spool.
    Claimed,
    /// The job has been removed.
    Forgotten,
}

impl Progress {
    const NOT_YET: Self = Self::NotYet(Duration::ZERO);
}

/// One job in a step that is done in groups.
pub(crate) struct JobTask<T = ()> {
    pub id: JobId,
    pub input: T,
    pub reply: Reply<Progress>,
}

fn spool_error(error: io::Error) -> Abort {
    Step::UseSpool.failed(error).into()
}
