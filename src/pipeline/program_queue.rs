//! Which program runs next.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::thread_count;
use crate::engine::Problem;

/// Inputs that wait for a free slot. A problem with `jobs` has slots of its own. The others take
/// turns at the common ones, so that a quick one does not wait behind a slow one's backlog. Each
/// takes its least key first.
pub(crate) struct ProgramQueue<K, V> {
    /// The waiting inputs, by the problem's name. None of the queues is empty.
    waiting: BTreeMap<String, (Arc<Problem>, BTreeMap<K, V>)>,
    /// How many runs each problem has under way, by its name.
    running: BTreeMap<String, usize>,
    common_slots_in_use: usize,
    last_served: String,
}

impl<K: Ord, V> ProgramQueue<K, V> {
    pub fn new() -> Self {
        let (waiting, running, last_served) = Default::default();
        Self { waiting, running, common_slots_in_use: 0, last_served }
    }

    pub fn insert(&mut self, problem: &Arc<Problem>, key: K, value: V) {
        let (latest, queue) = self
            .waiting
            .entry(problem.name.clone())
            .or_insert_with(|| (Arc::clone(problem), BTreeMap::new()));
        *latest = Arc::clone(problem);
        queue.insert(key, value);
    }

    pub fn extract_if(&mut self, is_chosen: impl Fn(&V) -> bool) -> Vec<V> {
        let queues = self.waiting.values_mut().map(|(_, queue)| queue);
        let chosen = queues.flat_map(|queue| queue.extract_if(.., |_, value| is_chosen(value)));
        let chosen = chosen.map(|(_, value)| value).collect();
        self.waiting.retain(|_, (_, queue)| !queue.is_empty());
        chosen
    }

    /// Takes the input whose turn it is, with a slot that it holds until `release`. A problem that
    /// runs one at a time keeps order, so it starts only if `is_first` says that no earlier input
    /// can still join.
    pub fn start_next(
        &mut self,
        common_slots: usize,
        is_first: impl Fn(&V) -> bool,
    ) -> Option<(V, Slot)> {
        let may_start =
            |(name, (problem, queue)): &(&String, &(Arc<Problem>, BTreeMap<K, V>))| match jobs_of(
                problem,
            ) {
                None => self.common_slots_in_use < common_slots,
                Some(1) if !queue.values().next().is_some_and(&is_first) => false,
                Some(jobs) => {
                    self.running.get(*name).is_none_or(|&running| running < thread_count(jobs))
                }
            };
        let later = (Bound::Excluded(&self.last_served), Bound::Unbounded);
        let (name, (problem, _)) =
            self.waiting.range::<String, _>(later).chain(&self.waiting).find(may_start)?;
        let slot = Slot { problem: name.clone(), is_common: jobs_of(problem).is_none() };
        let (_, value) = self.waiting.get_mut(&slot.problem)?.1.pop_first()?;
        self.waiting.retain(|_, (_, queue)| !queue.is_empty());
        *self.running.entry(slot.problem.clone()).or_default() += 1;
        if slot.is_common {
            self.common_slots_in_use += 1;
            self.last_served.clone_from(&slot.problem);
        }
        Some((value, slot))
    }

    pub fn release(&mut self, slot: &Slot) {
        self.common_slots_in_use -= usize::from(slot.is_common);
        self.running.entry(slot.problem.clone()).and_modify(|running| *running -= 1);
        self.running.retain(|_, running| *running > 0);
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && self.waiting.is_empty()
    }
}

/// The right to run one program.
#[derive(Clone)]
pub(crate) struct Slot {
    problem: String,
    is_common: bool,
}

fn jobs_of(problem: &Problem) -> Option<usize> {
    problem.program()?.jobs
}
