//! An open folder. Every call names one entry of it, so no link on the way can lead elsewhere.

mod changes;
mod free_names;
mod overriding;
mod trust;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{self, Access, AtFlags, Dir, FileType, Gid, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::file_system::FileSystemKind;
use super::{NAME_MAX, Readers, Stat, check_written, if_found};

const OPEN_FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// Whether symbolic links below a root are followed.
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

/// What a name in a folder stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntryKind {
    File,
    Folder,
    Link,
    Special,
}

impl From<FileType> for EntryKind {
    fn from(kind: FileType) -> Self {
        match kind {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Folder,
            FileType::Symlink => Self::Link,
            _ => Self::Special,
        }
    }
}

pub(crate) struct Folder {
    descriptor: OwnedFd,
    links: Links,
    just_made: bool,
    /// In the inbox of a daemon that can override modes: the group of those who drop files.
    member_group: Option<Gid>,
    file_system: OnceLock<FileSystemKind>,
    mount_id: OnceLock<u64>,
    /// A cached stat, which tells which folder this is, and roughly how large.
    stat: OnceLock<Stat>,
    /// Who can get through it and the folders above it, up to the root of its tree.
    pub(super) readers: OnceLock<Readers>,
    /// An access whose readers are known to be able to enter this folder.
    pub(super) admitted: OnceLock<super::Access>,
    /// The first file that `append` has written to.
    appended: OnceLock<(&'static str, File)>,
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Folder {
    /// Opens a folder. `links` applies to the entries below; the path itself is the user's choice
    /// and may be a link.
    pub fn open(path: &Path, links: Links) -> io::Result<Self> {
        Ok(Self::new(fs::open(path, OPEN_FOLDER, Mode::empty())?, links))
    }

    fn new(descriptor: OwnedFd, links: Links) -> Self {
        let (file_system, mount_id, stat, readers, admitted, appended) = Default::default();
        Self {
            descriptor,
            links,
            just_made: false,
            member_group: None,
            file_system,
            mount_id,
            stat,
            readers,
            admitted,
            appended,
        }
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        let flags = OPEN_FOLDER | self.links.open_flags();
        Ok(Self {
            member_group: self.member_group,
            ..Self::new(self.open_entry(name, flags)?, self.links)
        })
    }

    /// Wraps a child folder that `open_file` has opened. No link in it is followed.
    pub fn enter(&self, opened: &File) -> io::Result<Self> {
        Ok(Self {
            member_group: self.member_group,
            ..Self::new(opened.try_clone()?.into(), Links::Refuse)
        })
    }

    /// Opens a child folder, making it if it is missing.
    pub fn make_child(&self, name: &OsStr) -> io::Result<Self> {
        self.make_child_with_mode(name, 0o777)
    }

    /// Like `make_child`. If it is made, only this user can enter it.
    pub fn make_private_child(&self, name: &OsStr) -> io::Result<Self> {
        self.make_child_with_mode(name, 0o700)
    }

    fn make_child_with_mode(&self, name: &OsStr, mode: u32) -> io::Result<Self> {
        if let Some(child) = if_found(self.child(name))? {
            return Ok(child);
        }
        match self.on_entry(|| fs::mkdirat(&self.descriptor, name, Mode::from_raw_mode(mode)))? {
            Ok(()) => Ok(Self { just_made: true, ..self.child(name)? }),
            Err(Errno::EXIST) => self.child(name),
            Err(error) => Err(self.naming_error(error, ".".as_ref())),
        }
    }

    /// Whether this process made the folder, so that it holds nothing from an earlier run.
    pub fn is_just_made(&self) -> bool {
        self.just_made
    }

    pub(super) fn file_system(&self) -> FileSystemKind {
        *self.file_system.get_or_init(|| FileSystemKind::of(&self.descriptor))
    }

    pub(super) fn is(&self, found: &Stat) -> bool {
        self.first_stat().is_ok_and(|own| own.is_same_file(found))
    }

    /// The folder as it was when this was first asked for.
    fn first_stat(&self) -> io::Result<&Stat> {
        match self.stat.get() {
            Some(stat) => Ok(stat),
            None => Stat::of(&self.descriptor).map(|stat| self.stat.get_or_init(|| stat)),
        }
    }

    pub(super) fn follows_links(&self) -> bool {
        self.links == Links::Follow
    }

    pub fn is_local(&self) -> bool {
        self.file_system().is_local()
    }

    /// Whether it lies on SMB or NFS.
    pub fn is_on_network(&self) -> bool {
        matches!(self.file_system(), FileSystemKind::Nfs | FileSystemKind::Smb)
    }

    /// Whether an entry of this folder and `other` are names of one file, as far as `stat` can
    /// tell. An SMB client may make up an inode number for each name, so there the bytes have to
    /// decide.
    pub fn may_be_link(&self, entry: &Stat, other: &Stat) -> bool {
        entry.is_same_file(other)
            || (self.file_system() == FileSystemKind::Smb && entry.is_file_like(other))
    }

    /// Whether a power cut can leave a renamed file here under its old name as well.
    pub fn may_keep_both_names(&self) -> bool {
        super::file_system::may_keep_both_names(&self.descriptor)
    }

    /// Tells mounts apart while they are in use. Before Linux 5.8 it is the device number.
    pub fn mount_id(&self) -> io::Result<u64> {
        if let Some(&id) = self.mount_id.get() {
            return Ok(id);
        }
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let id = match fs::statx(&self.descriptor, "", flags, StatxFlags::MNT_ID) {
            Ok(found) if found.stx_mask & StatxFlags::MNT_ID.bits() != 0 => found.stx_mnt_id,
            _ => Stat::of(&self.descriptor)?.device() as u64,
        };
        Ok(*self.mount_id.get_or_init(|| id))
    }

    /// Whether an entry can be renamed from one to the other. Subvolumes share a mount, but cannot.
    pub fn can_move_to(&self, other: &Self) -> io::Result<bool> {
        let device = |folder: &Self| folder.first_stat().map(Stat::device);
        Ok(self.mount_id()? == other.mount_id()? && device(self)? == device(other)?)
    }

    /// A new descriptor, which has its own record of the errors that it has reported.
    pub(super) fn reopen(&self) -> io::Result<OwnedFd> {
        self.open_entry(".".as_ref(), OPEN_FOLDER)
    }

    /// The free space, or `None` if the file system does not say.
    pub fn free_bytes(&self) -> io::Result<Option<u64>> {
        let stats = fs::fstatvfs(&self.descriptor)?;
        Ok((stats.f_blocks > 0).then(|| stats.f_bavail.saturating_mul(stats.f_frsize)))
    }

    /// The length to which a name that is made by adding to `name` must be cut here.
    pub fn name_limit_for(&self, name: &OsStr) -> usize {
        // Every file system holds a name this short, with all that dropsolve adds to it.
        const SHORT: usize = 64;
        if name.len() <= SHORT {
            return NAME_MAX;
        }
        let reported = fs::fstatvfs(&self.descriptor).map_or(0, |stats| stats.f_namemax as usize);
        let reported = if reported > SHORT { reported.min(NAME_MAX) } else { NAME_MAX };
        // encfs reports 189 and takes 175, so look up names to see which are too long.
        let fits = |&length: &usize| {
            let looked_up = fs::statat(&self.descriptor, "x".repeat(length), AtFlags::empty());
            looked_up.err() != Some(Errno::NAMETOOLONG)
        };
        (SHORT..=reported).rev().find(fits).unwrap_or(reported)
    }

    /// The names in the folder, each with its kind.
    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<(OsString, EntryKind)>>> {
        let describe = |entry: rustix::io::Result<fs::DirEntry>| {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => None,
                FileType::Unknown => self.stat(name)?.map(|stat| stat.kind()),
                known => Some(known.into()),
            };
            Ok(kind.map(|kind| (name.to_owned(), kind)))
        };
        Ok(Dir::new(self.reopen()?)?.map(describe).filter_map(Result::transpose))
    }

    pub fn check_writable(&self) -> io::Result<()> {
        Ok(fs::accessat(&self.descriptor, ".", Access::WRITE_OK, AtFlags::empty())?)
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        let flags = match self.links {
            Links::Follow => AtFlags::empty(),
            Links::Refuse => AtFlags::SYMLINK_NOFOLLOW,
        };
        match self.on_entry(|| fs::statat(&self.descriptor, name, flags))? {
            // A name that the file system cannot hold is not there either.
            Err(Errno::NOENT | Errno::NAMETOOLONG | Errno::INVAL | Errno::ILSEQ) => Ok(None),
            found => Ok(Some(Stat(found?))),
        }
    }

    /// Opens for reading. Never blocks, even if a FIFO has taken the file's place.
    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, Stat)> {
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC | self.links.open_flags();
        let file = File::from(self.open_entry(name, flags)?);
        let stat = Stat::of(&file)?;
        if stat.is_file() {
            self.file_system().forbid_late_close(&file);
        }
        Ok((file, stat))
    }

