//! Work that is done in groups, on threads that start when there is some and end when idle.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use crate::sys::locked;
use crate::threads::spawn;

const LARGEST_GROUP: usize = 4096;
const LONGEST_GATHERING: Duration = Duration::from_millis(100);
/// How long a thread waits for more work before it ends. Starting one costs as much as a small job.
const LONGEST_IDLE: Duration = Duration::from_secs(1);

/// A key is here for as long as its thread runs.
type Queues<K, T> = Mutex<BTreeMap<K, Sender<T>>>;

/// One queue and one thread for each key, so that a key whose work hangs holds up no other. The
/// thread takes whatever is queued: a lone item goes at once, and a burst shares its flushes.
/// What is queued is still done after this is dropped.
pub(crate) struct GroupQueue<K, T> {
    gathers: fn(&K) -> bool,
    queues: Arc<Queues<K, T>>,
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
        if let Some(queue) = queues.get(&key) {
            _ = queue.send(item);
            return;
        }
        let (shared, work) = (Arc::downgrade(&self.queues), Arc::clone(&self.work));
        let ((queue, items), own_key) = (crossbeam_channel::unbounded(), key.clone());
        let gathers = (self.gathers)(&key);
        let started = spawn("worker", move || {
            while let Some(first) = next_item(&shared, &own_key, &items) {
                if gathers {
                    gather(&items);
                }
                let more = items.try_iter().take(LARGEST_GROUP - 1);
                let group = [first].into_iter().chain(more).collect();
                _ = catch_unwind(AssertUnwindSafe(|| work(group)));
            }
        });
        if started.is_ok() {
            _ = queues.entry(key).or_insert(queue).send(item);
        }
    }
}

/// Waits for an item. `None` means that the key has been removed, and its thread has to end.
fn next_item<K: Ord, T>(queues: &Weak<Queues<K, T>>, key: &K, items: &Receiver<T>) -> Option<T> {
    if let Ok(item) = items.recv_timeout(LONGEST_IDLE) {
        return Some(item);
    }
    // Under the lock, no item can come between the last try and the removal.
    let queues = queues.upgrade();
    let queues = queues.as_deref().map(locked);
    let item = items.try_recv().ok();
    if let (None, Some(mut queues)) = (&item, queues) {
        queues.remove(key);
    }
    item
}

/// Waits for as long as more items keep coming, within limits.
fn gather<T>(items: &Receiver<T>) {
    let deadline = Instant::now() + LONGEST_GATHERING;
    while Instant::now() < deadline && items.len() < LARGEST_GROUP / 4 {
        let length = items.len();
        std::thread::sleep(Duration::from_millis(4));
        if items.len() == length {
            return;
        }
    }
}
