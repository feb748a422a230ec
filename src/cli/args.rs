//! The arguments. The help, the manual page and the completions are all made from these.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::error::ErrorKind;
use clap::{ArgAction, Args, Parser, Subcommand, ValueHint};

use super::bulk::args::{Batch, Check};
use super::program_args::{ProgramArguments, ResultArgument};
use super::{history, pause, retry, submit};
use crate::config::{EncodingLabel, MAX_THREADS, Overrides};
use crate::input::After;
use crate::outbox::{Format, Naming};

/// A hot folder: drop a file in the inbox, find its answer in the outbox
///
/// dropsolve recognises each file's problem by its extension, header or content, solves files in
/// parallel and writes whole results or none. With no command it runs `watch`.
#[derive(Parser)]
#[command(
    name = "dropsolve",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  dropsolve                          Watch ./inbox and answer into ./outbox
  dropsolve solve board.tetris       Print one answer
  dropsolve batch cases --out done   Solve a whole tree
  dropsolve check cases -- ./mine    Judge a program against a folder of tests
  dropsolve status                   See why a file is still waiting
  dropsolve watch --result '{stem}.png' -- convert {input} {output}
                                     Run your own tool on each file that is dropped

Exit status:
  0      All is well
  1      An input failed, a test did not pass, or `retry` left a file
  2      An error in the usage, the config or the environment
  3      No daemon runs (`status` and `submit`)
  128+N  Signal N interrupted `batch`, `check`, `submit` or `watch --once`"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Option<Command>,
}

