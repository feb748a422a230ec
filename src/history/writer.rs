//! Appending records to the history.
//!
//! A write error delays no answer: lines wait in memory until they can be written. A job cannot
//! lose its record that way, since it stays in the spool until the record has been flushed.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crossbeam_channel::{Receiver, Sender};

use super::line::{Event, Head, Move};
use super::segments::Appender;
use super::{Record, Segments, Subject};
use crate::activity;

use crate::error::{EnvError, Step};
use crate::hook::Cursor;
use crate::input::Input;
use crate::sys::{hash_numbers, locked, name_hash};
use crate::text::spell_path;

/// Enough for the lines of a commit group.
const USUAL_BUFFER: usize = 4 << 20;

/// The history under one set of settings.
#[derive(Clone)]
pub(crate) struct History {
    shared: Arc<Shared>,
    /// The size limit in bytes. 0 turns the history off.
    limit: u64,
}

/// The part that survives a reload, as long as the outbox stays the same.
struct Shared {
    segments: Segments,
    path: PathBuf,
    /// This lock is held during writes, so the event loop must read only the fields below.
    state: Mutex<State>,
    /// The index of the oldest segment that may have lines which are not on disk.
    first_unflushed: Mutex<u64>,
    /// The number of the last record that is written.
    written: AtomicU64,
    last_error: Mutex<Option<EnvError>>,
    has_grown: (Sender<()>, Receiver<()>),
}

struct State {
    appender: Appender,
    /// Lines wait here while they cannot be written, up to the history's size limit.
    unwritten: Vec<u8>,
    is_dropping_lines: bool,
    /// The limit under which those lines were made.
    limit: u64,
    last_number: u64,
    /// A mirror's inputs whose results may have been published, but have no record yet.
    unrecorded: HashSet<Subject>,
}

impl Subject {
    pub fn of_kept_file(input: &Input) -> Self {
        Self(hash_numbers([name_hash(input.path.as_path().as_os_str()), input.stat.inode()]))
    }
}

impl History {
    /// `earlier` is the same outbox's history before a reload. If it was on, no file is read.
    pub fn open(segments: Segments, earlier: Option<&Self>, limit: u64) -> Self {
        let shared = earlier.map_or_else(|| Shared::new(segments), |it| Arc::clone(&it.shared));
        let history = Self { shared, limit };
        if history.is_on() && !earlier.is_some_and(Self::is_on) {
            let mut state = locked(&history.shared.state);
            if let Err(error) = state.load() {
                log::warn!("cannot read the history: {error}");
                // The time in microseconds exceeds any number that an earlier daemon has used.
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                state.last_number = state.last_number.max(now.as_micros() as u64);
            }
            history.shared.written.store(state.last_number, Ordering::SeqCst);
        }
        history
    }

    pub fn is_on(&self) -> bool {
        self.limit > 0
    }

    /// Whether a crash came between the result of a mirror's input and its record.
    pub fn lacks_record(&self, subject: Subject) -> bool {
        locked(&self.shared.state).unrecorded.contains(&subject)
    }

    /// Notes that these inputs of a mirror are about to get results. Call it before publishing.
    pub fn announce(&self, subjects: impl Iterator<Item = Subject>) {
        self.append(|state| {
            for subject in subjects {
                if state.unrecorded.insert(subject) {
                    Head::new(Event::Publishing, 0, subject).write(&mut state.unwritten);
                }
            }
        });
    }

    /// Appends records once their results are published. Each comes with the number of the record
    /// that it replaces, if any. Sets their times, so that those are in order, and returns the
    /// first record's number.
    pub fn add<'a>(
        &self,
        records: impl Iterator<Item = (Subject, Option<u64>, &'a mut Record)>,
    ) -> u64 {
        let mut first = 0;
        self.append(|state| {
            let now = SystemTime::now();
            first = state.last_number + 1;
            for (subject, replaces, record) in records {
                record.time = now;
                let head = Head::new(Event::Result, state.last_number + 1, subject);
                Head { replaces, ..head }.write_with(record, &mut state.unwritten);
                state.apply(head);
            }
        });
        first
    }

    /// The numbers of the latest records of these subjects, where they have any.
    pub fn find(&self, subjects: &HashSet<Subject>) -> io::Result<HashMap<Subject, u64>> {
        self.catch_up();
        self.shared.segments.find(subjects)
    }

    /// Whether no more lines can wait in memory, so that the next would be lost.
    pub fn is_full(&self) -> bool {
        locked(&self.shared.state).is_full()
    }

