//! `archive` and `delete`: jobs, their results, and where their inputs go.

mod archive_copies;
mod nothing_lost;
mod numbered_results;
mod pruning;
mod retiring;
