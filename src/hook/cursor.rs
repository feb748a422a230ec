//! The hook's place in the history.

use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use crate::history::{LARGEST_NUMBER, Segments};
use crate::migrate;
use crate::sys::{Folder, if_found, replace_file};

const NAME: &str = "hook-cursor";

/// The cursor's file holds the number on one line.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    /// The number of the last record that the hook has taken.
    pub after: u64,
}

impl Cursor {
    /// Reads the cursor. A damaged file counts as 0, so that the hook repeats records and misses
    /// none.
    pub fn read(segments: &Segments) -> io::Result<Option<Self>> {
        let Some(folder) = segments.folder()? else { return Ok(None) };
        let Some(text) = text_in(&folder)? else { return Ok(None) };
        let after = text.trim_end().parse().ok().or_else(|| migrate::hook_cursor::position(&text));
        Ok(Some(Self { after: after.filter(|&after| after < LARGEST_NUMBER).unwrap_or(0) }))
    }

    /// Writes the cursor. Only a new file is flushed: a power cut that sets the cursor back makes
    /// the hook repeat records, but one that loses the file would make it skip them.
    pub fn write(self, segments: &Segments) -> io::Result<()> {
        let (folder, line) = (segments.make_folder()?, format!("{:020}\n", self.after));
        match text_in(&folder)? {
            Some(text) if text == line => Ok(()),
            // Overwriting needs no new space.
            Some(text) if text.len() == line.len() && text.is_ascii() => {
                folder.open_or_create(NAME.as_ref())?.write_all_at(line.as_bytes(), 0)
            }
            _ => {
                replace_file(&folder, NAME.as_ref(), line.as_bytes())?;
                Self::flush(segments)
            }
        }
    }

    /// Puts the file on disk, with the folders between it and the outbox.
    pub fn flush(segments: &Segments) -> io::Result<()> {
        let history = segments.make_folder()?;
        history.open_file(NAME.as_ref())?.0.sync_all()?;
        let state = history.child("..".as_ref())?;
        [&*history, &state, &state.child("..".as_ref())?].iter().try_for_each(|it| it.flush())
    }
}

fn text_in(folder: &Folder) -> io::Result<Option<String>> {
    let Some((file, _)) = if_found(folder.open_file(NAME.as_ref()))? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(4096).read_to_end(&mut bytes)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}
