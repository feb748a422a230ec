//! Opening an input, reading it, and running a program on it.

use std::io::Seek;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{Abort, Pool};
use crate::cancel::Cancel;
use crate::engine::{Digest, Engine, InputReader, Problem, SolveOptions, Solved};
use crate::error::Step;
use crate::input::{Fingerprint, Input, InputPath, NotInput};
use crate::outbox::{CacheKey, Outbox};
use crate::outcome::{InputError, InputErrorKind};
use crate::solvers::LargeFile;
use crate::sys::{EntryKind, Folder, Stat};

/// An input below more folders than this fails.
const MAX_DEPTH: usize = 64;

/// An input's outcome, and the very file that it is about.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub solved: Arc<Solved>,
    pub input: Fingerprint,
    pub bytes_read: u64,
    pub took: Duration,
    /// How often it was solved or its program was run.
    pub attempts: u32,
    /// For the verdict of a program from the config.
    pub cache_key: Option<CacheKey>,
}

impl Verdict {
    /// How long a program's verdict is held before it counts. Whoever stops a whole service may
    /// reach the program before dropsolve, and then its exit says nothing of the input.
    pub fn hold_time(&self) -> Duration {
        const LONGEST: Duration = Duration::from_millis(250);
        if self.solved.outcome.is_ok() { LONGEST.min(self.took / 4) } else { LONGEST }
    }
}

/// What a first reading of an input comes to.
pub(crate) enum Reading {
    Solved(Verdict),
    /// Programs are slow and may have effects, so the caller decides whether and when one runs.
    NeedsProgram(ProgramJob),
}

/// A run of a program that is due: which problem, on which bytes.
#[derive(Clone)]
pub(crate) struct ProgramJob {
    pub problem: Arc<Problem>,
    pub input: Fingerprint,
    /// The input's ctime. A problem takes its oldest input first.
    pub arrived: SystemTime,
    /// From 1.
    pub attempt: u32,
    /// The program does not get the input's header line.
    has_header: bool,
}

impl ProgramJob {
    pub fn new(problem: Arc<Problem>, input: Fingerprint, arrived: SystemTime) -> Self {
        Self { problem, input, arrived, attempt: 1, has_header: false }
    }

    /// If this verdict is a failure that is to be tried again: the next run, and how long to wait.
    pub fn retry_after(&self, verdict: &Verdict) -> Option<(Self, Duration)> {
        let program =
            self.problem.program().filter(|_| verdict.solved.fails_as(InputErrorKind::Command))?;
        Some((
            Self { attempt: self.attempt + 1, ..self.clone() },
            program.delay_after(self.attempt)?,
        ))
    }

    pub fn log_retry(&self, path: &InputPath, failed: &Verdict, delay: Duration) {
        if let Err(error) = &failed.solved.outcome {
            let delay = humantime::format_duration(delay);
            log::warn!("{path}: attempt {} failed: {error}; the next is in {delay}", self.attempt);
        }
    }

    /// Whether running one makes the other needless.
    pub fn is_same_run(&self, problem: Option<&Arc<Problem>>, input: &Fingerprint) -> bool {
        self.input.is_same_delivery(input)
            && problem.is_some_and(|problem| problem.runs_like(&self.problem))
    }

    /// An earlier run's verdict, as the verdict on the file as it is now.
    pub fn reuse(&self, earlier: Option<&Verdict>) -> Option<Verdict> {
        let fits =
            |earlier: &&Verdict| self.is_same_run(earlier.solved.problem.as_ref(), &earlier.input);
        earlier.filter(fits).map(|earlier| Verdict { input: self.input, ..earlier.clone() })
    }

    /// The verdict for an outcome that this job's program gave.
    pub fn verdict(&self, solved: Solved, took: Duration, cache_key: Option<CacheKey>) -> Verdict {
        Verdict {
            solved: Arc::new(solved),
            input: self.input,
            bytes_read: self.input.size,
            took,
            attempts: self.attempt,
            cache_key,
        }
    }
}

/// Whether an input's bytes are hashed while it is solved. A program's input always is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hashing {
    Always,
    ForPrograms,
}

impl<'a> Input<'a> {
    /// `folder` is the one that the input lies in, and `pool` the one that the task runs in.
    pub fn open(folder: &Arc<Folder>, path: &'a InputPath, pool: Pool) -> Result<Self, Abort> {
        let (file, stat) = folder.open_file(path.name()).map_err(Abort::unreadable)?;
        match stat.kind() {
            EntryKind::File if Pool::for_size(stat.size()) > pool => {
                Err(Abort::MoveTo(Pool::Large))
            }
            EntryKind::File => Ok(Self { path, folder: Arc::clone(folder), file, stat }),
            EntryKind::Folder => Err(Abort::IsFolder),
            EntryKind::Link | EntryKind::Special => Err(Abort::NotInput(NotInput::Special)),
        }
    }

