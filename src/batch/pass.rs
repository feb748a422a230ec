//! One pass over a tree. Each input gets a task, and another after its program has run or if it has
//! to be read again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Selection;
use super::task::{InputTree, Task, TaskResult};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::{Fatal, Step};
use crate::input::{InputPath, NotInput};
use crate::pipeline::{Abort, Pool, Pools, ProgramRun, Reply, RunTask, Scheduler, thread_count};
use crate::program::sweep_scratch;
use crate::report::{Row, RowStatus};
use crate::sys::{MountGuard, Tree, real_path};

/// The most inputs under way at once. It allows two full commit groups, and bounds memory.
const WINDOW: usize = 8192;
/// With more inputs than this under way, the workers stay busy through a millisecond's sleep.
const BUSY: usize = 512;
/// How often an input that changes while it is read is tried again.
const RETRIES: u8 = 3;
const WAITING_ANSWERS_PER_THREAD: usize = 16;

/// What `batch` and `check` work with.
pub(crate) struct Pass<'a> {
    pub config: &'a Config,
    pub engine: Engine,
    pub selection: &'a Selection,
    pub cancel: Cancel,
}

/// What a walk hands to a pass.
pub(crate) enum Item {
    Input(InputPath),
    /// A path that is not run, with its status and the reason.
    NotRun(InputPath, RowStatus, String),
}

impl Pass<'_> {
    /// Runs the pass. `work` does one task on a pool's thread, and `each` gets every row on the
    /// calling thread.
    pub(crate) fn run(
        self,
        items: impl Iterator<Item = Item>,
        work: impl Fn(Task, Reply<TaskResult>) + Send + Sync + 'static,
        mut each: impl FnMut(Row),
    ) -> Result<(), Fatal> {
        let Self { config, engine, selection, cancel } = self;
        if engine.catalogue.has_programs() {
            sweep_scratch();
        }
        let guard = MountGuard::new(&real_path(&selection.root));
        let folders = Tree::new(&selection.root, selection.links).guarded_by(guard).cached();
        let threads = thread_count(config.threads);
        let is_inbox = real_path(&selection.root) == config.real_folders()[0];
        let tree = InputTree {
            engine,
            cancel: cancel.clone(),
            folders,
            marker: config.marker.clone(),
            is_inbox,
            settle: config.watch.settle,
        };
        let mut tasks = Tasks::new(tree, threads, Arc::new(work))?;

        let mut items = items.take_while(|_| !cancel.is_raised()).fuse();
        loop {
            while tasks.under_way < WINDOW
                && let Some(item) = items.next()
            {
                match item {
                    Item::Input(path) => tasks.start(path),
                    Item::NotRun(path, status, why) => each(Row::unsolved(path, status, why)),
                }
            }
            if tasks.under_way == 0 {
                return tasks.refusal.map_or(Ok(()), Err);
            }
            tasks.advance().into_iter().for_each(&mut each);
        }
    }
}

enum Message {
    Worked(Result<TaskResult, Abort>),
    Ran(Result<ProgramRun, Abort>),
}

/// The inputs that are under way.
struct Tasks {
    tree: Arc<InputTree>,
    work: Arc<dyn Fn(Task, Reply<TaskResult>) + Send + Sync>,
    pools: Pools,
    threads: usize,
    scheduler: Scheduler,
    sender: Sender<(InputPath, Message)>,
    messages: Receiver<(InputPath, Message)>,
    under_way: usize,
    /// How many of those inputs are with the scheduler.
    runs: usize,
    /// Inputs that have not had their first reading, and so may yet need a program.
    unread: BTreeSet<InputPath>,
    retries: BTreeMap<InputPath, u8>,
    /// The error that has stopped the pass, if any.
    refusal: Option<Fatal>,
}

impl Tasks {
    fn new(
        tree: InputTree,
        threads: usize,
        work: Arc<dyn Fn(Task, Reply<TaskResult>) + Send + Sync>,
    ) -> Result<Self, Fatal> {
        let (sender, messages) = crossbeam_channel::unbounded();
        Ok(Self {
            tree: Arc::new(tree),
            work,
            pools: Pools::for_batch(threads)?,
            threads,
            scheduler: Scheduler::new(threads, WAITING_ANSWERS_PER_THREAD * threads),
            sender,
            messages,
            under_way: 0,
            runs: 0,
            unread: BTreeSet::new(),
            retries: BTreeMap::new(),
            refusal: None,
        })
    }

    fn start(&mut self, path: InputPath) {
        self.under_way += 1;
        if self.tree.engine.catalogue.has_programs() {
            self.unread.insert(path.clone());
        }
        self.spawn(path, None);
    }

