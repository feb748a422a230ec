//! Downloads that have their final name, and often their final size, before they are complete.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io;

use super::Input;
use crate::sys::{Folder, Stat, Tree, Version};

/// aria2 and lftp keep a control file, the download's name plus this ending, until they finish.
const CONTROL_FILE_ENDINGS: [&str; 2] = [".aria2", ".lftp-pget-status"];

thread_local! {
    /// The version of the folder that this thread has looked into last, and for how many files.
    static LOOKUPS: Cell<Option<(Version, u64)>> = const { Cell::new(None) };
    /// The version of a folder that a listing has found without any control file.
    static WITHOUT_DOWNLOADS: Cell<Option<Version>> = const { Cell::new(None) };
}

impl Input<'_> {
    /// Whether a download's control file lies beside this input of `tree`, or beside a folder above
    /// it, as for a torrent of several files. The download may only be paused.
    pub fn is_being_downloaded(&self, tree: &Tree) -> io::Result<bool> {
        for folder in self.path.folder().ancestors().filter(|it| it.file_name().is_some()) {
            if tree.stat(&folder.with_added_extension("aria2"))?.is_some() {
                return Ok(true);
            }
        }
        has_control_file(&self.folder, self.path.name())
    }
}

fn has_control_file(folder: &Folder, name: &OsStr) -> io::Result<bool> {
    if is_known_to_have_none(folder)? {
        return Ok(false);
    }
    for ending in CONTROL_FILE_ENDINGS {
        let mut control_file = name.to_owned();
        control_file.push(ending);
        if folder.stat(&control_file)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Looking for an absent name is slow. So once the lookups in a folder have cost as much as a
/// listing, it is listed, and that answers for as long as the folder does not change.
fn is_known_to_have_none(folder: &Folder) -> io::Result<bool> {
    // A share's client caches a folder's times.
    let Some(stat) = folder.is_local().then(|| Stat::of(folder)).transpose()? else {
        return Ok(false);
    };
    let version = stat.version();
    let lookups = LOOKUPS.get().filter(|it| it.0 == version).map_or(1, |it| it.1 + 1);
    LOOKUPS.set(Some((version, lookups)));
    if lookups == stat.lookups_worth_a_listing() {
        if stat.may_miss_a_change() {
            LOOKUPS.set(None);
            return Ok(false);
        }
        let is_control_file = |name: &OsStr| {
            let name = name.as_encoded_bytes().to_ascii_lowercase();
            CONTROL_FILE_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
        };
        let has_none = folder.entries()?.all(|it| it.is_ok_and(|it| !is_control_file(&it.0)));
        WITHOUT_DOWNLOADS.set(has_none.then_some(version));
        return Ok(false);
    }
    Ok(WITHOUT_DOWNLOADS.get() == Some(version))
}
