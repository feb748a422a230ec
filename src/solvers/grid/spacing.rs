//! Rows that lie evenly spaced in the file, so that any row can be found without reading to it.

use fearless_simd::{Level, dispatch};

use super::FILLER;
use crate::outcome::{Place, SolveError};
use crate::text::{Text, end_of};

const LONGEST_GAP: usize = 64;
/// Rows shorter than this are too many to take one by one.
const SHORT_ROW: usize = 256;
/// About how many bytes of short rows are taken at a time.
const PATTERN_BYTES: usize = 4096;

/// Where the rows are, if all are spaced like the next two. That is a guess until each gap has
/// been through [`Spacing::fill_gaps`] and each cell through a kernel.
pub(super) struct Spacing {
    pub width: usize,
    /// From the last cell of a row to the first of the next: a line end, and any blanks around it.
    pub gap: Vec<u8>,
    /// For short rows: some whole rows with their gaps, and a NUL for each cell.
    pattern: Vec<u8>,
    /// The offset and the line of the next row's first cell.
    first: (u64, u64),
    lines_per_row: u64,
    indent: u64,
}

impl Spacing {
    /// Guesses the spacing from the next rows, without consuming them.
    pub fn ahead(text: &mut Text, width: usize) -> Result<Option<Self>, SolveError> {
        let (Some(offset), place) = (text.offset(), text.place()) else { return Ok(None) };
        Ok(Self::of(text.peek(width + 2 * LONGEST_GAP)?, width, offset, place))
    }

    fn of(bytes: &[u8], width: usize, offset: u64, place: Place) -> Option<Self> {
        let (lead, row) = split_blanks(bytes)?;
        let (gap, _) = split_blanks(row.get(width..)?)?;
        let end = end_of(gap).filter(|end| end.line > Place::START.line)?;
        let stride = width + gap.len();
        let rows = if stride < SHORT_ROW { PATTERN_BYTES / stride } else { 0 };
        Some(Self {
            width,
            gap: gap.to_vec(),
            pattern: (0..rows)
                .flat_map(|_| [&[0; SHORT_ROW][..width], gap])
                .flatten()
                .copied()
                .collect(),
            first: (offset + lead.len() as u64, place.then(end_of(lead)?).line),
            lines_per_row: end.line - Place::START.line,
            indent: end.column - Place::START.column,
        })
    }

    pub fn stride(&self) -> usize {
        self.width + self.gap.len()
    }

    /// The offset of the first cell of a row. The next row is 0, and those above it are negative.
    pub fn offset(&self, row: i64) -> Option<u64> {
        self.first.0.checked_add_signed(row * self.stride() as i64)
    }

    /// The offset and the place at which the line of a row starts.
    pub fn line_start(&self, row: i64) -> Option<(u64, Place)> {
        let line = self.first.1.checked_add_signed(row * self.lines_per_row as i64)?;
        Some((self.offset(row)?.checked_sub(self.indent)?, Place { line, column: 1 }))
    }

    /// Overwrites the gaps of whole `rows` with filler, and returns whether all were as expected.
    pub fn fill_gaps(&self, level: Level, rows: &mut [u8]) -> bool {
        if self.pattern.is_empty() {
            return rows.chunks_exact_mut(self.stride()).all(|row| self.fill_last_gap(row));
        }
        let mut runs = rows.chunks_mut(self.pattern.len());
        dispatch!(level, _simd => runs.all(#[inline(always)] |run| fill_like(&self.pattern, run)))
    }

    /// Like [`Self::fill_gaps`], for the one gap that `bytes` end with.
    pub fn fill_last_gap(&self, bytes: &mut [u8]) -> bool {
        let gap = bytes.iter_mut().rev().zip(self.gap.iter().rev());
        gap.fold(true, |fits, (byte, &expected)| {
            fits & (std::mem::replace(byte, FILLER) == expected)
        })
    }
}

/// Checks and fills the gaps that `pattern` marks. It has no branches, so that it is vectorised.
#[inline(always)]
fn fill_like(pattern: &[u8], bytes: &mut [u8]) -> bool {
    let mut wrong = 0;
    for (byte, &expected) in bytes.iter_mut().zip(pattern) {
        let in_gap = if expected == 0 { 0 } else { u8::MAX };
        wrong |= (*byte ^ expected) & in_gap;
        *byte = *byte & !in_gap | FILLER & in_gap;
    }
    wrong == 0
}

/// The blanks and line ends that `bytes` start with, if they are few and something follows.
fn split_blanks(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = bytes.iter().take(LONGEST_GAP).position(|byte| !b" \t\r\n".contains(byte))?;
    Some(bytes.split_at(length))
}
