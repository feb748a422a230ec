//! Checking and counting figures without following any of them.
//!
//! Plainly: flood each figure and compare it with the shapes. But what a figure is can be told
//! from each cell's near surroundings. Call two cells *joined* if they have one colour and share a
//! side, and a cell *inner* if it is joined to two or more. The cells of a T are one inner cell
//! with three ends; those of an O are four inner cells in a square; every other shape is a chain
//! of end, inner, inner, end. So all figures are shapes exactly when, for every filled cell:
//!
//! 1. it has at most three joins;
//! 2. if it has three it is joined to no inner cell, and if it has fewer, to some;
//! 3. if it is joined to two inner cells, it lies in a square of its colour;
//! 4. it meets its colour at a corner only where a third cell joins the two.
//!
//! Nothing else passes: a cell with three joins is closed off by three ends; a square can have no
//! further join, by 2; and any other inner cell has one end and one inner cell of the same kind.
//! A chain is then counted at its middle join, and named by which way its two ends turn.
//!
//! Each of these facts is one bit for each cell of the flat band. "The cell below" is a shift by
//! the stride, so the work for a cell is the same on narrow boards and wide ones.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::{EMPTY, Shape, Tile};

/// How many rows above and below a cell bear on it.
pub(super) const REACH: usize = 2;
/// Spare words at both ends of a plane: enough for the widest vector and a shift.
const PADDING: usize = 10;

/// Planes that are reused from tile to tile.
#[derive(Default)]
pub(super) struct Kernel {
    words: Vec<u64>,
}

/// Bit `i` of word `PADDING + w` describes cell `64 * w + i + 1`: the first cell, which is never
/// judged, is left out so that every cell has one to its left.
struct Planes<'k> {
    /// Filled, and among the cells that are being judged.
    judged: &'k mut [u64],
    joined_right: &'k mut [u64],
    joined_down: &'k mut [u64],
    /// Breaks rule 4 with a cell in the next row.
    loose_corner: &'k mut [u64],
    inner: &'k mut [u64],
}

impl Kernel {
    /// Counts, by shape, the figures that have their middle in `tile`. Gives `None` if a cell
    /// breaks a rule, or if one within reach is no letter and not empty.
    pub fn count_figures(&mut self, level: Level, tile: Tile) -> Option<[u64; 7]> {
        let stride = tile.stride;
        let cells = tile.start - 1..tile.start - 1 + (tile.height - 1) * stride + tile.width;
        let length = (cells.end + REACH * stride).div_ceil(64) + 2 * PADDING;
        // Bits left from the last tile do no harm: all that a judged cell looks at is written anew.
        if self.words.len() < 5 * length {
            self.words = vec![0; 5 * length];
        }
        let mut planes = self.words.chunks_exact_mut(length);
        let [judged, joined_right, joined_down, loose_corner, inner] =
            [(); 5].map(|()| planes.next().unwrap_or_default());
        let mut planes = Planes { judged, joined_right, joined_down, loose_corner, inner };

        let words = |reach: usize| {
            (cells.start - reach).saturating_sub(1) / 64..(cells.end + reach + 1).div_ceil(64)
        };
        let mut counts = [0; 7];
        let is_sound = dispatch!(level, simd => {
            let all_belong = planes.find_joins(simd, tile, words(REACH * stride));
            planes.judge_only(tile, cells.clone());
            planes.find_inner(simd, stride, words(stride));
            all_belong & planes.judge(simd, stride, words(0), &mut counts)
        });
        is_sound.then_some(counts)
    }
}

