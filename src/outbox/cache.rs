//! Whether a program's result in the outbox still holds, so that the program need not run again.
//!
//! A result is labelled with hashes of all that went into it and of its own bytes. It holds only if
//! the same hashes come out again. No clock is compared, except for results of format version 1.

use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::SystemTime;

use super::compare::{PREVIEW_BYTES, read_start};
use super::label::Label;
use super::naming::ResultNames;
use super::{Format, Outbox};
use crate::cancel::Cancel;
use crate::engine::{Digest, Problem, Program, Solved};
use crate::input::InputPath;
use crate::outcome::{Answer, InputError, InputErrorKind};
use crate::sys::{Folder, Stat, drop_cached_pages, name_hash};
use crate::text::escape_path;

/// How alike two runs must be for one's result to serve for the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheRule {
    /// For inputs that stay. Touching the input or the config file has the program run again.
    Version,
    /// The same. On a file system where format version 1 kept no labels, its results also hold if
    /// they are newer than all that they depend on. Only for a tree that has been there all along:
    /// a folder that is moved in may bring older files.
    VersionOrTime,
    /// For inputs that leave: the same bytes in the same file, under the same problem.
    Delivery,
}

/// All that a program's result depends on.
#[derive(Clone)]
pub(crate) struct CacheKey {
    /// The problem, its program's files, and the input's path, inode and bytes.
    delivery: u64,
    /// That, and the versions of the input and of the config file.
    version: u64,
    input: Stat,
}

impl CacheKey {
    /// `None` for a program that is not from a config file, which always runs.
    pub fn new(
        problem: &str,
        program: &Program,
        path: &InputPath,
        input: &Stat,
        digest: Digest,
    ) -> Option<Self> {
        let configured = program.configured?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let delivery = hash([
            name_hash(problem.as_ref()),
            program.settings_hash(),
            program.files_hash(),
            name_hash(path.as_path().as_os_str()),
            input.inode(),
            digest.0,
        ]);
        let version = hash([delivery, input.portable_version(), configured.as_nanos() as u64]);
        Some(Self { delivery, version, input: *input })
    }

    /// The two words of a label, for a result with these bytes.
    fn words(&self, format: Format, result: Digest) -> [String; 2] {
        let word =
            |key| format!("{:016x}", hash([key, u64::from(format == Format::Json), result.0]));
        [self.delivery, self.version].map(word)
    }
}

fn hash<const N: usize>(parts: [u64; N]) -> u64 {
    Digest::of_bytes(parts.map(u64::to_le_bytes).as_flattened()).0
}

/// A program's result that holds.
pub(crate) struct CachedResult {
    pub solved: Solved,
    pub(super) folder: Arc<Folder>,
    pub(super) file: File,
}

/// The one result that an input has in the outbox.
struct Published {
    folder: Arc<Folder>,
    name: OsString,
    file: File,
    stat: Stat,
    failed: bool,
}

impl Outbox {
    pub fn cached_result(
        &self,
        input: &InputPath,
        problem: &Arc<Problem>,
        key: &CacheKey,
        rule: CacheRule,
    ) -> Option<CachedResult> {
        let Published { folder, name, mut file, stat, failed } = self.published(input)?;
        if rule == CacheRule::Delivery {
            // The input will leave on the strength of these bytes.
            drop_cached_pages(&file).ok()?;
        }
        let holds_by_version_1 = || {
            let newest_source = problem.program().and_then(Program::last_change);
            // An empty one may have lost its bytes in a power cut.
            stat.size() > 0
                && newest_source.is_some_and(|time| stat.modified() > time.max(key.input.changed()))
        };
        let holds = match self.read_label(&file, stat.changed(), input) {
            Label::Current(label) => {
                let digest = Digest::of(&file, &Cancel::default()).ok()?;
                let [delivery, version] = key.words(self.style.format, digest);
                let word = if rule == CacheRule::Delivery { delivery } else { version };
                label.split(|&byte| byte == b' ').any(|found| found == word.as_bytes())
            }
            Label::Version1(label) => {
                let wanted = format!("{} {:016x}", problem.name, key.input.portable_version());
                label == wanted.as_bytes() && holds_by_version_1()
            }
            Label::Version1Unlabelled => rule == CacheRule::VersionOrTime && holds_by_version_1(),
            Label::None => false,
        };
        file.rewind().ok().filter(|()| holds)?;
        let outcome = if failed {
            let message =
                format!("it failed in an earlier run: see {}", escape_path(name.as_ref()));
            let error = InputError::new(InputErrorKind::Command, message);
            Err(error.with_hint("`batch --force` runs it again").into())
        } else {
            Ok(Answer { bytes: read_start(&file, PREVIEW_BYTES).ok()?, counts: Vec::new() })
        };
        Some(CachedResult { solved: Solved::new(Some(Arc::clone(problem)), outcome), folder, file })
    }

    /// For an input that leaves the inbox: if it is put back, that is a new delivery.
    pub fn forget_cached_result(&self, input: &InputPath) {
        self.published(input).inspect(|result| self.remove_label(&result.file, input));
    }

    pub(super) fn label(&self, result: &File, input: &InputPath, key: &CacheKey, bytes: &[u8]) {
        let words = key.words(self.style.format, Digest::of_bytes(bytes));
        self.write_label(result, input, &words.join(" "));
    }

    fn published(&self, input: &InputPath) -> Option<Published> {
        let folder = self.tree.folder(input.folder()).ok()?;
        let ResultNames { answer, failure } = self.style.result_names(&folder, input.name());
        let open = |name: OsString, failed| Some((folder.open_file(&name).ok()?, name, failed));
        let ((file, stat), name, failed) = open(answer, false).xor(open(failure, true))?;
        stat.is_file().then_some(Published { folder, name, file, stat, failed })
    }
}
