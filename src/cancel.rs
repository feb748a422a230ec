//! Stopping work that is under way.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};

/// Once raised, reads fail and running programs are killed.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<State>);

#[derive(Default)]
struct State {
    raised: AtomicBool,
    groups: Mutex<Vec<Pid>>,
}

impl Cancel {
    pub fn raise(&self) {
        self.0.raised.store(true, Ordering::SeqCst);
        self.groups().iter().copied().for_each(kill);
    }

    pub fn is_raised(&self) -> bool {
        self.0.raised.load(Ordering::SeqCst)
    }

    /// Ties a process group's life to the guard. Drop the guard before reaping the group's
    /// leader: until then its id cannot pass to another process.
    pub fn guard(&self, group: Pid) -> GroupGuard<'_> {
        self.groups().push(group);
        if self.is_raised() {
            kill(group);
        }
        GroupGuard { cancel: self, group }
    }

    fn groups(&self) -> MutexGuard<'_, Vec<Pid>> {
        self.0.groups.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct GroupGuard<'a> {
    cancel: &'a Cancel,
    group: Pid,
}

impl Drop for GroupGuard<'_> {
    fn drop(&mut self) {
        kill(self.group);
        self.cancel.groups().retain(|&group| group != self.group);
    }
}

fn kill(group: Pid) {
    // It fails only if nothing is left that we may kill.
    _ = kill_process_group(group, Signal::KILL);
}
