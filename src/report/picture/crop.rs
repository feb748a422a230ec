//! Cutting the part worth showing out of a grid of any size.

use std::io::{Read, Seek};
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use crate::engine::{Catalogue, Problem};
use crate::outcome::{Place, SolveError};
use crate::solvers::Layout;
use crate::text::{Line, LineEnding, Text};

/// The hidden cells kept on each side. A figure spans at most four cells, so one that the edge
/// cuts can still be identified.
const MARGIN: usize = 4;
/// Stands for any character that is not ASCII.
const FOREIGN: u8 = 0xff;

/// A row and a column of the whole grid, from 0.
pub(super) type Position = (usize, usize);

/// The most cells that a picture of a grid may show.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub rows: usize,
    pub columns: usize,
}

/// The visible part of a grid, with a margin of hidden cells.
pub(super) struct Crop {
    /// The size according to the size line. An invalid file may hold more or less.
    pub height: usize,
    pub width: usize,
    /// The part in sight. It may reach past the end of the file, or of a line.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub error: Option<Position>,
    /// The part in sight with its margin.
    strips: Vec<Strip>,
}

/// An input that can be read again just as its solver read it.
pub(super) struct SolvedInput<'a, R> {
    pub reader: R,
    pub catalogue: &'a Catalogue,
    pub problem: &'a Arc<Problem>,
}

impl<R: Read + Seek> SolvedInput<'_, R> {
    fn text(&mut self) -> Result<Text<'_>, SolveError> {
        self.reader.rewind()?;
        self.catalogue.reopen(self.problem, &mut self.reader)
    }
}

/// A piece of one line.
struct Strip {
    line: u64,
    cells: Vec<u8>,
}

impl Crop {
    /// Takes the cells around the error, or else the top left corner. The edges fall on
    /// multiples of `pitch`, so that no window of a building is cut.
    pub fn read(
        mut input: SolvedInput<impl Read + Seek>,
        layout: &Layout,
        pitch: usize,
        room: Room,
        error: Option<Place>,
    ) -> Result<Self, SolveError> {
        let error = match error {
            Some(place) => Some(locate(input.text()?, place)?),
            None => None,
        };
        let mut text = input.text()?;
        let (height, width) = layout.measure(&text.size_line()?)?;
        let height = usize::try_from(height).unwrap_or(usize::MAX);
        let (row, column) = error.unwrap_or_default();
        let rows = span_around(row, height, room.rows, pitch);
        let columns = span_around(column, width, room.columns, pitch);

        let (kept_rows, kept_columns) = (with_margin(&rows), with_margin(&columns));
        let mut strips = Vec::new();
        read_lines(text, |row, line| {
            if kept_rows.contains(&row) {
                let cells = characters(line.bytes).take(kept_columns.end).skip(kept_columns.start);
                strips.push(Strip { line: line.place.line, cells: cells.collect() });
            }
            row + 1 < kept_rows.end
        })?;
        Ok(Self { height, width, rows, columns, error, strips })
    }

    /// The character there, if the file has one and it was kept.
    pub fn cell(&self, (row, column): Position) -> Option<u8> {
        let offset = column.checked_sub(with_margin(&self.columns).start)?;
        self.strip(row)?.cells.get(offset).copied()
    }

    /// The line of the file that holds a row.
    pub fn line(&self, row: usize) -> Option<u64> {
        self.strip(row).map(|strip| strip.line)
    }

    /// Whether the file holds anything that is out of sight.
    pub fn hides_something(&self) -> bool {
        self.rows.start > 0
            || self.columns.start > 0
            || self.line(self.rows.end).is_some()
            || self.rows.clone().any(|row| self.cell((row, self.columns.end)).is_some())
    }

    fn strip(&self, row: usize) -> Option<&Strip> {
        self.strips.get(row.checked_sub(with_margin(&self.rows).start)?)
    }
}

/// Converts a place in the file to a position in the grid. That takes a pass of its own, because of
/// titles, blank lines and indents.
fn locate(text: Text, error: Place) -> Result<Position, SolveError> {
    let mut position = (0, 0);
    read_lines(text, |row, Line { place, bytes, .. }| {
        // The end of a file may lie past blanks that are no part of the row.
        let column = bytes.len().min(error.column.saturating_sub(place.column) as usize);
        position = if place.line == error.line { (row, column) } else { (row + 1, 0) };
        place.line < error.line
    })?;
    Ok(position)
}

/// Hands over the lines below the size line with their row numbers, while `wants_more` says so.
fn read_lines(
    mut text: Text,
    mut wants_more: impl FnMut(usize, Line) -> bool,
) -> Result<(), SolveError> {
    text.size_line()?;
    for row in 0.. {
        let Some(line) = text.next_line()?.filter(|&line| wants_more(row, line)) else { break };
        if line.ending == LineEnding::Cut {
            text.skip_rest_of_line()?;
        }
    }
    Ok(())
}

/// About `room` of `extent` cells, with `focus` near their middle. The focus may lie past them.
fn span_around(focus: usize, extent: usize, room: usize, pitch: usize) -> Range<usize> {
    // With fewer than two steps, rounding could put the focus out of sight.
    let length = (room.saturating_sub(1) / pitch).max(2) * pitch + 1;
    let centred = focus.saturating_sub(length / 2) / pitch;
    let at_the_end = extent.max(focus + 1).saturating_sub(length).div_ceil(pitch);
    let start = centred.min(at_the_end) * pitch;
    start..start + length
}

fn with_margin(span: &Range<usize>) -> Range<usize> {
    span.start.saturating_sub(MARGIN)..span.end + MARGIN
}

/// One byte for each character, as columns are counted.
fn characters(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|c| if c.is_ascii() { c as u8 } else { FOREIGN });
        valid.chain(iter::repeat_n(FOREIGN, chunk.invalid().len()))
    })
}
