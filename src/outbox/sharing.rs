//! What makes two inputs want one name in a folder of results: it has results of several origins,
//! or its file system folds case. This is found out for each folder, so it costs a file nothing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run::unowned_temporary_name;
use super::{Origin, Outbox, STATE_FOLDER};
use crate::sys::{Folder, if_found, locked};

/// An empty file in the state folder. It tells the host that it has to read labels.
const GUESTS: &str = "guests";
/// How long a folder's sharing is cached. Another process may begin to write here, or the outbox
/// may be replaced.
const REMEMBERED_FOR: Duration = Duration::from_secs(1);
const MOST_REMEMBERED: usize = 1024;

/// How a folder of results is shared.
pub(super) struct Sharing {
    pub host: Origin,
    /// Whether the host is the outbox's own origin.
    pub is_ours: bool,
    pub has_guests: bool,
    pub folds_case: bool,
    /// The folder, this one or one above it, whose state folder has the note.
    noted_in: PathBuf,
    mount_id: u64,
}

/// A cache of each folder's sharing, by its path below the outbox.
#[derive(Default)]
pub(super) struct KnownSharing {
    folders: HashMap<PathBuf, Arc<Sharing>>,
    since: Option<Instant>,
}

impl Outbox {
    /// Notes the outbox's origin now, rather than with the first result.
    pub fn note_origin(&self) {
        _ = self.sharing_at(Path::new(""));
    }

    fn sharing_at(&self, path: &Path) -> io::Result<Arc<Sharing>> {
        self.recall(path).map_or_else(|| self.sharing((&*self.tree.folder(path)?, path)), Ok)
    }

    pub(super) fn sharing(&self, (folder, path): (&Folder, &Path)) -> io::Result<Arc<Sharing>> {
        if let Some(known) = self.recall(path) {
            return Ok(known);
        }
        let sharing = Arc::new(self.find_sharing(folder, path)?);
        locked(&self.known_sharing).folders.insert(path.to_owned(), Arc::clone(&sharing));
        Ok(sharing)
    }

    /// The path in lower case if its folder folds case, so that two spellings of one result are
    /// equal.
    pub fn folded(&self, result: &Path) -> PathBuf {
        match result.to_str().filter(|_| self.folds_case_of(result)) {
            Some(path) => String::from_iter(path.chars().flat_map(char::to_lowercase)).into(),
            None => result.to_owned(),
        }
    }

    pub(super) fn folds_case_of(&self, result: &Path) -> bool {
        result.parent().is_some_and(|folder| self.sharing_at(folder).is_ok_and(|it| it.folds_case))
    }

    /// Notes that the folder has guests. Call it before a guest writes a result.
    pub(super) fn note_guest(&self, sharing: &Sharing) -> io::Result<()> {
        if !sharing.has_guests {
            let state = self.tree.make_folder(&sharing.noted_in.join(STATE_FOLDER))?;
            state.open_or_create(GUESTS.as_ref()).and_then(|_| state.flush())?;
            locked(&self.known_sharing).folders.clear();
        }
        Ok(())
    }

    fn recall(&self, path: &Path) -> Option<Arc<Sharing>> {
        let mut known = locked(&self.known_sharing);
        let is_old = known.since.is_none_or(|since| since.elapsed() > REMEMBERED_FOR);
        if is_old || known.folders.len() > MOST_REMEMBERED {
            *known = KnownSharing { folders: HashMap::new(), since: Some(Instant::now()) };
        }
        known.folders.get(path).cloned()
    }

    fn find_sharing(&self, folder: &Folder, path: &Path) -> io::Result<Sharing> {
        let parent = path.parent().map(|parent| self.sharing_at(parent)).transpose()?;
        let state = match folder.stat(STATE_FOLDER.as_ref())? {
            Some(stat) if stat.is_folder() => if_found(folder.child(STATE_FOLDER.as_ref()))?,
            _ => None,
        };
        let (results, mount_id) = (self.real_root.join(path), folder.mount_id()?);
        let noted = state.as_ref().map_or(Ok(None), |state| Origin::read_note(state, &results))?;
        let has_guests = || match &state {
            Some(state) => state.stat(GUESTS.as_ref()).map(|found| found.is_some()),
            None => Ok(false),
        };
        let (host, has_guests, noted_in) = match (&parent, noted) {
            (None, noted) => (self.host_of_root(state.as_ref(), noted)?, has_guests()?, path),
            (Some(_), Some(noted)) => (noted, has_guests()?, path),
            (Some(parent), None) => {
                let name = Path::new(path.file_name().unwrap_or_default());
                (parent.host.below(name), parent.has_guests, parent.noted_in.as_path())
            }
        };
        let folds_case = match &parent {
            Some(parent) if parent.mount_id == mount_id => parent.folds_case,
            _ if state.is_some() => is_found_in_capitals(folder, STATE_FOLDER.as_ref()),
            _ => self.is_written_to && folds_case_of_new_file(folder),
        };
        let (is_ours, noted_in) = (host == self.origin.below(path), noted_in.to_owned());
        Ok(Sharing { host, is_ours, has_guests, folds_case, noted_in, mount_id })
    }

    fn host_of_root(&self, state: Option<&Folder>, noted: Option<Origin>) -> io::Result<Origin> {
        let earlier = noted.as_ref().unwrap_or(&self.presumed_host);
        let host = if self.origin.displaces(earlier) { &self.origin } else { earlier };
        let Some(state) = state.filter(|_| self.is_written_to && noted.as_ref() != Some(host))
        else {
            return Ok(host.clone());
        };
        // On a full disk results can still be compared, and the note is tried again.
        Ok(match host.write_note(state, &self.real_root, noted.is_some()) {
            Ok(()) => Origin::read_note(state, &self.real_root)?.unwrap_or_else(|| host.clone()),
            Err(_) => host.clone(),
        })
    }
}

fn folds_case_of_new_file(folder: &Folder) -> bool {
    let name = unowned_temporary_name();
    let folds = folder.create(&name).is_ok() && is_found_in_capitals(folder, &name);
    _ = folder.remove(&name);
    folds
}

fn is_found_in_capitals(folder: &Folder, name: &OsStr) -> bool {
    folder.stat(&name.to_ascii_uppercase()).is_ok_and(|found| found.is_some())
}
