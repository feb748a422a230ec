//! A file that is overwritten while it settles still becomes a job.
//!
//! A closed file is no job until it has settled, since its uploader may come back. Until then a
//! small one is copied into memory. If other bytes follow under its name, that copy becomes a job
//! of its own.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::job::{Note, Part};
use super::{JobSteps, Spool, spool_error};
use crate::input::Input;
use crate::pipeline::{Abort, Pool};
use crate::sys::{Folder, Readers, Stamp, Stat, Tree, locked, mode_of_copy};

/// The limit for all copies together. A file that does not fit settles without a copy.
const MOST_BYTES: usize = 32 << 20;
static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

/// What an upload held when it was last seen closed. The daemon drops it when the file is removed
/// or renamed away, so a temporary file leaves no job.
#[derive(Clone, Default)]
pub(crate) struct SettlingCopy(Arc<Mutex<Option<Contents>>>);

struct Contents {
    bytes: Vec<u8>,
    stat: Stat,
    readers: Readers,
}

impl Contents {
    /// Copies the file into memory. Returns `None` if it is too large, or the limit is reached.
    fn read(input: &Input) -> Result<Option<Self>, Abort> {
        let size = input.stat.size();
        if Pool::for_size(size) == Pool::Large
            || BYTES_IN_USE.load(Ordering::Relaxed) + size as usize > MOST_BYTES
        {
            return Ok(None);
        }
        let readers = input.readers()?;
        BYTES_IN_USE.fetch_add(size as usize, Ordering::Relaxed);
        let mut contents = Self { bytes: vec![0; size as usize], stat: input.stat, readers };
        let read = input.file.read_exact_at(&mut contents.bytes, 0);
        input.check_unchanged()?;
        read.map(|()| Some(contents)).map_err(Abort::unreadable)
    }

    /// Whether the file still has all these bytes. A zero matches anything, since it may have been
    /// room for a part that came later.
    fn is_part_of(&self, input: &Input) -> Result<bool, Abort> {
        let mut now = vec![0; self.bytes.len()];
        let length = input.stat.size().min(now.len() as u64) as usize;
        let read = input.file.read_exact_at(&mut now[..length], 0);
        input.check_unchanged()?;
        read.map_err(Abort::unreadable)?;
        Ok(self.bytes.iter().zip(now).all(|(&before, now)| before == now || before == 0))
    }

    fn write(&self, folder: &Folder, name: &std::ffi::OsStr) -> io::Result<Stamp> {
        let mut file = folder.create(name)?;
        // Not every file system keeps modes and times.
        _ = file.set_permissions(mode_of_copy(&self.stat));
        file.write_all(&self.bytes)?;
        _ = file.set_modified(self.stat.modified());
        file.sync_data()?;
        Stamp::of(&file)
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        BYTES_IN_USE.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}

impl SettlingCopy {
    /// Copies a file that is closed and has yet to settle, replacing any earlier copy.
    pub fn keep(&self, input: &Input) -> Result<(), Abort> {
        Contents::read(input).map(|contents| *locked(&self.0) = contents)
    }
}

impl JobSteps {
    /// Makes a job of the copy if this closed file has overwritten it. `was_renamed` says that an
    /// event reported a rename onto the name. Without that, another inode does not count, since the
    /// copied file may have been renamed away.
    pub fn take_if_overwritten(
        &self,
        (inbox, spool): (&Tree, &Arc<Spool>),
        copy: &SettlingCopy,
        input: &Input,
        was_renamed: bool,
    ) -> Result<(), Abort> {
        let copy = &mut *locked(&copy.0);
        if let Some(contents) = copy.as_ref()
            && (was_renamed || contents.stat.is_same_file(&input.stat))
            && !contents.is_part_of(input)?
        {
            let free = self.free_number(inbox, spool)?;
            let (folder, name) = (free.group.folder(inbox)?, Part::Copy.name(free.number));
            let stamp = contents.write(&folder, &name).map_err(spool_error)?;
            let (path, readers) = (spool.below_home(input.path), contents.readers.clone());
            let note = Note::new(free.number, path, (&contents.stat, stamp), readers);
            let note = Note { was_closed: true, has_lost_file: true, ..note };
            self.add_claimed_job(inbox, (free, note), (&folder, &name))?;
        }
        *copy = None;
        Ok(())
    }
}
