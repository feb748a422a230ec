//! Files with holes: reading only their data, and the space that a copy needs.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};

use rustix::fs::{SeekFrom, ioctl_ficlone, seek};
use rustix::io::Errno;

use super::hidden;
use super::{Access, Folder, Stat, check_written, unique_id};

const CHUNK: usize = 128 << 10;

/// Calls `each` with the offset and bytes of every stretch of the file that is not all zeros.
fn for_each_data_chunk(
    file: &File,
    mut each: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let stat = Stat::of(file)?;
    let mut buffer = vec![0; stat.size().clamp(1, CHUNK as u64) as usize];
    let mut offset = 0;
    loop {
        offset = match seek(file, SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => return Ok(()),
            found => found.unwrap_or(offset),
        };
        let to_hole =
            seek(file, SeekFrom::Hole(offset)).map_or(0, |hole| hole.saturating_sub(offset));
        let wanted = if to_hole == 0 { buffer.len() } else { buffer.len().min(to_hole as usize) };
        let length = file.read_at(&mut buffer[..wanted], offset)?;
        if length == 0 {
            return Ok(());
        }
        let chunk = &buffer[..length];
        let data = chunk.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        each(offset, &chunk[..data])?;
        offset += length as u64;
    }
}

/// The original's mode, plus read permission for the owner, since we must be able to read our copy.
pub(crate) fn mode_of_copy(original: &Stat) -> Permissions {
    Permissions::from_mode(original.mode() & 0o777 | 0o400)
}

/// Copies a file to a new name, with its holes and its mtime. With the usual access it keeps its
/// mode too. `go_on` is called as it gets on, and can end it. A copy that fails is removed.
pub(crate) fn copy_with_holes(
    source: &File,
    (folder, name): (&Folder, &OsStr),
    access: &Access,
    go_on: &dyn Fn() -> io::Result<()>,
) -> io::Result<File> {
    let original = Stat::of(source)?;
    let write = |copy: File| {
        // Not every file system keeps modes and times; the bytes are what must not be lost.
        if *access == Access::Usual {
            _ = copy.set_permissions(mode_of_copy(&original));
        }
        let mut end = 0;
        if original.size() <= CHUNK as u64 || ioctl_ficlone(&copy, source).is_err() {
            for_each_data_chunk(source, |offset, data| {
                end = if data.is_empty() { end } else { offset + data.len() as u64 };
                go_on().and_then(|()| copy.write_all_at(data, offset))
            })?;
        }
        if end < original.size() {
            copy.set_len(original.size())?;
        }
        check_written(&copy)?;
        _ = copy.set_modified(original.modified());
        Ok(copy)
    };
    let create = || access.create(folder, name);
    let created = create().or_else(|_| folder.remove(name).and_then(|()| create()));
    created.and_then(write).inspect_err(|_| _ = folder.remove(name))
}

/// Whether the first `length` bytes of two files are equal. Both must be that long. It seeks past
/// their holes, and so moves their offsets.
pub(crate) fn begins_with(
    one: &File,
    other: &File,
    length: u64,
    go_on: &dyn Fn() -> io::Result<()>,
) -> io::Result<bool> {
    let (mut offset, mut buffers) =
        (0, [(); 2].map(|()| vec![0; length.min(CHUNK as u64) as usize]));
    loop {
        let next_data = |file| match seek(file, SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => length,
            found => found.unwrap_or(offset),
        };
        offset = next_data(one).min(next_data(other));
        let wanted = length.saturating_sub(offset).min(CHUNK as u64) as usize;
        if wanted == 0 {
            return Ok(true);
        }
        for (file, buffer) in [one, other].into_iter().zip(&mut buffers) {
            file.read_exact_at(&mut buffer[..wanted], offset)?;
        }
        if buffers[0][..wanted] != buffers[1][..wanted] {
            return Ok(false);
        }
        offset += wanted as u64;
        go_on()?;
    }
}

/// Fails with `StorageFull` if a copy of this file cannot fit in the folder.
pub(crate) fn check_space_for(file: &Stat, folder: &Folder) -> io::Result<()> {
    let Some(free) = folder.free_bytes()? else { return Ok(()) };
    if file.size() <= free || (file.allocated_bytes() <= free && keeps_holes(folder)?) {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::StorageFull, "a copy of it would not fit"))
}

/// Whether the folder's file system keeps holes. FAT and some shares fill them with zeros, and only
/// trying tells.
fn keeps_holes(folder: &Folder) -> io::Result<bool> {
    const LENGTH: u64 = 1 << 20;
    let name = format!("{}{}", hidden::PROBE, unique_id());
    let file = folder.create(name.as_ref())?;
    let stat = file.set_len(LENGTH).and_then(|()| Stat::of(&file));
    drop(file);
    folder.remove(name.as_ref())?;
    Ok(stat?.allocated_bytes() < LENGTH)
}
