//! Inputs: finding them, telling them from other files, reading them, and retiring them.

mod claim;
mod metered;
mod numbering;
mod path;
mod retire;
mod rules;
mod shelf;
mod walk;

pub(crate) use metered::{Digest, Metered};
pub(crate) use path::InputPath;
pub(crate) use retire::{After, Receipt, Retired, Retirement};
pub(crate) use rules::{NotInput, Rules, ignore_globs};
pub(crate) use walk::{Found, walk};

use crate::outcome::{Failure, FailureKind};

/// An input below more folders than this fails.
const MAX_DEPTH: usize = 64;

/// The failure of an input that lies too deep.
pub(crate) fn check_depth(path: &InputPath) -> Result<(), Failure> {
    let depth = path.folder().iter().count();
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    let message = format!("it lies {depth} folders deep, and the limit is {MAX_DEPTH}");
    Err(Failure::new(FailureKind::Limit, message))
}

/// The failure of an input that is too large.
pub(crate) fn check_size(size: u64, max_size: u64) -> Result<(), Failure> {
    if size <= max_size {
        return Ok(());
    }
    let message = format!("it is larger than input.max_size, {}", bytesize::ByteSize(max_size));
    Err(Failure::new(FailureKind::Limit, message))
}
