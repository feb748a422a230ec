//! A file name that is made from an input's name, as `result` and `input.marker` give it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

const NAME: &str = "{name}";
const STEM: &str = "{stem}";

/// Text with `{name}` for the input's name, and `{stem}` for that without its extension.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct NameTemplate(String);

impl TryFrom<String> for NameTemplate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let literal = text.replace(NAME, "").replace(STEM, "");
        if literal == text || literal.contains(['{', '}']) {
            Err("expected a name with {name} or {stem} and no other braces, such as \"{stem}.png\"")
        } else if text.starts_with('.') || text.contains(['/', '\0']) || literal.len() > 64 {
            Err("expected a file name that is not hidden, has no `/`, and adds at most 64 bytes")
        } else {
            Ok(Self(text))
        }
    }
}

impl NameTemplate {
    /// `extension` is the input's, without its dot.
    pub fn expand(&self, name: &OsStr, extension: &[u8]) -> OsString {
        let name = name.as_bytes();
        let stem =
            if extension.is_empty() { name } else { &name[..name.len() - extension.len() - 1] };
        let (mut expanded, mut rest) = (Vec::new(), self.0.as_str());
        while let Some(start) = rest.find('{') {
            expanded.extend(&rest.as_bytes()[..start]);
            expanded.extend(if rest[start..].starts_with(NAME) { name } else { stem });
            rest = &rest[start + NAME.len()..];
        }
        OsString::from_vec([&expanded, rest.as_bytes()].concat())
    }

    /// With the last part of the name for its extension.
    pub fn expand_simply(&self, name: &OsStr) -> OsString {
        self.expand(name, last_extension(name))
    }

    /// What follows the last placeholder.
    pub fn ending(&self) -> &str {
        self.0.rsplit('}').next().unwrap_or_default()
    }

    /// Whether its names can be told from inputs, and traced back to them.
    pub fn can_be_marker(&self) -> bool {
        self.0.matches('{').count() == 1 && self.0.len() > NAME.len()
    }

    /// What the one placeholder stands for in this name, if the name fits.
    pub fn placeholder_in<'a>(&self, name: &'a OsStr) -> Option<&'a OsStr> {
        let beginning = self.0.split('{').next().unwrap_or_default();
        let middle = name
            .as_bytes()
            .strip_prefix(beginning.as_bytes())?
            .strip_suffix(self.ending().as_bytes())?;
        (!middle.is_empty()).then(|| OsStr::from_bytes(middle))
    }
}

/// What follows the last dot. Empty if there is none.
pub(super) fn last_extension(name: &OsStr) -> &[u8] {
    std::path::Path::new(name).extension().unwrap_or_default().as_bytes()
}
