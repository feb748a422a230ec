//! Refusing a text whose count depends on an encoding that nobody has named.
//!
//! A byte that is not valid shows that the file is in some other encoding. In Shift-JIS, CP949, GBK
//! and Big5, a character starts with a byte above 127 and may go on with one that looks like a key.
//! So the count is in doubt if such a key follows such a byte anywhere, and only then.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem;

use super::kernel::Tables;
use crate::outcome::{InputError, InputErrorKind, Place};
use crate::text::{Chunk, Decoding, Text};

/// No encoding continues a character with a byte below this, so spaces and most punctuation are
/// safe.
const LEAST_SECOND_BYTE: u8 = b'0';

/// What the text so far has shown of its encoding.
#[derive(Clone, Copy)]
pub(super) struct EncodingCheck<'t> {
    tables: &'t Tables,
    decoding: Decoding,
    first_invalid: Option<Place>,
    /// Whether a key may be part of another character, should the encoding be wrong.
    has_doubtful_key: bool,
    ends_beyond_ascii: bool,
}

impl<'t> EncodingCheck<'t> {
    pub fn new(tables: &'t Tables, text: &Text) -> Self {
        let (decoding, blank) = (text.decoding(), text.one_byte_blank());
        // A decoder for characters of several bytes may have swallowed keys, which leaves no trace.
        let has_doubtful_key = decoding.encoding != UTF_8 && !decoding.encoding.is_single_byte();
        let ends_beyond_ascii = blank.is_some();
        Self { tables, decoding, first_invalid: blank, has_doubtful_key, ends_beyond_ascii }
    }

    /// A check for a slice, which knows nothing of the text before it.
    pub fn for_slice(self) -> Self {
        Self { first_invalid: None, ends_beyond_ascii: false, ..self }
    }

    pub fn read(&mut self, chunk: &Chunk) {
        let Some((&first, last)) = chunk.bytes.first().zip(chunk.bytes.last()) else { return };
        self.read_edge(first, !last.is_ascii());
        if chunk.is_ascii {
            return;
        }
        self.has_doubtful_key = self.has_doubtful_key
            || chunk.bytes.windows(2).any(|pair| !pair[0].is_ascii() && self.is_doubtful(pair[1]));
        if self.first_invalid.is_none() {
            self.first_invalid = self.find_invalid(chunk.bytes).map(|at| chunk.place_of(at));
        }
    }

    /// Merges the check of the next slice, which starts at `start` with the byte `first`.
    pub fn join(&mut self, slice: &Self, first: u8, start: Place) {
        self.read_edge(first, slice.ends_beyond_ascii);
        self.has_doubtful_key |= slice.has_doubtful_key;
        self.first_invalid = self.first_invalid.or(slice.first_invalid.map(|at| start.then(at)));
    }

    /// Call at the end of the text, so that the error does not depend on how it was read.
    pub fn finish(self) -> Result<(), InputError> {
        let Some(place) = self.first_invalid.filter(|_| self.has_doubtful_key) else {
            return Ok(());
        };
        let message = format!(
            "expected text in {}, found a byte that is not valid there; \
             name the file's encoding with `--encoding` or `input.encoding`, or save it as UTF-8",
            self.decoding.encoding.name()
        );
        let error = InputError::new(InputErrorKind::Malformed, message).with_hint(
            "the count depends on the encoding, such as windows-1252, shift_jis, euc-kr, gbk or big5",
        );
        Err(InputError { place: Some(place), ..error })
    }

    fn read_edge(&mut self, first: u8, ends_beyond_ascii: bool) {
        self.has_doubtful_key |= self.ends_beyond_ascii && self.is_doubtful(first);
        self.ends_beyond_ascii = ends_beyond_ascii;
    }

    fn is_doubtful(&self, byte: u8) -> bool {
        byte >= LEAST_SECOND_BYTE && self.tables.finger(byte).is_some()
    }

    fn find_invalid(&self, bytes: &[u8]) -> Option<usize> {
        if self.decoding.is_verbatim {
            Some(Encoding::utf8_valid_up_to(bytes)).filter(|&valid| valid < bytes.len())
        } else if [UTF_16LE, UTF_16BE].contains(&self.decoding.encoding) {
            // In UTF-16, U+FFFD may be part of the text, and an invalid unit never hides a key.
            None
        } else {
            memmem::find(bytes, "\u{fffd}".as_bytes())
        }
    }
}
