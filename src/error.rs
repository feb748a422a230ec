//! Errors that no input caused. An [`EnvError`] delays some files; a [`Fatal`] ends the process.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io, thread};

use crate::sys::CannotKeepPrivate;
use crate::text::escape_path;

pub(crate) const NAME_THE_CONFIG: &str = "if you trust it, name it with `--config config.toml`";

/// An operation that can meet an environment error or get stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    OpenFolders,
    List,
    Read,
    TrustProgram,
    RunProgram,
    UseScratch,
    Write,
    Flush,
    FlushInput,
    UseSpool,
    Claim,
    Retire,
    Prune,
    WriteStatus,
    WriteMetrics,
    WriteHistory,
    RunHook,
    FollowHistory,
}

impl Step {
    pub fn failed(self, error: io::Error) -> EnvError {
        EnvError { step: self, source: Arc::new(error) }
    }

    /// The error of a task that was dropped before it had done this step.
    pub fn abandoned(self) -> EnvError {
        let cause = if thread::panicking() { Abandoned::Panic } else { Abandoned::NoThread };
        self.failed(io::Error::other(cause))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OpenFolders => "load the settings and open their folders",
            Self::List => "list the folder",
            Self::Read => "read the file",
            Self::TrustProgram | Self::RunProgram => "run the program",
            Self::UseScratch => "use the program's scratch folder",
            Self::Prune => "remove the emptied folder",
            Self::Write => "write the result",
            Self::Flush => "flush the result to disk",
            Self::FlushInput => "flush the input to disk",
            Self::UseSpool => "use the spool in the inbox",
            Self::Claim => "take the input out of the inbox",
            Self::Retire => "archive the input",
            Self::WriteStatus => "write the status",
            Self::WriteMetrics => "write the metrics",
            Self::WriteHistory => "write the history",
            Self::RunHook => "tell the hook",
            Self::FollowHistory => "keep the hook's place in the history",
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum Abandoned {
    #[error("dropsolve panicked")]
    Panic,
    #[error("no thread could be started")]
    NoThread,
}

/// An environment error: a full disk, a missing permission, a share that has gone. Its text names
/// no input, so one warning serves for many.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {step}: {source}; {}", self.remedy())]
pub(crate) struct EnvError {
    pub step: Step,
    source: Arc<io::Error>,
}

impl EnvError {
    pub fn kind(&self) -> io::ErrorKind {
        self.source.kind()
    }

    /// The underlying error, or `None` if a clone of this error still shares it.
    pub fn into_source(self) -> Option<io::Error> {
        Arc::into_inner(self.source)
    }

    pub fn has_clones(&self) -> bool {
        Arc::strong_count(&self.source) > 1
    }

    fn remedy(&self) -> &'static str {
        use io::ErrorKind::*;
        match self.source.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(Abandoned::Panic) => return "this is a bug, and the log has the details",
            Some(Abandoned::NoThread) => return "raise the limit on processes, or lower `threads`",
            None => {}
        }
        if self.source.get_ref().is_some_and(|inner| inner.is::<CannotKeepPrivate>()) {
            return match self.step {
                Step::Write => {
                    "mount the outbox so that only its owner can read it, or choose a mode for all results with `output.mode`"
                }
                _ => {
                    "mount the archive and the failed folder so that only their owner can read them"
                }
            };
        } else if let Some(remedy) = remedy_for_resources(&self.source) {
            return remedy;
        }
        match (self.kind(), self.step) {
            (WouldBlock, Step::RunProgram | Step::RunHook) => {
                "raise the limit on processes, or lower `threads`"
            }
            (_, Step::TrustProgram) => NAME_THE_CONFIG,
            (_, Step::RunProgram) => "check the command, and that its program is executable",
            (_, Step::RunHook) => "check `watch.on_result` and `watch.on_result_timeout`",
            (_, Step::UseScratch) => "see that TMPDIR names a writable folder with free space",
            (StorageFull | QuotaExceeded, _) => "free some space",
            (PermissionDenied, Step::List | Step::Read) => "let dropsolve's user read it",
            // None of the service's capabilities overrides the sticky bit.
            (_, Step::Claim) if self.source.raw_os_error() == Some(libc::EPERM) => {
                "let dropsolve's user write to the input's folder, and clear the folder's sticky \
                 bit with `chmod -t`"
            }
            (PermissionDenied, Step::Claim) => "let dropsolve's user write to the input's folder",
            (PermissionDenied, Step::Retire) => {
                "let dropsolve's user write to the archive and the failed folder"
            }
            (PermissionDenied, Step::UseSpool) => {
                "let dropsolve's user write to the inbox, and own any .dropsolve-spool in it"
            }
            (ResourceBusy, Step::UseSpool) => "stop one of the two: a queue has one daemon",
            (PermissionDenied, _) => "let dropsolve's user write there",
            (ReadOnlyFilesystem, _) => "mount it writable; under systemd, see ReadWritePaths",
            (WouldBlock, Step::Read) => "a file server holds a lease on it, and will soon let go",
            (NotFound, Step::Read) => "check the name",
            (IsADirectory, Step::Read) => "`dropsolve batch` solves a folder",
            (NotFound, _) => "make the folder again, or mount its share",
            (InvalidFilename, _) => "rename the input or its folder",
            (StaleNetworkFileHandle, _) => {
                "mount its share again; to go on without it, delete any .dropsolve-spool/mounts.json \
                 in the inbox, and restart dropsolve"
            }
            (NotADirectory | IsADirectory, _) => {
                "remove the file, folder or link that is in the way"
            }
            _ => "check the disk or share",
        }
    }
}

/// The remedy if the process has run out of descriptors or memory, which can happen in any step.
pub(crate) fn remedy_for_resources(error: &io::Error) -> Option<&'static str> {
    match error.raw_os_error()? {
        libc::EMFILE | libc::ENFILE => Some("raise the limit on open files, or lower `threads`"),
        libc::ENOMEM => Some("free some memory, or lower `threads`"),
        _ => None,
    }
}

/// An error that ends the process.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fatal {
    /// Usage, configuration or environment; the text says what to do.
    #[error("{0}")]
    Refused(String),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
}

impl Fatal {
    /// For `map_err`: "cannot ACTION PATH: error".
    pub fn at(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        Self::to(format!("{action} {}", escape_path(path)))
    }

    /// For `map_err`: "cannot ACTION: error".
    pub fn to(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { action: action.into(), source }
    }
}
