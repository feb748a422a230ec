//! Proof that written bytes and new names are on disk: a few files one by one, many in one call.
//!
//! The kernel writes data back whenever it likes, and reports a failure only once to each
//! descriptor, and only to one that was open by then. So a write is registered *before* it begins,
//! which opens a descriptor of its file system. An error on that descriptor voids every write that
//! was registered with it, whichever group the write is flushed in.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use rustix::fs::{Advice, fadvise, syncfs};
use rustix::io::Errno;

use super::file_system::FileSystemKind;
use super::{Folder, Tree, if_found, locked, process, raw};

/// Up to this many files, flushing one by one beats flushing a whole file system with others' data
/// in it.
const FEW: usize = 8;

/// How many files are kept open until their flush.
static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);

/// Registers writes, and flushes them in groups.
#[derive(Default)]
pub(crate) struct Flusher {
    /// Weak, so that an idle daemon holds nothing open that would keep a disk from unmounting.
    mounts: Mutex<Vec<Weak<Mount>>>,
}

/// A descriptor that hears of every write error on one mounted file system.
struct Mount {
    id: u64,
    kind: FileSystemKind,
    descriptor: OwnedFd,
    /// The error that it reported. Locked during `syncfs`, so that no other caller misses it.
    error: Mutex<Option<Errno>>,
}

/// One registered write that is not yet known to be on disk.
pub(crate) struct Unflushed {
    mount: Arc<Mount>,
    /// Kept where the file's own `fdatasync` is the cheaper proof, or the only one.
    file: Option<OpenFile>,
    /// It was flushed as soon as it was written.
    is_flushed: bool,
}

struct OpenFile(File);

impl Drop for OpenFile {
    fn drop(&mut self) {
        OPEN_FILES.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Flusher {
    /// Registers a write in `folder`. Call it before the first byte is written, and
    /// [`Unflushed::finish_writing`] after the last.
    pub fn register(&self, folder: &Folder) -> io::Result<Unflushed> {
        let id = folder.mount_id()?;
        let find = |mounts: &[Weak<Mount>]| {
            mounts.iter().filter_map(Weak::upgrade).find(|mount| mount.id == id && mount.is_sound())
        };
        let known = find(&locked(&self.mounts));
        let mount = match known {
            Some(mount) => mount,
            None => {
                let (kind, descriptor) = (folder.file_system(), folder.reopen()?);
                let mount = Arc::new(Mount { id, kind, descriptor, error: Mutex::default() });
                let mut mounts = locked(&self.mounts);
                mounts.retain(|mount| mount.strong_count() > 0);
                mounts.push(Arc::downgrade(&mount));
                mount
            }
        };
        Ok(Unflushed { mount, file: None, is_flushed: false })
    }

    /// Registers a file that someone else wrote, and may not have flushed.
    pub fn adopt(&self, folder: &Folder, file: File) -> io::Result<Unflushed> {
        let unflushed = self.register(folder)?;
        raw::take_write_back_error(file.as_fd())?;
        unflushed.finish_writing(file)
    }

    /// Flushes the bytes of a group of writes. Gives each write's own outcome, in order.
    pub fn flush_files(group: &[&Unflushed]) -> Vec<io::Result<()>> {
        let mut synced = Vec::<&Arc<Mount>>::new();
        let is_few = group.len() <= FEW;
        for write in group.iter().filter(|write| !write.is_flushed) {
            let is_flushed_alone = is_few && write.file.is_some();
            if !is_flushed_alone && !synced.iter().any(|mount| Arc::ptr_eq(mount, &write.mount)) {
                _ = write.mount.sync();
                synced.push(&write.mount);
            }
        }
        let outcome = |write: &&Unflushed| {
            let is_covered = write.mount.kind == FileSystemKind::LocalChecked
                && synced.iter().any(|mount| Arc::ptr_eq(mount, &write.mount));
            match &write.file {
                Some(OpenFile(file)) if !is_covered => file.sync_data()?,
                _ => {}
            }
            write.mount.check()
        };
        group.iter().map(outcome).collect()
    }

    /// Flushes the names in these folders, and in the folders above them, which may be new. Each
    /// folder comes with a write that was registered in it.
    pub fn flush_folders<'a>(
        tree: &Tree,
        folders: impl IntoIterator<Item = (&'a Path, &'a Unflushed)>,
    ) -> io::Result<()> {
        let (mut written, mut mounts) = (BTreeSet::new(), Vec::<&Arc<Mount>>::new());
        for (path, write) in folders {
            written.insert((path.as_os_str(), write.mount.id));
            if !mounts.iter().any(|mount| Arc::ptr_eq(mount, &write.mount)) {
                mounts.push(&write.mount);
            }
        }
        // A consumer may have taken a whole folder already.
        let open = |path: &Path| if_found(tree.folder(path));
        for &(path, id) in &written {
            if open(path.as_ref())?.is_some_and(|folder| folder.mount_id().ok() != Some(id)) {
                return Err(io::Error::other("the folder was mounted anew during the write"));
            }
        }
        let paths: BTreeSet<_> =
            written.iter().flat_map(|&(path, _)| Path::new(path).ancestors()).collect();
        if paths.len() > FEW
            && mounts.iter().all(|mount| mount.kind == FileSystemKind::LocalChecked)
        {
            return mounts.iter().try_for_each(|mount| mount.sync());
        }
        paths.into_iter().try_for_each(|path| open(path)?.map_or(Ok(()), |folder| folder.flush()))
    }

    /// Flushes the folders that entries have been moved between or removed from. One that has gone
    /// is passed over.
    pub fn flush_moves(tree: &Tree, paths: &BTreeSet<PathBuf>) -> io::Result<()> {
        let mut synced = Vec::new();
        for path in paths {
            let folder = match tree.folder(path) {
                // A folder that has gone, or has been replaced by a file or a link, needs no flush.
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => continue,
                opened => opened?,
            };
            let is_quicker =
                paths.len() > FEW && folder.file_system() == FileSystemKind::LocalChecked;
            if !is_quicker && !folder.may_keep_both_names() {
                folder.flush()?;
            } else if !synced.contains(&folder.mount_id()?) {
                // On btrfs nothing less makes sure that a power cut leaves no file under both its
                // names.
                syncfs(folder.reopen()?)?;
                folder.flush()?;
                synced.push(folder.mount_id()?);
            }
        }
        Ok(())
    }
}

impl Unflushed {
    pub fn mount_id(&self) -> u64 {
        self.mount.id
    }

