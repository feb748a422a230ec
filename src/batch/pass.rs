//! One pass over a tree: starting a task for each input, and again whenever one asks for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Selection;
use super::program_threads::ProgramThreads;
use super::task::{InputTree, Task, TaskResult};
use super::waiting_answers::WaitingAnswers;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::{Fatal, Step};
use crate::input::InputPath;
use crate::pipeline::{Abort, Pool, Pools, ProgramJob, Reply, Verdict, thread_count};
use crate::program::sweep_scratch;
use crate::report::{Row, RowStatus};
use crate::sys::{MountGuard, Tree, real_path};

/// Inputs under way at once: enough for two full commit groups, and a bound on memory.
const WINDOW: usize = 8192;
/// More tasks than the workers finish in a millisecond.
const BUSY: usize = 512;
/// How often an input that changes while it is read is tried again.
const RETRIES: u8 = 3;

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
    /// With the reason.
    NotRun(InputPath, RowStatus, String),
}

impl Pass<'_> {
    /// `work` does one task, on a pool's thread. `each` gets every row, on this one.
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
        let (marker, waiting) = (selection.marker.clone(), WaitingAnswers::new(threads));
        let tree = InputTree { engine, cancel: cancel.clone(), folders, marker, waiting };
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
                return Ok(());
            }
            tasks.advance().into_iter().for_each(&mut each);
        }
    }
}

enum Message {
    Worked(Result<TaskResult, Abort>),
    Ran(ProgramJob, Result<Verdict, Abort>),
}

/// What an input waits to do after its program has run.
enum Delayed {
    /// Until the [`Verdict::hold_time`] is over.
    Publish(Verdict),
    Retry(ProgramJob),
}

/// The inputs that are under way.
struct Tasks {
    tree: Arc<InputTree>,
    work: Arc<dyn Fn(Task, Reply<TaskResult>) + Send + Sync>,
    pools: Pools,
    sender: Sender<(InputPath, Message)>,
    messages: Receiver<(InputPath, Message)>,
    under_way: usize,
    programs: ProgramThreads,
    /// Inputs that have not had their first reading, and so may yet join the programs' queue.
    unread: BTreeSet<InputPath>,
    delayed: BTreeMap<(Instant, InputPath), Delayed>,
    retries: BTreeMap<InputPath, u8>,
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
            sender,
            messages,
            under_way: 0,
            programs: ProgramThreads::new(threads),
            unread: BTreeSet::new(),
            delayed: BTreeMap::new(),
            retries: BTreeMap::new(),
        })
    }

    fn start(&mut self, path: InputPath) {
        self.under_way += 1;
        if self.tree.engine.catalogue.has_programs() {
            self.unread.insert(path.clone());
        }
        self.spawn(path, Pool::Small, None);
    }

    /// Waits for one message. Gives a row if that has finished an input.
    fn advance(&mut self) -> Option<Row> {
        self.start_what_is_due();
        // Letting results pile up spares the workers from waking this thread for each one, and
        // this thread from waking a pool, whose threads then spin.
        if self.messages.is_empty() {
            if self.unread.is_empty() && self.programs.has_backlog() {
                std::thread::sleep(Duration::from_millis(20));
            } else if self.under_way > BUSY {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        let received = match self.delayed.first_key_value() {
            // A cancel ends a long delay too.
            Some((&(due, _), _)) => self
                .messages
                .recv_deadline(due.min(Instant::now() + Duration::from_millis(100)))
                .ok(),
            None => self.messages.recv().ok(),
        };
        match received? {
            (path, Message::Worked(progress)) => self.handle_progress(path, progress),
            (path, Message::Ran(job, verdict)) => {
                match verdict {
                    Ok(verdict) => self.delay(path, &job, verdict),
                    Err(abort) => return self.handle_progress(path, Err(abort)),
                }
                None
            }
        }
    }

    fn start_what_is_due(&mut self) {
        let is_cancelled = self.tree.cancel.is_raised();
        while let Some(first) = self
            .delayed
            .first_entry()
            .filter(|first| is_cancelled || first.key().0 <= Instant::now())
        {
            match first.remove_entry() {
                ((_, path), Delayed::Publish(verdict)) => {
                    self.spawn(path, Pool::for_size(verdict.input.size), Some(verdict))
                }
                ((_, path), Delayed::Retry(job)) => self.queue_program(path, job),
            }
        }
        self.programs.fill_free_slots(self.unread.is_empty());
    }

    fn queue_program(&mut self, path: InputPath, job: ProgramJob) {
        let (task, ran, to_run) =
            (self.task(path.clone(), Pool::Large, None), job.clone(), job.clone());
        let reply = self.reply(&path, Step::RunProgram, move |verdict| Message::Ran(ran, verdict));
        self.programs.queue(&job, path, move || reply.send(task.run_program(&to_run)));
    }

    fn delay(&mut self, path: InputPath, job: &ProgramJob, verdict: Verdict) {
        let (delay, next) = match job.retry_after(&verdict) {
            Some((next, delay)) => {
                job.log_retry(&path, &verdict, delay);
                (delay, Delayed::Retry(next))
            }
            None => (verdict.hold_time(), Delayed::Publish(verdict)),
        };
        self.delayed.insert((Instant::now() + delay, path), next);
    }

    fn handle_progress(
        &mut self,
        path: InputPath,
        progress: Result<TaskResult, Abort>,
    ) -> Option<Row> {
        if !matches!(progress, Err(Abort::MoveTo(_))) {
            self.unread.remove(&path);
        }
        let row = match progress {
            Ok(TaskResult::NeedsProgram(job)) => {
                self.queue_program(path, job);
                return None;
            }
            Err(Abort::MoveTo(pool)) => {
                self.spawn(path, pool, None);
                return None;
            }
            Err(Abort::Changed | Abort::NameTaken) if self.retries.get(&path) != Some(&RETRIES) => {
                *self.retries.entry(path.clone()).or_default() += 1;
                self.spawn(path, Pool::Small, None);
                return None;
            }
            Ok(TaskResult::Done(row)) => Some(*row),
            Err(Abort::Changed | Abort::NameTaken) => {
                Some(Row::unsolved(path, RowStatus::Blocked, "it keeps changing while it is read"))
            }
            Err(Abort::Gone | Abort::IsFolder) => {
                Some(Row::unsolved(path, RowStatus::Skipped, "it was removed during the run"))
            }
            Err(Abort::NotInput(reason)) => Some(Row::unsolved(path, RowStatus::Skipped, reason)),
            Err(Abort::Env(error)) => Some(Row::unsolved(path, RowStatus::Blocked, error)),
            Err(Abort::Cancelled) => None,
        };
        self.under_way -= 1;
        row
    }

    fn spawn(&self, path: InputPath, pool: Pool, program_verdict: Option<Verdict>) {
        let (work, reply) =
            (Arc::clone(&self.work), self.reply(&path, Step::Read, Message::Worked));
        let task = self.task(path.clone(), pool, program_verdict);
        self.pools.spawn_for(&path, pool, move || work(task, reply));
    }

    fn task(&self, path: InputPath, pool: Pool, program_verdict: Option<Verdict>) -> Task {
        Task { path, tree: Arc::clone(&self.tree), pool, program_verdict }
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
