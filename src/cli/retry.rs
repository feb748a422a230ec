//! `dropsolve retry`

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::history_args::{check_exists, only_glob};
use super::settings::Settings;
use super::{Exit, stdout};
use crate::config::{Config, Overrides};
use crate::daemon::{failed_kept_files, retry_kept_file};
use crate::error::Fatal;
use crate::input::{After, InputPath};
use crate::outbox::has_state_folder;
use crate::spool::{FailedInput, FailedInputs, SPOOL_FOLDER};
use crate::text::escape_path;

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve retry --dry-run      Show what would be moved
  dropsolve retry '*.csv'        Only these")]
pub(super) struct Arguments {
    /// Only inputs that match, by the name they came with or the one in the failed folder
    #[arg(value_name = "GLOB")]
    glob: Option<String>,
    /// Show what would be moved, and move nothing
    #[arg(long)]
    dry_run: bool,
    /// The folder of inputs
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    inbox: Option<PathBuf>,
    /// The folder of results, which has the history
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    outbox: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Result<Exit, Fatal> {
    let Arguments { glob, dry_run, inbox, outbox } = arguments;
    let selector = only_glob(glob)?;
    let overrides =
        Overrides { inbox: inbox.clone(), outbox: outbox.clone(), ..Overrides::default() };
    let config = settings.of_daemon(overrides, has_state_folder)?;
    inbox.iter().chain(outbox).try_for_each(|named| check_exists(named))?;
    let failed = FailedInputs::new(&config);
    let mut inputs = failed.list()?;
    inputs.retain(|input| {
        [&input.delivered_as, &input.kept_as].into_iter().any(|path| selector.take(path.as_path()))
    });
    // `--inbox` hides what the daemon does with inputs, but a spool shows that it has a queue.
    let keeps = config.after == After::Keep
        && (inbox.is_none() || !config.inbox.join(SPOOL_FOLDER).exists());
    let mut kept = if keeps { failed_kept_files(&config) } else { Vec::new() };
    kept.retain(|path| selector.take(path.as_path()));
    if inputs.is_empty() && kept.is_empty() {
        return stdout::write(nothing_to_retry(&config, arguments, keeps)).map(|_| Exit::Success);
    }
    let exit = retry_in_place(&config, &kept, *dry_run)?;
    if inputs.is_empty() {
        return Ok(exit);
    }

    let verb = if *dry_run { "would move" } else { "moved" };
    let (mut exit, mut moved) = (exit, BTreeSet::new());
    for input @ FailedInput { kept_as, delivered_as, .. } in &inputs {
        // Of two deliveries of one name the second waits, even if the daemon has taken the first.
        let result = match moved.contains(delivered_as) || failed.is_taken(input).unwrap_or(false) {
            true => Err(io::ErrorKind::AlreadyExists.into()),
            false if *dry_run => Ok(()),
            false => failed.move_back(input),
        };
        let new_name =
            if kept_as == delivered_as { String::new() } else { format!(" as {delivered_as}") };
        match result {
            Ok(()) => {
                moved.insert(delivered_as);
                stdout::write(format!("{verb} {kept_as} to the inbox{new_name}\n"))?;
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                exit = exit.max(Exit::Failure);
                let why = format!("the inbox already has {delivered_as}; retry when that has left");
                stdout::write(format!("left {kept_as}: {why}\n"))?;
            }
            Err(error) => {
                exit = Exit::Trouble;
                log::error!("cannot move {kept_as} to the inbox{new_name}: {error}");
            }
        }
    }
    let (from, to) = (escape_path(&config.failed), escape_path(&config.inbox));
    stdout::write(format!("{verb} {} of {} from {from} to {to}\n", moved.len(), inputs.len()))?;
    Ok(exit)
}

fn retry_in_place(config: &Config, kept: &[InputPath], dry_run: bool) -> Result<Exit, Fatal> {
    let (mut exit, verb) = (Exit::Success, if dry_run { "would have" } else { "will have" });
    for path in kept {
        match if dry_run { Ok(()) } else { retry_kept_file(config, path) } {
            Ok(()) => _ = stdout::write(format!("the daemon {verb} another try at {path}\n"))?,
            Err(error) => {
                exit = Exit::Trouble;
                log::error!("cannot retry {path}: {error}");
            }
        }
    }
    Ok(exit)
}

fn nothing_to_retry(
    config: &Config,
    Arguments { glob, inbox, .. }: &Arguments,
    keeps: bool,
) -> String {
    let which = if glob.is_some() { "no failed input matches" } else { "there is no failed input" };
    let place = escape_path(if keeps { &config.inbox } else { &config.failed });
    let mut text = format!("nothing to retry: {which} in {place}\n");
    if !keeps && inbox.is_none() {
        let linger = humantime::format_duration(config.watch.linger);
        text += &format!("an input moves there {linger} after it has failed\n");
    }
    text
}
