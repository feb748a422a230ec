//! A user's own program. By default the input goes to its standard input, and its standard output
//! is the answer. `files` gives it paths in place of either, in a `scratch` folder.

mod checker;
mod exchange;
mod files;
mod identity;
mod output;
mod scratch;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub(crate) use checker::{Checker, Convention};
pub(crate) use files::{INPUT_PLACEHOLDER, OUTPUT_PLACEHOLDER};
pub(crate) use output::Output;
pub(crate) use scratch::{await_scratch_removals, sweep_scratch};

use self::exchange::{Exchange, Stop};
use self::files::{RunFiles, scratch_error};
use crate::backoff::Backoff;
use crate::cancel::Cancel;
use crate::engine::{Problem, Solution, SolveOptions};
use crate::error::Step;
use crate::outcome::{Answer, Cause, InputError, SolveError};
use crate::sys::process::ProcessGroup;
use crate::text::{escape, escape_path};

const QUOTED_LINES: usize = 10;

/// How a program gets its input.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum InputMode {
    Stdin,
    File,
}

/// Where a program leaves its answer.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OutputMode {
    Stdout,
    File,
    Folder,
}

/// A command, and the limits on one run of it.
pub(crate) struct Program {
    /// Never empty.
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub timeout: Duration,
    pub max_output: u64,
    pub input: InputMode,
    pub output: OutputMode,
    /// Slots of its own. `None` shares the common ones.
    pub jobs: Option<usize>,
    pub retries: u32,
    pub retry_delay: Duration,
    /// Otherwise it is from the command line, where its limits are set in other ways.
    pub is_from_config: bool,
    /// When the config file that names this program last changed.
    pub configured: Option<SystemTime>,
    /// The hash of its files when the daemon loaded it, so that a reload can tell of a new script.
    pub files_at_load: OnceLock<u64>,
}

impl Program {
    pub fn new(arguments: Vec<OsString>, folder: PathBuf) -> Self {
        Self {
            arguments,
            folder,
            timeout: Duration::from_secs(10),
            max_output: 64 << 20,
            input: InputMode::Stdin,
            output: OutputMode::Stdout,
            jobs: None,
            retries: 0,
            retry_delay: Duration::from_secs(10),
            is_from_config: true,
            configured: None,
            files_at_load: OnceLock::new(),
        }
    }

