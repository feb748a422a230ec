//! Inputs to split: sound ones, and the ways to save and to spoil them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::solvers::tests::Cells;
use crate::solvers::tests::blinds::building;
use crate::solvers::tests::tetris::board;

/// What stands above and below an input.
pub(super) fn wrapping() -> impl Strategy<Value = (&'static str, &'static str)> {
    let above = ["", "", "\u{feff}", "\r\n \n", "# problem: any\n"];
    let below = ["", "\n", "\r\n", "\r", "\x1a", "\n\x1a", " \n\n", "\nmore"];
    let fences =
        [("```\n", "\n```"), ("\u{feff}~~~ text\r\n", "\r\n~~~~\r\n\n\x1a"), ("```\n", "")];
    prop_oneof![4 => (select(above.to_vec()), select(below.to_vec())), 1 => select(fences.to_vec())]
}

/// An edit: a position, a number of bytes to remove there, and their replacement.
pub(super) type Edit = (Index, usize, &'static [u8]);

pub(super) fn edits() -> impl Strategy<Value = Vec<Edit>> {
    const ODDITIES: &[&[u8]] = &[
        b"",
        b"\n",
        b"\r",
        b"\r\n",
        b"\n\n\n",
        b" ",
        b"\t",
        b"\xc2\xa0",
        b"\0",
        b"\x1a",
        b"\xc3\xa9",
        b".",
        b"a",
        b"a",
        b"*",
        b"#",
        b"?",
        b"\n```\n",
    ];
    prop_oneof![Just(Vec::new()), vec((any::<Index>(), 0..2usize, select(ODDITIES)), 1..4)]
}

pub(super) fn edited(mut bytes: Vec<u8>, edits: &[Edit]) -> Vec<u8> {
    for &(at, length, oddity) in edits {
        let at = at.index(bytes.len() + 1);
        bytes.splice(at..bytes.len().min(at + length), oddity.iter().copied());
    }
    bytes
}

const GAPS: &[&str] = &["\n", "\n", "\r\n", "\r", " \n", "\n\n", "\r\n  ", "\t\r\r\n ", "\u{a0}\n"];

/// A grid and the ways to spoil it.
#[derive(Clone, Debug)]
pub(super) struct Saving {
    gap: &'static str,
    /// Rows that another gap follows.
    odd_gaps: Vec<(Index, &'static str)>,
    /// Added to the first number of the size line.
    size_error: isize,
    wrapping: (&'static str, &'static str),
    edits: Vec<Edit>,
}

impl Saving {
    pub fn any() -> impl Strategy<Value = Self> {
        let odd_gaps = vec((any::<Index>(), select(GAPS)), 0..3);
        let size_error = prop_oneof![9 => Just(0), 1 => -20..20isize];
        (select(GAPS), odd_gaps, size_error, wrapping(), edits()).prop_map(
            |(gap, odd_gaps, size_error, wrapping, edits)| Self {
                gap,
                odd_gaps,
                size_error,
                wrapping,
                edits,
            },
        )
    }

    pub fn even(gap: &'static str) -> Self {
        Self { gap, odd_gaps: Vec::new(), size_error: 0, wrapping: ("", ""), edits: Vec::new() }
    }

    /// `pitch` is how many cells make one unit of the size line.
    pub fn save(&self, cells: &Cells, pitch: usize) -> Vec<u8> {
        let mut gaps = vec![self.gap; cells.len()];
        self.odd_gaps.iter().for_each(|(row, gap)| *row.get_mut(&mut gaps) = gap);
        let height = (cells.len() / pitch).saturating_add_signed(self.size_error);
        let mut bytes =
            format!("{}{height} {}", self.wrapping.0, cells[0].len() / pitch).into_bytes();
        for (gap, row) in gaps.into_iter().zip(cells) {
            bytes.extend([gap.as_bytes(), row].concat());
        }
        edited([&bytes, self.wrapping.1.as_bytes()].concat(), &self.edits)
    }
}

pub(super) fn any_building() -> impl Strategy<Value = Cells> {
    prop_oneof![1..4usize, 4..70usize]
        .prop_flat_map(|width| vec(vec(0..5usize, width), 1..=8 + 200 / width))
        .prop_map(|floors| building(&floors))
}

pub(super) fn any_board() -> impl Strategy<Value = Cells> {
    let size = prop_oneof![
        (1..400usize, 1..12usize),
        (1..80usize, 12..70usize),
        (9..40usize, 250..270usize)
    ];
    board(size, 0..600, 7)
}

/// Upright bars, each a row lower than the one to its left, so that every edge cuts some.
pub(super) fn bars(height: usize, width: usize) -> Cells {
    let cell = |row: usize, column: usize| match row.checked_sub(column % 4) {
        Some(down) if row - down % 4 + 4 <= height => {
            b"abcdefghijklmnop"[down / 4 % 4 + column % 4 * 4]
        }
        _ => b'.',
    };
    (0..height).map(|row| (0..width).map(|column| cell(row, column)).collect()).collect()
}

pub(super) fn transposed(cells: &Cells) -> Cells {
    (0..cells[0].len()).map(|column| cells.iter().map(|row| row[column]).collect()).collect()
}
