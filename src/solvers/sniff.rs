//! Telling the problem from the content alone.

use super::tetris;
use crate::outcome::SolveError;
use crate::text::{Text, is_size_line, lines};

/// How far a second line or a NUL is looked for.
const LOOKAHEAD: usize = 1 << 20;
/// How much of the first row is looked at.
const ROW_SAMPLE: usize = 4096;

/// What a text looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Blinds,
    Tetris,
    /// As far as was looked. [`Text::require_one_line`] holds the rest to it.
    OneLine,
    /// Two numbers and nothing after them: perhaps a grid that was cut off.
    SizeLineOnly,
    Other,
}

/// Leaves `text` fit for the solver that its content calls for.
pub(crate) fn sniff(text: &mut Text) -> Result<Content, SolveError> {
    text.refuse_binary(LOOKAHEAD)?;
    let mut ahead = lines(text.peek(LOOKAHEAD)?);
    match (ahead.next(), ahead.next()) {
        (None, _) => return Ok(Content::Other),
        (Some(only), None) if !is_size_line(only) => return Ok(Content::OneLine),
        _ => drop(ahead),
    }
    // It is a grid or nothing now, so titles and blanks may be read for good, however long.
    match text.size_line() {
        Ok(_) => {}
        Err(SolveError::Input(_)) => return Ok(Content::Other),
        Err(error) => return Err(error),
    }
    Ok(match lines(text.peek(ROW_SAMPLE)?).next() {
        None => Content::SizeLineOnly,
        Some(row) if row.iter().all(|&cell| cell == b'#') => Content::Blinds,
        Some(row) if row.iter().all(|&cell| tetris::is_cell(cell)) => Content::Tetris,
        Some(_) => Content::Other,
    })
}
