//! Work that is done in groups, on a thread that exists only while there is some.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::sys::locked;
use crate::threads::spawn;

const LARGEST_GROUP: usize = 4096;
const LONGEST_GATHERING: Duration = Duration::from_millis(100);

/// One queue and one thread for each key, so that a key whose work hangs holds up no other. The
/// thread takes whatever is queued: a lone item goes at once, and a burst shares its flushes.
pub(crate) struct GroupQueue<K, T> {
    gathers: fn(&K) -> bool,
    /// A key is here for as long as its thread runs.
    queues: Arc<Mutex<BTreeMap<K, VecDeque<T>>>>,
    work: Arc<dyn Fn(Vec<T>) + Send + Sync>,
}

impl<K: Ord + Clone + Send + 'static, T: Send + 'static> GroupQueue<K, T> {
    pub fn new(work: impl Fn(Vec<T>) + Send + Sync + 'static) -> Self {
        let (queues, work) = (Arc::default(), Arc::new(work));
        Self { gathers: |_| false, queues, work }
    }

    /// Makes the threads of these keys wait a little before each group, while more items keep
    /// coming. That pays in a batch or a backlog, where nobody waits for any one item.
    pub fn gathering_if(self, gathers: fn(&K) -> bool) -> Self {
        Self { gathers, ..self }
    }

    /// Queues an item without blocking. If no thread can be started, the item is dropped.
    pub fn submit(&self, key: K, item: T) {
        let mut queues = locked(&self.queues);
        if let Some(queue) = queues.get_mut(&key) {
            return queue.push_back(item);
        }
        let (shared, work) = (Arc::clone(&self.queues), Arc::clone(&self.work));
        let own_key = key.clone();
        let gathering = if (self.gathers)(&key) { LONGEST_GATHERING } else { Duration::ZERO };
        let started = spawn("worker", move || {
            while let Some(group) = next_group(&shared, &own_key, gathering) {
                _ = catch_unwind(AssertUnwindSafe(|| work(group)));
            }
        });
        if started.is_ok() {
            queues.insert(key, [item].into());
        }
    }
}

fn next_group<K: Ord, T>(
    queues: &Mutex<BTreeMap<K, VecDeque<T>>>,
    key: &K,
    longest_gathering: Duration,
) -> Option<Vec<T>> {
    let deadline = Instant::now() + longest_gathering;
    let mut last_length = 0;
    loop {
        let mut queues = locked(queues);
        let queue = queues.get_mut(key)?;
        let length = queue.len();
        if length == 0 {
            queues.remove(key);
            return None;
        }
        if length == last_length || length >= LARGEST_GROUP / 4 || Instant::now() >= deadline {
            return Some(queue.drain(..length.min(LARGEST_GROUP)).collect());
        }
        drop(queues);
        last_length = length;
        std::thread::sleep(Duration::from_millis(4));
    }
}
