//! Reading an answer token by token, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use crate::text::CTRL_Z;

/// A longer token is read in pieces of this size.
const LONGEST_PIECE: usize = 1 << 16;
/// The buffer is small, since it is zeroed for each answer and most answers are short.
const BUFFER: usize = 2048;

pub(super) fn is_blank(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == CTRL_Z
}

pub(super) struct Tokens<R> {
    text: BufReader<R>,
    /// A token, or part of a long one. Empty at the end of the text.
    pub piece: Vec<u8>,
    /// Where the piece starts. At the end of the text, where the last one ended.
    pub offset: u64,
    /// The piece continues the token of the previous piece.
    pub is_rest: bool,
    /// The token goes on in the next piece.
    pub goes_on: bool,
}

impl<R: Read> Tokens<R> {
    pub fn new(text: R) -> Self {
        let text = BufReader::with_capacity(BUFFER, text);
        Self { text, piece: Vec::new(), offset: 0, is_rest: false, goes_on: false }
    }

    pub fn advance(&mut self) -> io::Result<()> {
        self.offset += self.piece.len() as u64;
        self.piece.clear();
        self.is_rest = std::mem::take(&mut self.goes_on);
        let mut blanks = 0;
        loop {
            let mut buffer = self.text.fill_buf()?;
            let length = buffer.len();
            if self.piece.is_empty() {
                let start = buffer.iter().position(|byte| !is_blank(byte)).unwrap_or(length);
                blanks += start as u64;
                buffer = &buffer[start..];
            }
            let end = buffer.iter().position(is_blank).unwrap_or(buffer.len());
            let taken = end.min(LONGEST_PIECE - self.piece.len());
            self.piece.extend_from_slice(&buffer[..taken]);
            self.goes_on = taken < end;
            let left = buffer.len() - taken;
            self.text.consume(length - left);
            if left > 0 || length == 0 {
                break;
            }
        }
        if !self.piece.is_empty() {
            self.offset += blanks;
        }
        Ok(())
    }
}
