//! What is wrong with a config file, where, and the nearest valid choice.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;

use super::DEFAULT_TEXT;
use crate::text::{escape, escape_path};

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

    pub fn prefixed(self, words: &str) -> Self {
        Self { message: format!("{words} {}", self.message), ..self }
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

impl From<toml::de::Error> for ConfigError {
    fn from(error: toml::de::Error) -> Self {
        let mut message = error
            .message()
            .replace("unknown field", "unknown key")
            .replace("unknown variant", "unknown value");
        // serde lists the choices only in its text: "unknown field `x`, expected one of `a`, `b`".
        let quoted: Vec<_> = error.message().split('`').skip(1).step_by(2).collect();
        if message.starts_with("unknown")
            && let [given, choices @ ..] = &quoted[..]
            && let Some(choice) = nearest(given, choices)
        {
            message += &match section_of(given).filter(|_| message.starts_with("unknown key")) {
                Some(section) => format!("; `{given}` belongs {section}"),
                None => format!("; did you mean `{choice}`?"),
            };
        }
        // A syntax error at the very start has an empty span, but is from the file all the same.
        Self { span: error.span().map_or(0..0, |span| span.start..span.end.max(1)), message }
    }
}

/// Where the default file has this key, commented out or not.
fn section_of(key: &str) -> Option<String> {
    let mut section = "at the top, above every section".to_owned();
    for line in DEFAULT_TEXT.lines().map(|line| line.trim_start_matches("# ")) {
        if line.starts_with("[problems.") {
            section = "under [problems.NAME]".into();
        } else if line.starts_with('[') {
            section = format!("under {line}");
        } else if line.split_once(" = ").is_some_and(|(name, _)| name == key) {
            return Some(section);
        }
    }
    None
}

pub(super) fn nearest<'a>(given: &str, choices: &[&'a str]) -> Option<&'a str> {
    let given = given.to_lowercase();
    let likeness = |choice: &str| {
        strsim::jaro_winkler(&given, choice)
            + strsim::normalized_damerau_levenshtein(&given, choice)
    };
    choices.iter().copied().max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}
