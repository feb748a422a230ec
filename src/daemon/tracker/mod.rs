//! The life of a file, as a state machine with no I/O and no clock.
//!
//! Events, sightings by a scan, the endings of tasks and the time go in; tasks and the next
//! deadline come out. A path has at most one task at a time, so an older version's result cannot
//! overtake a newer one's. In doubt the tracker looks again: a needless task changes nothing.

mod entry;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

pub(super) use entry::Wait;

use self::entry::{Entry, Fate};
use crate::input::{InputPath, NotInput};
use crate::pipeline::{Ending, Task};
use crate::sys::Version;

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub settle: Duration,
    /// `None` keeps answered inputs.
    pub linger: Option<Duration>,
    /// Whether to come back to open writers and faults. `--once` leaves them.
    pub persists: bool,
}

/// What an event says of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum News {
    Created,
    Written,
    Closed,
    RenamedHere,
    /// Its times, owner or mode changed.
    Touched,
    Removed,
}

pub(super) struct Tracker {
    policy: Policy,
    entries: BTreeMap<InputPath, Entry>,
    /// Every entry that is due at some time and has no task.
    agenda: BTreeSet<(Instant, InputPath)>,
    tasks_out: usize,
    /// The number of full scans begun.
    scans: u32,
    is_past_first_scan: bool,
}

impl Tracker {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            entries: BTreeMap::new(),
            agenda: BTreeSet::new(),
            tasks_out: 0,
            scans: 0,
            is_past_first_scan: false,
        }
    }

    pub fn heard(&mut self, path: &InputPath, news: News, now: Instant) {
        if news != News::Removed {
            return self.update(path, now, |entry, policy| entry.heard(news, policy, now));
        }
        // It may have been a folder.
        let below = self.entries.range(path.descendants()).map(|(path, _)| path.clone());
        let known = self.entries.contains_key(path).then(|| path.clone());
        for path in below.chain(known).collect::<Vec<_>>() {
            self.update(&path, now, |entry, _| entry.removed(now));
        }
    }

    /// A scan saw this input. Returns whether no event had told of this version.
    pub fn sighted(&mut self, path: &InputPath, version: Version, now: Instant) -> bool {
        let (scans, is_from_before) = (self.scans, !self.is_past_first_scan);
        let is_in_motion = match self.entries.get_mut(path) {
            // Nearly every sighting of a safety scan ends here.
            Some(entry) if entry.is_resting_at(version) => {
                entry.last_scan = scans;
                return false;
            }
            entry => entry.is_some_and(|entry| entry.last_scan == scans),
        };
        let mut is_news = false;
        self.update(path, now, |entry, _| {
            is_news = entry.sighted(version, is_from_before, now);
            Fate::Stays
        });
        is_news && !is_in_motion
    }

    pub fn passed_over(&mut self, path: &InputPath, reason: NotInput, now: Instant) {
        let is_new = !self.entries.contains_key(path);
        self.update(path, now, |entry, _| entry.passed_over(reason, is_new, now));
    }

    /// Why this file is no input, the first time that it is asked.
    pub fn newly_ignored(&mut self, path: &InputPath) -> Option<NotInput> {
        let entry = self.entries.get_mut(path)?;
        entry.ignored_as().filter(|_| !std::mem::replace(&mut entry.was_passed_over, true))
    }

    pub fn found_claim(&mut self, path: &InputPath, now: Instant) {
        self.update(path, now, |entry, _| entry.found_claim(now));
    }

    /// Has a known input solved again, although it has not changed.
    pub fn reconsider(&mut self, path: &InputPath, now: Instant) {
        if self.entries.contains_key(path) {
            self.update(path, now, |entry, _| entry.reconsider(now));
        }
    }

    /// The files that were written to with no close since. Without leases nothing else tells of
    /// them.
    pub fn awaiting_close(&self) -> Vec<InputPath> {
        self.entries
            .iter()
            .filter(|(_, entry)| entry.awaits_close())
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn awaits_close(&self, path: &InputPath) -> bool {
        self.entries.get(path).is_some_and(Entry::awaits_close)
    }

    /// A close may be among the lost events, so nothing may go on waiting for one.
    pub fn events_lost(&mut self, now: Instant) {
        for path in self.awaiting_close() {
            self.update(&path, now, |entry, _| entry.stop_awaiting_close(now));
        }
    }

    pub fn full_scan_began(&mut self) {
        self.scans = self.scans.wrapping_add(1);
    }

    /// Forgets what the scan did not meet, unless a task will find out anyway.
    pub fn full_scan_ended(&mut self) {
        self.is_past_first_scan = true;
        self.entries.retain(|_, entry| entry.last_scan == self.scans || entry.is_active());
    }

    /// Takes in the end of a task. For a verdict that is no mere repeat, returns how long the
    /// input had waited.
    pub fn ended(&mut self, path: &InputPath, ending: &Ending, now: Instant) -> Option<Duration> {
        self.tasks_out -= 1;
        let mut waited = None;
        self.update(path, now, |entry, policy| {
            waited = entry.wait_ended_by(ending, now);
            entry.ended(ending, policy, now)
        });
        waited
    }

    pub fn next_task(&mut self, now: Instant) -> Option<(InputPath, Task)> {
        self.deadline().filter(|&due| due <= now)?;
        let (_, path) = self.agenda.pop_first()?;
        let task = self.entries.get_mut(&path)?.start_task(self.policy, now);
        self.tasks_out += 1;
        Some((path, task))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.agenda.first().map(|&(due, _)| due)
    }

    /// Whether nothing more will happen without news from outside.
    pub fn is_idle(&self) -> bool {
        self.tasks_out == 0 && self.agenda.is_empty()
    }

    /// Every file that is not done with, and since when it has waited.
    pub fn waiting(&self) -> impl Iterator<Item = (&InputPath, Instant)> {
        self.entries.iter().filter_map(|(path, entry)| entry.wait().map(|_| (path, entry.arrived)))
    }

    pub fn wait_of(&self, path: &InputPath) -> Option<Wait<'_>> {
        self.entries.get(path)?.wait()
    }

    pub fn ignored(&self) -> impl Iterator<Item = (&InputPath, NotInput)> {
        self.entries.iter().filter_map(|(path, entry)| Some((path, entry.ignored_as()?)))
    }

    /// The one place that keeps the agenda in step with the entries.
    fn update(
        &mut self,
        path: &InputPath,
        now: Instant,
        change: impl FnOnce(&mut Entry, Policy) -> Fate,
    ) {
        let entry = self.entries.entry(path.clone()).or_insert_with(|| Entry::new(now));
        entry.last_scan = self.scans;
        let before = entry.scheduled();
        let fate = change(entry, self.policy);
        let after = entry.scheduled().filter(|_| fate == Fate::Stays);
        if before != after {
            if let Some(due) = before {
                self.agenda.remove(&(due, path.clone()));
            }
            self.agenda.extend(after.map(|due| (due, path.clone())));
        }
        if fate == Fate::Forgotten {
            self.entries.remove(path);
        }
    }
}
