//! The header that may come before the input.

use super::lines::{trim, trim_start};
use super::place::characters;
use super::{Text, lines};
use crate::outcome::{Place, SolveError};

const LOOKAHEAD: usize = 4096;
const LONGEST_NAME: usize = 100;

/// A first line that reads `# problem: NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// As written, cut if very long, and not yet escaped.
    pub name: String,
    /// Where the name starts.
    pub place: Place,
}

impl Text<'_> {
    /// Moves past blank lines and the header, to the first character of the input.
    pub(super) fn read_header(&mut self) -> Result<Option<Header>, SolveError> {
        let indent = self.skip_blank_lines()?;
        let place = self.place;
        let line = lines(self.peek(LOOKAHEAD)?).next().unwrap_or_default();
        let Some(name) = ["#", "problem", ":"].into_iter().try_fold(line, strip_word) else {
            return Ok(None);
        };
        let place = place.right(characters(&line[..line.len() - name.len()]));
        let name = String::from_utf8_lossy(trim(&name[..name.len().min(LONGEST_NAME)])).into();
        self.skipped_spaces -= indent;
        self.skip_rest_of_line()?;
        self.skip_blank_lines()?;
        Ok(Some(Header { name, place }))
    }
}

/// What follows `word`, in either case, and the blanks after it.
fn strip_word<'b>(bytes: &'b [u8], word: &str) -> Option<&'b [u8]> {
    let (start, rest) = bytes.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word.as_bytes()).then(|| trim_start(rest))
}
