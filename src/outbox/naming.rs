//! The names of results.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

use super::{Format, Style};
use crate::engine::Problem;
use crate::program::OutputMode;
use crate::sys::{Folder, name_hash, utf8_prefix};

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
    pub(super) fn result_names(
        &self,
        folder: &Folder,
        input: &OsStr,
        problem: Option<&Problem>,
    ) -> ResultNames {
        let format = if self.format == Format::Json { ".json" } else { "" };
        let appended = |ending: &str| OsString::from_iter([input, ".".as_ref(), ending.as_ref()]);
        let (answer, ending) =
            problem.and_then(|problem| problem.chosen_name(input)).unwrap_or_else(|| {
                let is_folder = problem
                    .and_then(Problem::program)
                    .is_some_and(|program| program.output == OutputMode::Folder);
                let (suffix, format) = (
                    if self.naming == Naming::Ans { "ans" } else { "out" },
                    if is_folder { "" } else { format },
                );
                let replaced = (self.naming != Naming::Append)
                    .then(|| with_in_replaced(input, suffix))
                    .flatten();
                let mut name = replaced.unwrap_or_else(|| appended(suffix));
                name.push(format);
                (name, format!("{suffix}{format}").into())
            });
        let failure_ending = format!("err{format}");
        let fit = |name: OsString, ending: &[u8]| {
            cut_to_fit(folder.name_limit_for(&name), name, input, ending)
        };
        ResultNames {
            answer: fit(answer, &ending),
            failure: fit(appended(&failure_ending), failure_ending.as_bytes()),
        }
    }
}

/// A name that is too long becomes the start of the input's, its hash, and the ending.
fn cut_to_fit(limit: usize, name: OsString, input: &OsStr, ending: &[u8]) -> OsString {
    if name.len() <= limit {
        return name;
    }
    let dot = if ending.is_empty() { "" } else { "." };
    let tail =
        [format!("~{:016x}{dot}", name_hash(input)).as_bytes(), utf8_prefix(ending, 32)].concat();
    OsString::from_vec([utf8_prefix(input.as_encoded_bytes(), limit - tail.len()), &tail].concat())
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
        let name = cut_to_fit(255, "x".repeat(256).into(), &input, b"out").into_string().unwrap();
        assert_eq!(name, format!("a{}~0563120d260919c7.out", "é".repeat(116)));
    }
}
