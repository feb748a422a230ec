//! Moving past a stretch of the file that other threads have read and solved.

use super::fence::TAIL_BYTES;
use super::{Chunk, Text};
use crate::outcome::Place;

impl Text<'_> {
    /// Where the next byte is in the file as saved, or `None` if the file has to be decoded.
    pub fn offset(&self) -> Option<u64> {
        self.buffer.offset()
    }

    /// How many of the file's last bytes must not be skipped: they may close a fence.
    pub fn tail_length(&self) -> u64 {
        if self.buffer.is_fenced() { TAIL_BYTES as u64 } else { 0 }
    }

    pub fn requires_one_line(&self) -> bool {
        self.second_line_error.is_some()
    }

    /// Goes on at `offset`, to which the caller has moved the reader. `place` is the place there.
    pub fn resume_at(&mut self, offset: u64, place: Place) {
        self.buffer.resume_at(offset);
        self.place = place;
    }
}

/// Where `bytes` end if they start at [`Place::START`], or `None` if they hold a NUL.
pub(crate) fn end_of(bytes: &[u8]) -> Option<Place> {
    Chunk::whole(bytes).map(|chunk| chunk.end)
}
