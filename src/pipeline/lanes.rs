//! The rayon pools. Slow work has its own, so that a small file never queues behind it.

use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Fatal;

/// A few milliseconds of solving.
const LARGE_FILE: u64 = 4 << 20;

/// Every task starts in the quick lane, and moves on once its size or problem is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Quick,
    Large,
    Programs,
}

impl Lane {
    pub fn is_too_quick_for(self, size: u64) -> bool {
        self == Self::Quick && size > LARGE_FILE
    }
}

pub(super) struct Lanes {
    threads: usize,
    quick: ThreadPool,
    large: OnceLock<Option<ThreadPool>>,
    programs: OnceLock<Option<ThreadPool>>,
}

impl Lanes {
    pub fn new(threads: usize) -> Result<Self, Fatal> {
        Ok(Self {
            threads,
            quick: build_pool("solver", threads)?,
            large: OnceLock::new(),
            programs: OnceLock::new(),
        })
    }

    /// The slow lanes start on first use. One that cannot start shares the quick lane's threads.
    pub fn pool(&self, lane: Lane) -> &ThreadPool {
        let (pool, name) = match lane {
            Lane::Quick => return &self.quick,
            Lane::Large => (&self.large, "large"),
            Lane::Programs => (&self.programs, "program"),
        };
        let start =
            || build_pool(name, self.threads).inspect_err(|error| log::warn!("{error}")).ok();
        pool.get_or_init(start).as_ref().unwrap_or(&self.quick)
    }
}

/// Zero threads is one per core.
pub(crate) fn build_pool(name: &'static str, threads: usize) -> Result<ThreadPool, Fatal> {
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(move |index| format!("{name}-{index}"));
    builder
        .build()
        .map_err(|error| Fatal::Refused(format!("cannot start threads: {error}; lower `threads`")))
}
