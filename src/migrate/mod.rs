//! Reading what earlier releases stored. Other modules call in here where they meet an old format,
//! and know nothing else of it. docs/developers/disk-formats.md describes the formats.
//!
//! `claims` makes jobs of the inputs that a crash left under hidden names. `results` finds out
//! whether an input has been answered already, from its result's `labels` and from the `records` of
//! the history. `hook_cursor` reads the hook's old cursor.

mod claims;
pub(crate) mod hook_cursor;
mod labels;
mod records;
mod results;

pub(crate) use claims::{OldClaim, adopt_claims, is_claim_name};
pub(crate) use labels::note_first_use;
pub(crate) use results::{EarlierAnswer, EarlierResults};
