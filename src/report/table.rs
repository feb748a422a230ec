//! The table of a run: a row for every input, in path order, as CSV or as JSON lines.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Row;
use super::sorter::Sorter;
use crate::history::{CsvWriter, Record};
use crate::input::InputPath;
use crate::text::spell_path;

#[derive(Clone, Copy)]
pub(crate) enum TableFormat {
    Csv,
    JsonLines,
}

impl TableFormat {
    /// The format that the path's extension names.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "jsonl" => Some(Self::JsonLines),
            _ => None,
        }
    }

    /// How every table that has a row starts.
    pub fn signature(self) -> &'static str {
        match self {
            Self::Csv => "\u{feff}\"input\",\"status\",",
            Self::JsonLines => "{\"status\":\"",
        }
    }
}

/// Gathers the rows, in whatever order they come.
pub(crate) struct Table {
    format: TableFormat,
    has_expected: bool,
    rows: Sorter,
}

/// The columns that a record lacks.
#[derive(Serialize, Deserialize)]
struct OwnColumns {
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<String>,
    /// How it differs, what it replaced, or why it was skipped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    note: String,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    #[serde(flatten)]
    own: &'a OwnColumns,
    /// Set only if the row has no record, which would name the input itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    #[serde(flatten)]
    record: &'a Option<Record>,
}

impl Table {
    /// Rows that do not fit in memory wait in a file with no name in `folder`.
    pub fn new(format: TableFormat, has_expected: bool, folder: &Path) -> Self {
        Self { format, has_expected, rows: Sorter::new(folder) }
    }

    pub fn add(&mut self, row: &Row) -> io::Result<()> {
        let comparison = row.comparison.as_deref();
        let was = row.was().map(|was| format!("changed: was {was}"));
        let note = Some(&row.note).filter(|note| !note.is_empty()).into_iter().chain(&was);
        let note = note.chain(comparison.and_then(|comparison| comparison.message.as_ref()));
        let own = OwnColumns {
            status: row.status.label().into(),
            expected: comparison.and_then(|comparison| comparison.expected.clone()),
            note: note.map(String::as_str).collect::<Vec<_>>().join("\n"),
        };
        let record = row.record();
        let line = match self.format {
            TableFormat::Csv => serde_json::to_vec(&(own, record)),
            TableFormat::JsonLines => {
                let input = record.is_none().then(|| spell_path(row.path.as_path()));
                serde_json::to_vec(&JsonLine { own: &own, input, record: &record })
            }
        };
        self.rows.add(row.path.as_bytes(), &line?)
    }

    pub fn write(self, mut out: impl Write) -> io::Result<()> {
        if let TableFormat::JsonLines = self.format {
            return self
                .rows
                .finish(|_, line| out.write_all(line).and_then(|()| out.write_all(b"\n")));
        }
        let has_expected = self.has_expected;
        let columns = [&["status"], &text_columns(["expected", "note"], has_expected)[..]].concat();
        let mut csv = CsvWriter::new(out, &columns)?;
        self.rows.finish(|path, line| {
            let (own, record): (OwnColumns, Option<Record>) = serde_json::from_slice(line)?;
            let texts = [own.expected.as_deref().unwrap_or_default(), &own.note];
            let path = InputPath::new(OsStr::from_bytes(path));
            csv.write(&path, &[&own.status], &text_columns(texts, has_expected), record.as_ref())
        })?;
        csv.finish().map(drop)
    }
}

fn text_columns([expected, note]: [&str; 2], has_expected: bool) -> Vec<&str> {
    if has_expected { vec![expected, note] } else { vec![note] }
}
