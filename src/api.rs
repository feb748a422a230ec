//! The library's public face. It is kept small, because every item here is kept for good.

use std::io::Read;
use std::path::Path;

use crate::batch::{Destination, Pass, Selection, Tally};
use crate::cancel::Cancel;
use crate::config::{Config, Overrides};
use crate::outcome::Answer;
use crate::report::Status;

/// Why there is no answer. Its text is for people, and may change.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_input_at_fault: bool,
}

impl Error {
    /// Whether the input is bad, as opposed to the call or its surroundings.
    pub fn is_input_at_fault(&self) -> bool {
        self.is_input_at_fault
    }

    fn blameless(error: impl ToString) -> Self {
        Self { message: error.to_string(), is_input_at_fault: false }
    }
}

/// What a batch did, in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    pub written: u64,
    pub unchanged: u64,
    pub failed: u64,
    /// Links, special files, and what the surroundings prevented.
    pub skipped: u64,
}

/// Solves one input as the built-in problem of this name.
pub fn solve(problem: &str, input: impl Read) -> Result<Answer, Error> {
    let overrides = Overrides { problem: Some(problem.into()), ..Overrides::default() };
    let config = Config::load(None, &overrides).map_err(Error::blameless)?;
    let solved =
        config.engine(&Cancel::default()).solve(input, 0, None).map_err(Error::blameless)?;
    solved
        .outcome
        .map_err(|failure| Error { message: failure.headline("input"), is_input_at_fault: true })
}

/// Solves a tree into a folder, as `dropsolve batch TREE --out OUT` does with no config file.
pub fn batch(tree: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<Summary, Error> {
    let config = Config::load(None, &Overrides::default()).map_err(Error::blameless)?;
    let selection =
        Selection::new(&config, tree.as_ref(), &[out.as_ref()]).map_err(Error::blameless)?;
    let destination = Destination { root: out.as_ref().to_owned(), dry_run: false, force: false };
    let pass =
        Pass { config: &config, engine: config.engine(&Cancel::default()), selection: &selection };
    let mut tally = Tally::default();
    pass.write_results(&destination, |row| tally.add(&row)).map_err(Error::blameless)?;
    Ok(Summary {
        written: tally.count(Status::Written),
        unchanged: tally.count(Status::Unchanged),
        failed: tally.count(Status::Failed),
        skipped: tally.skipped(),
    })
}
