//! `dropsolve retry` for files that are kept. It needs no daemon and no lock.
//!
//! A program runs again when its result has gone. So this removes the failure, and gives the input an
//! event, upon which a running daemon looks at it.

use std::ffi::OsString;
use std::fs::{File, FileTimes};
use std::io;
use std::sync::Arc;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};

use crate::config::Config;
use crate::input::{Found, InputPath, walk};
use crate::outbox::Outbox;
use crate::sys::{Folder, Links, Tree};

/// The inputs in the inbox whose result is a failure.
pub(crate) fn failed_kept_files(config: &Config) -> Vec<InputPath> {
    let (rules, outbox) = (config.rules(&config.inbox, &[]), outbox_of(config));
    let has_failed = |path: &InputPath| failure_of(&outbox, path).is_ok();
    let inputs = walk(&config.inbox, &rules, Links::Refuse)
        .filter(|(_, found)| matches!(found, Ok(Found::Input)));
    let mut failed = Vec::from_iter(inputs.map(|(path, _)| path).filter(has_failed));
    failed.sort();
    failed
}

pub(crate) fn retry_kept_file(config: &Config, path: &InputPath) -> io::Result<()> {
    let inbox = Tree::new(&config.inbox, Links::Refuse);
    let (input, _) = inbox.folder(path.folder())?.open_file(path.name())?;
    let (results, failure) = failure_of(&outbox_of(config), path)?;
    // First to see that it can be done, so that no input is left without a result.
    give_event(&input)?;
    results.remove(&failure)?;
    give_event(&input)
}

fn outbox_of(config: &Config) -> Outbox {
    let tree = Tree::new(&config.outbox, Links::Refuse).cached();
    Outbox::of_inbox(tree, config, config.rules(&config.inbox, &[]))
}

/// Its folder and its name. A failure of that name may also be another input's.
fn failure_of(outbox: &Outbox, path: &InputPath) -> io::Result<(Arc<Folder>, OsString)> {
    let folder = outbox.tree.folder(path.folder())?;
    let name = outbox.kept_result(&folder, &outbox.style.failure_name(path.name()), path)?;
    Ok((folder, name.ok_or(io::ErrorKind::NotFound)?))
}

/// Only a file's owner can set its times to what they are. Whoever can write to it can set them to now.
fn give_event(file: &File) -> io::Result<()> {
    let (found, now) = (file.metadata()?, Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
    file.set_times(FileTimes::new().set_accessed(found.accessed()?).set_modified(found.modified()?))
        .or_else(|_| Ok(futimens(file, &Timestamps { last_access: now, last_modification: now })?))
}
