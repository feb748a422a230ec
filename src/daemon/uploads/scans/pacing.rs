//! Spreads the safety scan of a large inbox over time, so that it takes a small and even share of
//! a core.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::daemon::policy::Policy;
use crate::input::InputPath;

/// A folder waits this many times as long as its last listing took.
const WAIT_PER_COST: u32 = 200;
/// Folders that are due this close together are listed together, which saves waking up for each.
const STEP: Duration = Duration::from_millis(500);

/// The folders that the safety scan has found and not listed yet. It goes by what each cost the
/// last time, so it never waits for a listing, which may hang.
#[derive(Default)]
pub(super) struct Pacing {
    queue: VecDeque<(Instant, InputPath)>,
    latest_due: Option<Instant>,
}

impl Pacing {
    /// The pause between two scans counts as waiting, so a small inbox is listed in one go.
    pub fn push(&mut self, folder: &InputPath, cost: Duration, policy: &Policy, now: Instant) {
        let rested_since = now.checked_sub(policy.rescan).unwrap_or(now);
        let start = self.latest_due.map_or(rested_since, |latest| latest.max(rested_since));
        let due = *self.latest_due.insert(start + cost * WAIT_PER_COST);
        self.queue.push_back((due, folder.clone()));
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<InputPath> {
        if self.first_due().is_none_or(|first| first > now) {
            return Vec::new();
        }
        let due = self.queue.partition_point(|(due, _)| *due <= now + STEP);
        self.queue.drain(..due).map(|(_, folder)| folder).collect()
    }

    pub fn first_due(&self) -> Option<Instant> {
        self.queue.front().map(|&(due, _)| due)
    }

    /// Drops the waiting folders, because another scan replaces this one.
    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
