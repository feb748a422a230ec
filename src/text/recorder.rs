//! The file's bytes as saved, and decoding them.

use std::cell::RefCell;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::ops::Range;
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::outcome::{InputError, InputErrorKind, SolveError};

pub(super) const FIRST_READ_SIZE: usize = 4 << 10;
const MOST_RECORDED_BYTES: usize = 4 << 20;

/// An answer as `check` compares and shows it. Only UTF-16, which its byte order mark tells, is
/// decoded: bytes that are not UTF-8 stay as they are, so that unequal ones stay unequal.
pub(crate) fn decoded(text: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build_with_buffer(text, [0; 512])
        .expect("the buffer holds at least four bytes")
}

/// How a file's bytes become text.
#[derive(Clone, Copy)]
pub(crate) struct Decoding {
    /// The byte order mark's encoding, or else the named encoding, or else UTF-8.
    pub encoding: &'static Encoding,
    /// Whether the text is the file's own bytes. Otherwise an invalid one has become U+FFFD.
    pub is_verbatim: bool,
}

/// A reader that records the start of the file, because a program must be given the bytes that
/// were read to recognise it. The decoder owns one clone and the text another.
#[derive(Clone)]
pub(super) struct Recorder<'a>(Rc<RefCell<Recording<'a>>>);

struct Recording<'a> {
    reader: &'a mut dyn Read,
    encoding: Option<&'static Encoding>,
    recorded: Vec<u8>,
    /// Recording stops once this many bytes are held.
    limit: usize,
    bytes_read: u64,
    /// The reader is not asked again after its end: a terminal would wait for more.
    at_end: bool,
}

impl<'a> Recorder<'a> {
    /// `encoding` applies to a file with no byte order mark.
    pub fn new(reader: &'a mut dyn Read, encoding: Option<&'static Encoding>) -> Self {
        let (recorded, limit) = (Vec::new(), MOST_RECORDED_BYTES);
        Self(Rc::new(RefCell::new(Recording {
            reader,
            encoding,
            recorded,
            limit,
            bytes_read: 0,
            at_end: false,
        })))
    }

    /// The text in UTF-8. A file that needs no decoding is passed through unchecked.
    pub fn decoded(&self) -> impl Read + 'a {
        // The decoder starts with a read of three bytes, which should not cost a system call.
        let reader = BufReader::with_capacity(FIRST_READ_SIZE, self.clone());
        let encoding = self.0.borrow().encoding.filter(|&encoding| encoding != UTF_8);
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .strip_bom(true)
            // With pass-through, the library lets a named encoding win over a UTF-8 mark.
            .utf8_passthru(encoding.is_none())
            .build_with_buffer(reader, GrowingBuffer(Vec::new()))
            .expect("the buffer holds at least four bytes")
    }

    pub fn decoding(&self) -> Decoding {
        let state = self.0.borrow();
        let named = state.encoding.unwrap_or(UTF_8);
        let encoding = Encoding::for_bom(&state.recorded).map_or(named, |(marked, _)| marked);
        Decoding { encoding, is_verbatim: encoding == UTF_8 && named == UTF_8 }
    }

    /// How many bytes precede the text, if from there on the file is the text byte for byte.
    pub fn text_start(&self) -> Option<u64> {
        let mark = Encoding::for_bom(&self.0.borrow().recorded).map_or(0, |(_, length)| length);
        self.decoding().is_verbatim.then_some(mark as u64)
    }

    /// The text from wherever the reader has been moved to, for a file that needs no decoding.
    pub fn resume(&self) -> Self {
        let state = &mut *self.0.borrow_mut();
        (state.limit, state.at_end) = (0, false);
        self.clone()
    }

    pub fn is_at_end(&self) -> bool {
        self.0.borrow().at_end
    }

    /// Keeps no more than [`Recorder::first_bytes`] needs.
    pub fn stop_recording(&self) {
        self.0.borrow_mut().limit = FIRST_READ_SIZE;
    }

    /// The first few KiB as saved, or as much of them as has been read.
    pub fn first_bytes(&self) -> Vec<u8> {
        self.0.borrow().recorded.iter().take(FIRST_READ_SIZE).copied().collect()
    }

    /// The whole file from its first byte, without the line of this number.
    pub fn replay(self, without_line: Option<u64>) -> Result<impl Read + 'a, SolveError> {
        self.0.borrow_mut().limit = 0;
        let mut start = std::mem::take(&mut self.0.borrow_mut().recorded);
        if start.len() as u64 != self.0.borrow().bytes_read {
            let message = "expected the input to start within 4 MiB, found only blanks or titles";
            return Err(InputError::new(InputErrorKind::Limit, message).into());
        }
        if let Some(number) = without_line {
            start.drain(line_range(&start, self.0.borrow().encoding, number));
        }
        Ok(Cursor::new(start).chain(self))
    }
}

impl Read for Recorder<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let state = &mut *self.0.borrow_mut();
        while !state.at_end && !room.is_empty() {
            let length = match state.reader.read(room) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            };
            if state.recorded.len() < state.limit {
                state.recorded.extend_from_slice(&room[..length]);
            }
            state.bytes_read += length as u64;
            state.at_end = length == 0;
            return Ok(length);
        }
        Ok(0)
    }
}

/// The decoder's input buffer. It doubles with each use, so it stays tiny for a file that needs no
/// decoding and soon allows large reads for one that does.
struct GrowingBuffer(Vec<u8>);

impl AsMut<[u8]> for GrowingBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self.0.resize((2 * self.0.len()).clamp(64, 64 << 10), 0);
        &mut self.0
    }
}

/// Where the line of this number, with its line end, lies in undecoded bytes.
fn line_range(bytes: &[u8], encoding: Option<&Encoding>, number: u64) -> Range<usize> {
    let bom = Encoding::for_bom(bytes);
    let [cr, lf]: [&[u8]; 2] = match bom.map(|(encoding, _)| encoding).or(encoding) {
        Some(encoding) if encoding == UTF_16LE => [b"\r\0", b"\n\0"],
        Some(encoding) if encoding == UTF_16BE => [b"\0\r", b"\0\n"],
        _ => [b"\r", b"\n"],
    };
    let first = bom.map_or(0, |(_, length)| length);
    let starts_line = |&at: &usize| {
        let (before, after) = bytes.split_at(at);
        at == first || before.ends_with(lf) || before.ends_with(cr) && !after.starts_with(lf)
    };
    let mut starts =
        (first..bytes.len()).step_by(lf.len()).filter(starts_line).skip(number as usize - 1);
    starts.next().unwrap_or(bytes.len())..starts.next().unwrap_or(bytes.len())
}
