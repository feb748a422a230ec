//! Lines without the blanks around them. Blank lines are passed over, however many there are.

use std::iter;

use memchr::memchr2;

use super::blanks::{Reach, Run};
use super::{Text, place};
use crate::outcome::{Place, SolveError};

/// The most characters that a row of a grid may have.
pub(crate) const LONGEST_ROW: usize = 1_000_000;
/// How much of a line is held as it is: enough to tell that a row is too long.
const HELD_BYTES: usize = LONGEST_ROW + 64;
/// How much more is held with each run of blanks shortened to one.
const SQUEEZED_BYTES: usize = 256;

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(crate) struct Line<'t> {
    pub bytes: &'t [u8],
    /// The place of `bytes[0]`.
    pub place: Place,
    pub ending: LineEnding,
}

/// What ended a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineEnding {
    LineEnd,
    EndOfFile,
    /// The line is longer than any row may be, and its rest is still unread.
    Cut,
}

impl Text<'_> {
    /// The next line that is not blank, or `None` at the end of the text.
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, SolveError> {
        self.skip_blank_lines()?;
        let place = self.place;
        let Some(length) = self.line_length()? else {
            return self.next_long_line().map(Some);
        };
        if length == 0 {
            return Ok(None);
        }
        let (line, rest) = self.buffer.bytes().split_at(length);
        let (end_length, ending) = match line_end_length(rest) {
            Some(end_length) => (end_length, LineEnding::LineEnd),
            None => (0, LineEnding::EndOfFile),
        };
        self.place = match ending {
            LineEnding::LineEnd => place.next_line(),
            _ => place::after(place, line),
        };
        let bytes = trim(&self.buffer.take(length + end_length)[..length]);
        Ok(Some(Line { bytes, place, ending }))
    }

    /// The fast path for grids: fills each of `slots` with a line of its length, for as long
    /// as the lines are in the buffer and not indented, and returns how many it filled.
    ///
    /// It checks for a line end only after a full row. A short line therefore leaves its line end
    /// inside the slot, where the solver finds it as a stray character.
    pub fn take_rows<'s>(&mut self, slots: impl Iterator<Item = &'s mut [u8]>) -> usize {
        let bytes = self.buffer.bytes();
        let (mut unread, mut place, mut count) = (bytes, self.place, 0);
        for slot in slots {
            let Some((row, mut rest)) = unread.split_at_checked(slot.len()) else { break };
            while let [b' ' | b'\t', after @ ..] = rest {
                rest = after;
            }
            let Some(end_length) = line_end_length(rest) else { break };
            if ![row.first(), row.last()].into_iter().flatten().all(u8::is_ascii_graphic) {
                break;
            }
            slot.copy_from_slice(row);
            (unread, place, count) = (&rest[end_length..], place.next_line(), count + 1);
        }
        self.buffer.take(bytes.len() - unread.len());
        self.place = place;
        count
    }

    /// Moves to the next character that is no blank and no line end.
    pub fn skip_blank_lines(&mut self) -> Result<(), SolveError> {
        self.indent = 0;
        self.skip_blanks(Reach::ManyLines)
    }

    /// Moves to the end of a line that is not input, so that its spaces count for nothing.
    pub(super) fn discard_line(&mut self) -> Result<(), SolveError> {
        self.skipped_spaces -= std::mem::take(&mut self.indent);
        self.skip_rest_of_line()
    }

    /// Passes over the rest of a line that was cut.
    pub fn skip_rest_of_line(&mut self) -> Result<(), SolveError> {
        while self.peek_byte()?.is_some() && self.next_chunk_of_line()?.is_some() {}
        Ok(())
    }

    /// Skips blanks. Afterwards the buffer is empty only at the end of the text.
    fn skip_blanks(&mut self, reach: Reach) -> Result<(), SolveError> {
        loop {
            let run = Run::of(self.buffer.bytes(), reach);
            self.place = self.place.then(run.end);
            match self.buffer.take(run.length) {
                [] => {}
                [.., 0xc2, 0xa0] | [.., ..0xa0] => self.one_byte_blank = None,
                _ => {
                    self.one_byte_blank =
                        Some(Place { column: self.place.column - 1, ..self.place });
                }
            }
            // Blanks inside a line are no indent, and belong to a line that is not typed text.
            if reach == Reach::ManyLines {
                let has_line_end = run.end.line > Place::START.line;
                self.indent = run.indent + if has_line_end { 0 } else { self.indent };
                self.skipped_spaces += run.spaces;
            }
            if !self.buffer.bytes().is_empty() || !self.buffer.extend()? {
                return Ok(());
            }
        }
    }

    /// Brings the line into the buffer, unless it is too long for that.
    fn line_length(&mut self) -> Result<Option<usize>, SolveError> {
        let mut searched = 0;
        loop {
            let bytes = self.buffer.bytes();
            let held = &bytes[..bytes.len().min(HELD_BYTES)];
            if let Some(offset) = memchr2(b'\n', b'\r', &held[searched..]) {
                return Ok(Some(searched + offset));
            }
            searched = held.len();
            if searched == HELD_BYTES {
                return Ok(None);
            }
            if !self.buffer.extend()? {
                return Ok(Some(searched));
            }
        }
    }

    /// Reads a line that is too long for the buffer. It may still be a row or a size line, if most
    /// of it is blanks.
    #[cold]
    fn next_long_line(&mut self) -> Result<Line<'_>, SolveError> {
        let place = self.place;
        let mut line = self.peek(HELD_BYTES)?.to_vec();
        self.take(line.len());
        let ending = loop {
            let column = self.place.column;
            self.skip_blanks(Reach::OneLine)?;
            if self.place.column > column {
                line.push(b' ');
            }
            match self.peek_byte()? {
                None => break LineEnding::EndOfFile,
                Some(b'\n' | b'\r') => break LineEnding::LineEnd,
                Some(byte @ b'!'..=b'~') if line.len() < HELD_BYTES + SQUEEZED_BYTES => {
                    line.push(byte);
                    self.take(1);
                }
                Some(byte) => {
                    // Trimming must not make it look as if only blanks had followed.
                    line.push(byte.max(b'?'));
                    break LineEnding::Cut;
                }
            }
        };
        self.long_line = line;
        Ok(Line { bytes: trim(&self.long_line), place, ending })
    }
}

