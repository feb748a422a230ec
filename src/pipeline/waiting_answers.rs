//! A bound on the long answers that programs have given, and that wait to be written or judged.
//! Without it a slow checker or a slow disk would let thousands pile up in memory.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::cancel::Cancel;
use crate::engine::Solved;
use crate::sys::locked;

/// A shorter answer is not counted, since those of all inputs under way fit in memory.
const LONG_ANSWER: usize = 4 << 10;

pub(super) struct WaitingAnswers {
    answers: Mutex<Vec<Weak<Solved>>>,
    most: usize,
}

impl WaitingAnswers {
    pub fn new(most: usize) -> Self {
        Self { answers: Mutex::default(), most }
    }

    /// Counts a long answer as waiting until its last `Arc` is dropped.
    pub fn add(&self, solved: &Arc<Solved>) {
        let is_long = solved.outcome.as_ref().is_ok_and(|answer| answer.bytes.len() > LONG_ANSWER);
        if is_long || solved.output.is_some() {
            locked(&self.answers).push(Arc::downgrade(solved));
        }
    }

    /// Blocks while too many answers wait. Call it before a program starts.
    pub fn await_room(&self, cancel: &Cancel) {
        let is_full = || {
            let mut answers = locked(&self.answers);
            answers.retain(|answer| answer.strong_count() > 0);
            answers.len() >= self.most
        };
        while is_full() && !cancel.is_raised() {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
