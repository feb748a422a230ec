//! A contest's own program for judging an answer.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Program;
use super::exchange::{AnswerIn, Ended, Exchange, Stop};
use super::files::scratch_error;
use super::ruling::{self, Printed};
use super::run::{QUOTED_LINES, killed_by, last_lines};
use super::scratch::Scratch;
use crate::cancel::Cancel;
use crate::sys::{Folder, Links};
use crate::text::escape;

const MESSAGE_BYTES: u64 = 2048;
/// What a validator may leave in its feedback folder. The first that holds text is its message.
const FEEDBACK_FILES: [&str; 3] = ["judgemessage.txt", "judgeerror.txt", "teammessage.txt"];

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

    /// What messages call this program: "checker" or "validator".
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
        let accepts = self.accepts(&ended);

        // A verdict comes at the start of the output, and an interpreter's error at its end.
        let written = read_feedback(&feedback);
        let message = match (written, last_lines(&ended.messages, None)) {
            (Some(written), Some(printed)) if accepts.is_err() => Some(written + "\n" + &printed),
            (written, printed) if accepts.is_err() => written.or(printed),
            (written, _) => written.or_else(|| {
                let [stdout, stderr] = ended.message_starts.each_ref().map(|it| it.trim_ascii());
                first_lines(&[stderr, stdout].join(&b'\n'))
            }),
        };
        Ok(Ruling { accepts, message })
    }

    fn accepts(&self, ended: &Ended) -> Result<bool, String> {
        let code = match (ended.stop, ended.status.code()) {
            (Stop::Exited, Some(code)) => code,
            (Stop::TimedOut | Stop::OutputLeftOpen, _) => {
                let timeout = humantime::format_duration(self.program.timeout);
                return Err(format!("ran past its timeout of {timeout} (--checker-timeout)"));
            }
            (Stop::Flooded(_) | Stop::TooManyFiles, _) => return Err("kept printing".into()),
            (Stop::Exited, None) => return Err(killed_by(ended.status)),
        };
        let [stdout, stderr] = &ended.message_starts;
        let [stdout, stderr, end] =
            [stdout, stderr, &ended.messages].map(|text| String::from_utf8_lossy(text).into());
        match self.convention {
            Convention::Testlib => ruling::of_checker(code, &Printed { stdout, stderr, end }),
            Convention::Icpc { .. } => ruling::of_validator(code),
        }
    }
}

fn read_feedback(folder: &Path) -> Option<String> {
    let folder = Folder::open(folder, Links::Refuse).ok()?;
    FEEDBACK_FILES.into_iter().find_map(|name| {
        let (file, _) = folder.open_file(name.as_ref()).ok().filter(|(_, stat)| stat.is_file())?;
        let mut start = Vec::new();
        file.take(MESSAGE_BYTES).read_to_end(&mut start).ok()?;
        first_lines(&start)
    })
}

fn first_lines(text: &[u8]) -> Option<String> {
    let lines = text.trim_ascii().split(|&byte| byte == b'\n').take(QUOTED_LINES);
    let lines: Vec<_> = lines.map(|line| escape(line.trim_ascii_end())).collect();
    Some(lines.join("\n")).filter(|message| !message.is_empty())
}
