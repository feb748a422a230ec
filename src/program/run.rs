//! One run of a program, on an input or as the hook, and what its end means.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::SystemTime;

use bytesize::ByteSize;

use super::exchange::{AnswerIn, Ended, Exchange, Stop};
use super::files::{RunFiles, scratch_error};
use super::output::{Collector, too_many_files};
use super::{InputMode, Output, OutputMode, Program, stdin};
use crate::cancel::Cancel;
use crate::engine::NameTemplate;
use crate::outcome::{Answer, FailureCause, InputError, SolveError};
use crate::sys::Folder;
use crate::text::escape;

pub(super) const QUOTED_LINES: usize = 10;

/// What a run is told beside the input's bytes.
#[derive(Clone, Copy)]
pub(crate) struct SolveOptions<'a> {
    /// Below the inbox or the tree. Standard input has none.
    pub path: Option<&'a Path>,
    /// A file that holds the input's bytes and no others. It spares a program's run the copy.
    pub file: Option<&'a File>,
    /// The mtime of an input that is a file.
    pub modified: Option<SystemTime>,
    /// The input, if it is a folder.
    pub folder: Option<&'a Folder>,
    /// The input's companions, in the order of its problem's `with`.
    pub companions: &'a [&'a File],
    /// The ID of the input's job. Only a queue has jobs.
    pub job: Option<&'a str>,
    /// The number of the attempt, counted from 1.
    pub attempt: u32,
    pub cancel: &'a Cancel,
}

impl<'a> SolveOptions<'a> {
    pub fn new(path: Option<&'a Path>, cancel: &'a Cancel) -> Self {
        Self {
            path,
            file: None,
            modified: None,
            folder: None,
            companions: &[],
            job: None,
            attempt: 1,
            cancel,
        }
    }
}

/// The names that a run takes from its problem.
pub(crate) struct RunNames<'a> {
    pub problem: &'a str,
    pub companions: &'a [NameTemplate],
    pub input_extension: &'a [u8],
    pub output_extension: &'a [u8],
}

impl Program {
    /// Runs the program once. Returns the answer, the output on disk if the answer is only its
    /// start, and the end of standard error.
    pub fn run(
        &self,
        names: &RunNames,
        mut bytes: impl Read,
        options: SolveOptions,
    ) -> Result<(Answer, Option<Output>, Option<String>), SolveError> {
        options.cancel.check()?;
        let files = RunFiles::prepare(self, names, &mut bytes, options)?;
        let mut launch = self.launch(match self.input {
            InputMode::File | InputMode::Folder => None,
            InputMode::Stdin => Some(stdin::for_input(bytes, options.file)?),
        });
        let variables = [
            ("DROPSOLVE_NAME", Some(options.path.unwrap_or("".as_ref()).into())),
            ("DROPSOLVE_PROBLEM", Some(names.problem.into())),
            ("DROPSOLVE_ATTEMPT", Some(options.attempt.to_string().into())),
            ("DROPSOLVE_JOB", options.job.map(OsString::from)),
        ];
        launch.variables.extend(variables);
        let mut answer_in =
            if self.output == OutputMode::None { AnswerIn::Nothing } else { AnswerIn::Stdout };
        if let Some(files) = &files {
            launch.arguments[1..].iter_mut().for_each(|word| *word = files.fill_in(word));
            let scratch = |name| (name, Some(files.scratch.path.clone().into()));
            launch.variables.push(scratch("TMPDIR"));
            launch.variables.extend(files.has_paths().then(|| scratch("HOME")));
            if let Some(confinement) = &self.confinement {
                let ruleset = confinement.ruleset(&files.scratch, launch.stdin.as_ref());
                launch.ruleset = ruleset.map_err(scratch_error)?;
            }
            if let Some(name) = &files.output {
                answer_in = AnswerIn::Scratch(&files.scratch, name);
            }
        }
        let ended = Exchange::run(self, launch, answer_in, options.cancel)?;

        // A full disk is no fault of the input.
        if let Some(files) = files.as_ref().filter(|_| !ended.status.success()) {
            files.check_space()?;
        }
        let stderr = last_lines(&ended.messages, files.as_ref());
        let answer = match self.failure(&ended) {
            None => self.answer(ended.stdout, files),
            Some(failure) => Err(failure.into()),
        };
        match answer {
            Ok((answer, output)) => Ok((answer, output, stderr)),
            Err(SolveError::Input(error)) => Err(error.with_stderr(stderr.as_deref()).into()),
            Err(error) => Err(error),
        }
    }

