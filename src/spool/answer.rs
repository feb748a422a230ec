//! Answering a job from its bytes in the spool, and saving what its program gave.
//!
//! A built-in solver's outcome stays in memory, since solving again does no harm. A program has
//! finished once its outcome is saved, and is then never run again for that job. So a crash repeats
//! only a run that it cut short, and the count of failed attempts lasts too.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::job::{Draft, Job, Part, Stage};
use super::{JobId, JobNews, JobStep, JobSteps, JobTask, Progress, spool_error};
use crate::activity;
use crate::cancel::Cancel;
use crate::engine::Solved;
use crate::error::Step;
use crate::history::Record;
use crate::input::{Input, InputPath};
use crate::outbox::Body;
use crate::pipeline::{Abort, Pool, ProgramRun, Reading};
use crate::sys::{Access, Flusher, Folder, Tree};

/// A result up to this size is saved in the job's note, and needs no file and no flush of its own.
const LONGEST_IN_NOTE: u64 = 2048;

impl JobSteps {
    /// Solves the job under the settings in force, or asks for the run of its program.
    pub fn read(&self, id: JobId, pool: Pool, cancel: &Cancel) -> Result<Progress, Abort> {
        let (job, folder) = self.open_job(&self.inbox, id)?;
        let (note, path) = (job.note(), job.path());
        // The daemon may have dropped a claimed job's path from memory while the job waited.
        if !job.is_lingering() {
            self.spools.tell(JobNews::Changed { id, path: path.clone(), starts_again: false });
        }
        if let Some(publish) = job.publishing_step() {
            return Ok(Progress::Next(publish));
        }
        let _activity = activity::begin(Step::Read, path.as_path());
        let Some(input) = self.open_bytes(&job, folder, &path)? else {
            return Ok(Progress::NOT_YET);
        };
        if Pool::for_size(input.stat.size()) > pool {
            return Err(Abort::TooLargeForPool);
        }
        let reading = input.read(&self.engine, cancel)?;
        // If its file is renamed, the job starts again only if that changes its problem.
        if note.problem != reading.problem_name() {
            _ = job.update(&self.inbox, note.revision, |it| it.problem = reading.problem_name());
        }
        if let claim @ Some(_) = note.old_claim.as_deref().filter(|_| note.revision == 0)
            && let Some(answer) = self.earlier.answer_to(self, (&input, &reading), claim, cancel)
        {
            let access = self.config.route_to_outbox().access(&note.readers);
            job.update(&self.inbox, 0, |note| note.adopt_answer(&path, answer, &access))?;
            return Ok(Progress::Next(JobStep::Publish { is_large: false }));
        }
        match reading {
            Reading::Solved(solved) => job.keep_in_memory(note.revision, solved),
            Reading::NeedsProgram(mut run) => {
                if let Stage::Taken { failed_attempts, not_before } = note.stage {
                    let wait =
                        not_before.and_then(|time| time.duration_since(SystemTime::now()).ok());
                    run.not_before = wait.and_then(|wait| Instant::now().checked_add(wait));
                    (run.attempt, run.arrived) = (failed_attempts.saturating_add(1), note.arrived);
                }
                run.revision = note.revision;
                Ok(Progress::Next(JobStep::Run(run)))
            }
        }
    }

    /// Makes one attempt at running the job's program.
    pub fn run(&self, id: JobId, run: &ProgramRun, cancel: &Cancel) -> Result<Arc<Solved>, Abort> {
        let _activity = activity::begin(Step::RunProgram, run.path.as_path());
        self.open_for_run(id, run)?.run_program(&self.engine, run, Some(&id.to_string()), cancel)
    }

