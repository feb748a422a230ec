//! A program's standard input. It is always a regular file, so the program can measure, seek and
//! map it, and nothing has to feed it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;

use rustix::fs::{Access, MemfdFlags, access, memfd_create};

use super::files::{copy_input, scratch_error};

/// A copy of up to this size needs no `TMPDIR`.
const MOST_IN_MEMORY: u64 = 4 << 20;

/// The file for standard input: `original` opened again if possible, or else a copy of `bytes`.
pub(super) fn for_input(mut bytes: impl Read, original: Option<&File>) -> io::Result<File> {
    let Some(file) = original.and_then(reopened) else { return copy_of(bytes, original) };
    // A program would be blamed for a read error or a slow share, or take an error for the end of
    // its input. So the file is read first, which also brings it into the cache.
    io::copy(&mut bytes, &mut io::BufWriter::with_capacity(64 << 10, io::sink()))?;
    Ok(file)
}

/// The same file with a read-only descriptor of its own, at its start.
///
/// `None` if only a capability lets dropsolve read it. A program has none, so it could not open
/// `/dev/stdin`. `access` leaves capabilities out of account.
fn reopened(file: &File) -> Option<File> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    let is_usable = file.metadata().ok()?.is_file() && access(&path, Access::READ_OK).is_ok();
    is_usable.then(|| File::open(path).ok())?
}

/// A file with no name that holds `bytes`. `original` is a file with the same bytes.
pub(super) fn copy_of(mut bytes: impl Read, original: Option<&File>) -> io::Result<File> {
    let mut start = Vec::new();
    let length = (&mut bytes).take(MOST_IN_MEMORY + 1).read_to_end(&mut start)?;
    let mut copy;
    if length as u64 <= MOST_IN_MEMORY {
        copy = File::from(memfd_create("input", MemfdFlags::CLOEXEC)?);
        copy.write_all(&start)?;
    } else {
        copy = tempfile::tempfile().map_err(scratch_error)?;
        copy_input(start.as_slice().chain(bytes), original, &copy)?;
    }
    copy.rewind()?;
    Ok(copy)
}
