//! Tests of the real binary, on real folders. Those that need root or a package are `ignore`d
//! with the reason, and `.ci/run` runs them.

mod harness;

mod arrivals;
mod batch;
mod check;
mod command_line;
mod config;
mod daemon;
mod early_reads;
mod explain;
mod manual;
mod misreads;
mod nothing_lost;
mod programs;
mod recognition;
mod report;
mod retiring;
mod selection;
mod service;
mod solve;
mod surroundings;
