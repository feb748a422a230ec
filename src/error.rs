//! Errors that are no input's doing. An `EnvError` holds some files up; a `Fatal` ends the process.

use std::path::Path;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use crate::text::escape_path;

/// What was being done when the surroundings failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    List,
    Read,
    RunProgram,
    Write,
    Flush,
    Retire,
    WriteStatus,
    WriteMetrics,
}

impl Step {
    pub fn failed(self, error: io::Error) -> EnvError {
        EnvError { step: self, error }
    }
}

/// A fault of the surroundings. Its text names no input, so one warning serves for many.
#[derive(Debug)]
pub(crate) struct EnvError {
    pub step: Step,
    error: io::Error,
}

impl EnvError {
    fn remedy(&self) -> &'static str {
        use io::ErrorKind::*;
        match (self.error.kind(), self.step) {
            (_, Step::RunProgram) => "check the command, and that its program is executable",
            (StorageFull | QuotaExceeded, _) => "free some space",
            (PermissionDenied, Step::List | Step::Read) => "let dropsolve's user read it",
            (PermissionDenied, Step::Retire) => {
                "let dropsolve's user write to the input's folder, the archive and the failed folder"
            }
            (PermissionDenied, _) => "let dropsolve's user write there",
            (ReadOnlyFilesystem, _) => "mount it writable; under systemd, see ReadWritePaths",
            (WouldBlock, Step::Read) => "a file server holds a lease on it, and will soon let go",
            (NotFound, Step::Read) => "check the name",
            (IsADirectory, Step::Read) => "`dropsolve batch` solves a folder",
            (NotFound, _) => "make the folder again, or mount its share",
            (StaleNetworkFileHandle, _) => "mount its share again, or reload to accept the change",
            (NotADirectory | IsADirectory, _) => {
                "remove the file, folder or link that is in the way"
            }
            _ => "check the disk or share",
        }
    }
}

impl fmt::Display for EnvError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.step {
            Step::List => "list the folder",
            Step::Read => "read the file",
            Step::RunProgram => "run the program",
            Step::Write => "write the result",
            Step::Flush => "flush the result to disk",
            Step::Retire => "take the input out of the inbox",
            Step::WriteStatus => "write the status",
            Step::WriteMetrics => "write the metrics",
        };
        write!(formatter, "cannot {action}: {}; {}", self.error, self.remedy())
    }
}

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

/// Starts a named thread; unlike `thread::spawn`, with an error in place of a panic.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Fatal> {
    thread::Builder::new().name(name.into()).spawn(work).map_err(Fatal::to("start a thread"))
}
