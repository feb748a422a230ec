//! The record of one result, and the daemon's log of records in the outbox.
//!
//! Log lines, the status, reports, tables and the hook all describe a result by its `record`.
//! `writer` appends a `line` for each record to the `segments`, and `read` reads them back.
//! `spreadsheet` writes records as CSV.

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

/// A stored number above this is treated as damage, since counting on from it could overflow.
pub(crate) const LARGEST_NUMBER: u64 = u64::MAX / 2;
