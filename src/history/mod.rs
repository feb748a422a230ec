//! The record of one result, and the daemon's log of records in the outbox.
//!
//! Log lines, the status, reports, tables and the hook all tell of a result through its `record`.
//! `writer` appends a `line` for each to the `segments`, and `read` finds them again.

mod line;
mod read;
mod record;
mod segments;
mod spreadsheet;
mod writer;

pub(crate) use line::Subject;
pub(crate) use read::Follower;
pub(crate) use record::{Record, RecordOutcome};
pub(crate) use segments::Segments;
pub(crate) use spreadsheet::CsvWriter;
pub(crate) use writer::History;

/// A larger number in a file is damage, and counting on from it could overflow.
pub(crate) const LARGEST_NUMBER: u64 = u64::MAX / 2;