impl Arguments {
    /// Parses the arguments, and exits on a usage error. With no command, they are those of
    /// `watch`.
    pub fn from_process() -> (Globals, Command) {
        let mut words: Vec<_> = std::env::args_os().collect();
        let first_error = match Self::try_parse_from(&words) {
            Ok(Self { globals, command }) => {
                return (globals, command.unwrap_or(Command::Watch(Watch::default())));
            }
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand
                ) =>
            {
                error
            }
            Err(error) => error.exit(),
        };
        words.insert(1, "watch".into());
        match Self::try_parse_from(words) {
            Ok(Self { globals, command: Some(command) }) => (globals, command),
            Err(error) if error.kind() != ErrorKind::UnknownArgument => error.exit(),
            _ => first_error.exit(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Globals {
    /// The config file [default: $DROPSOLVE_CONFIG, else ./config.toml if it exists]
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub config: Option<PathBuf>,
    /// Use the config of the service dropsolve@NAME
    #[arg(long, global = true, value_name = "NAME")]
    pub instance: Option<String>,
    /// Threads to solve with; 0 is one per core
    #[arg(short = 'j', long, global = true, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(0..=MAX_THREADS as u64))]
    pub threads: Option<usize>,
    /// Log more; twice for everything
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Log only errors, and show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Watch the inbox and answer whatever is dropped (the default)
    #[command(after_help = "\
Examples:
  dropsolve watch --after archive        Move answered inputs to inbox/.done
  dropsolve watch --once                 Do what is in the inbox, then exit
  dropsolve --inbox in --outbox out      Watch other folders, with no config file
  dropsolve watch --result '{stem}.png' -- convert {input} {output}
                                         Turn each picture into a PNG, with no config file")]
    Watch(Watch),
    /// Solve a whole tree; never moves or changes an input
    Batch(Batch),
    /// Solve a tree and compare with the expected answers; writes no results
    Check(Check),
    /// Print the answers of files, or of standard input
    #[command(after_help = "\
Examples:
  echo 'QAZ 1ws' | dropsolve solve             4 2 0 0 0 0 0 0
  dropsolve solve --explain board.tetris       Draw the board and its figures
  dropsolve solve --problem strojopis 01.in    Say which problem it is")]
    Solve(Solve),
    /// Copy files to the inbox safely, and with --wait print the paths of their results
    Submit(submit::Arguments),
    /// Show what the daemon is doing, and why each waiting file waits
    Status(Status),
    /// List what the daemon has done with each file, oldest first
    History(history::Arguments),
    /// Have failed inputs, or with --solved answered ones, solved again
    Retry(retry::Arguments),
    /// Have the daemon start no more work, until `resume`
    Pause(pause::Pause),
    /// End a pause
    Resume(pause::WhichDaemon),
    /// Validate the settings, then print them as TOML
    Config(ShowConfig),
    /// Print shell completions
    #[command(after_help = "\
Examples:
  dropsolve completions bash > ~/.local/share/bash-completion/completions/dropsolve")]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Examples:\n  dropsolve man | man -l -")]
    Man,
}

#[derive(Args, Default)]
pub(super) struct Watch {
    /// Do what is in the inbox, then exit
    #[arg(long)]
    pub once: bool,
    #[command(flatten)]
    pub settings: DaemonSettings,
    #[command(flatten)]
    pub name: ResultArgument,
    #[command(flatten)]
    pub solver: ProgramArguments,
}

#[derive(Args)]
pub(super) struct Solve {
    /// The inputs; none, or `-`, is standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
    /// Draw each input, with its counts or its error
    #[arg(long, conflicts_with = "format")]
    pub explain: bool,
    /// Take every input for this problem
    #[arg(long, value_name = "NAME")]
    pub problem: Option<String>,
    /// The encoding of inputs with no byte order mark, such as shift_jis or euc-kr
    #[arg(long, value_name = "LABEL")]
    pub encoding: Option<EncodingLabel>,
    /// The form of the results
    #[arg(long)]
    pub format: Option<Format>,
}

#[derive(Args)]
pub(super) struct Status {
    /// Print it as JSON
    #[arg(long)]
    pub json: bool,
    /// Print one line, and exit with 1 for an environment error or a status that is out of date
    #[arg(long, conflicts_with = "json")]
    pub check: bool,
    /// The outbox of the daemon to ask about
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub outbox: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct ShowConfig {
    /// Print the commented default file
    #[arg(long)]
    pub default: bool,
    #[command(flatten)]
    pub settings: DaemonSettings,
}

#[derive(Args, Default)]
pub(super) struct InputSettings {
    /// Take every input for this problem
    #[arg(long, value_name = "NAME")]
    problem: Option<String>,
    /// Also leave out what matches this glob; may be repeated
    #[arg(long, value_name = "GLOB")]
    ignore: Vec<String>,
    /// Take only what matches this glob, in place of the config's `only`; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// The encoding of inputs with no byte order mark, such as shift_jis or euc-kr
    #[arg(long, value_name = "LABEL")]
    encoding: Option<EncodingLabel>,
}

#[derive(Args, Default)]
pub(super) struct FolderSettings {
    /// The folder of inputs; implies --after keep
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    inbox: Option<PathBuf>,
    /// The folder of results
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    outbox: Option<PathBuf>,
    /// The form of the results
    #[arg(long)]
    format: Option<Format>,
    /// How answers are named
    #[arg(long)]
    naming: Option<Naming>,
    #[command(flatten)]
    input: InputSettings,
}

#[derive(Args, Default)]
pub(super) struct DaemonSettings {
    #[command(flatten)]
    folders: FolderSettings,
    /// What to do with an answered input: keep gives a mirror, and the other two a queue
    #[arg(long)]
    after: Option<After>,
}

impl InputSettings {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            problem: self.problem.clone(),
            ignore: self.ignore.clone(),
            only: self.only.clone(),
            encoding: self.encoding,
            ..Overrides::default()
        }
    }
}

impl FolderSettings {
    pub fn overrides(&self) -> Overrides {
        let (inbox, outbox) = (self.inbox.clone(), self.outbox.clone());
        Overrides {
            inbox,
            outbox,
            format: self.format,
            naming: self.naming,
            ..self.input.overrides()
        }
    }
}

impl DaemonSettings {
    pub fn overrides(&self) -> Overrides {
        Overrides { after: self.after, ..self.folders.overrides() }
    }
}
