//! Lines at the top of a text that have the form of a header. Whether one of them is a header
//! depends on the problem that it names, which the recogniser decides.

use super::lines::{offset_in, trim, trim_start};
use super::{Text, lines, place};
use crate::outcome::{Place, SolveError};

const MOST_BLOCK_LINES: usize = 10;
/// How far a block of `#` lines is read.
const BLOCK_LOOKAHEAD: usize = 64 << 10;
/// How far any other first line is read.
const LINE_LOOKAHEAD: usize = 2 << 10;
const LONGEST_NAME: usize = 100;
const COMMENT_MARKS: [&str; 5] = ["#!", "#", "//", ";", "%"];
const WORDS: [&str; 3] = ["problem", "type", "task"];

/// A line that may name the input's problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// The name as written: shortened if very long, and not yet escaped.
    pub name: String,
    /// Where the name starts.
    pub place: Place,
    pub form: HeaderForm,
    /// Whether any input follows the header and its block.
    pub has_input: bool,
    /// The number of the last line of its block.
    last_line: u64,
}

/// How a header is written, from the most explicit to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HeaderForm {
    /// `# problem: NAME`
    Strict,
    /// Any other form with a word, such as `type = NAME`.
    Worded,
    /// The name alone, perhaps after a comment mark.
    Bare,
}

impl Text<'_> {
    /// The possible headers in the next line, or in the block of `#` lines that starts there.
    /// Consumes nothing.
    pub fn possible_headers(&mut self) -> Result<Vec<Header>, SolveError> {
        let (lookahead, most_lines) = match self.peek_byte()? {
            Some(b'#') => (BLOCK_LOOKAHEAD, MOST_BLOCK_LINES),
            _ => (LINE_LOOKAHEAD, 1),
        };
        let (start, goes_on) = (self.place, !self.ends_within(lookahead)?);
        let ahead = self.peek(lookahead)?;
        let place_of = |part: &[u8]| place::after(start, &ahead[..offset_in(ahead, part)]);

        let mut headers = Vec::<Header>::new();
        let mut lines = lines(ahead).peekable();
        for index in 0..most_lines {
            let Some(line) = lines.next_if(|line| index == 0 || line[0] == b'#') else { break };
            let (number, has_input) = (place_of(line).line, goes_on || lines.peek().is_some());
            // A blank line below a header ends its block.
            for header in headers.iter_mut().filter(|header| header.last_line + 1 == number) {
                (header.last_line, header.has_input) = (number, has_input);
            }
            let (form, name) = parse(line);
            let place = place_of(name);
            let name = String::from_utf8_lossy(trim(&name[..name.len().min(LONGEST_NAME)])).into();
            headers.push(Header { name, place, form, has_input, last_line: number });
        }
        // With nothing below the block, its other lines are the input: a text may start with `#`.
        for header in headers
            .iter_mut()
            .filter(|header| header.form == HeaderForm::Strict && !header.has_input)
        {
            header.last_line = header.place.line;
        }
        Ok(headers)
    }

    /// The word on the opening line of the fence that the text is in, as a possible header.
    pub fn fence_header(&self) -> Option<Header> {
        let word = self.fence_line.as_deref()?.rsplit(|byte| b"`~".contains(byte)).next()?;
        let name = String::from_utf8_lossy(trim(word)).into();
        Some(Header {
            name,
            place: self.place,
            form: HeaderForm::Bare,
            has_input: true,
            last_line: 0,
        })
    }

    /// Moves past a header and its block, to the first character of the input.
    pub fn skip_header(&mut self, header: &Header) -> Result<(), SolveError> {
        while self.place.line <= header.last_line && self.peek_byte()?.is_some() {
            self.discard_line()?;
            self.skip_blank_lines()?;
        }
        Ok(())
    }
}

/// The form of a trimmed line, and the part of it that would be the name.
fn parse(line: &[u8]) -> (HeaderForm, &[u8]) {
    if let Some(name) = ["#", "problem", ":"].into_iter().try_fold(line, strip_word) {
        return (HeaderForm::Strict, name);
    }
    let rest = COMMENT_MARKS.iter().find_map(|mark| strip_word(line, mark)).unwrap_or(line);
    let after_word = |word: &&str| match strip_word(rest, word)? {
        [b':' | b'=', name @ ..] => Some(trim_start(name)),
        name => (name.len() + word.len() < rest.len()).then_some(name),
    };
    WORDS
        .iter()
        .find_map(after_word)
        .map_or((HeaderForm::Bare, rest), |name| (HeaderForm::Worded, name))
}

/// What follows `word`, in either case, and the blanks after it.
fn strip_word<'b>(bytes: &'b [u8], word: &str) -> Option<&'b [u8]> {
    let (start, rest) = bytes.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word.as_bytes()).then(|| trim_start(rest))
}
