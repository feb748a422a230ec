//! Whether a program's result for an input that stays is still valid, so that the program need not
//! run again.
//!
//! Such a result is labelled with a hash of its [`RunKey`] and of its own bytes. It is valid only
//! if the same hash comes out again. The label also holds the time of the run, since a program may
//! set any mtime.

use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::SystemTime;

use super::compare::{PREVIEW_BYTES, read_start};
use super::label::RUN;
use super::{Change, Effect, Origin, Outbox, ResultName};
use crate::cancel::Cancel;
use crate::engine::{Digest, Problem, Solved, Work};
use crate::input::{Input, InputPath};
use crate::outcome::{Answer, InputError, InputErrorKind};
use crate::sys::{Folder, Stamp, Stat, hash_numbers, name_hash};
use crate::text::escape_path;

/// A hash of all that makes two runs of a program the same run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunKey(u64);

impl RunKey {
    /// `settings` is a hash of what the problem runs and makes. The ctime is left out, because a
    /// `chown` or a backup's hard link moves it too. The digest shows any change of content.
    pub fn new(settings: u64, path: &InputPath, stamp: Stamp, digest: Digest) -> Self {
        let path = name_hash(path.as_path().as_os_str());
        Self(hash_numbers([settings, path, stamp.identity, stamp.modified, digest.0]))
    }

    /// The label for a result that is made now.
    pub(super) fn label(self, result: Option<Digest>) -> Vec<u8> {
        format!("{} {}", self.hash_with(result), humantime::format_rfc3339_nanos(SystemTime::now()))
            .into()
    }

    /// `result` is the digest of a file. A folder has none: it is always flushed, so it cannot be
    /// torn, and what people add to it is no reason to replace it.
    fn hash_with(self, result: Option<Digest>) -> String {
        format!("{:016x}", hash_numbers([self.0, result.map_or(0, |digest| digest.0)]))
    }
}

/// Splits a label into its hash and its time. A label that was added by a migration has no time.
fn parse_label(label: &[u8]) -> Option<(&str, Option<SystemTime>)> {
    let mut parts = str::from_utf8(label).ok()?.split(' ');
    let (hash, time) = (parts.next()?, parts.next());
    Some((hash, time.and_then(|time| humantime::parse_rfc3339(time).ok())))
}

/// The one result that an input has in the outbox.
pub(crate) struct FoundResult {
    pub folder: Arc<Folder>,
    pub name: OsString,
    pub wanted: ResultName,
    pub is_answer: bool,
    pub file: File,
    pub stat: Stat,
}

impl Outbox {
    /// The input's result, if it is that of the run with this key.
    pub fn cached_result(
        &self,
        input: &Input,
        problem: &Arc<Problem>,
        key: RunKey,
    ) -> Option<Effect> {
        let result = self.find_result(input, Some(problem))?;
        self.is_labelled_as_run(&result, input, || Some(key))
            .then(|| result.effect(input, problem))?
    }

    /// The input's answer or its failure. Returns `None` if there is neither, or both.
    pub fn find_result(&self, input: &Input, problem: Option<&Problem>) -> Option<FoundResult> {
        self.find_result_from(&self.origin, input, problem)
    }

    pub fn find_result_from(
        &self,
        origin: &Origin,
        input: &Input,
        problem: Option<&Problem>,
    ) -> Option<FoundResult> {
        let (path, input_name) = (input.path.folder(), input.path.name());
        let folder = self.tree.folder(path).ok()?;
        let results = self.result_folder((&folder, path), origin).ok()?;
        let find = |wanted| results.result_of(input_name, &wanted).ok().flatten();
        let answer = find(self.style.answer_name(input.naming(), problem));
        let (is_answer, name) =
            (answer.is_some(), answer.xor(find(self.style.failure_name(input_name)))?);
        self.open_result(input, problem, (name, is_answer))
    }

    pub fn open_result(
        &self,
        input: &Input,
        problem: Option<&Problem>,
        (name, is_answer): (OsString, bool),
    ) -> Option<FoundResult> {
        let folder = self.tree.folder(input.path.folder()).ok()?;
        let (file, stat) = folder.open_file(&name).ok()?;
        let made = || {
            let label = self.read_label(&RUN, &file, input.path.as_path());
            label.and_then(|label| parse_label(&label)?.1).unwrap_or(stat.modified())
        };
        if self.reuses_since.is_some_and(|since| made() < since) {
            return None;
        }
        let wanted = match is_answer {
            true => self.style.answer_name(input.naming(), problem),
            false => self.style.failure_name(input.path.name()),
        };
        Some(FoundResult { folder, name, wanted, is_answer, file, stat })
    }

    pub fn has_run_label(&self, result: &FoundResult, input: &Input) -> bool {
        self.read_label(&RUN, &result.file, input.path.as_path()).is_some()
    }

    /// Whether the result's label matches the run's key. `key` reads the whole input, so it is
    /// called only if there is a label.
    pub fn is_labelled_as_run(
        &self,
        result: &FoundResult,
        input: &Input,
        key: impl FnOnce() -> Option<RunKey>,
    ) -> bool {
        let label = self.read_label(&RUN, &result.file, input.path.as_path());
        label.as_deref().and_then(parse_label).is_some_and(|(hash, _)| {
            key().and_then(|key| result.hash_for(key)).as_deref() == Some(hash)
        })
    }

    pub fn label_as_run(&self, result: &FoundResult, input: &Input, key: RunKey) {
        if let Some(hash) = result.hash_for(key) {
            self.write_label(&RUN, &result.file, input.path.as_path(), hash.as_bytes());
        }
    }
}

impl FoundResult {
    /// The outcome that this result stands for, as if the program had just run.
    pub fn effect(&self, input: &Input, problem: &Arc<Problem>) -> Option<Effect> {
        let Self { name, file, stat, .. } = self;
        let outcome = if !self.is_answer {
            let message =
                format!("it failed in an earlier run: see {}", escape_path(name.as_ref()));
            let error = InputError::new(InputErrorKind::Command, message);
            Err(error.with_hint("`dropsolve retry` has it run again").into())
        } else if stat.is_folder() {
            Ok(Answer { bytes: "a folder".into(), counts: Vec::new() })
        } else {
            Ok(Answer { bytes: read_start(file, PREVIEW_BYTES).ok()?, counts: Vec::new() })
        };
        let work = Work { bytes: input.stat.size(), ..Work::default() };
        let solved = Solved { work, ..Solved::new(Some(Arc::clone(problem)), outcome) };
        Some(Effect {
            solved,
            change: Change::Unchanged,
            result: Some((name.clone(), stat.size())),
        })
    }

    fn hash_for(&self, key: RunKey) -> Option<String> {
        let digest =
            || (&self.file).rewind().and_then(|()| Digest::of(&self.file, &Cancel::default()));
        Some(key.hash_with(self.stat.is_file().then(digest).transpose().ok()?))
    }
}
