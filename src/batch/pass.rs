//! One pass over a tree: starting a task for each input, and again whenever one asks for it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Selection;
use super::program_threads::ProgramThreads;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::{Engine, NameTemplate, sweep_scratch};
use crate::error::{Fatal, Step};
use crate::input::{Found, Input, InputPath, NotInput};
use crate::outbox::Naming;
use crate::pipeline::{
    Abort, Hashing, Pool, Pools, ProgramJob, Reading, Reply, Verdict, thread_count,
};
use crate::report::{Row, Status};
use crate::sys::{MountGuard, Tree, real_path};

/// Inputs under way at once: enough for two full commit groups, and a bound on memory.
const WINDOW: usize = 8192;
/// More tasks than the workers finish in a millisecond.
const BUSY: usize = 512;
/// How often an input that changes while it is read is tried again.
const RETRIES: u8 = 3;
/// How long to wait for a file server to give up its write lease on an input.
const LEASE_WAIT: Duration = Duration::from_secs(5);

/// What `batch` and `check` work with.
pub(crate) struct Pass<'a> {
    pub config: &'a Config,
    pub engine: Engine,
    pub selection: &'a Selection,
    pub cancel: Cancel,
}

/// One go at an input.
pub(super) struct Task {
    pub path: InputPath,
    pub tree: Arc<InputTree>,
    pool: Pool,
    /// From the run that an earlier go asked for.
    program_verdict: Option<Verdict>,
}

/// What all tasks of a pass share.
pub(super) struct InputTree {
    pub engine: Engine,
    pub cancel: Cancel,
    folders: Tree,
    marker: Option<NameTemplate>,
}

/// How far a task got.
pub(super) enum Progress {
    Done(Row),
    NeedsProgram(ProgramJob),
}

impl Task {
    /// Opens and reads the input. Its name must suit `naming`.
    pub fn read(&self, naming: Naming) -> Result<(Input<'_>, Reading), Abort> {
        let InputTree { engine, cancel, .. } = &*self.tree;
        let input = self.open(self.pool)?;
        if let Some(marker) = &self.tree.marker
            && input.marker(marker).map_err(Abort::unreadable)?.is_none()
        {
            return Err(Abort::NotInput(NotInput::LacksMarker));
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

    fn open(&self, pool: Pool) -> Result<Input<'_>, Abort> {
        let folder = self.tree.folders.folder(self.path.folder()).map_err(Abort::unreadable)?;
        let started = Instant::now();
        while !self.tree.cancel.is_raised() {
            match Input::open(&folder, &self.path, pool) {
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

impl Pass<'_> {
    /// `work` does one task, on a pool's thread. `each` gets every row, on this one.
    pub(super) fn run(
        self,
        work: impl Fn(Task, Reply<Progress>) + Send + Sync + 'static,
        mut each: impl FnMut(Row),
    ) -> Result<(), Fatal> {
        let Self { config, engine, selection, cancel } = self;
        if engine.catalogue.has_programs() {
            sweep_scratch();
        }
        let guard = MountGuard::new(&real_path(&selection.root));
        let folders = Tree::new(&selection.root, selection.links).guarded_by(guard).cached();
        let tree =
            InputTree { engine, cancel: cancel.clone(), folders, marker: selection.marker.clone() };
        let mut tasks = Tasks::new(tree, thread_count(config.threads), Arc::new(work))?;

        let mut found = selection.walk().take_while(|_| !cancel.is_raised()).fuse();
        loop {
            while tasks.under_way < WINDOW
                && let Some((path, found)) = found.next()
            {
                match found {
                    Ok(Found::Input) => tasks.start(path),
                    Ok(Found::NotInput(reason)) => {
                        each(Row::unsolved(path, Status::Skipped, reason))
                    }
                    Ok(Found::Claims) => {
                        log::warn!(
                            "{path}: the daemon was retiring an input; its next start sees to it"
                        );
                    }
                    Ok(Found::Folder) => {}
                    Err(error) => each(Row::unsolved(path, Status::Blocked, error)),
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
    Worked(Result<Progress, Abort>),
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
    work: Arc<dyn Fn(Task, Reply<Progress>) + Send + Sync>,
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
        work: Arc<dyn Fn(Task, Reply<Progress>) + Send + Sync>,
    ) -> Result<Self, Fatal> {
        let (sender, messages) = crossbeam_channel::unbounded();
        Ok(Self {
            tree: Arc::new(tree),
            work,
            pools: Pools::new(threads)?,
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
        self.programs.queue(&job, path, move || {
            let InputTree { engine, cancel, .. } = &*task.tree;
            let input = task.open(task.pool);
            reply.send(input.and_then(|input| input.run_program(engine, &to_run, cancel)));
        });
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
        progress: Result<Progress, Abort>,
    ) -> Option<Row> {
        if !matches!(progress, Err(Abort::MoveTo(_))) {
            self.unread.remove(&path);
        }
        let row = match progress {
            Ok(Progress::NeedsProgram(job)) => {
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
            Ok(Progress::Done(row)) => Some(row),
            Err(Abort::Changed | Abort::NameTaken) => {
                Some(Row::unsolved(path, Status::Blocked, "it keeps changing while it is read"))
            }
            Err(Abort::Gone | Abort::IsFolder) => {
                Some(Row::unsolved(path, Status::Skipped, "it was removed during the run"))
            }
            Err(Abort::NotInput(reason)) => Some(Row::unsolved(path, Status::Skipped, reason)),
            Err(Abort::Env(error)) => Some(Row::unsolved(path, Status::Blocked, error)),
            Err(Abort::Cancelled) => None,
        };
        self.under_way -= 1;
        row
    }

    fn spawn(&self, path: InputPath, pool: Pool, program_verdict: Option<Verdict>) {
        let (work, reply) =
            (Arc::clone(&self.work), self.reply(&path, Step::Read, Message::Worked));
        let task = self.task(path, pool, program_verdict);
        self.pools.spawn(pool, move || work(task, reply));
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
