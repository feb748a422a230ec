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

// The library's public face
mod api;
// Arguments, one file per command, logging and progress
mod cli;
// The daemon
mod daemon;
// Comparing with expected answers
mod check;
// A tree through the pipeline
mod batch;
// Pictures of one input, and the page of a run
mod report;
// The settings, as written and as resolved
mod config;
// The thread pools, one job, the group commit
mod pipeline;
// Result names and formats, temporary files, the lock
mod outbox;
// Walking, ignore rules, reading, retiring
mod input;
// The catalogue, recognition, a user's program
mod engine;
// fingers, blinds, tetris
mod solvers;
// Errors that are no input's doing
mod error;
// Decoding, lines, places, escaping
mod text;
// An answer, or a failure with its place
mod outcome;
// Stopping work that is under way
mod cancel;
// Descriptors, versions, leases, flushes
mod sys;

pub use api::{Error, Summary, batch, solve};
#[doc(hidden)]
pub use cli::run;
pub use outcome::Answer;
