//! Some rows of a grid in one flat piece, the same however the file was saved.

use std::iter;

use crate::outcome::Place;
use crate::text::{Ending, Line, lines};

/// What stands between rows and around them. To Tetris it is an empty cell.
pub(crate) const FILLER: u8 = b'.';
/// Filler after the last row, so that a kernel can load whole vectors at any cell.
const SLACK: usize = 128;

/// The cell at `(row, column)` is `cells()[row * stride() + column]`.
pub(crate) struct Band {
    width: usize,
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

    /// A row as the line that it was read from.
    pub fn line(&self, row: usize) -> Line<'_> {
        let bytes = lines(&self.cells[row * self.stride()..][..self.width]).next();
        Line { bytes: bytes.unwrap_or_default(), place: self.places[row], ending: Ending::LineEnd }
    }

    /// Forgets all but the last `count` rows.
    pub fn keep_last(&mut self, count: usize) {
        let dropped = self.height() - count;
        self.cells.drain(..dropped * self.stride());
        self.places.drain(..dropped);
    }

    /// Puts `count` rows of filler before the row numbered `row`.
    pub fn insert_empty_rows(&mut self, row: usize, count: usize) {
        let (start, length, end) = (row * self.stride(), count * self.stride(), self.cells.len());
        self.cells.resize(end + length, FILLER);
        self.cells.copy_within(start..end, start + length);
        self.cells[start..start + length].fill(FILLER);
        self.places.splice(row..row, iter::repeat_n(Place { line: 0, column: 0 }, count));
    }

    /// Takes the slack away, so that rows can be pushed.
    pub(super) fn reopen(&mut self) {
        self.cells.truncate(self.height() * self.stride());
    }

    /// Makes room in one step, which spares small grids a chain of reallocations.
    pub(super) fn reserve(&mut self, rows: usize) {
        self.cells.reserve(rows * self.stride() + SLACK);
        self.places.reserve(rows);
    }

    #[inline]
    pub(super) fn push(&mut self, row: &[u8], place: Place) {
        self.cells.extend_from_slice(row);
        self.cells.push(FILLER);
        self.places.push(place);
    }

    pub(super) fn close(&mut self) {
        self.cells.extend_from_slice(&[FILLER; SLACK]);
    }
}
