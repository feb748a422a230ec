//! Every file that the daemon knows of, and the indexes that say which needs what next.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::file::{FileState, Phase};
use crate::engine::Problem;
use crate::input::{InputPath, NotInput};
use crate::pipeline::{ProgramQueue, Slot};
use crate::sys::Version;

/// Under `jobs = 1`, how long a file waits for earlier ones that have not been read yet.
const LONGEST_WAIT_FOR_ORDER: Duration = Duration::from_secs(10);

/// Most files are finished, so those take little memory.
enum Stored {
    Active(Box<FileState>),
    Done(Version),
    Ignored(NotInput),
}

struct Entry {
    stored: Stored,
    /// The latest listing that had begun when it was last seen or heard of.
    last_seen: u64,
}

/// A file's place in each index.
#[derive(Default)]
struct Keys {
    due: Option<Instant>,
    arrived: Option<Instant>,
    unread: Option<Instant>,
    awaits_slot: Option<(Arc<Problem>, SystemTime, Instant)>,
    held_bytes: usize,
}

pub(super) struct FileTable {
    entries: BTreeMap<InputPath, Entry>,
    by_due: BTreeSet<(Instant, InputPath)>,
    /// The files that are not done with.
    by_arrival: BTreeSet<(Instant, InputPath)>,
    ignored: BTreeMap<InputPath, NotInput>,
    /// Those of them that may yet join `programs`.
    unread: BTreeSet<(Instant, InputPath)>,
    /// By ctime, and where that is equal, by arrival. With the time that each joined.
    programs: ProgramQueue<(SystemTime, Option<Instant>, InputPath), Instant>,
    /// The size of the programs' answers that wait to be published.
    pub held_bytes: usize,
}

impl FileTable {
    pub fn new() -> Self {
        let (entries, by_due, by_arrival, ignored, unread) = Default::default();
        Self {
            entries,
            by_due,
            by_arrival,
            ignored,
            unread,
            programs: ProgramQueue::new(),
            held_bytes: 0,
        }
    }

    /// Changes a file's state, and keeps the indexes in step. An unknown file starts as `Gone`, and
    /// one that ends so is forgotten. `seen` is the latest listing, if the file is known to exist.
    pub fn update<T>(
        &mut self,
        path: &InputPath,
        seen: Option<u64>,
        now: Instant,
        change: impl FnOnce(&mut FileState) -> T,
    ) -> T {
        let entry = self.entries.remove(path);
        let last_seen = seen.or(entry.as_ref().map(|entry| entry.last_seen)).unwrap_or(0);
        let mut file = match entry.map(|entry| entry.stored) {
            Some(Stored::Active(file)) => file,
            Some(Stored::Done(version)) => Box::new(FileState::done(version, now)),
            Some(Stored::Ignored(reason)) => {
                self.ignored.remove(path);
                Box::new(FileState::new(Phase::Ignored(reason), now))
            }
            None => Box::new(FileState::new(Phase::Gone, now)),
        };
        let before = Keys::of(&file);
        let result = change(&mut file);
        self.reindex(path, before, Keys::of(&file));
        let stored = match (&file.phase, file.version) {
            _ if file.retirement.is_some() => Stored::Active(file),
            (Phase::Gone, _) => return result,
            (Phase::Done, Some(version)) => Stored::Done(version),
            (&Phase::Ignored(reason), _) => {
                self.ignored.insert(path.clone(), reason);
                Stored::Ignored(reason)
            }
            _ => Stored::Active(file),
        };
        self.entries.insert(path.clone(), Entry { stored, last_seen });
        result
    }

    fn reindex(&mut self, path: &InputPath, before: Keys, after: Keys) {
        let key = |time: Option<Instant>| time.map(|time| (time, path.clone()));
        for (index, old, new) in [
            (&mut self.by_due, before.due, after.due),
            (&mut self.by_arrival, before.arrived, after.arrived),
            (&mut self.unread, before.unread, after.unread),
        ] {
            if old != new {
                key(old).inspect(|key| _ = index.remove(key));
                index.extend(key(new));
            }
        }
        if let Some((problem, changed, _)) = before.awaits_slot {
            self.programs.remove(&problem, &(changed, before.arrived, path.clone()));
        }
        if let Some((problem, changed, since)) = after.awaits_slot {
            self.programs.insert(&problem, (changed, after.arrived, path.clone()), since);
        }
        self.held_bytes = self.held_bytes + after.held_bytes - before.held_bytes;
    }

