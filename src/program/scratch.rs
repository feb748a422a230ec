//! A folder of its own for each run of a program that needs one.
//!
//! They lie in one folder under `TMPDIR` that only this user can enter. It exists while any run
//! needs it, and is locked meanwhile, so that a folder which a crash left can be recognised.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::group_queue::GroupQueue;
use crate::sys::{Folder, Links, Owner, create_locked, if_found, locked, unique_id};

const PREFIX: &str = "dropsolve-scratch-";
const MOST_REMOVING_THREADS: usize = 16;

static PARENT: Mutex<Weak<Parent>> = Mutex::new(Weak::new());
static REMOVALS: AtomicUsize = AtomicUsize::new(0);

struct Parent {
    path: PathBuf,
    lock: File,
}

impl Parent {
    fn shared() -> io::Result<Arc<Self>> {
        let mut shared = locked(&PARENT);
        // Something may have cleaned `TMPDIR`.
        if let Some(parent) = shared.upgrade().filter(|parent| parent.is_in_place()) {
            return Ok(parent);
        }
        let (temporary, mut path) = (std::path::absolute(std::env::temp_dir())?, PathBuf::new());
        let lock = create_locked(|| {
            path = temporary.join(format!("{PREFIX}{}", unique_id()));
            DirBuilder::new().mode(0o700).create(&path)?;
            if_found(File::open(&path)).inspect_err(|_| _ = fs::remove_dir(&path))
        })?;
        let parent = Arc::new(Self { path, lock });
        *shared = Arc::downgrade(&parent);
        Ok(parent)
    }

    fn is_in_place(&self) -> bool {
        self.lock.metadata().is_ok_and(|folder| folder.nlink() > 0)
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// One run's folder. It is removed when this is dropped.
pub(crate) struct Scratch {
    pub path: PathBuf,
    parent: Option<Arc<Parent>>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let parent = Parent::shared()?;
        let path = parent.path.join(unique_id());
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self { path, parent: Some(parent) })
    }
}

impl Drop for Scratch {
    /// Removes the folder on another thread, because a large tree takes long, and the daemon's
    /// event loop drops some of these.
    fn drop(&mut self) {
        struct Removal(PathBuf, Option<Arc<Parent>>);

        impl Drop for Removal {
            fn drop(&mut self) {
                remove(&self.0);
                self.1 = None;
                REMOVALS.fetch_sub(1, Ordering::SeqCst);
            }
        }

        static QUEUE: LazyLock<GroupQueue<usize, Removal>> =
            LazyLock::new(|| GroupQueue::new(drop));

        // The more removals are pending, the more threads share them, so `TMPDIR` does not fill up.
        let thread = REMOVALS.fetch_add(1, Ordering::SeqCst) % MOST_REMOVING_THREADS;
        QUEUE.submit(thread, Removal(self.path.clone(), self.parent.take()));
    }
}

/// Waits for pending removals before the process exits. What is not removed in time is swept later.
pub(crate) fn await_scratch_removals(longest: Duration) {
    let started = Instant::now();
    let is_pending = || REMOVALS.load(Ordering::SeqCst) > 0 || locked(&PARENT).strong_count() > 0;
    while is_pending() && started.elapsed() < longest {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Removes the scratch folders of this user's processes that crashed.
pub(crate) fn sweep_scratch() {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|found| {
                found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()
            })
    };
    for entry in std::env::temp_dir().read_dir().into_iter().flatten().flatten().filter(is_ours) {
        let owner = Owner::of(&entry.path());
        if owner.is_dead() {
            remove(&entry.path());
        }
    }
}

fn remove(path: &Path) {
    let name: &OsStr = path.file_name().unwrap_or_default();
    _ = Folder::open(path.parent().unwrap_or(path), Links::Refuse)
        .and_then(|parent| parent.remove_tree(name));
}
