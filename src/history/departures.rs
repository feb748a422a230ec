//! Telling the history where inputs go when they leave the inbox.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::line::{Event, Head, Move};
use super::writer::{History, file_hash};
use crate::input::InputPath;
use crate::text::spell_path;

/// Inputs of one folder that are about to leave. Dropping it notes which of them did.
pub(crate) struct Departures<'a> {
    history: &'a History,
    folder: &'a Path,
    /// By the input's name.
    announced: BTreeMap<OsString, Departure>,
}

struct Departure {
    record: Head,
    has_left: bool,
}

impl History {
    /// `folder` is below the inbox.
    pub fn departures<'a>(&'a self, folder: &'a Path) -> Departures<'a> {
        Departures { history: self, folder, announced: BTreeMap::new() }
    }
}

impl Departures<'_> {
    /// Takes each input's name and inode, and where it goes unless it is deleted. Call it before
    /// they leave, so that no kill can keep a move out of the history.
    pub fn announce<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a OsStr, u64, Option<PathBuf>)>,
    ) {
        if !self.history.is_on() {
            return;
        }
        self.history.append(|state| {
            for (name, inode, target) in inputs {
                let file = file_hash(&InputPath::new(self.folder.join(name)), inode);
                // From now on a file with this name and inode is a new delivery.
                if let Some(record) = state.in_inbox.remove(&file) {
                    self.announced.insert(name.into(), Departure { record, has_left: false });
                }
                if let Some((departure, target)) = self.announced.get(name).zip(target) {
                    Head::new(Event::Moving, departure.record.number, file)
                        .write_with(&Move { moved_to: spell_path(&target) }, &mut state.unwritten);
                }
            }
        });
    }

    pub fn confirm(&mut self, name: &OsStr) {
        self.announced.get_mut(name).into_iter().for_each(|departure| departure.has_left = true);
    }
}

impl Drop for Departures<'_> {
    fn drop(&mut self) {
        if self.announced.is_empty() {
            return;
        }
        self.history.append(|state| {
            for &Departure { record, has_left } in self.announced.values() {
                let event = if has_left { Event::Left } else { Event::Stayed };
                Head::new(event, record.number, record.file).write(&mut state.unwritten);
                if !has_left {
                    state.in_inbox.entry(record.file).or_insert(record);
                }
            }
        });
    }
}
