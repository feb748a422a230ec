//! The hook: a user's command that is run for each record, in order and at least once.
//!
//! Its thread, the `runner`, follows the history with a [`Cursor`], so there is no queue and no
//! answer waits for it. If the hook fails, its record is offered again and later records wait.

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

/// The handle of the hook's thread. Once it is dropped, the thread ends at its next wait.
pub(crate) struct Hook {
    state: Arc<HookState>,
    history: History,
    reloads: Sender<()>,
}

#[derive(Default)]
struct HookState {
    /// `None` while the settings in force have no hook.
    program: Mutex<Option<Arc<Program>>>,
    /// The cursor's value, which advances even while its file cannot be written.
    after: AtomicU64,
    /// The hook keeps failing, or the history cannot be read, so the thread only waits to retry.
    is_stalled: AtomicBool,
    missed: AtomicU64,
    is_running: AtomicBool,
    last_error: Mutex<Option<(InputPath, EnvError)>>,
}

impl Hook {
    /// Starts the thread. If there is no cursor yet, the hook begins with the next record. Call
    /// this before any record is written, so that a start after a crash or a power cut finds the
    /// cursor.
    pub fn start(history: History, stop: Cancel) -> Result<Self, Fatal> {
        let (segments, mut cursor) = (history.segments(), Cursor { after: history.last_written() });
        match Cursor::read(segments) {
            Ok(None) => cursor.write(segments).map_err(Fatal::to("write the hook's cursor"))?,
            Ok(Some(stored)) => {
                cursor = stored;
                // The daemon that wrote the cursor may have been killed before it flushed it.
                _ = Cursor::flush(segments);
            }
            // Then the history cannot be written either. The thread reports the error and retries.
            Err(_) => {}
        }
        let state = Arc::new(HookState { after: cursor.after.into(), ..HookState::default() });
        let (reloads, reloaded) = crossbeam_channel::bounded(1);
        let runner = Runner { state: Arc::clone(&state), history: history.clone(), reloaded, stop };
        spawn("hook", move || runner.run())?;
        Ok(Self { state, history, reloads })
    }

    /// Sets the command for the next run. A failing hook is retried at once.
    pub fn set_program(&self, program: Option<Arc<Program>>) {
        *locked(&self.state.program) = program;
        _ = self.reloads.try_send(());
    }

    /// How many records the hook has yet to take.
    pub fn behind(&self) -> u64 {
        self.history.last_written().saturating_sub(self.state.after.load(Ordering::SeqCst))
    }

    /// How many records the history has dropped before the hook took them.
    pub fn missed(&self) -> u64 {
        self.state.missed.load(Ordering::SeqCst)
    }

    /// The last error, with the input of its record, or with the root if it concerns no record.
    pub fn last_error(&self) -> Option<(InputPath, EnvError)> {
        locked(&self.state.last_error).clone()
    }

    /// Whether the hook has taken every record, or is stalled.
    pub fn has_tried_all(&self) -> bool {
        self.behind() == 0 || self.state.is_stalled.load(Ordering::SeqCst)
    }

    pub fn is_running(&self) -> bool {
        self.state.is_running.load(Ordering::SeqCst)
    }
}
