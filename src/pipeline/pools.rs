//! The threads that solve. Slow work has its own, so that a small file never queues behind it.

use std::sync::{Arc, Mutex, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::folder_queue::FolderQueue;
use crate::error::Fatal;
use crate::input::InputPath;
use crate::solvers::LARGE_FILE;
use crate::sys::{locked, process};

/// Every task starts in a pool for small files, and is started again in the large one if its file
/// is large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pool {
    Small,
    /// The pool for the daemon's backlog of small files, so that a new drop passes them.
    Backlog,
    Large,
}

impl Pool {
    pub fn for_size(size: u64) -> Self {
        if size > LARGE_FILE { Self::Large } else { Self::Small }
    }
}

type Task = Box<dyn FnOnce() + Send>;

/// The rayon pools. Tasks that are queued still run after this is dropped.
pub(crate) struct Pools {
    small: ThreadPool,
    large: ThreadPool,
    /// It is started when it is first needed.
    backlog: OnceLock<ThreadPool>,

    by_folder: Pool,
    folder_queue: Arc<Mutex<FolderQueue<Task>>>,
}

impl Pools {
    pub fn new(threads: usize) -> Result<Self, Fatal> {
        Ok(Self {
            small: build_pool("solver", threads)?,
            large: build_pool("large", threads)?,
            backlog: OnceLock::new(),

            by_folder: Pool::Backlog,
            folder_queue: Arc::default(),
        })
    }

    /// Pools for a batch. No file needs to pass another there, so the small pool works as the
    /// daemon's backlog does.
    pub fn for_batch(threads: usize) -> Result<Self, Fatal> {
        Ok(Self { by_folder: Pool::Small, ..Self::new(threads)? })
    }

    pub fn spawn(&self, pool: Pool, task: impl FnOnce() + Send + 'static) {
        match pool {
            Pool::Small => self.small.spawn_fifo(task),
            Pool::Backlog => self.backlog().spawn_fifo(task),
            Pool::Large => self.large.spawn_fifo(task),
        }
    }

    /// Like `spawn`, for a task that may write this input's result. In the pool that takes many
    /// small files at once, `by_folder`, the threads keep to different folders.
    pub fn spawn_for(&self, path: &InputPath, pool: Pool, task: impl FnOnce() + Send + 'static) {
        if pool != self.by_folder {
            return self.spawn(pool, task);
        }
        let tasks = Arc::clone(&self.folder_queue);
        locked(&tasks).push(path, Box::new(task));
        self.spawn(pool, move || {
            let next = locked(&tasks).pop(std::thread::current().id());
            next.into_iter().for_each(|task| task());
        });
    }

    /// The backlog's pool, or the pool for small files if it cannot be started.
    fn backlog(&self) -> &ThreadPool {
        if self.backlog.get().is_none() {
            _ = build_pool("backlog", self.small.current_num_threads())
                .map(|pool| self.backlog.set(pool));
        }
        self.backlog.get().unwrap_or(&self.small)
    }
}

/// The size of a pool, and the number of programs at once, for the `threads` setting.
pub(crate) fn thread_count(setting: usize) -> usize {
    /// For a program's pipes, a file in each pool, and their folders.
    const DESCRIPTORS_PER_THREAD: usize = 24;
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = if setting == 0 { cores() } else { setting };
    wanted.min(process::descriptor_limit() / DESCRIPTORS_PER_THREAD).max(1)
}

pub(crate) fn build_pool(name: &'static str, threads: usize) -> Result<ThreadPool, Fatal> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(move |index| format!("{name}-{index}"))
        // Without a handler rayon aborts. The task's reply has reported the panic.
        .panic_handler(drop)
        .build()
        .map_err(|error| Fatal::Refused(format!("cannot start threads: {error}; lower `threads`")))
}
