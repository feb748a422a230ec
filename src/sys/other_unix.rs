//! Fallbacks for the calls in `linux.rs`. Nothing tells of writers here, so `settle` decides.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::io::Errno;
use rustix::process::Pid;

use super::Writer;

pub(crate) const REPORTS_CLOSE: bool = false;

pub(super) fn is_on_local_disk(_: impl AsFd) -> bool {
    false
}

pub(crate) fn writer_of(_: &File) -> Writer {
    Writer::Unknown
}

pub(super) fn rename_no_replace(
    _: &OwnedFd,
    _: &OsStr,
    _: &OwnedFd,
    _: &OsStr,
) -> Result<(), Errno> {
    Err(Errno::NOSYS)
}

pub(super) fn flush_file_system(_: &OwnedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn exit_notice(_: Pid) -> Option<OwnedFd> {
    None
}

/// Taken to be so, which leaves the signal as it was.
pub(crate) fn ignores_hang_up() -> bool {
    true
}

pub(crate) fn write_label(_: &File, _: &str) {}

pub(crate) fn may_have_label(_: &File, _: &str) -> bool {
    true
}
