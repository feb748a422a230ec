//! The files of the history, its segments. They are numbered, and only the last one grows.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::line::Head;
use crate::activity;
use crate::history::LARGEST_NUMBER;
use crate::outbox::STATE_FOLDER;
use crate::sys::{EntryKind, Folder, Stat, Tree, check_written, drop_cached_pages, if_found};

/// The limit bounds a reader's memory, which holds the amendments of one segment at a time.
const LARGEST_SEGMENT: u64 = 4 << 20;
/// A longer line is treated as damage. No record comes near this length.
const LONGEST_LINE: u64 = 1 << 20;

/// The folder of segments in an outbox.
#[derive(Clone)]
pub(crate) struct Segments {
    outbox: Tree,
}

impl Segments {
    pub fn of(outbox: Tree) -> Self {
        Self { outbox }
    }

    pub fn path(&self) -> PathBuf {
        self.outbox.root().join(below_outbox())
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(self.list()?.is_empty())
    }

    pub(crate) fn folder(&self) -> io::Result<Option<Arc<Folder>>> {
        if_found(self.outbox.folder(&below_outbox()))
    }

    pub(crate) fn make_folder(&self) -> io::Result<Arc<Folder>> {
        self.outbox.make_folder(&below_outbox())
    }

    /// The indexes of the segments, oldest first.
    pub(super) fn list(&self) -> io::Result<Vec<u64>> {
        let Some(folder) = self.folder()? else { return Ok(Vec::new()) };
        let mut indexes = Vec::new();
        for entry in folder.entries()? {
            let (name, EntryKind::File) = entry? else { continue };
            let index = name.to_str().and_then(|name| name.strip_suffix(".jsonl")?.parse().ok());
            indexes.extend(index.filter(|&index| index < LARGEST_NUMBER && name_of(index) == name));
        }
        indexes.sort_unstable();
        Ok(indexes)
    }

    /// Opens a segment. Returns `None` if it has been deleted.
    pub(super) fn open(&self, index: u64) -> io::Result<Option<Lines>> {
        let Some(folder) = self.folder()? else { return Ok(None) };
        Ok(if_found(folder.open_file(&name_of(index)))?.map(|(file, _)| Lines {
            file: BufReader::with_capacity(64 << 10, file),
            line: Vec::new(),
        }))
    }

    /// Flushes the segments from this index on. Returns the index of the last, which may still
    /// grow.
    pub(super) fn flush_from(&self, first: u64) -> io::Result<u64> {
        let (indexes, Some(folder)) = (self.list()?, self.folder()?) else { return Ok(0) };
        let last = indexes.last().copied().unwrap_or(0);
        for &index in indexes.iter().filter(|&&index| index >= first.min(last)) {
            if let Some((file, _)) = if_found(folder.open_file(&name_of(index)))? {
                // After a failed flush the page cache has lines that the disk lacks. Drop them, so
                // that no reader takes them for durable.
                file.sync_data().inspect_err(|_| _ = drop_cached_pages(&file))?;
            }
        }
        if last != first {
            below_outbox().ancestors().try_for_each(|path| self.outbox.folder(path)?.flush())?;
        }
        Ok(last)
    }

    /// Calls `each` with the whole lines of a segment.
    pub(super) fn read(&self, index: u64, mut each: impl FnMut(Head, &[u8])) -> io::Result<()> {
        let Some(mut lines) = self.open(index)? else { return Ok(()) };
        activity::note_progress();
        while let Some((head, line)) = lines.next()? {
            each(head, line);
        }
        Ok(())
    }
}

fn below_outbox() -> PathBuf {
    Path::new(STATE_FOLDER).join("history")
}

fn name_of(index: u64) -> OsString {
    format!("{index:08}.jsonl").into()
}

/// Reads a segment that may still grow.
pub(super) struct Lines {
    file: BufReader<File>,
    line: Vec<u8>,
}

impl Lines {
    /// Returns the next line, skipping damaged ones. An unfinished line is left for a later call.
    pub fn next(&mut self) -> io::Result<Option<(Head, &[u8])>> {
        loop {
            self.line.clear();
            let length = (&mut self.file).take(LONGEST_LINE).read_until(b'\n', &mut self.line)?;
            if !self.line.ends_with(b"\n") && (length as u64) < LONGEST_LINE {
                self.file.seek(io::SeekFrom::Current(-(length as i64)))?;
                return Ok(None);
            } else if let Some(head) = Head::parse(&self.line) {
                return Ok(Some((head, &self.line)));
            }
        }
    }
}

/// Appends lines, and drops the oldest segments to stay within a size.
pub(super) struct Appender {
    pub segments: Segments,
    /// The index and size of each segment, oldest first.
    sizes: VecDeque<(u64, u64)>,
    last: Option<OpenSegment>,
}

