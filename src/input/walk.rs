//! Finding the inputs of a tree, as a stream: memory does not grow with the tree.

use std::io;
use std::path::Path;

use rustix::io::Errno;
use walkdir::WalkDir;

use super::rules::is_hidden;
use super::{InputPath, NotInput, Rules};
use crate::error::{EnvError, Step};
use crate::migrate::is_claim_name;
use crate::sys::{EntryKind, Links, process};

/// The deepest folder that is entered. It lies well past the depth at which inputs fail, so that
/// such inputs get a failure instead of being ignored.
pub(crate) const DEEPEST_FOLDER: usize = 256;

/// What a name in the inbox or a tree stands for.
pub(crate) enum Found {
    Input,
    /// A folder that is one input.
    FolderInput,
    Folder,
    NotInput(NotInput),
    /// A hidden folder with inputs that an earlier release was taking out of the inbox.
    Claims,
}

/// Judges an entry of a folder that the rules admit. `None` if it is of no interest.
pub(crate) fn classify(path: &InputPath, kind: EntryKind, rules: &Rules) -> Option<Found> {
    if is_hidden(path.name()) {
        return is_claim_name(path.name()).then_some(Found::Claims);
    }
    let reason = match kind {
        EntryKind::Folder if rules.takes_folder(path.as_path()) => return Some(Found::FolderInput),
        EntryKind::Folder if !rules.admits_folder(path.as_path()) => return None,
        EntryKind::Folder if path.depth() < DEEPEST_FOLDER => return Some(Found::Folder),
        EntryKind::Folder => NotInput::TooDeep,
        _ if let Some(reason) = rules.excludes_file(path.as_path()) => reason,
        EntryKind::File => return Some(Found::Input),
        EntryKind::Link => NotInput::Link,
        EntryKind::Special => NotInput::Special,
    };
    Some(Found::NotInput(reason))
}

/// Everything of interest below `root`, with paths relative to it.
pub(crate) fn walk<'a>(
    root: &'a Path,
    rules: &'a Rules,
    links: Links,
) -> impl Iterator<Item = (InputPath, Result<Found, EnvError>)> + 'a {
    let mut entries = WalkDir::new(root)
        .follow_links(links == Links::Follow)
        .max_open(process::descriptor_limit() / 16)
        .min_depth(1)
        .into_iter();
    std::iter::from_fn(move || {
        loop {
            let found = match entries.next()? {
                Err(error) => explain(error, root, rules),
                Ok(entry) => {
                    let path = InputPath::new(entry.relative_path());
                    let kind = match entry.file_type() {
                        kind if kind.is_file() => EntryKind::File,
                        kind if kind.is_dir() => EntryKind::Folder,
                        kind if kind.is_symlink() => EntryKind::Link,
                        _ => EntryKind::Special,
                    };
                    let found = classify(&path, kind, rules);
                    if kind == EntryKind::Folder && !matches!(found, Some(Found::Folder)) {
                        entries.skip_current_dir();
                    }
                    found.map(|found| (path, Ok(found)))
                }
            };
            if found.is_some() {
                return found;
            }
        }
    })
}

/// Classifies an error of the walk. Returns `None` if the entry has vanished or the rules exclude
/// it.
fn explain(
    error: walkdir::Error,
    root: &Path,
    rules: &Rules,
) -> Option<(InputPath, Result<Found, EnvError>)> {
    let full_path = error.path().unwrap_or(root).to_owned();
    let relative = full_path.strip_prefix(root).unwrap_or(Path::new(""));
    if !rules.reaches(relative) || !rules.admits_folder(relative) {
        return None;
    }
    let is_below_root = !relative.as_os_str().is_empty();
    let reason = match error.into_io_error() {
        None => Ok(NotInput::LinkLoop),
        Some(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) && is_below_root => {
            Ok(NotInput::LinkLoop)
        }
        Some(error) if error.kind() == io::ErrorKind::NotFound && is_below_root => {
            let reason = rules.excludes_file(relative).unwrap_or(NotInput::BrokenLink);
            Ok(full_path.is_symlink().then_some(reason)?)
        }
        Some(error) => Err(Step::List.failed(error)),
    };
    Some((InputPath::new(relative), reason.map(Found::NotInput)))
}
