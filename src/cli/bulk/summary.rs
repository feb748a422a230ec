//! The end of a run, in words and as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Wording;
use crate::batch::{Sample, Tally};
use crate::input::InputPath;
use crate::outcome::InputErrorKind;
use crate::report::{Overview, Remarks, RowStatus};
use crate::text::{escape_path, unicode};

const LOGGED: &str = "-v logs them all";

pub(super) struct Summary<'a> {
    pub tally: &'a Tally,
    pub wording: &'a Wording,
    /// The program after `--`, or empty.
    pub program: &'a [OsString],
    pub remarks: Remarks,
    /// Visible files that are no inputs because of their names.
    pub left_alone: u64,
    pub took: Duration,
    pub is_interrupted: bool,
}

impl Summary<'_> {
    /// Failures by kind, what else went undone, slow cases, what was left out, and hints.
    pub fn details(&self) -> String {
        let mut lines = Vec::new();
        for ((kind, how), sample) in &self.tally.failures {
            // A conflict with a file of the user's own writes nothing.
            let in_files =
                self.wording.failure_files.as_ref().filter(|_| *kind != InputErrorKind::Conflict);
            let rest = in_files.map_or(LOGGED.into(), |folder| {
                format!("{LOGGED}; see also the *.err files in {folder}")
            });
            let how = how.map(|how| format!(", {how}")).unwrap_or_default();
            lines.extend(section(&format!("failed, {kind}{how}"), sample, &rest));
        }
        for (status, sample) in &self.tally.others {
            let heading = match status {
                RowStatus::Blocked => "skipped, for an environment error",
                _ => status.label(),
            };
            lines.extend(section(heading, sample, LOGGED));
        }
        if self.tally.slowest.keys().len() > 0 {
            lines.push("slowest:".into());
            lines.extend(self.tally.slowest.keys().map(|(Reverse(took), path)| {
                format!("  {:7.3} s  {}", took.as_secs_f64(), path.0)
            }));
        }
        lines.extend(self.left_out());
        lines.extend(self.hints().map(|hint| format!("hint: {hint}")));
        lines.into_iter().map(|line| line + "\n").collect()
    }

    fn left_out(&self) -> impl Iterator<Item = String> {
        let by_name = match self.left_alone {
            0 => None,
            1 => Some("1 file was left alone because of its name; -v says why".into()),
            count => {
                Some(format!("{count} files were left alone because of their names; {LOGGED}"))
            }
        };
        self.remarks.left_out.iter().cloned().chain(by_name)
    }

    fn hints(&self) -> impl Iterator<Item = String> {
        let timeout = self.tally.timeout_hint.iter().map(|hint| format!("for time-outs, {hint}"));
        self.remarks.hints.iter().cloned().chain(timeout)
    }

    pub fn last_line(&self) -> String {
        let counts: Vec<_> = self.counts().map(|(name, count)| format!("{count} {name}")).collect();
        let total = self.tally.total();
        let files = if total == 1 { "file" } else { "files" };
        let start = match self.is_interrupted {
            true => format!("interrupted ({} to finish) after ", self.wording.to_finish),
            false => String::new(),
        };
        format!(
            "{start}{total} {files} in {:.2} s: {}{}",
            self.took.as_secs_f64(),
            counts.join(", "),
            self.wording.closing
        )
    }

    pub fn overview(&self) -> Overview<'_> {
        let program: Vec<_> = self.program.iter().map(|word| escape_path(word.as_ref())).collect();
        Overview {
            title: &self.wording.title,
            program: (!program.is_empty()).then(|| program.join(" ")),
            judged_by: self.wording.judged_by.as_deref(),
            last_line: self.last_line(),
            total: self.tally.total(),
            counts: self.counts().collect(),
            remarks: Remarks { left_out: self.left_out().collect(), hints: self.hints().collect() },
            is_interrupted: self.is_interrupted,
        }
    }

    pub fn to_json<'a>(&self, listed: impl Iterator<Item = &'a InputPath>) -> Value {
        let counts = [("total", self.tally.total())].into_iter().chain(self.counts());
        let mut fields: Map<_, _> =
            counts.map(|(name, count)| (name.into(), count.into())).collect();
        let mut by_kind = BTreeMap::<_, u64>::new();
        for ((kind, _), sample) in &self.tally.failures {
            *by_kind.entry(kind).or_default() += sample.count;
        }
        fields.insert("failed_by_kind".into(), json!(by_kind));
        if self.left_alone > 0 {
            fields.insert("left_alone".into(), json!(self.left_alone));
        }
        if !self.tally.causes.is_empty() {
            fields.insert("failed_by_cause".into(), json!(self.tally.causes));
        }
        fields.insert(
            self.wording.listed_as.into(),
            listed.map(|path| unicode(path.as_bytes())).collect(),
        );
        fields.insert("interrupted".into(), json!(self.is_interrupted));
        fields.into()
    }

    fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let own =
            self.wording.counts.iter().map(|&status| (status.label(), self.tally.count(status)));
        own.chain([("skipped", self.tally.skipped())])
    }
}

fn section(heading: &str, sample: &Sample, rest: &str) -> Vec<String> {
    let mut lines = vec![format!("{heading} ({}):", sample.count)];
    lines.extend(sample.lines.iter().flat_map(|row| row.lines()).map(|line| format!("  {line}")));
    let more = sample.count - sample.lines.keys().len() as u64;
    lines.extend((more > 0).then(|| format!("  and {more} more: {rest}")));
    lines
}
