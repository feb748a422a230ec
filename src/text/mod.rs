//! Files as people save them, read as one stream of text in bounded memory.
//!
//! A [`Text`] hides the encoding and a final Ctrl-Z, and on request a header and a Markdown fence.
//! It always knows its place in the file as saved.
//!
//! Solvers take it in chunks or in lines. No answer or error depends
//! on how many bytes each read returns.

mod blanks;
mod buffer;
mod chunk;
mod errors;
mod escape;
mod fence;
mod header;
mod lines;
mod place;
mod recorder;
mod size;
mod skip;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use std::io::Read;

use encoding_rs::Encoding;
use memchr::{memchr, memchr3};

pub(crate) use self::buffer::{CTRL_Z, complete_prefix};
pub(crate) use self::chunk::Chunk;
pub(crate) use self::errors::quote;
pub(crate) use self::escape::{escape, escape_path, spell_path, unicode, unspell_path};
pub(crate) use self::header::{Header, HeaderForm};
pub(crate) use self::lines::{LONGEST_ROW, Line, LineEnding, lines};
pub(crate) use self::place::sum_lanes;
pub(crate) use self::recorder::{Decoding, decoded};
pub(crate) use self::size::{SizeLine, is_size_line, leading_size};
pub(crate) use self::skip::end_of;
use self::{buffer::Buffer, recorder::Recorder};
use crate::outcome::{InputError, InputErrorKind, Place, SolveError};

/// One input, positioned after [`Text::open`] at the first character that is not blank.
pub(crate) struct Text<'a> {
    buffer: Buffer<'a>,
    /// The place of the buffer's first byte.
    place: Place,
    /// Holds a line that cannot be returned from the buffer, such as one too long for it.
    long_line: Vec<u8>,
    /// Cached, because recognition and the solver both ask for it.
    size_line: Option<SizeLine>,
    second_line_error: Option<InputError>,
    skipped_spaces: u64,
    /// How many of the skipped spaces are in the current line.
    indent: u64,
    /// The place of a one-byte no-break space, if the blanks that were skipped last end in one.
    one_byte_blank: Option<Place>,
    /// The line that opened a fence. It is input after all if the fence is never closed.
    fence_line: Option<Vec<u8>>,
}

impl<'a> Text<'a> {
    /// Reads past blank lines. `encoding` applies to a file with no byte order mark.
    pub fn open(
        reader: &'a mut dyn Read,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, SolveError> {
        let mut text = Self {
            buffer: Buffer::new(Recorder::new(reader, encoding)),
            place: Place::START,
            long_line: Vec::new(),
            size_line: None,
            second_line_error: None,
            skipped_spaces: 0,
            indent: 0,
            one_byte_blank: None,
            fence_line: None,
        };
        text.skip_blank_lines()?;
        Ok(text)
    }

