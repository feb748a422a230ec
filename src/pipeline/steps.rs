//! Opening an input, reading it, and running a program on it.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::{Abort, Pool};
use crate::cancel::Cancel;
use crate::engine::{
    Digest, Engine, InputReader, NameTemplate, Problem, SolveOptions, Solved, Work, check_size,
};
use crate::error::Step;
use crate::input::{Input, InputPath, NotInput};
use crate::outbox::{Effect, Outbox, RunKey};
use crate::outcome::{InputError, InputErrorKind};
use crate::solvers::LargeFile;
use crate::sys::{Access, EntryKind, Folder, Readers, Route, Stamp, Stat, Version, hash_numbers};

/// An input below more folders than this fails.
const MAX_DEPTH: usize = 64;

/// The outcome of an input's first reading.
pub(crate) enum Reading {
    Solved(Arc<Solved>),
    /// Programs are slow and may have effects, so the caller decides whether and when one runs.
    NeedsProgram(Box<ProgramRun>),
}

impl Reading {
    /// `None` if the input was not recognised.
    pub fn problem_name(&self) -> Option<String> {
        match self {
            Self::Solved(solved) => solved.problem.as_ref().map(|problem| problem.name.clone()),
            Self::NeedsProgram(run) => Some(run.problem.name.clone()),
        }
    }
}

/// The run of a program on one input, with all its attempts.
#[derive(Clone)]
pub(crate) struct ProgramRun {
    pub path: InputPath,
    pub problem: Arc<Problem>,
    /// The input's ctime when it came. A problem takes its oldest input first.
    pub arrived: SystemTime,
    /// When the daemon first heard of the input. It orders those with one ctime, whose clock is
    /// coarse.
    pub seen: Option<Instant>,
    /// The number of the current attempt, counted from 1.
    pub attempt: u32,
    /// When that attempt may start, if earlier ones have failed.
    pub not_before: Option<Instant>,
    /// Set once the last attempt has ended.
    pub outcome: Option<Arc<Solved>>,
    /// For a job: the revision of it that the run is about.
    pub revision: u32,
    version: Version,
    /// A hash of what the problem runs and makes, and of whether a header is left out.
    settings: u64,
    /// Set only for an input that stays, whose result gets a label.
    pub key: Option<RunKey>,
}

impl ProgramRun {
    pub fn new(
        path: InputPath,
        problem: Arc<Problem>,
        version: Version,
        arrived: SystemTime,
    ) -> Self {
        let settings = problem.run_hash();
        let (seen, not_before, outcome, key) = (None, None, None, None);
        Self {
            path,
            problem,
            arrived,
            seen,
            attempt: 1,
            not_before,
            outcome,
            revision: 0,
            version,
            settings,
            key,
        }
    }

    /// Whether a file of this version has not been written to since the run was asked for.
    pub fn is_for(&self, version: Version) -> bool {
        self.version.file == version.file
    }

    /// Whether running one makes the other needless.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let has_same_key = self.key.is_some() && self.key == other.key;
        has_same_key || (self.version, self.settings) == (other.version, other.settings)
    }
}

/// Where the result of an input that stays is to come from.
pub(crate) enum ResultSource {
    /// An outcome, with the key of its run if a program gave it.
    Solved(Arc<Solved>, Option<RunKey>),
    /// The result that is in place.
    Cached(Box<Effect>),
    Run(Box<ProgramRun>),
}

/// Which of a program's results in the outbox make its run needless.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Nothing,
    Answers,
    AnswersAndFailures,
}

impl<'a> Input<'a> {
    /// Opens a file. `folder` is the one that it lies in, and `pool` the one that the task runs in.
    pub fn open(folder: &Arc<Folder>, path: &'a InputPath, pool: Pool) -> Result<Self, Abort> {
        let (file, stat) = folder.open_file(path.name()).map_err(Abort::unreadable)?;
        match stat.kind() {
            EntryKind::File if Pool::for_size(stat.size()) > pool => Err(Abort::TooLargeForPool),
            EntryKind::File => {
                Self::new(path, Arc::clone(folder), (file, stat)).map_err(Abort::unreadable)
            }
            EntryKind::Folder => Err(Abort::IsFolder),
            EntryKind::Link | EntryKind::Special => Err(Abort::NotInput(NotInput::Special)),
        }
    }

    /// Opens a folder that is one input.
    pub fn open_folder(
        folder: &Arc<Folder>,
        path: &'a InputPath,
        pool: Pool,
    ) -> Result<Self, Abort> {
        match folder.open_file(path.name()).map_err(Abort::unreadable)? {
            (_, stat) if !stat.is_folder() => Err(Abort::Changed),
            _ if pool < Pool::Large => Err(Abort::TooLargeForPool),
            opened => Self::new(path, Arc::clone(folder), opened).map_err(Abort::unreadable),
        }
    }