    /// Adds one more file or folder to this registration. `flush` is called unless the flush of the
    /// whole file system will cover it.
    pub fn include(&self, flush: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if self.mount.kind == FileSystemKind::LocalChecked { Ok(()) } else { flush() }
    }

    /// Ends a registration whose writes all went through `include`, in place of `finish_writing`.
    pub fn finish_including(self) -> Self {
        Self { is_flushed: self.mount.kind != FileSystemKind::LocalChecked, ..self }
    }

    pub fn finish_writing(mut self, file: File) -> io::Result<Self> {
        let most_open = match self.mount.kind {
            FileSystemKind::LocalChecked => FEW.min(process::descriptor_limit() / 16),
            FileSystemKind::LocalUnchecked => process::descriptor_limit() / 4,
            // A share may report a full disk only on close, where Rust drops the error.
            _ => 0,
        };
        let one_more = |open| (open < most_open).then_some(open + 1);
        if OPEN_FILES.try_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok() {
            // A lone job flushes several files in turn, and the disk can write them together.
            if self.mount.kind == FileSystemKind::LocalChecked {
                raw::start_write_back(file.as_fd());
            }
            self.file = Some(OpenFile(file));
        } else if self.mount.kind != FileSystemKind::LocalChecked {
            file.sync_data()?;
            self.is_flushed = true;
        }
        Ok(self)
    }
}

impl Mount {
    fn sync(&self) -> io::Result<()> {
        let mut error = locked(&self.error);
        if error.is_none() {
            // Before Linux 5.17, `syncfs` drops the journal's errors, which `fsync` reports.
            *error =
                syncfs(&self.descriptor).and_then(|()| rustix::fs::fsync(&self.descriptor)).err();
        }
        error.map_or(Ok(()), |error| Err(error.into()))
    }

    fn check(&self) -> io::Result<()> {
        locked(&self.error).map_or(Ok(()), |error| Err(error.into()))
    }

    /// Whether the mount has reported no error. This never waits: a write that joins during a
    /// `syncfs` that then fails is void like the others.
    fn is_sound(&self) -> bool {
        self.error.try_lock().map_or(true, |error| error.is_none())
    }
}

/// Makes the next read come from the disk. After a failed write-back, the page cache holds bytes
/// that the disk lacks. Pages that are still to be written stay, and a flush covers those.
pub(crate) fn drop_cached_pages(file: &File) -> io::Result<()> {
    Ok(fadvise(file, 0, None, Advice::DontNeed)?)
}
