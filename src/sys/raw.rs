//! The system calls that no safe library offers.
#![expect(unsafe_code)]

mod landlock;
mod spawn;

use std::fs::File;
use std::io;
use std::mem::zeroed;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;

use libc::c_int;
use nix::sys::signal::{SigHandler, Signal};
use rustix::process::{FlockType, Pid};

pub(super) use self::landlock::add_rule;
pub(super) use self::spawn::NewProcess;

/// From `asm-generic/fcntl.h`; the `libc` crate lacks it for glibc.
const F_SETSIG: c_int = 10;

fn checked(status: c_int) -> io::Result<()> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Takes a read lease and gives it up at once. Fails with `WouldBlock` if the file has a writer.
pub(super) fn try_read_lease(file: &File) -> io::Result<()> {
    // SAFETY: `file` keeps the descriptor open, and both commands take a plain integer.
    let fcntl = |command, value: c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
    // A writer that opens during the lease raises a signal: SIGIO would kill, SIGURG is ignored.
    checked(fcntl(F_SETSIG, libc::SIGURG))?;
    checked(fcntl(libc::F_SETLEASE, libc::F_RDLCK))?;
    checked(fcntl(libc::F_SETLEASE, libc::F_UNLCK))
}

/// Sets or clears a POSIX record lock without waiting.
pub(super) fn lock_range(file: &File, kind: FlockType, range: Range<u64>) -> io::Result<()> {
    // SAFETY: all zeros is a valid `flock`, which counts from the start of the file.
    let mut lock: libc::flock = unsafe { zeroed() };
    (lock.l_type, lock.l_start, lock.l_len) =
        (kind as _, range.start as _, (range.end - range.start) as _);
    // SAFETY: `file` keeps the descriptor open, and F_SETLK only reads `lock`.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &raw const lock) })
}

/// Reports a write-back error of this file that nobody has been told of. Writes nothing.
pub(super) fn take_write_back_error(file: BorrowedFd) -> io::Result<()> {
    let wait = libc::SYNC_FILE_RANGE_WAIT_BEFORE;
    // SAFETY: the descriptor is open, and the other arguments are plain integers.
    checked(unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, wait) })
}

/// Starts writing a file's bytes to disk, and does not wait. A later flush reports any error.
pub(super) fn start_write_back(file: BorrowedFd) {
    // SAFETY: the descriptor is open, and the other arguments are plain integers.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

pub(crate) fn is_signal_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn restore_default_action(signal: Signal) {
    // SAFETY: no handler is installed, so no code runs in signal context.
    _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) };
}

/// Waits until some child has ended, and leaves it unreaped. `None` if there are no children.
///
/// The `waitid` of `rustix` does not say which child it is, and that of `nix` fails for one that a
/// real-time signal has killed.
pub(super) fn await_ended_child() -> Option<Pid> {
    // SAFETY: all zeros is a valid `siginfo_t`, and a successful `waitid` sets its process id.
    unsafe {
        let mut info: libc::siginfo_t = zeroed();
        checked(libc::waitid(libc::P_ALL, 0, &raw mut info, libc::WEXITED | libc::WNOWAIT)).ok()?;
        Pid::from_raw(info.si_pid())
    }
}
