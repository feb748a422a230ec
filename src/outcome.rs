//! What solving an input comes to: an answer, or an error with its place.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A solver's counts with their labels, in answer order.
pub(crate) type Counts = Vec<(&'static str, u64)>;

pub(crate) type Outcome = Result<Answer, Box<InputError>>;

/// The answer to one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub(crate) bytes: Vec<u8>,
    /// Empty for the answer of a user's own program.
    pub(crate) counts: Counts,
}

impl Answer {
    pub(crate) fn from_counts(counts: Counts, separator: &str) -> Self {
        let numbers: Vec<_> = counts.iter().map(|(_, count)| count.to_string()).collect();
        let mut bytes = numbers.join(separator).into_bytes();
        bytes.push(b'\n');
        Self { bytes, counts }
    }

    /// The answer as a judge expects it, with its final line end.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each count with its label, in answer order.
    pub fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.counts.iter().map(|&(label, count)| (label, count))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum InputErrorKind {
    Unrecognised,
    Malformed,
    /// The file ends inside its grid.
    Truncated,
    Limit,
    Conflict,
    Command,
    Internal,
}

impl fmt::Display for InputErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Counted from 1, in characters, in the file as saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Place {
    pub line: u64,
    pub column: u64,
}

/// Why an input has no answer. All its text is already escaped, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct InputError {
    pub kind: InputErrorKind,
    /// One line.
    pub message: String,
    pub place: Option<Place>,
    /// A few lines ready to print: the wrong text and a caret, or the end of a program's stderr.
    pub excerpt: Option<String>,
    pub hint: Option<String>,
}

impl InputError {
    pub fn new(kind: InputErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, place: None, excerpt: None, hint: None }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// `NAME:LINE:COLUMN: error: MESSAGE`, for an input's escaped name.
    pub fn headline(&self, name: impl fmt::Display) -> String {
        match self.place {
            Some(Place { line, column }) => {
                format!("{name}:{line}:{column}: error: {}", self.message)
            }
            None => format!("{name}: error: {}", self.message),
        }
    }

    /// The headline, the excerpt and the hint, each with its line end.
    pub fn in_full(&self, name: impl fmt::Display) -> String {
        let hint = self.hint.as_ref().map(|hint| format!("hint: {hint}"));
        let lines = [Some(self.headline(name)), self.excerpt.clone(), hint];
        lines.into_iter().flatten().map(|line| line + "\n").collect()
    }
}

/// Why solving stopped, by who is to blame.
#[derive(Debug)]
pub(crate) enum SolveError {
    Input(Box<InputError>),
    Env(io::Error),
}

impl From<InputError> for SolveError {
    fn from(error: InputError) -> Self {
        Self::Input(Box::new(error))
    }
}

impl From<io::Error> for SolveError {
    fn from(error: io::Error) -> Self {
        // A reader fails with the input's own error when the input is too large.
        error.downcast::<InputError>().map_or_else(Self::Env, Self::from)
    }
}
