//! Removing the folders that came with their files.
//!
//! A folder that has stood empty is one that somebody keeps, such as a scanner's. The inbox's spool
//! has an empty file for each, so that it is known also at a start that finds files in it.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::{JobSteps, SPOOL_FOLDER};
use crate::error::Step;
use crate::input::InputPath;
use crate::sys::{Folder, Stamp, if_found, name_hash};
use crate::text::escape_path;

const STANDING_FOLDERS: &str = "standing";
/// The least time for which a folder must stay empty to count as standing. `cp -r` makes a folder
/// less than this before its first file, even on a busy machine.
const SHORTEST_STANDING: Duration = Duration::from_millis(250);

impl JobSteps {
    /// Notes a folder that a listing has found empty as standing. If it has not been empty for long
    /// enough, this returns the time left instead.
    pub fn note_empty(
        &self,
        folder: &Folder,
        path: &InputPath,
        is_start: bool,
    ) -> io::Result<Option<Duration>> {
        if !self.prunes() || path.is_root() || self.spools.jobs().has_any_from(path.as_path()) {
            return Ok(None);
        }
        let (watch, changed) = (&self.config.watch, folder.open_file(".".as_ref())?.1.changed());
        let long_enough = watch.settle.min(watch.linger).max(SHORTEST_STANDING);
        let wait = long_enough.saturating_sub(changed.elapsed().unwrap_or_default());
        if !is_start && !wait.is_zero() {
            return Ok(Some(wait));
        }
        let standing =
            self.inbox.folder(SPOOL_FOLDER.as_ref())?.make_child(STANDING_FOLDERS.as_ref())?;
        standing.open_or_create(&standing_name(folder, path.as_path())?).map(|_| None)
    }

    /// Removes the folder that a job came from if it is empty, and so on upwards.
    pub(super) fn prune(&self, input: &InputPath) {
        let folders = input.folder().ancestors().filter(|_| self.prunes());
        for path in folders.take_while(|path| !path.as_os_str().is_empty()) {
            match if_found(self.remove_unless_standing(path)) {
                Ok(Some(true) | None) => {}
                // A mount point is busy.
                Err(error)
                    if !matches!(
                        error.kind(),
                        ErrorKind::DirectoryNotEmpty
                            | ErrorKind::NotADirectory
                            | ErrorKind::ResourceBusy
                    ) =>
                {
                    return log::warn!("{}: {}", escape_path(path), Step::Prune.failed(error));
                }
                Ok(Some(false)) | Err(_) => return,
            }
        }
    }

    fn remove_unless_standing(&self, path: &Path) -> io::Result<bool> {
        let name = standing_name(&*self.inbox.folder(path)?, path)?;
        let note = Path::new(SPOOL_FOLDER).join(STANDING_FOLDERS).join(name);
        if self.config.names_folder(path) || self.inbox.stat(&note)?.is_some() {
            return Ok(false);
        }
        let path = InputPath::new(path);
        self.inbox.folder(path.folder())?.remove_empty_child(path.name()).map(|()| true)
    }

    fn prunes(&self) -> bool {
        self.config.prune && self.is_queue()
    }
}

/// The name of a standing folder's note. On a local disk it comes from the folder's identity, so
/// that a new folder at the same path does not count as standing.
fn standing_name(folder: &Folder, path: &Path) -> io::Result<OsString> {
    let hash = match folder.is_local() {
        true => Stamp::of(&folder.open_file(".".as_ref())?.0)?.identity,
        false => name_hash(path.as_os_str()),
    };
    Ok(format!("{hash:016x}").into())
}
