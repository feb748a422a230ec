//! The event loop's part: starting, reloading and crashing, and passing things to and from the
//! state.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::moves::Settings;
use super::programs::ScheduledRun;
use super::workers::{Task, Work, Worker};
use super::{Events, LINGER, World};
use crate::cancel::Cancel;
use crate::config::{Config, Overrides};
use crate::daemon::hot_folder::{HotFolder, Loader};
use crate::daemon::messages::{Action, ScanEntry, TaskResult};
use crate::daemon::policy::{Limits, Policy};
use crate::daemon::state::DaemonState;
use crate::input::InputPath;
use crate::pipeline::ProgramRun;
use crate::spool::{JobId, JobNews, JobStep};

/// All that a crash loses.
pub(super) struct Daemon {
    pub state: DaemonState,
    pub folder: Arc<HotFolder>,
    pub tasks: Vec<Task>,
    pub runs: Vec<ScheduledRun>,
    pub messages: Vec<(Worker, InputPath, Message)>,
}

pub(super) enum Message {
    Entries(u64, Vec<(InputPath, ScanEntry)>),
    FailedAttempt(Option<JobId>, ProgramRun),
    Result(TaskResult),
}

impl Daemon {
    pub fn start(root: &Path, settings: &Settings, now: Instant) -> Self {
        let (folder, policy) = load(root, settings, None);
        let (tasks, runs, messages) = Default::default();
        Self { state: DaemonState::new(policy, now), folder, tasks, runs, messages }
    }
}

fn load(
    root: &Path,
    settings: &Settings,
    current: Option<Arc<HotFolder>>,
) -> (Arc<HotFolder>, Policy) {
    let path = root.join("config.toml");
    fs::write(&path, settings.to_toml()).unwrap();
    let load = Arc::new(move || Config::load(Some(&path), &Overrides::default()));
    let loader =
        Loader { load, stop: Cancel::default(), once: settings.once, end_earlier_runs: |_| {} };
    let folder = loader.prepare(current).prepared.recv().unwrap().unwrap();
    while !folder.locked_outbox.sweeper.is_finished() {
        std::thread::yield_now();
    }
    let policy =
        Policy { events: settings.events, limits: settings.limits, ..folder.policy.clone() };
    (folder, policy)
}

impl World {
    pub(super) fn start_tasks(&mut self) {
        self.daemon.state.handle_pause(self.is_paused, self.now);
        if self.is_paused {
            self.cancel_waiting_runs(true);
        }
        while let Some((path, action)) = self.daemon.state.poll_action(self.now) {
            let is_new_work = matches!(
                action,
                Action::Run(..) | Action::Step { step: JobStep::Read | JobStep::Run(_), .. }
            );
            assert!(!(self.is_paused && is_new_work), "work on {path} starts during a pause");
            match action {
                Action::Run(run, cancel) => self.schedule(None, *run, cancel),
                Action::Step { id, step: JobStep::Run(run), cancel, .. } => {
                    self.schedule(Some(id), *run, cancel)
                }
                Action::EndCancelledRuns => self.cancel_waiting_runs(false),
                Action::Report(_) => {}
                action => {
                    let folder = Arc::clone(&self.daemon.folder);
                    self.daemon.tasks.push(Task { path, folder, work: Work::Action(action) });
                }
            }
        }
        if self.settings.limits.admitted_jobs < Limits::default().admitted_jobs {
            self.daemon.folder.jobs.spools.jobs().unload_oldest();
        }
        // No two things happen at the same instant.
        self.now += Duration::from_micros(1);
    }

    pub(super) fn deliver_event(&mut self) -> bool {
        let Some((path, event)) = self.events.pop() else { return false };
        self.daemon.state.handle_event(&path, event, self.now);
        true
    }

    pub(super) fn deliver_message(&mut self, pick: usize) {
        let Daemon { state, folder, messages, .. } = &mut self.daemon;
        let Some(index) = Worker::first_like(pick, messages.iter().map(|it| it.0)) else { return };
        let (_, path, message) = messages.remove(index);
        match message {
            Message::Entries(listing, entries) => {
                state.handle_entries((&path, listing), entries, self.now)
            }
            Message::FailedAttempt(job, run) => state.handle_failed_attempt(job, &run),
            Message::Result(result) => {
                for mut news in folder.jobs.spools.take_news() {
                    // The task has taken off the file's real age, which differs from run to run.
                    if let JobNews::New(job) = &mut news {
                        job.linger
                            .iter_mut()
                            .filter(|it| !it.is_zero())
                            .for_each(|it| *it = LINGER);
                    }
                    state.handle_news(news, self.now);
                }
                state.handle_result(&path, result, self.now);
            }
        }
    }

    pub(super) fn reload(&mut self, changes_command: bool) {
        if changes_command {
            self.settings.edition += 1;
        }
        let current = Some(Arc::clone(&self.daemon.folder));
        let (folder, policy) = load(self.root.path(), &self.settings, current);
        self.daemon.folder = folder;
        self.daemon.state.handle_reload(policy, self.now);
        self.cancel_waiting_runs(true);
    }

    pub(super) fn crash(&mut self) {
        self.daemon = Daemon::start(self.root.path(), &self.settings, self.now);
        self.events = Events::default();
    }

    /// A result appears, and the power fails before the note which says so is on disk.
    pub(super) fn crash_while_publishing(&mut self) {
        let publishes = |(index, task): (usize, &Task)| match task.work {
            Work::Action(Action::Step { id, step: JobStep::Publish { .. }, .. }) => {
                Some((index, id))
            }
            _ => None,
        };
        let Some((index, id)) = self.daemon.tasks.iter().enumerate().find_map(publishes) else {
            return;
        };
        let notes = self.spool_file(id).with_file_name("notes.jsonl");
        let before = fs::read_to_string(&notes).unwrap_or_default();
        let task = self.daemon.tasks.remove(index);
        self.run_group(vec![task], false);
        let after = fs::read_to_string(&notes).unwrap_or_default();
        if let Some((kept, last)) = after.trim_end().rsplit_once('\n')
            && after != before
            && last.contains(r#""stage":{"published""#)
        {
            fs::write(notes, kept).unwrap();
        }
        self.crash();
    }
}