    /// Recognises the input, and solves it unless that takes a program.
    pub fn read(&self, engine: &Engine, cancel: &Cancel) -> Result<Reading, Abort> {
        if let Some(contents) = &self.contents {
            return Ok(self.read_folder(contents, engine));
        }
        let (started, size) = (Instant::now(), self.stat.size());
        let large_file = LargeFile::new(&self.file, size, pool_size, cancel);
        let mut reader =
            InputReader::new(&self.file, engine.max_size, cancel).splitting(large_file.as_ref());
        let recognised = match self.depth_error() {
            Some(error) => Err(error.into()),
            None => engine.recognise(&mut reader, size, Some(self.path.as_path())),
        };
        if let Ok(recognised) = &recognised
            && recognised.problem.program().is_some()
        {
            let (path, problem) = (self.path.clone(), Arc::clone(&recognised.problem));
            let mut run = ProgramRun::new(path, problem, self.stat.version(), self.stat.changed());
            run.settings = hash_numbers([run.settings, recognised.has_header().into()]);
            return Ok(Reading::NeedsProgram(Box::new(run)));
        }
        let solved = Solved::from_recognised(recognised, SolveOptions::new(None, cancel));
        let solved = solved.map_err(|error| self.blame(error.into(), cancel))?;
        self.check_unchanged()?;
        let work = Work { bytes: size, took: started.elapsed(), attempts: 1 };
        Ok(Reading::Solved(Arc::new(Solved { work, ..solved })))
    }

    /// Decides where the result of an input that stays comes from. A program runs only if `earlier`
    /// was not this very run, the name of its result is free, and the outbox has no result to
    /// reuse.
    pub fn result_source(
        &self,
        reading: Reading,
        earlier: Option<&ProgramRun>,
        (outbox, reuse): (&Outbox, Reuse),
        cancel: &Cancel,
    ) -> Result<ResultSource, Abort> {
        let mut run = match reading {
            Reading::Solved(solved) => return Ok(ResultSource::Solved(solved, None)),
            Reading::NeedsProgram(run) => run,
        };
        run.key = match earlier.filter(|earlier| earlier.is_same_as(&run)) {
            Some(earlier) => earlier.key,
            None => Some(self.run_key(&run, cancel)?),
        };
        let earlier = earlier.filter(|earlier| earlier.is_same_as(&run));
        if let Some(solved) = earlier.and_then(|earlier| earlier.outcome.clone()) {
            return Ok(ResultSource::Solved(solved, run.key));
        }
        if run.problem.has_no_answer() {
            return Ok(ResultSource::Run(run));
        }
        let wanted = outbox.style.answer_name(self.naming(), Some(&run.problem));
        let conflict = outbox.foreseen_conflict(self, &wanted);
        if let Some(conflict) = conflict.map_err(|error| Step::Write.failed(error))? {
            let work = Work { bytes: self.stat.size(), attempts: 1, ..Work::default() };
            let solved = Solved::new(Some(run.problem), Err(conflict.into()));
            return Ok(ResultSource::Solved(Arc::new(Solved { work, ..solved }), None));
        }
        let key = run.key.filter(|_| reuse != Reuse::Nothing);
        Ok(match key.and_then(|key| outbox.cached_result(self, &run.problem, key)) {
            Some(cached) if cached.solved.outcome.is_ok() || reuse == Reuse::AnswersAndFailures => {
                ResultSource::Cached(Box::new(cached))
            }
            _ => ResultSource::Run(run),
        })
    }

    /// Makes one attempt. `job` is the ID of the input's job, if it has one.
    pub fn run_program(
        &self,
        engine: &Engine,
        run: &ProgramRun,
        job: Option<&str>,
        cancel: &Cancel,
    ) -> Result<Arc<Solved>, Abort> {
        let (started, path) = (Instant::now(), Some(self.path.as_path()));
        // Match the companions by name, since a reload may have changed `with` after the job was
        // taken.
        let named = |wanted: NameTemplate| {
            self.companions().iter().find(|it| it.name.as_str() == wanted.as_str())
        };
        let companions =
            run.problem.with.iter().filter_map(|name| name.spellings().find_map(named));
        let companions = &Vec::from_iter(companions.map(|it| &it.file));
        let options = SolveOptions {
            companions,
            job,
            attempt: run.attempt,
            modified: Some(self.stat.modified()),
            ..SolveOptions::new(path, cancel)
        };
        let solved = if let Some(program) =
            run.problem.program().filter(|_| self.contents.is_some())
        {
            let folder = self.folder.enter(&self.file).map_err(Abort::unreadable)?;
            let options = SolveOptions { folder: Some(&folder), ..options };
            let solved = Solved::by_program(&run.problem, program, std::io::empty(), options);
            Solved::from_result(Some(Arc::clone(&run.problem)), solved)
        } else {
            let mut reader = InputReader::new(&self.file, engine.max_size, cancel);
            let recognised = engine.recognise(&mut reader, 0, path);
            if recognised.as_ref().is_ok_and(|it| it.problem.run_hash() != run.problem.run_hash()) {
                return Err(Abort::Changed);
            }
            let size = self
                .companions()
                .iter()
                .fold(self.stat.size(), |sum, it| sum.saturating_add(it.stat.size()));
            match check_size(size, engine.max_size).map_err(Into::into) {
                Ok(()) => Solved::from_recognised(
                    recognised,
                    SolveOptions { file: Some(&self.file), ..options },
                ),
                Err(error) => Solved::from_result(Some(Arc::clone(&run.problem)), Err(error)),
            }
        };
        if cancel.is_raised() {
            log::info!("{}: {}: the program's run was cancelled", self.path, run.problem.name);
            return Err(Abort::Cancelled);
        }
        let work = Work { bytes: self.stat.size(), took: started.elapsed(), attempts: run.attempt };
        Ok(Arc::new(Solved { work, ..solved? }))
    }

