//! Counting lines and characters.
//!
//! A pipe cannot be read twice, so the place is kept up as the text goes by, and that has to cost
//! far less than solving does. Both counts turn 64 bytes into bit masks, one bit for each byte,
//! so that "the byte before" is a shift and the count is a population count.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use memchr::memrchr2;

use crate::outcome::Place;

impl Place {
    pub(crate) fn next_line(self) -> Self {
        Self { line: self.line + 1, column: 1 }
    }

    pub(crate) fn right(self, columns: u64) -> Self {
        Self { column: self.column + columns, ..self }
    }
}

/// The place that follows `bytes`, which start at `place` and split no CRLF or character.
pub(super) fn after(place: Place, bytes: &[u8]) -> Place {
    let Some(last_end) = memrchr2(b'\n', b'\r', bytes) else {
        return place.right(characters(bytes));
    };
    let (lines, tail) = bytes.split_at(last_end + 1);
    let ends = dispatch!(Level::new(), simd => line_ends(simd, lines));
    Place { line: place.line + ends, column: 1 + characters(tail) }
}

/// A UTF-8 sequence is one character, and so is each other byte, as in a legacy encoding.
pub(super) fn characters(bytes: &[u8]) -> u64 {
    if bytes.is_ascii() {
        return bytes.len() as u64;
    }
    bytes.len() as u64 - dispatch!(Level::new(), simd => continuations(simd, bytes))
}

/// Every CR ends a line, and so does every LF that follows no CR.
#[inline(always)]
pub(super) fn line_ends<S: Simd>(simd: S, bytes: &[u8]) -> u64 {
    let (blocks, tail) = blocks(bytes);
    let (mut count, mut returns) = (0, Carried::default());
    for block in blocks.iter().chain([&tail]) {
        let block = u8x64::from_slice(simd, block);
        let (cr, lf) = (block.simd_eq(b'\r').to_bitmask(), block.simd_eq(b'\n').to_bitmask());
        count += u64::from((cr | lf & !returns.following(cr)).count_ones());
    }
    count
}

/// The bytes 0x80 to 0xBF that the lead byte of a UTF-8 sequence has called for.
#[inline(always)]
pub(super) fn continuations<S: Simd>(simd: S, bytes: &[u8]) -> u64 {
    let (blocks, tail) = blocks(bytes);
    let (mut count, mut carried) = (0, [Carried::default(); 3]);
    for block in blocks.iter().chain([&tail]) {
        let block = u8x64::from_slice(simd, block);
        let wants_one = block.simd_ge(0xc0).to_bitmask();
        let wants_two = block.simd_ge(0xe0).to_bitmask();
        let wants_three = block.simd_ge(0xf0).to_bitmask();
        let trailing = block.simd_ge(0x80).to_bitmask() & !wants_one;
        // Each trailing byte passes its lead's wish on, less one.
        let wants_two = wants_two | trailing & carried[0].following(wants_three);
        let wants_one = wants_one | trailing & carried[1].following(wants_two);
        count += u64::from((trailing & carried[2].following(wants_one)).count_ones());
    }
    count
}

/// Whole blocks, and the rest filled up with zeros, which count as nothing.
#[inline(always)]
fn blocks(bytes: &[u8]) -> (&[[u8; 64]], [u8; 64]) {
    let (blocks, rest) = bytes.as_chunks();
    let mut tail = [0; 64];
    tail[..rest.len()].copy_from_slice(rest);
    (blocks, tail)
}

/// The last bit of the previous block's mask.
#[derive(Clone, Copy, Default)]
struct Carried(u64);

impl Carried {
    /// The bytes that come right after those in `mask`.
    #[inline(always)]
    fn following(&mut self, mask: u64) -> u64 {
        mask << 1 | std::mem::replace(&mut self.0, mask >> 63)
    }
}
