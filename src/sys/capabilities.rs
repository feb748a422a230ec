//! The capabilities that the service is started with.
//!
//! No child inherits any. `CAP_DAC_OVERRIDE` is in force only during one system call at a time, and
//! only for the thread that makes it, since each thread has its own sets.

use std::io;
use std::path::Path;
use std::sync::OnceLock;

use rustix::io::Errno;
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, clear_ambient_capability_set, set_capabilities,
};

/// Every thread's sets between calls, if `CAP_DAC_OVERRIDE` can be raised.
static LOWERED: OnceLock<CapabilitySets> = OnceLock::new();

/// Keeps all capabilities from children, and with `lowers_override` takes `CAP_DAC_OVERRIDE` out of
/// force. Call it before any thread starts. Root stays as it is: its children get all of them
/// anyway.
pub(crate) fn restrict(lowers_override: bool) -> io::Result<()> {
    let held = capabilities(None).ok().filter(|held| !held.permitted.is_empty());
    let Some(held) = held.filter(|_| !rustix::process::geteuid().is_root()) else { return Ok(()) };
    let mut wanted = CapabilitySets { inheritable: CapabilitySet::empty(), ..held };
    // Only an inheritable capability can be ambient.
    if !held.inheritable.is_empty() {
        clear_ambient_capability_set()?;
        // A sandbox may forbid the call. The inheritable set alone gives an ordinary program
        // nothing.
        _ = set_capabilities(None, wanted);
    }
    if !lowers_override || !held.permitted.contains(CapabilitySet::DAC_OVERRIDE) {
        return Ok(());
    }
    wanted.effective.remove(CapabilitySet::DAC_OVERRIDE);
    set_capabilities(None, wanted)?;
    // Overriding needs `/proc/self/fd`, to open the very file that was checked and not just its
    // name.
    if Path::new("/proc/self/fd").is_dir() {
        _ = LOWERED.set(wanted);
    }
    Ok(())
}

pub(crate) fn can_override() -> bool {
    LOWERED.get().is_some()
}

/// Makes one system call with `CAP_DAC_OVERRIDE` in force.
pub(super) fn with_override<T>(call: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
    let lowered = *LOWERED.get().ok_or(Errno::ACCESS)?;
    let effective = lowered.effective | CapabilitySet::DAC_OVERRIDE;
    set_capabilities(None, CapabilitySets { effective, ..lowered })?;
    let result = call();
    // Abort, since a panic would leave this thread to its next task with the capability in force.
    if set_capabilities(None, lowered).is_err() {
        std::process::abort();
    }
    result
}
