//! What the page keeps of one row.

use serde::Serialize;

use crate::engine::Solved;
use crate::input::InputPath;
use crate::outcome::{FailureCause, InputError};
use crate::report::{Excerpt, Row};

/// An upper bound on the markup of one file's row in the table and its cell in the grid.
const MARKUP_BYTES: usize = 200;
/// The longest that a character gets in HTML, as a backtick does in `</code>`.
const ENTITY_BYTES: usize = 7;

/// One row of the page's table.
#[derive(Serialize)]
pub(super) struct FileRow {
    pub name: String,
    status: &'static str,
    problem: Option<String>,
    /// The failure, the difference, the reason for skipping, or else the answer.
    message: String,
    /// The message is dropsolve's own wording, in which backticks enclose code.
    has_code: bool,
    was: Option<String>,
    excerpt: Option<String>,
    /// `None` if nothing ran.
    time: Option<String>,
    #[serde(skip)]
    pub hint: Option<String>,
    #[serde(skip)]
    pub sides: [Option<Excerpt>; 2],
    #[serde(skip)]
    pub path: InputPath,
    #[serde(skip)]
    pub solved: Option<Solved>,
}

impl FileRow {
    /// The row, and an upper bound on the bytes that it takes in the table and as a cell.
    pub fn weighed(row: &Row) -> (Self, usize) {
        let own = Self::new(row);
        let optional = [&own.problem, &own.was, &own.excerpt, &own.hint].into_iter().flatten();
        let texts = [&own.name, &own.name, &own.message].into_iter().chain(optional);
        let escaped = |byte| if b"<>&\"'/`".contains(&byte) { ENTITY_BYTES } else { 1 };
        let weight = MARKUP_BYTES + texts.flat_map(|text| text.bytes()).map(escaped).sum::<usize>();
        (own, weight)
    }

    fn new(row: &Row) -> Self {
        let (record, comparison) = (row.record(), row.comparison.as_deref());
        let failure = record.as_ref().and_then(|record| record.error.as_deref());
        // The hint about timeouts is shown once, among the hints of the whole run.
        let hint = failure
            .filter(|it| it.cause != Some(FailureCause::Timeout))
            .and_then(|it| it.hint.clone());
        let excerpt = failure.and_then(|it| it.stderr().or_else(|| it.excerpt.clone()));
        let ran = record.as_ref().filter(|record| record.attempts > 0);
        Self {
            name: row.path.to_string(),
            status: row.status.label(),
            problem: record.as_ref().and_then(|record| record.problem.clone()),
            message: failure.map_or_else(|| note_or_answer(row), message),
            has_code: failure.is_some(),
            was: row.was().map(Into::into),
            excerpt: excerpt.or_else(|| comparison?.message.clone()),
            hint,
            time: ran.map(|record| format!("{:.3} s", record.seconds)),
            sides: comparison.map_or([None, None], |comparison| {
                [comparison.expected_excerpt.clone(), comparison.actual_excerpt.clone()]
            }),
            path: row.path.clone(),
            solved: row.solved().map(Solved::shortened),
        }
    }
}

fn note_or_answer(row: &Row) -> String {
    if row.note.is_empty() { row.answer().unwrap_or_default() } else { row.note.clone() }
}

fn message(failure: &InputError) -> String {
    match failure.place {
        Some(at) => format!("line {}, column {}: {}", at.line, at.column, failure.message),
        None => failure.message.clone(),
    }
}
