//! Tests of the real binary, on real folders. Those that need root or a package are `ignore`d
//! with the reason, and `.ci/run` runs them.

mod harness;

mod archive_copies;
mod arrivals;
mod batch;
mod cached_results;
mod check;
mod command_line;
mod config;
mod daemon;
mod early_reads;
mod environment;
mod explain;
mod isolation;
mod manual;
mod misreads;
mod mounts;
mod name_limits;
mod nothing_lost;
mod process;
mod program_blame;
mod program_runs;
mod programs;
mod recognition;
mod reloading;
mod report;
mod retiring;
mod selection;
mod service;
mod solve;
mod status;
mod watches;
mod write_back;
