//! The policy for files that are kept (`after = "keep"`). It has no I/O.
//!
//! The outbox is a function of the inbox, so a look at a file is mostly all that it needs. This
//! module tracks the two things that outlast a look: a program's run, and a conflict over a
//! result's name. When a run has ended, the file is looked at again, so what is published has been
//! checked against the file and the settings as they are by then.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::agenda::Agenda;
use super::messages::{Action, KeptResult, Looked, Notice, Wait, Waiter};
use super::policy::Policy;
use super::uploads::{Departure, EndedLook, Uploads, children};
use crate::cancel::Cancel;
use crate::input::InputPath;
use crate::outcome::InputErrorKind;
use crate::pipeline::{Abort, ProgramRun};
use crate::sys::Version;

#[derive(Default)]
pub(super) struct Mirror {
    runs: BTreeMap<InputPath, KeptRun>,
    agenda: Agenda<InputPath>,
    /// Files that failed because their result's name was another input's.
    conflicts: BTreeSet<InputPath>,
    last_departure: Option<Instant>,
    has_cancelled: bool,
}

/// The run of one path. A path has one run at a time, so a new one waits for the old one to end.
struct KeptRun {
    /// `None` if no run is wanted any more.
    wanted: Option<Box<ProgramRun>>,
    /// Set for as long as the scheduler has a run for this path.
    task: Option<Cancel>,
    since: Instant,
}

type Context<'a> = (&'a mut Uploads, &'a Policy);

impl Mirror {
    pub fn handle_look(
        &mut self,
        path: &InputPath,
        (version, looked): (Version, Looked),
        look: EndedLook,
        context: Context,
        now: Instant,
    ) -> Option<Notice> {
        let since = self.runs.get(path).map_or(look.arrived, |run| run.since);
        match looked {
            Looked::Waits(_) if self.wanted(path).is_some_and(|run| run.is_for(version)) => {}
            Looked::Waits(_) | Looked::Taken => self.drop_run(path),
            Looked::NeedsRun(run) => self.want(run, look.arrived, now),
            Looked::Published(result) => {
                self.drop_run(path);
                let KeptResult { record, is_unchanged, is_new, displaced, .. } = *result;
                let is_conflict =
                    record.error.as_ref().is_some_and(|it| it.kind == InputErrorKind::Conflict);
                if !is_conflict {
                    self.conflicts.remove(path);
                } else {
                    self.conflicts.insert(path.clone());
                    // The other input may have left during the look.
                    if self.last_departure >= Some(look.started) {
                        context.0.reconsider(path, context.1, now);
                    }
                }
                displaced.inspect(|other| context.0.reconsider(other, context.1, now));
                let waited = is_new.then(|| now - since);
                let notice = Notice::Published { record: Box::new(record), is_unchanged, waited };
                return (is_new || !is_unchanged).then_some(notice);
            }
        }
        None
    }

    /// Records that a run is wanted. If it is the same as the last one, it keeps that run's
    /// attempts, place in line and outcome. Otherwise it replaces that run.
    fn want(&mut self, mut run: Box<ProgramRun>, arrived: Instant, now: Instant) {
        let path = run.path.clone();
        match self.wanted(&path).filter(|earlier| earlier.is_same_as(&run)) {
            Some(earlier) => {
                (run.attempt, run.not_before) = (earlier.attempt, earlier.not_before);
                (run.arrived, run.outcome) = (earlier.arrived, earlier.outcome.clone());
            }
            None => self.drop_run(&path),
        }
        let kept = self.runs.entry(path.clone()).or_insert(KeptRun {
            wanted: None,
            task: None,
            since: arrived,
        });
        if kept.task.is_none() && run.outcome.is_none() {
            self.agenda.set(path, now);
        }
        run.seen = Some(kept.since);
        kept.wanted = Some(run);
    }

    fn drop_run(&mut self, path: &InputPath) {
        let Some(kept) = self.runs.get_mut(path) else { return };
        self.agenda.succeed(path);
        kept.wanted = None;
        match &kept.task {
            Some(cancel) => {
                cancel.raise();
                self.has_cancelled = true;
            }
            None => _ = self.runs.remove(path),
        }
    }

