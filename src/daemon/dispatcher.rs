//! Starts each task on the right thread, so that whatever hangs holds up only the work that needs
//! it.
//!
//! | Task | Runs on |
//! |---|---|
//! | Look, read | The rayon pools of its mount |
//! | Run | The scheduler's threads |
//! | List, claim, save, publish, retire | A worker for each mount and kind of work, in groups |

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::hot_folder::HotFolder;
use super::messages::{LookTask, ScanEntry, TaskResult};
use super::mount_points::{MountPoint, MountPoints};
use super::tasks::{self, OpenFolders, scanner};
use super::uploads::ListReason;
use super::watcher::Watcher;
use crate::activity;
use crate::cancel::Cancel;
use crate::engine::Solved;
use crate::error::Step;
use crate::group_queue::GroupQueue;
use crate::input::InputPath;
use crate::pipeline::{Abort, Pool, Pools, ProgramRun, Reply, RunTask, Scheduler};
use crate::spool::{Disposal, JobId, JobStep, JobSteps, JobTask, Progress};
use crate::sys::{MountTable, locked};

/// The most long answers that may wait to be written; past that, no program starts. Each takes at
/// most a MiB of memory.
const MOST_WAITING_ANSWERS: usize = 256;
const PERMITS: usize = 8;

/// What tasks send to the event loop.
pub(super) enum Message {
    Entries {
        listing: u64,
        entries: Vec<(InputPath, ScanEntry)>,
        cost: Duration,
        _permit: Permit,
    },
    /// An attempt has failed, and this run waits for the next.
    FailedAttempt(Option<JobId>, Box<ProgramRun>),
    Result(TaskResult),
}

/// Lets a scanner send one part of a listing, and is returned when the loop drops that part.
/// Without it a scanner could run far ahead of the loop, fill the memory and delay other messages.
pub(super) struct Permit(Receiver<()>);

impl Drop for Permit {
    fn drop(&mut self) {
        _ = self.0.try_recv();
    }
}

type ListTask = Box<dyn FnOnce() + Send>;

/// The threads of one inbox.
pub(super) struct Dispatcher {
    pub folder: Arc<HotFolder>,
    pub watcher: Arc<Watcher>,
    pub messages: Receiver<(InputPath, Message)>,
    sender: Sender<(InputPath, Message)>,
    /// A bounded channel that holds an item for each [`Permit`] in use.
    permits: (Sender<()>, Receiver<()>),
    pub mount_points: MountPoints,
    pools: BTreeMap<MountPoint, Pools>,
    pub scheduler: Scheduler,
    /// The open folders of the latest look, kept until [`close_folders`](Self::close_folders).
    open_folders: Option<Arc<OpenFolders>>,
    /// Mounts on which a program's input is stuck. They get no more slots.
    stuck_mounts: Arc<Mutex<BTreeSet<MountPoint>>>,
    /// Keyed by mount and urgency: a scan of a large inbox takes seconds, and must not delay a new
    /// file.
    listings: GroupQueue<(MountPoint, bool), ListTask>,
    workers: JobWorkers,
}

/// The steps of jobs that are done in groups, under one set of settings.
struct JobWorkers {
    claims: GroupQueue<(MountPoint, Pool), JobTask<bool>>,
    /// Keyed by mount and problem, so that a problem's outcomes stay in order.
    saves: Arc<GroupQueue<(MountPoint, String), JobTask<ProgramRun>>>,
    results: GroupQueue<(MountPoint, Pool), JobTask>,
    retirements: GroupQueue<(MountPoint, Disposal, bool), JobTask<Disposal>>,
}

impl JobWorkers {
    fn new(steps: &Arc<JobSteps>) -> Self {
        fn queue<K: Ord + Clone + Send + 'static, T: Send + 'static>(
            steps: &Arc<JobSteps>,
            step: fn(&JobSteps, Vec<T>),
        ) -> GroupQueue<K, T> {
            let steps = Arc::clone(steps);
            GroupQueue::new(move |group| step(&steps, group))
        }
        Self {
            claims: queue(steps, JobSteps::claim).gathering_if(|key| key.1 == Pool::Backlog),
            saves: Arc::new(queue(steps, JobSteps::save)),
            results: queue(steps, JobSteps::publish).gathering_if(|key| key.1 == Pool::Backlog),
            retirements: queue(steps, JobSteps::retire).gathering_if(|&(.., is_large)| !is_large),
        }
    }
}

