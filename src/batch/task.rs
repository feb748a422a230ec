//! The task that reads one input of a pass. One that needs a program comes again after the run.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::waiting_answers::WaitingAnswers;
use crate::cancel::Cancel;
use crate::engine::{Engine, NameTemplate};
use crate::input::{Input, InputPath, NotInput, has_control_file};
use crate::outbox::Naming;
use crate::pipeline::{Abort, Hashing, Pool, ProgramJob, Reading, Verdict};
use crate::report::Row;
use crate::sys::Tree;

/// How long to wait for a file server to give up its write lease on an input.
const LEASE_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Task {
    pub path: InputPath,
    pub tree: Arc<InputTree>,
    pub pool: Pool,
    /// From the run that an earlier task asked for.
    pub program_verdict: Option<Verdict>,
}

/// What all tasks of a pass share.
pub(crate) struct InputTree {
    pub engine: Engine,
    pub cancel: Cancel,
    pub folders: Tree,
    pub marker: Option<NameTemplate>,
    pub waiting: WaitingAnswers,
}

/// How far a task got.
pub(crate) enum TaskResult {
    Done(Box<Row>),
    NeedsProgram(ProgramJob),
}

impl Task {
    /// Opens and reads the input. Its name must suit `naming`.
    pub fn read(&self, naming: Naming) -> Result<(Input<'_>, Reading), Abort> {
        let InputTree { engine, cancel, .. } = &*self.tree;
        let input = self.open()?;
        if let Some(marker) = &self.tree.marker
            && input.marker(marker).map_err(Abort::unreadable)?.is_none()
        {
            return Err(Abort::NotInput(NotInput::LacksMarker));
        }
        if has_control_file(&input.folder, self.path.name()).map_err(Abort::unreadable)? {
            return Err(Abort::NotInput(NotInput::Downloading));
        }
        let conflict = naming.conflict(&input.folder, &self.path).map_err(Abort::unreadable)?;
        let reading = match input.read(engine, conflict, Hashing::ForPrograms, cancel)? {
            Reading::NeedsProgram(job) if self.program_verdict.is_some() => {
                Reading::Solved(job.reuse(self.program_verdict.as_ref()).ok_or(Abort::Changed)?)
            }
            reading => reading,
        };
        Ok((input, reading))
    }

    pub fn run_program(&self, job: &ProgramJob) -> Result<Verdict, Abort> {
        let InputTree { engine, cancel, waiting, .. } = &*self.tree;
        waiting.await_room(cancel);
        let verdict = self.open()?.run_program(engine, job, cancel)?;
        waiting.add(&verdict.solved);
        Ok(verdict)
    }

    fn open(&self) -> Result<Input<'_>, Abort> {
        let folder = self.tree.folders.folder(self.path.folder()).map_err(Abort::unreadable)?;
        let started = Instant::now();
        while !self.tree.cancel.is_raised() {
            match Input::open(&folder, &self.path, self.pool) {
                // The try has told the lease's holder to let go.
                Err(Abort::Env(error))
                    if error.kind() == io::ErrorKind::WouldBlock
                        && started.elapsed() < LEASE_WAIT =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                opened => return opened,
            }
        }
        Err(Abort::Cancelled)
    }
}