    /// Opens the entry if it is a regular file. Anything else counts as missing, and is not opened.
    pub fn open_if_file(&self, name: &OsStr) -> io::Result<Option<(File, Stat)>> {
        let is_file = self.stat(name)?.is_some_and(|stat| stat.is_file());
        let opened = is_file.then(|| if_found(self.open_file(name))).transpose()?.flatten();
        Ok(opened.filter(|(_, stat)| stat.is_file()))
    }

    pub(super) fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        let target = self.on_entry(|| fs::readlinkat(&self.descriptor, name, Vec::new()))??;
        Ok(OsStr::from_bytes(target.as_bytes()).into())
    }

    pub(super) fn make_link(&self, name: &OsStr, target: &OsStr) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.descriptor, name)?)
    }

    /// Makes a new file, as readable as the umask allows.
    pub fn create(&self, name: &OsStr) -> io::Result<File> {
        self.open_writable(name, OFlags::EXCL, 0o666)
    }

    /// Makes a new file that only this user can open.
    pub(super) fn create_private(&self, name: &OsStr) -> io::Result<File> {
        self.open_writable(name, OFlags::EXCL, 0o600)
    }

    /// Opens for reading and writing, making the file if it is missing.
    pub fn open_or_create(&self, name: &OsStr) -> io::Result<File> {
        self.open_writable(name, OFlags::NOFOLLOW | OFlags::NONBLOCK, 0o666)
    }

    /// Like `open_or_create`, but each write goes to the end.
    pub fn open_for_appending(&self, name: &OsStr) -> io::Result<File> {
        self.open_writable(name, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::APPEND, 0o666)
    }

    /// Appends to a file, and returns the offset after these bytes. The file stays open with the
    /// folder. On a share it is closed again, since a share cannot remove an open file.
    pub fn append(&self, name: &'static str, bytes: &[u8]) -> io::Result<u64> {
        let write = |mut file: &File| file.write_all(bytes).and_then(|()| file.stream_position());
        if let Some((_, file)) = self.appended.get().filter(|(known, _)| *known == name) {
            return write(file);
        }
        let file = self.open_for_appending(name.as_ref())?;
        let end = write(&file)?;
        if !self.is_local() {
            return check_written(&file).map(|()| end);
        }
        _ = self.appended.set((name, file));
        Ok(end)
    }

    fn open_writable(&self, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
        let flags = flags | OFlags::RDWR | OFlags::CREATE | OFlags::CLOEXEC;
        Ok(fs::openat(&self.descriptor, name, flags, Mode::from_raw_mode(mode))?.into())
    }

    /// Makes the folder's entries durable.
    pub fn flush(&self) -> io::Result<()> {
        match fs::fsync(&self.descriptor) {
            // Some shares cannot flush a folder; their server decides when a name is durable.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