struct OpenSegment {
    path: PathBuf,
    file: File,
    stat: Stat,
}

impl Appender {
    pub fn new(segments: Segments) -> Self {
        Self { segments, sizes: VecDeque::new(), last: None }
    }

    /// Writes whole lines and removes them from `lines`. After an error, the unwritten ones remain.
    pub fn append(&mut self, lines: &mut Vec<u8>, limit: u64) -> io::Result<()> {
        let (largest, mut written) = ((limit / 8).min(LARGEST_SEGMENT), 0);
        let mut append_all = || {
            if !self.is_as_it_was_left() {
                self.reopen()?;
            }
            while written < lines.len() {
                let used = self.sizes.back().filter(|_| self.last.is_some()).map(|last| last.1);
                let room = used.map_or(0, |used| largest.saturating_sub(used));
                match first_lines(&lines[written..], room as usize, used == Some(0)) {
                    [] => self.start_segment()?,
                    fitting => {
                        self.drop_oldest(limit.saturating_sub(fitting.len() as u64))?;
                        self.write(fitting)?;
                        written += fitting.len();
                    }
                }
            }
            Ok(())
        };
        let appended = append_all();
        lines.drain(..written);
        appended
    }

    /// Someone may have deleted, cut or edited the last segment, or replaced the outbox.
    fn is_as_it_was_left(&self) -> bool {
        self.last.as_ref().zip(self.sizes.back()).is_some_and(|(last, &(_, size))| {
            Stat::of_entry(&last.path)
                .is_ok_and(|now| now.is_same_file(&last.stat) && now.size() == size)
        })
    }

    fn reopen(&mut self) -> io::Result<()> {
        self.last = None;
        let (folder, mut sizes) = (self.segments.make_folder()?, VecDeque::new());
        for index in self.segments.list()? {
            sizes.extend(folder.stat(&name_of(index))?.map(|stat| (index, stat.size())));
        }
        let own_last = std::mem::replace(&mut self.sizes, sizes).pop_back();
        match (own_last, self.sizes.back()) {
            // After a restart the last segment goes on, unless it ends in a torn line.
            (None, Some(&(index, size))) => {
                let ends_with_line = |last: &OpenSegment| {
                    let mut end = [0];
                    size == 0
                        || (last.file.read_exact_at(&mut end, size - 1).is_ok() && end == *b"\n")
                };
                let file = folder.open_or_create(&name_of(index));
                let last = file.and_then(|file| self.opened(index, file)).ok();
                self.last = last.filter(ends_with_line);
            }
            // The hook's reader only moves on to higher indexes, so an index must never be reused.
            (Some((own, _)), found) if found.is_none_or(|&(found, _)| found < own) => {
                self.sizes.push_back((own, 0));
            }
            _ => {}
        }
        Ok(())
    }

    fn start_segment(&mut self) -> io::Result<()> {
        self.last = None;
        let mut index = self.sizes.back().map_or(1, |&(index, _)| index + 1);
        let folder = self.segments.make_folder()?;
        while folder.stat(&name_of(index))?.is_some() {
            index += 1;
        }
        let file = folder.create(&name_of(index))?;
        self.last = Some(self.opened(index, file)?);
        self.sizes.push_back((index, 0));
        Ok(())
    }

    fn opened(&self, index: u64, file: File) -> io::Result<OpenSegment> {
        let path = self.segments.path().join(name_of(index));
        Ok(OpenSegment { path, stat: Stat::of(&file)?, file })
    }

    fn drop_oldest(&mut self, most_bytes: u64) -> io::Result<()> {
        let mut total =
            self.sizes.iter().fold(0_u64, |total, (_, size)| total.saturating_add(*size));
        while total > most_bytes && self.sizes.len() > 1 {
            let (index, size) = self.sizes[0];
            self.segments.make_folder()?.remove(&name_of(index))?;
            self.sizes.pop_front();
            total -= size;
        }
        Ok(())
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let (last, (_, size)) =
            self.last.as_ref().zip(self.sizes.back_mut()).ok_or(io::ErrorKind::NotFound)?;
        let written = last.file.write_all_at(lines, *size).and_then(|()| check_written(&last.file));
        written.inspect_err(|_| _ = last.file.set_len(*size))?;
        *size += lines.len() as u64;
        Ok(())
    }
}

/// The whole lines that fit in `room`. An empty segment takes one line however long.
fn first_lines(lines: &[u8], room: usize, at_least_one: bool) -> &[u8] {
    let last_end = memchr::memrchr(b'\n', &lines[..room.min(lines.len())])
        .or_else(|| memchr::memchr(b'\n', lines).filter(|_| at_least_one));
    &lines[..last_end.map_or(0, |end| end + 1)]
}
