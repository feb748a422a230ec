//! The spools of one inbox: finding, trusting and locking them, and knowing their jobs.
//!
//! A rename crosses no mount, so there is a spool in the inbox and one in each mount below it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use rustix::fs::{FallocateFlags, fallocate};

use super::group::Group;
use super::known_jobs::KnownJobs;
use super::{JobId, JobNews};
use crate::input::InputPath;
use crate::sys::hidden::SPOOL_FOLDER;
use crate::sys::{FileLock, Folder, Stat, Tree, locked};

const LOCK_FILE: &str = "lock";
/// Space that is given up when the disk is full, since only finished jobs make room there.
const RESERVE_FILE: &str = "reserve";
const RESERVE_BYTES: u64 = 256 << 10;
const RESERVE_STEP: u64 = 16 << 10;

/// The spools and jobs of one inbox, which survive a reload. No file is touched while one of these
/// mutexes is held, so a mount that hangs holds up only its own spool.
#[derive(Default)]
pub(crate) struct Spools {
    by_folder: Mutex<BTreeMap<PathBuf, Arc<Spool>>>,
    jobs: Mutex<KnownJobs>,
    news: Mutex<Vec<JobNews>>,
    latest_group: AtomicU64,
}

pub(crate) struct Spool {
    /// The folder that holds it, below the inbox.
    pub(super) home: PathBuf,
    contents: Mutex<Contents>,
    lingering: Mutex<Lingering>,
    file_is_free: Condvar,
    /// Held while a claim decides whether a shared marker goes.
    pub(super) claiming: Mutex<()>,
    lacks_reserve: AtomicBool,
}

#[derive(Default)]
pub(super) struct Contents {
    lock: Option<FileLock>,
    /// Its groups have been read since it was locked.
    pub is_read: bool,
    /// Each group with the count of its jobs, including those that are still being taken.
    pub groups: BTreeMap<u64, (Arc<Group>, usize)>,
    /// The group that new jobs join, and the next number there.
    pub latest: Option<(u64, u32)>,
}

/// The jobs whose names are still in the inbox.
#[derive(Default)]
pub(super) struct Lingering {
    /// Keyed by the identity of the job's file, and once that is renamed also by its marker's.
    pub by_identity: BTreeSet<(u64, JobId)>,
    /// Keyed by the path in the job's note.
    pub by_path: BTreeSet<(InputPath, JobId)>,
    /// The identities of the files that a [`FileInUse`] stands for.
    in_use: HashSet<u64>,
    /// Some thread waits for one of those. Waking nobody would still cost a system call.
    is_awaited: bool,
}

impl Lingering {
    const FIRST_ID: JobId = JobId { group: 0, number: 0 };

    pub fn with_path(&self, path: &InputPath) -> Vec<JobId> {
        let following = self.by_path.range((path.clone(), Self::FIRST_ID)..);
        following.take_while(|it| it.0 == *path).map(|it| it.1).collect()
    }

    pub fn with_identity(&self, identity: u64, most: usize) -> Vec<JobId> {
        let following = self.by_identity.range((identity, Self::FIRST_ID)..);
        following.take_while(|it| it.0 == identity).map(|it| it.1).take(most).collect()
    }
}

/// While it exists, no other thread takes or claims this file, under any of its names.
pub(super) struct FileInUse(Arc<Spool>, u64);

impl Drop for FileInUse {
    fn drop(&mut self) {
        let mut lingering = self.0.lingering();
        lingering.in_use.remove(&self.1);
        if std::mem::take(&mut lingering.is_awaited) {
            self.0.file_is_free.notify_all();
        }
    }
}

impl Spools {
    /// The spool in this folder of the inbox. It touches no file.
    pub fn at(&self, home: &Path) -> Arc<Spool> {
        let new = || {
            let (contents, lingering, file_is_free, claiming, lacks_reserve) = Default::default();
            Arc::new(Spool {
                home: home.into(),
                contents,
                lingering,
                file_is_free,
                claiming,
                lacks_reserve,
            })
        };
        Arc::clone(locked(&self.by_folder).entry(home.into()).or_insert_with(new))
    }

    /// The spool for the files in this folder: in the highest folder that they can be renamed to.
    pub(super) fn for_folder(&self, inbox: &Tree, path: &Path) -> io::Result<Arc<Spool>> {
        let (folder, mut home) = (inbox.folder(path)?, path);
        while let Some(parent) = home.parent()
            && inbox.folder(parent)?.can_move_to(&folder)?
        {
            home = parent;
        }
        Ok(self.at(home))
    }

    pub fn jobs(&self) -> MutexGuard<'_, KnownJobs> {
        locked(&self.jobs)
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs().is_empty()
    }

    /// An ID above that of any group so far, even if the clock has been set back.
    pub(super) fn next_group_id(&self) -> u64 {
        self.note_group_id(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64);
        self.latest_group.fetch_add(1, Ordering::SeqCst).wrapping_add(1)
    }

    pub(super) fn note_group_id(&self, id: u64) {
        self.latest_group.fetch_max(id, Ordering::SeqCst);
    }

    /// Queues news for the daemon. Call it before the task replies, so that the news does not
    /// arrive after the reply.
    pub(super) fn tell(&self, news: JobNews) {
        locked(&self.news).push(news);
    }

    pub fn take_news(&self) -> Vec<JobNews> {
        std::mem::take(&mut locked(&self.news))
    }
}

