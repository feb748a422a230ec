//! The size line of a grid, and the titles above it.

use std::ops::Range;

use memchr::memchr;

use super::lines::trim_start;
use super::{Line, LineEnding, Text, lines, quote};
use crate::outcome::{InputError, InputErrorKind, Place, SolveError};

const MOST_TITLES: usize = 10;
/// How far past two numbers a later size line is looked for.
const LOOKAHEAD: usize = 4096;

/// Two numbers, not yet checked against any limit.
#[derive(Clone, Debug)]
pub(crate) struct SizeLine {
    /// A number too large to hold is `u64::MAX`.
    pub numbers: [u64; 2],
    spans: [Range<usize>; 2],
    bytes: Vec<u8>,
    place: Place,
}

impl SizeLine {
    /// An error that points at the first (0) or the second (1) number.
    pub fn error_at(&self, which: usize, kind: InputErrorKind, expected: &str) -> InputError {
        let span = self.spans[which].clone();
        let message = format!("expected {expected}, found {}", quote(&self.bytes[span.clone()]));
        let line = Line { bytes: &self.bytes, place: self.place, ending: LineEnding::LineEnd };
        line.error_at(span.start, kind, message)
    }

    fn parse(line: Line) -> Option<Self> {
        let spans = number_spans(line.bytes).filter(|_| line.ending != LineEnding::Cut)?;
        let numbers = spans.clone().map(|span| number(&line.bytes[span]));
        Some(Self { numbers, spans, bytes: line.bytes.to_vec(), place: line.place })
    }
}

impl Text<'_> {
    /// Reads up to the first row of the grid. A second call gives the same line and reads nothing.
    pub fn size_line(&mut self) -> Result<SizeLine, SolveError> {
        match self.size_line.take() {
            Some(size) => Ok(self.size_line.insert(size).clone()),
            None => self.find_size_line().map(|size| self.size_line.insert(size).clone()),
        }
    }

    pub fn has_read_size_line(&self) -> bool {
        self.size_line.is_some()
    }

    fn find_size_line(&mut self) -> Result<SizeLine, SolveError> {
        // The line to report if no size line is found: the first that starts with a number, else
        // the first.
        let mut suspect: Option<(bool, InputError)> = None;
        for titles_left in (0..=MOST_TITLES).rev() {
            let Some(line) = self.next_line()? else { break };
            if let Some(offset) = memchr(0, line.bytes) {
                return Err(line.binary(offset).into());
            }
            let numeric = matches!(line.bytes, [b'0'..=b'9' | b'-' | b'+', ..]);
            if let Some(size) = SizeLine::parse(line) {
                if !self.size_line_follows(titles_left, size.numbers[1])? {
                    return Ok(size);
                }
                continue;
            }
            if suspect.as_ref().is_none_or(|&(was_numeric, _)| numeric && !was_numeric) {
                suspect = Some((numeric, not_a_size_line(line)));
            }
            if line.ending == LineEnding::Cut {
                self.skip_rest_of_line()?;
            }
        }
        Err(suspect.map_or_else(|| missing_size_line(self.place), |(_, error)| error).into())
    }

    /// Whether the two numbers just read were only a title, such as a date.
    ///
    /// They were if another size line comes before anything like a row. Once a row has come, a
    /// later size line starts a second grid, and to answer for that one would be a guess.
    fn size_line_follows(&mut self, within_lines: usize, width: u64) -> Result<bool, SolveError> {
        let is_cell = |byte: &u8| byte.is_ascii_alphabetic() || b".#*".contains(byte);
        self.skip_blank_lines()?;
        let ahead = lines(self.peek(LOOKAHEAD)?).take(within_lines);
        let is_like_a_row = |line: &[u8]| line.iter().all(is_cell) || line.len() as u64 == width;
        Ok(ahead.take_while(|line| is_size_line(line) || !is_like_a_row(line)).any(is_size_line))
    }
}

/// Whether a trimmed line is just two numbers.
pub(crate) fn is_size_line(line: &[u8]) -> bool {
    number_spans(line).is_some()
}

/// The two numbers that a trimmed line starts with, and what follows them.
pub(crate) fn leading_size(line: &[u8]) -> Option<([u64; 2], &[u8])> {
    let spans = leading_number_spans(line)?;
    Some((spans.clone().map(|span| number(&line[span])), &line[spans[1].end..]))
}

fn number_spans(line: &[u8]) -> Option<[Range<usize>; 2]> {
    leading_number_spans(line).filter(|[_, second]| second.end == line.len())
}

fn leading_number_spans(line: &[u8]) -> Option<[Range<usize>; 2]> {
    let digits = |bytes: &[u8]| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let first = 0..digits(line);
    let rest = match trim_start(&line[first.end..]) {
        [b',' | b';' | b'x', rest @ ..] => trim_start(rest),
        rest => rest,
    };
    let start = line.len() - rest.len();
    let second = start..start + digits(rest);
    (!first.is_empty() && !second.is_empty()).then_some([first, second])
}

fn number(digits: &[u8]) -> u64 {
    let digits = digits.iter().map(|digit| u64::from(digit - b'0'));
    digits.fold(0, |number: u64, digit| number.saturating_mul(10).saturating_add(digit))
}

fn not_a_size_line(line: Line) -> InputError {
    let message = format!("expected a size line of two numbers, found {}", quote(line.bytes));
    line.error_at(0, InputErrorKind::Malformed, message).with_hint(format!(
        "a grid starts with its size, such as `3 4`, below at most {MOST_TITLES} lines of title"
    ))
}

fn missing_size_line(place: Place) -> InputError {
    let message = "expected a size line of two numbers, found the end of the file";
    InputError { place: Some(place), ..InputError::new(InputErrorKind::Truncated, message) }
}
