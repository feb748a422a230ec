//! What each kind of file system can tell about writers and write errors.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::{Folder, Stat, raw};

const BTRFS: u32 = 0x9123_683e;

/// A kind of file system, by what can be relied on there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileSystemKind {
    /// A local one whose `syncfs` reports every failed write.
    LocalChecked,
    /// A local one where only a file's own `fdatasync` reports that.
    LocalUnchecked,
    Fuse,
    Nfs,
    Smb,
    Unknown,
}

impl FileSystemKind {
    pub fn of(file: impl AsFd) -> Self {
        const EXT4: u32 = 0xef53;
        const XFS: u32 = 0x5846_5342;
        const TMPFS: u32 = 0x0102_1994;
        const F2FS: u32 = 0xf2f5_2010;
        const ZFS: u32 = 0x2fc1_2fc1;
        const BCACHEFS: u32 = 0xca45_1a4e;
        const OVERLAYFS: u32 = 0x794c_7630;
        const FUSE: u32 = 0x6573_5546;
        const NFS: u32 = 0x6969;
        const CIFS: u32 = 0xff53_4d42;
        const SMB2: u32 = 0xfe53_4d42;
        match magic_number(file) {
            EXT4 | XFS | BTRFS | TMPFS if *SYNCFS_REPORTS_ERRORS => Self::LocalChecked,
            EXT4 | XFS | BTRFS | TMPFS | F2FS | ZFS | BCACHEFS | OVERLAYFS => Self::LocalUnchecked,
            FUSE => Self::Fuse,
            NFS => Self::Nfs,
            CIFS | SMB2 => Self::Smb,
            _ => Self::Unknown,
        }
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::LocalChecked | Self::LocalUnchecked)
    }

    /// Whether the kernel may be one client of a server among others.
    pub fn may_have_server(self) -> bool {
        matches!(self, Self::Nfs | Self::Smb | Self::Unknown)
    }

    /// Makes the SMB client close this file promptly. Otherwise it keeps a closed file open for a
    /// while, and gives it to whoever opens its name next, even if another machine has replaced it
    /// by then. It does not do that with a file whose locks were asked about.
    pub fn forbid_late_close(self, file: &File) {
        if self == Self::Smb {
            // Asking takes the lock for a moment, so this is a byte that nobody writes.
            let far_byte = Flock { start: 1 << 62, length: 1, ..FlockType::ReadLock.into() };
            _ = fcntl_getlk(file, &far_byte);
        }
    }
}

/// Opens a file that another machine may have made or replaced just now.
pub(crate) fn open_latest(path: &Path) -> io::Result<File> {
    // NFS remembers for a minute that a name is missing, unless its folder is opened.
    let folders = Vec::from_iter(path.ancestors().skip(1));
    folders
        .iter()
        .rev()
        .for_each(|it| _ = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(it));
    let file = File::open(path)?;
    FileSystemKind::of(&file).forbid_late_close(&file);
    Ok(file)
}

pub(crate) fn is_local(file: &File) -> bool {
    FileSystemKind::of(file).is_local()
}

/// Reports a late write error. Call it after the last write to a file that is not flushed
/// otherwise: a share may report a full disk only on a flush or on close, where Rust drops the
/// error.
pub(crate) fn check_written(file: &File) -> io::Result<()> {
    if is_local(file) { Ok(()) } else { file.sync_data() }
}

/// Keeps an SMB server from changing a file's mtime later. Call it after the last write to a file
/// whose mtime is noted: the server sets the mtime seconds later or on close, unless the client has
/// set one.
pub(crate) fn pin_mtime(file: &File, folder: &Folder) {
    if folder.file_system() == FileSystemKind::Smb {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        // Only the user who owns the mount's files may choose the time.
        _ = Stat::of(file)
            .and_then(|stat| file.set_modified(stat.modified()))
            .or_else(|_| futimens(file, &Timestamps { last_access: now, last_modification: now }));
    }
}

/// On btrfs, a flush after a rename logs the new name, but not always the loss of the old one.
pub(super) fn may_keep_both_names(file: impl AsFd) -> bool {
    magic_number(file) == BTRFS
}

fn magic_number(file: impl AsFd) -> u32 {
    rustix::fs::fstatfs(file).map_or(0, |stats| stats.f_type as u32)
}

/// Whether `syncfs` reports write errors, as it does from Linux 5.8 on.
static SYNCFS_REPORTS_ERRORS: LazyLock<bool> = LazyLock::new(|| {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0_u32));
    (numbers.next(), numbers.next()) >= (Some(5), Some(8))
});

/// What the system knows of processes that have a file open for writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writer {
    Present,
    Absent,
    Unknown,
}

impl Writer {
    /// The state of two files together: a writer of either counts, and `Absent` needs both.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Absent || other == Self::Present { other } else { self }
    }
}

/// Asks by trying a read lease, which the kernel refuses while the file is open for writing.
///
/// For the microseconds that the lease is held, a writer's non-blocking `open` fails, so ask only
/// when the answer matters.
pub(crate) fn writer_of(file: &File) -> Writer {
    let kind = FileSystemKind::of(file);
    // On NFS and CIFS a refusal means nothing.
    if kind.may_have_server() {
        return Writer::Unknown;
    }
    match raw::try_read_lease(file) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Writer::Present,
        // FUSE sees no writer behind the mount.
        Ok(()) if kind.is_local() => Writer::Absent,
        _ => Writer::Unknown,
    }
}
