//! What the page keeps of one row.

use serde::Serialize;

use crate::engine::Solved;
use crate::input::InputPath;
use crate::report::Row;

/// More than the tags around one row of the table.
const MARKUP_BYTES: usize = 160;
/// The longest that a character gets in HTML, as in `&quot;`.
const ENTITY_BYTES: usize = 6;

/// One row of the page's table.
#[derive(Serialize)]
pub(super) struct Entry {
    name: String,
    status: &'static str,
    problem: Option<String>,
    /// The failure, the difference, the reason for skipping, or else the answer.
    message: String,
    was: Option<String>,
    excerpt: Option<String>,
    hints: Vec<String>,
    #[serde(skip)]
    pub path: InputPath,
    #[serde(skip)]
    pub solved: Option<Solved>,
}

impl Entry {
    /// The entry, and an upper bound on the bytes that it takes in the table.
    pub fn weighed(row: &Row) -> (Self, usize) {
        let entry = Self::new(row);
        let optional = [&entry.problem, &entry.was, &entry.excerpt].into_iter().flatten();
        let texts = [&entry.name, &entry.message].into_iter().chain(optional).chain(&entry.hints);
        let escaped = |byte| if b"<>&\"'/".contains(&byte) { ENTITY_BYTES } else { 1 };
        let weight = MARKUP_BYTES + texts.flat_map(|text| text.bytes()).map(escaped).sum::<usize>();
        (entry, weight)
    }

    fn new(row: &Row) -> Self {
        let failure = row.failure();
        let twin = row.twin.as_ref().map(|twin| format!("it matches with --problem {}", twin.name));
        let hint = failure.and_then(|failure| failure.hint.clone());
        Self {
            name: row.path.to_string(),
            status: row.status.label(),
            problem: row.solved.as_ref().and_then(Solved::problem_name).map(Into::into),
            message: message(row),
            was: row.was.clone(),
            excerpt: failure.and_then(|failure| failure.excerpt.clone()),
            hints: hint.into_iter().chain(twin).collect(),
            path: row.path.clone(),
            solved: row.solved.as_ref().map(Solved::shortened),
        }
    }
}

fn message(row: &Row) -> String {
    let Some(failure) = row.failure() else {
        return if row.note.is_empty() {
            row.answer().unwrap_or_default()
        } else {
            row.note.clone()
        };
    };
    match failure.place {
        Some(at) => format!("line {}, column {}: {}", at.line, at.column, failure.message),
        None => failure.message.clone(),
    }
}
