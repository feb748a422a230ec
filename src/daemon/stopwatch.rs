//! Measures a thread's processor time beside the elapsed time.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// A stopwatch that must be read on the thread that started it.
#[derive(Clone)]
pub(super) struct Stopwatch {
    wall: Instant,
    processor: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        let processor = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default();
        Self { wall: Instant::now(), processor }
    }

    /// The time that has passed and the processor time, since the start or the last call.
    pub fn lap(&mut self) -> (Duration, Duration) {
        let start = std::mem::replace(self, Self::start());
        (self.wall - start.wall, self.processor.saturating_sub(start.processor))
    }
}
