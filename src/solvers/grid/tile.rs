//! A rectangle of a grid, as a kernel takes it, and reading one straight from a large file.

use std::ops::Range;

use fearless_simd::Level;

use super::spacing::Spacing;
use super::{FILLER, SLACK};
use crate::solvers::split::{CACHE_LINE, LargeFile};

/// How many columns a kernel may look to each side of a cell.
const SIDE: usize = 2;

/// The cells that a kernel is to count, among others that it may look at.
///
/// The cell at `(row, column)` is `cells[start + row * stride + column]`. Beside the grid there is
/// filler. Below the rows that the kernel may look at, one more row and [`SLACK`] can be loaded.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'c> {
    pub cells: &'c [u8],
    pub start: usize,
    pub stride: usize,
    pub height: usize,
    pub width: usize,
    /// The grid goes on to the left or to the right.
    pub is_partial: bool,
}

impl Tile<'_> {
    /// A copy of some columns of a tile that is not partial, with `reach` rows above and below.
    pub fn copy_part<'b>(
        &self,
        columns: Range<usize>,
        reach: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Tile<'b> {
        let (left, right) =
            (columns.start.saturating_sub(SIDE), self.width.min(columns.end + SIDE));
        let stride = right - left + 1;
        buffer.clear();
        buffer.resize(CACHE_LINE, FILLER);
        let rows = self.cells[self.start - reach * self.stride..].chunks(self.stride);
        for row in rows.take(self.height + 2 * reach) {
            buffer.extend(&row[left..right]);
            buffer.push(FILLER);
        }
        buffer.resize(buffer.len() + stride + SLACK, FILLER);
        let start = CACHE_LINE + reach * stride + columns.start - left;
        Tile { cells: buffer, start, stride, width: columns.len(), is_partial: true, ..*self }
    }
}

/// Reads tiles of one grid.
pub(super) struct TileReader<'r> {
    pub level: Level,
    pub file: &'r LargeFile<'r>,
    pub spacing: &'r Spacing,
    /// How many rows the kernel looks above and below a cell.
    pub reach: usize,
}

impl TileReader<'_> {
    /// Reads a tile. Returns `None` if the rows are not where [`Spacing`] expects them.
    pub fn read<'b>(
        &self,
        rows: Range<i64>,
        columns: Range<usize>,
        buffer: &'b mut Vec<u8>,
    ) -> Option<Tile<'b>> {
        let Self { level, file, spacing, reach } = *self;
        let is_partial = columns.len() < spacing.width;
        let has_gap = columns.end + SIDE >= spacing.width;
        let left = columns.start.saturating_sub(SIDE);
        let length = if has_gap { spacing.stride() } else { columns.end + SIDE } - left;
        // After a part of a row comes filler, enough to keep the next part aligned as in the file.
        let stride = match is_partial {
            true => length + CACHE_LINE + (spacing.stride() - length) % CACHE_LINE,
            false => length,
        };
        let height = (rows.end - rows.start) as usize;
        let offset = spacing.offset(rows.start - reach as i64)? + left as u64;

        let size = (height + 2 * reach) * stride;
        let room = 2 * CACHE_LINE + size + stride + SLACK;
        if buffer.len() < room {
            *buffer = vec![0; room];
        }
        let first = CACHE_LINE + file.aligned_index(buffer, offset);
        buffer[..first].fill(FILLER);
        buffer[first + size..][..SLACK].fill(FILLER);
        let cells = &mut buffer[first..][..size];
        if is_partial {
            for (row, offset) in
                cells.chunks_exact_mut(stride).zip((offset..).step_by(spacing.stride()))
            {
                let (part, after) = row.split_at_mut(length);
                file.read_at(offset, part)?;
                after.fill(FILLER);
                (!has_gap || spacing.fill_last_gap(part)).then_some(())?;
            }
        } else {
            file.read_at(offset, cells)?;
            spacing.fill_gaps(level, cells).then_some(())?;
        }
        let start = first + reach * stride + columns.start - left;
        Some(Tile { cells: buffer, start, stride, height, width: columns.len(), is_partial })
    }
}
