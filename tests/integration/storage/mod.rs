//! Disks and shares that fill up, fail, hang or leave.

mod environment;
mod isolation;
mod mounts;
mod name_limits;
mod overlays;
mod write_back;