    pub fn handle_failed_attempt(&mut self, run: &ProgramRun) {
        let wanted = self.runs.get_mut(&run.path).and_then(|kept| kept.wanted.as_mut());
        if let Some(wanted) = wanted.filter(|wanted| wanted.is_same_as(run)) {
            (wanted.attempt, wanted.not_before) = (run.attempt, run.not_before);
        }
    }

    pub fn handle_run(
        &mut self,
        path: &InputPath,
        result: Result<ProgramRun, Abort>,
        (uploads, policy): Context,
        now: Instant,
    ) {
        let Some(kept) = self.runs.get_mut(path) else { return };
        kept.task = None;
        let Some(wanted) = &mut kept.wanted else {
            self.runs.remove(path);
            return;
        };
        match result {
            Ok(run) if run.is_same_as(wanted) => wanted.outcome = run.outcome,
            Err(Abort::Env(error)) => {
                return self.agenda.fail(path.clone(), path, error, policy, now);
            }
            // The next look decides what is wanted now.
            Ok(_) | Err(_) => {}
        }
        self.agenda.succeed(path);
        uploads.reconsider(path, policy, now);
    }

    /// A file that has left needs no run, and the name of its result is free for another.
    pub fn handle_departure(
        &mut self,
        departure: Departure,
        (uploads, policy): Context,
        now: Instant,
    ) {
        self.last_departure = Some(now);
        let (gone, folder) = match departure {
            Departure::File(path) => (vec![path.clone()], InputPath::new(path.folder())),
            Departure::SomeIn(folder) => (children(&self.runs, &folder, |_| true), folder),
            Departure::AllBelow(folder) => (
                self.runs.range(folder.descendants()).map(|(path, _)| path.clone()).collect(),
                folder,
            ),
        };
        gone.iter().filter(|path| !uploads.is_input(path)).for_each(|path| self.drop_run(path));
        self.conflicts
            .extract_if(folder.descendants(), |path| !uploads.is_input(path))
            .for_each(drop);
        for path in
            self.conflicts.range(folder.descendants()).filter(|it| it.folder() == folder.as_path())
        {
            uploads.reconsider(path, policy, now);
        }
    }

    pub fn poll_action(&mut self, policy: &Policy, now: Instant) -> Option<(InputPath, Action)> {
        if std::mem::take(&mut self.has_cancelled) {
            return Some((InputPath::root(), Action::EndCancelledRuns));
        } else if policy.is_paused {
            return None;
        }
        let path = self.agenda.pop_due(policy, now)?;
        let kept = self.runs.get_mut(&path)?;
        let run = kept.wanted.clone()?;
        Some((path, Action::Run(run, kept.task.insert(policy.stop.for_task()).clone())))
    }

    pub fn poll_timeout(&self, policy: &Policy) -> Option<Instant> {
        self.agenda.first_due().filter(|_| !policy.is_paused)
    }

    pub fn run_of(&self, path: &InputPath) -> Option<Box<ProgramRun>> {
        self.runs.get(path)?.wanted.clone()
    }

    pub fn is_running(&self, path: &InputPath) -> bool {
        self.runs.get(path).is_some_and(|kept| kept.task.is_some())
    }

    /// Whether its program runs, or has an outcome that is not published yet.
    pub fn has_started(&self, path: &InputPath) -> bool {
        self.is_running(path) || self.wanted(path).is_some_and(|run| run.outcome.is_some())
    }

    pub fn finished_runs(&self) -> impl Iterator<Item = &InputPath> {
        self.runs.keys().filter(|path| self.has_started(path) && !self.is_running(path))
    }

    /// The waiters for runs, without those that `uploads` already counts.
    pub fn waiters<'a>(
        &'a self,
        uploads: &'a Uploads,
        now: Instant,
    ) -> impl Iterator<Item = Waiter<'a>> {
        self.runs.iter().filter(|(path, _)| !uploads.is_waiting(path)).filter_map(
            move |(path, kept)| {
                let error = self.agenda.error(path).filter(|_| kept.task.is_none());
                Some(Waiter::for_run(
                    kept.since,
                    path,
                    kept.wanted.as_ref()?,
                    error.map(Wait::Error),
                    now,
                ))
            },
        )
    }

    fn wanted(&self, path: &InputPath) -> Option<&ProgramRun> {
        self.runs.get(path)?.wanted.as_deref()
    }
}
