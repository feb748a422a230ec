//! The names of results.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

use super::{Format, Style};
use crate::sys::{Folder, cut_name, name_hash};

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

/// The two names that an input's result can have.
pub(super) struct ResultNames {
    pub answer: OsString,
    pub failure: OsString,
}

impl Style {
    /// `folder` is where the result goes, and decides how long a name can be.
    pub(super) fn result_names(&self, folder: &Folder, input: &OsStr) -> ResultNames {
        let suffix = if self.naming == Naming::Ans { "ans" } else { "out" };
        let replaced =
            (self.naming != Naming::Append).then(|| with_in_replaced(input, suffix)).flatten();
        let limit = folder.name_limit_for(input);
        ResultNames {
            answer: self.name(input, replaced, suffix, limit),
            failure: self.name(input, None, "err", limit),
        }
    }

    fn name(
        &self,
        input: &OsStr,
        replaced: Option<OsString>,
        suffix: &str,
        limit: usize,
    ) -> OsString {
        let format = if self.format == Format::Json { ".json" } else { "" };
        let mut name =
            replaced.unwrap_or_else(|| OsString::from_iter([input, ".".as_ref(), suffix.as_ref()]));
        name.push(format);
        if name.len() <= limit {
            return name;
        }
        let tail = format!("~{:016x}.{suffix}{format}", name_hash(input));
        let start = cut_name(input.as_encoded_bytes(), limit - tail.len());
        OsString::from_vec([start, tail.as_bytes()].concat())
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
        let name = Style::default().name(&input, None, "out", 255).into_string().unwrap();
        assert_eq!(name, format!("a{}~0563120d260919c7.out", "é".repeat(116)));
    }
}