impl Planes<'_> {
    /// Compares each cell with its neighbours. Returns whether all are letters or empty.
    #[inline(always)]
    fn find_joins<S: Simd>(&mut self, simd: S, tile: Tile, words: Range<usize>) -> bool {
        let (cells, stride) = (&tile.cells[64 * words.start..], tile.stride);
        // Slices of one length, so that the loop has few bounds to check.
        let [judged, joined_right, joined_down, loose_corner] = [
            &mut self.judged,
            &mut self.joined_right,
            &mut self.joined_down,
            &mut self.loose_corner,
        ]
        .map(|plane| &mut plane[PADDING + words.start..][..words.len()]);
        let rows = cells.windows(66).step_by(64).zip(cells[stride..].windows(66).step_by(64));
        let mut strays = mask8x64::splat(simd, false);
        for (word, (row, below)) in (0..words.len()).zip(rows) {
            // Masks are combined as vectors: as numbers, they compile to far slower code.
            let here = u8x64::from_slice(simd, &row[1..65]);
            let filled = !here.simd_eq(EMPTY);
            strays |= filled & !((here | 0x20) - b'a').simd_le(b'z' - b'a');

            let (left, right) = (alike(here, row), alike(here, &row[2..]));
            let down = alike(here, &below[1..]);
            let corners = alike(here, below) & !left | alike(here, &below[2..]) & !right;

            judged[word] = filled.to_bitmask();
            joined_right[word] = (filled & right).to_bitmask();
            joined_down[word] = (filled & down).to_bitmask();
            loose_corner[word] = (corners & !down).to_bitmask();
        }
        strays.all_false()
    }

    /// Leaves out all that lies around the tile, which spans `cells`.
    fn judge_only(&mut self, tile: Tile, cells: Range<usize>) {
        let words = &mut self.judged[PADDING..];
        clear(words, 0..cells.start);
        clear(words, cells.end..64 * (words.len() - 1));
        if tile.is_partial {
            for row in cells.step_by(tile.stride).skip(1) {
                clear(words, row - (tile.stride - tile.width)..row);
            }
        }
    }

    #[inline(always)]
    fn find_inner<S: Simd>(&mut self, simd: S, stride: usize, words: Range<usize>) {
        for word in words.step_by(S::u64s::LEN) {
            let at = Cursor { simd, word: PADDING + word };
            let inner = two_or_more::<S>(self.joins(at, stride as isize, 0));
            inner.store_slice(&mut self.inner[at.word..][..S::u64s::LEN]);
        }
    }

    /// Applies the four rules, and adds to `counts`.
    #[inline(always)]
    fn judge<S: Simd>(
        &self,
        simd: S,
        stride: usize,
        words: Range<usize>,
        counts: &mut [u64; 7],
    ) -> bool {
        let row = stride as isize;
        let zero = S::u64s::splat(simd, 0);
        let (mut broken, mut sums) = (zero, [zero; 7]);
        for word in words.step_by(S::u64s::LEN) {
            let at = Cursor { simd, word: PADDING + word };
            let judged = at.load(self.judged, 0);
            let [left, right, up, down] = self.joins(at, row, 0);
            // The joins of the cell to the right, and those of the cell below.
            let [_, then_right, then_up, then_down] = self.joins(at, row, 1);
            let [below_left, below_right, _, below_down] = self.joins(at, row, row);
            let [_, _, before_up, before_down] = self.joins(at, row, -1);

            let inner_left = left & at.load(self.inner, -1);
            let inner_right = right & at.load(self.inner, 1);
            let inner_up = up & at.load(self.inner, -row);
            let inner_down = down & at.load(self.inner, row);
            let any_inner = inner_left | inner_right | inner_up | inner_down;
            let two_inner = two_or_more::<S>([inner_left, inner_right, inner_up, inner_down]);
            let three_joins = left & right & (up | down) | up & down & (left | right);
            let starts_square = right & down & then_down;
            let in_square =
                starts_square | right & up & then_up | left & (up & before_up | down & before_down);

            let breaks_a_rule = left & right & up & down
                | !(three_joins ^ any_inner)
                | two_inner & !in_square
                | at.load(self.loose_corner, 0);
            broken |= judged & breaks_a_rule;

            // The middle joins, horizontal and vertical. An end has no second join, so it matches
            // none of the patterns below.
            let (flat, upright) = (inner_right, inner_down);
            let found = [
                (Shape::O, starts_square),
                (Shape::T, three_joins),
                (Shape::I, flat & left & then_right | upright & up & below_down),
                (Shape::S, flat & up & then_down | upright & right & below_left),
                (Shape::Z, flat & down & then_up | upright & left & below_right),
                (
                    Shape::L,
                    flat & (left & then_up | down & then_right)
                        | upright & (up & below_right | left & below_down),
                ),
                (
                    Shape::J,
                    flat & (left & then_down | up & then_right)
                        | upright & (up & below_left | right & below_down),
                ),
            ];
            for (shape, middles) in found {
                sums[shape as usize] += (middles & judged).count_ones();
            }
        }
        for (count, sum) in counts.iter_mut().zip(sums) {
            *count += sum.reduce_sum();
        }
        broken.reduce_max() == 0
    }

    /// Whether the cells `offset` further on are joined to the left, to the right, up and down.
    #[inline(always)]
    fn joins<S: Simd>(&self, at: Cursor<S>, row: isize, offset: isize) -> [S::u64s; 4] {
        [
            at.load(self.joined_right, offset - 1),
            at.load(self.joined_right, offset),
            at.load(self.joined_down, offset - row),
            at.load(self.joined_down, offset),
        ]
    }
}

/// The cells that one vector of words describes.
#[derive(Clone, Copy)]
struct Cursor<S> {
    simd: S,
    word: usize,
}

impl<S: Simd> Cursor<S> {
    /// What `plane` says of the cells `offset` further on.
    #[inline(always)]
    fn load(self, plane: &[u64], offset: isize) -> S::u64s {
        let lanes = S::u64s::LEN;
        let words = &plane[self.word.wrapping_add_signed(offset >> 6)..][..=lanes];
        let low = S::u64s::from_slice(self.simd, &words[..lanes]);
        let high = S::u64s::from_slice(self.simd, &words[1..]);
        let shift = (offset & 63) as u32;
        // In two steps, because a shift by 64 is not defined.
        low >> shift | high << 1 << (63 - shift)
    }
}

/// Which of `cells` equal the byte at the same place in `others`.
#[inline(always)]
fn alike<S: Simd>(cells: u8x64<S>, others: &[u8]) -> mask8x64<S> {
    cells.simd_eq(u8x64::from_slice(cells.simd, &others[..64]))
}

#[inline(always)]
fn two_or_more<S: Simd>([a, b, c, d]: [S::u64s; 4]) -> S::u64s {
    a & b | c & d | (a | b) & (c | d)
}

fn clear(words: &mut [u64], bits: Range<usize>) {
    let (first, last) = (bits.start / 64, bits.end / 64);
    let before = words[first] & !(u64::MAX << (bits.start % 64));
    let after = words[last] & u64::MAX << (bits.end % 64);
    words[first..=last].fill(0);
    words[first] |= before;
    words[last] |= after;
}
