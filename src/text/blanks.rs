//! Measuring a run of blanks and line ends, which may be as long as the file.
//!
//! Plainly: take one blank or line end at a time, and count it. That suits the usual short run. Of
//! a long one the end is found first, several vectors at a time, and then its lines are counted.

use fearless_simd::{Level, dispatch, prelude::*};
use memchr::{memchr_iter, memrchr2};

use super::lines::{line_end_length, strip_blank};
use super::{place, sum_lanes};
use crate::outcome::Place;

const LONG_RUN: usize = 64;
/// How many vectors are judged together.
const GROUP: usize = if cfg!(test) { 2 } else { 8 };

/// The blanks at the start of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub length: usize,
    /// Where it ends if it starts at [`Place::START`].
    pub end: Place,
    pub spaces: u64,
    /// The spaces after its last line end.
    pub indent: u64,
}

/// Whether a run takes in line ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    OneLine,
    ManyLines,
}

impl Run {
    /// Measures the run at the start of `bytes`, which must not split a CRLF or a character.
    #[inline]
    pub fn of(bytes: &[u8], reach: Reach) -> Self {
        match Self::plainly(bytes, reach, LONG_RUN) {
            run if run.length < LONG_RUN => run,
            _ => Self::by_vectors(Level::new(), bytes, reach),
        }
    }

    /// Stops early once the run is `enough` bytes long.
    #[inline]
    pub fn plainly(bytes: &[u8], reach: Reach, enough: usize) -> Self {
        let mut run = Self { length: 0, end: Place::START, spaces: 0, indent: 0 };
        while run.length < enough {
            let rest = &bytes[run.length..];
            if let Some(after) = strip_blank(rest) {
                run.length += rest.len() - after.len();
                run.end.column += 1;
                run.spaces += u64::from(rest[0] == b' ');
                run.indent += u64::from(rest[0] == b' ');
            } else if let (Some(length), Reach::ManyLines) = (line_end_length(rest), reach) {
                run.length += length;
                (run.end, run.indent) = (run.end.next_line(), 0);
            } else {
                break;
            }
        }
        run
    }

    pub fn by_vectors(level: Level, bytes: &[u8], reach: Reach) -> Self {
        let (most, spaces) = dispatch!(level, simd => blank_groups(simd, bytes, reach));
        let rest = Self::plainly(&bytes[most..], reach, usize::MAX);
        let (run, spaces) = (&bytes[..most + rest.length], spaces + rest.spaces);
        let (end, indent) = match memrchr2(b'\n', b'\r', run) {
            Some(last) => {
                (place::after(Place::START, run), memchr_iter(b' ', &run[last..]).count() as u64)
            }
            None => (Place::START.right(place::characters(run)), spaces),
        };
        Self { length: run.len(), end, spaces, indent }
    }
}

/// The length of the whole groups at the start of `bytes` that are all blank, and their spaces.
///
/// `a ^ b` is zero where they are equal, so the least of several is zero where any pair is equal.
/// That is faster than combining the masks of comparisons.
#[inline(always)]
fn blank_groups<S: Simd>(simd: S, bytes: &[u8], reach: Reach) -> (usize, u64) {
    let (lanes, zero) = (S::u8s::LEN, S::u8s::splat(simd, 0));
    let line_ends = if reach == Reach::ManyLines { *b"\n\r" } else { *b"  " };
    let (mut length, mut spaces) = (0, 0);
    while let Some(group) = bytes.get(length..=length + GROUP * lanes) {
        let (mut wrong, mut others) = (zero, zero);
        for start in (0..GROUP).map(|vector| vector * lanes) {
            let here = S::u8s::from_slice(simd, &group[start..][..lanes]);
            let next = S::u8s::from_slice(simd, &group[start + 1..][..lanes]);
            let blank = (here ^ b' ').min(here ^ b'\t');
            let no_break = (here ^ 0xa0).min((here ^ 0xc2) | (next ^ 0xa0));
            wrong |= blank.min(no_break).min((here ^ line_ends[0]).min(here ^ line_ends[1]));
            others += (here ^ b' ').min(zero + 1);
        }
        if !wrong.simd_eq(0).all_true() {
            break;
        }
        length += GROUP * lanes;
        spaces += (GROUP * lanes) as u64 - sum_lanes(others.as_slice());
    }
    (length, spaces)
}
