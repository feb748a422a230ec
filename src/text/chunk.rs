//! A piece of a text, with what reading it has shown.

use memchr::memchr;

use super::place;
use crate::outcome::Place;

/// Bytes that hold no NUL, and split no CRLF or character.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'b> {
    pub bytes: &'b [u8],
    pub start: Place,
    pub end: Place,
    /// True only if all bytes are ASCII. The search for a NUL tells that at no further cost.
    pub is_ascii: bool,
}

impl<'b> Chunk<'b> {
    /// `bytes` up to their first NUL.
    pub(super) fn before_nul(bytes: &'b [u8], start: Place) -> Self {
        Self::plain(bytes, start).unwrap_or_else(|| match place::all_ascii_above(0, bytes) {
            true => Self { is_ascii: true, ..Self::new(bytes, start) },
            false => Self::new(&bytes[..memchr(0, bytes).unwrap_or(bytes.len())], start),
        })
    }

    /// All of `bytes` as if they started the text, or `None` if they hold a NUL.
    pub fn whole(bytes: &'b [u8]) -> Option<Self> {
        Some(Self::before_nul(bytes, Place::START)).filter(|chunk| chunk.bytes.len() == bytes.len())
    }

    /// ASCII above CR takes one column a byte, so the usual long line needs only one pass.
    pub(super) fn plain(bytes: &'b [u8], start: Place) -> Option<Self> {
        let end = start.right(bytes.len() as u64);
        place::all_ascii_above(b'\r', bytes).then_some(Self { bytes, start, end, is_ascii: true })
    }

    pub(super) fn new(bytes: &'b [u8], start: Place) -> Self {
        Self { bytes, start, end: place::after(start, bytes), is_ascii: false }
    }

    pub fn place_of(&self, offset: usize) -> Place {
        place::after(self.start, &self.bytes[..offset])
    }
}
