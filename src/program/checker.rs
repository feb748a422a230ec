//! A contest's own program for judging an answer.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use super::Program;
use super::exchange::{AnswerIn, Exchange, Stop};
use super::files::scratch_error;
use super::run::{QUOTED_LINES, killed_by, last_lines};
use super::scratch::Scratch;
use crate::cancel::Cancel;
use crate::sys::{Folder, Links};
use crate::text::escape;

const MESSAGE_BYTES: u64 = 2048;
/// What a validator may leave in its feedback folder. The first that holds text is its message.
const FEEDBACK_FILES: [&str; 3] = ["judgemessage.txt", "judgeerror.txt", "teammessage.txt"];
/// What interpreters say of a script that is missing or broken. They then exit with 1 or 2, as
/// testlib does for a wrong answer.
const SCRIPT_ERRORS: [&str; 7] = [
    "Traceback (most recent call last):",
    "SyntaxError: ",
    "IndentationError: ",
    "Exception in thread \"main\"",
    ": Syntax error: ",
    ": syntax error",
    " No such file",
];

/// How a checker is called, and how it answers.
pub(crate) enum Convention {
    /// `CHECKER INPUT ACTUAL EXPECTED`
    Testlib,
    /// `VALIDATOR INPUT EXPECTED FEEDBACK/ FLAGS… < ACTUAL`
    Icpc { flags: Vec<OsString> },
}

pub(crate) struct Checker {
    program: Program,
    convention: Convention,
}

/// What a checker made of an answer.
pub(crate) struct Ruling {
    /// Whether it accepts the answer, or else how it broke.
    pub accepts: Result<bool, String>,
    /// A few lines, escaped.
    pub message: Option<String>,
}

impl Checker {
    pub fn new(
        arguments: Vec<OsString>,
        folder: PathBuf,
        timeout: Duration,
        convention: Convention,
    ) -> Self {
        Self { program: Program { timeout, ..Program::new(arguments, folder) }, convention }
    }

    /// What its convention calls it.
    pub fn noun(&self) -> &'static str {
        match self.convention {
            Convention::Testlib => "checker",
            Convention::Icpc { .. } => "validator",
        }
    }

    pub fn is_validator(&self) -> bool {
        matches!(self.convention, Convention::Icpc { .. })
    }

    pub fn judge(
        &self,
        input: &Path,
        mut actual: impl Read,
        expected: &Path,
        cancel: &Cancel,
    ) -> io::Result<Ruling> {
        let scratch = Scratch::new().map_err(scratch_error)?;
        // The ICPC format asks for the final slash.
        let (copy, feedback) = (scratch.path.join("actual"), scratch.path.join("feedback/"));
        File::create_new(&copy)
            .and_then(|mut copy| io::copy(&mut actual, &mut copy))
            .and_then(|_| fs::create_dir(&feedback))
            .map_err(scratch_error)?;

        let mut launch = self.program.launch(None);
        match &self.convention {
            Convention::Testlib => {
                launch.arguments.extend([input, &copy, expected].map(Into::into))
            }
            Convention::Icpc { flags } => {
                launch.arguments.extend([input, expected, &feedback].map(Into::into));
                launch.arguments.extend_from_slice(flags);
                launch.stdin = Some(File::open(&copy).map_err(scratch_error)?);
            }
        }
        let ended = Exchange::run(&self.program, launch, AnswerIn::Nothing, cancel)?;
        let accepts = self.accepts(ended.stop, ended.status, &ended.messages);

        let messages = (read_feedback(&feedback), last_lines(&ended.messages, None));
        let message = match messages {
            (Some(written), Some(printed)) if accepts.is_err() => Some(written + "\n" + &printed),
            (written, printed) => written.or(printed),
        };
        Ok(Ruling { accepts, message })
    }

    fn accepts(&self, stop: Stop, status: ExitStatus, printed: &[u8]) -> Result<bool, String> {
        let text = String::from_utf8_lossy(printed);
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        let has_script_error = SCRIPT_ERRORS.iter().any(|error| text.contains(error));
        let code = match (stop, status.code()) {
            (Stop::Exited, Some(code)) => code,
            (Stop::TimedOut, _) => {
                let timeout = humantime::format_duration(self.program.timeout);
                return Err(format!("ran past its timeout of {timeout} (--checker-timeout)"));
            }
            (Stop::Flooded(_), _) => return Err("kept printing".into()),
            (Stop::Exited, None) => return Err(killed_by(status)),
        };
        match (&self.convention, code) {
            // testlib exits with the partial score, which may be 0.
            (Convention::Testlib, _) if has_line("partially correct (") => Ok(false),
            // testlib's own rejections start with "wrong", and may quote anything.
            (Convention::Testlib, 1 | 2) if has_script_error && !has_line("wrong ") => {
                Err(format!("exited with status {code} after an error of its own"))
            }
            (Convention::Testlib, 0) | (Convention::Icpc { .. }, 42) => Ok(true),
            // A wrong answer, a wrong format, more output than asked for, points, an early end.
            (Convention::Testlib, 1 | 2 | 4 | 7 | 8) | (Convention::Icpc { .. }, 43) => Ok(false),
            (Convention::Testlib, 42 | 43) => {
                Err(format!("exited with status {code}, as a validator does; try --validator"))
            }
            (Convention::Testlib, _) => Err(format!("exited with status {code}")),
            (Convention::Icpc { .. }, _) => Err(format!("exited with status {code}, not 42 or 43")),
        }
    }
}

fn read_feedback(folder: &Path) -> Option<String> {
    let folder = Folder::open(folder, Links::Refuse).ok()?;
    FEEDBACK_FILES.into_iter().find_map(|name| {
        let (file, _) = folder.open_file(name.as_ref()).ok().filter(|(_, stat)| stat.is_file())?;
        let mut start = Vec::new();
        file.take(MESSAGE_BYTES).read_to_end(&mut start).ok()?;
        let lines = start.trim_ascii().split(|&byte| byte == b'\n').take(QUOTED_LINES);
        let lines: Vec<_> = lines.map(|line| escape(line.trim_ascii_end())).collect();
        Some(lines.join("\n")).filter(|message| !message.is_empty())
    })
}
