//! `archive` and `delete`: jobs, their results, and where their inputs go.

mod archive_copies;
mod jobs;
mod markers;
mod nothing_lost;
mod numbered_results;
mod pruning;
mod retiring;
mod spool;
