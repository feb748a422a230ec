//! The count of a text so far. The kernel counts every ASCII key, and this corrects that for what
//! lies beyond ASCII.

use fearless_simd::Level;

use super::accents::{Accents, leading_accents};
use super::encoding::EncodingCheck;
use super::kernel::{self, Tables};
use crate::outcome::{InputError, Place};
use crate::solvers::add;
use crate::text::{Chunk, Text};

/// A slice that starts with more bytes of accents than this is left to the sequential reader.
const MOST_LEADING_ACCENTS: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Counter<'t> {
    level: Level,
    tables: &'t Tables,
    presses: [u64; 8],
    accents: Accents,
    encoding: EncodingCheck<'t>,
}

/// A slice that was counted by itself, and what joins it to the text before it.
pub(super) struct CountedSlice<'t> {
    counter: Counter<'t>,
    first_byte: Option<u8>,
    leading_accents: Vec<u8>,
    pub length: usize,
    /// Where it ends if it starts at [`Place::START`].
    pub end: Place,
}

impl<'t> Counter<'t> {
    pub fn new(level: Level, tables: &'t Tables, text: &Text) -> Self {
        let encoding = EncodingCheck::new(tables, text);
        Self { level, tables, presses: [0; 8], accents: Accents::default(), encoding }
    }

    pub fn read(&mut self, chunk: &Chunk) {
        kernel::count(self.level, self.tables, chunk.bytes, &mut self.presses);
        self.accents.read(chunk, |letter| uncount(self.tables, letter, &mut self.presses));
        self.encoding.read(chunk);
    }

    /// Counts a slice with the same settings, apart from this count.
    pub fn count_slice(&self, slice: &Chunk) -> Option<CountedSlice<'t>> {
        let Chunk { bytes, end, .. } = *slice;
        let leading_accents = &bytes[..leading_accents(bytes)];
        if leading_accents.len() > MOST_LEADING_ACCENTS {
            return None;
        }
        let encoding = self.encoding.for_slice();
        let mut counter = Self { presses: [0; 8], accents: Accents::default(), encoding, ..*self };
        counter.read(slice);
        let (first_byte, leading_accents) = (bytes.first().copied(), leading_accents.to_vec());
        Some(CountedSlice { counter, first_byte, leading_accents, length: bytes.len(), end })
    }

    /// Adds the slice that follows the text so far, at `start`.
    pub fn join(&mut self, slice: &CountedSlice<'t>, start: Place) {
        let Some(first_byte) = slice.first_byte else { return };
        self.presses = add(self.presses, slice.counter.presses);
        self.accents.read_bytes(&slice.leading_accents, |letter| {
            uncount(self.tables, letter, &mut self.presses);
        });
        if slice.length > slice.leading_accents.len() {
            self.accents = slice.counter.accents;
        }
        self.encoding.join(&slice.counter.encoding, first_byte, start);
    }

    pub fn finish(self) -> Result<[u64; 8], InputError> {
        self.encoding.finish().map(|()| self.presses)
    }
}

fn uncount(tables: &Tables, letter: u8, presses: &mut [u64; 8]) {
    if let Some(finger) = tables.finger(letter) {
        presses[finger] -= 1;
    }
}
