//! Files as people save them, read as one stream of text in bounded memory.
//!
//! A [`Text`] hides byte order marks, UTF-16, the header and a final Ctrl-Z, and always knows its
//! place in the file as saved. Solvers take it in chunks or in lines. Nothing that they see of a
//! fault depends on how many bytes the reader happened to return.

mod escape;
mod fault;
mod lines;
mod opening;
mod place;
mod size;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod window;

use std::io::Read;

use memchr::{memchr, memchr3};

pub(crate) use self::escape::{escape, escape_path};
pub(crate) use self::fault::quote;
pub(crate) use self::lines::{Ending, LONGEST_ROW, Line, lines};
pub(crate) use self::opening::Header;
pub(crate) use self::size::{SizeLine, is_size_line};
use self::{opening::Opening, window::Window};
use crate::outcome::{InputError, InputErrorKind, Place, SolveError};

/// One input, positioned after [`Text::open`] at the first character that is not blank.
pub(crate) struct Text<'a> {
    window: Window<'a>,
    opening: Opening,
    /// The place of the window's first byte.
    place: Place,
    /// Stands in for a line that is too long for the window.
    long_line: Vec<u8>,
    size_line: Option<SizeLine>,
    second_line_failure: Option<InputError>,
    /// Spaces passed over in search of a second line.
    trailing_spaces: u64,
}

impl<'a> Text<'a> {
    /// Finds the encoding and the header. Fails only if the reader does.
    pub fn open(reader: &'a mut dyn Read) -> Result<Self, SolveError> {
        let mut window = Window::new(reader);
        let (opening, place) = Opening::read(&mut window)?;
        Ok(Self {
            window,
            opening,
            place,
            long_line: Vec::new(),
            size_line: None,
            second_line_failure: None,
            trailing_spaces: 0,
        })
    }

    pub fn header(&self) -> Option<&Header> {
        self.opening.header.as_ref()
    }

    /// The file's own bytes without the header line. Nothing may have been read since `open`.
    pub fn into_raw(self) -> Result<impl Read + 'a, SolveError> {
        let [before, after] = self.opening.around_header()?;
        let (buffer, rest) = self.window.into_parts();
        Ok(std::io::Cursor::new([&buffer[before], &buffer[after]].concat()).chain(rest))
    }

    /// Makes [`Text::next_chunk`] fail with `failure` at a second line that is not blank.
    pub fn require_one_line(&mut self, failure: InputError) {
        self.second_line_failure = Some(failure);
    }

    /// Valid once everything has been read.
    pub fn ends_with_line_end(&self) -> bool {
        self.place.line > 1 && self.place.column == 1
    }

    #[cfg(test)]
    pub fn buffer_size(&self) -> usize {
        self.window.buffer.len()
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// The next piece of the text, of any length, or `None` at its end.
    pub fn next_chunk(&mut self) -> Result<Option<&[u8]>, SolveError> {
        if self.second_line_failure.is_none() {
            return self.take_until(|bytes| memchr(0, bytes));
        }
        if matches!(self.peek_byte()?, Some(b'\n' | b'\r')) {
            self.trailing_spaces += self.skip_blank_lines()?;
            if self.peek_byte()?.is_some_and(|byte| byte != 0)
                && let Some(failure) = self.second_line_failure.take()
            {
                return Err(failure.into());
            }
        }
        self.next_chunk_of_line()
    }

    /// How many spaces of the input were in no chunk, for a keyboard that counts them.
    pub fn skipped_spaces(&self) -> u64 {
        self.opening.spaces + self.trailing_spaces
    }

    /// The next `length` bytes or a few less, so as not to split a character; fewer at the end.
    pub fn peek(&mut self, length: usize) -> Result<&[u8], SolveError> {
        while self.window.bytes().len() <= length && self.window.extend()? {}
        let bytes = self.window.bytes();
        Ok(if bytes.len() > length { window::settled(&bytes[..length]) } else { bytes })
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

    fn next_chunk_of_line(&mut self) -> Result<Option<&[u8]>, SolveError> {
        self.take_until(|bytes| memchr3(0, b'\n', b'\r', bytes))
    }

    /// Takes what is at hand up to the stop that `find` finds, which must include any NUL.
    fn take_until(
        &mut self,
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<&[u8]>, SolveError> {
        match self.peek_byte()? {
            None => self.check_end().map(|()| None),
            Some(0) => Err(self.nul_ahead()),
            // One pass over the bytes instead of three, for the usual long line.
            Some(_) if place::is_plain(self.window.bytes()) => {
                let length = self.window.bytes().len();
                self.place = self.place.right(length as u64);
                Ok(Some(self.window.take(length)))
            }
            Some(_) => {
                let bytes = self.window.bytes();
                let length = find(bytes).unwrap_or(bytes.len());
                Ok((length > 0).then(|| self.take(length)))
            }
        }
    }

    fn peek_byte(&mut self) -> Result<Option<u8>, SolveError> {
        if self.window.bytes().is_empty() {
            self.window.extend()?;
        }
        Ok(self.window.bytes().first().copied())
    }

    fn take(&mut self, length: usize) -> &[u8] {
        let bytes = self.window.take(length);
        self.place = place::after(self.place, bytes);
        bytes
    }

    /// The error for a NUL that is the next byte. What came before it may be gone.
    fn nul_ahead(&mut self) -> SolveError {
        let place = self.place;
        match self.peek(fault::CONTEXT_BYTES) {
            Ok(ahead) => {
                let bytes = lines(ahead).next().unwrap_or_default();
                Line { bytes, place, ending: Ending::Cut }.binary(0).into()
            }
            Err(error) => error,
        }
    }

    /// For the end of the text: half a UTF-16 unit may be half a key, so it cannot be dropped.
    pub fn check_end(&self) -> Result<(), SolveError> {
        if !self.window.ends_in_half_a_unit() {
            return Ok(());
        }
        let message = "expected a UTF-16 character of two bytes, found one and the end of the file";
        let failure = InputError::new(InputErrorKind::Malformed, message)
            .with_hint("the file was cut short, or added to in another encoding");
        Err(InputError { place: Some(self.place), ..failure }.into())
    }
}
