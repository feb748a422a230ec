//! Files with holes: reading only their data, and the space that a copy needs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

use super::{Folder, Stat, unique_id};

const CHUNK: usize = 128 << 10;

/// Calls `each` with the offset and bytes of every stretch of the file that is not all zeros.
pub(crate) fn for_each_data_chunk(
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

/// Fails with `StorageFull` if a copy of this file cannot fit in the folder.
pub(crate) fn check_space_for(file: &Stat, folder: &Folder) -> io::Result<()> {
    let Some(free) = folder.free_bytes()? else { return Ok(()) };
    if file.size() <= free || (file.allocated_bytes() <= free && keeps_holes(folder)?) {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::StorageFull, "a copy of it would not fit"))
}

/// FAT and some shares fill a hole with zeros. Only trying tells.
fn keeps_holes(folder: &Folder) -> io::Result<bool> {
    const LENGTH: u64 = 1 << 20;
    let name = format!(".dropsolve-probe-{}", unique_id());
    let file = folder.create(name.as_ref())?;
    let stat = file.set_len(LENGTH).and_then(|()| Stat::of(&file));
    drop(file);
    folder.remove(name.as_ref())?;
    Ok(stat?.allocated_bytes() < LENGTH)
}
