//! Two calls of Landlock, where the `landlock` crate's own would not do.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::c_int;

use super::checked;

/// `LANDLOCK_RULE_PATH_BENEATH` and its structure, from `linux/landlock.h`.
const PATH_BENEATH: c_int = 1;
#[repr(C, packed)]
struct PathBeneath {
    access: u64,
    parent: c_int,
}

/// Allows this access at and below `place`. The crate would first `fstat` it, which hangs for as
/// long as a share does.
pub(in crate::sys) fn add_rule(
    ruleset: BorrowedFd,
    place: BorrowedFd,
    access: u64,
) -> io::Result<()> {
    let (ruleset, rule) = (ruleset.as_raw_fd(), PathBeneath { access, parent: place.as_raw_fd() });
    // SAFETY: the kernel only reads `rule`, which has the layout that it expects.
    let status = unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
    };
    checked(status as c_int)
}

/// Holds this thread and its descendants to a ruleset. It only makes system calls, so a child that
/// borrows our memory can call it.
pub(super) fn restrict_self(ruleset: BorrowedFd) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the call takes two plain integers.
    checked(
        unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } as c_int
    )
}
