//! The names of results.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Format, Style};
use crate::engine::{Problem, Solved};
use crate::program::OutputMode;
use crate::raw_text::RawText;
use crate::sys::{Folder, is_visible_name, name_hash, utf8_prefix, with_plain_characters};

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

/// The name that a result is to have, before it is cut to fit or given a number.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResultName {
    name: RawText,
    /// The ending that is kept if the name has to be cut.
    ending: RawText,
    pub(super) kind: NameKind,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum NameKind {
    /// The name of an answer, from `output.naming`.
    Answer,
    /// The name of an answer, from the problem's `result`.
    Chosen,
    Failure,
}

impl Style {
    pub fn answer_name(
        &self,
        (input, arrived): (&OsStr, SystemTime),
        problem: Option<&Problem>,
    ) -> ResultName {
        if let Some((name, ending)) =
            problem.and_then(|problem| problem.chosen_name(input, arrived))
        {
            return ResultName {
                name: RawText(name),
                ending: ending.into(),
                kind: NameKind::Chosen,
            };
        }
        let program = problem.and_then(Problem::program);
        let is_folder = program.is_some_and(|program| program.output == OutputMode::Folder);
        let format = if is_folder { "" } else { self.format_ending() };
        let suffix = if self.naming == Naming::Ans { "ans" } else { "out" };
        let replaced = with_in_replaced(input, suffix).filter(|_| self.naming != Naming::Append);
        let mut name = replaced.unwrap_or_else(|| appended(input, suffix));
        name.push(format);
        let ending = RawText(format!("{suffix}{format}").into());
        ResultName { name: RawText(name), ending, kind: NameKind::Answer }
    }

    pub fn failure_name(&self, input: &OsStr) -> ResultName {
        let ending = format!("err{}", self.format_ending());
        let name = RawText(appended(input, &ending));
        ResultName { name, ending: RawText(ending.into()), kind: NameKind::Failure }
    }

    /// The name of this outcome's result, and that of the opposite outcome's.
    pub fn result_names(&self, input: (&OsStr, SystemTime), solved: &Solved) -> [ResultName; 2] {
        let (answer, failure) =
            (self.answer_name(input, solved.problem.as_deref()), self.failure_name(input.0));
        if solved.outcome.is_ok() { [answer, failure] } else { [failure, answer] }
    }

    /// The format of the result with this name. An answer that `result` names is never wrapped in
    /// JSON.
    pub fn format_for(&self, name: &ResultName) -> Format {
        if name.kind == NameKind::Chosen { Format::Text } else { self.format }
    }

    fn format_ending(&self) -> &'static str {
        if self.format == Format::Json { ".json" } else { "" }
    }
}

impl ResultName {
    /// The name, cut to the longest that `folder` allows.
    pub fn fitted(&self, folder: &Folder, input: &OsStr) -> OsString {
        let limit = folder.name_limit_for(&self.name);
        cut_to_fit(limit, self.name.0.clone(), input, self.ending.as_encoded_bytes())
    }

    pub fn with_plain_characters(self) -> Self {
        Self { name: RawText(with_plain_characters(&self.name)), ..self }
    }

    /// Whether a template could have produced this name. Use it to check a name that was read from
    /// a file.
    pub fn is_valid(&self) -> bool {
        is_visible_name(&self.name) && !self.ending.as_encoded_bytes().contains(&b'/')
    }
}

fn appended(input: &OsStr, ending: &str) -> OsString {
    OsString::from_iter([input, ".".as_ref(), ending.as_ref()])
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
