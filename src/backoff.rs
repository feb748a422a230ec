//! Delays that double with each try.

use std::time::Duration;

pub(crate) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    pub fn after(&self, tries: impl Into<u32>) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(tries.into())).min(self.longest)
    }

    /// Returns the delay before the next try, and increments `tries`.
    pub fn next(&self, tries: &mut u8) -> Duration {
        let delay = self.after(*tries);
        *tries = tries.saturating_add(1);
        delay
    }
}
