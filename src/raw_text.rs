//! Names and other bytes that have to come back from JSON exactly as they were.

use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize, Serializer};

/// Bytes that are stored in JSON as a string if they are UTF-8, and otherwise as an array.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Json")]
pub(crate) struct RawText(pub OsString);

#[derive(Deserialize)]
#[serde(untagged)]
enum Json {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Json> for RawText {
    fn from(json: Json) -> Self {
        match json {
            Json::Text(text) => Self(text.into()),
            Json::Bytes(bytes) => bytes.into(),
        }
    }
}

impl From<Vec<u8>> for RawText {
    fn from(bytes: Vec<u8>) -> Self {
        Self(OsString::from_vec(bytes))
    }
}

impl Serialize for RawText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize(self, serializer)
    }
}

/// Serialises bytes as a [`RawText`] does, without copying them into one.
pub(crate) fn serialize<S: Serializer>(text: &OsStr, serializer: S) -> Result<S::Ok, S::Error> {
    match text.to_str() {
        Some(text) => serializer.serialize_str(text),
        None => serializer.collect_seq(text.as_encoded_bytes()),
    }
}

impl Deref for RawText {
    type Target = OsStr;

    fn deref(&self) -> &OsStr {
        &self.0
    }
}
