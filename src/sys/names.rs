//! Making file names that fit and do not clash.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};

/// The longest file name that common file systems take, in bytes.
pub(crate) const NAME_MAX: usize = 255;

/// Stored names and the shards depend on this hash, so it must stay the same in every release.
pub(crate) fn name_hash(name: &OsStr) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_encoded_bytes())
}

/// Sixteen random hex digits, for a name that no other writer on any machine picks.
pub(crate) fn unique_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// A name or a path with `_` for each character that Windows' file systems refuse.
pub(crate) fn with_plain_characters(name: &OsStr) -> OsString {
    let is_refused = |it: char| it.is_ascii_control() || "\"*:<>?\\|\u{fffd}".contains(it);
    name.to_string_lossy().replace(is_refused, "_").into()
}

/// The start of a text, at most `length` bytes long, not cut inside a UTF-8 character.
pub(crate) fn utf8_prefix(text: &[u8], length: usize) -> &[u8] {
    let starts_character = |&end: &usize| text.get(end).is_none_or(|byte| byte & 0xc0 != 0x80);
    let end = (length.saturating_sub(3)..=length).rev().find(starts_character).unwrap_or(length);
    &text[..end.min(text.len())]
}

/// Whether this is one part of a path, and not hidden. Use it to check a name that was read from a
/// file.
pub(crate) fn is_visible_name(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    bytes.first().is_some_and(|&first| first != b'.') && !bytes.contains(&b'/')
}
