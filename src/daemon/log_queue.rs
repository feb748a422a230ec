//! The daemon's queue for standard error. A thread does the writing, so a reader that hangs holds
//! up no work. When the queue is full, lines are dropped and counted.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::error::Fatal;
use crate::sys::locked;
use crate::threads::spawn;

const MOST_BYTES: usize = 1 << 20;

static QUEUE: Mutex<LogLines> = Mutex::new(LogLines { bytes: Vec::new(), is_writing: false });
static HAS_BYTES: Condvar = Condvar::new();
static DROPPED_LINES: AtomicU64 = AtomicU64::new(0);

struct LogLines {
    bytes: Vec<u8>,
    is_writing: bool,
}

/// Each `write` is one log record.
pub(crate) struct LogQueue;

impl LogQueue {
    pub fn start() -> Result<Self, Fatal> {
        spawn("logger", write_for_ever).map(|_| Self)
    }
}

impl Write for LogQueue {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let mut queue = locked(&QUEUE);
        if queue.bytes.len() >= MOST_BYTES {
            DROPPED_LINES.fetch_add(1, Ordering::Relaxed);
        } else {
            if queue.bytes.is_empty() && !queue.is_writing {
                HAS_BYTES.notify_one();
            }
            queue.bytes.extend_from_slice(record);
        }
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_for_ever() {
    let mut reported = 0;
    loop {
        let mut queue = locked(&QUEUE);
        queue.is_writing = false;
        queue = HAS_BYTES
            .wait_while(queue, |queue| queue.bytes.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        queue.is_writing = true;
        let bytes = std::mem::take(&mut queue.bytes);
        drop(queue);
        _ = io::stderr().write_all(&bytes);
        let dropped = dropped_lines();
        if dropped > reported && locked(&QUEUE).bytes.len() < MOST_BYTES {
            log::warn!("{} log lines were dropped, because nothing read them", dropped - reported);
            reported = dropped;
        }
        // In a burst, lines pile up meanwhile, which saves waking up and writing for each.
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub(crate) fn dropped_lines() -> u64 {
    DROPPED_LINES.load(Ordering::Relaxed)
}

/// Waits at most `longest` for the queue to be written. Returns whether it was.
pub(crate) fn drain(longest: Duration) -> bool {
    let started = Instant::now();
    let is_busy = |queue: &LogLines| queue.is_writing || !queue.bytes.is_empty();
    while is_busy(&locked(&QUEUE)) {
        if started.elapsed() >= longest {
            return false;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    true
}
