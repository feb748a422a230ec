//! Records as CSV that a spreadsheet opens correctly, and in which users' text stays text.

use std::io::{self, Write};

use csv::{QuoteStyle, Terminator, WriterBuilder};

use super::Record;
use crate::input::InputPath;
use crate::text::escape;

/// A later release may add columns at the end only.
const COLUMNS: [&str; 18] = [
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
    "job",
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

    /// Writes one row. `own_words` (dropsolve's fixed words) and then `own_texts` (users' text)
    /// fill the caller's columns. `record` is `None` for an input that has no outcome.
    pub fn write(
        &mut self,
        input: &InputPath,
        own_words: &[&str],
        own_texts: &[&str],
        record: Option<&Record>,
    ) -> io::Result<()> {
        let words = own_words.iter().map(ToString::to_string);
        let texts = own_texts.iter().map(|cell| text(cell));
        let row = [text(&input.to_string())].into_iter().chain(words).chain(texts);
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
        counts.join(" "),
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
        optional(&record.job),
    ]
}

/// A cell of users' text. Its lines stay lines, and other control characters are spelled out.
///
/// Every such cell starts with an apostrophe, since what a spreadsheet takes for a number, a date
/// or a formula depends on its maker and its language. A spreadsheet that splits cells at
/// semicolons ignores the quotes around this cell, so anything that could start a formula there
/// gets an apostrophe too.
fn text(cell: &str) -> String {
    let lines: Vec<_> = cell.split('\n').map(|line| escape(line.as_bytes())).collect();
    let mut marked = String::new();
    for part in lines.join("\n").split_inclusive([';', '\n']) {
        let start = part.trim_start_matches(|first: char| first.is_whitespace() || first == '"');
        if marked.is_empty() || start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        {
            marked.push('\'');
        }
        marked += part;
    }
    marked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_marked_at_its_start_and_wherever_a_formula_could_start() {
        for (cell, marked) in [
            ("", ""),
            ("true", "'true"),
            ("'a", "''a"),
            ("=1", "'=1"),
            ("a=b; c\n1", "'a=b; c\n1"),
            ("a;=1+1; \"@b\n-c", "'a;'=1+1;' \"@b\n'-c"),
            ("\t=1\x1b", "'\\t=1\\x1b"),
        ] {
            assert_eq!(text(cell), marked);
        }
    }
}
