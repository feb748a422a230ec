//! What operators and scripts do to a daemon, and how they watch over it.

mod monitoring;
mod pause;
mod retention;
mod retry_solved;
mod submit;

/// The settings under which each way of working is tried.
const MODES: [&str; 2] = ["input.after = 'keep'", "input.after = 'archive'\nwatch.linger = '0s'"];
