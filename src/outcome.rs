//! The outcome of solving an input: an answer, or an error with its place.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The prefix of each line of a program's standard error in an excerpt.
const QUOTE: &str = "  | ";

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

    /// The answer without its final line end.
    pub(crate) fn as_line(&self) -> &[u8] {
        self.bytes.strip_suffix(b"\n").unwrap_or(&self.bytes)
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

/// How a program failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FailureCause {
    Exit,
    Signal,
    Timeout,
    /// Too much output, or none that can be published.
    Output,
}

impl fmt::Display for FailureCause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A line and a column in the file as saved. Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub line: u64,
    pub column: u64,
}

/// Why an input has no answer. All its text is already escaped, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(into = "JsonError", from = "JsonError")]
#[error("{message}")]
pub(crate) struct InputError {
    pub kind: InputErrorKind,
    /// Set only for the failure of a program that has just run.
    pub cause: Option<FailureCause>,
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
        Self { kind, cause: None, message, place: None, excerpt: None, hint: None }
    }

    /// A program's failure. `what` completes the sentence "the program …".
    pub fn of_program(cause: FailureCause, what: impl fmt::Display) -> Self {
        let error = Self::new(InputErrorKind::Command, format!("the program {what}"));
        Self { cause: Some(cause), ..error }
    }

    /// Quotes a program's last lines as the excerpt.
    pub fn with_stderr(self, stderr: Option<&str>) -> Self {
        let quote = |lines: &str| QUOTE.to_owned() + &lines.replace('\n', &format!("\n{QUOTE}"));
        Self { excerpt: stderr.map(quote), ..self }
    }

    /// The excerpt, if it is from a program's standard error and not from the input.
    pub fn quoted_stderr(&self) -> Option<&str> {
        self.excerpt.as_deref().filter(|_| self.kind == InputErrorKind::Command)
    }

    /// The program's standard error without the quote prefixes: the inverse of
    /// [`Self::with_stderr`].
    pub fn stderr(&self) -> Option<String> {
        Some(self.quoted_stderr()?.strip_prefix(QUOTE)?.replace(&format!("\n{QUOTE}"), "\n"))
    }

    /// This error with nothing that could quote a private input. Only the messages for a program's
    /// exit, signal or timeout are known to be safe.
    pub fn without_content(self) -> Self {
        match (self.cause, self.kind) {
            (Some(FailureCause::Exit | FailureCause::Signal | FailureCause::Timeout), _) => {
                Self { excerpt: None, ..self }
            }
            (cause, kind) => {
                let message =
                    format!("the input is private, so only its result has the details ({kind})");
                Self { cause, ..Self::new(kind, message) }
            }
        }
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

/// An [`InputError`] in JSON results and in records.
#[derive(Serialize, Deserialize)]
struct JsonError {
    kind: InputErrorKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<FailureCause>,
    message: String,
    #[serde(flatten)]
    place: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    /// The excerpt of a program's standard error. An excerpt of the input is not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr: Option<String>,
}

impl From<InputError> for JsonError {
    fn from(error: InputError) -> Self {
        let stderr = error.quoted_stderr().map(String::from);
        let InputError { kind, cause, message, place, hint, .. } = error;
        Self { kind, cause, message, place, hint, stderr }
    }
}

impl From<JsonError> for InputError {
    fn from(JsonError { kind, cause, message, place, hint, stderr }: JsonError) -> Self {
        Self { kind, cause, message, place, excerpt: stderr, hint }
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
