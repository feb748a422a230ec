//! The names of results.

mod collisions;
mod folded_case;
mod names;
mod origins;
