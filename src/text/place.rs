//! Counting lines and characters.
//!
//! A pipe cannot be read twice, so the place is kept up as the text goes by, and that has to cost
//! far less than solving does. So each count has a small vector kernel.

use fearless_simd::{Level, dispatch, i8x64, prelude::*, u8x64};
use memchr::memrchr2;

use crate::outcome::Place;

impl Place {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// The place after a stretch of text that leads from [`Place::START`] to `end`.
    pub(crate) fn then(self, end: Self) -> Self {
        match end.line {
            1 => self.right(end.column - 1),
            _ => Self { line: self.line + end.line - 1, ..end },
        }
    }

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

/// Whether all `bytes` are ASCII, and above `floor`.
pub(super) fn all_ascii_above(floor: u8, bytes: &[u8]) -> bool {
    dispatch!(Level::new(), simd => all_above(simd, floor.cast_signed(), bytes))
}

#[inline(always)]
pub(super) fn all_above<S: Simd>(simd: S, floor: i8, bytes: &[u8]) -> bool {
    // Bytes above 127 are negative as signed numbers, so one minimum rules them out as well.
    let (blocks, rest) = bytes.as_chunks::<64>();
    for run in blocks.chunks(32) {
        let mut least = i8x64::splat(simd, i8::MAX);
        for block in run {
            least = least.min(u8x64::from_slice(simd, block).cast_signed());
        }
        if least.simd_le(floor).any_true() {
            return false;
        }
    }
    rest.iter().all(|byte| byte.cast_signed() > floor)
}

/// A UTF-8 sequence is one character, and so is each other byte, as in a legacy encoding.
pub(super) fn characters(bytes: &[u8]) -> u64 {
    if bytes.is_ascii() {
        return bytes.len() as u64;
    }
    bytes.len() as u64 - dispatch!(Level::new(), simd => continuations(simd, bytes))
}

/// Every LF ends a line, and so does every CR that no LF follows. Each lane counts for itself,
/// and is emptied before it can overflow.
#[inline(always)]
pub(super) fn line_ends<S: Simd>(simd: S, mut bytes: &[u8]) -> u64 {
    let lanes = S::u8s::LEN;
    let mut total = 0;
    while bytes.len() > lanes {
        let mut counts = S::i8s::splat(simd, 0);
        for _ in 0..i8::MAX {
            let Some(ahead) = bytes.get(..=lanes) else { break };
            let here = S::u8s::from_slice(simd, &ahead[..lanes]);
            let next = S::u8s::from_slice(simd, &ahead[1..]);
            // A true lane is -1, so subtracting it adds one.
            counts -=
                (here.simd_eq(b'\n') | here.simd_eq(b'\r') & !next.simd_eq(b'\n')).to_vector();
            bytes = &bytes[lanes..];
        }
        total += counts.as_slice().iter().map(|&count| count as u64).sum::<u64>();
    }
    let ends_line =
        |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
    total + (0..bytes.len()).filter(ends_line).count() as u64
}

/// The bytes 0x80 to 0xBF that continue a UTF-8 sequence.
///
/// A block of 64 bytes becomes masks of one bit for each byte, so "the next byte" is a shift.
#[inline(always)]
pub(super) fn continuations<S: Simd>(simd: S, bytes: &[u8]) -> u64 {
    let (blocks, rest) = bytes.as_chunks();
    let mut tail = [0; 64];
    tail[..rest.len()].copy_from_slice(rest);
    let (mut count, mut carried) = (0, [Carried::default(); 3]);
    for block in blocks.iter().chain([&tail]) {
        let block = u8x64::from_slice(simd, block);
        let wants_one = block.simd_ge(0xc0).to_bitmask();
        let wants_two = block.simd_ge(0xe0).to_bitmask();
        let wants_three = block.simd_ge(0xf0).to_bitmask();
        let trailing = block.simd_ge(0x80).to_bitmask() & !wants_one;
        // A continuation byte expects one byte fewer after it than the byte before it did.
        let wants_two = wants_two | trailing & carried[0].following(wants_three);
        let wants_one = wants_one | trailing & carried[1].following(wants_two);
        count += u64::from((trailing & carried[2].following(wants_one)).count_ones());
    }
    count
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

/// The total of the counts that the lanes of a vector have kept.
#[inline(always)]
pub(crate) fn sum_lanes(lanes: &[u8]) -> u64 {
    lanes.iter().map(|&lane| u32::from(lane)).sum::<u32>().into()
}
