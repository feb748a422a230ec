//! Tests of the real binary, on real folders. Those that need root or a package are `ignore`d
//! with the reason, and `.ci/run` runs them.

mod harness;

mod arrivals;
mod batch;
mod check;
mod control;
mod daemon;
mod history;
mod interface;
mod migrations;
mod mirror;
mod privacy;
mod programs;
mod queue;
mod recognition;
mod results;
mod service;
mod sets;
mod solve;
mod storage;
