//! The names of results.

mod collisions;
mod names;
