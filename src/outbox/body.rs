//! What a result holds: bytes in memory, a file, or a folder.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{File, FileTimes, Permissions};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use super::Format;

use super::render::{render, write_json_answer};
use crate::activity;
use crate::cancel::Cancel;
use crate::engine::{Digest, Solved};
use crate::sys::{Access, EntryKind, Folder, Stat, Unflushed, hash_numbers, name_hash};

/// The limit on recursion, which is deeper than any folder that is published.
const DEEPEST: usize = 80;

/// A result's content. The number is the size of the file, or of all the folder's files.
pub(crate) enum Body<'a> {
    Bytes(Cow<'a, [u8]>),
    File(File, u64),
    Folder(Box<Folder>, u64),
}

impl<'a> Body<'a> {
    /// The content of an outcome's result. A folder has no JSON form, and stays as it is.
    pub fn of(format: Format, input: &Path, solved: &'a Solved) -> io::Result<Self> {
        let Some(output) = &solved.output else {
            return Ok(Self::Bytes(render(format, input, solved.problem_name(), &solved.outcome)));
        };
        if output.is_folder {
            let (scratch, name) = output.place()?;
            return Ok(Self::Folder(scratch.child(name)?.into(), output.size));
        }
        let answer = output.open_file()?;
        if format == Format::Text {
            return Ok(Self::File(answer, output.size));
        }
        let mut json = BufWriter::new(output.temporary_file()?);
        write_json_answer(&mut json, input, solved.problem_name(), answer, output.size)?;
        let mut json = json.into_inner()?;
        let size = json.stream_position()?;
        Ok(Self::File(json, size))
    }

    /// A result that has been saved under this name.
    pub fn open(folder: &Folder, name: &OsStr) -> io::Result<Self> {
        let (file, stat) = folder.open_file(name)?;
        if !stat.is_folder() {
            return Ok(Self::File(file, stat.size()));
        }
        let saved = folder.child(name)?;
        let size = size_of_folder(&saved, 0)?;
        Ok(Self::Folder(saved.into(), size))
    }

    pub(super) fn into_owned(self) -> Body<'static> {
        match self {
            Self::Bytes(bytes) => Body::Bytes(bytes.into_owned().into()),
            Self::File(file, size) => Body::File(file, size),
            Self::Folder(folder, size) => Body::Folder(folder, size),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(_, size) | Self::Folder(_, size) => *size,
        }
    }

    /// A reader of the bytes from the start. It fails for a folder.
    pub fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        match self {
            Self::Bytes(bytes) => Ok(Box::new(&bytes[..])),
            Self::File(file, _) => (&mut &*file).rewind().map(|()| Box::new(file) as _),
            Self::Folder(..) => Err(io::Error::other(
                "its result is a folder, which only `batch` and `watch` can publish",
            )),
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(..))
    }

    /// The mtime that the program set explicitly, as `cp -p` does, or `None` if it only wrote.
    pub fn given_mtime(&self) -> Option<SystemTime> {
        let stat = match self {
            Self::Bytes(_) => return None,
            Self::File(file, _) => Stat::of(file).ok()?,
            Self::Folder(folder, _) => folder.stat(".".as_ref()).ok()??,
        };
        // A plain write sets the mtime and the ctime to the same value.
        Some(stat.modified()).filter(|&modified| modified != stat.changed())
    }

    /// The digest of the bytes, or `None` for a folder.
    pub(super) fn digest(&self) -> io::Result<Option<Digest>> {
        (!self.is_folder()).then(|| Digest::of(self.reader()?, &Cancel::default())).transpose()
    }

    /// Whether the open entry `name` of `folder` has this content.
    pub fn equals(
        &self,
        folder: &Folder,
        name: &OsStr,
        (file, stat): &(File, Stat),
    ) -> io::Result<bool> {
        if let Self::Folder(ours, _) = self {
            let theirs = folder.child(name).and_then(|theirs| digest_of_folder(&theirs, 0));
            return Ok(theirs.ok() == Some(digest_of_folder(ours, 0)?));
        } else if !stat.is_file() || stat.size() != self.size() {
            return Ok(false);
        }
        let (mut ours, mut theirs, mut left) = (self.reader()?, file, self.size());
        let length = left.min(128 << 10) as usize;
        let (mut one, mut other) = (vec![0; length], vec![0; length]);
        while left > 0 {
            let length = left.min(length as u64) as usize;
            ours.read_exact(&mut one[..length])?;
            if theirs.read_exact(&mut other[..length]).is_err() || one[..length] != other[..length]
            {
                return Ok(false);
            }
            left -= length as u64;
            activity::note_progress();
        }
        Ok(true)
    }

    /// Makes a new entry with this content, and returns it open. What a folder holds is flushed
    /// with `unflushed`, if there is one.
    pub fn write(
        &self,
        (folder, name): (&Folder, &OsStr),
        access: &Access,
        unflushed: Option<&Unflushed>,
    ) -> io::Result<File> {
        let written = match self {
            Self::Bytes(bytes) => access
                .create(folder, name)
                .and_then(|mut file| file.write_all(bytes).map(|()| file))?,
            Self::File(source, _) => copy_file(source, access.create(folder, name)?)?,
            Self::Folder(source, _) => {
                copy_folder(source, &access.make_child(folder, name)?, access, unflushed)?;
                folder.open_file(name)?.0
            }
        };
        self.given_mtime().inspect(|&time| set_mtime(&written, time));
        Ok(written)
    }
}

