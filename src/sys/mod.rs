//! The file system as the promises need it: descriptors, versions, leases, flushes and safe moves.

mod folder;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_unix.rs")]
mod platform;
mod stat;
mod tree;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(crate) use folder::{Folder, Links};
pub(crate) use platform::{
    REPORTS_CLOSE, exit_notice, ignores_hang_up, may_have_label, write_label, writer_of,
};
pub(crate) use stat::{Stat, Version};
pub(crate) use tree::Tree;

/// The longest file name that common file systems take, in bytes.
pub(crate) const NAME_MAX: usize = 255;

/// What the system knows of processes that have a file open for writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writer {
    Present,
    Absent,
    Unknown,
}

/// Turns "no such file" into `None`.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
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

/// Replaces a small file so that a reader sees the old bytes or the new, never a mixture.
pub(crate) fn replace_file(folder: &Folder, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
    // A fixed name, so that a crash leaves one stray file at most, and the next call clears it.
    let temporary = format!(".dropsolve-next-{:016x}", name_hash(name));
    let temporary = OsStr::new(&temporary);
    folder.remove(temporary)?;
    let written = folder.create(temporary).and_then(|mut file| file.write_all(bytes));
    written
        .and_then(|()| folder.rename(temporary, name))
        .inspect_err(|_| _ = folder.remove(temporary))
}

/// Stored names and the shards depend on this hash, so it must stay the same in every release.
pub(crate) fn name_hash(name: &OsStr) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_encoded_bytes())
}

/// The start of a name, at most `length` bytes long, not cut inside a UTF-8 character.
pub(crate) fn cut_name(name: &[u8], length: usize) -> &[u8] {
    let starts_character = |&end: &usize| name.get(end).is_none_or(|byte| byte & 0xc0 != 0x80);
    let end = (length.saturating_sub(3)..=length).rev().find(starts_character).unwrap_or(length);
    &name[..end.min(name.len())]
}
