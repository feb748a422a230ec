//! Building input errors: the place, an excerpt, and a description of what was found.

use super::buffer::complete_prefix;
use super::place::characters;
use super::{Line, escape};
use crate::outcome::{InputError, InputErrorKind};

/// How much of a line is shown on each side of an error.
pub(super) const CONTEXT_BYTES: usize = 36;

impl Line<'_> {
    /// An error at `self.bytes[offset]`, or just past the line, with an excerpt and a caret.
    pub fn error_at(
        &self,
        offset: usize,
        kind: InputErrorKind,
        message: impl Into<String>,
    ) -> InputError {
        let (before, after) = self.bytes.split_at(offset);
        let lead = crop_start(before);
        let indent = " ".repeat(lead.chars().count());
        InputError {
            place: Some(self.place.right(characters(before))),
            excerpt: Some(format!("{lead}{}\n{indent}^", crop_end(after))),
            ..InputError::new(kind, message)
        }
    }

    /// The error for finding something other than `expected` at `self.bytes[offset]`.
    pub fn unexpected(&self, offset: usize, expected: &str) -> InputError {
        if self.bytes[offset] == 0 {
            return self.binary(offset);
        }
        let message = format!("expected {expected}, found {}", describe(&self.bytes[offset..]));
        self.error_at(offset, InputErrorKind::Malformed, message)
    }

    /// The error for a NUL at `self.bytes[offset]`.
    pub fn binary(&self, offset: usize) -> InputError {
        let message = "expected text, found a NUL byte: binary data, or UTF-16 without a BOM";
        self.error_at(offset, InputErrorKind::Malformed, message)
            .with_hint("save the file as plain text in UTF-8; UTF-32 is not read either")
    }
}

/// The start of some input, fit to stand in a message.
pub(crate) fn quote(bytes: &[u8]) -> String {
    format!("`{}`", crop_end(bytes))
}

/// Names the first character of `bytes`, so that an invisible one can be identified too.
fn describe(bytes: &[u8]) -> String {
    let start = &bytes[..bytes.len().min(4)];
    let character = start.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
    match (character, start) {
        (Some(' '), _) => "a space".into(),
        (Some('\t'), _) => "a tab".into(),
        (Some('\x1a'), _) => "a Ctrl-Z that is not the last character".into(),
        (Some('\u{a0}'), _) | (None, [0xa0, ..]) => "a no-break space".into(),
        (Some(ascii @ ..='\x7f'), _) => quote(&[ascii as u8]),
        (Some(other), _) => {
            format!("{} (U+{:04X})", quote(&start[..other.len_utf8()]), u32::from(other))
        }
        (None, [byte, ..]) => format!("the byte {byte:#04x}"),
        (None, []) => "nothing".into(),
    }
}

fn crop_end(bytes: &[u8]) -> String {
    match bytes.len() > CONTEXT_BYTES {
        true => escape(complete_prefix(&bytes[..CONTEXT_BYTES])) + "…",
        false => escape(bytes),
    }
}

fn crop_start(bytes: &[u8]) -> String {
    if bytes.len() <= CONTEXT_BYTES {
        return escape(bytes);
    }
    let kept = &bytes[bytes.len() - CONTEXT_BYTES..];
    let split = kept.iter().take(3).take_while(|byte| matches!(byte, 0x80..0xc0)).count();
    format!("…{}", escape(&kept[split..]))
}
