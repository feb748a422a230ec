//! The hook: a user's program that is told of each record, in order and at least once.
//!
//! Its thread follows the history with a [`Cursor`], so there is no queue, and no answer waits for it.
//! A record that the hook refuses is offered again, and later ones wait.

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
    /// The cursor, also while its file cannot be written.
    after: AtomicU64,
    /// Nothing is left to do but to try again later.
    is_stalled: AtomicBool,
    missed: AtomicU64,
    is_running: AtomicBool,
    last_error: Mutex<Option<(InputPath, EnvError)>>,
}

impl Hook {
    /// With no cursor yet, the hook starts at the records to come. So call it before any can be
    /// written: a start after a crash or a power cut must find the cursor.
    pub fn start(history: History, stop: Cancel) -> Result<Self, Fatal> {
        let (segments, mut cursor) = (history.segments(), Cursor { after: history.last_written() });
        match Cursor::read(segments) {
            Ok(None) => cursor.write(segments).map_err(Fatal::to("write the hook's cursor"))?,
            Ok(Some(stored)) => {
                cursor = stored;
                // Its writer may have been killed before the flush.
                _ = Cursor::flush(segments);
            }
            // The history cannot be written then either. The thread reports it, and tries again.
            Err(_) => {}
        }
        let state = Arc::new(HookState { after: cursor.after.into(), ..HookState::default() });
        let (reloads, reloaded) = crossbeam_channel::bounded(1);
        let runner = Runner { state: Arc::clone(&state), history: history.clone(), reloaded, stop };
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
        self.history.last_written().saturating_sub(self.state.after.load(Ordering::SeqCst))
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
        self.behind() == 0 || self.state.is_stalled.load(Ordering::SeqCst)
    }

    pub fn is_running(&self) -> bool {
        self.state.is_running.load(Ordering::SeqCst)
    }
}
