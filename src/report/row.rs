//! What became of one input in a `batch` or a `check`: its record, and what the command adds.

use std::path::Path;
use std::sync::Arc;

use super::Comparison;
use crate::engine::Solved;
use crate::history::Record;
use crate::input::InputPath;
use crate::outbox::{Change, Effect, preview};
use crate::outcome::InputError;

/// What became of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RowStatus {
    Failed,
    Differed,
    /// An input with no expected answer, or such an answer with no input.
    Missing,
    /// Something other than the input is wrong, such as the disk or the checker.
    Blocked,
    /// A link or a special file.
    Skipped,
    Written,
    Unchanged,
    Matched,
}

impl RowStatus {
    /// The status that it is counted under.
    pub fn shown_as(self) -> Self {
        if self == Self::Blocked { Self::Skipped } else { self }
    }

    /// The status's word on the page and in summaries. It is also a key of the JSON summary.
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

/// One input's row. It holds the parts of a [`Record`], which is assembled only for a log, a page
/// or a table. All its text is escaped for terminals, but not for HTML.
pub(crate) struct Row {
    pub path: InputPath,
    pub status: RowStatus,
    /// `None` if it was not run.
    pub effect: Option<Effect>,
    /// The absolute path of the folder of results.
    pub outbox: Option<Arc<Path>>,
    /// How it differs, or why it was blocked or skipped.
    pub note: String,
    pub comparison: Option<Box<Comparison>>,
    /// Its result is private, so the summary and the log, which may end up anywhere, quote nothing.
    pub is_private: bool,
}

impl Row {
    pub fn new(path: InputPath, status: RowStatus, effect: Effect) -> Self {
        let (effect, note) = (Some(effect), String::new());
        Self { path, status, effect, outbox: None, note, comparison: None, is_private: false }
    }

    /// The row of an outcome that has no result file. A long answer in `solved` is already
    /// shortened.
    pub fn checked(path: InputPath, status: RowStatus, solved: Solved) -> Self {
        Self::new(path, status, Effect { solved, change: Change::Unchanged, result: None })
    }

    pub fn unsolved(path: InputPath, status: RowStatus, why: impl ToString) -> Self {
        Self {
            path,
            status,
            effect: None,
            outbox: None,
            note: why.to_string(),
            comparison: None,
            is_private: false,
        }
    }

    pub fn record(&self) -> Option<Record> {
        let effect = self.effect.as_ref()?;
        Some(match &self.outbox {
            Some(outbox) => Record::in_outbox(outbox, &self.path, effect),
            None => Record::new(&self.path, &effect.solved),
        })
    }

    pub fn solved(&self) -> Option<&Solved> {
        self.effect.as_ref().map(|effect| &effect.solved)
    }

    pub fn failure(&self) -> Option<&InputError> {
        self.solved()?.outcome.as_ref().err().map(|failure| &**failure)
    }

    /// The start of the answer, on one line. Unlike a record, it has a program's too.
    pub fn answer(&self) -> Option<String> {
        self.solved()?.outcome.as_ref().ok().map(|answer| preview(answer.as_bytes()))
    }

    /// The earlier answer or failure that this result replaced.
    pub fn was(&self) -> Option<&str> {
        match &self.effect.as_ref()?.change {
            Change::Replaced { was } => Some(was),
            Change::New | Change::Unchanged => None,
        }
    }

    /// The record's line, and the status of a test. The note is left out: it may quote an answer.
    pub fn log_line(&self) -> String {
        match self
            .record()
            .map(|record| if self.is_private { record.without_content() } else { record })
        {
            Some(record) if self.comparison.is_some() && record.error.is_none() => {
                format!("{} ({})", record.log_line(), self.status.label())
            }
            Some(record) => record.log_line(),
            None => self.lines(),
        }
    }

    /// The path and what went wrong. Below that, what a program or a checker said, or the two
    /// sides.
    pub fn lines(&self) -> String {
        let (first, rest) = match self.failure() {
            Some(failure) if self.is_private => {
                (failure.clone().without_content().headline(&self.path), Vec::new())
            }
            Some(failure) => {
                let stderr = failure.quoted_stderr().map(String::from);
                (failure.headline(&self.path), Vec::from_iter(stderr))
            }
            None => {
                let sides = self.comparison.as_deref().map(Comparison::lines);
                (format!("{}: {}", self.path, self.note), sides.unwrap_or_default())
            }
        };
        rest.iter().fold(first, |lines, line| lines + "\n" + line)
    }
}
