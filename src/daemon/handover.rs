//! What survives a reload: the counts, and which files a writer still has open.

use std::time::{Duration, Instant};

use super::desk::Desk;
use super::events::{Events, QUEUE_LENGTH};
use super::scanner::Scanner;
use super::tracker::News;

/// Time for the last events before the new watch to come through the old one.
const OVERLAP: Duration = Duration::from_millis(50);

pub(super) struct Handover {
    pub desk: Desk,
    pub events: Events,
    /// It keeps the old watch alive until the new one is set, so no close falls between the two.
    pub _scanner: Scanner,
}

impl Handover {
    pub fn pass_to(mut self, successor: &mut Desk) {
        let now = Instant::now();
        let last_events =
            std::iter::from_fn(|| self.events.queue.recv_deadline(now + OVERLAP).ok());
        last_events.take(QUEUE_LENGTH).for_each(|event| self.desk.on_event(event));
        // Without leases only events tell of a writer, so forgetting would have a stalled upload
        // answered.
        let hears_the_close =
            successor.config.inbox == self.desk.config.inbox && successor.config.watch.events;
        if hears_the_close && !self.events.take_loss() {
            for path in self.desk.tracker.awaiting_close() {
                successor.tracker.heard(&path, News::Written, now);
            }
        }
        successor.ledger = self.desk.ledger;
    }
}
