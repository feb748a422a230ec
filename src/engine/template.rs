//! A file name that is made from an input's name, as `result`, `with` and `input.marker` give it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

const NAME: &str = "{name}";
const STEM: &str = "{stem}";
const DATE: &str = "{date}";
const TIME: &str = "{time}";

/// Text with `{name}` for the input's name, and `{stem}` for that without its extension. A result's
/// may also have the `{date}` and `{time}` of its arrival.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct NameTemplate {
    text: String,
    /// The problems' extensions, so that the stem of `a.tar.gz` can be `a`.
    extensions: Arc<[String]>,
}

impl PartialEq for NameTemplate {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl From<NameTemplate> for String {
    fn from(template: NameTemplate) -> Self {
        template.text
    }
}

impl TryFrom<String> for NameTemplate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let literal =
            [NAME, STEM, DATE, TIME].iter().fold(text.clone(), |text, it| text.replace(it, ""));
        if literal == text || literal.contains(['{', '}']) {
            Err(
                "expected a name with {name} or {stem}, and no other braces; a `result` may also have {date} and {time}",
            )
        } else if text.starts_with('.') || text.contains(['/', '\0']) || literal.len() > 64 {
            Err("expected a file name that is not hidden, has no `/`, and adds at most 64 bytes")
        } else {
            Ok(Self { text, extensions: Arc::default() })
        }
    }
}

impl NameTemplate {
    /// The same template, for inputs that may have one of these extensions.
    pub fn with_extensions(&self, extensions: &Arc<[String]>) -> Self {
        Self { text: self.text.clone(), extensions: Arc::clone(extensions) }
    }

    /// The same template, for names that are all stem.
    pub fn with_whole_name(&self) -> Self {
        Self { text: self.text.replace(STEM, NAME), extensions: Arc::default() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The name of an input's marker or companion.
    pub fn expand(&self, name: &OsStr) -> OsString {
        self.expand_at(name, SystemTime::UNIX_EPOCH)
    }

    /// The name for an input that `arrived` at this time. `{time}` is local, and has no colons,
    /// which shares refuse.
    pub fn expand_at(&self, name: &OsStr, arrived: SystemTime) -> OsString {
        let arrival = |format| {
            TimeZone::system()
                .to_datetime(arrived.try_into().unwrap_or(Timestamp::MAX))
                .strftime(format)
                .to_string()
        };
        let (extension, name) = (extension_among(&self.extensions, name), name.as_bytes());
        let stem =
            if extension.is_empty() { name } else { &name[..name.len() - extension.len() - 1] };
        let (mut expanded, mut rest) = (Vec::new(), self.text.as_str());
        while let Some(start) = rest.find('{') {
            expanded.extend(&rest.as_bytes()[..start]);
            match &rest[start..start + NAME.len()] {
                NAME => expanded.extend(name),
                STEM => expanded.extend(stem),
                DATE => expanded.extend(arrival("%Y-%m-%d").bytes()),
                _ => expanded.extend(arrival("%H-%M-%S").bytes()),
            }
            rest = &rest[start + NAME.len()..];
        }
        OsString::from_vec([&expanded, rest.as_bytes()].concat())
    }

    /// What follows the last placeholder.
    pub fn ending(&self) -> &str {
        self.text.rsplit('}').next().unwrap_or_default()
    }

    /// Whether its names can be told from inputs, and traced back to them.
    pub fn can_be_marker(&self) -> bool {
        self.text.matches('{').count() == 1 && self.text.len() > NAME.len() && !self.has_arrival()
    }

    pub fn has_arrival(&self) -> bool {
        self.text.contains(DATE) || self.text.contains(TIME)
    }

    /// The template as written, then in capitals and in small letters, since `MAP.SHP` comes with
    /// `MAP.DBF`.
    pub fn spellings(&self) -> impl Iterator<Item = Self> {
        let capitals =
            [NAME, STEM].iter().fold(self.text.to_ascii_uppercase(), |text, placeholder| {
                text.replace(&placeholder.to_ascii_uppercase(), placeholder)
            });
        let others = [capitals, self.text.to_ascii_lowercase()]
            .into_iter()
            .filter(|text| *text != self.text);
        [self.clone()]
            .into_iter()
            .chain(others.map(|text| Self { text, extensions: Arc::clone(&self.extensions) }))
    }

    /// What the one placeholder stands for in this name, if the name fits.
    pub fn placeholder_in<'a>(&self, name: &'a OsStr) -> Option<&'a OsStr> {
        let beginning = self.text.split('{').next().unwrap_or_default();
        let middle = name
            .as_bytes()
            .strip_prefix(beginning.as_bytes())?
            .strip_suffix(self.ending().as_bytes())?;
        (!middle.is_empty()).then(|| OsStr::from_bytes(middle))
    }
}

/// The longest of `claimed` that the name ends in, or else what follows its last dot, if anything.
pub(super) fn extension_among<'a>(claimed: &[String], name: &'a OsStr) -> &'a [u8] {
    let bytes = name.as_bytes();
    let mut endings =
        (1..bytes.len()).filter(|&dot| bytes[dot] == b'.').map(|dot| &bytes[dot + 1..]);
    endings
        .find(|ending| claimed.iter().any(|own| ending.eq_ignore_ascii_case(own.as_bytes())))
        .unwrap_or_else(|| std::path::Path::new(name).extension().unwrap_or_default().as_bytes())
}