impl Dispatcher {
    pub fn new(folder: Arc<HotFolder>, mounts: &MountTable) -> Self {
        let (sender, messages) = crossbeam_channel::unbounded();
        Self {
            watcher: Arc::new(Watcher::new(folder.inbox.clone())),
            messages,
            sender,
            permits: crossbeam_channel::bounded(PERMITS),
            mount_points: MountPoints::find(mounts, folder.config.real_folders()),
            pools: BTreeMap::new(),
            scheduler: Scheduler::new(folder.threads, MOST_WAITING_ANSWERS),
            open_folders: None,
            stuck_mounts: Arc::default(),
            listings: GroupQueue::new(|listings: Vec<ListTask>| {
                listings.into_iter().for_each(|list| list())
            }),
            workers: JobWorkers::new(&folder.jobs),
            folder,
        }
    }

    /// Adopts new settings for the same inbox. Running tasks go on. Runs that have not started are
    /// cancelled, so that they start again under the new settings.
    pub fn switch_to(&mut self, folder: Arc<HotFolder>, mounts: &MountTable) {
        self.workers = JobWorkers::new(&folder.jobs);
        self.folder = folder;
        self.pools.clear();
        self.scheduler.cancel_waiting(true);
        self.update_mount_points(mounts);
    }

    pub fn update_mount_points(&mut self, mounts: &MountTable) {
        self.mount_points = MountPoints::find(mounts, self.folder.config.real_folders());
        self.pools.retain(|mount, _| self.mount_points.contains(mount));
        self.watcher.keep_only(self.folder.policy.events.then_some(&self.mount_points));
        let folder = Arc::clone(&self.folder);
        self.listings.submit((InputPath::root(), true), Box::new(move || folder.remember_mounts()));
    }

    /// Records the inputs whose programs are stuck reading them. Returns how many are on a mount
    /// below the inbox, so that their slots can go to other programs.
    pub fn set_stuck_programs(&self, inputs: impl Iterator<Item = InputPath>) -> usize {
        let mounts = Vec::from_iter(
            inputs.map(|path| self.mount_points.of(&path)).filter(|it| !it.is_root()),
        );
        *locked(&self.stuck_mounts) = mounts.iter().cloned().collect();
        mounts.len()
    }

    pub fn look(&mut self, path: InputPath, task: LookTask) {
        let (folder, reply) =
            (Arc::clone(&self.folder), self.reply(&path, Step::Read, TaskResult::Look));
        let open = self.open_folders.take().filter(|open| open.serves(&path));
        let open = open.unwrap_or_else(|| Arc::new(OpenFolders::new(&folder, &path)));
        self.open_folders = Some(Arc::clone(&open));
        self.spawn(&path.clone(), task.pool, move || {
            tasks::look(&folder, &open, &path, &task, reply)
        });
    }

    /// Makes later tasks reopen their folders, which may have been replaced. Call it before the
    /// state gets any new event or result.
    pub fn close_folders(&mut self) {
        self.open_folders = None;
    }

    pub fn run_on_kept_file(&self, run: ProgramRun, cancel: Cancel) {
        let (folder, reply) =
            (Arc::clone(&self.folder), self.reply(&run.path, Step::RunProgram, TaskResult::Run));
        let attempt = move |run: &_, cancel: &_| tasks::run_on_kept_file(&folder, run, cancel);
        self.submit_run((None, run), cancel, attempt, |_| {}, reply);
    }

    pub fn claim(&self, path: &InputPath, id: JobId, pool: Pool, is_being_uploaded: bool) {
        let reply = self.reply(path, Step::Claim, move |result| TaskResult::Claim(id, result));
        self.workers.claims.submit(
            (self.mount_points.of(path), pool),
            JobTask { id, input: is_being_uploaded, reply },
        );
    }

