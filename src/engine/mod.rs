//! From bytes to an answer: which problem an input poses, and solving it with a built-in solver or
//! a user's program. Nothing here knows of folders, results or commands.
//!
//! The `catalogue` holds each `problem`. `recognise` picks one, helped by `names`, `globs`,
//! `location` and `formats`, and `solve` gives the outcome. Every input passes through the
//! `reader`. `template` makes the names of results, markers and companions.

mod catalogue;
mod formats;
mod glob_syntax;
mod globs;
mod location;
mod names;
mod problem;
mod reader;
mod recognise;
mod solve;
mod template;
#[cfg(test)]
mod tests;

pub(crate) use catalogue::{Catalogue, presets};
pub(crate) use globs::{Globs, starts_with_folder};
pub(crate) use location::Locator;
pub(crate) use names::{is_filler_word, is_number};
pub(crate) use problem::{Method, Problem};
pub(crate) use reader::{Digest, InputReader, check_size};
pub(crate) use recognise::{Detect, Recognised};
pub(crate) use solve::{Engine, Solved, Work};
pub(crate) use template::NameTemplate;

pub(crate) use crate::program::SolveOptions;
