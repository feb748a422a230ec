//! Whether events can be trusted, or scans have to take their place.

use std::time::{Duration, Instant};

use super::Scans;
use crate::daemon::messages::{Action, Notice};
use crate::daemon::policy::Policy;
use crate::input::InputPath;

/// Even with `settle = "0s"`, an event needs time to come through a busy machine.
const SHORTEST_EVENT_DELAY: Duration = Duration::from_millis(500);

/// Why the daemon scans in place of waiting for events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PollingReason {
    Configured,
    /// A watch could not be set, for this reason. It is tried again at each scan.
    NoWatch(String),
    EventsDoNotArrive,
}

impl Scans {
    /// Trusts events again, as after a reload or a new mount.
    pub fn trust_events_again(&mut self) {
        self.events_do_not_arrive = false;
    }

    pub(super) fn relies_on_events(&self, policy: &Policy) -> bool {
        policy.events && !self.reported_as_polling
    }

    /// A timed scan found a change that no event has told of so far.
    pub fn note_unreported(&mut self, path: &InputPath, policy: &Policy, now: Instant) {
        if self.unreported.is_none() && self.polling_reason(policy).is_none() {
            self.unreported = Some((path.clone(), now + policy.settle.max(SHORTEST_EVENT_DELAY)));
        }
    }

    /// An event has come for this path after all, so it no longer counts as unreported.
    pub fn note_reported(&mut self, path: &InputPath) {
        self.unreported.take_if(|(unreported, _)| unreported.as_path().starts_with(path.as_path()));
    }

    pub fn polling_reason(&self, policy: &Policy) -> Option<PollingReason> {
        match self.watch_errors.values().next() {
            _ if !policy.events => Some(PollingReason::Configured),
            Some(reason) => Some(PollingReason::NoWatch(reason.clone())),
            None => self.events_do_not_arrive.then_some(PollingReason::EventsDoNotArrive),
        }
    }

    /// A notice, if the daemon begins or ceases to scan in place of waiting for events.
    pub(super) fn poll_change_of_mode(
        &mut self,
        policy: &Policy,
        now: Instant,
    ) -> Option<(InputPath, Action)> {
        let missed = self.unreported.take_if(|(_, deadline)| *deadline <= now);
        self.events_do_not_arrive |= missed.is_some();
        let is_polling =
            policy.events && (self.events_do_not_arrive || !self.watch_errors.is_empty());
        if std::mem::replace(&mut self.reported_as_polling, is_polling) != is_polling
            && policy.events
        {
            self.pacing.clear();
            let notice = Notice::Polling(self.polling_reason(policy));
            return Some((
                missed.map_or_else(InputPath::root, |(path, _)| path),
                Action::Report(notice),
            ));
        }
        None
    }
}
