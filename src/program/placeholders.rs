//! The words in braces in a command's arguments: `{input}`, `{output}`, and mistakes for them.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::Program;

/// Each word in braces, and where it lies with them. `${word}` is a shell's variable, and is left
/// out.
pub(crate) fn placeholders(text: &[u8]) -> impl Iterator<Item = (&str, Range<usize>)> {
    memchr::memchr_iter(b'{', text).filter_map(|start| {
        let rest = &text[start + 1..];
        let length = rest.iter().position(|&byte| !byte.is_ascii_alphabetic() && byte != b'_')?;
        let is_one = length > 0 && rest[length] == b'}' && !text[..start].ends_with(b"$");
        let word = str::from_utf8(&rest[..length]).ok().filter(|_| is_one)?;
        Some((word, start..start + length + 2))
    })
}

/// The argument, with a path in place of each placeholder that `path_for` knows.
pub(super) fn fill_in(argument: &OsStr, path_for: impl Fn(&str) -> Option<PathBuf>) -> OsString {
    let (text, mut filled, mut copied) = (argument.as_bytes(), Vec::new(), 0);
    for (word, place) in placeholders(text) {
        if let Some(path) = path_for(word) {
            filled.extend([&text[copied..place.start], path.as_os_str().as_bytes()].concat());
            copied = place.end;
        }
    }
    OsString::from_vec([&filled, &text[copied..]].concat())
}

impl Program {
    /// Whether an argument has this word in braces.
    pub fn has_placeholder(&self, wanted: &str) -> bool {
        let mut all = self.arguments[1..].iter().flat_map(|it| placeholders(it.as_bytes()));
        all.any(|(word, _)| word == wanted)
    }

    /// Refuses a placeholder that is surely meant for dropsolve, but would not be replaced. Other
    /// braces belong to the tool, as in `awk '{print}'` and `jq '{name}'`, and so do those in a
    /// script.
    pub fn check_placeholders(&self) -> Result<(), String> {
        let arguments = self.arguments[1..].iter().map(|argument| argument.as_bytes());
        for text in arguments.filter(|text| !text.iter().any(u8::is_ascii_whitespace)) {
            for (word, place) in placeholders(text) {
                let lower = word.to_ascii_lowercase();
                let meant = ["input", "output"].into_iter().find(|known| {
                    strsim::damerau_levenshtein(&lower, known) <= 1
                        || known.strip_suffix("put") == Some(&lower)
                });
                let is_in_path = text[..place.start].ends_with(b"/")
                    || matches!(text.get(place.end), Some(b'.' | b'/'));
                if let Some(meant) = meant.filter(|&meant| meant != word) {
                    return Err(format!(
                        "unknown placeholder {{{word}}}; did you mean {{{meant}}}?"
                    ));
                } else if is_in_path && ["name", "stem", "date", "time"].contains(&word) {
                    return Err(format!(
                        "{{{word}}} is not replaced in a command; have the program write to \
                         {{output}}, and name the result with `result` or `--result`"
                    ));
                }
            }
        }
        Ok(())
    }
}
