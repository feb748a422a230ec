//! Which problem a file poses.

mod locations;
mod misreads;
mod programs;
mod rules;
