//! The command line: arguments, one file per command, logging and progress.
//!
//! `settings` finds the config. `bulk` is what `batch` and `check` share, and `hot_folder` is
//! shared by the commands that act on a daemon's folders.

mod args;
mod batch;
mod bulk;
mod check;
mod history;
mod history_args;
mod hot_folder;
mod logging;
mod manual;
mod pause;
mod program_args;
mod retry;
mod service;
mod settings;
mod signals;
mod solve;
mod status;
mod stdout;
mod submit;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use self::args::{Arguments, Command, Globals};
use self::logging::Logging;
use self::settings::Settings;
use crate::daemon::log_queue::LogQueue;
use crate::error::Fatal;
use crate::program::await_scratch_removals;
use crate::sys::{capabilities, process};
use crate::threads::spawn;

/// The exit statuses. When several apply, the later one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Success,
    /// An input failed or an answer differs.
    Failure,
    /// Usage, configuration or environment.
    Trouble,
    NotRunning,
    Signal(i32),
}

impl Exit {
    fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failure => 1,
            Self::Trouble => 2,
            Self::NotRunning => 3,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }

    /// The exit status of a command that handles many files.
    fn of_run(signal: Option<i32>, was_hindered: bool, has_failures: bool) -> Self {
        match signal {
            Some(signal) => Self::Signal(signal),
            None if was_hindered => Self::Trouble,
            None if has_failures => Self::Failure,
            None => Self::Success,
        }
    }
}

/// Runs the `dropsolve` command with the process's arguments.
pub fn run() -> ExitCode {
    let (globals, command) = Arguments::from_process();
    process::reset_inherited_settings();
    let exit = start(globals, command).unwrap_or_else(|error| {
        logging::last_words(&error);
        Exit::Trouble
    });
    process::kill_all_groups();
    await_scratch_removals(Duration::from_millis(300));
    exit.code().into()
}

fn start(globals: Globals, command: Command) -> Result<Exit, Fatal> {
    // `config` checks a reload, so it must read the file with the daemon's rights.
    let is_for_daemon = matches!(command, Command::Watch(_) | Command::Config(_));
    capabilities::restrict(is_for_daemon)
        .map_err(Fatal::to("lower its capabilities with capset"))?;
    if std::process::id() == 1 {
        spawn("reaper", process::reap_orphans)?;
    }
    let queue = matches!(command, Command::Watch(_)).then(LogQueue::start).transpose()?;
    let logging = Logging::start(globals.verbose, globals.quiet, queue);
    dispatch(command, &Settings::new(globals, logging)?)
}

fn dispatch(command: Command, settings: &Settings) -> Result<Exit, Fatal> {
    match command {
        Command::Watch(arguments) => watch::run(&arguments, settings),
        Command::Batch(arguments) => batch::run(&arguments, settings),
        Command::Check(arguments) => check::run(&arguments, settings),
        Command::Solve(arguments) => solve::run(&arguments, settings),
        Command::Status(arguments) => status::run(&arguments, settings),
        Command::History(arguments) => history::run(&arguments, settings),
        Command::Retry(arguments) => retry::run(&arguments, settings),
        Command::Submit(arguments) => submit::run(&arguments, settings),
        Command::Pause(arguments) => pause::pause(&arguments, settings),
        Command::Resume(arguments) => pause::resume(&arguments, settings),
        Command::Config(arguments) => settings::show(&arguments, settings),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::page(),
    }
}
