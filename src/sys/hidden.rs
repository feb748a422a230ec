//! The names that dropsolve gives to its own files in users' folders. Each starts with a dot, so
//! none is taken for an input.

/// In the outbox: the lock, the status and the history. It marks a folder whose files may be
/// replaced.
pub(crate) const STATE_FOLDER: &str = ".dropsolve";
/// In the inbox, and in each mount below it: the jobs.
pub(crate) const SPOOL_FOLDER: &str = ".dropsolve-spool";

/// Starts the name of a result that is being written. The ID of the process follows.
pub(crate) const STAGED: &str = ".dropsolve-";
/// Starts the name of a small file that is about to replace another.
pub(crate) const REPLACEMENT: &str = ".dropsolve-next-";
/// Starts the name of an input that is being copied to another mount.
pub(crate) const COPY: &str = ".dropsolve-copy-";
/// Starts the name of a result or an input that `retry` or retention is removing.
pub(crate) const REMOVED: &str = ".dropsolve-removed-";
/// Starts the name of something that is made to see how a file system behaves, and removed at once.
pub(crate) const PROBE: &str = ".dropsolve-probe-";
/// Starts the name of a file that marks a result as written by `batch`, where it can have no label.
pub(crate) const MARK: &str = ".dropsolve-written-";
/// Starts the name of a file that tells `--resume` when the `batch` that it finishes began.
pub(crate) const UNFINISHED: &str = ".dropsolve-unfinished-";
