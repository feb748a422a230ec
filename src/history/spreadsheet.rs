//! Records as CSV that a spreadsheet opens rightly, and in which users' text stays text.

use std::io::{self, Write};

use csv::{QuoteStyle, Terminator, WriterBuilder};

use super::Record;
use crate::input::InputPath;
use crate::text::escape;

/// A later release may add columns at the end only.
const COLUMNS: [&str; 17] = [
    "time",
    "problem",
    "outcome",
    "answer",
    "counts",
    "bytes",
    "seconds",
    "attempts",
    "result",
    "result_bytes",
    "moved_to",
    "error_kind",
    "error_cause",
    "error_line",
    "error_column",
    "error_message",
    "stderr",
];

/// Writes `input`, then the caller's own columns, then the rest of the record.
pub(crate) struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    pub fn new(mut out: W, own_columns: &[&str]) -> io::Result<Self> {
        // Excel takes a file with no byte order mark for the system's legacy encoding.
        out.write_all("\u{feff}".as_bytes())?;
        let mut builder = WriterBuilder::new();
        builder.terminator(Terminator::CRLF).quote_style(QuoteStyle::NonNumeric);
        let mut writer = builder.from_writer(out);
        writer.write_record(["input"].iter().chain(own_columns).chain(&COLUMNS))?;
        Ok(Self(writer))
    }

    /// `record` is `None` for an input that has no outcome.
    pub fn write(
        &mut self,
        input: &InputPath,
        own_cells: &[&str],
        record: Option<&Record>,
    ) -> io::Result<()> {
        let own = own_cells.iter().map(|cell| text(cell));
        let row = [text(&input.to_string())].into_iter().chain(own);
        // The library's own conversion would hide the kind of an I/O error, such as a closed pipe.
        self.0.write_record(row.chain(record.map(cells).unwrap_or_default())).map_err(|error| {
            match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            }
        })
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(|error| error.into_error())
    }
}

fn cells(record: &Record) -> [String; COLUMNS.len()] {
    let optional = |cell: &Option<String>| cell.as_deref().map(text).unwrap_or_default();
    let path = |cell: &Option<String>| optional(&cell.as_ref().map(|path| escape(path.as_bytes())));
    let number = |cell: Option<u64>| cell.map(|number| number.to_string()).unwrap_or_default();
    let counts: Vec<_> =
        record.counts.iter().map(|(label, count)| format!("{label}={count}")).collect();
    let error = record.error.as_deref();
    let place = error.and_then(|error| error.place);
    [
        humantime::format_rfc3339_millis(record.time).to_string(),
        optional(&record.problem),
        record.outcome.label().into(),
        optional(&record.answer),
        text(&counts.join(" ")),
        record.bytes.to_string(),
        record.seconds.to_string(),
        record.attempts.to_string(),
        path(&record.result),
        number(record.result_bytes),
        path(&record.moved_to),
        error.map(|error| error.kind.to_string()).unwrap_or_default(),
        error.and_then(|error| error.cause).map(|cause| cause.to_string()).unwrap_or_default(),
        number(place.map(|place| place.line)),
        number(place.map(|place| place.column)),
        error.map(|error| text(&error.message)).unwrap_or_default(),
        optional(&record.stderr),
    ]
}

/// A cell of users' text. Its lines stay lines, and other control characters are spelled out.
fn text(cell: &str) -> String {
    let lines: Vec<_> = cell.split('\n').map(|line| escape(line.as_bytes())).collect();
    let cell = lines.join("\n");
    if is_changed_by_spreadsheets(cell.trim()) { format!("'{cell}") } else { cell }
}

/// Whether a spreadsheet would run it as a formula, or show it as another number or as a date.
fn is_changed_by_spreadsheets(cell: &str) -> bool {
    // Spreadsheets keep 15 digits.
    let stays_as_number =
        cell.len() <= 15 && cell.parse::<i64>().is_ok_and(|number| number.to_string() == cell);
    let is_formula = cell.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number_or_date = cell.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        && cell.bytes().all(|byte| byte.is_ascii_digit() || b".,:/+-eE%".contains(&byte));
    !stays_as_number && (is_formula || is_number_or_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_change_is_marked_as_text() {
        for changed in ["=cmd()", " =1", "+1", "-a", "@sum", "007", "1/2", "1e5", "1.10", "\n=1"] {
            assert_eq!(text(changed), format!("'{changed}"));
        }
        for kept in ["", "7", "-5", "1 1 2 1 1", "1.in", "a=b", "0\n1", "čaj.fingers"] {
            assert_eq!(text(kept), kept);
        }
        assert_eq!(text("12345678901234567"), "'12345678901234567");
        assert_eq!(text("\t=1\x1b"), "\\t=1\\x1b");
    }
}
