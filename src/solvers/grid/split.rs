//! A large grid in tiles.
//!
//! A *strip* is some whole bands, so that the sequential reader goes on with the very band that it
//! would have come to by itself. A strip is one tile, or several side by side if it is wide.

use fearless_simd::Level;

use super::spacing::Spacing;
use super::tile::TileReader;
use super::{Grid, Tile};
use crate::outcome::SolveError;
use crate::solvers::{PITCH, add};

/// A strip is this many times as tall as a kernel's reach, so that few rows are read twice.
const LEAST_HEIGHT_IN_REACHES: usize = if cfg!(test) { 1 } else { 16 };

/// How a solver goes down its grid.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The rows that are read for each band.
    pub step: usize,
    /// The rows that are kept from the band before.
    pub kept: usize,
    /// How many of those have not been counted yet.
    pub uncounted: usize,
    /// How many rows the kernel looks above and below a cell.
    pub reach: usize,
}

impl Grid<'_, '_> {
    /// Reads the next band. In a large file it first passes over all the bands that `count`
    /// accepts as tiles, and returns their counts.
    pub fn next_band<S: Default, const N: usize>(
        &mut self,
        level: Level,
        pace: Pace,
        count: impl Fn(&mut S, Tile) -> Option<[u64; N]> + Sync,
    ) -> Result<[u64; N], SolveError> {
        self.band.keep_last(pace.kept);
        let mut counts = [0; N];
        if self.file.is_some() && self.rows_read >= self.next_split {
            counts = self.skip_strips(level, pace, count)?;
            // The rows may be evenly spaced again further on. Doubling the pause keeps the tries
            // few.
            self.pause = self.pause.saturating_mul(2).max(pace.step as u64);
            self.next_split = self.rows_read.saturating_add(self.pause);
        }
        self.read_rows(pace.step)?;
        Ok(counts)
    }

    fn skip_strips<S: Default, const N: usize>(
        &mut self,
        level: Level,
        Pace { step, kept, uncounted, reach }: Pace,
        count: impl Fn(&mut S, Tile) -> Option<[u64; N]> + Sync,
    ) -> Result<[u64; N], SolveError> {
        let width = self.band.width();
        let (Some(file), Some(spacing)) = (self.file, &Spacing::ahead(self.text, width)?) else {
            return Ok([0; N]);
        };
        // The last band and the end of the file are left to the sequential reader.
        let end = file.length.saturating_sub(self.text.tail_length());
        let in_file =
            end.saturating_sub(spacing.offset(0).unwrap_or(end)) / spacing.stride() as u64;
        let rows = in_file.min((self.height - self.rows_read).saturating_sub(1));
        let rows = rows - rows % step as u64;

        let height = (file.slice_bytes / spacing.stride()).max(LEAST_HEIGHT_IN_REACHES * reach);
        let height = height.max(1).next_multiple_of(step);
        let across = (height * width / (2 * file.slice_bytes)) + 1;
        // A multiple of the pitch, so that no window is cut in two.
        let columns = width.div_ceil(across).next_multiple_of(PITCH);
        let across = width.div_ceil(columns) as u64;

        let reader = TileReader { level, file, spacing, reach };
        let solve = |(buffer, state): &mut (Vec<u8>, S), index: u64| {
            let (top, left) = (index / across * height as u64, (index % across) as usize * columns);
            let (bottom, right) = (rows.min(top + height as u64), width.min(left + columns));
            let [first, end] = [top, bottom].map(|row| row as i64 - uncounted as i64);
            let counts = count(state, reader.read(first..end, left..right, buffer)?)?;
            Some((counts, (right == width).then_some(bottom)))
        };
        let (mut sum, mut counts, mut skipped) = ([0; N], [0; N], 0);
        file.solve_slices(rows.div_ceil(height as u64) * across, solve, |(more, strip_end)| {
            sum = add(sum, more);
            if let Some(bottom) = strip_end {
                (counts, skipped) = (sum, bottom);
            }
        });

        // The rows that the band keeps are read again.
        let first_kept = spacing.line_start(skipped as i64 - kept as i64);
        let Some((offset, place)) = first_kept.filter(|_| skipped >= kept as u64) else {
            return Ok([0; N]);
        };
        file.skip_to(self.text, offset, place)?;
        self.rows_read += skipped - kept as u64;
        self.band.keep_last(0);
        self.read_rows(kept)?;
        Ok(counts)
    }
}
