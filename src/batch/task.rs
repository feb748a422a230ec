//! The task that reads one input of a pass. An input that needs a program gets a second task after
//! the run.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::cancel::Cancel;
use crate::engine::{Engine, NameTemplate, Solved};
use crate::input::{Input, InputPath, NotInput};
use crate::pipeline::{Abort, Pool, ProgramRun, Reading};
use crate::report::Row;
use crate::sys::{Tree, Writer, writer_of};

/// The longest wait for a writer to close an input, or for a file server to give up its lease on
/// one.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Task {
    pub path: InputPath,
    pub tree: Arc<InputTree>,
    pub pool: Pool,
    /// The run that an earlier task asked for.
    pub finished_run: Option<Box<ProgramRun>>,
}

/// What all tasks of a pass share.
pub(crate) struct InputTree {
    pub engine: Engine,
    pub cancel: Cancel,
    pub folders: Tree,
    pub marker: Option<NameTemplate>,
    /// Markers are required only in the inbox, since empty ones are not moved to the archive.
    pub is_inbox: bool,
    pub settle: Duration,
}

/// How far a task got.
pub(crate) enum TaskResult {
    Done(Box<Row>),
    NeedsProgram(Box<ProgramRun>),
}

impl Task {
    pub fn read(&self) -> Result<(Input<'_>, Reading), Abort> {
        let input = self.open()?;
        let asks_for_markers = self.tree.is_inbox && input.contents.is_some();
        let problem = self.tree.engine.catalogue.by_folder_path(self.path.as_path());
        if let Some(marker) = problem.and_then(|it| it.marker.as_ref()).filter(|_| asks_for_markers)
            && !input.has_entry(marker.as_ref()).map_err(Abort::unreadable)?
        {
            return Err(Abort::NotInput(NotInput::LacksOwnMarker));
        }
        if let Some(marker) =
            self.tree.marker.as_ref().filter(|_| self.tree.is_inbox && input.contents.is_none())
            && input
                .open_marker(marker.expand(self.path.name()))
                .map_err(Abort::unreadable)?
                .is_none()
        {
            return Err(Abort::NotInput(NotInput::LacksMarker));
        }
        if input.is_being_downloaded(&self.tree.folders).map_err(Abort::unreadable)? {
            return Err(Abort::NotInput(NotInput::Downloading));
        }
        if self.finished_run.is_none() {
            self.await_writer(&input)?;
        }
        let reading = input.read(&self.tree.engine, &self.tree.cancel)?;
        if let Reading::NeedsProgram(run) = &reading {
            self.find_companions(&input, run)?;
        }
        Ok((input, reading))
    }

    /// Like `read`, for a pass that writes no results: the outcome comes from the finished run.
    pub fn solve(&self) -> Result<(Input<'_>, Reading), Abort> {
        Ok(match (self.read()?, &self.finished_run) {
            ((input, Reading::NeedsProgram(run)), Some(finished)) => {
                let solved = finished.outcome.clone().filter(|_| finished.is_same_as(&run));
                (input, Reading::Solved(solved.ok_or(Abort::Changed)?))
            }
            (read, _) => read,
        })
    }

    pub fn run_program(&self, run: &ProgramRun) -> Result<Arc<Solved>, Abort> {
        let input = self.open()?;
        self.find_companions(&input, run)?;
        input.run_program_in_place(&self.tree.engine, run, &self.tree.cancel)
    }

    fn find_companions(&self, input: &Input, run: &ProgramRun) -> Result<(), Abort> {
        let missing = input.find_companions(&run.problem, |_| Ok(false))?;
        if missing != 0 {
            return Err(Abort::LacksCompanions(
                run.problem.name_companions(self.path.name(), missing),
            ));
        } else if input.companions().iter().any(|it| writer_of(&it.file) == Writer::Present) {
            return Err(Abort::NotInput(NotInput::OpenForWriting));
        }
        Ok(())
    }

    /// Waits until the input has no writer. Where no lease can tell, the input must have been
    /// unchanged for `settle`. Both waits count from its last change, so the waits of many inputs
    /// overlap.
    fn await_writer(&self, input: &Input) -> Result<(), Abort> {
        let settle = self.tree.settle.min(LONGEST_WAIT);
        let is_recent = || {
            let age = SystemTime::now().duration_since(input.stat.changed());
            // A file server's clock may be ahead of ours.
            age.unwrap_or_else(|ahead| ahead.duration()) < settle
        };
        while !self.tree.cancel.is_raised() {
            match input.writer() {
                Writer::Absent => return Ok(()),
                // A folder's writers were checked once, when it was opened, so waiting cannot help.
                Writer::Present if input.contents.is_some() => {
                    return Err(Abort::NotInput(NotInput::OpenForWriting));
                }
                _ if is_recent() => std::thread::sleep(Duration::from_millis(20)),
                Writer::Unknown => return Ok(()),
                Writer::Present => return Err(Abort::NotInput(NotInput::OpenForWriting)),
            }
            input.check_unchanged()?;
        }
        Err(Abort::Cancelled)
    }

    fn open(&self) -> Result<Input<'_>, Abort> {
        let folder = self.tree.folders.folder(self.path.folder()).map_err(Abort::unreadable)?;
        let started = Instant::now();
        while !self.tree.cancel.is_raised() {
            match Input::open(&folder, &self.path, self.pool) {
                Err(Abort::IsFolder)
                    if self.tree.engine.catalogue.by_folder_path(self.path.as_path()).is_some() =>
                {
                    return Input::open_folder(&folder, &self.path, self.pool);
                }
                // The failed open has asked the lease's holder to release it.
                Err(Abort::Env(error))
                    if error.kind() == io::ErrorKind::WouldBlock
                        && started.elapsed() < LONGEST_WAIT =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                opened => return opened,
            }
        }
        Err(Abort::Cancelled)
    }
}
