//! The threads that write the status file and the metrics file. Each has its own, since either
//! may hang.

use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Status;
use crate::activity;
use crate::error::{EnvError, Fatal, Step};
use crate::history::History;
use crate::outbox::{Lock, LockError, Run};
use crate::sys::{Folder, Links, Tree, locked, replace_file};
use crate::threads::spawn;

/// Writes the latest value that it was offered. Its thread ends when it is dropped.
pub(crate) struct LatestWriter<T> {
    queue: (Sender<T>, Receiver<T>),
    progress: Arc<WriteProgress>,
}

#[derive(Default)]
struct WriteProgress {
    unwritten: AtomicUsize,
    last_error: Mutex<Option<EnvError>>,
}

impl<T: Send + 'static> LatestWriter<T> {
    fn spawn(
        step: Step,
        place: PathBuf,
        mut write: impl FnMut(T) -> io::Result<()> + Send + 'static,
    ) -> Result<Self, Fatal> {
        let writer = Self { queue: crossbeam_channel::bounded(1), progress: Arc::default() };
        let (values, progress) = (writer.queue.1.clone(), Arc::clone(&writer.progress));
        spawn("status", move || {
            for value in values {
                let _activity = activity::begin(step, &place);
                let error = write(value).err().map(|error| step.failed(error));
                *locked(&progress.last_error) = error;
                progress.unwritten.fetch_sub(1, Ordering::SeqCst);
            }
        })?;
        Ok(writer)
    }

    /// Offers a value to be written. It never blocks: the value replaces any that is still waiting.
    pub fn offer(&self, value: T) {
        if self.queue.1.try_recv().is_err() {
            self.progress.unwritten.fetch_add(1, Ordering::SeqCst);
        }
        _ = self.queue.0.try_send(value);
    }

    pub fn last_error(&self) -> Option<EnvError> {
        locked(&self.progress.last_error).clone()
    }

    pub fn await_written(&self) {
        while self.progress.unwritten.load(Ordering::SeqCst) > 0 {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

pub(crate) type MetricsWriter = LatestWriter<String>;

impl MetricsWriter {
    pub fn start(path: PathBuf) -> Result<Self, Fatal> {
        let mut written = None;
        Self::spawn(Step::WriteMetrics, path.clone(), move |text| {
            if written.take().as_ref() != Some(&text) || !path.exists() {
                write_metrics(&path, &text)?;
            }
            written = Some(text);
            Ok(())
        })
    }
}

fn write_metrics(path: &Path, text: &str) -> io::Result<()> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    replace_file(&Folder::open(folder, Links::Refuse)?, name, text.as_bytes())
}

/// Keeps the outbox's lock, the run's marker and the status file in place, and has the history
/// try again after an error.
pub(crate) struct StatusWriter {
    writer: LatestWriter<Status>,
    /// Gets an error if another process took the outbox while its lock file was missing.
    lost_lock: Receiver<Fatal>,
}

impl StatusWriter {
    pub fn start(
        outbox: Tree,
        mut lock: Lock,
        run: Arc<Run>,
        history: History,
    ) -> Result<Self, Fatal> {
        let (loss, lost_lock) = crossbeam_channel::bounded(1);
        let (place, mut written, mut lacks_marker) = (outbox.root().to_owned(), None, false);
        // A daemon that gets stuck before its first status must be found out too.
        _ = lock.confirm_status(&outbox);

        let mut refresh = move |status: Status| {
            let started = Instant::now();
            if lock.renew(&outbox)? {
                (written, lacks_marker) = (None, true);
            }
            if lacks_marker {
                run.renew()?;
                lacks_marker = false;
            }
            history.catch_up();
            if written.take().as_ref() != Some(&status) || !Status::is_written(&outbox) {
                status.write(&outbox)?;
            }
            written = Some(status);
            // After a stall this status is old, and a newer one is waiting.
            if started.elapsed() < Status::STALE_AFTER {
                lock.confirm_status(&outbox)?;
            }
            Ok(())
        };
        let writer =
            LatestWriter::spawn(Step::WriteStatus, place, move |status| match refresh(status) {
                Ok(()) => Ok(()),
                Err(LockError::Io(error)) => Err(error),
                Err(LockError::Taken(refusal)) => Ok(_ = loss.try_send(refusal)),
            })?;
        Ok(Self { writer, lost_lock })
    }

    /// Fails if another daemon has taken the outbox.
    pub fn check_lock(&self) -> Result<(), Fatal> {
        self.lost_lock.try_recv().map_or(Ok(()), Err)
    }
}

impl Deref for StatusWriter {
    type Target = LatestWriter<Status>;

    fn deref(&self) -> &Self::Target {
        &self.writer
    }
}
