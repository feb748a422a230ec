//! One pass over a whole tree, for `batch` and `check`.
//!
//! `selection` walks the tree, `pass` keeps the threads busy with a `task` for each input, and
//! `tally` counts the rows. The caller passes in the function that handles one input: that of
//! `batch` is in `write`, and writes to a `destination`.

mod destination;
mod pass;

mod selection;
mod tally;
mod task;

mod write;

pub(crate) use destination::Destination;
pub(crate) use pass::{Item, Pass};
pub(crate) use selection::{Selection, Shard};
pub(crate) use tally::{Sample, Tally};
pub(crate) use task::{Task, TaskResult};
pub(crate) use write::{preview_results, write_results};
