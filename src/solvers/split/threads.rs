//! The threads that help with a large file, for as long as other large files leave them room.
//!
//! They are not tasks of the pool. There they would keep the next large file waiting, and a thread
//! of the pool that waits for them would start on that file and hold back its own answer.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// How many threads of the process are working on large files.
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Counts one thread as busy until it is dropped.
struct Busy;

impl Busy {
    fn regardless() -> Self {
        BUSY.fetch_add(1, Relaxed);
        Self
    }

    fn within(limit: usize) -> Option<Self> {
        let one_more = |busy| (busy < limit).then_some(busy + 1);
        BUSY.try_update(Relaxed, Relaxed, one_more).ok().map(|_| Self)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}

/// The thread that solves a large file, and its right to call on others.
pub(super) struct Threads {
    /// The most threads that all large files together may use.
    pub limit: usize,
    _own: Busy,
}

impl Threads {
    pub fn new(limit: usize) -> Self {
        Self { limit, _own: Busy::regardless() }
    }

    /// Calls `step` until it returns false, on this thread and on others, at most `most` in all.
    pub fn repeat<S: Default>(&self, most: usize, step: impl Fn(&mut S) -> bool + Sync) {
        let help = |_busy: Busy| {
            let mut state = S::default();
            while BUSY.load(Relaxed) <= self.limit && step(&mut state) {}
        };
        thread::scope(|scope| {
            for busy in (1..most).map_while(|_| Busy::within(self.limit)) {
                // If a thread cannot be started, the others do its share.
                _ = thread::Builder::new().name("slices".into()).spawn_scoped(scope, || help(busy));
            }
            let mut state = S::default();
            while step(&mut state) {}
        });
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    /// Far more than other tests keep busy meanwhile.
    const ROOMY: usize = 1000;

    /// How many threads take a step. Each waits until `awaited` have.
    fn workers(limit: usize, most: usize, awaited: usize) -> usize {
        let (count, started) = (AtomicUsize::new(0), Instant::now());
        Threads::new(limit).repeat(most, |(): &mut ()| {
            count.fetch_add(1, Relaxed);
            while count.load(Relaxed) < awaited && started.elapsed() < Duration::from_secs(60) {
                thread::yield_now();
            }
            false
        });
        count.into_inner()
    }

    #[test]
    fn no_more_threads_work_than_the_limit_and_the_slices_allow() {
        assert_eq!(workers(ROOMY, 3, 3), 3);
        assert_eq!(workers(1, 50, 1), 1);
        let _other_files = [Threads::new(1), Threads::new(1)];
        assert_eq!(workers(3, 50, 1), 1);
    }
}
