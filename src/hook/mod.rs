//! The hook: a user's program that is told of each record, in order and at least once.
//!
//! Its thread follows the history with a [`Cursor`], so there is no queue, and no answer waits for it.

mod cursor;
mod runner;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crossbeam_channel::Sender;

use self::runner::Runner;
use crate::cancel::Cancel;
use crate::error::{EnvError, Fatal};
use crate::history::History;
use crate::input::InputPath;
use crate::program::Program;
use crate::sys::locked;
use crate::threads::spawn;
pub(crate) use cursor::Cursor;

/// The handle of the hook's thread, which ends once this is dropped and it would have to wait.
pub(crate) struct Hook {
    state: Arc<HookState>,
    history: History,
    reloads: Sender<()>,
}

#[derive(Default)]
struct HookState {
    /// `None` while the settings in force have no hook.
    program: Mutex<Option<Arc<Program>>>,
    cursor: Mutex<Cursor>,
    /// Up to this record, nothing is left to do but to try again later.
    tried: AtomicU64,
    missed: AtomicU64,
    is_running: AtomicBool,
    last_error: Mutex<Option<(InputPath, EnvError)>>,
}

impl Hook {
    /// With no cursor yet, the hook starts at the records to come.
    pub fn start(history: History, stop: Cancel) -> Result<Self, Fatal> {
        let segments = history.segments();
        let first = Cursor { after: history.last_written(), refused: Vec::new() };
        // Now, so that a kill cannot lose the first records. The thread tries again after an error.
        if matches!(Cursor::read(segments), Ok(None)) {
            _ = first.write(segments);
        }
        let state = Arc::new(HookState { cursor: first.into(), ..HookState::default() });
        let (reloads, reloaded) = crossbeam_channel::bounded(1);
        let runner = Runner::new(Arc::clone(&state), history.clone(), reloaded, stop);
        spawn("hook", move || runner.run())?;
        Ok(Self { state, history, reloads })
    }

    /// Takes effect with the next run, which a failing hook then gets at once.
    pub fn set_program(&self, program: Option<Arc<Program>>) {
        *locked(&self.state.program) = program;
        _ = self.reloads.try_send(());
    }

    /// How many records it has yet to take.
    pub fn behind(&self) -> u64 {
        let cursor = locked(&self.state.cursor);
        self.history.last_written().saturating_sub(cursor.after) + cursor.refused.len() as u64
    }

    /// How many records the history has dropped before the hook took them.
    pub fn missed(&self) -> u64 {
        self.state.missed.load(Ordering::SeqCst)
    }

    /// With the input that it was to be told of, or the root.
    pub fn last_error(&self) -> Option<(InputPath, EnvError)> {
        locked(&self.state.last_error).clone()
    }

    /// Whether it has nothing left to do but to try again later.
    pub fn has_tried_all(&self) -> bool {
        self.state.tried.load(Ordering::SeqCst) >= self.history.last_written()
    }

    pub fn is_running(&self) -> bool {
        self.state.is_running.load(Ordering::SeqCst)
    }
}
