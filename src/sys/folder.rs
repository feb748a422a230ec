//! An open folder. Every call names one entry of it, so no link on the way can lead elsewhere.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{self, Access, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::{Stat, if_found, platform};

const OPEN_FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Links {
    Follow,
    Refuse,
}

impl Links {
    fn open_flags(self) -> OFlags {
        if self == Self::Follow { OFlags::empty() } else { OFlags::NOFOLLOW }
    }
}

pub(crate) struct Folder {
    descriptor: OwnedFd,
    links: Links,
    just_made: bool,
    is_local: OnceLock<bool>,
}

impl Folder {
    /// `links` is about the entries below; the path itself is the user's choice and may be a link.
    pub fn open(path: &Path, links: Links) -> io::Result<Self> {
        Ok(Self::new(fs::open(path, OPEN_FOLDER, Mode::empty())?, links))
    }

    fn new(descriptor: OwnedFd, links: Links) -> Self {
        Self { descriptor, links, just_made: false, is_local: OnceLock::new() }
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        let flags = OPEN_FOLDER | self.links.open_flags();
        Ok(Self::new(fs::openat(&self.descriptor, name, flags, Mode::empty())?, self.links))
    }

    /// Opens a child folder, making it if it is missing.
    pub fn make_child(&self, name: &OsStr) -> io::Result<Self> {
        if let Some(child) = if_found(self.child(name))? {
            return Ok(child);
        }
        match fs::mkdirat(&self.descriptor, name, Mode::from_raw_mode(0o777)) {
            Ok(()) => Ok(self.child(name)?.known_empty()),
            Err(Errno::EXIST) => self.child(name),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn known_empty(self) -> Self {
        Self { just_made: true, ..self }
    }

    /// Whether this process made the folder, so that it holds nothing from an earlier run.
    pub fn is_just_made(&self) -> bool {
        self.just_made
    }

    pub fn is_on_local_disk(&self) -> bool {
        *self.is_local.get_or_init(|| platform::is_on_local_disk(&self.descriptor))
    }

    pub fn device(&self) -> io::Result<i128> {
        Ok(Stat::of(&self.descriptor)?.device())
    }

    pub fn check_writable(&self) -> io::Result<()> {
        Ok(fs::accessat(&self.descriptor, ".", Access::WRITE_OK, AtFlags::empty())?)
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        let flags = match self.links {
            Links::Follow => AtFlags::empty(),
            Links::Refuse => AtFlags::SYMLINK_NOFOLLOW,
        };
        if_found(fs::statat(&self.descriptor, name, flags).map(Stat).map_err(Into::into))
    }

    /// Opens for reading. Never blocks, even if a FIFO has taken the file's place.
    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, Stat)> {
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC | self.links.open_flags();
        let file = File::from(fs::openat(&self.descriptor, name, flags, Mode::empty())?);
        let stat = Stat::of(&file)?;
        Ok((file, stat))
    }

    /// Makes a new file, as readable as the umask allows.
    pub fn create(&self, name: &OsStr) -> io::Result<File> {
        self.open_writable(name, OFlags::EXCL)
    }

    /// Opens for reading and writing, making the file if it is missing.
    pub fn open_or_create(&self, name: &OsStr) -> io::Result<File> {
        self.open_writable(name, OFlags::NOFOLLOW | OFlags::NONBLOCK)
    }

    fn open_writable(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::RDWR | OFlags::CREATE | OFlags::CLOEXEC;
        Ok(fs::openat(&self.descriptor, name, flags, Mode::from_raw_mode(0o666))?.into())
    }

    /// Removes a file if it is there.
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        let removed = fs::unlinkat(&self.descriptor, name, AtFlags::empty());
        if_found(removed.map_err(Into::into)).map(drop)
    }

    pub fn remove_empty_child(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.descriptor, name, AtFlags::REMOVEDIR)?)
    }

    /// Renames within the folder, replacing whatever has the new name.
    pub fn rename(&self, name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.descriptor, name, &self.descriptor, new_name)?)
    }

    /// Moves an entry, or fails with `AlreadyExists`: it never overwrites.
    pub fn move_new(&self, name: &OsStr, target: &Self, new_name: &OsStr) -> io::Result<()> {
        let (from, to) = (&self.descriptor, &target.descriptor);
        match platform::rename_no_replace(from, name, to, new_name) {
            // NFS and many FUSE mounts lack the flag. A link refuses a taken name too, but the
            // unlink after it could hit a newer file, so it serves only for our own hidden names.
            Err(Errno::INVAL | Errno::NOSYS) => {}
            done => return Ok(done?),
        }
        if name.as_encoded_bytes().starts_with(b".")
            && fs::linkat(from, name, to, new_name, AtFlags::empty()).is_ok()
        {
            return self.remove(name);
        }
        match target.stat(new_name)? {
            Some(_) => Err(Errno::EXIST.into()),
            None => Ok(fs::renameat(from, name, to, new_name)?),
        }
    }

    /// Makes the folder's entries durable.
    pub fn flush(&self) -> io::Result<()> {
        match fs::fsync(&self.descriptor) {
            // Some shares cannot flush a folder; their server decides when a name is durable.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Makes everything on the folder's file system durable. Only for a local disk.
    pub fn flush_file_system(&self) -> io::Result<()> {
        platform::flush_file_system(&self.descriptor)
    }
}
