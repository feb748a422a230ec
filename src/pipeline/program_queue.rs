//! Which program runs next.

use std::collections::BTreeMap;
use std::ops::Bound;

/// Inputs that wait for a free slot. Problems take turns, so that a quick one does not wait behind
/// a slow one's backlog, and each takes its least key first.
pub(crate) struct ProgramQueue<K, V> {
    /// By the problem's name. None of the queues is empty.
    waiting: BTreeMap<String, BTreeMap<K, V>>,
    last_served: String,
    running: usize,
}

impl<K: Ord, V> ProgramQueue<K, V> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), last_served: String::new(), running: 0 }
    }

    pub fn insert(&mut self, problem: &str, key: K, value: V) {
        self.waiting.entry(problem.to_owned()).or_default().insert(key, value);
    }

    pub fn remove(&mut self, problem: &str, key: &K) {
        self.waiting.get_mut(problem).map(|queue| queue.remove(key));
        self.waiting.retain(|_, queue| !queue.is_empty());
    }

    /// The input whose turn it is, if fewer than `slots` run. It has its slot until `release`.
    pub fn start_next(&mut self, slots: usize) -> Option<(K, V)> {
        let later = (Bound::Excluded(&self.last_served), Bound::Unbounded);
        let mut turns = self.waiting.range::<String, _>(later).chain(&self.waiting);
        self.last_served = turns.next().filter(|_| self.running < slots)?.0.clone();
        let next = self.waiting.get_mut(&self.last_served)?.pop_first();
        self.waiting.retain(|_, queue| !queue.is_empty());
        self.running += 1;
        next
    }

    pub fn release(&mut self) {
        self.running -= 1;
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0 && self.waiting.is_empty()
    }
}