    /// Runs the program as the hook. It gets `record` on standard input, and gives no answer.
    pub fn run_as_hook(&self, record: &[u8], cancel: &Cancel) -> Result<(), SolveError> {
        let launch = self.launch(Some(stdin::copy_of(record, None)?));
        let ended = Exchange::run(self, launch, AnswerIn::Nothing, cancel)?;
        let stderr = last_lines(&ended.messages, None);
        self.failure(&ended)
            .map_or(Ok(()), |error| Err(error.with_stderr(stderr.as_deref()).into()))
    }

    fn answer(
        &self,
        stdout: Collector,
        files: Option<RunFiles>,
    ) -> Result<(Answer, Option<Output>), SolveError> {
        let stored = match files {
            Some(RunFiles { scratch, output: Some(name), .. }) => {
                Err(Output::collect(scratch, &name, self.output == OutputMode::Folder)?)
            }
            _ => stdout.finish(),
        };
        let (bytes, output) = match stored {
            Ok(bytes) => (bytes, None),
            Err(output) if output.size > self.max_output => {
                return Err(self.flooded("its output").into());
            }
            Err(output) => (output.start().map_err(scratch_error)?, Some(output)),
        };
        Ok((Answer { bytes, counts: Vec::new() }, output))
    }

    fn failure(&self, ended: &Ended) -> Option<InputError> {
        let failure = InputError::of_program;
        let timeout = humantime::format_duration(self.timeout);
        Some(match (ended.stop, ended.status.code()) {
            (Stop::Exited, Some(code)) if self.is_success(code) => return None,
            (Stop::Exited, Some(code)) => {
                let failure = failure(FailureCause::Exit, format!("exited with status {code}"));
                let was_denied = memchr::memmem::find(&ended.messages, b"Permission denied");
                match was_denied.and(self.confinement.as_ref()) {
                    Some(_) => failure.with_hint(
                        "the program is kept from other inputs and results, unless its problem has `confine = false`",
                    ),
                    None => failure,
                }
            }
            (Stop::Exited, None) => failure(FailureCause::Signal, killed_by(ended.status)),
            (Stop::OutputLeftOpen, _) => failure(
                FailureCause::Timeout,
                format!(
                    "exited, but a process it started kept its output open past the timeout of {timeout}"
                ),
            ),
            (Stop::TimedOut, ..) => {
                failure(FailureCause::Timeout, format!("ran past its timeout of {timeout}"))
                    .with_hint(match self.is_from_config {
                        true => "a problem's `timeout` in the config sets this limit",
                        false => "`--timeout` sets this limit",
                    })
            }
            (Stop::Flooded(stream), ..) => self.flooded(stream),
            (Stop::TooManyFiles, ..) => too_many_files(),
        })
    }

    fn flooded(&self, place: &str) -> InputError {
        let limit = ByteSize(self.max_output);
        let what = format!("wrote more than its max_output of {limit} to {place}");
        InputError::of_program(FailureCause::Output, what).with_hint(match self.is_from_config {
            true => "a problem's `max_output` in the config sets this limit",
            false => "for more, define the program in the config, and give it a `max_output`",
        })
    }
}

pub(super) fn killed_by(status: ExitStatus) -> String {
    let signal = status.signal().unwrap_or_default();
    let name = signal_hook::low_level::signal_name(signal).unwrap_or("unnamed");
    format!("was killed by signal {signal} ({name})")
}

/// The end of standard error, escaped.
pub(super) fn last_lines(errors: &[u8], files: Option<&RunFiles>) -> Option<String> {
    let lines = errors.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(QUOTED_LINES);
    let show = |line| match files {
        Some(files) => escape(&files.without_scratch_path(line)),
        None => escape(line),
    };
    let mut lines: Vec<_> = lines.map(show).collect();
    lines.reverse();
    (!errors.trim_ascii().is_empty()).then(|| lines.join("\n"))
}