    /// How long to wait after this attempt has failed. `None` if it was the last.
    pub fn delay_after(&self, attempt: u32) -> Option<Duration> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        let backoff = Backoff { first: self.retry_delay, longest: LONGEST };
        (attempt <= self.retries).then(|| backoff.after(attempt - 1))
    }

    pub fn run(
        &self,
        problem: &Problem,
        mut bytes: impl Read,
        options: SolveOptions,
    ) -> Result<Solution, SolveError> {
        options.cancel.check()?;
        let files = RunFiles::prepare(self, problem, &mut bytes, options)?;
        let mut group = self.start(problem, files.as_ref(), options)?;
        let (stop, exchange) =
            Exchange::run(&mut group, bytes, self, files.as_ref(), options.cancel)?;
        let status = group.kill()?;
        let stderr = last_lines(&exchange.errors, files.as_ref());
        let lacks_space =
            files.as_ref().filter(|_| !status.success()).map_or(Ok(()), RunFiles::check_space);
        let solution = match self.error(stop, status) {
            Some(error) => lacks_space.map_err(Into::into).and(Err(error.into())),
            None => self.solution(exchange, files),
        };
        match solution {
            Ok(solution) => Ok(Solution { stderr, ..solution }),
            Err(SolveError::Input(error)) => Err(error.with_stderr(stderr.as_deref()).into()),
            Err(error) => Err(error),
        }
    }

    /// Runs it as a hook: it gets `message` on standard input, and gives no answer.
    pub fn tell(&self, message: &[u8], cancel: &Cancel) -> Result<(), SolveError> {
        let mut group = ProcessGroup::start(self.command().args(&self.arguments[1..]))?;
        let (stop, exchange) = Exchange::run(&mut group, message, self, None, cancel)?;
        let stderr = last_lines(&exchange.errors, None);
        let error = self.error(stop, group.kill()?);
        error.map_or(Ok(()), |error| Err(error.with_stderr(stderr.as_deref()).into()))
    }

    fn solution(
        &self,
        exchange: Exchange,
        files: Option<RunFiles>,
    ) -> Result<Solution, SolveError> {
        let stored = match files {
            Some(RunFiles { scratch, output: Some(name), .. }) => {
                Err(Output::collect(scratch, &name, self.output == OutputMode::Folder)?)
            }
            _ => exchange.output.finish(),
        };
        let (bytes, output) = match stored {
            Ok(bytes) => (bytes, None),
            Err(output) if output.size > self.max_output => {
                return Err(self.flooded("its output").into());
            }
            Err(output) => (output.start().map_err(scratch_error)?, Some(output)),
        };
        let answer = Answer { bytes, counts: Vec::new() };
        Ok(Solution { answer, output, stderr: None, is_whole: false })
    }

    fn start(
        &self,
        problem: &Problem,
        files: Option<&RunFiles>,
        options: SolveOptions,
    ) -> io::Result<ProcessGroup> {
        let mut command = self.command();
        match files {
            Some(files) => command
                .args(self.arguments[1..].iter().map(|argument| files.fill_in(argument)))
                .envs(["TMPDIR", "HOME"].map(|name| (name, &files.scratch.path))),
            None => command.args(&self.arguments[1..]),
        };
        command
            .env("DROPSOLVE_NAME", options.path.unwrap_or("".as_ref()))
            .env("DROPSOLVE_PROBLEM", &problem.name)
            .env("DROPSOLVE_ATTEMPT", options.attempt.to_string());
        if let Some(job) = options.job {
            command.env("DROPSOLVE_JOB", job);
        }
        self.spawn(&mut command)
    }

    fn spawn(&self, command: &mut Command) -> io::Result<ProcessGroup> {
        ProcessGroup::start(command).map_err(|error| {
            let name = escape_path(Path::new(&self.arguments[0]));
            let error = io::Error::new(error.kind(), format!("{name}: {error}"));
            io::Error::other(Step::RunProgram.failed(error))
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.executable());
        command
            .current_dir(&self.folder)
            .env_remove("NOTIFY_SOCKET")
            .env_remove("DROPSOLVE_JOB")
            .stdin(if self.input == InputMode::Stdin { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// A bare name is left for the search along `PATH`.
    fn executable(&self) -> PathBuf {
        let name = &self.arguments[0];
        if name.as_encoded_bytes().contains(&b'/') { self.folder.join(name) } else { name.into() }
    }

    fn error(&self, stop: Stop, status: ExitStatus) -> Option<InputError> {
        let failure = InputError::of_program;
        let timeout = humantime::format_duration(self.timeout);
        Some(match (stop, status.code()) {
            (Stop::Exited, Some(0)) => return None,
            (Stop::Exited, Some(code)) => {
                failure(Cause::Exit, format!("exited with status {code}"))
            }
            (Stop::Exited, None) => failure(Cause::Signal, killed_by(status)),
            (Stop::TimedOut, Some(0)) => failure(
                Cause::Timeout,
                format!(
                    "exited, but a process it started kept its output open past the timeout of {timeout}"
                ),
            ),
            (Stop::TimedOut, ..) => {
                failure(Cause::Timeout, format!("ran past its timeout of {timeout}")).with_hint(
                    match self.is_from_config {
                        true => "a problem's `timeout` in the config sets this limit",
                        false => "`--timeout` sets this limit",
                    },
                )
            }
            (Stop::Flooded(stream), ..) => self.flooded(stream),
        })
    }

    fn flooded(&self, place: &str) -> InputError {
        let limit = ByteSize(self.max_output);
        let what = format!("wrote more than its max_output of {limit} to {place}");
        InputError::of_program(Cause::Output, what).with_hint(match self.is_from_config {
            true => "a problem's `max_output` in the config sets this limit",
            false => "for more, define the program in the config, and give it a `max_output`",
        })
    }
}

fn killed_by(status: ExitStatus) -> String {
    let signal = status.signal().unwrap_or_default();
    let name = signal_hook::low_level::signal_name(signal).unwrap_or("unnamed");
    format!("was killed by signal {signal} ({name})")
}

/// The end of standard error, escaped.
fn last_lines(errors: &[u8], files: Option<&RunFiles>) -> Option<String> {
    let lines = errors.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(QUOTED_LINES);
    let show = |line| match files {
        Some(files) => escape(&files.without_scratch_path(line)),
        None => escape(line),
    };
    let mut lines: Vec<_> = lines.map(show).collect();
    lines.reverse();
    (!errors.trim_ascii().is_empty()).then(|| lines.join("\n"))
}
