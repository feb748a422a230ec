//! `dropsolve retry` for files that are kept. It needs no daemon and no lock.
//!
//! A program runs again when its result has gone. So this removes the failure, and gives the input an
//! event, upon which a running daemon looks at it.

use std::fs::{File, FileTimes};
use std::io;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};

use crate::config::Config;
use crate::input::{Found, InputPath, walk};
use crate::sys::{Links, Tree};

/// The inputs in the inbox whose result is a failure.
pub(crate) fn failed_kept_files(config: &Config) -> Vec<InputPath> {
    let (rules, outbox) =
        (config.rules(&config.inbox, &[]), Tree::new(&config.outbox, Links::Refuse).cached());
    let has_failed = |path: &InputPath| {
        let Ok(folder) = outbox.folder(path.folder()) else { return false };
        let failure = config.output.failure_name(path.name()).fitted(&folder, path.name());
        folder.stat(&failure).is_ok_and(|stat| stat.is_some_and(|stat| stat.is_file()))
    };
    let inputs = walk(&config.inbox, &rules, Links::Refuse)
        .filter(|(_, found)| matches!(found, Ok(Found::Input)));
    let mut failed = Vec::from_iter(inputs.map(|(path, _)| path).filter(has_failed));
    failed.sort();
    failed
}

pub(crate) fn retry_kept_file(config: &Config, path: &InputPath) -> io::Result<()> {
    let [inbox, outbox] =
        [&config.inbox, &config.outbox].map(|root| Tree::new(root, Links::Refuse));
    let (input, _) = inbox.folder(path.folder())?.open_file(path.name())?;
    let results = outbox.folder(path.folder())?;
    // First to see that it can be done, so that no input is left without a result.
    give_event(&input)?;
    results.remove(&config.output.failure_name(path.name()).fitted(&results, path.name()))?;
    give_event(&input)
}

/// Only a file's owner can set its times to what they are. Whoever can write to it can set them to now.
fn give_event(file: &File) -> io::Result<()> {
    let (found, now) = (file.metadata()?, Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
    file.set_times(FileTimes::new().set_accessed(found.accessed()?).set_modified(found.modified()?))
        .or_else(|_| Ok(futimens(file, &Timestamps { last_access: now, last_modification: now })?))
}
