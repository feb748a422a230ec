//! The records without a job: those of version 2, and those of a mirror.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::history::{Record, Segments, Subject};
use crate::outcome::InputErrorKind;
use crate::sys::name_hash;

/// What is needed of a file's latest record.
#[derive(Clone, Copy)]
pub(super) struct EarlierRecord {
    pub number: u64,
    /// The record's time, rounded up, since it is stored in whole milliseconds.
    pub time: SystemTime,
    pub bytes: u64,
    pub result_bytes: Option<u64>,
    pub verdict: u64,
    pub has_failed: bool,
    pub is_version_2: bool,
    /// The file was about to be moved, so if it is in the inbox, someone may have put it back.
    pub was_leaving: bool,
}

#[derive(Deserialize)]
struct Line<'a> {
    event: &'a str,
    number: u64,
    file: u64,
    /// Only version 2 wrote this key.
    birth: Option<u64>,
    job: Option<&'a str>,
}

/// A hash of the problem, and of a built-in solver's answer.
pub(super) fn verdict(problem: Option<&str>, answer: Option<&str>) -> u64 {
    name_hash(format!("{problem:?} {answer:?}").as_ref())
}

/// Each file's latest record, by the hash of its path and inode. Read errors are ignored: a missing
/// record only means that the input runs again.
pub(super) fn read(segments: &Segments) -> HashMap<Subject, EarlierRecord> {
    let mut records = HashMap::<_, EarlierRecord>::new();
    _ = segments.for_each_line(|line| {
        let Ok(Line { event, number, file, birth, job: None }) = serde_json::from_slice(line)
        else {
            return;
        };
        if event != "result" {
            let record = records.get_mut(&Subject(file)).filter(|it| it.number == number);
            return record.into_iter().for_each(|it| it.was_leaving = event == "moving");
        }
        // A conflict says nothing about the input, and a job never fails as one.
        let is_verdict =
            |it: &Record| it.error.as_ref().is_none_or(|it| it.kind != InputErrorKind::Conflict);
        let record = serde_json::from_slice(line).ok().filter(is_verdict).map(|it| EarlierRecord {
            number,
            time: it.time + Duration::from_millis(1),
            bytes: it.bytes,
            result_bytes: it.result_bytes,
            verdict: verdict(it.problem.as_deref(), it.answer.as_deref()),
            has_failed: it.error.is_some(),
            is_version_2: birth.is_some(),
            was_leaving: false,
        });
        match record {
            Some(record) => records.insert(Subject(file), record),
            None => records.remove(&Subject(file)),
        };
    });
    records
}
