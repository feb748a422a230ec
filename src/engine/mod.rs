//! From bytes to an answer: which problem an input poses, and solving it with a built-in solver or
//! a user's program. Nothing here knows of folders, results or commands.

mod catalogue;
mod globs;
mod problem;
mod program;
mod recognise;
mod solve;

pub(crate) use catalogue::{Catalogue, presets};
pub(crate) use globs::Globs;
pub(crate) use problem::{Method, Problem};
pub(crate) use program::Program;
pub(crate) use recognise::is_filler;
pub(crate) use solve::{Engine, Solved};
