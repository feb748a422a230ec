//! The library's public interface. It is kept small, because nothing here can be removed later.

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};
use std::path::Path;

use crate::batch::{Destination, Pass, Selection, Tally, write_results};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::SolveOptions;
use crate::error::{EnvError, Fatal};
use crate::outcome::{Answer, InputError, InputErrorKind, Place};
use crate::pipeline::Reuse;
use crate::report::RowStatus;

/// Why there is no answer. Its text is for people, and may change.
///
/// After an error of input or output, its `source` is the [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    kind: ErrorKind,
    place: Option<Place>,
    source: Option<io::Error>,
}

// `io::Error` lacks these two traits, which callers may rely on. An `Error` never changes, so it is
// safe across a panic.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

/// The kind of an [`Error`]. The first four mean that the input is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No rule identifies the input's problem.
    Unrecognised,
    /// The input breaks the problem's rules.
    Malformed,
    /// The input ends inside its grid.
    Truncated,
    /// The input is past a limit, such as the largest size.
    Limit,
    /// The call is invalid: it names an unknown problem, for example.
    Usage,
    /// The reader failed or panicked, or a folder could not be used.
    Environment,
    /// A bug in dropsolve.
    Internal,
}

impl Error {
    /// Whether the input is bad, as opposed to the call, its environment or dropsolve.
    pub fn is_input_at_fault(&self) -> bool {
        !matches!(self.kind, ErrorKind::Usage | ErrorKind::Environment | ErrorKind::Internal)
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Where in the input the error is, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.place.map(|place| place.line)
    }

    /// Where in its line the error is, in characters, counted from 1.
    pub fn column(&self) -> Option<u64> {
        self.place.map(|place| place.column)
    }

    fn of_input(error: &InputError) -> Self {
        let kind = match error.kind {
            InputErrorKind::Unrecognised => ErrorKind::Unrecognised,
            InputErrorKind::Malformed => ErrorKind::Malformed,
            InputErrorKind::Truncated => ErrorKind::Truncated,
            InputErrorKind::Limit => ErrorKind::Limit,
            // `solve` has no outbox and no programs.
            InputErrorKind::Conflict | InputErrorKind::Command | InputErrorKind::Internal => {
                ErrorKind::Internal
            }
        };
        Self { message: error.headline("input"), kind, place: error.place, source: None }
    }

    fn of_environment(error: EnvError) -> Self {
        Self {
            message: error.to_string(),
            kind: ErrorKind::Environment,
            place: None,
            source: error.into_source(),
        }
    }

    fn of_fatal(error: Fatal) -> Self {
        let message = error.to_string();
        match error {
            Fatal::Refused(_) => {
                Self { message, kind: ErrorKind::Usage, place: None, source: None }
            }
            Fatal::Io { source, .. } => {
                Self { message, kind: ErrorKind::Environment, place: None, source: Some(source) }
            }
        }
    }
}

/// What a batch did, in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    pub written: u64,
    pub unchanged: u64,
    pub failed: u64,
    /// Links, special files, and inputs that met an environment error.
    pub skipped: u64,
}

/// Solves one input as the built-in problem of this name.
pub fn solve(problem: &str, input: impl Read) -> Result<Answer, Error> {
    let engine = Config::default_engine(problem).map_err(Error::of_fatal)?;
    let solved = engine.solve(CallersReader(input), 0, SolveOptions::new(None, &Cancel::default()));
    solved.map_err(Error::of_environment)?.outcome.map_err(|error| Error::of_input(&error))
}

/// Solves a tree into a folder, as `dropsolve batch TREE --out OUT` does with no config file.
pub fn batch(tree: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<Summary, Error> {
    let config = Config::defaults().map_err(Error::of_fatal)?;
    let selection =
        Selection::new(&config, tree.as_ref(), &[out.as_ref()]).map_err(Error::of_fatal)?;
    let destination =
        Destination { root: out.as_ref().to_owned(), force: false, reuse: Reuse::Nothing };
    let pass = Pass {
        config: &config,
        engine: config.engine_for(tree.as_ref()),
        selection: &selection,
        cancel: Cancel::default(),
    };
    let mut tally = Tally::default();
    write_results(pass, &destination, |row| tally.add(&row)).map_err(Error::of_fatal)?;
    Ok(Summary {
        written: tally.count(RowStatus::Written),
        unchanged: tally.count(RowStatus::Unchanged),
        failed: tally.count(RowStatus::Failed),
        skipped: tally.skipped(),
    })
}

/// Turns a panic of the caller's reader into an I/O error, so that it is not reported as a bug in
/// dropsolve.
struct CallersReader<R>(R);

impl<R: Read> Read for CallersReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        catch_unwind(AssertUnwindSafe(|| self.0.read(buffer)))
            .unwrap_or_else(|_| Err(io::Error::other("the reader panicked")))
    }
}
