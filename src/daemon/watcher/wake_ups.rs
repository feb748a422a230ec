//! Lets events pile up in the kernel while they come in quick succession.
//!
//! Waking up for an event costs several times as much as handling it, and costs the process that
//! caused it too. Each input that leaves the inbox causes one.

use std::time::Duration;

use crate::daemon::stopwatch::Stopwatch;

/// How many events make a burst: more than a few dropped files cause.
const EVENTS: u32 = 16;
const PAUSE: Duration = Duration::from_millis(4);

/// Measures how the thread that passes on events has spent its time.
#[derive(Clone, Default)]
pub(super) struct WakeUps {
    events: u32,
    stopwatch: Option<Stopwatch>,
}

impl WakeUps {
    /// Call it after each event. A thread that is behind has had no idle time, and does not pause.
    pub fn pause_if_many(&mut self) {
        let stopwatch = self.stopwatch.get_or_insert_with(Stopwatch::start);
        self.events += 1;
        if self.events == EVENTS {
            let (wall, processor) = stopwatch.lap();
            if wall < PAUSE && processor < wall * 3 / 4 {
                std::thread::sleep(PAUSE);
            }
            *self = Self::default();
        }
    }
}