    /// Like `run_program`, for an input that stays, and so can change before or during the run.
    pub fn run_program_in_place(
        &self,
        engine: &Engine,
        run: &ProgramRun,
        cancel: &Cancel,
    ) -> Result<Arc<Solved>, Abort> {
        if !run.is_for(self.stat.version()) {
            return Err(Abort::Changed);
        }
        let solved = self.run_program(engine, run, None, cancel)?;
        self.check_unchanged().map(|()| solved)
    }

    /// Who can read it below the root of its tree.
    pub fn readers(&self) -> Result<Readers, Abort> {
        let own = Readers::of_input(self.path.as_path(), &self.folder, (&self.file, &self.stat));
        own.and_then(|own| self.with_readers_of_parts(own)).map_err(Abort::unreadable)
    }

    fn with_readers_of_parts(&self, own: Readers) -> std::io::Result<Readers> {
        let own = self.contents.iter().fold(own, |own, contents| contents.readers.and(&own));
        let mut companions = self.companions().iter();
        companions
            .try_fold(own, |all, it| Ok(all.with_part(&Readers::of_file((&it.file, &it.stat))?)))
    }

    /// The access that the input's permissions require of its result or copy at the end of `route`.
    pub fn access(&self, route: &Route) -> Result<Access, Abort> {
        let own = route.readers_of(self.path.as_path(), &self.folder, (&self.file, &self.stat));
        let readers =
            own.and_then(|own| self.with_readers_of_parts(own)).map_err(Abort::unreadable)?;
        Ok(route.access(&readers))
    }

    /// Fails if the file has been written to since it was opened.
    pub fn check_unchanged(&self) -> Result<(), Abort> {
        let is_unchanged = |file: &File, then: &Stat| {
            let mut now = Stat::of(file)?;
            if now.is_folder() {
                now =
                    Input::new(self.path, Arc::clone(&self.folder), (file.try_clone()?, now))?.stat;
            }
            std::io::Result::Ok(now.version().file == then.version().file)
        };
        let companions = self.companions().iter().map(|it| (&it.file, &it.stat));
        for (file, then) in companions.chain([(&self.file, &self.stat)]) {
            if !is_unchanged(file, then).map_err(Abort::unreadable)? {
                return Err(Abort::Changed);
            }
        }
        Ok(())
    }

    pub fn run_key(&self, run: &ProgramRun, cancel: &Cancel) -> Result<RunKey, Abort> {
        let key = || {
            let of = |mut file: &File| file.rewind().and_then(|()| Digest::of(file, cancel));
            let mut digest = match &self.contents {
                // A folder's digest does not cover its bytes, so its latest ctime stands for them.
                Some(contents) => {
                    let changed = contents.changed.duration_since(SystemTime::UNIX_EPOCH);
                    let changed = changed.unwrap_or_default().as_nanos() as u64;
                    Digest(hash_numbers([contents.digest, changed]))
                }
                None => of(&self.file)?,
            };
            for companion in self.companions() {
                digest = Digest(hash_numbers([digest.0, of(&companion.file)?.0]));
            }
            Ok(RunKey::new(run.settings, self.path, Stamp::of(&self.file)?, digest))
        };
        let key = key().map_err(|error| self.blame(Abort::unreadable(error), cancel))?;
        self.check_unchanged().map(|()| key)
    }

    /// The real cause of a failed read: a cancel, a change of the file, or else `error` itself.
    pub fn blame(&self, error: Abort, cancel: &Cancel) -> Abort {
        if cancel.is_raised() {
            Abort::Cancelled
        } else {
            self.check_unchanged().err().unwrap_or(error)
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
