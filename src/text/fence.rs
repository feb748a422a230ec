//! A Markdown code fence around the whole input, as left by copying from a chat or a web page.

use memchr::memrchr2;

use super::lines::{offset_in, trim_start};
use super::{Text, lines};
use crate::outcome::SolveError;

/// How far the closing line is looked for. A longer text is presumed to end with one.
const LOOKAHEAD: usize = 1 << 20;
/// The closing line must start within this many bytes of the end of the text.
pub(super) const TAIL_BYTES: usize = 4096;

/// The run of backticks or tildes that opens a fence.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    mark: u8,
    length: usize,
}

impl Fence {
    /// An opening line is three or more marks, and at most one word such as `text`.
    fn opened_by(line: &[u8]) -> Option<Self> {
        let mark = *line.first()?;
        let length = line.iter().take_while(|&&byte| byte == mark).count();
        let is_in_word = |&byte: &u8| byte.is_ascii_graphic() && byte != mark;
        let is_word = trim_start(&line[length..]).iter().all(is_in_word);
        (length >= 3 && is_word && line.len() < TAIL_BYTES).then_some(Self { mark, length })
    }

    fn is_closed_by(self, line: &[u8]) -> bool {
        line.len() >= self.length && line.iter().all(|&byte| byte == self.mark)
    }

    /// Where the closing line starts, if it is the last line of `tail` that is not blank.
    pub fn closing_line_start(self, tail: &[u8]) -> Option<usize> {
        let last = lines(tail).last().filter(|line| self.is_closed_by(line))?;
        memrchr2(b'\n', b'\r', &tail[..offset_in(tail, last)]).map(|line_end| line_end + 1)
    }
}

impl Text<'_> {
    /// If the rest of the text is in one fence, moves past its first line and hides its last.
    pub fn enter_fence(&mut self) -> Result<(), SolveError> {
        if self.buffer.is_fenced() || !matches!(self.peek_byte()?, Some(b'`' | b'~')) {
            return Ok(());
        }
        let goes_on = !self.ends_within(LOOKAHEAD)?;
        let mut ahead = lines(self.peek(LOOKAHEAD)?);
        let first = ahead.next().unwrap_or_default();
        let Some(fence) = Fence::opened_by(first) else { return Ok(()) };
        let is_closed = ahead.any(|line| fence.is_closed_by(line));
        if ahead.next().is_some() || !(is_closed || goes_on) {
            return Ok(());
        }
        let first = first.to_vec();
        drop(ahead);
        self.fence_line = Some(first);
        self.discard_line()?;
        self.buffer.hide_closing_line(fence);
        self.skip_blank_lines()
    }

    /// Returns the opening line of a fence that was never closed. It does so once, at the text's
    /// end.
    pub(super) fn take_unclosed_fence_line(&mut self) -> Result<Option<Vec<u8>>, SolveError> {
        let is_due = self.fence_line.is_some() && self.peek_byte()?.is_none();
        Ok(self.fence_line.take_if(|_| is_due && !self.buffer.fence_was_closed))
    }
}
