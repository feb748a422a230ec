//! What a size line stands for, and what is wrong with a row that does not fit it.

use super::counted;
use crate::outcome::{InputError, InputErrorKind, SolveError};
use crate::text::{LONGEST_ROW, Line, LineEnding, SizeLine};

const ROW_LIMIT: &str = "the limit of 1,000,000 characters in a row";

/// How a problem lays out its grid.
pub(crate) struct Layout {
    /// What the two numbers of the size line count.
    pub units: [&'static str; 2],
    /// The rows, or the characters in a row, for a number of the size line; `None` on overflow.
    pub cells_for: fn(u64) -> Option<u64>,
    /// Takes a row of the band, a column and the byte there. The error says what was expected.
    pub check_cell: fn(usize, usize, u8) -> Result<(), &'static str>,
}

impl Layout {
    /// The height and the width, in characters, that a size line stands for.
    pub fn measure(&self, size: &SizeLine) -> Result<(u64, usize), SolveError> {
        if let Some(which) = size.numbers.iter().position(|&number| number == 0) {
            let expected = format!("1 or more {}", self.units[which]);
            return Err(size.error_at(which, InputErrorKind::Malformed, &expected).into());
        }
        let [height, width] = size.numbers.map(self.cells_for);
        let Some(height) = height.filter(|&height| height < u64::MAX) else {
            let expected = format!("a number of {} within the limit of 2^64 lines", self.units[0]);
            return Err(size.error_at(0, InputErrorKind::Limit, &expected).into());
        };
        let Some(width) = width.filter(|&width| width <= LONGEST_ROW as u64) else {
            let expected = format!("a number of {} within {ROW_LIMIT}", self.units[1]);
            return Err(size.error_at(1, InputErrorKind::Limit, &expected).into());
        };
        Ok((height, width as usize))
    }

    pub fn check_row(&self, row: usize, line: Line, width: usize) -> Result<(), SolveError> {
        match line.bytes.len() == width {
            true => {
                self.stray_character(row, line, width).map_or(Ok(()), |stray| Err(stray.into()))
            }
            false => Err(self.wrong_length(row, line, width).into()),
        }
    }

    fn stray_character(&self, row: usize, line: Line, width: usize) -> Option<InputError> {
        line.bytes.iter().take(width).enumerate().find_map(|(column, &cell)| {
            let expected = (self.check_cell)(row, column, cell).err()?;
            Some(line.unexpected(column, expected))
        })
    }

    /// The error for a line that is not `width` bytes long.
    pub fn wrong_length(&self, row: usize, line: Line, width: usize) -> InputError {
        if let Some(stray) = self.stray_character(row, line, width) {
            return stray;
        }
        let (length, wanted) = (line.bytes.len(), counted(width as u64, "character"));
        if length > LONGEST_ROW {
            let message = format!("expected a row of {wanted}, found one past {ROW_LIMIT}");
            line.error_at(width, InputErrorKind::Limit, message)
        } else if length > width && !line.bytes[width..].iter().all(u8::is_ascii_graphic) {
            line.unexpected(width, &format!("the end of the row after {wanted}"))
        } else if length < width && line.ending == LineEnding::EndOfFile {
            let message =
                format!("expected a row of {wanted}, found the end of the file after {length}");
            line.error_at(length, InputErrorKind::Truncated, message)
        } else {
            let message = format!("expected a row of {wanted}, found one of {length}");
            line.error_at(length.min(width), InputErrorKind::Malformed, message)
        }
    }
}
