//! The arguments of `batch` and `check`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use crate::batch::Shard;
use crate::cli::args::{FolderSettings, InputSettings};
use crate::cli::program_args::{ProgramArguments, ResultArgument, time_limit};

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve batch                                  The inbox, into the outbox
  dropsolve batch cases --dry-run                  Show what a new config would change
  dropsolve batch cases --resume                   Finish a run that was interrupted
  dropsolve batch cases --out cases --naming ans   Write x.ans beside each x.in
  dropsolve batch cases --out done --shard 3/8     One of eight parts
  dropsolve batch photos --result '{stem}.png' -- convert {input} {output}")]
pub(in crate::cli) struct Batch {
    /// The tree to solve [default: the inbox]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub tree: Option<PathBuf>,
    /// Where results go [default: the outbox; for another tree, a folder of its name in there]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    /// Show what would change, and write no results
    #[arg(long)]
    pub dry_run: bool,
    /// Replace answer files that may be your own
    #[arg(long)]
    pub force: bool,
    /// Finish an interrupted run: run no program whose answer for that input is in place
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub settings: FolderSettings,
    #[command(flatten)]
    pub name: ResultArgument,
    #[command(flatten)]
    pub bulk: Bulk,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve check cases --report cases.html    With a page to look at
  dropsolve check inputs --answers outputs     Expected answers in a tree of their own
  dropsolve check cases -- python3 mine.py     Judge your own program
  dropsolve check cases/7.in -- ./mine         One test
  dropsolve check cases --tolerance 1e-6 --timeout 2s -- ./mine
  dropsolve check data --validator ./validate -- ./mine")]
pub(in crate::cli) struct Check {
    /// Folders of tests, or single inputs
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    pub tests: Vec<PathBuf>,
    /// A tree of the same shape with the expected answers [default: beside the inputs]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub answers: Option<PathBuf>,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub settings: InputSettings,
    #[command(flatten)]
    pub bulk: Bulk,
}

/// What decides whether an answer is right.
#[derive(Args)]
pub(in crate::cli) struct Judging {
    /// Numbers match within this absolute or relative error, such as 1e-6
    #[arg(long, value_name = "EPS", value_parser = tolerance, conflicts_with = "judge")]
    pub tolerance: Option<f64>,
    /// Capital and small letters match
    #[arg(long, conflicts_with = "judge")]
    pub ignore_case: bool,
    /// Judge with a testlib checker: PROGRAM INPUT ACTUAL EXPECTED; exit status 0 accepts
    #[arg(long, value_name = "PROGRAM", group = "judge", value_hint = ValueHint::FilePath)]
    pub checker: Option<OsString>,
    /// Judge with an ICPC output validator: PROGRAM INPUT EXPECTED FEEDBACK/ < ACTUAL; 42 accepts
    #[arg(long, value_name = "PROGRAM", group = "judge", value_hint = ValueHint::FilePath)]
    pub validator: Option<OsString>,
    /// More arguments for the validator, as in a package's validator_flags
    #[arg(long, value_name = "WORDS", requires = "validator", allow_hyphen_values = true)]
    #[arg(conflicts_with = "checker")]
    pub validator_flags: Option<OsString>,
    /// How long the checker or the validator may run on one answer
    #[arg(long, value_name = "TIME", value_parser = time_limit, requires = "judge")]
    #[arg(default_value = "10s")]
    pub checker_timeout: Duration,
}

/// What `batch` and `check` share.
#[derive(Args)]
pub(in crate::cli) struct Bulk {
    /// Follow symbolic links, as `check` always does
    #[arg(long)]
    pub follow: bool,
    /// Take only part I of N, from 1; the split is the same on every machine and in every release
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Write a self-contained page about the run
    #[arg(long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    pub report: Option<PathBuf>,
    /// Write a row for every input, in a file whose name ends in .csv or .jsonl
    #[arg(long, value_name = "FILE.csv", value_hint = ValueHint::FilePath)]
    pub table: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub solver: ProgramArguments,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(error) if (0.0..1.0).contains(&error) => Ok(error),
        Ok(error) if error >= 1.0 => Err("at 1 or more, nearly any number would match; is the \
            exponent's minus missing, such as 1e-6 typed as 1e6?"),
        _ => Err("expected a number from 0 to below 1, such as 1e-6 or 0.001"),
    }
}
