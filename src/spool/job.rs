//! One job: the note that says how far it has got, and its files.
//!
//! A job has a number in its [`Group`], and its files there are named for that:
//!
//! | File | Holds |
//! |---|---|
//! | `N.snapshot` | A copy of the input, until the claim |
//! | `N` | The input, from the claim on |
//! | `N.marker-snapshot`, `N.marker` | The same for its marker |
//! | `N.with-I-snapshot`, `N.with-I` | The same for each of its companions |
//! | `N.copy` | A snapshot that is being made again |
//! | `N.result` | A program's result, unless it is short enough for the note |

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::group::Group;
use super::{Disposal, JobStep, spool_error};
use crate::engine::{NameTemplate, Solved};
use crate::error::Step;
use crate::history::{Record, Subject};
use crate::input::{FolderContents, InputPath};
use crate::migrate::{EarlierAnswer, OldClaim};
use crate::outbox::ResultName;
use crate::pipeline::Abort;
use crate::raw_text::RawText;
use crate::sys::{
    Access, Flusher, Folder, Readers, Stamp, Stat, Tree, Unflushed, Version, Writer, hash_numbers,
    if_found, is_visible_name, locked, writer_of,
};

/// A job's ID. Later jobs have greater IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId {
    pub group: u64,
    pub number: u32,
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}-{:04}", self.group, self.number)
    }
}

/// All that is known of a job after a restart. Each change is a new line in its group's notes, and
/// the last line counts.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Note {
    pub number: u32,
    /// Its file's latest name, below the folder that holds the spool.
    pub path: InputPath,
    pub arrived: SystemTime,
    /// The stamp of the file whose bytes the job has.
    pub stamp: Stamp,
    /// Who could read that file where it lay, when it was last looked at.
    pub readers: Readers,
    /// Its result may have been made for other readers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_new_readers: bool,
    /// Something showed that the file's writer had finished.
    pub was_closed: bool,
    /// Its file has been written again since it was taken.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_rewritten: bool,
    /// Its file has gone or has been overwritten, so whatever has its name now is another job's.
    pub has_lost_file: bool,
    pub marker: Option<Marker>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<NotedCompanion>,
    /// For a folder: the digest of what it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contents: Option<u64>,
    pub problem: Option<String>,
    /// How often the job has started again because its upload went on.
    pub revision: u32,
    pub stage: Stage,
    /// The results that the job has published, or was about to. A result is the job's own for as
    /// long as its stamp matches.
    pub results: Vec<OwnResult>,
    /// The record that its file had before it became a job. It stands for the first revision's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_record: Option<(Subject, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_claim: Option<Box<OldClaim>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Marker {
    pub name: RawText,
    pub stamp: Stamp,
    /// It came after its file, so that upload is over.
    pub came_last: bool,
    /// Its name before the job's file was renamed. The marker may not have followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_name: Option<RawText>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NotedCompanion {
    pub name: NameTemplate,
    pub stamp: Stamp,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// The job has no outcome yet. The fields count its failed attempts, and give the time of the
    /// next.
    Taken {
        failed_attempts: u32,
        not_before: Option<SystemTime>,
    },
    /// Its program has finished. With no bytes, the result is in `N.result`.
    Answered {
        draft: Box<Draft>,
        bytes: Option<RawText>,
    },
    /// Its result is on disk. With a target, the input is about to move there.
    Published {
        record: Box<Record>,
        keeps_input: bool,
        target: Option<InputPath>,
    },
    Forgotten,
}

/// A result that is not published yet, apart from its bytes. No later config changes it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Draft {
    pub name: ResultName,
    /// Its program was run only for its effects, and the job gets a record alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_result: bool,
    /// The name that the opposite outcome would have had.
    pub opposite: ResultName,
    pub record: Record,
    /// The input must not be deleted on the strength of this result.
    pub keeps_input: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OwnResult {
    /// The result's path below the outbox.
    pub path: InputPath,
    /// The name that the job asked for, before any numbering.
    pub wanted: ResultName,
    pub stamp: Stamp,
    /// Its program chose its mtime, so another job's result may have the same size and mtime.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_given_mtime: bool,
}

impl Marker {
    pub fn names(&self) -> impl Iterator<Item = &RawText> {
        self.first_name.iter().chain([&self.name])
    }
}

