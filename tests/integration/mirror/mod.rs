//! The daemon under `after = "keep"`, where the outbox follows the inbox.

mod emptied;
mod reruns;
mod retry;

use crate::harness::*;

/// How many records the history has of this input.
fn records_of(site: &Site, input: &str) -> usize {
    site.run(&format!("history {input} --format json")).exits(0).stdout.lines().count()
}
