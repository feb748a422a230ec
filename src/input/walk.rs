//! Finding the inputs of a tree, as a stream: memory does not grow with the tree.

use std::io;
use std::path::Path;

use rustix::io::Errno;
use walkdir::WalkDir;

use super::rules::is_hidden;
use super::{InputPath, NotInput, Rules, claim};
use crate::error::{EnvError, Step};
use crate::sys::Links;

/// Each level holds a descriptor. Well past the depth at which inputs fail, so those are told why.
const DEEPEST_FOLDER: usize = 256;

pub(crate) enum Found {
    Input,
    NotInput(NotInput),
    /// This input has been claimed for retirement, maybe by a daemon that then crashed.
    Claim,
    Unreadable(EnvError),
}

/// Walks `start`, a folder below `root` that the rules admit. Paths are relative to `root`.
pub(crate) fn walk<'a>(
    root: &'a Path,
    start: &'a Path,
    rules: &'a Rules,
    links: Links,
) -> impl Iterator<Item = (InputPath, Found)> + 'a {
    let is_root = start.as_os_str().is_empty();
    let mut entries = WalkDir::new(if is_root { root.to_owned() } else { root.join(start) })
        .follow_links(links == Links::Follow)
        .follow_root_links(is_root)
        .min_depth(1)
        .into_iter();
    let start_depth = start.iter().count();
    std::iter::from_fn(move || {
        loop {
            let found = match entries.next()? {
                Err(error) => explain(error, root, rules),
                Ok(entry) => {
                    let path = InputPath::new(start.join(entry.relative_path()));
                    if !entry.file_type().is_dir() {
                        classify_file(path, entry.file_type(), rules)
                    } else if !rules.admits_folder(path.as_path()) {
                        entries.skip_current_dir();
                        claim::input_in_box(&path, entry.path()).map(|input| (input, Found::Claim))
                    } else if start_depth + entry.depth() > DEEPEST_FOLDER {
                        entries.skip_current_dir();
                        Some((path, Found::NotInput(NotInput::TooDeep)))
                    } else {
                        None
                    }
                }
            };
            if found.is_some() {
                return found;
            }
        }
    })
}

fn classify_file(
    path: InputPath,
    kind: walkdir::FileType,
    rules: &Rules,
) -> Option<(InputPath, Found)> {
    if is_hidden(path.name()) {
        return claim::input_of(&path).map(|input| (input, Found::Claim));
    }
    let found = match rules.excludes_file(path.as_path()) {
        Some(reason) => Found::NotInput(reason),
        None if kind.is_file() => Found::Input,
        None if kind.is_symlink() => Found::NotInput(NotInput::Link),
        None => Found::NotInput(NotInput::Special),
    };
    Some((path, found))
}

/// `None` for an error that does not matter: the entry has gone, or is not ours to look at.
fn explain(error: walkdir::Error, root: &Path, rules: &Rules) -> Option<(InputPath, Found)> {
    let full_path = error.path().unwrap_or(root).to_owned();
    let relative = full_path.strip_prefix(root).unwrap_or(Path::new(""));
    if !rules.reaches(relative) || !rules.admits_folder(relative) {
        return None;
    }
    let is_below_root = !relative.as_os_str().is_empty();
    let found = match error.into_io_error() {
        None => Found::NotInput(NotInput::LinkLoop),
        Some(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) && is_below_root => {
            Found::NotInput(NotInput::LinkLoop)
        }
        Some(error) if error.kind() == io::ErrorKind::NotFound && is_below_root => {
            let reason = rules.excludes_file(relative).unwrap_or(NotInput::BrokenLink);
            full_path.is_symlink().then_some(Found::NotInput(reason))?
        }
        Some(error) => Found::Unreadable(Step::List.failed(error)),
    };
    Some((InputPath::new(relative), found))
}