impl Stage {
    pub const START: Self = Self::Taken { failed_attempts: 0, not_before: None };
}

impl Note {
    pub fn new(
        number: u32,
        path: InputPath,
        (stat, stamp): (&Stat, Stamp),
        readers: Readers,
    ) -> Self {
        Self {
            number,
            path,
            arrived: stat.changed(),
            stamp,
            readers,
            has_new_readers: false,
            was_closed: false,
            was_rewritten: false,
            has_lost_file: false,
            marker: None,
            companions: Vec::new(),
            contents: None,
            problem: None,
            revision: 0,
            stage: Stage::START,
            results: Vec::new(),
            earlier_record: None,
            old_claim: None,
        }
    }

    /// Turns this into the note of a published job, for a file that was answered before it became a
    /// job.
    pub fn adopt_answer(&mut self, path: &InputPath, answer: EarlierAnswer, access: &Access) {
        let EarlierAnswer { record, recorded, keeps_input, result } = answer;
        (self.problem, self.earlier_record) = (record.problem.clone(), recorded);
        self.has_new_readers = access.is_private();
        self.stage = Stage::Published {
            record: Box::new(record.for_access(access)),
            keeps_input,
            target: None,
        };
        self.results = Vec::from_iter(result.map(|(it, stamp)| OwnResult {
            path: path.sibling(&it.name),
            wanted: it.wanted,
            stamp,
            has_given_mtime: false,
        }));
    }

    /// Voids what has been done for the job, except that its result stays until the next replaces
    /// it.
    pub fn start_again(&mut self) {
        (self.revision, self.stage) = (self.revision.saturating_add(1), Stage::START);
    }

    /// Whether no path in it leads out of its folder. For a note that has been read from a file.
    pub fn is_valid(&self) -> bool {
        let stage_is_valid = match &self.stage {
            Stage::Answered { draft, .. } => draft.name.is_valid() && draft.opposite.is_valid(),
            Stage::Published { target, .. } => target.as_ref().is_none_or(InputPath::is_visible),
            Stage::Taken { .. } | Stage::Forgotten => true,
        };
        stage_is_valid
            && self.path.is_visible()
            && self.marker.iter().flat_map(Marker::names).all(|name| is_visible_name(name))
            && self.results.iter().all(|result| result.path.is_visible())
    }

    pub fn is_unanswered(&self) -> bool {
        matches!(self.stage, Stage::Taken { .. })
    }

    /// Where the input goes, or `None` if the job is not published. An input is deleted only if its
    /// writer is known to have finished and its result allows it.
    pub fn disposal(&self, deletes: bool) -> Option<Disposal> {
        let Stage::Published { record, keeps_input, .. } = &self.stage else { return None };
        Some(match record.error {
            Some(_) => Disposal::FailedFolder,
            None if deletes && self.was_closed && !keeps_input => Disposal::Delete,
            None => Disposal::Archive,
        })
    }
}

/// One of a job's files.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Input,
    Snapshot,
    Marker,
    MarkerSnapshot,
    Companion(usize),
    CompanionSnapshot(usize),
    Result,
    /// A snapshot that is being made, or a folder that is being removed.
    Copy,
}

impl Part {
    pub fn name(self, number: u32) -> OsString {
        let ending = match self {
            Self::Input => "",
            Self::Snapshot => ".snapshot",
            Self::Marker => ".marker",
            Self::MarkerSnapshot => ".marker-snapshot",
            Self::Companion(index) => &format!(".with-{index}"),
            Self::CompanionSnapshot(index) => &format!(".with-{index}-snapshot"),
            Self::Result => ".result",
            Self::Copy => ".copy",
        };
        format!("{number}{ending}").into()
    }
}

pub(super) struct Job {
    pub id: JobId,
    pub group: Arc<Group>,
    state: Mutex<JobState>,
}

pub(super) struct JobState {
    pub note: Arc<Note>,
    /// Where that note starts in the group's file, if it is there.
    offset: Option<u64>,
    /// An outcome that is not saved: a built-in solver's, or a program's that found no room.
    pub solved: Option<Arc<Solved>>,
    pub unsaved: Unsaved,
}

