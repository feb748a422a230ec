//! The scheduler's part, and a program that answers with its input. A run has two attempts.

use std::fs::File;
use std::io::{Seek, read_to_string};
use std::sync::Arc;
use std::time::Instant;

use super::World;
use super::daemon::Message;
use super::moves::Kind;
use super::workers::{Task, Work, Worker};
use crate::cancel::Cancel;
use crate::daemon::hot_folder::HotFolder;
use crate::daemon::messages::TaskResult;
use crate::engine::Solved;
use crate::input::Input;
use crate::outcome::{Answer, InputError, InputErrorKind};
use crate::pipeline::{Abort, Pool, ProgramRun};
use crate::spool::JobId;
use crate::sys::{Stat, Version};

pub(super) struct ScheduledRun {
    job: Option<JobId>,
    run: ProgramRun,
    cancel: Cancel,
    folder: Arc<HotFolder>,
    joined: Instant,
    /// While the program runs: its input, and the version of that at the start.
    input: Option<(File, Version)>,
}

/// The program's answer, or the text of its failure.
pub(super) fn program(text: &str, attempt: u32) -> Result<String, String> {
    let is = |kind: Kind| text.starts_with(kind as u8 as char);
    match attempt {
        _ if is(Kind::Fails) => Err(format!("<{text}>")),
        1 if is(Kind::FailsOnce) => Err(format!("<{text}>")),
        _ => Ok(text.repeat(if is(Kind::LongAnswer) { 500 } else { 1 })),
    }
}

impl World {
    pub(super) fn schedule(&mut self, job: Option<JobId>, run: ProgramRun, cancel: Cancel) {
        let clashes =
            |it: &ScheduledRun| it.job == job && (job.is_some() || it.run.path == run.path);
        assert!(!self.daemon.runs.iter().any(clashes), "two runs of {} overlap", run.path);
        let (folder, joined) = (Arc::clone(&self.daemon.folder), self.now);
        self.daemon.runs.push(ScheduledRun { job, run, cancel, folder, joined, input: None });
    }

    pub(super) fn cancel_waiting_runs(&mut self, all: bool) {
        let is_ended = |it: &mut ScheduledRun| it.input.is_none() && (all || it.cancel.is_raised());
        let mut ended = Vec::from_iter(self.daemon.runs.extract_if(.., is_ended));
        ended.sort_by_key(|it| it.run.arrived);
        ended.into_iter().for_each(|it| self.abort(it, Abort::Cancelled));
    }

    /// Starts or ends one program. Returns false if none may.
    pub(super) fn advance_program(&mut self, pick: usize) -> bool {
        let (runs, mut choices) = (&self.daemon.runs, Vec::from_iter(0..self.daemon.runs.len()));
        if self.settings.one_at_a_time {
            let is_due = |&index: &usize| {
                runs[index].input.is_some()
                    || runs[index].joined < self.daemon.state.read_until(self.now)
            };
            let key = |&index: &usize| (runs[index].input.is_none(), runs[index].run.arrived);
            choices = choices.into_iter().min_by_key(key).filter(is_due).into_iter().collect();
        }
        let Some(pick) = pick.checked_rem(choices.len()) else { return false };
        let mut scheduled = self.daemon.runs.remove(choices[pick]);
        match scheduled.input.take() {
            _ if scheduled.cancel.is_raised() => self.abort(scheduled, Abort::Cancelled),
            Some(input) => self.end_attempt(scheduled, input),
            None => match self.start_attempt(&scheduled) {
                Ok(input) => {
                    self.daemon.runs.push(ScheduledRun { input: Some(input), ..scheduled })
                }
                Err(abort) => self.abort(scheduled, abort),
            },
        }
        true
    }

    fn start_attempt(&mut self, scheduled: &ScheduledRun) -> Result<(File, Version), Abort> {
        let ScheduledRun { job, run, folder, .. } = scheduled;
        let input = match *job {
            Some(id) => folder.jobs.open_for_run(id, run)?,
            None => {
                let home = folder.inbox.folder(run.path.folder()).map_err(Abort::unreadable)?;
                let input = Input::open(&home, &run.path, Pool::Large)?;
                Some(input).filter(|it| run.is_for(it.stat.version())).ok_or(Abort::Changed)?
            }
        };
        let (text, version) = (read_to_string(&input.file).unwrap(), input.stat.version());
        self.observed.check_run(*job, run, (&text, version), &self.users);
        Ok((input.file, version))
    }

    fn end_attempt(&mut self, mut scheduled: ScheduledRun, (mut file, version): (File, Version)) {
        if scheduled.job.is_none() && Stat::of(&file).unwrap().version().file != version.file {
            return self.abort(scheduled, Abort::Changed);
        }
        file.rewind().unwrap();
        let ScheduledRun { job, run, folder, .. } = &mut scheduled;
        let outcome = match program(&read_to_string(file).unwrap(), run.attempt) {
            Ok(answer) => Ok(Answer { bytes: answer.into(), counts: Vec::new() }),
            Err(text) => Err(InputError::new(InputErrorKind::Command, text).into()),
        };
        let is_tried_again = outcome.is_err() && run.attempt == 1;
        match is_tried_again {
            true => run.attempt += 1,
            false => run.outcome = Some(Arc::new(Solved::new(Some(run.problem.clone()), outcome))),
        }
        let (path, folder) = (run.path.clone(), Arc::clone(folder));
        let save = |id| Task { path: path.clone(), folder, work: Work::Save(id, run.clone()) };
        self.daemon.tasks.extend(job.map(save));
        if is_tried_again {
            self.daemon.messages.push((
                Worker::Runs,
                path,
                Message::FailedAttempt(*job, run.clone()),
            ));
            self.daemon.runs.push(scheduled);
        } else if job.is_none() {
            let result = TaskResult::Run(Ok(scheduled.run));
            self.daemon.messages.push((Worker::Runs, path, Message::Result(result)));
        }
    }

    fn abort(&mut self, ScheduledRun { job, run, .. }: ScheduledRun, abort: Abort) {
        let result = match job {
            Some(id) => TaskResult::Step(id, Err(abort)),
            None => TaskResult::Run(Err(abort)),
        };
        self.daemon.messages.push((Worker::Runs, run.path, Message::Result(result)));
    }
}
