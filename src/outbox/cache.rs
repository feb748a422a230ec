//! Whether a program's result in the outbox still holds, so that the program need not run again.
//!
//! A result is labelled with hashes of all that went into it and of its own bytes. It holds only if
//! the same hashes come out again. No clock is compared, except for results of format version 1.

use std::ffi::OsString;
use std::fs::File;
use std::sync::Arc;
use std::time::SystemTime;

use super::body::digest_of_entry;
use super::compare::{PREVIEW_BYTES, Source, read_start};
use super::label::{CACHE, VERSION_1_CACHE};
use super::naming::ResultNames;
use super::{Change, Effect, Existing, Format, Outbox};
use crate::engine::{Digest, Problem, Solved};
use crate::input::{Input, InputPath};
use crate::outcome::{Answer, InputError, InputErrorKind};
use crate::program::Program;
use crate::sys::{Folder, Stat, name_hash};
use crate::text::escape_path;

/// How alike two runs must be for one's result to serve for the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheRule {
    /// For inputs that stay. Touching the input or the config file has the program run again.
    Version,
    /// Like `Version`. Also, where the first release (format version 1) could keep no labels, its
    /// results hold if they are newer than all that they depend on. Only for a tree that has been there all along:
    /// a folder that is moved in may bring older files.
    VersionOrTime,
    /// For inputs that leave: the same bytes in the same file, under the same problem.
    Delivery,
}

/// All that a program's result depends on.
#[derive(Clone, Copy)]
pub(crate) struct CacheKey {
    /// The problem, its program's files, and the input's path, identity and bytes.
    delivery: u64,
    /// That, and the versions of the input and of the config file.
    version: u64,
}

impl CacheKey {
    /// `None` for a program that is not from a config file, which always runs.
    pub fn new(problem: &Problem, input: &Input, digest: Digest, has_header: bool) -> Option<Self> {
        let program = problem.program()?;
        let configured = program.configured?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let delivery = hash([
            name_hash(problem.name.as_ref()),
            program.settings_hash(),
            program.files_hash(),
            name_hash(input.path.as_path().as_os_str()),
            input.identity(),
            digest.0,
            u64::from(has_header),
        ]);
        let version = hash([delivery, input.stat.portable_version(), configured.as_nanos() as u64]);
        Some(Self { delivery, version })
    }

    /// The two words of a label, for a result with these bytes.
    fn words(&self, format: Format, result: Digest) -> [String; 2] {
        let word =
            |key| format!("{:016x}", hash([key, u64::from(format == Format::Json), result.0]));
        [self.delivery, self.version].map(word)
    }
}

fn hash<const N: usize>(parts: [u64; N]) -> u64 {
    Digest::of_numbers(parts).0
}

/// A program's result that holds.
pub(crate) struct CachedResult {
    pub effect: Effect,
    pub(super) folder: Arc<Folder>,
    pub(super) file: File,
}

/// The one result that an input has in the outbox.
struct OpenResult {
    folder: Arc<Folder>,
    name: OsString,
    file: File,
    stat: Stat,
    failed: bool,
}

impl Outbox {
    pub fn cached_result(
        &self,
        input: &Input,
        problem: &Arc<Problem>,
        key: &CacheKey,
        rule: CacheRule,
    ) -> Option<CachedResult> {
        let OpenResult { folder, name, file, stat, failed } =
            self.open_result(input.path, problem)?;
        let holds_by_version_1 = || {
            let newest_source = problem.program().and_then(Program::last_change);
            // An empty one may have lost its bytes in a power cut.
            stat.size() > 0
                && newest_source
                    .is_some_and(|time| stat.modified() > time.max(input.stat.changed()))
        };
        let holds = if let Some(label) = self.read_label(&CACHE, &file, input.path) {
            // An input that leaves does so on the strength of these bytes.
            let source = if rule == CacheRule::Delivery { Source::Disk } else { Source::PageCache };
            let [delivery, version] =
                key.words(self.style.format, digest_of_entry(&folder, &name, source).ok()?);
            let word = if rule == CacheRule::Delivery { delivery } else { version };
            label.split(|&byte| byte == b' ').any(|found| found == word.as_bytes())
        } else if let Ok(label) = VERSION_1_CACHE.get_from(&file) {
            let wanted = format!("{} {:016x}", problem.name, input.stat.portable_version());
            label == wanted.as_bytes() && holds_by_version_1()
        } else {
            rule == CacheRule::VersionOrTime
                && self.is_unlabelled_version_1(&file, stat.changed())
                && holds_by_version_1()
        };
        let outcome = match failed {
            _ if !holds => return None,
            true => {
                let message =
                    format!("it failed in an earlier run: see {}", escape_path(name.as_ref()));
                let error = InputError::new(InputErrorKind::Command, message);
                Err(error.with_hint("`batch --force` runs it again").into())
            }
            false if stat.is_folder() => {
                Ok(Answer { bytes: "a folder".into(), counts: Vec::new() })
            }
            false => {
                Ok(Answer { bytes: read_start(&file, PREVIEW_BYTES).ok()?, counts: Vec::new() })
            }
        };
        let solved = Solved::new(Some(Arc::clone(problem)), outcome);
        let effect =
            Effect { solved, change: Change::Unchanged, result: Some((name, stat.size())) };
        Some(CachedResult { effect, folder, file })
    }

    pub fn has_result(&self, input: &InputPath, problem: &Problem) -> bool {
        self.open_result(input, problem).is_some()
    }

    /// For an input that leaves the inbox: if it is put back, that is a new delivery.
    pub fn forget_cached_result(&self, input: &InputPath, problem: &Problem) {
        if let Some(OpenResult { file, .. }) =
            problem.program().and_then(|_| self.open_result(input, problem))
        {
            self.remove_label(&VERSION_1_CACHE, &file, input);
            self.remove_label(&CACHE, &file, input);
        }
    }

    /// For an input that is about to leave the inbox. It moves its result's ctime, which tells the
    /// inputs that want the same name that they were there together.
    pub fn note_leaving(&self, input: &InputPath, problem: &Problem) {
        if let Some(OpenResult { file, .. }) =
            self.labels_owners.then(|| self.open_result(input, problem)).flatten()
        {
            _ = file.metadata().and_then(|result| file.set_permissions(result.permissions()));
        }
    }

    pub(super) fn label_as_cached(
        &self,
        result: &File,
        input: &InputPath,
        key: &CacheKey,
        digest: Digest,
    ) {
        self.write_label(
            &CACHE,
            result,
            input,
            key.words(self.style.format, digest).join(" ").as_bytes(),
        );
    }

    fn open_result(&self, input: &InputPath, problem: &Problem) -> Option<OpenResult> {
        let folder = self.tree.folder(input.folder()).ok()?;
        let open = |(name, failed): (OsString, bool)| {
            let is_anothers = self.labels_owners
                && self
                    .occupant(&folder, input, &name)
                    .ok()??
                    .owner
                    .is_some_and(|owner| owner != input.name());
            Some((folder.open_file(&name).ok().filter(|_| !is_anothers)?, name, failed))
        };
        let ((file, stat), name, failed) = if self.style.existing == Existing::Number {
            // The label tells whether it is this delivery's.
            open(self.own_result(&folder, input, |_| true).ok()??)?
        } else {
            let ResultNames { answer, failure } =
                self.style.result_names(&folder, input.name(), Some(problem));
            open((answer, false)).xor(open((failure, true)))?
        };
        Some(OpenResult { folder, name, file, stat, failed })
    }
}