/// What is known of a job beside its note. A restart may forget it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Unsaved {
    /// The number of the note's line, among those that this daemon has added to the group's file.
    line: u64,
    /// The version of the lingering file that has been compared with the snapshot.
    pub compared: Option<Version>,
    pub record: RecordState,
    /// A claim has not found its file under its name.
    pub was_missing: bool,
    /// The original could not be flushed, so the snapshot stays in its place.
    pub keeps_snapshot: bool,
    /// The step in which a file system has refused its name.
    pub name_refused_in: Option<Step>,
}

impl Unsaved {
    /// A result is noted before its record is written, so a job with no noted result has no record.
    pub fn after_restart(note: &Note) -> Self {
        let is_new = note.is_unanswered() && note.results.is_empty() && note.revision == 0;
        let record = if is_new { RecordState::None } else { RecordState::Unknown };
        Self { record, ..Self::default() }
    }
}

/// What the history has of a job.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum RecordState {
    /// After a restart or an error, only the history can tell.
    Unknown,
    #[default]
    None,
    Added {
        revision: u32,
        number: u64,
    },
}

impl Job {
    /// The job for a note that starts at this offset in the group's file.
    pub fn new(
        group: Arc<Group>,
        (note, offset): (Note, Option<u64>),
        unsaved: Unsaved,
    ) -> Arc<Self> {
        let id = JobId { group: group.id, number: note.number };
        let state = JobState { note: Arc::new(note), offset, solved: None, unsaved };
        Arc::new(Self { id, group, state: Mutex::new(state) })
    }

    /// Makes a job by writing its first note.
    pub fn create(inbox: &Tree, group: Arc<Group>, note: Note) -> Result<Arc<Self>, Abort> {
        let (line, offset) = group.append(inbox, &note)?;
        Ok(Self::new(group, (note, Some(offset)), Unsaved { line, ..Unsaved::default() }))
    }

    /// The offset of the note and the unsaved state, from which the job can be loaded again.
    /// Returns `None` if it has an unsaved outcome, or its note is not in the file.
    pub fn parts_to_keep(&self) -> Option<(u32, Option<Box<Unsaved>>)> {
        let JobState { note, offset, solved: None, unsaved } = &*self.state() else { return None };
        let line = if self.group.is_flushed(unsaved.line) { 0 } else { unsaved.line };
        let unsaved = Some(Unsaved { line, ..*unsaved });
        let unsaved = unsaved.filter(|it| *it != Unsaved::after_restart(note));
        Some(((*offset)?.try_into().ok()?, unsaved.map(Box::new)))
    }

