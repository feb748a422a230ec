//! What comes before the input proper: a byte order mark, blank lines and the header.
//!
//! This is read in the file's own code units, before any decoding, so that a user's program can
//! be given the very same bytes with only the header line cut out.

use std::io;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::lines::trim;
use super::place::characters;
use super::window::{CTRL_Z, Window};
use crate::outcome::{InputError, InputErrorKind, Place, SolveError};

/// How much of the opening is kept for a user's program.
const KEPT_BYTES: usize = 1 << 20;
const LONGEST_NAME: usize = 100;

/// A first line that reads `# problem: NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// As written, cut if very long, and not yet escaped.
    pub name: String,
    /// Where the name starts.
    pub place: Place,
}

pub(super) struct Opening {
    pub header: Option<Header>,
    /// The spaces in it, apart from those of the header line.
    pub spaces: u64,
    /// Where the bytes before and after the header line lie in the buffer, if all are still there.
    kept: Option<[Range<usize>; 2]>,
}

impl Opening {
    /// Leaves `window` at the input's first character that is not blank, and returns its place.
    pub fn read(window: &mut Window) -> io::Result<(Self, Place)> {
        let (encoding, mark_length) = Encoding::for_bom(window.raw(3)?).unwrap_or((UTF_8, 0));
        let utf16 = (encoding != UTF_8).then_some(encoding);
        let at = Cursor { offset: mark_length, place: Place { line: 1, column: 1 }, spaces: 0 };
        let mut scanner = Scanner { window, utf16, at, intact: true };

        let line_start = scanner.skip_blank_lines()?;
        let header = scanner.header()?;
        let mut header_line = 0..0;
        if header.is_some() {
            header_line = line_start.offset..scanner.at.offset;
            scanner.at.spaces = line_start.spaces;
            scanner.skip_blank_lines()?;
        }

        let Scanner { at, intact, .. } = scanner;
        let raw = window.begin(at.offset, utf16);
        let kept = intact.then(|| {
            [raw.start..raw.start + header_line.start, raw.start + header_line.end..raw.end]
        });
        Ok((Self { header, spaces: at.spaces, kept }, at.place))
    }

    pub fn around_header(&self) -> Result<[Range<usize>; 2], SolveError> {
        let message = "expected the input to start within 1 MiB, found only blanks or a header";
        self.kept.clone().ok_or_else(|| InputError::new(InputErrorKind::Limit, message).into())
    }
}

#[derive(Clone, Copy)]
struct Cursor {
    /// Into the window's raw bytes.
    offset: usize,
    place: Place,
    spaces: u64,
}

struct Scanner<'w, 'a> {
    window: &'w mut Window<'a>,
    utf16: Option<&'static Encoding>,
    at: Cursor,
    /// Whether the window still starts where the file does.
    intact: bool,
}

impl Scanner<'_, '_> {
    /// Returns the start of the line that it stops in.
    fn skip_blank_lines(&mut self) -> io::Result<Cursor> {
        loop {
            let line_start = self.at;
            self.skip_blanks()?;
            if !self.eat_line_end()? {
                return Ok(line_start);
            }
        }
    }

    fn skip_blanks(&mut self) -> io::Result<()> {
        self.limit_memory();
        while self.eat_blank()? {
            self.limit_memory();
        }
        Ok(())
    }

    /// Reads the header line, or else nothing.
    fn header(&mut self) -> io::Result<Option<Header>> {
        let start = self.at;
        for word in ["#", "problem", ":"] {
            // These blanks must be kept, since the line may yet turn out to be input.
            while self.at.offset - start.offset < KEPT_BYTES && self.eat_blank()? {}
            for letter in word.bytes() {
                if !self.eat(letter)? {
                    self.at = start;
                    return Ok(None);
                }
            }
        }
        self.skip_blanks()?;
        let place = self.at.place;
        let name = self.rest_of_line()?;
        self.eat_line_end()?;
        Ok(Some(Header { name, place }))
    }

    /// Stops short of a NUL or a Ctrl-Z, which are for the solver to judge.
    fn rest_of_line(&mut self) -> io::Result<String> {
        const STOPS: [u16; 4] = [b'\n' as u16, b'\r' as u16, 0, CTRL_Z as u16];
        let start = self.at.place.column;
        let mut units = Vec::new();
        let mut surplus = 0;
        while let Some(unit) = self.unit(0)?.filter(|unit| !STOPS.contains(unit)) {
            if units.len() < LONGEST_NAME {
                units.push(unit);
            } else {
                surplus += 1;
            }
            self.step(1);
            self.limit_memory();
        }
        let bytes = match self.utf16 {
            Some(_) => String::from_utf16_lossy(&units).into_bytes(),
            None => units.iter().map(|&unit| unit as u8).collect(),
        };
        self.at.place.column = start + characters(&bytes) + surplus;
        Ok(String::from_utf8_lossy(trim(&bytes)).into_owned())
    }

    fn eat_blank(&mut self) -> io::Result<bool> {
        match self.unit(0)? {
            Some(0x20) => {
                self.at.spaces += 1;
                self.step(1);
            }
            Some(0x09 | 0xa0) => self.step(1),
            Some(0xc2) if self.utf16.is_none() && self.unit(1)? == Some(0xa0) => self.step(2),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn eat_line_end(&mut self) -> io::Result<bool> {
        let found = self.eat(b'\r')? | self.eat(b'\n')?;
        if found {
            self.at.place = self.at.place.next_line();
        }
        Ok(found)
    }

    /// Passes `ascii` if it comes next, in either case.
    fn eat(&mut self, ascii: u8) -> io::Result<bool> {
        let next = self.unit(0)?.and_then(|unit| u8::try_from(unit).ok());
        let found = next.is_some_and(|byte| byte.eq_ignore_ascii_case(&ascii));
        if found {
            self.step(1);
        }
        Ok(found)
    }

    fn unit(&mut self, ahead: usize) -> io::Result<Option<u16>> {
        let start = self.at.offset + ahead * self.unit_size();
        let end = start + self.unit_size();
        Ok(match self.window.raw(end)?.get(start..end) {
            Some(&[byte]) => Some(byte.into()),
            Some(&[low, high]) if self.utf16 == Some(UTF_16LE) => {
                Some(u16::from_le_bytes([low, high]))
            }
            Some(&[high, low]) => Some(u16::from_be_bytes([high, low])),
            _ => None,
        })
    }

    /// Passes one character of so many units.
    fn step(&mut self, units: usize) {
        self.at.offset += units * self.unit_size();
        self.at.place.column += 1;
    }

    fn unit_size(&self) -> usize {
        if self.utf16.is_some() { 2 } else { 1 }
    }

    fn limit_memory(&mut self) {
        if self.at.offset > KEPT_BYTES {
            self.window.take(self.at.offset);
            self.at.offset = 0;
            self.intact = false;
        }
    }
}