fn size_of_folder(folder: &Folder, depth: usize) -> io::Result<u64> {
    folder.entries()?.try_fold(0_u64, |sum, entry| {
        let size = match entry? {
            (name, EntryKind::Folder) if depth < DEEPEST => {
                size_of_folder(&folder.child(&name)?, depth + 1)?
            }
            (name, _) => folder.stat(&name)?.map_or(0, |stat| stat.size()),
        };
        Ok(sum.saturating_add(size))
    })
}

/// A digest of a folder's contents. It is a sum, so that the order of the entries does not matter.
fn digest_of_folder(folder: &Folder, depth: usize) -> io::Result<u64> {
    folder.entries()?.try_fold(1_u64, |sum, entry| {
        let (name, kind) = entry?;
        let content = match kind {
            EntryKind::Folder if depth < DEEPEST => {
                digest_of_folder(&folder.child(&name)?, depth + 1)?
            }
            EntryKind::File => Digest::of(folder.open_file(&name)?.0, &Cancel::default())?.0,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        Ok(sum.wrapping_add(hash_numbers([name_hash(&name), content])))
    })
}

/// Sets the mtime if the file system can. Some FUSE servers ignore it unless the atime is set too.
fn set_mtime(file: &File, time: SystemTime) {
    _ = file.set_times(FileTimes::new().set_accessed(SystemTime::now()).set_modified(time));
}

/// Copies a file. The kernel shares the blocks where it can.
fn copy_file(mut source: &File, mut copy: File) -> io::Result<File> {
    source.rewind()?;
    while io::copy(&mut source.take(16 << 20), &mut copy)? > 0 {
        activity::note_progress();
    }
    Ok(copy)
}

/// Copies a folder's contents, keeping mtimes and whether files are executable. `access` decides
/// the other permissions.
fn copy_folder(
    source: &Folder,
    target: &Folder,
    access: &Access,
    unflushed: Option<&Unflushed>,
) -> io::Result<()> {
    for entry in source.entries()? {
        let (name, kind) = entry?;
        activity::note_progress();
        if kind == EntryKind::Folder {
            copy_folder(
                &source.child(&name)?,
                &access.make_child(target, &name)?,
                access,
                unflushed,
            )?;
            set_mtime(&target.open_file(&name)?.0, source.open_file(&name)?.1.modified());
            continue;
        }
        let (file, stat) = source.open_file(&name)?;
        let copy = copy_file(&file, access.create(target, &name)?)?;
        if stat.is_executable() {
            let mode = copy.metadata()?.mode();
            _ = copy.set_permissions(Permissions::from_mode(mode | (mode & 0o444) >> 2));
        }
        set_mtime(&copy, stat.modified());
        unflushed.map_or(Ok(()), |unflushed| unflushed.include(|| copy.sync_data()))?;
    }
    unflushed.map_or(Ok(()), |unflushed| unflushed.include(|| target.flush()))
}
