//! A run: one process's use of an outbox. It names the temporary files, so that those of a run that
//! crashed can be cleared.
//!
//! Each run holds a lock on a marker file, `.dropsolve-ID.run`, and names its temporary files
//! `.dropsolve-ID-N.tmp`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use walkdir::WalkDir;

use super::listings::Listings;
use super::{STATE_FOLDER, has_state_folder};
use crate::cancel::Cancel;
use crate::sys::hidden::STAGED;
use crate::sys::{Owner, create_locked, locked, process, unique_id};

pub(crate) struct Run {
    id: String,
    names_given: AtomicU64,
    marker: PathBuf,
    lock: Mutex<File>,
    /// They outlast a reload, since results from before it may still be published.
    pub(super) listings: Arc<Listings>,
}

impl Run {
    pub fn start(root: &Path) -> io::Result<Self> {
        let id = unique_id();
        let marker = marker_folder(root).join(marker_name(&id));
        let lock = Mutex::new(make_marker(&marker)?);
        Ok(Self { id, names_given: AtomicU64::new(0), marker, lock, listings: Arc::default() })
    }

    /// Recreates the marker, after the outbox was removed or remounted.
    pub fn renew(&self) -> io::Result<()> {
        let mut lock = locked(&self.lock);
        // A remounted share may still hold the old lock.
        _ = lock.unlock();
        *lock = make_marker(&self.marker)?;
        Ok(())
    }

    /// Removes the marker. A run that leaves its marker behind counts as crashed.
    pub fn end(&self) {
        _ = fs::remove_file(&self.marker);
    }

    /// Whether some run crashed here. Cheap, where a sweep reads the whole tree.
    pub fn any_crashed(root: &Path) -> bool {
        markers(root).any(|marker| Owner::of(&marker).is_dead())
    }

    pub(super) fn next_name(&self) -> OsString {
        format!("{STAGED}{}-{}.tmp", self.id, self.names_given.fetch_add(1, Ordering::Relaxed))
            .into()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.end();
    }
}

/// A name for a very short-lived temporary file. It belongs to no run, so any sweep removes it.
pub(super) fn unowned_temporary_name() -> OsString {
    format!("{STAGED}{}-0.tmp", unique_id()).into()
}

pub(super) fn is_temporary_name(name: &OsStr) -> bool {
    run_of(name).is_some()
}

fn make_marker(path: &Path) -> io::Result<File> {
    create_locked(|| {
        _ = fs::remove_file(path);
        File::create_new(path).map(Some)
    })
}

/// Removes the temporary files and markers that dead runs left below `root`.
pub(crate) fn sweep(root: &Path, cancel: &Cancel) {
    let owners: Vec<_> = markers(root).map(|path| (Owner::of(&path), path)).collect();
    let mut alive = HashMap::new();
    let mut entries =
        WalkDir::new(root).min_depth(1).max_open(process::descriptor_limit() / 16).into_iter();
    while let Some(entry) = entries.next() {
        if cancel.is_raised() {
            return;
        }
        let Some(entry) = entry.ok().filter(|entry| entry.is_hidden()) else { continue };
        let is_folder = entry.file_type().is_dir();
        if is_folder {
            entries.skip_current_dir();
        }
        if let Some(id) = run_of(entry.file_name())
            && !*alive.entry(id.to_owned()).or_insert_with(|| is_alive(id, entry.path()))
        {
            _ = if is_folder {
                fs::remove_dir_all(entry.path())
            } else {
                fs::remove_file(entry.path())
            };
        }
    }
    // The markers go last, so that an interrupted sweep is repeated.
    for (owner, path) in owners {
        if owner.is_dead() {
            _ = fs::remove_file(path);
        }
    }
}

/// Whether the run that made a temporary file is alive. Its marker may be in any folder above the
/// file, since `batch` has a folder of its own in the outbox.
fn is_alive(id: &str, temporary: &Path) -> bool {
    let folders =
        temporary.ancestors().skip(1).flat_map(|root| [root.join(STATE_FOLDER), root.to_owned()]);
    folders
        .into_iter()
        .any(|folder| matches!(Owner::of(&folder.join(marker_name(id))), Owner::Alive))
}

/// The folder for runs' markers: the state folder or, in a folder of the user's own, the root.
/// Making a state folder there would mark it as ours.
pub(super) fn marker_folder(root: &Path) -> PathBuf {
    if has_state_folder(root) { root.join(STATE_FOLDER) } else { root.to_owned() }
}

fn marker_name(id: &str) -> String {
    format!("{STAGED}{id}.run")
}

fn markers(root: &Path) -> impl Iterator<Item = PathBuf> {
    let is_marker = |name: &str| name.starts_with(STAGED) && name.ends_with(".run");
    let entries = marker_folder(root).read_dir().into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_str().is_some_and(is_marker))
        .map(|entry| entry.path())
}

fn run_of(temporary: &OsStr) -> Option<&str> {
    let (id, _number) =
        temporary.to_str()?.strip_prefix(STAGED)?.strip_suffix(".tmp")?.split_once('-')?;
    Some(id)
}
