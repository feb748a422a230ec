//! The files and folders that the command line names.

use std::path::{Component, Path, PathBuf};

use super::pairing::existing_folders;
use super::words::{Role, folder_spellings};
use crate::error::Fatal;
use crate::sys::real_path;

pub(crate) struct Operands {
    /// The nearest folder that holds them all, absolute. Inputs are known by their paths below it.
    pub root: PathBuf,
    /// Where their answers are, absolute: a tree of the same shape, or several.
    pub answer_roots: Vec<PathBuf>,
    /// Below the root. None lies in another.
    pub(super) folders: Vec<PathBuf>,
    pub(super) files: Vec<PathBuf>,
}

impl Operands {
    /// There is at least one path. `answers` is the tree that `--answers` names.
    pub fn new(paths: &[PathBuf], answers: Option<&Path>) -> Result<Self, Fatal> {
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for path in paths {
            if path.metadata().map_err(Fatal::at("read", path))?.is_dir() {
                path.read_dir().map_err(Fatal::at("read the folder", path))?;
                folders.push(absolute(path));
            } else {
                let folder = absolute(&Path::new(".").join(path).with_file_name(""));
                files.push(folder.join(path.file_name().unwrap_or_default()));
            }
        }
        folders.sort();
        folders.dedup_by(|later, earlier| later.starts_with(earlier));
        files.sort();
        files.dedup();
        files.retain(|file| !folders.iter().any(|folder| file.starts_with(folder)));

        let holders = folders
            .iter()
            .map(PathBuf::as_path)
            .chain(files.iter().filter_map(|file| file.parent()));
        let root = holders.reduce(|root, holder| {
            root.ancestors().find(|above| holder.starts_with(above)).unwrap_or(root)
        });
        let root = root.unwrap_or(Path::new("/")).to_owned();
        let below_root = |paths: Vec<PathBuf>| {
            paths.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Into::into).collect()
        };
        let answer_roots = match answers {
            Some(answers) if real_path(answers) == real_path(&root) => vec![root.clone()],
            Some(answers) => {
                answers.read_dir().map_err(Fatal::at("read the folder", answers))?;
                vec![absolute(answers)]
            }
            None => [root.clone()].into_iter().chain(siblings(&root)).collect(),
        };
        Ok(Self { answer_roots, folders: below_root(folders), files: below_root(files), root })
    }
}

/// `tests/output` for `tests/input`. The name must be the word alone, since `check-out` beside
/// `check-in` is another problem.
fn siblings(root: &Path) -> Vec<PathBuf> {
    let is_named =
        |word: String| root.file_name().is_some_and(|name| name.eq_ignore_ascii_case(word));
    if !folder_spellings(Role::Input).any(is_named) {
        return Vec::new();
    }
    let names = existing_folders(root, folder_spellings(Role::Answer).map(PathBuf::from));
    names.iter().map(|name| root.with_file_name(name)).collect()
}

/// With its links kept where that is sound: beside `input`, a link, may lie `output`.
fn absolute(folder: &Path) -> PathBuf {
    match std::path::absolute(folder) {
        Ok(path) if !path.components().any(|part| part == Component::ParentDir) => {
            path.iter().collect()
        }
        _ => real_path(folder),
    }
}
