//! What is wrong with a config file, where, and the nearest valid choice.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::DEFAULT_TEXT;
use crate::text::{escape, escape_path};

const TOP: &str = "";
const PROBLEM: &str = "problems.NAME";

/// A message about a span of the config file, shown as a refusal or as a warning.
pub(super) struct ConfigError {
    /// Empty for a value that is not from the file.
    span: Range<usize>,
    message: String,
}

impl ConfigError {
    pub fn about<T>(value: &Spanned<T>, message: impl Display) -> Self {
        Self { span: value.span(), message: message.to_string() }
    }

    /// Converts the parser's error in `text`. For an unknown key, the message says where the key
    /// belongs or which was probably meant. For a command in a single string, it shows the list to
    /// write.
    pub fn of_toml(error: &toml::de::Error, text: &str) -> Self {
        let advice = || {
            let (table, span) = (DeTable::parse(text).ok()?, error.span()?);
            let (keys, value) = entry_at(table.get_ref(), &span)?;
            match (&keys[..], value.get_ref().as_str()) {
                (
                    ["problems", _, key @ "command"] | ["watch", key @ "on_result"],
                    Some(command),
                ) => Some(format!(
                    "a command is a list of words; write `{key} = {}`",
                    as_list(command)
                )),
                _ if value.span() == span && !value.get_ref().is_table() => None,
                _ => unknown_key(&keys),
            }
        };
        // A syntax error at the very start has an empty span, but is from the file all the same.
        let span = error.span().map_or(0..0, |span| span.start..span.end.max(1));
        Self { span, message: advice().unwrap_or_else(|| error.message().into()) }
    }

    pub fn show(&self, file: Option<&Path>, text: &str) -> String {
        let message = escape(self.message.as_bytes());
        let (Some(file), Some(before)) =
            (file, text.get(..self.span.start).filter(|_| self.span != (0..0)))
        else {
            return message;
        };
        let number = before.matches('\n').count() + 1;
        let line = text.lines().nth(number - 1).unwrap_or_default();
        format!("{}:{number}: {message}\n  {}", escape_path(file), escape(line.trim().as_bytes()))
    }
}

/// The entry whose key or plain value lies at `span`: the keys that lead to it, and its value.
fn entry_at<'a>(
    table: &'a DeTable,
    span: &Range<usize>,
) -> Option<(Vec<&'a str>, &'a Spanned<DeValue<'a>>)> {
    table.iter().find_map(|(key, value)| {
        let (mut keys, found) = match value.get_ref().as_table() {
            _ if key.span() == *span => (Vec::new(), value),
            Some(inner) => entry_at(inner, span)?,
            None => (value.span() == *span).then_some((Vec::new(), value))?,
        };
        keys.insert(0, key.get_ref());
        Some((keys, found))
    })
}

/// The list in TOML that does what a shell would do with this line.
fn as_list(command: &str) -> toml::Value {
    let needs_shell = command.contains(['|', '&', ';', '<', '>', '$', '`', '*', '~', '\n']);
    let is_program = |word: &String| !word.contains('=');
    match shlex::split(command) {
        Some(words) if !needs_shell && words.first().is_some_and(is_program) => words.into(),
        _ => vec!["sh", "-c", command].into(),
    }
}

/// The message for an unknown key, given by its path. `None` if the default file has that key.
fn unknown_key(keys: &[&str]) -> Option<String> {
    let (section, given) = match *keys {
        ["problems", _] => return None,
        [given] => (TOP, given),
        ["problems", _, given] => (PROBLEM, given),
        [section, given] => (section, given),
        _ => return None,
    };
    let known = default_keys();
    let choices: Vec<_> = known.iter().filter(|key| key.0 == section).map(|key| key.1).collect();
    if choices.contains(&given) {
        return None;
    }
    let advice = match known.iter().find(|key| key.1 == given) {
        Some((TOP, _)) if known.iter().any(|key| key.0 == given) => {
            format!("`{given}` is a table: write [{given}] on a line, and its keys below that")
        }
        Some((TOP, _)) => format!("`{given}` belongs at the top, above every section"),
        Some((section, _)) => format!("`{given}` belongs under [{section}]"),
        None => format!("did you mean `{}`?", nearest(given, &choices)?),
    };
    Some(format!("unknown key `{given}`; {advice}"))
}

/// The section and the name of each key in the default file, commented out or not.
fn default_keys() -> Vec<(&'static str, &'static str)> {
    let (mut keys, mut section) = (Vec::new(), TOP);
    for line in DEFAULT_TEXT.lines().map(|line| line.trim_start_matches("# ")) {
        if let Some(heading) = line.strip_prefix('[') {
            let name = heading.split(['.', ']']).next().unwrap_or_default();
            section = if name == "problems" { PROBLEM } else { name };
            keys.push((TOP, name));
        } else if let Some((name, _)) = line.split_once(" = ") {
            keys.push((section, name));
        }
    }
    keys
}

/// The top-level keys, each with whether it is a section.
pub(super) fn top_level_keys() -> Vec<(&'static str, bool)> {
    let keys = default_keys();
    let is_section = |name| name == "problems" || keys.iter().any(|key| key.0 == name);
    keys.iter().filter(|key| key.0 == TOP).map(|key| (key.1, is_section(key.1))).collect()
}

pub(super) fn nearest<'a>(given: &str, choices: &[&'a str]) -> Option<&'a str> {
    let given = given.to_lowercase();
    let likeness = |choice: &str| {
        strsim::jaro_winkler(&given, choice)
            + strsim::normalized_damerau_levenshtein(&given, choice)
    };
    choices.iter().copied().max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}
