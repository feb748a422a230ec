//! Escaping names and input so that they are safe to print, or fit in JSON.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// One line that a terminal or a log shows as it is: nothing in it moves the cursor, reorders the
/// text or hides. Ordinary Unicode, quotes and backslashes stay.
pub(crate) fn escape(bytes: &[u8]) -> String {
    let mut shown = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\0'..='\x1f' | '\x7f' => push_escaped(&mut shown, &[character as u8]),
                _ if is_misleading(character) => shown.extend(character.escape_unicode()),
                _ => shown.push(character),
            }
        }
        push_escaped(&mut shown, chunk.invalid());
    }
    shown
}

pub(crate) fn escape_path(path: &Path) -> String {
    escape(path.as_os_str().as_encoded_bytes())
}

/// The bytes as Unicode, which JSON needs. A byte that is not valid UTF-8 is spelled like `\xff`.
pub(crate) fn unicode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        push_escaped(&mut text, chunk.invalid());
    }
    text
}

pub(crate) fn spell_path(path: &Path) -> String {
    unicode(path.as_os_str().as_encoded_bytes())
}

/// Turns each `\xff` of a spelled path back into its byte.
pub(crate) fn unspell_path(spelled: &[u8]) -> PathBuf {
    let (mut bytes, mut rest) = (Vec::new(), spelled);
    while let Some(first) = rest.first() {
        let digits = rest.strip_prefix(b"\\x").and_then(|digits| digits.get(..2));
        let byte =
            digits.and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, length) =
            byte.filter(|byte| !byte.is_ascii()).map_or((*first, 1), |byte| (byte, 4));
        bytes.push(byte);
        rest = &rest[length..];
    }
    OsString::from_vec(bytes).into()
}

fn push_escaped(shown: &mut String, bytes: &[u8]) {
    shown.extend(bytes.escape_ascii().map(char::from));
}

/// The joiners U+200C and U+200D are left alone: Persian words and emoji need them.
fn is_misleading(character: char) -> bool {
    let breaks_line = matches!(character, '\u{2028}' | '\u{2029}');
    let sets_direction = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let is_invisible = matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}');
    character.is_control() || breaks_line || sets_direction || is_invisible
}
