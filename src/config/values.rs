//! Sizes, durations and the like. Checked while parsing, so that an error has its line.

use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use encoding_rs::Encoding;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) const MAX_THREADS: usize = 1024;
/// The longest duration allowed, so that adding one to the clock cannot overflow.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogLevel {
    Off,
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

impl From<LogLevel> for log::LevelFilter {
    fn from(level: LogLevel) -> Self {
        Self::iter().nth(level as usize).unwrap_or(Self::Trace)
    }
}

/// A number of threads; 0 is one per core.
#[derive(Serialize)]
pub(super) struct Threads(pub usize);

impl<'de> Deserialize<'de> for Threads {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = toml::Value::deserialize(deserializer)?.as_integer();
        let threads = number
            .and_then(|number| number.try_into().ok())
            .filter(|&threads| threads <= MAX_THREADS);
        threads.map(Self).ok_or_else(|| {
            D::Error::custom(format!("expected a number from 0 (one per core) to {MAX_THREADS}"))
        })
    }
}

/// An encoding, named by one of its labels in the WHATWG Encoding Standard.
#[derive(Clone, Copy)]
pub(crate) struct EncodingLabel(pub &'static Encoding);

impl FromStr for EncodingLabel {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or(
            "expected the WHATWG label of an encoding, such as utf-8, utf-16le, windows-1250, \
             shift_jis (for CP932), euc-kr (for CP949), gbk or big5",
        )
    }
}

impl<'de> Deserialize<'de> for EncodingLabel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl Serialize for EncodingLabel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.name().to_lowercase())
    }
}

/// A number of bytes, of at least `LEAST`.
#[derive(Clone, Copy)]
pub(crate) struct Size<const LEAST: u64 = 1>(pub u64);

impl<'de, const LEAST: u64> Deserialize<'de> for Size<LEAST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(number) => number.try_into().ok(),
            toml::Value::String(text) => text.parse().ok().map(|ByteSize(bytes)| bytes),
            _ => None,
        };
        let what = if LEAST == 0 { "0, or a size" } else { "a size above zero," };
        bytes.filter(|&bytes| bytes >= LEAST).map(Self).ok_or_else(|| {
            D::Error::custom(format!("expected {what} such as \"64 MiB\" or \"4 GiB\""))
        })
    }
}

impl<const LEAST: u64> Serialize for Size<LEAST> {
    /// Writes the size in the largest unit that is exact, so that it reads back the same.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let power = (self.0.max(1).trailing_zeros() / 10).min(4);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
        serializer.collect_str(&format_args!("{} {unit}", self.0 >> (10 * power)))
    }
}

/// Reads a duration such as `1h 30m`. humantime panics on some sums near its limit, so it is given
/// one term at a time.
pub(crate) fn parse_duration(mut text: &str) -> Option<Duration> {
    let mut sum = Duration::ZERO;
    loop {
        let unit = text.find(char::is_alphabetic).unwrap_or(text.len());
        let next = text[unit..].find(|character: char| character.is_ascii_digit());
        let (term, rest) = text.split_at(next.map_or(text.len(), |offset| unit + offset));
        sum = sum.checked_add(humantime::parse_duration(term).ok()?)?;
        if rest.is_empty() {
            return Some(sum);
        }
        text = rest;
    }
}

/// A duration written with its unit.
pub(super) mod duration {
    use super::*;

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        match value.as_str().and_then(parse_duration) {
            Some(duration) if duration <= LONGEST => Ok(duration),
            Some(_) => Err(D::Error::custom("expected a duration of at most a year")),
            None => Err(D::Error::custom(
                "expected a duration with its unit, such as \"500ms\", \"10s\" or \"2m\"",
            )),
        }
    }

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*duration))
    }
}

/// A duration above zero.
pub(super) mod period {
    pub use super::duration::serialize;
    use super::*;

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        let period = Some(duration::deserialize(deserializer)?).filter(|period| !period.is_zero());
        period.ok_or_else(|| D::Error::custom("expected a duration above zero, such as \"10s\""))
    }
}

/// How long something is kept. Unlike other durations, it may be years.
pub(super) mod optional_age {
    use super::*;

    const LONGEST: Duration = super::LONGEST.saturating_mul(100);

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let age = toml::Value::deserialize(from)?.as_str().and_then(parse_duration);
        age.filter(|age| !age.is_zero() && *age <= LONGEST).map(Some).ok_or_else(|| {
            D::Error::custom("expected a duration above zero and up to 100 years, such as \"30d\"")
        })
    }

    pub fn serialize<S: Serializer>(age: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        duration::serialize(&age.unwrap_or_default(), to)
    }
}

/// A file's mode in octal. It is a string, since TOML reads a bare 644 as decimal.
pub(crate) mod file_mode {
    use super::*;

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
        let value = toml::Value::deserialize(from)?;
        match value.as_str().and_then(|text| u32::from_str_radix(text, 8).ok()) {
            Some(mode @ 0o600..=0o777) => Ok(Some(mode)),
            Some(..0o600) => Err(D::Error::custom(
                "expected a mode that lets dropsolve read and write its results, such as \"644\"",
            )),
            _ => Err(D::Error::custom("expected a mode in quotes, such as \"644\"")),
        }
    }

    pub fn serialize<S: Serializer>(mode: &Option<u32>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{:o}", mode.unwrap_or_default()))
    }
}
