//! What is due when, and what is tried again after an environment error.
//!
//! A full disk holds up any number of files, and trying a few tells as much as trying all. So each
//! error gets a few tries a second, and each success earns several more. One message may have
//! different causes, so the tries rotate through the folders and the files in each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use super::policy::Policy;
use crate::backoff::Backoff;
use crate::error::EnvError;
use crate::input::InputPath;

/// The delays between looks at a file that is open or changing. A lease can still be refused just
/// after the close event, so the first look comes soon.
pub(super) const POLLS: Backoff =
    Backoff { first: Duration::from_micros(250), longest: Duration::from_secs(1) };
/// How often `--once` polls a file that is open: a quarter of a second in all, which is enough for
/// a writer that is just closing.
pub(super) const POLLS_BEFORE_LEAVING: u8 = 10;
/// The delays between tries after an environment error.
pub(super) const RETRIES: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(8) };
const ROUND: Duration = Duration::from_secs(1);
/// The further tries that one success earns. Each may succeed in turn, so a million files are
/// released in ten steps. If the error is over for only some files, this bounds the wasted tries.
const TRIES_PER_SUCCESS: usize = 4;

pub(super) struct Agenda<K> {
    by_key: BTreeMap<K, Instant>,
    by_due: BTreeSet<(Instant, K)>,
    failures: BTreeMap<K, Failure>,
    /// The keys whose retry is due but must wait its turn, by their error's text.
    held: BTreeMap<String, Held<K>>,
}

struct Failure {
    error: EnvError,
    folder: InputPath,
    tries: u8,
    /// The key is scheduled for a retry, which has to wait its turn once it is due.
    is_retry: bool,
}

/// The keys that one error holds up.
struct Held<K> {
    /// Each folder's keys, and the key that was tried last. No set is empty.
    folders: BTreeMap<InputPath, (BTreeSet<K>, Option<K>)>,
    last_folder: Option<InputPath>,
    round_ends: Instant,
    tries: usize,
    /// For each try that a success has earned in this round, the folder of that success.
    earned: Vec<InputPath>,
}

impl<K> Default for Agenda<K> {
    fn default() -> Self {
        let (by_key, by_due, failures, held) = Default::default();
        Self { by_key, by_due, failures, held }
    }
}

impl<K: Ord + Clone> Agenda<K> {
    /// Schedules the key for `due`. This replaces any earlier time, and any wait for a retry.
    pub fn set(&mut self, key: K, due: Instant) {
        self.cancel(&key);
        self.by_key.insert(key.clone(), due);
        self.by_due.insert((due, key));
    }

    /// Unschedules the key, but keeps its error.
    pub fn cancel(&mut self, key: &K) {
        self.by_key.remove(key).inspect(|&due| _ = self.by_due.remove(&(due, key.clone())));
        if let Some(failure) = self.failures.get_mut(key)
            && std::mem::take(&mut failure.is_retry)
            && let Some(held) = self.held.get_mut(&failure.error.to_string())
            && let Some((keys, _)) = held.folders.get_mut(&failure.folder)
            && keys.remove(key)
            && keys.is_empty()
        {
            held.folders.remove(&failure.folder);
        }
    }

    /// Records an error and schedules a retry, except under `--once`. `path` is the key's file.
    pub fn fail(
        &mut self,
        key: K,
        path: &InputPath,
        error: EnvError,
        policy: &Policy,
        now: Instant,
    ) {
        let tries = self.failures.get(&key).map_or(1, |failure| failure.tries.saturating_add(1));
        match policy.once {
            true => self.cancel(&key),
            false => self.set(key.clone(), now + RETRIES.after(tries)),
        }
        let folder = InputPath::new(path.folder());
        self.failures.insert(key, Failure { error, folder, tries, is_retry: true });
    }

    /// Unschedules the key and clears its error, which lets other keys with that error try.
    pub fn succeed(&mut self, key: &K) {
        self.cancel(key);
        if let Some(Failure { error, folder, .. }) = self.failures.remove(key)
            && let Some(held) = self.held.get_mut(&error.to_string())
        {
            held.earned.extend(std::iter::repeat_n(folder, TRIES_PER_SUCCESS));
        }
    }

    pub fn due(&self, key: &K) -> Option<Instant> {
        self.by_key.get(key).copied()
    }

    pub fn error(&self, key: &K) -> Option<&EnvError> {
        self.failures.get(key).map(|failure| &failure.error)
    }

    /// Whether the key is waiting for a retry.
    pub fn awaits_retry(&self, key: &K) -> bool {
        self.failures.get(key).is_some_and(|failure| failure.is_retry)
    }

    pub fn pop_due(&mut self, policy: &Policy, now: Instant) -> Option<K> {
        while let Some((_, key)) = self.by_due.first().filter(|(due, _)| *due <= now).cloned() {
            self.by_due.pop_first();
            self.by_key.remove(&key);
            let Some(failure) = self.failures.get(&key).filter(|failure| failure.is_retry) else {
                return Some(key);
            };
            let held = self.held.entry(failure.error.to_string()).or_insert_with(|| Held {
                folders: BTreeMap::new(),
                last_folder: None,
                round_ends: now + ROUND,
                tries: 0,
                earned: Vec::new(),
            });
            held.folders.entry(failure.folder.clone()).or_default().0.insert(key);
        }
        self.held.retain(|_, held| held.round_ends > now || !held.folders.is_empty());
        let key =
            self.held.values_mut().find_map(|held| held.next_to_try(policy.limits.retries, now))?;
        self.cancel(&key);
        Some(key)
    }

    pub fn first_due(&self) -> Option<Instant> {
        let rounds =
            self.held.values().filter(|held| !held.folders.is_empty()).map(|held| held.round_ends);
        rounds.chain(self.by_due.first().map(|&(due, _)| due)).min()
    }
}

impl<K: Ord + Clone> Held<K> {
    fn next_to_try(&mut self, tries_per_round: usize, now: Instant) -> Option<K> {
        if self.round_ends <= now {
            (self.round_ends, self.tries, self.earned) = (now + ROUND, 0, Vec::new());
        }
        let first = self.folders.keys().next()?;
        let promising = self.earned.pop();
        if promising.is_none() && self.tries >= tries_per_round {
            return None;
        }
        self.tries += usize::from(promising.is_none());
        let folder =
            promising.filter(|folder| self.folders.contains_key(folder)).unwrap_or_else(|| {
                let after =
                    |last: InputPath| self.folders.range((Excluded(last), Unbounded)).next();
                let next =
                    self.last_folder.take().and_then(after).map_or(first, |(folder, _)| folder);
                self.last_folder.insert(next.clone()).clone()
            });
        let (keys, last) = self.folders.get_mut(&folder)?;
        let after = |last| keys.range((Excluded(last), Unbounded)).next();
        *last = last.take().and_then(after).or(keys.first()).cloned();
        last.clone()
    }
}
