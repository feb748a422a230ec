//! `dropsolve retry` in a mirror. It needs no daemon and no lock.
//!
//! A program runs again when its result has gone. So this removes the result, and touches the input
//! so that a running daemon gets an event for it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{File, FileTimes};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};

use crate::config::Config;
use crate::history::{RecordOutcome, Segments};
use crate::input::{Found, InputPath, walk};
use crate::outbox::Outbox;
use crate::sys::{Folder, Links, Tree, is_visible_name};
use crate::text::spell_path;

/// The inputs in the inbox whose result has one outcome.
pub(crate) struct KeptFiles<'a> {
    config: &'a Config,
    outcome: RecordOutcome,
    outbox: Outbox,
    /// The name and size of each input's result, from the history, which is read when first needed.
    records: OnceCell<HashMap<String, (OsString, u64)>>,
}

impl<'a> KeptFiles<'a> {
    pub fn new(config: &'a Config, outcome: RecordOutcome) -> Self {
        let tree = Tree::new(&config.outbox, Links::Refuse).cached();
        let outbox = Outbox::of_inbox(tree, config, config.rules(&config.inbox, &[]));
        Self { config, outcome, outbox, records: OnceCell::new() }
    }

    /// Lists the inputs, each with its result's ctime. The mtime would not do: a program may set
    /// any.
    pub fn list(&self) -> Vec<(InputPath, SystemTime)> {
        let (inbox, rules) = (&self.config.inbox, self.config.rules(&self.config.inbox, &[]));
        let with_time = |(path, found): (InputPath, _)| {
            let Ok(Found::Input) = found else { return None };
            let (folder, name) = self.result_of(&path).ok()?;
            Some((path, folder.stat(&name).ok()??.changed()))
        };
        let mut inputs = Vec::from_iter(walk(inbox, &rules, Links::Refuse).filter_map(with_time));
        inputs.sort();
        inputs
    }

    pub fn retry(&self, path: &InputPath) -> io::Result<()> {
        let inbox = Tree::new(&self.config.inbox, Links::Refuse);
        let (input, _) = inbox.folder(path.folder())?.open_file(path.name())?;
        let (results, name) = self.result_of(path)?;
        // Touch the input once beforehand, so that the result stays if touching is not allowed.
        give_event(&input)?;
        let hidden = results.hide_for_removal(&name)?;
        give_event(&input).and(results.remove_tree(&hidden))
    }

    /// The folder and the name of the input's result. Another input's result of that name is not
    /// found.
    fn result_of(&self, path: &InputPath) -> io::Result<(Arc<Folder>, OsString)> {
        let (folder, style) = (self.outbox.tree.folder(path.folder())?, &self.outbox.style);
        let problems = self.config.catalogue.in_force().iter();
        let wanted = match self.outcome {
            RecordOutcome::Failed => vec![style.failure_name(path.name())],
            RecordOutcome::Solved => {
                // No name has {date} or {time} where inputs are kept, so any time will do.
                let input = (path.name(), SystemTime::UNIX_EPOCH);
                problems.map(|it| style.answer_name(input, Some(it))).collect()
            }
        };
        let find = |wanted| self.outbox.kept_result(&folder, wanted, path).transpose();
        let name = wanted
            .iter()
            .find_map(find)
            .transpose()?
            .or_else(|| self.recorded_result(&folder, path));
        Ok((folder, name.ok_or(io::ErrorKind::NotFound)?))
    }

    /// The result's name according to the history. The daemon's flags may name results differently
    /// from the config.
    fn recorded_result(&self, folder: &Folder, path: &InputPath) -> Option<OsString> {
        let (name, size) = self
            .records
            .get_or_init(|| self.read_records())
            .get(spell_path(path.as_path()).as_str())?;
        let stat = folder.stat(name).ok()??;
        (stat.is_folder() || stat.size() == *size).then(|| name.clone())
    }

    fn read_records(&self) -> HashMap<String, (OsString, u64)> {
        let mut results = HashMap::new();
        _ = Segments::of(self.outbox.tree.clone()).for_each_record(|record| {
            let name = record.result_name(|_| false).filter(|name| is_visible_name(name));
            let input = spell_path(record.input.as_path());
            match name.zip(record.result_bytes).filter(|_| record.outcome == self.outcome) {
                Some(result) if record.job.is_none() => results.insert(input, result),
                _ => results.remove(&input),
            };
            ControlFlow::Continue(())
        });
        results
    }
}

/// Touches a file so that it causes an event. Only its owner can set its times to their current
/// values; anyone else who can write to it sets them to now.
fn give_event(file: &File) -> io::Result<()> {
    let (found, now) = (file.metadata()?, Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
    file.set_times(FileTimes::new().set_accessed(found.accessed()?).set_modified(found.modified()?))
        .or_else(|_| Ok(futimens(file, &Timestamps { last_access: now, last_modification: now })?))
}
