//! Whether the result of a program for an input that stays still holds, so that it need not run again.
//!
//! Such a result is labelled with a hash of its [`RunKey`] and of its own bytes. It holds only if the
//! same hash comes out again.

use std::sync::Arc;

use super::compare::{PREVIEW_BYTES, read_start};
use super::label::RUN;
use super::{Change, Effect, Outbox};
use crate::cancel::Cancel;
use crate::engine::{Digest, Problem, Solved, Work};
use crate::input::{Input, InputPath};
use crate::outcome::{Answer, InputError, InputErrorKind};
use crate::sys::{Stamp, hash_numbers, name_hash};
use crate::text::escape_path;

/// A hash of all that makes two runs of a program the same run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunKey(u64);

impl RunKey {
    /// `settings` is a hash of what the problem runs and makes. The ctime is left out, because a
    /// `chown` or a backup's hard link moves it too. The digest tells of any change that it would.
    pub fn new(settings: u64, path: &InputPath, stamp: Stamp, digest: Digest) -> Self {
        let path = name_hash(path.as_path().as_os_str());
        Self(hash_numbers([settings, path, stamp.identity, stamp.modified, digest.0]))
    }

    /// `result` is the digest of a file. A folder has none: it is always flushed, so it cannot be
    /// torn, and what people add to it is no reason to replace it.
    pub(super) fn label(self, result: Option<Digest>) -> Vec<u8> {
        format!("{:016x}", hash_numbers([self.0, result.map_or(0, |digest| digest.0)])).into()
    }
}

impl Outbox {
    /// The input's result, if it is that of the run with this key.
    pub fn cached_result(
        &self,
        input: &Input,
        problem: &Arc<Problem>,
        key: RunKey,
    ) -> Option<Effect> {
        let (path, input_name) = (input.path.folder(), input.path.name());
        let folder = self.tree.folder(path).ok()?;
        let find = |wanted| self.kept_result(&folder, &wanted, input.path).ok().flatten();
        let answer = find(self.style.answer_name(input_name, Some(problem)));
        let (is_answer, name) =
            (answer.is_some(), answer.xor(find(self.style.failure_name(input_name)))?);
        let (file, stat) = folder.open_file(&name).ok()?;
        if self.reuses_since.is_some_and(|since| stat.modified() < since) {
            return None;
        }
        let label = self.read_label(&RUN, &file, input.path.as_path())?;
        let digest = stat.is_file().then(|| Digest::of(&file, &Cancel::default()));
        if label != key.label(digest.transpose().ok()?) {
            return None;
        }
        let outcome = if !is_answer {
            let message =
                format!("it failed in an earlier run: see {}", escape_path(name.as_ref()));
            let error = InputError::new(InputErrorKind::Command, message);
            Err(error.with_hint("`dropsolve retry` has it run again").into())
        } else if stat.is_folder() {
            Ok(Answer { bytes: "a folder".into(), counts: Vec::new() })
        } else {
            Ok(Answer { bytes: read_start(&file, PREVIEW_BYTES).ok()?, counts: Vec::new() })
        };
        let work = Work { bytes: input.stat.size(), ..Work::default() };
        let solved = Solved { work, ..Solved::new(Some(Arc::clone(problem)), outcome) };
        Some(Effect { solved, change: Change::Unchanged, result: Some((name, stat.size())) })
    }
}
