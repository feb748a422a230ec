//! The calls that only Linux has.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::{self, RenameFlags, XattrFlags};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::Writer;

/// Whether file events tell when a writer closes.
pub(crate) const REPORTS_CLOSE: bool = true;

/// The `statfs` magic numbers of ext4, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs and overlayfs.
const LOCAL: [i128; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
    0x0102_1994,
    0x794c_7630,
];
const FUSE: i128 = 0x6573_5546;

/// From `asm-generic/fcntl.h`; the `libc` crate lacks it for glibc.
const F_SETSIG: libc::c_int = 10;

const LABEL: &str = "user.dropsolve.source";

fn file_system(file: impl AsFd) -> i128 {
    fs::fstatfs(file).map_or(0, |stats| i128::from(stats.f_type) & 0xffff_ffff)
}

pub(super) fn is_on_local_disk(file: impl AsFd) -> bool {
    LOCAL.contains(&file_system(file))
}

/// Asks by trying a read lease, which the kernel refuses while the file is open for writing.
pub(crate) fn writer_of(file: &File) -> Writer {
    let file_system = file_system(file);
    let is_local = LOCAL.contains(&file_system);
    // On NFS and CIFS a refusal means nothing.
    if !is_local && file_system != FUSE {
        return Writer::Unknown;
    }
    // A writer that opens during the lease raises a signal: SIGIO would kill, SIGURG is ignored.
    let lease = fcntl(file, F_SETSIG, libc::SIGURG)
        .and_then(|()| fcntl(file, libc::F_SETLEASE, libc::F_RDLCK))
        .and_then(|()| fcntl(file, libc::F_SETLEASE, libc::F_UNLCK));
    match lease {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Writer::Present,
        // FUSE sees no writer behind the mount.
        Ok(()) if is_local => Writer::Absent,
        _ => Writer::Unknown,
    }
}

#[expect(unsafe_code, reason = "no safe library offers leases")]
fn fcntl(file: &File, command: libc::c_int, argument: libc::c_int) -> io::Result<()> {
    // SAFETY: `file` keeps the descriptor open, and both commands used take a plain integer.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub(super) fn rename_no_replace(
    from: &OwnedFd,
    name: &OsStr,
    to: &OwnedFd,
    new_name: &OsStr,
) -> rustix::io::Result<()> {
    fs::renameat_with(from, name, to, new_name, RenameFlags::NOREPLACE)
}

pub(super) fn flush_file_system(file: &OwnedFd) -> io::Result<()> {
    Ok(fs::syncfs(file)?)
}

/// A descriptor that turns readable when the process exits.
pub(crate) fn exit_notice(process: Pid) -> Option<OwnedFd> {
    pidfd_open(process, PidfdFlags::empty()).ok()
}

/// Whether SIGHUP is ignored, as it is under `nohup`.
pub(crate) fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_none_or(|mask| mask & (1 << (libc::SIGHUP - 1)) != 0)
}

/// Attaches a short text to a file, where the file system has extended attributes.
pub(crate) fn write_label(file: &File, label: &str) {
    _ = fs::fsetxattr(file, LABEL, label.as_bytes(), XattrFlags::empty());
}

/// Whether the file has this label, or could not have any.
pub(crate) fn may_have_label(file: &File, label: &str) -> bool {
    let mut found = vec![0; label.len() + 1];
    match fs::fgetxattr(file, LABEL, &mut found[..]) {
        Ok(length) => &found[..length] == label.as_bytes(),
        Err(error) => error == rustix::io::Errno::NOTSUP,
    }
}