    pub fn start_step(
        &mut self,
        path: InputPath,
        id: JobId,
        step: JobStep,
        pool: Pool,
        cancel: Cancel,
    ) {
        let (steps, mount) = (Arc::clone(&self.folder.jobs), self.mount_points.of(&path));
        let reply_to = |step| self.reply(&path, step, move |result| TaskResult::Step(id, result));
        match step {
            JobStep::Read => {
                let reply = reply_to(Step::Read);
                self.spawn(&path, pool, move || reply.send(steps.read(id, pool, &cancel)));
            }
            JobStep::Run(run) => {
                let (saves, key) =
                    (Arc::clone(&self.workers.saves), (mount, run.problem.name.clone()));
                let save =
                    move |input, reply| saves.submit(key.clone(), JobTask { id, input, reply });
                let (save_attempt, reply) = (save.clone(), reply_to(Step::RunProgram));
                let on_retry = move |run: &ProgramRun| {
                    save_attempt(run.clone(), Reply::<Progress>::new(Step::UseSpool, drop))
                };
                // The outcome is saved without going through the loop, which starts nothing once it
                // stops.
                let ended = Reply::new(Step::RunProgram, move |result| match result {
                    Ok(run) => save(run, reply),
                    Err(abort) => reply.send(Err(abort)),
                });
                self.submit_run(
                    (Some(id), *run),
                    cancel,
                    move |run, cancel| steps.run(id, run, cancel),
                    on_retry,
                    ended,
                );
            }
            JobStep::Publish { .. } => {
                let task = JobTask { id, input: (), reply: reply_to(Step::Write) };
                self.workers.results.submit((mount, pool), task);
            }
            JobStep::Retire(disposal) => {
                let task = JobTask { id, input: disposal, reply: reply_to(Step::Retire) };
                self.workers.retirements.submit((mount, disposal, pool == Pool::Large), task);
            }
        }
    }

    fn submit_run(
        &self,
        (job, run): (Option<JobId>, ProgramRun),
        cancel: Cancel,
        attempt: impl Fn(&ProgramRun, &Cancel) -> Result<Arc<Solved>, Abort> + Send + 'static,
        on_retry: impl Fn(&ProgramRun) + Send + 'static,
        reply: Reply<ProgramRun>,
    ) {
        let (mount, stuck_mounts) =
            (self.mount_points.of(&run.path), Arc::clone(&self.stuck_mounts));
        let (sender, its_cancel) = (self.sender.clone(), cancel.clone());
        let attempt = Box::new(move |run: &ProgramRun| {
            let is_stuck = locked(&stuck_mounts).contains(&mount);
            if is_stuck {
                Err(Step::Read.failed(io::Error::other(activity::STUCK)).into())
            } else {
                attempt(run, &its_cancel)
            }
        });
        let on_retry = Box::new(move |run: &ProgramRun| {
            on_retry(run);
            _ = sender.send((run.path.clone(), Message::FailedAttempt(job, Box::new(run.clone()))));
        });
        self.scheduler.submit(RunTask { run, cancel, attempt, on_retry, reply });
    }

    pub fn list(&self, path: InputPath, listing: u64, reason: ListReason, is_urgent: bool) {
        let reply = self.reply(&path, Step::List, move |result| TaskResult::List(listing, result));
        let (folder, watcher, sender) =
            (Arc::clone(&self.folder), Arc::clone(&self.watcher), self.sender.clone());
        let (mount_points, (take, give_back)) = (self.mount_points.clone(), self.permits.clone());
        let key = (mount_points.of(&path), is_urgent);
        let list = move || {
            let found = |entries, cost| {
                _ = take.send(());
                let _permit = Permit(give_back.clone());
                _ = sender
                    .send((path.clone(), Message::Entries { listing, entries, cost, _permit }));
            };
            reply.send(scanner::list(&folder, (&watcher, &mount_points), &path, reason, found));
        };
        self.listings.submit(key, Box::new(list));
    }

    /// Ends a folder's watch. This shares the queue of urgent listings, so it cannot undo the watch
    /// that a new folder of the same name gets.
    pub fn unwatch(&self, path: InputPath) {
        let (mount, watcher) = (self.mount_points.of(&path), Arc::clone(&self.watcher));
        self.listings
            .submit((mount.clone(), true), Box::new(move || watcher.unwatch(&mount, &path)));
    }

    fn reply<T>(
        &self,
        path: &InputPath,
        step: Step,
        wrap: impl FnOnce(Result<T, Abort>) -> TaskResult + Send + 'static,
    ) -> Reply<T> {
        let (sender, path) = (self.sender.clone(), path.clone());
        Reply::new(step, move |result| _ = sender.send((path, Message::Result(wrap(result)))))
    }

    /// Runs a task in the pools of its mount. If they cannot be started, the task is dropped, and
    /// its reply reports that.
    fn spawn(&mut self, path: &InputPath, pool: Pool, task: impl FnOnce() + Send + 'static) {
        let mount = self.mount_points.of(path);
        if mount.is_root() {
            return self.folder.pools.spawn_for(path, pool, task);
        }
        match self.pools.entry(mount) {
            Entry::Occupied(pools) => pools.get().spawn_for(path, pool, task),
            Entry::Vacant(vacant) => {
                _ = Pools::new(self.folder.threads)
                    .map(|pools| vacant.insert(pools).spawn_for(path, pool, task));
            }
        }
    }
}
