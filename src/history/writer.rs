//! The daemon's history: a log of records in the outbox, with the oldest dropped first.
//!
//! A `line` is written before each step that a kill could cut short, and another after it. So the
//! next start knows which results still lack a record, and which inputs have one already. An error
//! here holds up no answer. The hook and `retry` read the history, and with a hook an input leaves
//! only once its record is written.
//!
//! `segments` are its files, `departures` adds where inputs went, and `read` puts records and moves
//! together again.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crossbeam_channel::{Receiver, Sender};

use super::Segments;

use super::Record;
use super::line::{Event, Head};
use super::segments::Appender;
use crate::activity;
use crate::engine::Digest;
use crate::error::{EnvError, Step};
use crate::hook::Cursor;
use crate::input::{Input, InputPath};
use crate::sys::{locked, name_hash};

/// Enough for the lines of a commit group.
const USUAL_BUFFER: usize = 4 << 20;

/// An input, as the history tells it from others.
#[derive(Clone, Copy)]
pub(crate) struct InputId {
    file: u64,
    birth: u64,
}

impl InputId {
    /// Setting a file's times or mode does not change it, where the file system keeps birth times.
    pub fn of(input: &Input) -> Self {
        let born = input.birth_time().unwrap_or_else(|| input.stat.modified());
        let born = born.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self {
            file: file_hash(input.path, input.stat.inode()),
            birth: Digest::of_numbers([input.stat.size(), born.as_nanos() as u64]).0,
        }
    }
}

/// It stays the same while the input is claimed or in a transfer.
pub(super) fn file_hash(path: &InputPath, inode: u64) -> u64 {
    Digest::of_numbers([name_hash(path.as_path().as_os_str()), inode]).0
}

/// What the daemon itself knows of a delivery whose result was in the outbox already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Seen {
    /// It has published this very delivery.
    Published,
    /// The input was there at the start.
    AtStart,
    Never,
}

/// The history under one set of settings.
#[derive(Clone)]
pub(crate) struct History {
    shared: Arc<Shared>,
    /// In bytes. 0 is off.
    limit: u64,
    inputs_leave: bool,
}

/// What lasts for as long as the outbox is the same.
struct Shared {
    segments: Segments,
    path: PathBuf,
    /// Locked while a file is written, so the event loop reads only the fields below.
    state: Mutex<State>,
    /// The number of the last record that is written.
    written: AtomicU64,
    last_error: Mutex<Option<EnvError>>,
    has_grown: (Sender<()>, Receiver<()>),
}

pub(super) struct State {
    appender: Appender,
    /// Lines wait here while they cannot be written, as many as the history itself would keep.
    pub unwritten: Vec<u8>,
    is_dropping_lines: bool,
    /// The limit under which those lines were made.
    limit: u64,
    last_number: u64,
    /// Files whose result may have appeared, and has no record yet.
    unrecorded: HashSet<u64>,
    /// Where inputs leave: the head of the latest record of each file that has not left.
    pub in_inbox: HashMap<u64, Head>,
}

