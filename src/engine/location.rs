//! Where an input lies, as `paths` and the names of folders see it.
//!
//! The daemon, `batch`, `check` and `solve` each know a file by another relative path. The rules
//! see its full path instead, so that it gets one answer however it is reached.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Globs;
use crate::sys::without_number;

/// Turns the path by which a command knows an input into its full path. All paths are real ones.
#[derive(Clone, Default)]
pub(crate) struct Locator {
    start: Start,
    /// The archive, the failed folder and the inbox. A file has the same path below each.
    hot_folders: Arc<[PathBuf]>,
    config_folder: PathBuf,
}

#[derive(Clone)]
enum Start {
    /// Inputs' paths start here.
    Tree(Arc<Path>),
    /// Inputs lie right in this folder, whatever way their paths take.
    Folder(Arc<Path>),
}

/// Takes each path as it is given.
impl Default for Start {
    fn default() -> Self {
        Self::Tree(Path::new("").into())
    }
}

impl Locator {
    /// For paths below the inbox. The archive and the failed folder may lie inside it.
    pub fn new(inbox: &Path, archive: &Path, failed: &Path, config_folder: PathBuf) -> Self {
        let hot_folders = [archive, failed, inbox].map(Path::to_owned).into();
        Self { start: Start::Tree(inbox.into()), hot_folders, config_folder }
    }

    pub fn below(&self, tree: &Path) -> Self {
        Self { start: Start::Tree(tree.into()), ..self.clone() }
    }

    pub fn right_in(&self, folder: &Path) -> Self {
        Self { start: Start::Folder(folder.into()), ..self.clone() }
    }

    pub(super) fn full_path(&self, input: &Path) -> PathBuf {
        match &self.start {
            Start::Tree(tree) => tree.join(input),
            Start::Folder(folder) => folder.join(input.file_name().unwrap_or_default()),
        }
    }

    /// Whether the globs match an input. In a hot folder they are anchored at its top. Elsewhere
    /// any folder above the file might be given as the tree, so each is tried as the anchor, but
    /// none above the config's folder if that holds the file.
    pub(super) fn matches(&self, globs: &Globs, input: &Path) -> bool {
        if globs.is_empty() {
            return false;
        }
        let path = self.full_path(input);
        if let Some(top) = self.hot_folders.iter().find(|top| path.starts_with(top)) {
            let below = path.strip_prefix(top).unwrap_or(&path);
            // The second `orders.csv` is archived as `orders.1.csv`.
            let mut delivered = without_number(below.file_name().unwrap_or_default());
            let is_archived = Some(top) != self.hot_folders.last();
            return globs.matches(below)
                || (is_archived && delivered.any(|it| globs.matches(&below.with_file_name(it))));
        }
        let path = path.strip_prefix(&self.config_folder).unwrap_or(&path);
        let mut starts = path.ancestors().skip(1);
        starts.any(|start| path.strip_prefix(start).is_ok_and(|below| globs.matches(below)))
    }
}