    /// Opens the bytes that a run is for. It fails as `Changed` if the job has other bytes by now.
    pub fn open_for_run<'a>(&self, id: JobId, run: &'a ProgramRun) -> Result<Input<'a>, Abort> {
        let inbox = self.inbox.clone().cached();
        let (job, folder) = self.open_job(&inbox, id)?;
        // The program may act on the input and rely on the job's ID, so both must survive a power
        // cut.
        let flush = |snapshots: Vec<_>| {
            Flusher::flush_files(&Vec::from_iter(&snapshots))
                .into_iter()
                .collect::<io::Result<()>>()
        };
        let flushed = job.snapshots(&folder, &Flusher::default()).and_then(flush);
        flushed.map_err(|error| Step::FlushInput.failed(error))?;
        job.flush(&inbox)?;
        drop(inbox);
        let input = self.open_bytes(&job, folder, &run.path)?;
        input.filter(|_| job.state().note.revision == run.revision).ok_or(Abort::Changed)
    }

    /// Saves the state of runs that have ended, or that wait for their next attempt.
    pub fn save(&self, tasks: Vec<JobTask<ProgramRun>>) {
        let inbox = self.inbox.clone().cached();
        let save = |task: &JobTask<ProgramRun>| {
            let _activity = activity::begin(Step::UseSpool, task.input.path.as_path());
            let (job, folder) = self.open_job(&inbox, task.id)?;
            let progress = self.save_one(&inbox, (&job, &folder), &task.input)?;
            Ok((job, progress))
        };
        let saved: Vec<Result<_, Abort>> = tasks.iter().map(save).collect();
        for (task, saved) in tasks.into_iter().zip(saved) {
            // Publishing flushes the note too, and reports any error.
            task.reply.send(
                saved.inspect(|(job, _)| _ = job.flush(&inbox)).map(|(_, progress)| progress),
            );
        }
    }

    fn save_one(
        &self,
        inbox: &Tree,
        (job, folder): (&Job, &Folder),
        run: &ProgramRun,
    ) -> Result<Progress, Abort> {
        let Some(solved) = &run.outcome else {
            let wait = run.not_before.map(|due| due.saturating_duration_since(Instant::now()));
            let not_before = wait.and_then(|wait| SystemTime::now().checked_add(wait));
            let stage = Stage::Taken { failed_attempts: run.attempt - 1, not_before };

            job.update(inbox, run.revision, |note| {
                if note.is_unanswered() {
                    note.stage = stage;
                }
            })?;
            return Ok(Progress::NOT_YET);
        };
        let save = || {
            let (draft, body) = self.draft(job, &run.path, solved).map_err(spool_error)?;
            let bytes = save_body(&body, folder, &job.name(Part::Result)).map_err(spool_error)?;
            let stage = Stage::Answered { draft: Box::new(draft), bytes: bytes.map(Into::into) };
            job.update(inbox, run.revision, |note| {
                (note.stage, note.problem) = (stage, Some(run.problem.name.clone()))
            })
        };
        match save() {
            // The outbox may have room, or the spool may recover. Only a restart would lose the
            // outcome.
            Err(Abort::Env(error)) => {
                log::debug!("{}: its outcome is kept in memory: {error}", run.path);
                _ = folder.remove_tree(&job.name(Part::Result));
                job.keep_in_memory(run.revision, Arc::clone(solved))
            }
            saved => saved.map(|()| Progress::Next(job.publishing_step().unwrap_or(JobStep::Read))),
        }
    }

    /// The result for an outcome, under the settings in force.
    pub(super) fn draft<'a>(
        &self,
        job: &Job,
        path: &InputPath,
        solved: &'a Solved,
    ) -> io::Result<(Draft, Body<'a>)> {
        let style = &self.writer.outbox.style;
        let arrived = job.state().note.arrived;
        let [name, opposite] = style.result_names((path.name(), arrived), solved);
        let body = Body::of(style.format_for(&name), path.as_path(), solved)?;
        let stamp = Some(job.state().note.stamp);
        let record = Record { job: Some(job.id.to_string()), stamp, ..Record::new(path, solved) };
        // The fingers problem accepts almost any text, so an input that was recognised by its
        // content may be someone's document.
        let has_no_result = solved.has_no_result();
        let keeps_input = solved.is_guess || (solved.has_empty_answer() && !has_no_result);
        Ok((Draft { name, has_no_result, opposite, record, keeps_input }, body))
    }

    /// Opens the job's snapshot, or else its claimed input. `None` if it has neither, or if the
    /// input has a writer.
    fn open_bytes<'a>(
        &self,
        job: &Job,
        folder: Arc<Folder>,
        path: &'a InputPath,
    ) -> Result<Option<Input<'a>>, Abort> {
        let open =
            |part| job.open(&folder, part).map_err(|error| Abort::from(Step::Read.failed(error)));
        let opened = match open(Part::Snapshot)? {
            Some(snapshot) => Some(snapshot),
            None => match open(Part::Input)? {
                Some((file, _)) if !job.is_at_rest(&self.inbox, &folder, &file)? => None,
                claimed => claimed,
            },
        };
        let with_companions = |opened| {
            let companions =
                job.open_companions(&folder)?.into_iter().map(|(_, companion)| companion);
            Ok(Input {
                companions: Vec::from_iter(companions).into(),
                ..Input::new(path, Arc::clone(&folder), opened)?
            })
        };
        Ok(opened.map(with_companions).transpose().map_err(|error| Step::Read.failed(error))?)
    }
}

impl Job {
    fn keep_in_memory(&self, revision: u32, solved: Arc<Solved>) -> Result<Progress, Abort> {
        let mut state = self.state();
        if state.note.revision != revision {
            return Err(Abort::Changed);
        }
        state.solved = Some(solved);
        drop(state);
        Ok(Progress::Next(self.publishing_step().unwrap_or(JobStep::Read)))
    }
}

/// Returns the bytes of a short result with no mtime to keep, which go into the note. Any other
/// result is saved and flushed under `name`.
fn save_body(body: &Body, folder: &Folder, name: &std::ffi::OsStr) -> io::Result<Option<Vec<u8>>> {
    if !body.is_folder() && body.size() <= LONGEST_IN_NOTE && body.given_mtime().is_none() {
        let mut bytes = Vec::new();
        return body.reader()?.read_to_end(&mut bytes).map(|_| Some(bytes));
    } else if folder.free_bytes()?.is_some_and(|free| free / 2 < body.size()) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    folder.remove_tree(name)?;
    let unflushed = Flusher::default().register(folder)?;
    let file = body.write((folder, name), &Access::Usual, Some(&unflushed))?;
    let unflushed = if body.is_folder() {
        unflushed.finish_including()
    } else {
        unflushed.finish_writing(file)?
    };
    Flusher::flush_files(&[&unflushed]).into_iter().collect::<io::Result<()>>()?;
    folder.flush().map(|()| None)
}
