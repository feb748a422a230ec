//! What earlier releases and earlier settings left. `tests/system/release` does the same with the
//! releases' own binaries.

mod claims;
mod kept_files;
mod transfers;

use crate::harness::*;

fn record_count(site: &Site) -> usize {
    site.run("history --format json").exits(0).stdout.lines().count()
}
