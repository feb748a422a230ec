//! Numbers for names that are taken.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;

use super::{Folder, utf8_prefix};

const LAST_NUMBER: u64 = u64::MAX / 2;

/// The name itself, or the name with the first number that is not taken in the folder.
pub(crate) fn first_free_name(
    folder: &Folder,
    name: &OsStr,
    is_taken: impl Fn(&OsStr) -> io::Result<bool>,
) -> io::Result<OsString> {
    let limit = folder.name_limit_for(name);
    let free = first_number_without(|number| is_taken(&numbered(name, number, limit)))?;
    match free < LAST_NUMBER {
        true => Ok(numbered(name, free, limit)),
        false => Err(io::Error::other("no number makes its name free")),
    }
}

/// The first number for which `test` is false. The search doubles and then bisects, so a name that
/// comes every minute does not cost a look at each old copy.
pub(crate) fn first_number_without(test: impl Fn(u64) -> io::Result<bool>) -> io::Result<u64> {
    let (mut low, mut high) = (0, 0);
    while high < LAST_NUMBER && test(high)? {
        (low, high) = (high + 1, high * 2 + 1);
    }
    while low < high {
        let middle = low.midpoint(high);
        if test(middle)? { low = middle + 1 } else { high = middle }
    }
    Ok(high)
}

/// Whether `found` is `name`, with or without a number.
pub(crate) fn is_numbered(found: &OsStr, name: &OsStr, limit: usize) -> bool {
    let parts = found.as_encoded_bytes().rsplit(|&byte| byte == b'.').take(2);
    let numbers = parts.filter_map(|part| str::from_utf8(part).ok()?.parse().ok());
    numbers.chain([0]).any(|number| numbered(name, number, limit) == found)
}

/// The names to which `numbered` may have added a number to give this one.
pub(crate) fn without_number(found: &OsStr) -> impl Iterator<Item = OsString> {
    let parts = Vec::from_iter(found.as_encoded_bytes().split(|&byte| byte == b'.'));
    let without = move |index: usize| {
        OsString::from_vec([&parts[..index], &parts[index + 1..]].concat().join(&b'.'))
    };
    let places = (1..=memchr::memchr_iter(b'.', found.as_encoded_bytes()).count()).rev().take(2);
    places.map(without).filter(|name| is_numbered(found, name, usize::MAX))
}

/// Puts a number before the last extension: `a.tetris`, `a.1.tetris`, `a.2.tetris`. Recognition
/// reads it as a case number. The name is cut to `limit` bytes.
pub(crate) fn numbered(name: &OsStr, number: u64, limit: usize) -> OsString {
    let name = name.as_encoded_bytes();
    let (stem, extension) = name.split_at(memchr::memrchr(b'.', name).unwrap_or(name.len()));
    let mut parts: Vec<_> = stem.split(|&byte| byte == b'.').collect();
    let digits = number.to_string();
    parts.extend((number > 0).then_some(digits.as_bytes()));
    parts.extend(extension.get(1..));
    // Cut the longest part, which is the least likely to be the one that tells the problem.
    let excess = parts.join(&b'.').len().saturating_sub(limit);
    if let Some(longest) =
        parts.iter_mut().max_by_key(|part| part.len()).filter(|part| part.len() > excess)
    {
        *longest = utf8_prefix(longest, longest.len() - excess);
    }
    let whole = parts.join(&b'.');
    let start = whole.len().saturating_sub(limit);
    OsString::from_vec(whole[start..].to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Links;

    #[test]
    fn a_number_goes_before_the_last_part_and_fits() {
        let long = format!("{}.tetris.txt", "n".repeat(244));
        let cut = format!("{}.tetris.12.txt", "n".repeat(241));
        for (name, expected) in [("a.tetris", "a.12.tetris"), ("notes", "notes.12"), (&long, &cut)]
        {
            assert_eq!(numbered(name.as_ref(), 12, 255), expected);
            assert!(is_numbered(expected.as_ref(), name.as_ref(), 255));
        }
    }

    #[test]
    fn the_first_free_number_follows_the_taken_ones() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::open(scratch.path(), Links::Refuse).unwrap();
        for taken in 0..40 {
            let free =
                first_free_name(&folder, "a.in".as_ref(), |name| Ok(folder.stat(name)?.is_some()))
                    .unwrap();
            assert_eq!(free, numbered("a.in".as_ref(), taken, 255));
            folder.create(&free).unwrap();
        }
    }
}
