//! `batch`, and its report.

mod report;
mod trees;
