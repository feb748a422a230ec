//! `dropsolve retry`

use std::collections::BTreeSet;
use std::io;
use std::time::SystemTime;

use clap::Args;

use super::history_args::{Period, only_glob};
use super::hot_folder::{Folders, await_free_name, keeps_inputs};
use super::settings::Settings;
use super::{Exit, stdout};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::daemon::{KeptFiles, Status};
use crate::error::Fatal;
use crate::history::RecordOutcome;
use crate::input::{After, InputPath};
use crate::spool::{RetiredInput, RetiredInputs};
use crate::text::escape_path;

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve retry --dry-run              Show what would be retried
  dropsolve retry '*.csv'                Only these
  dropsolve retry --solved --since 2d    Answer the last two days' inputs again")]
pub(super) struct Arguments {
    /// Only inputs that match, by the name they came with or the one they were moved to
    #[arg(value_name = "GLOB")]
    glob: Option<String>,
    /// Take the inputs that were answered, in place of those that failed
    #[arg(long)]
    solved: bool,
    #[command(flatten)]
    period: Period,
    /// Show what would be retried, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    folders: Folders,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Result<Exit, Fatal> {
    let Arguments { glob, solved, period, dry_run, folders } = arguments;
    let selector = only_glob(glob)?;
    period.check()?;
    let config = folders.config(settings)?;
    let is_wanted = |paths: &[&InputPath], time: SystemTime| {
        period.contains(time) && paths.iter().any(|path| selector.take(path.as_path()))
    };
    let outcome = if *solved { RecordOutcome::Solved } else { RecordOutcome::Failed };
    let retired = RetiredInputs::new(&config, outcome);
    let mut inputs = retired.list()?;
    inputs.retain(|input| is_wanted(&[&input.delivered_as, &input.kept_as], input.time));
    // `--inbox` resets `after` to `keep`, so then the daemon or its spool has to tell the mode.
    let keeps = match folders.inbox {
        Some(_) => keeps_inputs(&config, Status::read(&config.outbox).ok().as_ref()),
        None => config.after == After::Keep,
    };
    let kept_files = KeptFiles::new(&config, outcome);
    let mut kept = if keeps { kept_files.list() } else { Vec::new() };
    kept.retain(|(path, time)| is_wanted(&[path], *time));
    if inputs.is_empty() && kept.is_empty() {
        let text = nothing_to_retry(&config, arguments, (!keeps).then_some(&retired));
        return stdout::write(text).map(|_| Exit::Success);
    }

    let (mut exit, verb) = (Exit::Success, if *dry_run { "would have" } else { "will have" });
    for (path, _) in kept {
        match if *dry_run { Ok(()) } else { kept_files.retry(&path) } {
            Ok(()) => _ = stdout::write(format!("the daemon {verb} another try at {path}\n"))?,
            Err(error) => {
                exit = Exit::Trouble;
                log::error!("cannot retry {path}: {error}");
            }
        }
    }
    match inputs.is_empty() {
        true => Ok(exit),
        false => Ok(exit.max(move_back(&config, &retired, &inputs, arguments)?)),
    }
}

fn move_back(
    config: &Config,
    retired: &RetiredInputs,
    inputs: &[RetiredInput],
    &Arguments { solved, dry_run, .. }: &Arguments,
) -> Result<Exit, Fatal> {
    // An archive may hold hundreds of inputs that arrived under one name, and they all go back to
    // that name. So they take turns, if a daemon is there to take each.
    let status = Status::read(&config.outbox).unwrap_or_default();
    let takes_turns = solved && status.running && !keeps_inputs(config, Some(&status));
    let verb = if dry_run { "would move" } else { "moved" };
    let (mut exit, mut moved, mut closed_names) = (Exit::Success, 0, BTreeSet::new());
    for input @ RetiredInput { kept_as, delivered_as, .. } in inputs {
        let mut in_the_way = delivered_as.clone();
        let result = loop {
            let taken =
                retired.taken_path(input).ok().flatten().filter(|_| !(dry_run && takes_turns));
            let result = match taken.is_some() || closed_names.contains(delivered_as) {
                true => Err(io::Error::from(io::ErrorKind::AlreadyExists)),
                false if dry_run => Ok(()),
                false => retired.move_back(input),
            };
            in_the_way = taken.unwrap_or(in_the_way);
            let may_wait = takes_turns && !closed_names.contains(delivered_as);
            if !(may_wait
                && result.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::AlreadyExists)
                && await_free_name(config, &in_the_way, &Cancel::default()).unwrap_or(false))
            {
                break result;
            }
        };
        let new_name =
            if kept_as == delivered_as { String::new() } else { format!(" as {delivered_as}") };
        match result {
            Ok(()) => {
                moved += 1;
                closed_names.extend((!takes_turns).then_some(delivered_as));
                stdout::write(format!("{verb} {kept_as} to the inbox{new_name}\n"))?;
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                exit = exit.max(Exit::Failure);
                closed_names.insert(delivered_as);
                let why = format!("the inbox already has {in_the_way}; retry when that has left");
                stdout::write(format!("left {kept_as}: {why}\n"))?;
            }
            Err(error) => {
                exit = Exit::Trouble;
                log::error!("cannot move {kept_as} to the inbox{new_name}: {error}");
            }
        }
    }
    let (from, to) = (escape_path(retired.path()), escape_path(&config.inbox));
    stdout::write(format!("{verb} {moved} of {} from {from} to {to}\n", inputs.len()))?;
    Ok(exit)
}

/// The message for an empty selection. `retired` is `None` in a mirror.
fn nothing_to_retry(
    config: &Config,
    arguments: &Arguments,
    retired: Option<&RetiredInputs>,
) -> String {
    let outcome = if arguments.solved { "answered" } else { "failed" };
    let which = match arguments.glob.is_some() || arguments.period.is_given() {
        true => format!("no {outcome} input matches"),
        false => format!("there is no {outcome} input"),
    };
    let place = escape_path(retired.map_or(&config.inbox, RetiredInputs::path));
    let mut text = format!("nothing to retry: {which} in {place}\n");
    if arguments.solved && config.after == After::Delete {
        text += "answered inputs are deleted (input.after)\n";
    } else if retired.is_some() && arguments.folders.inbox.is_none() {
        let linger = humantime::format_duration(config.watch.linger);
        let event = if arguments.solved { "been answered" } else { "failed" };
        text += &format!("an input moves there {linger} after it has {event}\n");
    }
    text
}
