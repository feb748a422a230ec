//! The lines of the history. Each is a JSON object that opens with the same four keys, so that a
//! reader can pass over a line without parsing the rest.

use std::io::Write;

use serde::{Deserialize, Serialize};

use crate::history::{LARGEST_NUMBER, Record};

/// What a line tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// A result is about to appear. With no `Result` after it, a crash came in between.
    Publishing,
    /// The line also has the keys of a [`Record`].
    Result,
    /// The input is about to be moved, and the line has a [`Move`].
    Moving,
    /// The input has been moved or deleted.
    Left,
    /// The move failed.
    Stayed,
}

const NAMES: [(Event, &str); 5] = [
    (Event::Publishing, "publishing"),
    (Event::Result, "result"),
    (Event::Moving, "moving"),
    (Event::Left, "left"),
    (Event::Stayed, "stayed"),
];

/// The four keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Head {
    pub event: Event,
    /// Counts records, from 1. A later line about a record repeats it.
    pub number: u64,
    /// A hash of the input's path and inode.
    pub file: u64,
    /// A hash of the input's size and birth time, on a `Result`.
    pub birth: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    pub moved_to: String,
}

impl Head {
    pub fn new(event: Event, number: u64, file: u64) -> Self {
        Self { event, number, file, birth: 0 }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_keys(out);
        out.extend(b"}\n");
    }

    /// `rest` is a [`Record`] or a [`Move`].
    pub fn write_with(&self, rest: &impl Serialize, out: &mut Vec<u8>) {
        self.write_keys(out);
        let brace = out.len();
        serde_json::to_writer(&mut *out, rest).expect("every key is a string");
        out[brace] = b',';
        out.push(b'\n');
    }

    fn write_keys(&self, out: &mut Vec<u8>) {
        let Self { event, number, file, birth } = self;
        let (_, event) = NAMES[*event as usize];
        _ = write!(out, r#"{{"event":"{event}","number":{number},"file":{file},"birth":{birth}"#);
    }

    /// `None` for a line that is damaged, or of a later release.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let rest = line.strip_prefix(br#"{"event":""#)?;
        let (event, mut rest) = NAMES
            .iter()
            .find_map(|(event, name)| Some((*event, rest.strip_prefix(name.as_bytes())?)))?;
        let mut value = |key: &str| {
            let after_key = rest.strip_prefix(key.as_bytes())?;
            let digits;
            (digits, rest) = after_key.split_at(memchr::memchr2(b',', b'}', after_key)?);
            str::from_utf8(digits).ok()?.parse().ok()
        };
        let number = value(r#"","number":"#).filter(|&number| number < LARGEST_NUMBER)?;
        Some(Self { event, number, file: value(r#","file":"#)?, birth: value(r#","birth":"#)? })
    }
}

/// The record on a line, if it has a whole one.
pub(super) fn record_on(head: Head, line: &[u8]) -> Option<Record> {
    (head.event == Event::Result).then(|| serde_json::from_slice(line).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_reads_back_and_its_line_is_json() {
        for (event, name) in NAMES {
            let (head, mut line) = (Head { event, number: 7, file: u64::MAX, birth: 3 }, vec![]);
            head.write_with(&Move { moved_to: "a,\"}\n".into() }, &mut line);
            assert_eq!(Head::parse(&line), Some(head));
            let json: serde_json::Value = serde_json::from_slice(&line).unwrap();
            assert_eq!((&json["event"], &json["moved_to"]), (&name.into(), &"a,\"}\n".into()));
            assert!((0..60).all(|length| Head::parse(&line[..length]).is_none()));
        }
    }
}
