//! A hot-folder daemon. As a library it offers [`solve`] and [`batch()`], with the default
//! settings.
//!
//! ```
//! let answer = dropsolve::solve("fingers", "QAZ 1ws".as_bytes())?;
//! assert_eq!(answer.as_bytes(), b"4 2 0 0 0 0 0 0\n");
//! assert_eq!(answer.counts().next(), Some(("left_pinky", 4)));
//! # Ok::<(), dropsolve::Error>(())
//! ```

// The map of the crate. Imports run down this list, never up.

// The library's public interface
mod api;
// Arguments, one file per command, logging and progress
mod cli;
// The daemon
mod daemon;
// Jobs on disk: take, answer, publish, archive, resume
mod spool;
// Removing old results and inputs
mod retention;
// The archive and the failed folder
mod archive;
// Judging answers against expected ones
mod check;
// One pass over a whole tree
mod batch;
// Pictures of one input, and the page of a run
mod report;
// The command that is run for each record
mod hook;
// The record of one result, and the history of them
mod history;
// The settings, as written and as resolved
mod config;
// What earlier releases stored. As the one exception, any module may call it
mod migrate;
// The steps from an input to its result, and their threads
mod pipeline;
// Result names and formats, staging, cached results, the lock
mod outbox;
// Paths, walking, ignore rules
mod input;
// The catalogue, recognition
mod engine;
// Running a user's program
mod program;
// fingers, blinds, tetris
mod solvers;
// What each thread is doing
mod activity;
// Work that is done in groups
mod group_queue;
// Starting threads
mod threads;
// Errors that no input caused
mod error;
// Decoding, lines, places, escaping
mod text;
// An answer, or a failure with its place
mod outcome;
// Stopping work that is under way
mod cancel;
// Bytes in JSON
mod raw_text;
// Delays that double
mod backoff;
// The smallest few items of a long stream
mod shortlist;
// Descriptors, versions, leases, flushes, mounts, processes
mod sys;

pub use api::{Error, ErrorKind, Summary, batch, solve};
#[doc(hidden)]
pub use cli::run;
pub use outcome::Answer;
