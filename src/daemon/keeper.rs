//! Keeps the lock, the status file and the metrics file in place, on a thread of its own: a slow
//! outbox must not hold up the loop.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use crossbeam_channel::Sender;

use super::faults::Faults;
use super::status::Status;
use crate::error::{EnvError, Fatal, Step, spawn};
use crate::outbox::{Lock, LockError};
use crate::sys::{Folder, Links, Tree, replace_file};
use crate::text::escape_path;

pub(super) struct Snapshot {
    pub status: Status,
    /// Empty if no metrics are wanted.
    pub metrics: String,
}

pub(super) struct Keeper {
    snapshots: Sender<Snapshot>,
    thread: JoinHandle<Result<(), Fatal>>,
}

impl Keeper {
    pub fn start(
        outbox: Tree,
        lock: Arc<Mutex<Lock>>,
        metrics: Option<PathBuf>,
    ) -> Result<Self, Fatal> {
        let (snapshots, queue) = crossbeam_channel::bounded(1);
        let mut files = Files {
            outbox,
            lock,
            metrics,
            faults: Faults::default(),
            current_faults: Vec::new(),
            last_status: None,
            last_metrics: None,
        };
        let thread =
            spawn("keeper", move || queue.iter().try_for_each(|snapshot| files.refresh(snapshot)))?;
        Ok(Self { snapshots, thread })
    }

    /// Drops the snapshot if the last one is still being written; the next comes soon.
    pub fn offer(&self, snapshot: Snapshot) {
        _ = self.snapshots.try_send(snapshot);
    }

    /// It gives up only when another daemon has taken the outbox.
    pub fn has_given_up(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self, last: Snapshot) -> Result<(), Fatal> {
        _ = self.snapshots.send(last);
        drop(self.snapshots);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct Files {
    outbox: Tree,
    lock: Arc<Mutex<Lock>>,
    metrics: Option<PathBuf>,
    faults: Faults,
    current_faults: Vec<Arc<EnvError>>,
    last_status: Option<Status>,
    last_metrics: Option<String>,
}

impl Files {
    fn refresh(&mut self, Snapshot { mut status, metrics }: Snapshot) -> Result<(), Fatal> {
        let mut current_faults = Vec::new();
        if let Some(path) = self.metrics.clone()
            && let Err(error) = self.write_metrics(&path, metrics)
        {
            current_faults
                .push(self.faults.met(escape_path(&path), Step::WriteMetrics.failed(error).into()));
        }
        status.faults.extend(self.faults.review());
        let renewed = self.lock.lock().unwrap_or_else(PoisonError::into_inner).renew(&self.outbox);
        let written = match renewed {
            Ok(()) => self.write_status(status),
            Err(LockError::Io(error)) => Err(error),
            Err(LockError::Taken(fatal)) => return Err(fatal),
        };
        if let Err(error) = written {
            current_faults.push(
                self.faults
                    .met(escape_path(self.outbox.root()), Step::WriteStatus.failed(error).into()),
            );
        }
        self.current_faults = current_faults;
        Ok(())
    }

    fn write_status(&mut self, status: Status) -> io::Result<()> {
        if self.last_status.take().as_ref() != Some(&status) || !Status::is_written(&self.outbox) {
            status.write(&self.outbox)?;
        }
        self.last_status = Some(status);
        Ok(())
    }

    fn write_metrics(&mut self, path: &Path, text: String) -> io::Result<()> {
        if self.last_metrics.take().as_ref() != Some(&text) || !path.exists() {
            let (folder, name) =
                path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
            replace_file(&Folder::open(folder, Links::Refuse)?, name, text.as_bytes())?;
        }
        self.last_metrics = Some(text);
        Ok(())
    }
}
