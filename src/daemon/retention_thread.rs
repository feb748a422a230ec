//! The thread on which retention makes its passes, since any folder may hang.

use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{RecvTimeoutError, Sender};

use super::hot_folder::LockedOutbox;
use crate::cancel::Cancel;
use crate::error::Fatal;
use crate::retention::Retention;
use crate::threads::spawn;

/// The retention thread of one set of settings.
pub(super) struct RetentionThread {
    /// Each message starts a pass at once.
    wake: Sender<()>,
    cancel: Cancel,
    thread: JoinHandle<()>,
}

impl RetentionThread {
    /// Starts the thread. It idles until `begin`, since the settings may never come into force.
    /// With `once` it makes a single pass.
    pub fn start(
        retention: Arc<Retention>,
        outbox: &Arc<LockedOutbox>,
        (stop, once): (&Cancel, bool),
    ) -> Result<Self, Fatal> {
        let ((wake, woken), cancel) = (crossbeam_channel::bounded(1), stop.for_task());
        let (outbox, its_cancel) = (Arc::downgrade(outbox), cancel.clone());
        let thread = spawn("retention", move || {
            let mut is_due = woken.recv().is_ok();
            while is_due && !its_cancel.is_raised() {
                if outbox.upgrade().is_some_and(|outbox| outbox.pause.id().is_none()) {
                    retention.pass(&its_cancel);
                }
                let wait =
                    |period| woken.recv_timeout(period) != Err(RecvTimeoutError::Disconnected);
                is_due = !once && retention.period().is_some_and(wait);
            }
        })?;
        Ok(Self { wake, cancel, thread })
    }

    pub fn begin(&self) {
        _ = self.wake.try_send(());
    }

    /// Ends the thread. Dropping is not enough, since tasks may keep old settings alive for long.
    pub fn end(&self) {
        self.cancel.raise();
        self.begin();
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }
}
