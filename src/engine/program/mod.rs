//! A user's own program: the input goes to its standard input, its standard output is the answer.

mod exchange;
mod identity;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;

use self::exchange::{Exchange, Stop};
use crate::cancel::Cancel;
use crate::error::Step;
use crate::outcome::{Answer, InputError, InputErrorKind, SolveError};
use crate::sys::process::ProcessGroup;
use crate::text::{escape, escape_path};

const QUOTED_LINES: usize = 10;

/// A command, and the limits on one run of it.
pub(crate) struct Program {
    /// Never empty.
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub timeout: Duration,
    pub max_output: u64,
    /// When the config file that names this program last changed.
    pub configured: Option<SystemTime>,
}

impl Program {
    pub fn new(arguments: Vec<OsString>, folder: PathBuf) -> Self {
        let timeout = Duration::from_secs(10);
        Self { arguments, folder, timeout, max_output: 64 << 20, configured: None }
    }

    pub(super) fn run(&self, input: impl Read, cancel: &Cancel) -> Result<Answer, SolveError> {
        cancel.check()?;
        let mut group = self.start()?;
        let (stop, exchange) = Exchange::run(&mut group, input, self, cancel)?;
        match self.error(stop, group.kill()?) {
            None => Ok(Answer { bytes: exchange.output, counts: Vec::new() }),
            Some(error) => {
                Err(InputError { excerpt: last_lines(&exchange.errors), ..error }.into())
            }
        }
    }

    fn start(&self) -> io::Result<ProcessGroup> {
        let mut command = Command::new(self.executable());
        command.args(&self.arguments[1..]).current_dir(&self.folder).env_remove("NOTIFY_SOCKET");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        ProcessGroup::start(&mut command).map_err(|error| {
            let name = escape_path(Path::new(&self.arguments[0]));
            let error = io::Error::new(error.kind(), format!("{name}: {error}"));
            io::Error::other(Step::RunProgram.failed(error))
        })
    }

    /// A bare name is left for the search along `PATH`.
    fn executable(&self) -> PathBuf {
        let name = &self.arguments[0];
        if name.as_encoded_bytes().contains(&b'/') { self.folder.join(name) } else { name.into() }
    }

    fn error(&self, stop: Stop, status: ExitStatus) -> Option<InputError> {
        let failure =
            |what: String| InputError::new(InputErrorKind::Command, format!("the program {what}"));
        let timeout = humantime::format_duration(self.timeout);
        Some(match (stop, status.code(), status.signal()) {
            (Stop::Exited, Some(0), _) => return None,
            (Stop::Exited, Some(code), _) => failure(format!("exited with status {code}")),
            (Stop::Exited, None, signal) => {
                let signal = signal.unwrap_or_default();
                let name = signal_hook::low_level::signal_name(signal).unwrap_or("unnamed");
                failure(format!("was killed by signal {signal} ({name})"))
            }
            (Stop::TimedOut, Some(0), _) => failure(format!(
                "exited, but a process it started kept its output open past the timeout of {timeout}"
            )),
            (Stop::TimedOut, ..) => failure(format!("ran past its timeout of {timeout}"))
                .with_hint("a problem's `timeout` in the config sets this limit"),
            (Stop::Flooded(stream), ..) => {
                let limit = ByteSize(self.max_output);
                failure(format!("wrote more than its max_output of {limit} to {stream}"))
                    .with_hint("a problem's `max_output` in the config sets this limit")
            }
        })
    }
}

/// The end of standard error, quoted.
fn last_lines(errors: &[u8]) -> Option<String> {
    let lines = errors.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(QUOTED_LINES);
    let mut lines: Vec<_> = lines.map(|line| format!("  | {}", escape(line))).collect();
    lines.reverse();
    (!errors.trim_ascii().is_empty()).then(|| lines.join("\n"))
}
