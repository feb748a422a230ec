//! A root folder and the way down to the folders below it.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{
    Access, Folder, Links, MountGuard, Stat, capabilities, if_found, locked, make_last_part,
    process,
};

type OpenFolders = VecDeque<(PathBuf, Arc<Folder>)>;

/// Opens the folders below a root, one part at a time.
#[derive(Clone)]
pub(crate) struct Tree {
    root: PathBuf,
    links: Links,
    overrides_modes: bool,
    guard: Option<Arc<MountGuard>>,
    cache: Option<Arc<Mutex<OpenFolders>>>,
}

impl Tree {
    /// A tree that finds its root anew each time, as folders may be replaced under a daemon.
    pub fn new(root: &Path, links: Links) -> Self {
        Self { root: root.to_owned(), links, overrides_modes: false, guard: None, cache: None }
    }

    /// Keeps the latest folders open. For one pass over a tree.
    pub fn cached(self) -> Self {
        Self { cache: Some(Arc::default()), ..self }
    }

    /// Refuses the folders whose mount has gone.
    pub fn guarded_by(self, guard: Arc<MountGuard>) -> Self {
        Self { guard: Some(guard), ..self }
    }

    /// Lets the daemon override the modes that came with a drop, if the process has the capability.
    /// This is only for its inbox.
    pub fn overriding_modes(self) -> Self {
        Self { overrides_modes: capabilities::can_override(), ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn folder(&self, relative: &Path) -> io::Result<Arc<Folder>> {
        if let Some(folder) = self.recall(relative) {
            return Ok(folder);
        }
        let root = self.open_root();
        let folder = relative.iter().fold(root, |folder, name| folder?.child(name));
        // Check after the open, which may have made an automounter bring the mount back.
        self.check_mounts(relative)?;
        Ok(self.remember(relative, folder?))
    }

    /// Like `folder`, but makes what is missing.
    pub fn make_folder(&self, relative: &Path) -> io::Result<Arc<Folder>> {
        if let Some(folder) = if_found(self.folder(relative))? {
            return Ok(folder);
        }
        self.make_parts(relative, Folder::make_child)
    }

    /// Like `make_folder`, for a result or a copy with this access. Its readers can get to it.
    pub fn make_folder_for(&self, relative: &Path, access: &Access) -> io::Result<Arc<Folder>> {
        match if_found(self.folder(relative))? {
            Some(folder) if relative.as_os_str().is_empty() || access.suits(&folder) => Ok(folder),
            _ => self.make_parts(relative, |parent, name| access.make_child(parent, name)),
        }
    }

    fn make_parts(
        &self,
        relative: &Path,
        make: impl Fn(&Folder, &OsStr) -> io::Result<Folder>,
    ) -> io::Result<Arc<Folder>> {
        make_last_part(&self.root)?;
        let root = self.open_root();
        let folder = relative.iter().fold(root, |folder, name| make(&folder?, name))?;
        self.check_mounts(relative)?;
        Ok(self.remember(relative, folder))
    }

    pub fn stat(&self, relative: &Path) -> io::Result<Option<Stat>> {
        let (Some(folder), Some(name)) = (relative.parent(), relative.file_name()) else {
            return Ok(None);
        };
        if_found(self.folder(folder))?.map_or(Ok(None), |folder| folder.stat(name))
    }

    /// Whether an open folder is still at this path.
    pub fn leads_to(&self, relative: &Path, folder: &Folder) -> bool {
        Stat::at(&self.root.join(relative)).is_ok_and(|found| folder.is(&found))
    }

    fn open_root(&self) -> io::Result<Folder> {
        let root = Folder::open(&self.root, self.links)?;
        if self.overrides_modes { root.overriding_modes() } else { Ok(root) }
    }

    fn check_mounts(&self, relative: &Path) -> io::Result<()> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard.check(relative))
    }

    fn recall(&self, relative: &Path) -> Option<Arc<Folder>> {
        let cache = locked(self.cache.as_ref()?);
        let (_, folder) =
            cache.iter().find(|(path, _)| path.as_os_str() == relative.as_os_str())?;
        Some(Arc::clone(folder))
    }

    fn remember(&self, relative: &Path, folder: Folder) -> Arc<Folder> {
        let folder = Arc::new(folder);
        if let Some(cache) = &self.cache {
            let mut cache = locked(cache);
            cache.retain(|(path, _)| path.as_os_str() != relative.as_os_str());
            // 64 are enough for the workers and the committer, which lags behind them.
            cache.truncate(63.min(process::descriptor_limit() / 32));
            cache.push_front((relative.to_owned(), Arc::clone(&folder)));
        }
        folder
    }
}
