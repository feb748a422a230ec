//! `batch`, and its report.

mod destinations;
mod report;
mod reprocessing;
mod trees;
