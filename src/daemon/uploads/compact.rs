//! The files that are done, or that wait in the backlog. There may be millions, so each has only
//! a compact state, under a hash of its name. The name itself comes with each event and listing.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use super::LastWriterEvent;
use super::table::Seen;
use crate::input::InputPath;
use crate::sys::Version;

/// The state of a file that no task is working on. All variants but `Done` are in the backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compact {
    /// A task has dealt with this version.
    Done(Version),
    /// A task has dealt with this version, but the file or the settings have changed since.
    Handled { version: Version, last_writer: LastWriterEvent },
    /// It is new, and a listing found it at this version.
    Listed { version: Version, is_from_start: bool },
    /// It is new, and an event told of it.
    Announced(LastWriterEvent),
}

impl Compact {
    fn is_queued(self) -> bool {
        !matches!(self, Self::Done(_))
    }
}

#[derive(Default)]
pub(super) struct CompactFiles {
    /// By folder, then by the hash of the name. No folder is empty.
    folders: BTreeMap<InputPath, BTreeMap<u64, Seen<Compact>>>,
    /// Keyed at random, so nobody can choose two names that share a hash. Should two do so by
    /// chance, their versions differ, and each scan has one of them solved again.
    hasher: RandomState,
    queued: usize,
}

impl CompactFiles {
    /// How many files are in the backlog.
    pub fn queued(&self) -> usize {
        self.queued
    }

    pub fn get(&self, path: &InputPath) -> Option<Compact> {
        let folder = self.folders.get(path.folder().as_os_str())?;
        folder.get(&self.hasher.hash_one(path.name())).map(|entry| entry.known)
    }

    /// Like `get`, for a file that a listing has found.
    pub fn note_seen(&mut self, path: &InputPath, listing: u64) -> Option<Compact> {
        let folder = self.folders.get_mut(path.folder().as_os_str())?;
        let entry = folder.get_mut(&self.hasher.hash_one(path.name()))?;
        entry.listing = listing;
        Some(entry.known)
    }

    pub fn insert(&mut self, path: &InputPath, entry: Seen<Compact>) {
        let folder = match self.folders.get_mut(path.folder().as_os_str()) {
            Some(folder) => folder,
            None => self.folders.entry(InputPath::new(path.folder())).or_default(),
        };
        self.queued += usize::from(entry.known.is_queued());
        let replaced = folder.insert(self.hasher.hash_one(path.name()), entry);
        self.queued -= usize::from(replaced.is_some_and(|entry| entry.known.is_queued()));
    }

    pub fn remove(&mut self, path: &InputPath) -> Option<Seen<Compact>> {
        let folder = self.folders.get_mut(path.folder().as_os_str())?;
        let entry = folder.remove(&self.hasher.hash_one(path.name()))?;
        if folder.is_empty() {
            self.folders.remove(path.folder().as_os_str());
        }
        self.queued -= usize::from(entry.known.is_queued());
        Some(entry)
    }

    /// Forgets the files right in a folder that have not been seen since a listing began. Returns
    /// whether there were any.
    pub fn forget_missed(&mut self, folder: &InputPath, listing: u64) -> bool {
        let Some(files) = self.folders.get_mut(folder) else { return false };
        let before = files.len();
        for (_, entry) in files.extract_if(.., |_, entry| entry.listing < listing) {
            self.queued -= usize::from(entry.known.is_queued());
        }
        let has_forgotten = files.len() < before;
        if files.is_empty() {
            self.folders.remove(folder);
        }
        has_forgotten
    }

    /// Forgets every file in a folder and below it.
    pub fn forget_below(&mut self, folder: &InputPath) {
        let itself = self.folders.remove(folder);
        let below = self.folders.extract_if(folder.descendants(), |_, _| true);
        for files in below.map(|(_, files)| files).chain(itself) {
            self.queued -= files.values().filter(|entry| entry.known.is_queued()).count();
        }
    }

    pub fn is_queued(&self, path: &InputPath) -> bool {
        self.get(path).is_some_and(Compact::is_queued)
    }

    /// Like `remove`, for a file that is still in the backlog.
    pub fn remove_queued(&mut self, path: &InputPath) -> Option<Seen<Compact>> {
        self.is_queued(path).then(|| self.remove(path))?
    }
}
