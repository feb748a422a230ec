//! The part of the file that is in memory, with UTF-16 turned into UTF-8.

use std::io::{self, ErrorKind, Read, Take};
use std::ops::Range;

use encoding_rs::{Decoder, Encoding};

pub(super) const CTRL_Z: u8 = 0x1a;

const FIRST_READ_SIZE: usize = 4 << 10;
/// Large enough to hide the cost of a call, small enough to stay in the second-level cache.
const READ_SIZE: usize = 128 << 10;
/// The kernel copies much faster to the start of a cache line.
const ALIGNMENT: usize = 64;

/// `buffer[start..end]` is on show. `buffer[end..filled]` is read, but its meaning depends on
/// what follows, so a CRLF or a character is never split and a final Ctrl-Z is never seen.
pub(super) struct Window<'a> {
    reader: &'a mut dyn Read,
    pub buffer: Vec<u8>,
    /// Doubles with each full read, so that a small file needs only a small buffer.
    read_size: usize,
    start: usize,
    end: usize,
    filled: usize,
    exhausted: bool,
    utf16: Option<Box<Utf16>>,
}

impl<'a> Window<'a> {
    pub fn new(reader: &'a mut dyn Read) -> Self {
        let (buffer, read_size) = (Vec::new(), FIRST_READ_SIZE);
        Self {
            reader,
            buffer,
            read_size,
            start: 0,
            end: 0,
            filled: 0,
            exhausted: false,
            utf16: None,
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> &[u8] {
        self.start += length;
        &self.buffer[self.start - length..self.start]
    }

    /// Shows at least one more byte, or returns false at the end of the text.
    pub fn extend(&mut self) -> io::Result<bool> {
        let shown = self.bytes().len();
        while self.bytes().len() == shown && !self.exhausted {
            self.read_more()?;
            self.settle();
        }
        Ok(self.bytes().len() > shown)
    }

    pub fn ends_in_half_a_unit(&self) -> bool {
        self.utf16.as_ref().is_some_and(|utf16| utf16.odd_length)
    }

    /// The bytes as saved, at least `length` of them unless the file ends. Only before `begin`.
    #[inline]
    pub fn raw(&mut self, length: usize) -> io::Result<&[u8]> {
        while self.filled - self.start < length && !self.exhausted {
            self.read_more()?;
        }
        Ok(&self.buffer[self.start..self.filled])
    }

    /// Starts the text `offset` bytes into the raw ones. Returns where those lie in the buffer,
    /// which they do until the next read.
    pub fn begin(&mut self, offset: usize, utf16: Option<&'static Encoding>) -> Range<usize> {
        let raw = self.start..self.filled;
        self.start += offset;
        if let Some(encoding) = utf16 {
            let unread = &self.buffer[self.start..self.filled];
            self.utf16 = Some(Box::new(Utf16::new(encoding, unread, self.exhausted)));
            self.filled = self.start;
            self.exhausted = false;
        }
        self.settle();
        raw
    }

    /// The buffer, and what has not been read into it.
    pub fn into_parts(self) -> (Vec<u8>, Take<&'a mut dyn Read>) {
        let exhausted = self.utf16.map_or(self.exhausted, |utf16| utf16.exhausted);
        (self.buffer, self.reader.take(if exhausted { 0 } else { u64::MAX }))
    }

    fn settle(&mut self) {
        let held = &self.buffer[self.start..self.filled];
        let shown = match self.exhausted {
            true => held.strip_suffix(&[CTRL_Z]).unwrap_or(held),
            false => settled(held),
        };
        self.end = self.start + shown.len();
    }

    fn read_more(&mut self) -> io::Result<()> {
        self.make_room();
        let room = &mut self.buffer[self.filled..self.filled + self.read_size];
        let length = match &mut self.utf16 {
            Some(utf16) => utf16.decode(self.reader, room)?,
            None => read(self.reader, room)?,
        };
        if length == self.read_size {
            self.read_size = READ_SIZE.min(2 * length);
        }
        self.filled += length;
        self.exhausted = length == 0;
        Ok(())
    }

    fn make_room(&mut self) {
        if self.start >= ALIGNMENT {
            let held = self.filled - self.start;
            let start = (self.buffer.as_ptr().addr() + held).wrapping_neg() % ALIGNMENT;
            self.buffer.copy_within(self.start..self.filled, start);
            self.end = start + self.end.saturating_sub(self.start);
            (self.start, self.filled) = (start, start + held);
        }
        if self.buffer.len() < self.filled + self.read_size {
            self.buffer.resize(self.filled + self.read_size, 0);
        }
    }
}

/// `bytes` without a tail that the next byte could change: a CR, a Ctrl-Z or part of a character.
pub(super) fn settled(bytes: &[u8]) -> &[u8] {
    let unsettled = match bytes {
        [.., b'\r' | CTRL_Z | 0xc0..=0xff] => 1,
        [.., 0xe0..=0xff, 0x80..0xc0] => 2,
        [.., 0xf0..=0xff, 0x80..0xc0, 0x80..0xc0] => 3,
        _ => 0,
    };
    &bytes[..bytes.len() - unsettled]
}

fn read(reader: &mut dyn Read, room: &mut [u8]) -> io::Result<usize> {
    loop {
        match reader.read(room) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

struct Utf16 {
    decoder: Decoder,
    raw: Vec<u8>,
    undecoded: Range<usize>,
    odd_length: bool,
    exhausted: bool,
    flushed: bool,
}

impl Utf16 {
    fn new(encoding: &'static Encoding, unread: &[u8], exhausted: bool) -> Self {
        Self {
            decoder: encoding.new_decoder_without_bom_handling(),
            raw: unread.to_vec(),
            undecoded: 0..unread.len(),
            odd_length: unread.len() % 2 == 1,
            exhausted,
            flushed: false,
        }
    }

    /// Like `Read::read`, with the output in UTF-8.
    fn decode(&mut self, reader: &mut dyn Read, room: &mut [u8]) -> io::Result<usize> {
        while !self.flushed {
            if self.undecoded.is_empty() && !self.exhausted {
                // Most files end within the bytes that came with the byte order mark.
                self.raw.resize((2 * self.raw.len()).clamp(256, READ_SIZE), 0);
                let length = read(reader, &mut self.raw)?;
                self.undecoded = 0..length;
                self.odd_length ^= length % 2 == 1;
                self.exhausted = length == 0;
            }
            self.flushed = self.undecoded.is_empty();
            // An odd byte stays in the decoder: it gets a message of its own, not a U+FFFD.
            let last = self.flushed && !self.odd_length;
            let raw = &self.raw[self.undecoded.clone()];
            let (_, used, written, _) = self.decoder.decode_to_utf8(raw, room, last);
            self.undecoded.start += used;
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