impl History {
    /// `earlier` is that of the same outbox before a reload. If the settings are much the same, no
    /// file is touched.
    pub fn open(
        segments: Segments,
        earlier: Option<&Self>,
        limit: u64,
        inputs_leave: bool,
    ) -> Self {
        let shared = earlier.map_or_else(|| Shared::new(segments), |it| Arc::clone(&it.shared));
        let history = Self { shared, limit, inputs_leave };
        let is_loaded = earlier.is_some_and(|it| it.is_on() && it.inputs_leave == inputs_leave);
        if history.is_on() && !is_loaded {
            let mut state = locked(&history.shared.state);
            if let Err(error) = state.load(inputs_leave) {
                log::warn!("cannot read the history: {error}");
                // Above any number that an earlier run can have given.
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

    /// Whether a result that is unchanged is to get a record all the same.
    pub fn lacks_record(&self, input: &Input, seen: Seen) -> bool {
        let file = file_hash(input.path, input.stat.inode());
        if !self.inputs_leave {
            return seen == Seen::Never || locked(&self.shared.state).unrecorded.contains(&file);
        }
        let latest = locked(&self.shared.state).in_inbox.get(&file).copied();
        !latest.is_some_and(|it| seen == Seen::Published || it.birth == InputId::of(input).birth)
    }

    /// Call it before these inputs' results appear.
    pub fn announce(&self, inputs: impl Iterator<Item = InputId>) {
        // An input that leaves shows by still being in the inbox that it has no record.
        if !self.inputs_leave {
            self.append(|state| {
                for InputId { file, .. } in inputs {
                    if state.unrecorded.insert(file) {
                        Head::new(Event::Publishing, 0, file).write(&mut state.unwritten);
                    }
                }
            });
        }
    }

    /// Call it once the results are published. Sets each record's time, so that times are in order.
    pub fn add<'a>(&self, records: impl Iterator<Item = (InputId, &'a mut Record)>) {
        self.append(|state| {
            let now = SystemTime::now();
            for (InputId { file, birth }, record) in records {
                record.time = now;
                let number = state.last_number + 1;
                let head = Head { event: Event::Result, number, file, birth };
                head.write_with(record, &mut state.unwritten);
                state.apply(head, self.inputs_leave);
            }
            state.forget_dropped(self.limit);
        });
    }

    /// Tries again to write the lines that met an error.
    pub fn catch_up(&self) {
        if self.last_error().is_some() {
            self.shared.write(&mut locked(&self.shared.state));
        }
    }

    /// For the moment before the process exits.
    pub fn warn_of_unwritten(&self) {
        self.catch_up();
        let lost = locked(&self.shared.state).last_number - self.last_written();
        if lost > 0 {
            log::warn!("{lost} of the records could not be written to the history, and are lost");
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

    /// Has a message once there are more records. For one reader.
    pub fn has_grown(&self) -> &Receiver<()> {
        &self.shared.has_grown.1
    }

    pub(super) fn append(&self, make_lines: impl FnOnce(&mut State)) {
        let mut state = locked(&self.shared.state);
        let before = state.unwritten.len();
        make_lines(&mut state);
        if self.is_on() {
            state.limit = self.limit;
        }
        let is_full = before as u64 > state.limit;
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
        let (unwritten, is_dropping_lines, limit, last_number, unrecorded, in_inbox) =
            Default::default();
        let appender = Appender::new(segments.clone());
        let state = State {
            appender,
            unwritten,
            is_dropping_lines,
            limit,
            last_number,
            unrecorded,
            in_inbox,
        };
        Arc::new(Self {
            path: segments.path(),
            segments,
            state: Mutex::new(state),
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
    fn load(&mut self, inputs_leave: bool) -> io::Result<()> {
        let segments = self.appender.segments.clone();
        self.in_inbox = HashMap::new();
        for index in segments.list()? {
            segments.read(index, |head, _| self.apply(head, inputs_leave))?;
        }
        // The hook may have been told of records that have been deleted since.
        let told = Cursor::read(&segments)?.map_or(0, |cursor| cursor.after);
        self.last_number = self.last_number.max(told);
        Ok(())
    }

    /// An input that someone else takes out of the inbox gets no line that says so.
    fn forget_dropped(&mut self, limit: u64) {
        const SHORTEST_RECORD: u64 = 200;
        let most_records = limit / SHORTEST_RECORD;
        if self.in_inbox.len() as u64 > 2 * most_records {
            let oldest = self.last_number.saturating_sub(most_records);
            self.in_inbox.retain(|_, record| record.number >= oldest);
        }
    }

    fn apply(&mut self, head: Head, inputs_leave: bool) {
        match head.event {
            Event::Publishing => _ = self.unrecorded.insert(head.file),
            Event::Result => {
                self.last_number = self.last_number.max(head.number);
                self.unrecorded.remove(&head.file);
                self.in_inbox.extend(inputs_leave.then_some((head.file, head)));
            }
            Event::Left
                if self.in_inbox.get(&head.file).is_some_and(|it| it.number == head.number) =>
            {
                self.in_inbox.remove(&head.file);
            }
            Event::Left | Event::Moving | Event::Stayed => {}
        }
    }
}
