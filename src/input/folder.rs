//! A folder that is one input: what it holds, and whether it is still being written.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::activity;
use crate::sys::{
    EntryKind, Folder, Readers, Stat, Writer, hash_numbers, if_found, name_hash, writer_of,
};

pub(crate) const MOST_ENTRIES: u64 = 100_000;
pub(crate) const MOST_LEVELS: usize = 64;

/// What one walk through a folder has found. It follows no link.
#[derive(Clone)]
pub(crate) struct FolderContents {
    pub entries: u64,
    /// The total size of its files.
    pub bytes: u64,
    /// A hash of each entry's name, size and mtime, which outlasts a rename of the folder.
    pub digest: u64,
    /// The latest ctime of the folder and its entries.
    pub changed: SystemTime,
    /// `Absent` only if every file is known to have no writer.
    pub writer: Writer,
    /// Who can read all of it, by its own permissions.
    pub readers: Readers,
    /// Why it cannot be an input.
    pub fault: Option<FolderFault>,
}

#[derive(Clone)]
pub(crate) enum FolderFault {
    TooManyEntries,
    TooDeep,
    /// A pipe, a socket or a device, at this path.
    Special(PathBuf),
}

impl FolderContents {
    /// Walks the open `folder`, which lies in `parent`, and calls `each_file` with every open
    /// entry.
    pub fn survey(
        parent: &Folder,
        folder: &File,
        each_file: &dyn Fn(&File) -> io::Result<()>,
    ) -> io::Result<Self> {
        let stat = Stat::of(folder)?;
        let mut contents = Self {
            entries: 0,
            bytes: 0,
            digest: 0,
            changed: stat.changed(),
            writer: Writer::Absent,
            readers: Readers::of_file((folder, &stat))?,
            fault: None,
        };
        contents.add_entries(&parent.enter(folder)?, Path::new(""), each_file)?;
        Ok(contents)
    }

    fn add_entries(
        &mut self,
        folder: &Folder,
        path: &Path,
        each_file: &dyn Fn(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        for entry in folder.entries()? {
            activity::note_progress();
            if self.entries == MOST_ENTRIES {
                self.fault = Some(FolderFault::TooManyEntries);
                break;
            }
            // An entry that has just vanished is skipped. The digest shows that it is gone.
            if_found(self.add_entry(folder, (path, &entry?.0), each_file))?;
        }
        Ok(())
    }

    fn add_entry(
        &mut self,
        folder: &Folder,
        (path, name): (&Path, &OsStr),
        each_file: &dyn Fn(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        let (path, stat) = (path.join(name), folder.stat(name)?.ok_or(io::ErrorKind::NotFound)?);
        let size = if stat.is_file() { stat.size() } else { 0 };
        let modified = stat.modified().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let hash = hash_numbers([name_hash(path.as_os_str()), size, modified.as_nanos() as u64]);
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(size));
        (self.digest, self.changed) =
            (self.digest.wrapping_add(hash), self.changed.max(stat.changed()));
        match stat.kind() {
            EntryKind::Link => return Ok(()),
            EntryKind::Special => {
                return Ok(_ = self.fault.get_or_insert(FolderFault::Special(path)));
            }
            EntryKind::File | EntryKind::Folder => {}
        }
        let (file, stat) = folder.open_file(name)?;
        self.readers = self.readers.with_part(&Readers::of_file((&file, &stat))?);
        each_file(&file)?;
        if !stat.is_folder() {
            self.writer = self.writer.or(writer_of(&file));
        } else if path.iter().count() > MOST_LEVELS {
            self.fault.get_or_insert(FolderFault::TooDeep);
        } else {
            self.add_entries(&folder.enter(&file)?, &path, each_file)?;
        }
        Ok(())
    }
}
