//! The names of results.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

use super::{Format, Style};
use crate::sys::{NAME_MAX, cut_name, name_hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Naming {
    /// x.in gives x.in.out
    Append,
    /// x.in gives x.out
    Out,
    /// x.in gives x.ans
    Ans,
}

impl Style {
    pub fn answer_name(&self, input: &OsStr) -> OsString {
        let suffix = if self.naming == Naming::Ans { "ans" } else { "out" };
        let replaced =
            (self.naming != Naming::Append).then(|| with_in_replaced(input, suffix)).flatten();
        self.finish(input, replaced, suffix)
    }

    pub fn failure_name(&self, input: &OsStr) -> OsString {
        self.finish(input, None, "err")
    }

    /// The input that would take this one's answer name from it: `x.in`, for `x`.
    pub fn rival_of(&self, input: &OsStr) -> Option<OsString> {
        let may_collide = self.naming != Naming::Append
            && with_in_replaced(input, "").is_none()
            && input.len() + ".in".len() <= NAME_MAX;
        may_collide.then(|| OsString::from_iter([input, ".in".as_ref()]))
    }

    /// The reverse of `rival_of`.
    pub fn displaced_by(&self, input: &OsStr) -> Option<OsString> {
        let stem = OsString::from_vec(input.as_encoded_bytes().strip_suffix(b".in")?.to_vec());
        self.rival_of(&stem).map(|_| stem)
    }

    fn finish(&self, input: &OsStr, replaced: Option<OsString>, suffix: &str) -> OsString {
        let format = if self.format == Format::Json { ".json" } else { "" };
        let mut name =
            replaced.unwrap_or_else(|| OsString::from_iter([input, ".".as_ref(), suffix.as_ref()]));
        name.push(format);
        if name.len() <= NAME_MAX {
            return name;
        }
        let tail = format!("~{:016x}.{suffix}{format}", name_hash(input));
        OsString::from_vec(
            [cut_name(input.as_encoded_bytes(), NAME_MAX - tail.len()), tail.as_bytes()].concat(),
        )
    }
}

/// The name with its last `in` part replaced, if it has one after its first dot. `IN` is replaced
/// in capitals, so `x.in` and `x.IN` keep their answers apart.
pub(crate) fn with_in_replaced(name: &OsStr, replacement: &str) -> Option<OsString> {
    let capitals = replacement.to_uppercase();
    let mut parts: Vec<_> = name.as_encoded_bytes().split(|&byte| byte == b'.').collect();
    let part = parts[1..].iter_mut().rfind(|part| matches!(**part, b"in" | b"IN"))?;
    *part = if *part == b"IN" { capitals.as_bytes() } else { replacement.as_bytes() };
    Some(OsString::from_vec(parts.join(&b'.')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_cut_between_characters_and_keeps_its_hash() {
        let input = OsString::from(format!("a{}.in", "é".repeat(125)));
        let name = Style::default().answer_name(&input).into_string().unwrap();
        assert_eq!(name, format!("a{}~0563120d260919c7.out", "é".repeat(116)));
    }
}
