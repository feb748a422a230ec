//! Inputs: finding them, telling them from other files, reading them, and retiring them.

mod claim;
mod numbering;
mod path;
mod reader;
mod retire;
mod rules;
mod shelf;
mod walk;

pub(crate) use path::InputPath;
pub(crate) use reader::{Digest, Metered};
pub(crate) use retire::{After, Receipt, Retired, Retirement};
pub(crate) use rules::{NotInput, OnlyGlobs, Rules};
pub(crate) use walk::{Found, walk};

use crate::outcome::{InputError, InputErrorKind};

/// An input below more folders than this fails.
const MAX_DEPTH: usize = 64;

/// The failure of an input that lies too deep.
pub(crate) fn check_depth(path: &InputPath) -> Result<(), InputError> {
    let depth = path.folder().iter().count();
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    let message = format!("it lies {depth} folders deep, and the limit is {MAX_DEPTH}");
    Err(InputError::new(InputErrorKind::Limit, message))
}

/// The failure of an input that is too large.
pub(crate) fn check_size(size: u64, max_size: u64) -> Result<(), InputError> {
    if size <= max_size {
        return Ok(());
    }
    let message = format!("it is larger than input.max_size, {}", bytesize::ByteSize(max_size));
    Err(InputError::new(InputErrorKind::Limit, message))
}
