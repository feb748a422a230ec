//! The part of the decoded text that is in memory.

use std::io::{self, Read};

use super::fence::{Fence, TAIL_BYTES};
use super::recorder::{FIRST_READ_SIZE, Recorder};

pub(crate) const CTRL_Z: u8 = 0x1a;
/// Large enough to hide the cost of a call, small enough to stay in the second-level cache.
const READ_SIZE: usize = 128 << 10;
/// The operating system copies much faster to the start of a cache line.
const ALIGNMENT: usize = 64;

/// `storage[start..end]` is available. `storage[end..filled]` is held back until more is read,
/// so that a CRLF or a character is never split and a final Ctrl-Z or fence is never seen.
pub(super) struct Buffer<'a> {
    pub recorder: Recorder<'a>,
    decoded: Box<dyn Read + 'a>,
    pub storage: Vec<u8>,
    /// Doubles with each full read, so that a small file needs only a small buffer.
    read_size: usize,
    start: usize,
    end: usize,
    filled: usize,
    /// How much of the text comes before `storage[filled]`.
    total: u64,
    exhausted: bool,
    /// The file ended in the middle of a character that had to be decoded.
    pub ends_inside_character: bool,
    fence: Option<Fence>,
    /// Valid at the end of the text.
    pub fence_was_closed: bool,
}

impl<'a> Buffer<'a> {
    pub fn new(recorder: Recorder<'a>) -> Self {
        Self {
            decoded: Box::new(recorder.decoded()),
            recorder,
            storage: Vec::new(),
            read_size: FIRST_READ_SIZE,
            start: 0,
            end: 0,
            filled: 0,
            total: 0,
            exhausted: false,
            ends_inside_character: false,
            fence: None,
            fence_was_closed: false,
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.storage[self.start..self.end]
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> &[u8] {
        self.start += length;
        &self.storage[self.start - length..self.start]
    }

    /// Makes at least one more byte available, or returns false at the end of the text.
    pub fn extend(&mut self) -> io::Result<bool> {
        let available = self.bytes().len();
        while self.bytes().len() == available && !self.exhausted {
            self.read_more()?;
            self.update_end();
        }
        Ok(self.bytes().len() > available)
    }

    /// Where the next byte is in the file as saved, or `None` if the file has to be decoded.
    pub fn offset(&self) -> Option<u64> {
        Some(self.recorder.text_start()? + self.total - (self.filled - self.start) as u64)
    }

    /// Forgets all that has been read ahead. The reader has been moved to this [`Buffer::offset`].
    pub fn resume_at(&mut self, offset: u64) {
        self.total = offset - self.recorder.text_start().unwrap_or(0);
        (self.start, self.end, self.filled, self.exhausted) = (0, 0, 0, false);
        self.decoded = Box::new(self.recorder.resume());
    }

    pub fn is_fenced(&self) -> bool {
        self.fence.is_some()
    }

    /// Makes the text end before its last line, if that line closes `fence`.
    pub fn hide_closing_line(&mut self, fence: Fence) {
        self.fence = Some(fence);
        self.update_end();
    }

    fn update_end(&mut self) {
        let held = &self.storage[self.start..self.filled];
        let tail_start = held.len().saturating_sub(if self.is_fenced() { TAIL_BYTES } else { 0 });
        if !self.exhausted {
            self.end = self.start + complete_prefix(&held[..tail_start]).len();
            return;
        }
        let text = held.strip_suffix(&[CTRL_Z]).unwrap_or(held);
        let closing = self.fence.and_then(|fence| fence.closing_line_start(&text[tail_start..]));
        self.fence_was_closed = closing.is_some();
        self.end = self.start + closing.map_or(text.len(), |offset| tail_start + offset);
    }

    fn read_more(&mut self) -> io::Result<()> {
        self.make_room();
        let room = &mut self.storage[self.filled..self.filled + self.read_size];
        let mut length = self.decoded.read(room)?;
        // After the end of the file, the decoder emits U+FFFD for an unfinished character.
        if self.recorder.is_at_end() && room[..length] == *"\u{fffd}".as_bytes() {
            (self.ends_inside_character, length) = (true, 0);
        }
        if length == self.read_size {
            self.read_size = READ_SIZE.min(2 * length);
        }
        self.filled += length;
        self.total += length as u64;
        self.exhausted = length == 0;
        Ok(())
    }

    fn make_room(&mut self) {
        if self.start >= ALIGNMENT {
            let held = self.filled - self.start;
            let start = (self.storage.as_ptr().addr() + held).wrapping_neg() % ALIGNMENT;
            self.storage.copy_within(self.start..self.filled, start);
            self.end = start + self.end.saturating_sub(self.start);
            (self.start, self.filled) = (start, start + held);
        }
        if self.storage.len() < self.filled + self.read_size {
            self.storage.resize(self.filled + self.read_size, 0);
        }
    }
}

/// `bytes` without a tail that the next byte could change: a CR, a Ctrl-Z or part of a character.
pub(crate) fn complete_prefix(bytes: &[u8]) -> &[u8] {
    let undecided = match bytes {
        [.., b'\r' | CTRL_Z | 0xc0..=0xff] => 1,
        [.., 0xe0..=0xff, 0x80..0xc0] => 2,
        [.., 0xf0..=0xff, 0x80..0xc0, 0x80..0xc0] => 3,
        _ => 0,
    };
    &bytes[..bytes.len() - undecided]
}
