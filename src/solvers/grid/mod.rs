//! Reading a grid band by band, and holding it to its size line.
//!
//! How many rows make a band depends on the size line alone. So of several faults the same one is
//! met first, whatever the line ends, the encoding or the reader.

mod band;

pub(crate) use self::band::{Band, FILLER};
use crate::outcome::{Failure, FailureKind, SolveError};
use crate::text::{Ending, LONGEST_ROW, Line, SizeLine, Text, is_size_line, quote};

/// How a problem lays out its grid.
pub(crate) struct Layout {
    /// What the two numbers of the size line count.
    pub units: [&'static str; 2],
    /// The rows, or the characters in a row, for a number of the size line; `None` on overflow.
    pub cells_for: fn(u64) -> Option<u64>,
    /// Takes a row of the band, a column and the byte there. The error says what was expected.
    pub check_cell: fn(usize, usize, u8) -> Result<(), &'static str>,
}

pub(crate) struct Grid<'t, 'a> {
    pub band: Band,
    text: &'t mut Text<'a>,
    layout: &'static Layout,
    numbers: [u64; 2],
    height: u64,
    rows_read: u64,
}

impl<'t, 'a> Grid<'t, 'a> {
    /// Reads the size line. Nothing is set aside for rows until one has really come.
    pub fn open(text: &'t mut Text<'a>, layout: &'static Layout) -> Result<Self, SolveError> {
        let size = text.size_line()?;
        let (height, width) = layout.measure(&size)?;
        let band = Band::new(width);
        Ok(Self { band, text, layout, numbers: size.numbers, height, rows_read: 0 })
    }

    pub fn is_read(&self) -> bool {
        self.rows_read == self.height
    }

    /// Adds `count` rows to the band, or as many as are left. Their cells are not checked.
    pub fn read_rows(&mut self, count: usize) -> Result<(), SolveError> {
        let mut wanted = (self.height - self.rows_read).min(count as u64) as usize;
        self.band.reopen();
        while wanted > 0 {
            self.read_row()?;
            self.band.reserve(wanted - 1);
            let band = &mut self.band;
            let taken =
                self.text.take_rows(band.width(), wanted - 1, |row, place| band.push(row, place));
            self.rows_read += taken as u64;
            wanted -= 1 + taken;
        }
        self.band.close();
        Ok(())
    }

    /// Fails at the band's first character that does not belong, or its first short row.
    pub fn check_cells(&self) -> Result<(), SolveError> {
        (0..self.band.height())
            .try_for_each(|row| self.layout.check_row(row, self.band.line(row), self.band.width()))
    }

    /// Fails if anything but blanks follows the last row.
    pub fn finish(self) -> Result<(), SolveError> {
        let Some(line) = self.text.next_line()? else { return Ok(()) };
        if let Some(offset) = memchr::memchr(0, line.bytes) {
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
        Err(line.fault(0, FailureKind::Malformed, message).with_hint(hint).into())
    }

    /// The careful way to read a row, for any that [`Text::take_rows`] leaves.
    fn read_row(&mut self) -> Result<(), SolveError> {
        let (row, width) = (self.band.height(), self.band.width());
        let (fault, length) = match self.text.next_line() {
            Ok(Some(line)) if line.bytes.len() == width => {
                self.band.push(line.bytes, line.place);
                self.rows_read += 1;
                return Ok(());
            }
            Ok(Some(line)) => (self.layout.misfit(row, line, width).into(), line.bytes.len()),
            Ok(None) => (self.missing_row().into(), 0),
            Err(error) => (error, 0),
        };
        // An earlier fault goes first. It may be a short row, which has put the count out.
        self.check_cells()?;
        match fault {
            SolveError::Input(failure) if self.fits_swapped(length)? => Err(self.swapped(*failure)),
            fault => Err(fault),
        }
    }

    fn missing_row(&self) -> Failure {
        let (rows, found) = (counted(self.height, "row"), self.rows_read);
        let message = format!("expected {rows}, found the end of the file after {found}");
        let failure = Failure::new(FailureKind::Truncated, message)
            .with_hint("the file was cut short, or its size line is wrong");
        Failure { place: Some(self.text.place()), ..failure }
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

    fn swapped(&self, mut failure: Failure) -> SolveError {
        let ([first, second], [down, across]) = (self.numbers, self.layout.units);
        failure.kind = FailureKind::Malformed;
        failure.message += "; the grid would fit with the two numbers of the size line swapped";
        failure.with_hint(format!("{down} come first, then {across}: `{second} {first}`")).into()
    }
}

impl Layout {
    /// The height and the width, in characters, that a size line stands for.
    pub fn measure(&self, size: &SizeLine) -> Result<(u64, usize), SolveError> {
        if let Some(which) = size.numbers.iter().position(|&number| number == 0) {
            let expected = format!("1 or more {}", self.units[which]);
            return Err(size.fault(which, FailureKind::Malformed, &expected).into());
        }
        let [height, width] = size.numbers.map(self.cells_for);
        let Some(height) = height.filter(|&height| height < u64::MAX) else {
            let expected = format!("a number of {} within the limit of 2^64 lines", self.units[0]);
            return Err(size.fault(0, FailureKind::Limit, &expected).into());
        };
        let Some(width) = width.filter(|&width| width <= LONGEST_ROW as u64) else {
            let expected = format!("a number of {} within {ROW_LIMIT}", self.units[1]);
            return Err(size.fault(1, FailureKind::Limit, &expected).into());
        };
        Ok((height, width as usize))
    }

    fn check_row(&self, row: usize, line: Line, width: usize) -> Result<(), SolveError> {
        match line.bytes.len() == width {
            true => {
                self.stray_character(row, line, width).map_or(Ok(()), |stray| Err(stray.into()))
            }
            false => Err(self.misfit(row, line, width).into()),
        }
    }

    fn stray_character(&self, row: usize, line: Line, width: usize) -> Option<Failure> {
        line.bytes.iter().take(width).enumerate().find_map(|(column, &cell)| {
            let expected = (self.check_cell)(row, column, cell).err()?;
            Some(line.unexpected(column, expected))
        })
    }

    /// The failure for a line that is not `width` bytes long.
    fn misfit(&self, row: usize, line: Line, width: usize) -> Failure {
        if let Some(stray) = self.stray_character(row, line, width) {
            return stray;
        }
        let (length, wanted) = (line.bytes.len(), counted(width as u64, "character"));
        if length > LONGEST_ROW {
            let message = format!("expected a row of {wanted}, found one past {ROW_LIMIT}");
            line.fault(width, FailureKind::Limit, message)
        } else if length > width && !line.bytes[width..].iter().all(u8::is_ascii_graphic) {
            line.unexpected(width, &format!("the end of the row after {wanted}"))
        } else if length < width && line.ending == Ending::EndOfFile {
            let message =
                format!("expected a row of {wanted}, found the end of the file after {length}");
            line.fault(length, FailureKind::Truncated, message)
        } else {
            let message = format!("expected a row of {wanted}, found one of {length}");
            line.fault(length.min(width), FailureKind::Malformed, message)
        }
    }
}

const ROW_LIMIT: &str = "the limit of 1,000,000 characters in a row";

/// `1 row`, `2 rows`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// For a kernel that objects to a band in which plain code finds nothing wrong.
pub(super) fn disagreement() -> SolveError {
    Failure::new(FailureKind::Internal, "the grid was refused, but no fault in it was found").into()
}
