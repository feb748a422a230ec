//! One input's line in the record of a `batch` or a `check`.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::Problem;
use crate::engine::Solved;
use crate::input::InputPath;
use crate::outbox::preview;
use crate::outcome::InputError;

/// What became of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Failed,
    Differed,
    /// It has no expected answer.
    Missing,
    /// An environment error kept it from a verdict.
    Blocked,
    /// A link or a special file.
    Skipped,
    Written,
    Unchanged,
    Matched,
}

impl Status {
    /// Its word on the page and in summaries, and so a key of the JSON one.
    pub fn label(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Differed => "differed",
            Self::Missing => "missing",
            Self::Blocked | Self::Skipped => "skipped",
            Self::Written => "written",
            Self::Unchanged => "unchanged",
            Self::Matched => "matched",
        }
    }
}

/// All its text is escaped for terminals, but not for HTML.
pub(crate) struct Row {
    pub path: InputPath,
    pub status: Status,
    /// `None` if it was blocked or skipped.
    pub solved: Option<Solved>,
    /// How it differs, or why it was blocked or skipped.
    pub note: String,
    /// The earlier verdict that this one replaced.
    pub was: Option<String>,
    /// The name and size of a program's result, for the log.
    pub receipt: Option<String>,
    /// A problem under whose rules it would have matched.
    pub twin: Option<Arc<Problem>>,
    pub took: Duration,
}

impl Row {
    /// A long answer in `solved` has been cut short.
    pub fn new(path: InputPath, status: Status, solved: Solved, took: Duration) -> Self {
        Self { solved: Some(solved), took, ..Self::unsolved(path, status, "") }
    }

    pub fn unsolved(path: InputPath, status: Status, why: impl ToString) -> Self {
        Self {
            path,
            status,
            solved: None,
            note: why.to_string(),
            was: None,
            receipt: None,
            twin: None,
            took: Duration::ZERO,
        }
    }

    pub fn failure(&self) -> Option<&InputError> {
        self.solved.as_ref()?.outcome.as_ref().err().map(|failure| &**failure)
    }

    /// The start of the answer, on one line.
    pub fn answer(&self) -> Option<String> {
        self.solved.as_ref()?.outcome.as_ref().ok().map(|answer| preview(answer.as_bytes()))
    }

    /// Like `line`, but without a program's answer, which may be someone's document.
    pub fn log_line(&self) -> String {
        match &self.solved {
            _ if let Some(receipt) = &self.receipt => format!("{}: {receipt}", self.path),
            Some(solved) if solved.is_by_program() && solved.outcome.is_ok() => {
                format!(
                    "{}: {} in {:.3} s",
                    self.path,
                    self.status.label(),
                    self.took.as_secs_f64()
                )
            }
            _ => self.line(),
        }
    }

    /// The path and what there is to say of it.
    pub fn line(&self) -> String {
        match self.failure() {
            Some(failure) => failure.headline(&self.path),
            None if self.note.is_empty() => {
                format!("{}: {}", self.path, self.answer().unwrap_or_default())
            }
            None => format!("{}: {}", self.path, self.note),
        }
    }
}