    /// Notes where the inputs of these records are about to be moved. `None` retracts a failed
    /// move.
    pub fn note_moves(&self, moves: impl Iterator<Item = (u64, Subject, Option<PathBuf>)>) {
        self.append(|state| {
            for (number, subject, target) in moves {
                let rest = Move { moved_to: target.as_deref().map(spell_path) };
                Head::new(Event::Moving, number, subject).write_with(&rest, &mut state.unwritten);
            }
        });
    }

    /// Succeeds if every line so far is on disk.
    pub fn flush(&self) -> Result<(), EnvError> {
        let _activity = activity::begin(Step::WriteHistory, &self.shared.path);
        // Flushes run one at a time, so that none returns while another still flushes its lines.
        // Lines can be added meanwhile.
        let mut first_unflushed = locked(&self.shared.first_unflushed);
        self.catch_up();
        self.last_error().map_or(Ok(()), Err)?;
        let flushed = self.shared.segments.flush_from(*first_unflushed);
        *first_unflushed = flushed.map_err(|error| Step::WriteHistory.failed(error))?;
        Ok(())
    }

    /// Tries again to write the lines that met an error.
    pub fn catch_up(&self) {
        if self.last_error().is_some() {
            self.shared.write(&mut locked(&self.shared.state));
        }
    }

    /// Tries a last write before the process exits, and warns of the records that are left.
    pub fn warn_of_unwritten(&self) {
        self.catch_up();
        let lost = locked(&self.shared.state).last_number - self.last_written();
        if lost > 0 {
            log::warn!(
                "{lost} of the records could not be written to the history; those of jobs stay in the spool, and the others are lost"
            );
        }
    }

    pub fn last_error(&self) -> Option<EnvError> {
        locked(&self.shared.last_error).clone()
    }

    pub fn segments(&self) -> &Segments {
        &self.shared.segments
    }

    /// The number of the last record that a reader can find.
    pub fn last_written(&self) -> u64 {
        self.shared.written.load(Ordering::SeqCst)
    }

    /// A channel that gets a message when records have been added. It serves only one reader.
    pub fn has_grown(&self) -> &Receiver<()> {
        &self.shared.has_grown.1
    }

    fn append(&self, make_lines: impl FnOnce(&mut State)) {
        let mut state = locked(&self.shared.state);
        if self.is_on() {
            state.limit = self.limit;
        }
        let (before, is_full) = (state.unwritten.len(), state.is_full());
        make_lines(&mut state);
        if is_full {
            state.unwritten.truncate(before);
        }
        if !std::mem::replace(&mut state.is_dropping_lines, is_full) && is_full {
            log::warn!(
                "the records that wait to be written fill `watch.history_size`; more are lost"
            );
        }
        self.shared.write(&mut state);
    }
}

impl Shared {
    fn new(segments: Segments) -> Arc<Self> {
        let (unwritten, is_dropping_lines, limit, last_number, unrecorded) = Default::default();
        let appender = Appender::new(segments.clone());
        let state =
            State { appender, unwritten, is_dropping_lines, limit, last_number, unrecorded };
        Arc::new(Self {
            path: segments.path(),
            segments,
            state: Mutex::new(state),
            first_unflushed: Mutex::new(0),
            written: AtomicU64::new(0),
            last_error: Mutex::new(None),
            has_grown: crossbeam_channel::bounded(1),
        })
    }

    fn write(&self, State { appender, unwritten, limit, last_number, .. }: &mut State) {
        if unwritten.is_empty() {
            return;
        }
        let _activity = activity::begin(Step::WriteHistory, &self.path);
        let error = appender.append(unwritten, *limit).err();
        if error.is_none() && self.written.swap(*last_number, Ordering::SeqCst) != *last_number {
            _ = self.has_grown.0.try_send(());
        }
        if error.is_none() {
            unwritten.shrink_to(USUAL_BUFFER);
        }
        *locked(&self.last_error) = error.map(|error| Step::WriteHistory.failed(error));
    }
}

impl State {
    fn load(&mut self) -> io::Result<()> {
        let segments = self.appender.segments.clone();
        for index in segments.list()? {
            segments.read(index, |head, _| self.apply(head))?;
        }
        // The hook's cursor may be past records that were deleted. Their numbers must not be
        // reused.
        let told = Cursor::read(&segments)?.map_or(0, |cursor| cursor.after);
        self.last_number = self.last_number.max(told);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.unwritten.len() as u64 > self.limit
    }

    fn apply(&mut self, head: Head) {
        match head.event {
            Event::Publishing => _ = self.unrecorded.insert(head.subject),
            Event::Result => {
                self.last_number = self.last_number.max(head.number);
                self.unrecorded.remove(&head.subject);
            }
            Event::Moving => {}
        }
    }
}
