//! A whole tree through the steps. `pass` walks the tree and keeps the threads busy. What is done
//! with each input is one function: in `write` for `batch`, and in `check` for `check`.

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
