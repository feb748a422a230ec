//! The hook's place in the history.

use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use crate::history::{LARGEST_NUMBER, Segments};
use crate::sys::{if_found, replace_file};

const NAME: &str = "hook-cursor";

/// In its file, each number is a line.
#[derive(Clone, Default)]
pub(crate) struct Cursor {
    /// The number of the last record that has been tried.
    pub after: u64,
    /// Those up to there that the hook has not taken yet, in order.
    pub refused: Vec<u64>,
}

impl Cursor {
    /// A damaged one starts at the beginning, so that the hook is told too much, not too little.
    pub fn read(segments: &Segments) -> io::Result<Option<Self>> {
        let Some(folder) = segments.folder()? else { return Ok(None) };
        let Some((file, _)) = if_found(folder.open_file(NAME.as_ref()))? else { return Ok(None) };
        let mut text = Vec::new();
        file.take(4096).read_to_end(&mut text)?;
        let number = |line: &str| line.parse().ok().filter(|&number| number < LARGEST_NUMBER);
        let numbers: Option<Vec<_>> = String::from_utf8_lossy(&text).lines().map(number).collect();
        Ok(Some(match numbers.as_deref() {
            Some(&[after, ref refused @ ..]) => Self { after, refused: refused.into() },
            _ => Self::default(),
        }))
    }

    pub fn write(&self, segments: &Segments) -> io::Result<()> {
        let numbers = [&self.after].into_iter().chain(&self.refused);
        let text: String = numbers.map(|number| format!("{number:020}\n")).collect();
        let folder = segments.make_folder()?;
        match folder.stat(NAME.as_ref())? {
            // Overwriting needs no new space, and ext4 flushes a file that a rename replaces.
            Some(stat) if stat.is_file() && stat.size() == text.len() as u64 => {
                folder.open_or_create(NAME.as_ref())?.write_all_at(text.as_bytes(), 0)
            }
            _ => replace_file(&folder, NAME.as_ref(), text.as_bytes()),
        }
    }
}