impl Spool {
    /// The spool's path below the inbox.
    pub(super) fn path(&self) -> PathBuf {
        self.home.join(SPOOL_FOLDER)
    }

    /// Makes a path relative to the folder that holds the spool. Notes store such paths, so that
    /// they stay right wherever that folder is mounted.
    pub(super) fn below_home(&self, path: &InputPath) -> InputPath {
        match path.as_path().strip_prefix(&self.home) {
            Ok(below) if !self.is_the_inboxs() => InputPath::new(below),
            _ => path.clone(),
        }
    }

    pub(super) fn below_inbox(&self, path: &InputPath) -> InputPath {
        if self.is_the_inboxs() {
            path.clone()
        } else {
            InputPath::new(self.home.join(path.as_path()))
        }
    }

    fn is_the_inboxs(&self) -> bool {
        self.home.as_os_str().is_empty()
    }

    pub(super) fn contents(&self) -> MutexGuard<'_, Contents> {
        locked(&self.contents)
    }

    pub(super) fn lingering(&self) -> MutexGuard<'_, Lingering> {
        locked(&self.lingering)
    }

    /// Waits until no other thread is using the file with this identity.
    pub(super) fn use_file(self: &Arc<Self>, identity: u64) -> FileInUse {
        let is_in_use = |lingering: &mut Lingering| {
            let is_in_use = !lingering.in_use.insert(identity);
            lingering.is_awaited |= is_in_use;
            is_in_use
        };
        drop(
            self.file_is_free
                .wait_while(self.lingering(), is_in_use)
                .unwrap_or_else(PoisonError::into_inner),
        );
        FileInUse(Arc::clone(self), identity)
    }

    pub(super) fn try_use_file(self: &Arc<Self>, identity: u64) -> Option<FileInUse> {
        let is_free = self.lingering().in_use.insert(identity);
        is_free.then(|| FileInUse(Arc::clone(self), identity))
    }

    /// Makes the spool if it is missing, and locks it unless it is locked. It
    /// fails as `ResourceBusy` if another daemon has it.
    pub(super) fn open(&self, inbox: &Tree, contents: &mut Contents) -> io::Result<Folder> {
        let home = inbox.folder(&self.home)?;
        let folder = home.make_private_child(SPOOL_FOLDER.as_ref())?;
        if contents.lock.as_ref().map_or(Ok(false), |lock| lock.is_held(&folder))? {
            return Ok(folder);
        }
        let (opened, stat) = folder.open_file(".".as_ref())?;
        // Uploaders can write to the inbox, and so could make a spool with any notes in it.
        home.check_own_child(SPOOL_FOLDER.as_ref(), (&opened, &stat))?;
        // A process loses such a lock when it closes any descriptor of the file, so the old one
        // goes first.
        (contents.lock, contents.latest, contents.is_read) = (None, None, false);
        let lock = FileLock::open(&folder, LOCK_FILE.as_ref())?;
        // An inbox on a file system without locks is still served.
        if let Ok(false) = lock.lock() {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another daemon has it"));
        }
        contents.lock = Some(lock);
        self.fill_reserve(&folder);
        if folder.is_just_made() {
            home.flush()?;
        }
        Ok(folder)
    }

    /// Releases the lock of a spool that has no jobs, so that a disk below the inbox can be
    /// unmounted. A queue keeps the inbox's own spool locked.
    pub(super) fn unlock_if_idle(&self, contents: &mut Contents, is_queue: bool) {
        if contents.groups.is_empty() && !(is_queue && self.is_the_inboxs()) {
            contents.lock = None;
        }
    }

    /// Whether the disk has room for more than a few jobs.
    pub(super) fn has_reserve(&self, folder: &Folder) -> bool {
        !self.lacks_reserve.load(Ordering::SeqCst) || self.fill_reserve(folder)
    }

    fn fill_reserve(&self, folder: &Folder) -> bool {
        let fill = |file| Ok(fallocate(&file, FallocateFlags::empty(), 0, RESERVE_BYTES)?);
        let is_filled = !folder
            .open_or_create(RESERVE_FILE.as_ref())
            .and_then(fill)
            .is_err_and(|it| is_full(&it));
        self.lacks_reserve.store(!is_filled, Ordering::SeqCst);
        is_filled
    }

    /// Calls `write`, and on a full disk gives up some of the reserve and tries again. The last
    /// half of the reserve is only for a job that `frees_space` next.
    pub(super) fn with_reserve<T>(
        &self,
        inbox: &Tree,
        frees_space: bool,
        write: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        let error = match write() {
            Err(error) if is_full(&error) => error,
            written => return written,
        };
        self.lacks_reserve.store(true, Ordering::SeqCst);
        let reserve = inbox.folder(&self.path())?.open_or_create(RESERVE_FILE.as_ref())?;
        let least = if frees_space { 0 } else { RESERVE_BYTES / 2 };
        match Stat::of(&reserve)?.size().checked_sub(RESERVE_STEP).filter(|&left| left >= least) {
            Some(left) => reserve.set_len(left).and_then(|()| write()),
            None => Err(error),
        }
    }
}

pub(super) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
