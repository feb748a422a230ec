//! Delays that double with each try.

use std::time::Duration;

pub(super) struct Backoff {
    first: Duration,
    longest: Duration,
}

/// For a file that is open or changing. A lease can still be refused just after the close event, so
/// the first look comes soon.
pub(super) const POLLS: Backoff =
    Backoff { first: Duration::from_micros(250), longest: Duration::from_secs(1) };
/// After a file's environment error.
pub(super) const FILE_RETRIES: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(8) };
/// After a folder could not be listed. Its files are not seen meanwhile, so it is tried more often.
pub(super) const FOLDER_RETRIES: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };

impl Backoff {
    pub fn after(&self, tries: u8) -> Duration {
        (self.first * (1 << tries.min(16))).min(self.longest)
    }

    /// Also counts the try.
    pub fn next(&self, tries: &mut u8) -> Duration {
        let delay = self.after(*tries);
        *tries = tries.saturating_add(1);
        delay
    }
}
