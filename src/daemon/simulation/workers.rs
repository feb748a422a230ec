//! The dispatcher's part: the real tasks, each run to its end when a move says so.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use super::World;
use super::daemon::Message;
use super::moves::Slow;
use crate::daemon::hot_folder::HotFolder;
use crate::daemon::messages::{Action, Listed, Looked, ScanEntry, TaskResult};
use crate::daemon::mount_points::MountPoints;
use crate::daemon::tasks::{self, OpenFolders, scanner};
use crate::daemon::uploads::ListReason;

use crate::error::Step;
use crate::input::InputPath;
use crate::pipeline::{Abort, Pool, ProgramRun, Reply};
use crate::spool::{Disposal, JobId, JobStep, JobSteps, JobTask, Progress};

pub(super) struct Task {
    pub path: InputPath,
    /// The settings that it started under.
    pub folder: Arc<HotFolder>,
    pub work: Work,
}

pub(super) enum Work {
    Action(Action),
    Save(JobId, ProgramRun),
}

/// Where a task runs. Each worker but `Pool` is one thread, so its tasks and its messages stay in
/// order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Worker {
    Pool,
    Listings { is_urgent: bool },
    Claims(Pool),
    Runs,
    Results(Pool),
    Retirements(Disposal),
}

impl Worker {
    /// The index of the picked one, or of an earlier one that it may not pass.
    pub fn first_like(pick: usize, workers: impl Iterator<Item = Self>) -> Option<usize> {
        let workers = Vec::from_iter(workers);
        let pick = pick.checked_rem(workers.len())?;
        let first = workers.iter().position(|&worker| worker == workers[pick]);
        first.filter(|_| workers[pick] != Self::Pool).or(Some(pick))
    }
}

impl Task {
    pub fn is(&self, slow: Slow) -> bool {
        matches!(
            (self.worker(), slow),
            (Worker::Pool, Slow::Reading)
                | (Worker::Claims(_), Slow::Claims)
                | (Worker::Results(_), Slow::Results)
                | (Worker::Retirements(_), Slow::Retirements)
        )
    }

    fn worker(&self) -> Worker {
        match self.work {
            Work::Save(..) => Worker::Runs,
            Work::Action(Action::List { is_urgent, .. }) => Worker::Listings { is_urgent },
            Work::Action(Action::Unwatch) => Worker::Listings { is_urgent: true },
            Work::Action(Action::Claim { pool, .. }) => Worker::Claims(pool),
            Work::Action(Action::Step { step: JobStep::Publish { .. }, pool, .. }) => {
                Worker::Results(pool)
            }
            Work::Action(Action::Step { step: JobStep::Retire(disposal), .. }) => {
                Worker::Retirements(disposal)
            }
            Work::Action(_) => Worker::Pool,
        }
    }
}

fn full_disk<T>(step: Step) -> Result<T, Abort> {
    Err(step.failed(ErrorKind::StorageFull.into()).into())
}

impl World {
    pub(super) fn work(&mut self, pick: usize) {
        let group = self.take_group(pick);
        self.run_group(group, false);
    }

    /// A claim or a publication may also fail in its last flush, when its work is done.
    pub(super) fn fail(&mut self, pick: usize) {
        let group = self.take_group(pick);
        let worker = group.first().map_or(Worker::Pool, Task::worker);
        if pick.is_multiple_of(2) && matches!(worker, Worker::Claims(_) | Worker::Results(_)) {
            return self.run_group(group, true);
        }
        for task in group {
            let result = match task.work {
                Work::Action(Action::List { listing, .. }) => {
                    TaskResult::List(listing, full_disk(Step::List))
                }
                Work::Action(Action::Look(_)) => TaskResult::Look(full_disk(Step::Read)),
                Work::Action(Action::Claim { id, .. }) => {
                    TaskResult::Claim(id, full_disk(Step::Claim))
                }
                Work::Action(Action::Step { id, ref step, .. }) => {
                    let step = match step {
                        JobStep::Publish { .. } => Step::Write,
                        JobStep::Retire(_) => Step::Retire,
                        _ => Step::Read,
                    };
                    TaskResult::Step(id, full_disk(step))
                }
                _ => {
                    self.run_group(vec![task], false);
                    continue;
                }
            };
            if matches!(worker, Worker::Pool | Worker::Listings { .. }) {
                self.observed.unreadable.insert(task.path.as_path().into());
            }
            self.daemon.messages.push((worker, task.path, Message::Result(result)));
        }
    }

    /// The steps of jobs are done in groups: all that wait for one worker under the same settings.
    fn take_group(&mut self, pick: usize) -> Vec<Task> {
        let tasks = &mut self.daemon.tasks;
        let Some(index) = Worker::first_like(pick, tasks.iter().map(Task::worker)) else {
            return Vec::new();
        };
        let (worker, folder) = (tasks[index].worker(), Arc::clone(&tasks[index].folder));
        if matches!(worker, Worker::Pool | Worker::Listings { .. }) {
            return vec![tasks.remove(index)];
        }
        let joins = |task: &mut Task| task.worker() == worker && Arc::ptr_eq(&task.folder, &folder);
        tasks.extract_if(.., joins).collect()
    }

