//! Numbers for names that are taken.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;

use crate::sys::{Folder, NAME_MAX, cut_name};

/// Doubles, then halves, so a name that comes every minute does not cost a look at each old copy.
pub(super) fn first_free_number(folder: &Folder, name: &OsStr) -> io::Result<u64> {
    let is_taken = |number| folder.stat(&numbered(name, number)).map(|stat| stat.is_some());
    let (mut low, mut free) = (0, 0);
    while free < u64::MAX / 2 && is_taken(free)? {
        (low, free) = (free + 1, free * 2 + 1);
    }
    while low < free {
        let middle = low.midpoint(free);
        if is_taken(middle)? { low = middle + 1 } else { free = middle }
    }
    Ok(free)
}

/// `a.tetris`, `a.1.tetris`, `a.2.tetris`: recognition reads the number as a case number.
pub(super) fn numbered(name: &OsStr, number: u64) -> OsString {
    if number == 0 {
        return name.to_owned();
    }
    let name = name.as_encoded_bytes();
    let (stem, extension) = name.split_at(memchr::memrchr(b'.', name).unwrap_or(name.len()));
    let mut parts: Vec<_> = stem.split(|&byte| byte == b'.').collect();
    let number = number.to_string();
    parts.push(number.as_bytes());
    parts.extend(extension.get(1..));
    // The longest part is the least likely to be the one that tells the problem.
    let excess = (name.len() + 1 + number.len()).saturating_sub(NAME_MAX);
    if let Some(longest) =
        parts.iter_mut().max_by_key(|part| part.len()).filter(|part| part.len() > excess)
    {
        *longest = cut_name(longest, longest.len() - excess);
    }
    let whole = parts.join(&b'.');
    let start = whole.len().saturating_sub(NAME_MAX);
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
            assert_eq!(numbered(name.as_ref(), 12), expected);
        }
    }

    #[test]
    fn the_first_free_number_follows_the_taken_ones() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::open(scratch.path(), Links::Refuse).unwrap();
        for taken in 0..40 {
            assert_eq!(first_free_number(&folder, "a.in".as_ref()).unwrap(), taken);
            folder.create(&numbered("a.in".as_ref(), taken)).unwrap();
        }
    }
}