    /// The file whose program is to run next, and its slot.
    pub fn start_program(
        &mut self,
        common_slots: usize,
        now: Instant,
    ) -> Option<(InputPath, Slot)> {
        let earliest_unread = self.unread.first().map(|&(arrived, _)| arrived);
        let is_first = |&since: &Instant| {
            earliest_unread.is_none_or(|arrived| arrived > since)
                || now > since + LONGEST_WAIT_FOR_ORDER
        };
        self.programs.start_next(common_slots, is_first).map(|((.., path), _, slot)| (path, slot))
    }

    pub fn release(&mut self, slot: &Slot) {
        self.programs.release(slot);
    }

    pub fn has_programs_to_run(&self) -> bool {
        !self.programs.is_idle()
    }

    /// The files that are not done with, and are named `stem`, or that and an extension.
    pub fn active_named(&self, stem: &InputPath) -> impl Iterator<Item = &InputPath> {
        let followed_by =
            |byte| InputPath::new(OsStr::from_bytes(&[stem.as_bytes(), &[byte]].concat()));
        let with_extension = self.entries.range(followed_by(b'.')..followed_by(b'.' + 1));
        let all = self.entries.get_key_value(stem).into_iter().chain(with_extension);
        all.filter(|(_, entry)| matches!(entry.stored, Stored::Active(_))).map(|(path, _)| path)
    }

    /// Notes that a scan saw a kept file. Returns false unless it is done with at this version.
    pub fn is_done_at(&mut self, path: &InputPath, version: Version, seen: u64) -> bool {
        self.entries.get_mut(path).is_some_and(|entry| {
            entry.last_seen = seen;
            matches!(entry.stored, Stored::Done(known) if known == version)
        })
    }

    pub fn contains(&self, path: &InputPath) -> bool {
        self.entries.contains_key(path)
    }

    pub fn active(&self, path: &InputPath) -> Option<&FileState> {
        match &self.entries.get(path)?.stored {
            Stored::Active(file) => Some(file),
            _ => None,
        }
    }

    pub fn first_due(&self) -> Option<&(Instant, InputPath)> {
        self.by_due.first()
    }

    /// The files that are not done with, oldest first.
    pub fn waiting(&self) -> impl ExactSizeIterator<Item = &(Instant, InputPath)> {
        self.by_arrival.iter()
    }

    pub fn ignored(&self) -> &BTreeMap<InputPath, NotInput> {
        &self.ignored
    }

    pub fn paths_below(&self, folder: &InputPath) -> Vec<InputPath> {
        self.entries.range(folder.descendants()).map(|(path, _)| path.clone()).collect()
    }

    /// The files right in a folder that have not been seen since a listing began.
    pub fn missed_by(&self, folder: &InputPath, listing: u64) -> Vec<InputPath> {
        children(&self.entries, folder, |entry| entry.last_seen < listing)
    }
}

impl Keys {
    fn of(file: &FileState) -> Self {
        let awaits_slot = match &file.phase {
            Phase::Done | Phase::Ignored(_) | Phase::Gone => return Self::default(),
            Phase::AwaitingSlot { job, since } => {
                Some((Arc::clone(&job.problem), job.arrived, *since))
            }
            _ => None,
        };
        let answer =
            file.program_verdict.as_ref().and_then(|verdict| verdict.solved.outcome.as_ref().ok());
        let held_bytes = answer.map_or(0, |answer| answer.as_bytes().len());
        Self {
            due: file.due(),
            arrived: Some(file.arrived),
            unread: file.is_unread().then_some(file.arrived),
            awaits_slot,
            held_bytes,
        }
    }
}

/// The paths right in a folder whose values are wanted. It steps over each subfolder in one go.
pub(super) fn children<V>(
    map: &BTreeMap<InputPath, V>,
    folder: &InputPath,
    is_wanted: impl Fn(&V) -> bool,
) -> Vec<InputPath> {
    let (start, end) = folder.descendants();
    let (mut range, mut children) = (map.range((start, end.clone())), Vec::new());
    while let Some((path, value)) = range.next() {
        if path.folder().as_os_str() == folder.as_path().as_os_str() {
            children.extend(is_wanted(value).then(|| path.clone()));
        } else if let Some(name) = path.as_path().iter().nth(folder.as_path().iter().count())
            && let (_, Bound::Excluded(past_subfolder)) = folder.child(name).descendants()
        {
            range = map.range((Bound::Included(past_subfolder), end.clone()));
        }
    }
    children
}