    pub fn state(&self) -> MutexGuard<'_, JobState> {
        locked(&self.state)
    }

    pub fn note(&self) -> Arc<Note> {
        Arc::clone(&self.state().note)
    }

    /// The path of the job's name, below the inbox.
    pub fn path(&self) -> InputPath {
        self.group.spool.below_inbox(&self.state().note.path)
    }

    pub fn name(&self, part: Part) -> OsString {
        part.name(self.id.number)
    }

    /// The subject under which the history knows one revision of the job.
    pub fn subject(&self, revision: u32) -> Subject {
        match self.state().note.earlier_record {
            Some((subject, _)) if revision == 0 => subject,
            _ => Subject(hash_numbers([self.id.group, self.id.number.into(), revision.into()])),
        }
    }

    /// Adds the job to the index of lingering names, or removes it, by the path and stamp in its
    /// note.
    pub fn set_lingering(&self, is_lingering: bool) {
        let note = self.note();
        let first_marker = note.marker.as_ref().filter(|it| it.first_name.is_some());
        let stamps = [note.stamp].into_iter().chain(first_marker.map(|it| it.stamp));
        let identities = stamps.map(|stamp| (stamp.identity, self.id));
        let lingering = &mut *self.group.spool.lingering();
        if is_lingering {
            lingering.by_identity.extend(identities);
            lingering.by_path.insert((note.path.clone(), self.id));
        } else {
            identities.for_each(|key| _ = lingering.by_identity.remove(&key));
            lingering.by_path.remove(&(note.path.clone(), self.id));
        }
    }

    pub fn is_lingering(&self) -> bool {
        let identity = self.state().note.stamp.identity;
        self.group.spool.lingering().by_identity.contains(&(identity, self.id))
    }

    /// The step that publishes the job's outcome, or `None` if it has none yet.
    pub fn publishing_step(&self) -> Option<JobStep> {
        let state = self.state();
        let is_large = match (&state.note.stage, &state.solved) {
            (_, Some(solved)) => solved.output.is_some(),
            (Stage::Answered { bytes, .. }, _) => bytes.is_none(),
            (Stage::Published { .. }, _) => false,
            (Stage::Taken { .. } | Stage::Forgotten, _) => return None,
        };
        Some(JobStep::Publish { is_large })
    }

    /// The folder that its files are in. It fails as `Gone` if someone has removed that.
    pub fn folder(&self, inbox: &Tree) -> Result<Arc<Folder>, Abort> {
        self.group.folder(inbox)
    }

    /// Changes the job's note, in the group's file first and then in memory; `flush` makes that
    /// durable. It fails as `Changed` if the job has started again since `revision`, so that a step
    /// which was under way then leaves no trace.
    pub fn update(
        &self,
        inbox: &Tree,
        revision: u32,
        change: impl FnOnce(&mut Note),
    ) -> Result<(), Abort> {
        let mut state = self.state();
        if state.note.revision != revision {
            return Err(Abort::Changed);
        }
        let mut note = Note::clone(&state.note);
        change(&mut note);
        let (line, offset) = self.group.append(inbox, &note)?;
        (state.unsaved.line, state.offset) = (line, Some(offset));
        state.solved.take_if(|_| note.revision != revision || !note.is_unanswered());
        state.note = Arc::new(note);
        Ok(())
    }

    /// Like `update`, for the path or the stamp of a job that lingers. The caller has its file in
    /// use.
    pub fn update_file(&self, inbox: &Tree, change: impl FnOnce(&mut Note)) -> Result<(), Abort> {
        let revision = self.state().note.revision;
        self.set_lingering(false);
        let updated = self.update(inbox, revision, change);
        self.set_lingering(true);
        updated
    }

    /// Makes sure that the job's note is on disk. Jobs of one group share the flush.
    pub fn flush(&self, inbox: &Tree) -> Result<(), Abort> {
        let line = self.state().unsaved.line;
        self.group.flush(inbox, line)
    }

    /// Opens one of its files, if that is there.
    pub fn open(&self, folder: &Folder, part: Part) -> io::Result<Option<(File, Stat)>> {
        if_found(folder.open_file(&self.name(part)))
    }

    /// Registers the job's snapshots for a flush. Once the names are overwritten, they are the only
    /// copies.
    pub fn snapshots(&self, folder: &Folder, flusher: &Flusher) -> io::Result<Vec<Unflushed>> {
        let marker = self.state().note.marker.as_ref().map(|_| Part::MarkerSnapshot);
        let companions = (0..self.state().note.companions.len()).map(Part::CompanionSnapshot);
        let parts = marker.into_iter().chain(companions).chain([Part::Snapshot]);
        let files = parts.filter_map(|part| self.open(folder, part).transpose());
        files.map(|opened| flusher.adopt(folder, opened?.0)).collect()
    }

    /// Whether its claimed input may be used: no writer has it open. Bytes in the spool change only
    /// through a writer that could not be seen before the claim. If they have, the job starts
    /// again, and this fails as `Changed`.
    pub fn is_at_rest(&self, inbox: &Tree, folder: &Folder, file: &File) -> Result<bool, Abort> {
        let Note { stamp: noted, contents: digest, revision, .. } = *self.note();
        let survey = |_| FolderContents::survey(folder, file, &|_| Ok(()));
        let contents = digest.map(survey).transpose().map_err(spool_error)?;
        let writer = contents.as_ref().map_or_else(|| writer_of(file), |it| it.writer);
        let has_same_contents = contents.as_ref().map(|it| it.digest) == digest;
        let stamp = Stamp::of(file).map_err(spool_error)?;
        if writer == Writer::Present
            || (has_same_contents && stamp.matches(noted, folder.is_local()))
        {
            return Ok(writer != Writer::Present);
        }
        self.update(inbox, revision, |note| {
            note.start_again();
            (note.stamp, note.was_closed) = (stamp, writer == Writer::Absent);
            if let Some(contents) = contents {
                note.contents = Some(contents.digest);
                (note.readers, note.has_new_readers) = (contents.readers.and(&note.readers), true);
            }
        })?;
        Err(Abort::Changed)
    }
}
