//! How far a share's listings may run ahead of its solving.
//!
//! A file that waits for a thread takes several times the memory of one that is done with, and one
//! that is not listed yet takes none.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::activity;

/// Enough for two full commit groups.
const MOST_TASKS: u64 = 8192;
/// Longer than this without a task ending is a stall, which must not hold up listings.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Counts the solve tasks of one share.
#[derive(Default)]
pub(super) struct Backlog {
    started: AtomicU64,
    ended: AtomicU64,
    /// One more than `ended` was at the latest stall.
    stalled_before: AtomicU64,
}

/// Counts as a task until it is dropped.
pub(super) struct Counted(Arc<Backlog>);

impl Backlog {
    pub fn count(self: &Arc<Self>) -> Counted {
        self.started.fetch_add(1, Relaxed);
        Counted(Arc::clone(self))
    }

    /// Waits while there are too many tasks and they are getting fewer.
    pub fn await_room(&self) {
        let (mut ended, mut since) = (self.ended.load(Relaxed), Instant::now());
        while self.started.load(Relaxed) > ended + MOST_TASKS
            && self.stalled_before.load(Relaxed) != ended + 1
        {
            std::thread::sleep(Duration::from_millis(2));
            activity::note_progress();
            match self.ended.load(Relaxed) {
                more if more != ended => (ended, since) = (more, Instant::now()),
                _ if since.elapsed() > LONGEST_PAUSE => {
                    self.stalled_before.store(ended + 1, Relaxed)
                }
                _ => {}
            }
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_for_tasks_that_end_but_not_for_ones_that_hang() {
        let backlog = Arc::new(Backlog::default());
        let mut tasks: Vec<_> = (0..MOST_TASKS + 2).map(|_| backlog.count()).collect();
        let started = Instant::now();
        backlog.await_room();
        assert!(started.elapsed() > LONGEST_PAUSE);

        tasks.pop();
        let started = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                tasks.pop();
            });
            backlog.await_room();
            assert!(started.elapsed() >= Duration::from_millis(50));
        });
    }
}
