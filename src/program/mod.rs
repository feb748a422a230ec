//! A user's own program. By default its standard input is the input, and its standard output is the
//! answer. `files` gives it paths in place of either, in a `scratch` folder.
//!
//! `run` prepares one run and judges its end. In between, `exchange` starts the program, collects
//! what it writes and ends it. `confinement` keeps it away from other inputs and results. `stdin`,
//! `output` and `placeholders` handle its input, its answer and its arguments. A `checker` is a
//! program that judges an answer, and `ruling` interprets what it says.

mod checker;
mod confinement;
mod exchange;
mod files;
mod output;
mod placeholders;
mod ruling;
mod run;
mod scratch;
mod stdin;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use checker::{Checker, Convention};
pub(crate) use confinement::Confinement;
pub(crate) use output::Output;
pub(crate) use placeholders::placeholders;
pub(crate) use run::{RunNames, SolveOptions};
pub(crate) use scratch::{await_scratch_removals, sweep_scratch};

use crate::backoff::Backoff;
use crate::sys::process::Launch;

/// The limits of a program that sets none of its own.
#[derive(Clone, Copy)]
pub(crate) struct DefaultLimits {
    pub timeout: Duration,
    pub max_output: u64,
}

impl DefaultLimits {
    /// The limits in `check`, where a program that runs long is wrong.
    pub const OF_A_JUDGE: Self = Self { timeout: Duration::from_secs(10), max_output: 64 << 20 };

    /// The limits for real tools, whose answer may be as large as their input.
    pub fn for_tools(largest_input: u64) -> Self {
        Self { timeout: Duration::from_secs(3600), max_output: largest_input }
    }
}

/// How a program gets its input.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum InputMode {
    Stdin,
    File,
    Folder,
}

/// Where a program leaves its answer.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OutputMode {
    Stdout,
    File,
    Folder,
    /// It is run for its effects.
    None,
}

/// A command, and the limits on one run of it.
pub(crate) struct Program {
    /// Never empty.
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub timeout: Duration,
    pub max_output: u64,
    /// The exit statuses that count as success, in order.
    pub success: Vec<u8>,
    pub input: InputMode,
    pub output: OutputMode,
    /// How many slots of its own the program has. `None` shares the common ones.
    pub jobs: Option<usize>,
    pub retries: u32,
    pub retry_delay: Duration,
    /// The `confine` setting as written. `None` leaves it to the environment.
    pub confine: Option<bool>,
    /// The confinement that follows from `confine`, if any.
    pub confinement: Option<Confinement>,
    /// False for a program from the command line, whose limits are set in other ways.
    pub is_from_config: bool,
    /// False if its config is not trusted as code.
    pub may_start: bool,
}

impl Program {
    pub fn new(arguments: Vec<OsString>, folder: PathBuf) -> Self {
        Self {
            arguments,
            folder,
            timeout: DefaultLimits::OF_A_JUDGE.timeout,
            max_output: DefaultLimits::OF_A_JUDGE.max_output,
            success: vec![0],
            input: InputMode::Stdin,
            output: OutputMode::Stdout,
            jobs: None,
            retries: 0,
            retry_delay: Duration::from_secs(10),
            confine: None,
            confinement: None,
            is_from_config: true,
            may_start: true,
        }
    }

    /// Sets the modes that `{input}` and `{output}` in the arguments imply.
    pub fn with_implied_modes(self) -> Self {
        Self {
            input: if self.has_placeholder("input") { InputMode::File } else { self.input },
            output: if self.has_placeholder("output") { OutputMode::File } else { self.output },
            ..self
        }
    }

    /// How long to wait after this attempt has failed. `None` if it was the last.
    pub fn delay_after(&self, attempt: u32) -> Option<Duration> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        let backoff = Backoff { first: self.retry_delay, longest: LONGEST };
        (attempt <= self.retries).then(|| backoff.after(attempt - 1))
    }

    fn is_success(&self, exit_status: i32) -> bool {
        self.success.iter().any(|&listed| i32::from(listed) == exit_status)
    }

    /// What every run of it starts from.
    fn launch(&self, stdin: Option<File>) -> Launch<'_> {
        // These inherited variables are meant for dropsolve itself, so remove them.
        let inherited = ["NOTIFY_SOCKET", "DROPSOLVE_JOB", confinement::DEFAULT_VARIABLE];
        let variables = inherited.map(|name| (name, None)).into();
        Launch {
            arguments: self.arguments.clone(),
            folder: &self.folder,
            variables,
            stdin,
            ruleset: None,
        }
    }

    /// The path to execute. A name that is not on `PATH` gives the empty path, so the start fails
    /// as "not found".
    fn executable(&self) -> PathBuf {
        let name = &self.arguments[0];
        match name.as_encoded_bytes().contains(&b'/') {
            true => self.folder.join(name),
            false => find_executable(name, &self.folder).unwrap_or_default(),
        }
    }
}

/// A name with a `/` is looked for from `folder`, and any other on `PATH`.
pub(crate) fn find_executable(name: &OsStr, folder: &Path) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    which::which_in(name, Some(search_path), folder).ok()
}