    /// Handles one message. Returns a row if the message finished an input.
    fn advance(&mut self) -> Option<Row> {
        if self.tree.cancel.is_raised() {
            self.scheduler.cancel_waiting(true);
        } else if self.runs > 0 && self.unread.is_empty() {
            self.scheduler.update(self.threads, Instant::now());
        }
        // Sleep to let messages pile up. Otherwise the workers would wake this thread for each
        // message, and this thread would wake a pool, whose threads then spin.
        if self.messages.is_empty() {
            if self.unread.is_empty() && self.runs > 4 * self.threads {
                std::thread::sleep(Duration::from_millis(20));
            } else if self.under_way > BUSY {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        // The timeout lets a cancel end the delay before a retry.
        match self.messages.recv_timeout(Duration::from_millis(100)).ok()? {
            (path, Message::Worked(progress)) => self.handle_progress(path, progress),
            (path, Message::Ran(run)) => {
                self.runs -= 1;
                match run {
                    Ok(run) => self.spawn(path, Some(Box::new(run))),
                    Err(abort) => return self.handle_progress(path, Err(abort)),
                }
                None
            }
        }
    }

    fn submit(&mut self, run: ProgramRun) {
        self.runs += 1;
        let task = self.task(run.path.clone(), Pool::Large, None);
        self.scheduler.submit(RunTask {
            reply: self.reply(&run.path, Step::RunProgram, Message::Ran),
            run,
            cancel: self.tree.cancel.clone(),
            attempt: Box::new(move |run| task.run_program(run)),
            on_retry: Box::new(|_| {}),
        });
    }

    fn handle_progress(
        &mut self,
        path: InputPath,
        progress: Result<TaskResult, Abort>,
    ) -> Option<Row> {
        if !matches!(progress, Err(Abort::TooLargeForPool)) {
            self.unread.remove(&path);
        }
        let row = match progress {
            Ok(TaskResult::NeedsProgram(run)) => {
                self.submit(*run);
                return None;
            }
            Err(Abort::TooLargeForPool) => {
                self.spawn_in(Pool::Large, path, None);
                return None;
            }
            Err(Abort::Changed | Abort::NameTaken) if self.retries.get(&path) != Some(&RETRIES) => {
                *self.retries.entry(path.clone()).or_default() += 1;
                self.spawn(path, None);
                return None;
            }
            Ok(TaskResult::Done(row)) => Some(*row),
            Err(Abort::Changed | Abort::NameTaken) => {
                Some(Row::unsolved(path, RowStatus::Blocked, "it keeps changing while it is read"))
            }
            Err(Abort::Gone | Abort::IsFolder) => {
                Some(Row::unsolved(path, RowStatus::Skipped, "it was removed during the run"))
            }
            Err(Abort::NotInput(reason @ (NotInput::OpenForWriting | NotInput::Downloading))) => {
                Some(Row::unsolved(path, RowStatus::Blocked, reason))
            }
            Err(Abort::LacksCompanions(names)) => Some(Row::unsolved(
                path,
                RowStatus::Blocked,
                format!("it lacks its companions: {names}"),
            )),
            Err(Abort::NotInput(reason)) => Some(Row::unsolved(path, RowStatus::Skipped, reason)),
            Err(Abort::Env(error)) if error.step == Step::TrustProgram => {
                self.refusal.get_or_insert(Fatal::Refused(format!("{path}: {error}")));
                self.tree.cancel.raise();
                None
            }
            Err(Abort::Env(error)) => Some(Row::unsolved(path, RowStatus::Blocked, error)),
            Err(Abort::Cancelled) => None,
        };
        self.under_way -= 1;
        row
    }

    fn spawn(&self, path: InputPath, finished_run: Option<Box<ProgramRun>>) {
        // In too small a pool, the task would start again without the run's outcome.
        let pool = match finished_run.as_deref() {
            Some(run) if run.problem.takes_folders() => Pool::Large,
            Some(ProgramRun { outcome: Some(solved), .. }) => Pool::for_size(solved.work.bytes),
            _ => Pool::Small,
        };
        self.spawn_in(pool, path, finished_run);
    }

    fn spawn_in(&self, pool: Pool, path: InputPath, finished_run: Option<Box<ProgramRun>>) {
        let (work, reply) =
            (Arc::clone(&self.work), self.reply(&path, Step::Read, Message::Worked));
        let task = self.task(path.clone(), pool, finished_run);
        self.pools.spawn_for(&path, pool, move || work(task, reply));
    }

    fn task(&self, path: InputPath, pool: Pool, finished_run: Option<Box<ProgramRun>>) -> Task {
        Task { path, tree: Arc::clone(&self.tree), pool, finished_run }
    }

    fn reply<T: 'static>(
        &self,
        path: &InputPath,
        step: Step,
        wrap: impl FnOnce(Result<T, Abort>) -> Message + Send + 'static,
    ) -> Reply<T> {
        let (sender, path) = (self.sender.clone(), path.clone());
        Reply::new(step, move |result| _ = sender.send((path, wrap(result))))
    }
}
