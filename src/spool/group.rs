//! A group: the folder and the file of notes that jobs share, so that a small job stays cheap.
//!
//! New jobs join the latest group until it is full. A group is removed with its last job, so its
//! notes never need to be rewritten.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::job::{Note, Stage};
use super::{Spool, spool_error};
use crate::pipeline::Abort;
use crate::raw_text::RawText;
use crate::sys::{Folder, Tree, for_each_line, if_found, locked};

const NOTES: &str = "notes.jsonl";
/// A longer line is treated as damage. No note comes near this length.
const LONGEST_LINE: u64 = 1 << 20;

pub(super) struct Group {
    /// The group's ID: the time at which it was made, in nanoseconds.
    pub id: u64,
    pub spool: Arc<Spool>,
    /// The group's folder, below the inbox.
    path: PathBuf,
    /// How many lines this daemon has added. It is locked while one is written.
    written: Mutex<u64>,
    /// The first line that may not be on disk. All lines of an earlier daemon count as line 0.
    first_unflushed: AtomicU64,
    /// Held during a flush.
    flushing: Mutex<()>,
}

/// The first line of the notes.
#[derive(Serialize, Deserialize)]
struct Header {
    outbox: RawText,
}

/// What a group's notes hold.
#[derive(Default)]
pub(super) struct Notes {
    /// The outbox that the daemon had when it made the group.
    pub outbox: Option<PathBuf>,
    /// The last note of each job, and its offset in the file.
    pub by_number: BTreeMap<u32, (Note, Option<u64>)>,
}

impl Group {
    pub fn new(spool: &Arc<Spool>, id: u64) -> Arc<Self> {
        let (path, spool) = (spool.path().join(format!("{id:016x}")), Arc::clone(spool));
        let (written, first_unflushed, flushing) = Default::default();
        Arc::new(Self { id, spool, path, written, first_unflushed, flushing })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn id_in(name: &OsStr) -> Option<u64> {
        name.to_str()
            .filter(|name| name.len() == 16)
            .and_then(|it| u64::from_str_radix(it, 16).ok())
    }

    pub fn make(&self, inbox: &Tree, outbox: &Path) -> Result<(), Abort> {
        let spool = inbox.folder(&self.spool.path()).map_err(spool_error)?;
        let make = || spool.make_private_child(self.path.file_name().unwrap_or_default());
        self.spool.with_reserve(inbox, false, make).map_err(spool_error)?;
        self.append_line(inbox, &Header { outbox: RawText(outbox.into()) }, false).map(drop)
    }

    /// Opens the group's folder. It fails as `Gone` if someone has removed that, but with an
    /// environment error if the whole inbox is missing, which may come back.
    pub fn folder(&self, inbox: &Tree) -> Result<Arc<Folder>, Abort> {
        let found = if_found(inbox.folder(&self.path)).map_err(spool_error)?;
        found.ok_or_else(|| inbox.folder(Path::new("")).map_or_else(spool_error, |_| Abort::Gone))
    }

    /// Appends a note. Returns its line number, for `flush`, and its offset, for `note_at`.
    pub fn append(&self, inbox: &Tree, note: &Note) -> Result<(u64, u64), Abort> {
        let frees_space = matches!(note.stage, Stage::Published { .. } | Stage::Forgotten);
        self.append_line(inbox, note, frees_space)
    }

    fn append_line(
        &self,
        inbox: &Tree,
        line: &impl Serialize,
        frees_space: bool,
    ) -> Result<(u64, u64), Abort> {
        // The first line end closes a line that a full disk or a power cut has torn. The second
        // keeps this line apart from the zeros that a power cut can leave in place of the next.
        let mut bytes = Vec::with_capacity(1024);
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, line).map_err(|error| spool_error(error.into()))?;
        bytes.push(b'\n');
        let folder = self.folder(inbox)?;
        let (append, mut written) = (|| folder.append(NOTES, &bytes), locked(&self.written));
        let end = self.spool.with_reserve(inbox, frees_space, append).map_err(spool_error)?;
        *written += 1;
        Ok((*written, (end + 1).saturating_sub(bytes.len() as u64)))
    }

    pub fn is_flushed(&self, line: u64) -> bool {
        line < self.first_unflushed.load(Ordering::SeqCst)
    }

    /// Makes sure that the lines up to this one are on disk.
    pub fn flush(&self, inbox: &Tree, line: u64) -> Result<(), Abort> {
        // A program must not wait to start while the lines of other jobs are flushed.
        if self.is_flushed(line) {
            return Ok(());
        }
        let _one_at_a_time = locked(&self.flushing);
        if self.is_flushed(line) {
            return Ok(());
        }
        let (written, folder) = (*locked(&self.written), self.folder(inbox)?);
        let flush = || {
            folder.open_for_appending(NOTES.as_ref())?.sync_data()?;
            if !self.is_flushed(0) {
                folder.flush()?;
                inbox.folder(&self.spool.path())?.flush()?;
            }
            Ok(())
        };
        flush().map_err(spool_error)?;
        self.first_unflushed.store(written + 1, Ordering::SeqCst);
        Ok(())
    }

    /// Reads a group's notes, skipping damaged lines. A file of notes counts only if it belongs to
    /// `owner`, the spool's owner.
    pub fn read(folder: &Folder, owner: u32) -> io::Result<Notes> {
        let mut notes = Notes::default();
        let found = if_found(folder.open_file(NOTES.as_ref()))?;
        let Some((file, _)) = found.filter(|(_, stat)| stat.is_file() && stat.owner() == owner)
        else {
            return Ok(notes);
        };
        for_each_line(file, LONGEST_LINE, |offset, line| {
            if let Some(note) = note_on(line) {
                notes.by_number.insert(note.number, (note, Some(offset)));
            } else if let Ok(Header { outbox }) = serde_json::from_slice(line) {
                notes.outbox = Some(outbox.0.into());
            }
        })?;
        Ok(notes)
    }

    /// The note that starts at this offset of a group's notes.
    pub fn note_at(folder: &Folder, offset: u64) -> io::Result<Option<Note>> {
        let Some((mut file, _)) = if_found(folder.open_file(NOTES.as_ref()))? else {
            return Ok(None);
        };
        let mut line = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        BufReader::with_capacity(2048, file).take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        Ok(note_on(&line))
    }

    /// Removes a group that has no job left. It deletes only names with a dot, so never an input.
    pub fn remove(&self, inbox: &Tree) -> io::Result<()> {
        let (folder, spool) = (inbox.folder(&self.path)?, inbox.folder(&self.spool.path())?);
        // The notes must outlast the inputs: one that a power cut brought back would be answered
        // again.
        folder.flush()?;
        for entry in folder.entries()? {
            let (name, _) = entry?;
            if name.as_encoded_bytes().contains(&b'.') {
                folder.remove_tree(&name)?;
            }
        }
        spool.remove_empty_child(self.path.file_name().unwrap_or_default())
    }
}

fn note_on(line: &[u8]) -> Option<Note> {
    serde_json::from_slice(line).ok().filter(Note::is_valid)
}