    /// The file's bytes as saved, without the line of this number.
    pub fn into_raw(self, without_line: Option<u64>) -> Result<impl Read + 'a, SolveError> {
        self.buffer.recorder.replay(without_line)
    }

    /// The first few KiB of the file as saved, to tell its format by.
    pub fn first_bytes(&self) -> Vec<u8> {
        self.buffer.recorder.first_bytes()
    }

    /// Saves copying what is read, where [`Text::into_raw`] will not be called.
    pub fn stop_recording(&self) {
        self.buffer.recorder.stop_recording();
    }

    /// Makes [`Text::next_chunk`] fail with `error` at a second line that is not blank.
    pub fn require_one_line(&mut self, error: InputError) {
        self.second_line_error = Some(error);
    }

    /// Whether the text ends with a line end. Call it only after everything has been read.
    pub fn ends_with_line_end(&self) -> bool {
        self.place.line > 1 && self.place.column == 1
    }

    #[cfg(test)]
    pub fn buffer_size(&self) -> usize {
        self.buffer.storage.len()
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// The next piece of the text, of any length, or `None` at its end.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk<'_>>, SolveError> {
        if self.second_line_error.is_some() && matches!(self.peek_byte()?, Some(b'\n' | b'\r')) {
            self.skip_blank_lines()?;
            if self.peek_byte()?.is_some_and(|byte| byte != 0)
                && let Some(error) = self.second_line_error.take()
            {
                return Err(error.into());
            }
        }
        if let Some(line) = self.take_unclosed_fence_line()? {
            self.long_line = line;
            return Ok(Some(Chunk::new(&self.long_line, self.place)));
        }
        match self.second_line_error {
            Some(_) => self.next_chunk_of_line(),
            None => self.take_chunk(|bytes, start| Chunk::before_nul(bytes, start)),
        }
    }

    /// How many spaces of the input were in no chunk, for a keyboard that counts them.
    pub fn skipped_spaces(&self) -> u64 {
        self.skipped_spaces
    }

    /// The place of the byte 0xA0, if that was skipped as a no-break space right before the input.
    /// It is not valid UTF-8, and in other encodings it starts a character.
    pub fn one_byte_blank(&self) -> Option<Place> {
        self.one_byte_blank
    }

    pub fn decoding(&self) -> Decoding {
        self.buffer.recorder.decoding()
    }

    /// The next `length` bytes or a few less, so as not to split a character; fewer at the end.
    pub fn peek(&mut self, length: usize) -> Result<&[u8], SolveError> {
        while self.buffer.bytes().len() <= length && self.buffer.extend()? {}
        let bytes = self.buffer.bytes();
        Ok(if bytes.len() > length { complete_prefix(&bytes[..length]) } else { bytes })
    }

    /// Whether at most `length` bytes are left.
    pub fn ends_within(&mut self, length: usize) -> Result<bool, SolveError> {
        self.peek(length)?;
        Ok(self.buffer.bytes().len() <= length)
    }

    /// Fails if the next `length` bytes hold a NUL.
    pub fn refuse_binary(&mut self, length: usize) -> Result<(), SolveError> {
        match memchr(0, self.peek(length)?) {
            Some(offset) => {
                self.take(offset);
                Err(self.nul_ahead())
            }
            None => Ok(()),
        }
    }

    fn next_chunk_of_line(&mut self) -> Result<Option<Chunk<'_>>, SolveError> {
        self.take_chunk(|bytes, start| {
            Chunk::plain(bytes, start).unwrap_or_else(|| {
                let length = memchr3(0, b'\n', b'\r', bytes).unwrap_or(bytes.len());
                Chunk::new(&bytes[..length], start)
            })
        })
    }

    /// Takes the chunk that `cut` makes of the start of the available bytes, unless it is empty.
    fn take_chunk(
        &mut self,
        cut: impl Fn(&[u8], Place) -> Chunk,
    ) -> Result<Option<Chunk<'_>>, SolveError> {
        match self.peek_byte()? {
            None => self.check_end().map(|()| None),
            Some(0) => Err(self.nul_ahead()),
            Some(_) => {
                let Chunk { bytes, start, end, is_ascii } = cut(self.buffer.bytes(), self.place);
                let length = bytes.len();
                self.place = end;
                Ok((length > 0).then(|| Chunk {
                    bytes: self.buffer.take(length),
                    start,
                    end,
                    is_ascii,
                }))
            }
        }
    }

    fn peek_byte(&mut self) -> Result<Option<u8>, SolveError> {
        if self.buffer.bytes().is_empty() {
            self.buffer.extend()?;
        }
        Ok(self.buffer.bytes().first().copied())
    }

    fn take(&mut self, length: usize) -> &[u8] {
        let bytes = self.buffer.take(length);
        self.place = place::after(self.place, bytes);
        bytes
    }

    /// The error for a NUL that is the next byte. Its excerpt starts there.
    fn nul_ahead(&mut self) -> SolveError {
        let place = self.place;
        match self.peek(errors::CONTEXT_BYTES) {
            Ok(ahead) => {
                let bytes = lines(ahead).next().unwrap_or_default();
                Line { bytes, place, ending: LineEnding::Cut }.binary(0).into()
            }
            Err(error) => error,
        }
    }

    /// Call at the end of the text. Fails if it ends inside a character, which may be a key.
    pub fn check_end(&self) -> Result<(), SolveError> {
        if !self.buffer.ends_inside_character {
            return Ok(());
        }
        let message = "expected a whole character, found part of one and the end of the file";
        let error = InputError::new(InputErrorKind::Malformed, message)
            .with_hint("the file was cut short, or added to in another encoding");
        Err(InputError { place: Some(self.place), ..error }.into())
    }
}
