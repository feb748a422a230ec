//! Tests of the real binary, on real folders. Those that need root or a package are `ignore`d
//! with the reason, and `.ci/run` runs them.

mod explain;
mod harness;
mod report;
