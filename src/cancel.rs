//! Stopping work that is under way.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A flag that long work checks regularly. Once it is raised, reads fail and a program is ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cancel {
    own: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// A child flag for one task. Raising the parent raises the child too.
    pub fn for_task(&self) -> Self {
        Self { own: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn raise(&self) {
        self.own.store(true, Ordering::SeqCst);
    }

    /// Raises the flag in the signal handler itself. A thread that sees a program die of the same
    /// signal then finds the flag already raised.
    pub fn raise_on(&self, signal: i32) -> io::Result<()> {
        signal_hook::flag::register(signal, Arc::clone(&self.own)).map(drop)
    }

    /// Notes progress, so that long work does not count as stuck, and fails if it is cancelled.
    pub fn go_on(&self) -> std::io::Result<()> {
        crate::activity::note_progress();
        self.check()
    }

    pub fn is_raised(&self) -> bool {
        self.own.load(Ordering::SeqCst)
            || self.parent.as_ref().is_some_and(|parent| parent.is_raised())
    }

    /// Fails once the flag is raised.
    pub fn check(&self) -> io::Result<()> {
        if self.is_raised() { Err(io::Error::other("cancelled")) } else { Ok(()) }
    }
}
