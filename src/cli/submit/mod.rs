//! `dropsolve submit`: checking the files and delivering them. `own_results` does the waiting.

mod own_results;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use self::own_results::{Delivery, OwnResults};
use super::hot_folder::{Folders, await_free_name, check_exists, keeps_inputs, no_daemon};
use super::settings::Settings;
use super::{Exit, signals};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::daemon::Status;
use crate::engine::NameTemplate;
use crate::error::Fatal;
use crate::input::{InputPath, NotInput, Rules};
use crate::spool::{HiddenCopy, InboxFolder};
use crate::sys::Stat;
use crate::text::escape_path;

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve submit scans/*.pdf                     Copy these to the inbox
  cat \"$(dropsolve submit --wait board.tetris)\"    Print this file's own result")]
pub(super) struct Arguments {
    /// The files to submit. They stay as they are
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Wait for each file's result, and print its path
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    folders: Folders,
}

/// A file that can be delivered.
struct Source<'a> {
    path: &'a Path,
    name: &'a OsStr,
    /// Its companions, in the order of its problem's `with`.
    companions: Vec<Source<'a>>,
}

impl<'a> Source<'a> {
    fn new(path: &'a Path) -> Self {
        Self { path, name: name_of(path), companions: Vec::new() }
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Result<Exit, Fatal> {
    let config = arguments.folders.config(settings)?;
    // Without a config, a missing inbox means that this is the wrong folder.
    if config.source.is_none() {
        check_exists(&config.inbox)?;
    }
    // Someone who may drop files need not be allowed to look into the outbox.
    let status = Status::read(&config.outbox);
    let status = if arguments.wait { Some(status?) } else { status.ok() };
    // `--inbox` sets aside the config's `after`, so then only a daemon can say that it is a mirror.
    let is_known =
        arguments.folders.inbox.is_none() || status.as_ref().is_some_and(|it| it.running);
    let keeps = is_known && keeps_inputs(&config, status.as_ref());
    let (inputs, markers) = check(&arguments.files, &config, keeps)?;
    let is_daemon_here = status.as_ref().is_some_and(|status| status.is_on_this_machine);
    let has_no_daemon = status.is_some_and(|status| !status.running);
    if arguments.wait && has_no_daemon {
        log::error!("nothing was submitted: {}", no_daemon(&config.outbox));
        return Ok(Exit::NotRunning);
    }
    let mut results = arguments.wait.then(|| OwnResults::from_now(&config, keeps)).transpose()?;
    let inbox = InboxFolder::make(&config.inbox, Path::new(""))
        .map_err(Fatal::at("open the inbox", &config.inbox))?;
    let sets_mtimes = arguments.wait && !(is_daemon_here && inbox.folder().is_local());
    let cancel = Cancel::default();
    let interrupts = signals::cancel_on_interrupt(&cancel)?;

    // A shared marker is delivered only after the last of its files.
    let marker_of = |input: &Source| config.marker_name(input.name);
    let last_with: HashMap<_, _> = inputs.iter().map(marker_of).zip(0..).collect();
    let (mut exit, mut wanted_markers) = (Exit::Success, HashSet::new());
    for (index, input) in inputs.iter().enumerate() {
        let marker = marker_of(input);
        match deliver(input, &inbox, (&config, keeps, sets_mtimes), &cancel) {
            Ok(Ok(delivery)) => {
                wanted_markers.insert(marker.clone());
                results.iter_mut().for_each(|results| results.expect(delivery.clone()));
            }
            _ if cancel.is_raised() => return Ok(Exit::Signal(interrupts.recv().unwrap_or(0))),
            Ok(Err(taken)) => {
                let is_running = Status::read(&config.outbox).is_ok_and(|status| status.running);
                let (its_exit, why) = match is_running {
                    true => (Exit::Trouble, "`dropsolve status` tells why that stays".into()),
                    false => (Exit::NotRunning, no_daemon(&config.outbox)),
                };
                let path = escape_path(input.path);
                log::error!("cannot submit {path}: the inbox has a file named {taken}, and {why}");
                exit = exit.max(its_exit);
            }
            Err(error) => {
                log::error!("cannot submit {}: {error}", escape_path(input.path));
                exit = exit.max(Exit::Trouble);
            }
        }
        let is_due = last_with[&marker] == index && wanted_markers.contains(&marker);
        if let Some(name) = marker.filter(|_| is_due) {
            let delivered = match markers.iter().find(|given| given.name == name) {
                Some(given) => open(given.path)
                    .and_then(|file| inbox.copy_in(&file, &Cancel::default())?.replace(&name)),
                None => inbox.make_empty_marker(&name),
            };
            delivered.map_err(Fatal::at("deliver the marker", name.as_ref()))?;
        }
    }
    if has_no_daemon && !wanted_markers.is_empty() {
        log::info!(
            "submitted to {}, but {}",
            escape_path(&config.inbox),
            no_daemon(&config.outbox)
        );
    }
    Ok(exit.max(results.map_or(Ok(Exit::Success), |results| results.print_all(&interrupts))?))
}

/// Sorts the files into inputs and their markers. Fails if any file would never get a result, so
/// that nothing is delivered then.
fn check<'a>(
    files: &'a [PathBuf],
    config: &Config,
    keeps: bool,
) -> Result<(Vec<Source<'a>>, Vec<Source<'a>>), Fatal> {
    let rules = config.rules(&config.inbox, &[]);
    let needed: HashSet<_> =
        files.iter().filter_map(|it| config.marker_name(it.file_name()?)).collect();
    let (mut inputs, mut markers, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    let is_companion = |path: &&PathBuf| config.catalogue.is_companion(name_of(path));
    let mut unused = BTreeSet::from_iter(files.iter().filter(is_companion).map(PathBuf::as_path));
    for path in files {
        let refuse =
            |why: &str| Fatal::Refused(format!("cannot submit {}: {why}", escape_path(path)));
        let stat = open(path).and_then(Stat::of).map_err(Fatal::at("submit", path))?;
        let source = Source::new(path);
        if !names.insert(source.name) && (keeps || config.marker.is_some()) {
            return Err(refuse("an earlier FILE has the same name"));
        } else if needed.contains(source.name) {
            markers.push(source);
        } else if is_companion(&path) {
            continue;
        } else if let Some(why) = why_no_input(source.name, &stat, config, &rules) {
            return Err(refuse(&why));
        } else {
            let companions = companions_of(path, files, config).map_err(|why| refuse(&why))?;
            companions.iter().for_each(|companion| _ = unused.remove(companion.path));
            inputs.push(Source { companions, ..source });
        }
    }
    match unused.first() {
        Some(path) => Err(Fatal::Refused(format!(
            "cannot submit {}: {}",
            escape_path(path),
            NotInput::Companion
        ))),
        None => Ok((inputs, markers)),
    }
}

/// The companions of an input. They have to be among the `files`, and lie beside it.
fn companions_of<'a>(
    path: &Path,
    files: &'a [PathBuf],
    config: &Config,
) -> Result<Vec<Source<'a>>, String> {
    let name = name_of(path);
    let problem = open(path).ok().and_then(|file| config.engine().problem_of(&file, name.as_ref()));
    let find = |template: &NameTemplate| {
        let mut paths = template.spellings().map(|it| path.with_file_name(it.expand(name)));
        let given = paths.find_map(|wanted| files.iter().find(|&given| *given == wanted));
        given.map(|path| Source::new(path)).ok_or_else(|| {
            format!("it needs {} too", escape_path(&path.with_file_name(template.expand(name))))
        })
    };
    problem.iter().flat_map(|problem| &problem.with).map(find).collect()
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn why_no_input(name: &OsStr, stat: &Stat, config: &Config, rules: &Rules) -> Option<String> {
    if !rules.reaches(name.as_ref()) {
        Some("the daemon leaves hidden files alone".into())
    } else if let Some(reason) = rules.excludes_file(name.as_ref()) {
        Some(reason.to_string())
    } else if stat.size() == 0 && config.marker.is_none() {
        Some("it is empty, so the daemon would take it for a placeholder".into())
    } else if let Some(marker) = config.marker_name(name)
        && Stat::of_entry(&config.inbox.join(marker))
            .is_err_and(|error| error.kind() == io::ErrorKind::InvalidFilename)
    {
        Some("the name of its marker would be too long".into())
    } else {
        let found = Stat::of_entry(&config.inbox.join(name));
        found.is_ok_and(|it| it.is_same_file(stat)).then(|| "it is in the inbox already".into())
    }
}

/// Opens only a regular file, and does not block if a FIFO takes its place.
fn open(path: &Path) -> io::Result<File> {
    let stat = Stat::at(path)?;
    if stat.is_folder() {
        return Err(io::Error::other("it is a folder; move it into the inbox with `mv`"));
    } else if !stat.is_file() {
        return Err(io::Error::other(NotInput::Special.to_string()));
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Puts an input and its companions into the inbox. A mirror's file of the same name is replaced. A
/// queue's may not be a job yet, so this waits for it to leave, and the inner error names it if it
/// does not.
fn deliver(
    source: &Source,
    inbox: &InboxFolder,
    (config, keeps, sets_mtime): (&Config, bool, bool),
    cancel: &Cancel,
) -> io::Result<Result<Delivery, InputPath>> {
    // Two sets of one name cannot mix, since each waits for the name of its first companion.
    let sources = Vec::from_iter(source.companions.iter().chain([source]));
    let copies = sources.iter().map(|source| inbox.copy_in(&open(source.path)?, cancel));
    let copies = copies.collect::<io::Result<Vec<_>>>()?;
    let (copy, name) = (copies[copies.len() - 1].open()?, InputPath::new(source.name));
    let delivery = if sets_mtime { Delivery::stamp } else { Delivery::of }(&copy, name.clone())?;
    drop(copy);
    // An earlier file of this name that lacks its companions would take these.
    while !source.companions.is_empty() && inbox.folder().stat(source.name)?.is_some() {
        if !await_free_name(config, &name, cancel)? {
            return Ok(Err(name));
        }
    }
    let take_name = |(copy, Source { name, .. }): (&HiddenCopy, &Source)| loop {
        match if keeps { copy.replace(name) } else { copy.deliver(name) } {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                if !await_free_name(config, &InputPath::new(name), cancel)? {
                    return Ok(false);
                }
            }
            delivered => return delivered.map(|()| true),
        }
    };
    for (index, pair) in copies.iter().zip(sources.iter().copied()).enumerate() {
        let delivered = take_name(pair);
        if !matches!(delivered, Ok(true)) {
            // Take back the companions, or the next file of that name would take them for its own.
            sources[..index].iter().for_each(|it| _ = inbox.folder().remove(it.name));
            return delivered.map(|_| Err(InputPath::new(pair.1.name)));
        }
    }
    Ok(Ok(delivery))
}
