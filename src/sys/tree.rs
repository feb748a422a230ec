//! A root folder and the way down to the folders below it.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Folder, Links, Stat, if_found, make_last_part};

/// Enough for the workers and the committer, which lags behind them.
const REMEMBERED_FOLDERS: usize = 64;

type Recent = VecDeque<(PathBuf, Arc<Folder>)>;

#[derive(Clone)]
pub(crate) struct Tree {
    root: PathBuf,
    links: Links,
    device: Option<i128>,
    recent: Option<Arc<Mutex<Recent>>>,
}

impl Tree {
    /// A tree that finds its root anew each time, as folders may be replaced under a daemon.
    pub fn new(root: &Path, links: Links) -> Self {
        Self { root: root.to_owned(), links, device: None, recent: None }
    }

    /// Keeps the latest folders open. For one pass over a tree.
    pub fn remembering(self) -> Self {
        Self { recent: Some(Arc::default()), ..self }
    }

    /// From now on refuses a root on another device: its share was unmounted.
    pub fn pinned_to_device(self) -> io::Result<Self> {
        let device = Folder::open(&self.root, self.links)?.device()?;
        Ok(Self { device: Some(device), ..self })
    }

    /// Notes that the root holds nothing from an earlier run.
    pub fn note_empty(&self) -> io::Result<()> {
        self.remember(Path::new(""), self.open_root(false)?.known_empty());
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Opens a folder below the root, one part at a time.
    pub fn folder(&self, relative: &Path) -> io::Result<Arc<Folder>> {
        self.descend(relative, false)
    }

    /// Like `folder`, but makes what is missing.
    pub fn make_folder(&self, relative: &Path) -> io::Result<Arc<Folder>> {
        self.descend(relative, true)
    }

    pub fn stat(&self, relative: &Path) -> io::Result<Option<Stat>> {
        let (Some(folder), Some(name)) = (relative.parent(), relative.file_name()) else {
            return Ok(None);
        };
        if_found(self.folder(folder))?.map_or(Ok(None), |folder| folder.stat(name))
    }

    fn descend(&self, relative: &Path, make: bool) -> io::Result<Arc<Folder>> {
        if let Some(folder) = self.recall(relative) {
            return Ok(folder);
        }
        let mut folder = self.open_root(make)?;
        for name in relative {
            folder = if make { folder.make_child(name)? } else { folder.child(name)? };
        }
        Ok(self.remember(relative, folder))
    }

    fn open_root(&self, make: bool) -> io::Result<Folder> {
        let root = match Folder::open(&self.root, self.links) {
            Err(error) if make && error.kind() == io::ErrorKind::NotFound => {
                let parent = self.root.parent().unwrap_or(&self.root);
                self.check_device(&Folder::open(parent, self.links)?)?;
                make_last_part(&self.root)?;
                Folder::open(&self.root, self.links)?
            }
            opened => opened?,
        };
        self.check_device(&root)?;
        Ok(root)
    }

    fn check_device(&self, folder: &Folder) -> io::Result<()> {
        match self.device {
            Some(device) if device != folder.device()? => Err(io::Error::new(
                io::ErrorKind::StaleNetworkFileHandle,
                "the folder is on another device than at the start",
            )),
            _ => Ok(()),
        }
    }

    fn recall(&self, relative: &Path) -> Option<Arc<Folder>> {
        let recent = self.recent.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, folder) =
            recent.iter().find(|(path, _)| path.as_os_str() == relative.as_os_str())?;
        Some(Arc::clone(folder))
    }

    fn remember(&self, relative: &Path, folder: Folder) -> Arc<Folder> {
        let folder = Arc::new(folder);
        if let Some(recent) = &self.recent {
            let mut recent = recent.lock().unwrap_or_else(PoisonError::into_inner);
            recent.truncate(REMEMBERED_FOLDERS - 1);
            recent.push_front((relative.to_owned(), Arc::clone(&folder)));
        }
        folder
    }
}
