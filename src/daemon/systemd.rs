//! The service manager's protocol. Without a manager every call does nothing.

use std::time::Duration;

use sd_notify::NotifyState;

use super::status::Status;

pub(super) fn ready() {
    notify(&[NotifyState::Ready]);
}

pub(super) fn reloading() {
    let states = [Some(NotifyState::Reloading), NotifyState::monotonic_usec_now().ok()];
    notify(&states.into_iter().flatten().collect::<Vec<_>>());
}

pub(super) fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// Sent from the main loop, so that a stuck loop is restarted and a long solve is not.
pub(super) struct Heartbeat {
    watchdog: Option<Duration>,
    last_line: String,
}

impl Heartbeat {
    pub fn new() -> Self {
        Self { watchdog: sd_notify::watchdog_enabled(), last_line: String::new() }
    }

    /// The longest pause between beats that is safe.
    pub fn longest_pause(&self) -> Duration {
        self.watchdog.map_or(Duration::MAX, |timeout| timeout / 3)
    }

    pub fn beat(&mut self, status: &Status) {
        if self.watchdog.is_some() {
            notify(&[NotifyState::Watchdog]);
        }
        let mut line = format!(
            "{} solved, {} failed, {} waiting",
            status.solved, status.failed, status.waiting_count
        );
        if let Some(fault) = status.faults.first() {
            line = format!("{line}; {fault}");
        }
        if line != self.last_line {
            notify(&[NotifyState::Status(&line)]);
            self.last_line = line;
        }
    }
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        log::debug!("cannot notify the service manager: {error}");
    }
}
