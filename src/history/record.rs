//! The record of one result. Log lines, the status, reports, tables, the history and the hook all
//! describe a result by its record.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::engine::{Solved, Work};
use crate::input::InputPath;
use crate::outbox::{Effect, preview};
use crate::outcome::InputError;
use crate::sys::{Access, Stamp};
use crate::text::{escape_path, spell_path, unicode, unspell_path};

/// What became of an input. Its JSON form is a released format, which leaves out unknown values.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(with = "rfc3339")]
    pub time: SystemTime,
    /// The ID of its job. Only a queue has jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(with = "spelled_path")]
    pub input: InputPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    pub outcome: RecordOutcome,
    /// The input's size.
    pub bytes: u64,
    pub seconds: f64,
    pub attempts: u32,
    /// An absolute path, as is `moved_to`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// Only from a built-in solver: a program's answer may be someone's document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "in_answer_order")]
    pub counts: Vec<(Cow<'static, str>, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Box<InputError>>,
    /// The last lines that a program wrote to standard error, escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    /// Not everyone who can read the record can read the input, so the record quotes no content.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// Which file was answered, for `submit --wait`. Only the history's own lines have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RecordOutcome {
    Solved,
    Failed,
}

impl RecordOutcome {
    pub fn label(self) -> &'static str {
        if self == Self::Solved { "solved" } else { "failed" }
    }
}

impl Record {
    /// The record of an outcome that has no result file, as in `check`.
    pub fn new(input: &InputPath, solved: &Solved) -> Self {
        let Work { bytes, took, attempts } = solved.work;
        let answer = solved.outcome.as_ref().ok().filter(|_| !solved.is_by_program());
        let error = solved.outcome.as_ref().err();
        let counts = answer.iter().flat_map(|answer| &answer.counts);
        Self {
            time: SystemTime::now(),
            job: None,
            input: input.clone(),
            problem: solved.problem_name().map(String::from),
            outcome: if error.is_some() { RecordOutcome::Failed } else { RecordOutcome::Solved },
            bytes,
            seconds: took.as_micros() as f64 / 1e6,
            attempts,
            result: None,
            result_bytes: None,
            moved_to: None,
            answer: answer.map(|answer| unicode(answer.as_line())),
            counts: counts.map(|&(label, count)| (label.into(), count)).collect(),
            error: error.cloned(),
            stderr: error.map_or_else(|| solved.stderr.clone(), |error| error.stderr()),
            private: false,
            stamp: None,
        }
    }

    /// The record, stripped of content if `access` says that the input is private.
    pub fn for_access(self, access: &Access) -> Self {
        if access.is_private() { self.without_content() } else { self }
    }

    pub fn without_content(self) -> Self {
        let error = self.error.map(|error| Box::new(error.without_content()));
        Self { answer: None, counts: Vec::new(), error, stderr: None, private: true, ..self }
    }

    /// The record of a result in `outbox`, which is an absolute path.
    pub fn in_outbox(outbox: &Path, input: &InputPath, effect: &Effect) -> Self {
        let result = effect.result.as_ref();
        let path = |name: &_| PathBuf::from_iter([outbox, input.folder(), Path::new(name)]);
        Self {
            result: result.map(|(name, _)| spell_path(&path(name))),
            result_bytes: result.map(|&(_, size)| size),
            ..Self::new(input, &effect.solved)
        }
    }

    /// The result's file name. A `\xff` in the record may be an escaped byte or those four
    /// characters, so `exists` decides.
    pub fn result_name(&self, exists: impl Fn(&OsStr) -> bool) -> Option<OsString> {
        let spelled = Path::new(self.result.as_ref()?).file_name()?;
        let bytes = unspell_path(spelled.as_encoded_bytes()).into_os_string();
        Some(if bytes != spelled && exists(spelled) { spelled.into() } else { bytes })
    }

    /// `moved_to`, relative to the archive or the failed folder. That folder may have been moved
    /// since, or be reached by another path.
    pub fn moved_below(&self) -> Option<PathBuf> {
        self.moved_to.as_deref().map(|path| self.mirrored_part(path))
    }

    /// `result`, relative to the outbox.
    pub fn result_below(&self) -> Option<PathBuf> {
        self.result.as_deref().map(|path| self.mirrored_part(path))
    }

    fn mirrored_part(&self, path: &str) -> PathBuf {
        let parts = Vec::from_iter(Path::new(path));
        PathBuf::from_iter(&parts[parts.len().saturating_sub(self.input.depth() + 1)..])
    }

    pub fn json_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(&Self { stamp: None, ..self.clone() })
            .expect("every key is a string");
        line.push(b'\n');
        line
    }

    /// One line, safe to show: the input's path, and its answer or its error.
    pub fn log_line(&self) -> String {
        let Self { input, seconds, .. } = self;
        let problem = self.problem.as_deref().unwrap_or_default();
        let name = self.result.as_ref().and_then(|path| Path::new(path).file_name());
        match (&self.error, &self.answer, name.zip(self.result_bytes)) {
            (Some(error), ..) => error.headline(input),
            (_, Some(answer), _) => format!("{input}: {problem}: {}", preview(answer.as_bytes())),
            (.., Some((name, size))) => {
                let (name, size) = (escape_path(name.as_ref()), ByteSize(size));
                format!("{input}: {problem}: {name}, {size} in {seconds:.3} s")
            }
            _ => format!("{input}: {problem}: solved in {seconds:.3} s"),
        }
    }
}

mod rfc3339 {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(*time))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        humantime::parse_rfc3339(<&str>::deserialize(from)?).map_err(D::Error::custom)
    }
}

mod spelled_path {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(path: &InputPath, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&spell_path(path.as_path()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<InputPath, D::Error> {
        String::deserialize(from).map(InputPath::new)
    }
}

mod in_answer_order {
    use indexmap::IndexMap;
    use serde::{Deserializer, Serializer};

    use super::*;

    type Counts = Vec<(Cow<'static, str>, u64)>;

    pub fn serialize<S: Serializer>(counts: &Counts, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(counts.iter().map(|(label, count)| (label, count)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Counts, D::Error> {
        IndexMap::deserialize(from).map(|counts: IndexMap<_, _>| counts.into_iter().collect())
    }
}
