//! Letters that are saved as an ASCII letter and a combining accent, as macOS may save `é`.
//!
//! The composed letter is beyond ASCII and counts for nothing, so the ASCII letter must not count
//! either. This finds the letters that Unicode's composed form (NFC) would join to an accent,
//! without holding any text back.

use memchr::memchr2;
use unicode_normalization::char::{canonical_combining_class, compose, decompose_canonical};

use crate::text::Chunk;

/// What the text so far ends in.
#[derive(Clone, Copy, Default)]
pub(super) struct Accents {
    /// The last ASCII character, if only accents that did not join it have followed.
    letter: Option<u8>,
    /// One bit for the combining class of each such accent, which blocks later accents of its
    /// class.
    classes: [u128; 2],
}

impl Accents {
    /// Calls `joined` with each ASCII letter that an accent in `chunk` joins.
    pub fn read(&mut self, chunk: &Chunk, joined: impl FnMut(u8)) {
        let bytes = chunk.bytes;
        // All accents that join ASCII lie from U+0300 to U+037F. Without one, only the end matters.
        let start = match chunk.is_ascii || memchr2(0xcc, 0xcd, bytes).is_none() {
            true => bytes.iter().rposition(u8::is_ascii).unwrap_or(0),
            false => 0,
        };
        self.read_bytes(&bytes[start..], joined);
    }

    pub fn read_bytes(&mut self, mut bytes: &[u8], mut joined: impl FnMut(u8)) {
        while let Some(&byte) = bytes.first() {
            let mut length = 1;
            if byte.is_ascii() {
                *self = Self { letter: Some(byte), classes: [0; 2] };
            } else if self.letter.is_some() {
                let character = first_character(bytes);
                length = character.map_or(1, char::len_utf8);
                decompose_canonical(character.unwrap_or(char::REPLACEMENT_CHARACTER), |part| {
                    self.read_beyond_ascii(part, &mut joined);
                });
            }
            bytes = &bytes[length..];
        }
    }

    fn read_beyond_ascii(&mut self, character: char, joined: &mut impl FnMut(u8)) {
        let Some(letter) = self.letter else { return };
        let class = canonical_combining_class(character);
        let (seen, bit) = (&mut self.classes[usize::from(class / 128)], 1 << (class % 128));
        if class == 0 {
            self.letter = None;
        } else if *seen & bit == 0 && compose(letter.into(), character).is_some() {
            joined(letter);
            self.letter = None;
        } else {
            *seen |= bit;
        }
    }
}

/// The length of the accents at the start of `bytes`, which belong to a letter before them.
pub(super) fn leading_accents(bytes: &[u8]) -> usize {
    let mut length = 0;
    while let Some(accent) = first_character(&bytes[length..]).filter(|&first| is_accent(first)) {
        length += accent.len_utf8();
    }
    length
}

fn is_accent(character: char) -> bool {
    let mut is_accent = true;
    decompose_canonical(character, |part| is_accent &= canonical_combining_class(part) != 0);
    is_accent
}

fn first_character(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}