/// The lines of `bytes` that are not blank, trimmed.
pub(crate) fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let untrimmed = iter::from_fn(move || {
        let length = memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        let line = (!bytes.is_empty()).then(|| &bytes[..length]);
        bytes = bytes.get(length + 1..).unwrap_or_default();
        line
    });
    untrimmed.map(trim).filter(|line| !line.is_empty())
}

/// Where `part`, a slice of `whole`, starts in it.
pub(super) fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

pub(super) fn trim(bytes: &[u8]) -> &[u8] {
    let mut bytes = trim_start(bytes);
    loop {
        bytes = match bytes {
            [rest @ .., b' ' | b'\t'] | [rest @ .., 0xc2, 0xa0] => rest,
            // After any other high byte, 0xA0 is the end of a character such as `à`.
            [.., 0..0x80 | 0xa0, 0xa0] => &bytes[..bytes.len() - 1],
            _ => return bytes,
        }
    }
}

pub(super) fn trim_start(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = strip_blank(bytes) {
        bytes = rest;
    }
    bytes
}

/// A blank is a space, a tab, or a no-break space in UTF-8 or in a legacy encoding.
#[inline]
pub(super) fn strip_blank(bytes: &[u8]) -> Option<&[u8]> {
    match bytes {
        [b' ' | b'\t' | 0xa0, rest @ ..] | [0xc2, 0xa0, rest @ ..] => Some(rest),
        _ => None,
    }
}

#[inline]
pub(super) fn line_end_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'\r', b'\n', ..] => Some(2),
        [b'\n' | b'\r', ..] => Some(1),
        _ => None,
    }
}