    /// Recognises the input, and solves it unless that takes a program. With a `conflict`, that is
    /// its verdict.
    pub fn read(
        &self,
        engine: &Engine,
        conflict: Option<InputError>,
        hashing: Hashing,
        cancel: &Cancel,
    ) -> Result<Reading, Abort> {
        let started = Instant::now();
        let large_file = LargeFile::new(&self.file, self.stat.size(), pool_size, cancel);
        let mut reader =
            InputReader::new(&self.file, engine.max_size, cancel).splitting(large_file.as_ref());
        if hashing == Hashing::Always {
            reader.start_hashing();
        }
        let recognised = match conflict.or_else(|| self.depth_error()) {
            Some(error) => Err(error.into()),
            None => engine.recognise(&mut reader, self.stat.size(), Some(self.path.as_path())),
        };
        if let Ok(recognised) = &recognised
            && recognised.problem.program().is_some()
        {
            let job = ProgramJob::new(
                Arc::clone(&recognised.problem),
                self.hash(cancel)?,
                self.stat.changed(),
            );
            return Ok(Reading::NeedsProgram(ProgramJob {
                has_header: recognised.has_header(),
                ..job
            }));
        }
        let solved = Solved::from_recognised(recognised, SolveOptions::new(None, cancel));
        let solved = solved.map_err(|error| self.blame(error.into(), cancel))?;
        // A failed input is moved, never deleted, so one that is past a limit need not be read.
        let is_past_limit =
            solved.fails_as(InputErrorKind::Limit) || self.stat.size() > engine.max_size;
        let digest =
            (hashing == Hashing::Always && !is_past_limit).then(|| reader.finish_hashing());
        let digest =
            digest.transpose().map_err(|error| self.blame(Abort::unreadable(error), cancel))?;
        Ok(Reading::Solved(Verdict {
            solved: Arc::new(solved),
            input: self.fingerprint(digest)?,
            bytes_read: reader.bytes_read(),
            took: started.elapsed(),
            attempts: 1,
            cache_key: None,
        }))
    }

    /// Runs the job's program. The file may change meanwhile, so read it again before publishing,
    /// and see [`ProgramJob::reuse`].
    pub fn run_program(
        &self,
        engine: &Engine,
        job: &ProgramJob,
        cancel: &Cancel,
    ) -> Result<Verdict, Abort> {
        if self.stat.version() != job.input.version {
            return Err(Abort::Changed);
        }
        let (started, cache_key) = (Instant::now(), self.cache_key(job));
        let mut reader = InputReader::new(&self.file, engine.max_size, cancel);
        reader.start_hashing();
        let recognised = engine.recognise(&mut reader, 0, Some(self.path.as_path()));
        if recognised.as_ref().is_ok_and(|input| !input.problem.runs_like(&job.problem)) {
            return Err(Abort::Changed);
        }
        let (path, file) = (Some(self.path.as_path()), Some(&self.file));
        let solved = Solved::from_recognised(
            recognised,
            SolveOptions { path, file, job: None, attempt: job.attempt, cancel },
        );
        if cancel.is_raised() {
            log::info!("{}: {}: the program's run was cancelled", self.path, job.problem.name);
            return Err(Abort::Cancelled);
        }
        let (solved, took) = (solved?, started.elapsed());
        // A change that was undone before the next reading would go unseen there.
        if self.fingerprint(None).is_err() && reader.finish_hashing().ok() != job.input.digest {
            return Err(Abort::Changed);
        }
        Ok(job.verdict(solved, took, cache_key))
    }

    /// The job's verdict, if its result's name is another's, so that its program need not run.
    pub fn foreseen_conflict(
        &self,
        job: &ProgramJob,
        outbox: &Outbox,
    ) -> Result<Option<Verdict>, Abort> {
        let conflict = outbox
            .foreseen_conflict(self, &job.problem)
            .map_err(|error| Step::Write.failed(error))?;
        let solved = conflict
            .map(|conflict| Solved::new(Some(Arc::clone(&job.problem)), Err(conflict.into())));
        Ok(solved.map(|solved| job.verdict(solved, Duration::ZERO, None)))
    }

    /// What a cached result of this job must be labelled with.
    pub fn cache_key(&self, job: &ProgramJob) -> Option<CacheKey> {
        CacheKey::new(&job.problem, self, job.input.digest?, job.has_header)
    }

    /// The fingerprint of the whole file.
    pub fn hash(&self, cancel: &Cancel) -> Result<Fingerprint, Abort> {
        let digest = (&self.file).rewind().and_then(|()| Digest::of(&self.file, cancel));
        self.fingerprint(Some(
            digest.map_err(|error| self.blame(Abort::unreadable(error), cancel))?,
        ))
    }

    /// Fails if the file has changed since it was opened.
    fn fingerprint(&self, digest: Option<Digest>) -> Result<Fingerprint, Abort> {
        if Stat::of(&self.file).map_err(Abort::unreadable)?.version() != self.stat.version() {
            return Err(Abort::Changed);
        }
        Ok(Fingerprint::new(&self.stat, digest))
    }

    /// A read also fails when the task is cancelled, or the file grows past its limit.
    fn blame(&self, error: Abort, cancel: &Cancel) -> Abort {
        if cancel.is_raised() {
            Abort::Cancelled
        } else {
            self.fingerprint(None).err().unwrap_or(error)
        }
    }

    fn depth_error(&self) -> Option<InputError> {
        let depth = self.path.depth();
        (depth > MAX_DEPTH).then(|| {
            let message = format!("it lies {depth} folders deep, and the limit is {MAX_DEPTH}");
            InputError::new(InputErrorKind::Limit, message)
        })
    }
}

/// How many threads the pool has that this task runs in.
fn pool_size() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}
