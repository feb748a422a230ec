//! Which problem a file poses.

mod misreads;
mod rules;
