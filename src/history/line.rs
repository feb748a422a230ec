//! The lines of the history. Each is a JSON object that opens with the same keys, so that a
//! reader can pass over a line without parsing the rest.

use std::io::Write;

use serde::{Deserialize, Serialize};

use crate::history::{LARGEST_NUMBER, Record};

/// The kind of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// A mirror's result is about to be published. If no `Result` follows, a crash came in between.
    Publishing,
    /// The line also has the keys of a [`Record`].
    Result,
    /// The line has a [`Move`].
    Moving,
}

/// The events' names, indexed by event. `stayed` is only read, never written.
const NAMES: [(Event, &str); 4] = [
    (Event::Publishing, "publishing"),
    (Event::Result, "result"),
    (Event::Moving, "moving"),
    (Event::Moving, "stayed"),
];

/// The keys that a line opens with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Head {
    pub event: Event,
    /// The record's number, counted from 1. A later line about the record repeats it.
    pub number: u64,
    pub subject: Subject,
    /// The number of an earlier record of the same job, which this one replaces.
    pub replaces: Option<u64>,
}

/// A hash that identifies what a line is about: a mirror's input, or a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Subject(pub u64);

/// Where an input is about to be moved. `moved_to` is `None` if that move has failed.
#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    pub moved_to: Option<String>,
}

impl Head {
    pub fn new(event: Event, number: u64, subject: Subject) -> Self {
        Self { event, number, subject, replaces: None }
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
        let Self { event, number, subject: Subject(subject), replaces } = self;
        let (_, event) = NAMES[*event as usize];
        _ = write!(out, r#"{{"event":"{event}","number":{number},"file":{subject}"#);
        replaces.inspect(|earlier| _ = write!(out, r#","replaces":{earlier}"#));
    }

    /// `None` for a line that is damaged, or of a kind that is not known.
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
        let subject = Subject(value(r#","file":"#)?);
        Some(Self { event, number, subject, replaces: value(r#","replaces":"#) })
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
        for (event, name) in NAMES.into_iter().take(3) {
            let (head, mut line) =
                (Head { event, number: 7, subject: Subject(u64::MAX), replaces: Some(3) }, vec![]);
            head.write_with(&Move { moved_to: Some("a,\"}\n".into()) }, &mut line);
            assert_eq!(Head::parse(&line), Some(head));
            let json: serde_json::Value = serde_json::from_slice(&line).unwrap();
            assert_eq!((&json["event"], &json["moved_to"]), (&name.into(), &"a,\"}\n".into()));
            assert!((0..55).all(|length| Head::parse(&line[..length]).is_none()));
        }
    }
}
