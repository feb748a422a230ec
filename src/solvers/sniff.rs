//! Guessing the problem from the content alone.

use super::{blinds, tetris};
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
    /// One line within the lookahead. [`Text::require_one_line`] checks the rest.
    OneLine,
    /// Two numbers and nothing after them: perhaps a grid that was cut off.
    SizeLineOnly,
    Other,
}

/// Fails if the start of the text holds a NUL.
pub(crate) fn refuse_binary(text: &mut Text) -> Result<(), SolveError> {
    text.refuse_binary(LOOKAHEAD)
}

/// Consumes nothing that the matching solver needs.
pub(crate) fn sniff(text: &mut Text) -> Result<Content, SolveError> {
    refuse_binary(text)?;
    tetris::LAYOUT.refuse_joined_rows(text)?;
    blinds::LAYOUT.refuse_joined_rows(text)?;
    let mut ahead = lines(text.peek(LOOKAHEAD)?);
    match (ahead.next(), ahead.next()) {
        (None, _) => return Ok(Content::Other),
        (Some(only), None) if !is_size_line(only) => return Ok(Content::OneLine),
        _ => drop(ahead),
    }
    // Only a grid is still possible, so titles and blanks can be consumed.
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
