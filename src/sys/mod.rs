//! The Linux facilities on which dropsolve's promises rest.
//!
//! A [`Tree`] opens the [`Folder`]s below a root without following links, and refuses those whose
//! mount has gone. A [`Flusher`] proves that written bytes are on disk. [`Stat`] and [`writer_of`]
//! tell whether a file has changed or is still open. An [`Access`] keeps what is made from a
//! private input private. `capabilities` and `members` serve the service, which overrides the modes
//! of what is dropped. `process` starts and ends programs, `run_mark` finds their descendants, and
//! a [`Ruleset`] confines them. Every `unsafe` call is in `raw`.

#[cfg(not(target_os = "linux"))]
compile_error!("dropsolve needs Linux");

mod access;
pub(crate) mod capabilities;
mod copy_folder;
mod file_lock;
mod file_system;
mod flush;
mod folder;
pub(crate) mod hidden;
mod members;
mod mounts;
mod names;
mod numbering;
mod owner_lock;
pub(crate) mod process;
mod raw;
mod ruleset;
mod run_mark;
mod sparse;
mod stamp;
mod stat;
mod tree;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

pub(crate) use access::{Access, CannotKeepPrivate, Readers, Route};
pub(crate) use copy_folder::FolderCopy;
pub(crate) use file_lock::FileLock;
pub(crate) use file_system::{Writer, check_written, is_local, open_latest, pin_mtime, writer_of};
pub(crate) use flush::{Flusher, Unflushed, drop_cached_pages};
pub(crate) use folder::{EntryKind, Folder, Links};
pub(crate) use members::{group_name, user_name};
pub(crate) use mounts::{MountGuard, MountTable};
pub(crate) use names::{
    NAME_MAX, is_visible_name, name_hash, unique_id, utf8_prefix, with_plain_characters,
};
pub(crate) use numbering::{
    first_free_name, first_number_without, is_numbered, numbered, without_number,
};
pub(crate) use owner_lock::{Owner, create_locked};
pub(crate) use raw::is_signal_ignored;
pub(crate) use ruleset::Ruleset;
pub(crate) use sparse::{begins_with, check_space_for, copy_with_holes, mode_of_copy};
pub(crate) use stamp::{Stamp, hash_numbers};
pub(crate) use stat::{Stat, Version};
pub(crate) use tree::Tree;

/// Turns "no such file" into `None`.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Locks a mutex even if a holder panicked: a panic in one task must not spread to the others.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the last part of a path, durably. A missing parent may be a share that is not mounted,
/// so it stays an error.
pub(crate) fn make_last_part(path: &Path) -> io::Result<()> {
    match fs::create_dir(path) {
        Ok(()) => File::open(path.join("..")).and_then(|parent| parent.sync_all()).or(Ok(())),
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(error),
    }
}

/// The absolute path with every link resolved, also where its last parts do not exist yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut real = path.parent().map(real_path).unwrap_or_default();
    match path.file_name() {
        Some(name) => real.push(name),
        None => _ = real.pop(),
    }
    real
}

/// Like [`real_path`], but a path on a share that hangs stays as it is, so that a reload and
/// `status` go on.
pub(crate) fn real_paths_in_time(paths: &[&Path]) -> Vec<PathBuf> {
    let deadline = Instant::now() + Duration::from_millis(1500);
    let start = |path: &&Path| {
        let ((sender, real), own) = (crossbeam_channel::bounded(1), path.to_path_buf());
        let thread = std::thread::Builder::new().spawn(move || _ = sender.send(real_path(&own)));
        thread.map(|_| real)
    };
    let started: Vec<_> = paths.iter().map(start).collect();
    let finish = |(started, path): (io::Result<Receiver<_>>, &&Path)| match started {
        Ok(real) => real.recv_deadline(deadline).unwrap_or_else(|_| path.to_path_buf()),
        Err(_) => real_path(path),
    };
    started.into_iter().zip(paths).map(finish).collect()
}

/// Replaces a small file so that a reader sees the old bytes or the new, never a mixture.
pub(crate) fn replace_file(folder: &Folder, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
    // A fixed name, so that a crash leaves one stray file at most, and the next call clears it.
    let temporary = format!("{}{:016x}", hidden::REPLACEMENT, name_hash(name));
    let temporary = OsStr::new(&temporary);
    folder.remove(temporary)?;
    let written = folder
        .create(temporary)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| check_written(&file)));
    written
        .and_then(|()| folder.rename(temporary, name))
        .inspect_err(|_| _ = folder.remove(temporary))
}

/// Calls `each` with every line and its offset. A line of more than `longest` bytes comes in parts,
/// so that a damaged file cannot fill the memory.
pub(crate) fn for_each_line(
    file: impl Read,
    longest: u64,
    mut each: impl FnMut(u64, &[u8]),
) -> io::Result<()> {
    let (mut reader, mut line, mut offset) = (BufReader::new(file), Vec::new(), 0);
    while reader.by_ref().take(longest).read_until(b'\n', &mut line)? > 0 {
        each(offset, &line);
        offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}
