//! Reading a grid band by band, and checking it against its size line.
//!
//! How many rows make a band depends on the size line alone. So of several errors the same one is
//! met first, whatever the line ends, the encoding or the reader.

mod band;
mod joined;
mod layout;
mod spacing;
mod split;
mod tile;

use memchr::memchr;

pub(crate) use self::band::Band;
pub(crate) use self::layout::Layout;
pub(crate) use self::split::Pace;
pub(crate) use self::tile::Tile;
use super::LargeFile;
use crate::outcome::{InputError, InputErrorKind, SolveError};
use crate::text::{Text, is_size_line, quote};

/// What stands between rows and around them. To Tetris it is an empty cell.
pub(crate) const FILLER: u8 = b'.';
/// Room after the last row, so that a kernel can load whole vectors at any cell.
const SLACK: usize = 128;

/// A grid being read: the current band of rows, and how many rows remain.
pub(crate) struct Grid<'t, 'a> {
    pub band: Band,
    text: &'t mut Text<'a>,
    layout: &'static Layout,
    numbers: [u64; 2],
    height: u64,
    rows_read: u64,
    /// What `text` reads, if parts of it can be solved on other threads.
    file: Option<&'t LargeFile<'t>>,
    /// The value of `rows_read` at which to try splitting next, and the rows since the last try.
    next_split: u64,
    pause: u64,
}

impl<'t, 'a> Grid<'t, 'a> {
    /// Reads the size line. No memory is allocated for rows until one has been read.
    pub fn open(
        text: &'t mut Text<'a>,
        file: Option<&'t LargeFile<'t>>,
        layout: &'static Layout,
    ) -> Result<Self, SolveError> {
        if !text.has_read_size_line() {
            layout.refuse_joined_rows(text)?;
        }
        let size = text.size_line()?;
        let (height, width) = layout.measure(&size)?;
        let band = Band::new(width);
        Ok(Self {
            band,
            text,
            layout,
            numbers: size.numbers,
            height,
            rows_read: 0,
            file,
            next_split: 0,
            pause: 0,
        })
    }

    pub fn is_read(&self) -> bool {
        self.rows_read == self.height
    }

    /// Adds `count` rows to the band, or as many as are left. Their cells are not checked.
    pub fn read_rows(&mut self, count: usize) -> Result<(), SolveError> {
        let end = self.height.min(self.rows_read.saturating_add(count as u64));
        while self.rows_read < end {
            // The first row takes the slow path, which checks the width before allocating.
            if self.rows_read > 0 {
                let wanted = (end - self.rows_read) as usize;
                self.rows_read += self.band.take_rows(self.text, wanted) as u64;
            }
            if self.rows_read < end {
                self.read_row()?;
            }
        }
        Ok(())
    }

    /// Fails at the band's first character that does not belong, or its first short row.
    pub fn check_cells(&self) -> Result<(), SolveError> {
        (0..self.band.height())
            .try_for_each(|row| self.layout.check_row(row, self.band.line(row), self.band.width()))
    }

    /// Fails if anything but blanks follows the last row.
    pub fn finish(self) -> Result<(), SolveError> {
        let Some(line) = self.text.next_line()? else { return self.text.check_end() };
        if let Some(offset) = memchr(0, line.bytes) {
            return Err(line.binary(offset).into());
        }
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || b" \t".contains(byte);
        let (likeness, hint) = if is_size_line(line.bytes) {
            (", which looks like the size line of another grid", "a file holds one grid")
        } else if line.bytes.iter().all(is_numeric) {
            (", which looks like a pasted answer", "keep the answer in a file of its own")
        } else if line.bytes.len() == self.band.width() {
            (", which looks like a surplus row", "remove it, or correct the size line")
        } else {
            ("", "titles and comments belong above the size line")
        };
        let (rows, found) = (counted(self.height, "row"), quote(line.bytes));
        let message = format!("expected the end of the file after {rows}, found {found}{likeness}");
        Err(line.error_at(0, InputErrorKind::Malformed, message).with_hint(hint).into())
    }

    /// Reads one row by the slow path, which handles any row that [`Text::take_rows`] leaves.
    fn read_row(&mut self) -> Result<(), SolveError> {
        let (row, width) = (self.band.height(), self.band.width());
        let (stop, length) = match self.text.next_line() {
            Ok(Some(line)) if line.bytes.len() == width => {
                self.band.push(line);
                self.rows_read += 1;
                return Ok(());
            }
            Ok(Some(line)) => (self.layout.wrong_length(row, line, width).into(), line.bytes.len()),
            Ok(None) => (self.missing_row().into(), 0),
            Err(error) => (error, 0),
        };
        // An earlier error is reported first. It may be a short row that shifted the later ones.
        self.check_cells()?;
        match stop {
            SolveError::Input(error) if self.fits_swapped(length)? => Err(self.swapped(*error)),
            other => Err(other),
        }
    }

    fn missing_row(&self) -> InputError {
        let (rows, found) = (counted(self.height, "row"), self.rows_read);
        let message = format!("expected {rows}, found the end of the file after {found}");
        let error = InputError::new(InputErrorKind::Truncated, message)
            .with_hint("the file was cut short, or its size line is wrong");
        InputError { place: Some(self.text.place()), ..error }
    }

    /// Reads on after a first row of `length`, to see if the size line is just the wrong way round.
    fn fits_swapped(&mut self, length: usize) -> Result<bool, SolveError> {
        if self.rows_read > 0 || length as u64 != self.height {
            return Ok(false);
        }
        for _ in 1..self.band.width() {
            if self.text.next_line()?.is_none_or(|line| line.bytes.len() != length) {
                return Ok(false);
            }
        }
        Ok(self.text.next_line()?.is_none_or(|line| line.bytes[0].is_ascii_digit()))
    }

    fn swapped(&self, mut error: InputError) -> SolveError {
        let ([first, second], [down, across]) = (self.numbers, self.layout.units);
        error.kind = InputErrorKind::Malformed;
        error.message += "; the grid would fit with the two numbers of the size line swapped";
        error.with_hint(format!("{down} come first, then {across}: `{second} {first}`")).into()
    }
}

/// `1 row`, `2 rows`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The internal error for a band that the kernel rejects and the scalar code accepts.
pub(super) fn kernel_mismatch() -> SolveError {
    InputError::new(InputErrorKind::Internal, "the grid was refused, but no error in it was found")
        .into()
}
