//! The files and folders that the command line names.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};

use super::names::Name;
use super::words::Role;
use crate::error::Fatal;
use crate::sys::real_path;

pub(crate) struct Operands {
    /// The nearest folder that holds them all, absolute. Inputs are known by their paths below it.
    pub root: PathBuf,
    /// Where their answers are, absolute: a tree of the same shape, or several.
    pub answer_roots: Vec<PathBuf>,
    /// `--answers` was given, so what `batch` wrote counts as expected.
    pub(super) trusts_results: bool,
    /// The operands' paths, relative to the root.
    named: BTreeSet<PathBuf>,
}

impl Operands {
    /// `paths` must not be empty. `answers` is the tree that `--answers` names.
    pub fn new(paths: &[PathBuf], answers: Option<&Path>) -> Result<Self, Fatal> {
        let (mut named, mut root) = (Vec::new(), None::<PathBuf>);
        for path in paths {
            let folder = if path.metadata().map_err(Fatal::at("read", path))?.is_dir() {
                path.read_dir().map_err(Fatal::at("read the folder", path))?;
                named.push(absolute(path));
                absolute(path)
            } else {
                let folder = absolute(&Path::new(".").join(path).with_file_name(""));
                named.push(folder.join(path.file_name().unwrap_or_default()));
                folder
            };
            let root = root.get_or_insert_with(|| folder.clone());
            while !folder.starts_with(&root) && root.pop() {}
        }
        let root = root.unwrap_or_default();
        let answer_roots = match answers {
            Some(answers) if real_path(answers) == real_path(&root) => vec![root.clone()],
            Some(answers) => {
                answers.read_dir().map_err(Fatal::at("read the folder", answers))?;
                vec![absolute(answers)]
            }
            None => [root.clone()].into_iter().chain(siblings(&root)).collect(),
        };
        let named = named.iter().flat_map(|path| path.strip_prefix(&root)).map(Into::into);
        Ok(Self { answer_roots, trusts_results: answers.is_some(), named: named.collect(), root })
    }

    pub(super) fn names(&self, path: &Path) -> bool {
        self.named.contains(path)
    }

    /// Whether the path is an operand or lies below one.
    pub(super) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.names(path))
    }

    /// Whether the folder is an operand or contains one.
    pub(super) fn lie_in(&self, folder: &Path) -> bool {
        let mut later = self.named.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        later.next().is_some_and(|path| path.starts_with(folder))
    }
}

/// The answer folders beside an input folder: `tests/output` for `tests/input`. Each name must be
/// the word alone, since `check-out` beside `check-in` is another problem.
fn siblings(root: &Path) -> Vec<PathBuf> {
    let is_word = |path: &Path, role| {
        Name::new(path.file_name().map_or(&[], OsStr::as_encoded_bytes)).is_word(role)
    };
    let parent = root.parent().filter(|_| is_word(root, Role::Input));
    let entries = parent.into_iter().flat_map(Path::read_dir).flatten().flatten();
    let mut siblings: Vec<_> = entries.map(|entry| entry.path()).collect();
    siblings.retain(|path| is_word(path, Role::Answer) && path.is_dir());
    siblings.sort();
    siblings
}

/// An absolute path that keeps symbolic links, since `output` may lie beside a link named `input`.
/// A path with `..` has to be resolved.
fn absolute(folder: &Path) -> PathBuf {
    match std::path::absolute(folder) {
        Ok(path) if !path.components().any(|part| part == Component::ParentDir) => {
            path.iter().collect()
        }
        _ => real_path(folder),
    }
}
