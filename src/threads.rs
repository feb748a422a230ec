//! Starting threads.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::error::Fatal;

/// Starts a named thread. Unlike `thread::spawn`, it returns an error instead of panicking.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Fatal> {
    thread::Builder::new().name(name.into()).spawn(work).map_err(Fatal::to("start a thread"))
}

/// Runs work that may hang on a share. After `limit` it returns `None` and abandons the thread.
pub(crate) fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>, Fatal> {
    let (sender, result) = crossbeam_channel::bounded(1);
    spawn("timed", move || _ = sender.send(work()))?;
    Ok(result.recv_timeout(limit).ok())
}