    pub(super) fn run_group(&mut self, group: Vec<Task>, fails_at_its_end: bool) {
        let Some(first) = group.first() else { return };
        let (worker, folder) = (first.worker(), Arc::clone(&first.folder));
        let (sender, results) = crossbeam_channel::unbounded();
        let (mut claims, mut saves, mut publications, mut retirements) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut ids = Vec::new();
        for Task { path, work, .. } in group {
            let reply = |id, wrap: fn(JobId, Result<Progress, Abort>) -> TaskResult| {
                let (sender, path) = (sender.clone(), path.clone());
                Reply::new(Step::Flush, move |result| {
                    let result = if fails_at_its_end { full_disk(Step::Flush) } else { result };
                    sender.send((path, wrap(id, result))).unwrap()
                })
            };
            let action = match work {
                Work::Action(action) => action,
                Work::Save(id, input) => {
                    // The scheduler has gone on with a run that waits for its next attempt.
                    let reply = match input.outcome {
                        Some(_) => reply(id, TaskResult::Step),
                        None => Reply::new(Step::UseSpool, drop),
                    };
                    self.observed.note_saved(id, &input);
                    saves.push(JobTask { id, input, reply });
                    continue;
                }
            };
            self.observed.tasks_on_files += usize::from(!matches!(worker, Worker::Listings { .. }));
            match action {
                Action::Unwatch => self.events.unwatch(&path),
                Action::List { listing, reason, .. } => {
                    let (entries, listed) = self.list(&folder, &path, (listing, reason));
                    self.daemon.messages.extend(entries.map(|it| (worker, path.clone(), it)));
                    sender.send((path, TaskResult::List(listing, listed))).unwrap();
                }
                Action::Look(task) => {
                    if self.events.has_any_for(&path) {
                        self.observed.seen_early.extend(self.users.number_at(path.as_path()));
                    }
                    let (answer, answered) = crossbeam_channel::bounded(1);
                    let reply = Reply::new(Step::Read, move |result| answer.send(result).unwrap());
                    tasks::look(&folder, &OpenFolders::new(&folder, &path), &path, &task, reply);
                    let result = answered.recv().unwrap();
                    if let Ok((version, Looked::Published(_))) = result {
                        self.observed.note_kept_result(&path, version, &folder, &self.users);
                    }
                    sender.send((path, TaskResult::Look(result))).unwrap();
                }
                Action::Claim { id, is_being_uploaded: input, .. } => {
                    ids.push(id);
                    claims.push(JobTask { id, input, reply: reply(id, TaskResult::Claim) });
                }
                Action::Step { id, step, pool, cancel } => {
                    let reply = reply(id, TaskResult::Step);
                    match step {
                        JobStep::Publish { .. } => {
                            publications.push(JobTask { id, input: (), reply })
                        }
                        JobStep::Retire(input) => {
                            self.note_retiring(id);
                            retirements.push(JobTask { id, input, reply });
                        }
                        _ => reply.send(folder.jobs.read(id, pool, &cancel)),
                    }
                }
                _ => unreachable!("the scheduler has the runs"),
            }
        }
        run_unless_empty(&folder.jobs, JobSteps::claim, claims);
        run_unless_empty(&folder.jobs, JobSteps::save, saves);
        run_unless_empty(&folder.jobs, JobSteps::publish, publications);
        run_unless_empty(&folder.jobs, JobSteps::retire, retirements);
        let results = results.try_iter().map(|(path, it)| (worker, path, Message::Result(it)));
        self.daemon.messages.extend(results);
        ids.into_iter().for_each(|id| self.check_claim(id));
    }

    /// What a listing takes from the real clock is replaced here.
    fn list(
        &mut self,
        folder: &HotFolder,
        path: &InputPath,
        (listing, reason): (u64, ListReason),
    ) -> (Option<Message>, Result<Listed, Abort>) {
        if self.settings.events {
            self.events.watch(&folder.config.inbox, path);
        }
        let mut entries = None;
        let found = |found, _| entries = Some(found);
        let mut listed = scanner::list(
            folder,
            (&self.unused_watcher, &MountPoints::default()),
            path,
            reason,
            found,
        );
        for (path, entry) in entries.iter_mut().flatten() {
            if let ScanEntry::Input { is_recent, .. } = entry {
                *is_recent = self.users.is_recent(path.as_path(), self.now);
            }
        }
        if let Ok(Listed { again_after: wait @ Some(_), .. }) = &mut listed {
            let found = fs::metadata(folder.config.inbox.join(path.as_path())).unwrap();
            let key = (found.ino(), found.ctime(), found.ctime_nsec());
            let stands_at = *self.observed.stands_at.entry(key).or_insert(self.now + super::SETTLE);
            *wait = stands_at.checked_duration_since(self.now).filter(|wait| !wait.is_zero());
            if wait.is_none() {
                let opened = folder.inbox.folder(path.as_path()).unwrap();
                folder.jobs.note_empty(&opened, path, true).unwrap();
            }
        }
        (entries.map(|entries| Message::Entries(listing, entries)), listed)
    }
}

fn run_unless_empty<T>(steps: &JobSteps, step: fn(&JobSteps, Vec<T>), tasks: Vec<T>) {
    if !tasks.is_empty() {
        step(steps, tasks);
    }
}
