//! A grid whose line ends were lost, so that its rows stand on its size line.

use super::Layout;
use crate::outcome::{InputErrorKind, SolveError};
use crate::text::{Line, LineEnding, Text, leading_size, lines};

const LOOKAHEAD: usize = 1 << 20;
/// Enough for a size line and the start of what follows it.
const SAMPLE: usize = 128;
/// What a line end may have turned into, besides white space.
const FORMER_LINE_ENDS: [&str; 2] = ["\\r", "\\n"];

impl Layout {
    /// Fails if the rest of `text` is one line that holds a size and the rows of that size.
    pub fn refuse_joined_rows(&self, text: &mut Text) -> Result<(), SolveError> {
        let first = lines(text.peek(SAMPLE)?).next().and_then(leading_size);
        if first.is_none_or(|(_, rest)| rest.is_empty()) {
            return Ok(());
        }
        let (place, is_cut) = (text.place(), !text.ends_within(LOOKAHEAD)?);
        let mut ahead = lines(text.peek(LOOKAHEAD)?);
        let (Some(bytes), None) = (ahead.next(), ahead.next()) else { return Ok(()) };
        let fits = |&(numbers, rows): &_| self.fits_rows(numbers, rows, is_cut) == Some(true);
        let Some((_, rows)) = leading_size(bytes).filter(fits) else { return Ok(()) };
        let message = "expected a line end after the size, found the rows on the same line: \
                       the line ends were lost";
        let line = Line { bytes, place, ending: LineEnding::EndOfFile };
        let error = line.error_at(bytes.len() - rows.len(), InputErrorKind::Malformed, message);
        Err(error.with_hint("save or paste the grid again, with each row on its own line").into())
    }

    /// Whether `rows` are the cells of such a grid, with gaps only between rows. With `is_cut`,
    /// they need only be its start.
    fn fits_rows(&self, numbers: [u64; 2], rows: &[u8], is_cut: bool) -> Option<bool> {
        let (height, width) = ((self.cells_for)(numbers[0])?, (self.cells_for)(numbers[1])?);
        let rows = String::from_utf8_lossy(rows).into_owned();
        let rows = FORMER_LINE_ENDS.iter().fold(rows, |rows, end| rows.replace(end, " "));
        let mut cells = 0_u64;
        for run in rows.split_whitespace() {
            if cells.checked_rem(width)? != 0 {
                return Some(false);
            }
            for cell in run.bytes() {
                (self.check_cell)((cells / width) as usize, (cells % width) as usize, cell).ok()?;
                cells += 1;
            }
        }
        let expected = height.checked_mul(width)?;
        Some(cells == expected || is_cut && cells < expected)
    }
}
