//! The lists of what the daemon has put into each folder, in `outbox/.dropsolve/retention`.
//!
//! A list is spread over files of JSON lines, named `DESTINATION-TIME-ID`. `TIME` is in
//! milliseconds, and is that of the oldest item that the file was created with, so a pass opens
//! only the files in which something is due.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Destination;
use crate::input::{FolderContents, InputPath};
use crate::outbox::STATE_FOLDER;
use crate::sys::{Folder, Stamp, Stat, Tree, for_each_line, if_found, unique_id};

const FOLDER: &str = "retention";
/// A pass rewrites the items of a file that are not due yet, so files are kept short.
const MOST_ITEMS_IN_FILE: usize = 1000;
/// A longer line is treated as damage. No item comes near this length.
const LONGEST_LINE: u64 = 1 << 16;

/// A file or a folder that the daemon has put somewhere.
#[derive(Serialize, Deserialize)]
pub(crate) struct Item {
    /// The path below the item's destination.
    pub(super) path: InputPath,
    /// The time from which the item's age counts.
    pub(super) time: SystemTime,
    pub(super) stamp: Stamp,
    /// For a folder: the digest of what it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) contents: Option<u64>,
    /// The input of a mirror's result. The result stays while that is in the inbox, since it would
    /// only be made again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kept_input: Option<InputPath>,
}

impl Item {
    /// The item for the entry `name` of `folder`, which is at `path` or about to be renamed to it.
    pub fn of(
        (folder, name): (&Folder, &OsStr),
        path: InputPath,
        time: SystemTime,
    ) -> io::Result<Self> {
        let (file, stat) = folder.open_file(name)?;
        Self::of_open((&file, contents_of(folder, (&file, &stat))?), path, time)
    }

    /// Like `of`, for an open file, or an open folder that has been surveyed.
    pub(super) fn of_open(
        (file, contents): (&File, Option<FolderContents>),
        path: InputPath,
        time: SystemTime,
    ) -> io::Result<Self> {
        let contents = contents.map(|contents| contents.digest);
        Ok(Self { path, time, stamp: Stamp::of(file)?, contents, kept_input: None })
    }

    pub fn result_of_kept(self, input: InputPath) -> Self {
        Self { kept_input: Some(input), ..self }
    }
}

pub(super) fn contents_of(
    parent: &Folder,
    (file, stat): (&File, &Stat),
) -> io::Result<Option<FolderContents>> {
    stat.is_folder().then(|| FolderContents::survey(parent, file, &|_| Ok(()))).transpose()
}

pub(super) struct ListFolder(Folder);

impl ListFolder {
    pub fn make(outbox: &Tree) -> io::Result<Self> {
        let state = outbox.folder(STATE_FOLDER.as_ref())?;
        let folder = state.make_private_child(FOLDER.as_ref())?;
        // Whoever can write to the outbox could otherwise have the daemon remove anything.
        let (opened, stat) = folder.open_file(".".as_ref())?;
        state.check_own_child(FOLDER.as_ref(), (&opened, &stat))?;
        if folder.is_just_made() {
            state.flush()?;
        }
        Ok(Self(folder))
    }

    /// Whether the list has been kept without a break since it was filled from the history.
    pub fn was_on(&self, destination: Destination) -> io::Result<bool> {
        Ok(self.0.stat(destination.key().as_ref())?.is_some())
    }

    pub fn note_on(&self, destination: Destination) -> io::Result<()> {
        self.0.open_or_create(destination.key().as_ref()).map(drop)
    }

    pub fn note_off(outbox: &Tree, destination: Destination) {
        let folder = outbox.folder(&Path::new(STATE_FOLDER).join(FOLDER));
        _ = folder.and_then(|folder| folder.remove(destination.key().as_ref()));
    }

    /// Adds to the file that is `growing`, or starts another.
    pub fn append(
        &self,
        destination: Destination,
        growing: &mut Option<(String, usize)>,
        items: &[Item],
    ) -> io::Result<()> {
        for items in items.chunks(MOST_ITEMS_IN_FILE) {
            let with_room = growing.take().filter(|it| it.1 + items.len() <= MOST_ITEMS_IN_FILE);
            let (name, count) = with_room.unwrap_or_else(|| (new_name(destination, items), 0));
            let mut lines = Vec::new();
            for item in items {
                serde_json::to_writer(&mut lines, item)?;
                lines.push(b'\n');
            }
            let mut file = self.0.open_for_appending(name.as_ref())?;
            file.write_all(&lines).and_then(|()| file.sync_data())?;
            if count == 0 {
                self.0.flush()?;
            }
            *growing = Some((name, count + items.len()));
        }
        Ok(())
    }

    /// The names of the list's files that may have items from before `limit`, the oldest first.
    pub fn files_from_before(
        &self,
        destination: Destination,
        limit: SystemTime,
    ) -> io::Result<Vec<String>> {
        let time_in = |name: &str| {
            let time = name.strip_prefix(destination.key())?.split('-').nth(1)?.parse().ok()?;
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(time))
        };
        let mut names = Vec::new();
        for entry in self.0.entries()? {
            let name = entry?.0.into_string().ok();
            names.extend(name.filter(|name| time_in(name).is_some_and(|time| time <= limit)));
        }
        names.sort();
        Ok(names)
    }

    /// Reads the items of one file, skipping damaged lines.
    pub fn read(&self, name: &str) -> io::Result<Vec<Item>> {
        let Some((file, _)) = if_found(self.0.open_file(name.as_ref()))? else {
            return Ok(Vec::new());
        };
        let mut items = Vec::new();
        for_each_line(file, LONGEST_LINE, |_, line| {
            let item = serde_json::from_slice::<Item>(line).ok();
            items.extend(item.filter(|item| item.path.is_visible()));
        })?;
        Ok(items)
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(name.as_ref())
    }
}

fn new_name(destination: Destination, items: &[Item]) -> String {
    let oldest = items.iter().filter_map(|it| it.time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let milliseconds = oldest.min().unwrap_or_default().as_millis();
    format!("{}-{milliseconds:015}-{}", destination.key(), unique_id())
}
