//! Some rows of a grid in one flat piece, the same however the file was saved.

use std::iter;
use std::ops::Range;

use super::{FILLER, SLACK, Tile};
use crate::outcome::Place;
use crate::text::{Line, LineEnding, Text, lines};

/// Consecutive rows of a grid. The cell at `(row, column)` is `cells()[row * stride() + column]`.
pub(crate) struct Band {
    width: usize,
    /// The buffer never shrinks, so each filler is written once. Stale rows may follow the last
    /// row.
    cells: Vec<u8>,
    /// Where each row starts in the file.
    places: Vec<Place>,
}

impl Band {
    pub(super) fn new(width: usize) -> Self {
        Self { width, cells: Vec::new(), places: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.places.len()
    }

    /// One more than the width: a filler keeps the end of a row from touching the next row.
    pub fn stride(&self) -> usize {
        self.width + 1
    }

    pub fn cells(&self) -> &[u8] {
        &self.cells
    }

    pub fn tile(&self, rows: Range<usize>) -> Tile<'_> {
        let (cells, stride, width) = (self.cells(), self.stride(), self.width);
        Tile {
            cells,
            start: rows.start * stride,
            stride,
            height: rows.len(),
            width,
            is_partial: false,
        }
    }

    /// A row as the line that it was read from.
    pub fn line(&self, row: usize) -> Line<'_> {
        let bytes = lines(&self.cells[row * self.stride()..][..self.width]).next();
        Line {
            bytes: bytes.unwrap_or_default(),
            place: self.places[row],
            ending: LineEnding::LineEnd,
        }
    }

    /// Forgets all but the last `count` rows.
    pub(super) fn keep_last(&mut self, count: usize) {
        let (dropped, stride) = (self.height() - count, self.stride());
        self.cells.copy_within(dropped * stride..(dropped + count) * stride, 0);
        self.places.drain(..dropped);
    }

    /// Puts `count` rows of filler before the row numbered `row`.
    pub fn insert_empty_rows(&mut self, row: usize, count: usize) {
        self.make_room(count);
        let [start, length, end] = [row, count, self.height()].map(|rows| rows * self.stride());
        self.cells.copy_within(start..end, start + length);
        self.cells[start..start + length].fill(FILLER);
        self.places.splice(row..row, iter::repeat_n(Place { line: 0, column: 0 }, count));
    }

    pub(super) fn push(&mut self, line: Line) {
        self.make_room(1)[..line.bytes.len()].copy_from_slice(line.bytes);
        self.places.push(line.place);
    }

    /// Pushes up to `limit` rows by the fast path, and returns how many.
    pub(super) fn take_rows(&mut self, text: &mut Text, limit: usize) -> usize {
        let (width, stride, first) = (self.width, self.stride(), text.place().line);
        let slots = self.make_room(limit).chunks_exact_mut(stride).map(|slot| &mut slot[..width]);
        let taken = text.take_rows(slots);
        // The fast path starts at the start of a line, and takes no indented row.
        self.places.extend((first..first + taken as u64).map(|line| Place { line, column: 1 }));
        taken
    }

    /// The cells of the next `rows` rows.
    fn make_room(&mut self, rows: usize) -> &mut [u8] {
        let (start, end) = (self.height() * self.stride(), (self.height() + rows) * self.stride());
        if self.cells.len() < end + SLACK {
            self.cells.resize(end + SLACK, FILLER);
        }
        &mut self.cells[start..end]
    }
}
