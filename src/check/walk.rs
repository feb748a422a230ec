//! Listing every place where a test may be. Unlike the walk of `batch`, it follows links and enters
//! hidden folders, and says of each file how it got there.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use walkdir::WalkDir;

use crate::input::{DEEPEST_FOLDER, InputPath, NotInput, Rules};
use crate::sys::{process, real_path};

/// How often one folder is entered by a link that itself lies behind a link. Folders that link to
/// each other have more paths than any run could walk.
const MOST_VISITS: usize = 128;

/// The least ordinary step on the way to a file, its own name included.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    /// The command line names this very file.
    Named,
    Plain,
    Link,
    /// A hidden or a temporary name.
    Hidden,
}

impl Way {
    fn of(path: &InputPath, is_link: bool) -> Self {
        match is_link {
            _ if Rules::is_out_of_sight(path.name()) => Self::Hidden,
            true => Self::Link,
            false => Self::Plain,
        }
    }
}

pub(super) enum Entry {
    File(Way),
    /// A special file, or a link that leads to no file.
    Unusable(Way, NotInput),
    /// A folder that the caller chose not to enter.
    NotEntered,
    /// A folder that is entered, or a system's, which is not.
    Folder,
    /// A folder that may hold tests, and why it is not entered.
    OutOfReach(&'static str),
    Unreadable(io::Error),
}

/// Everything at `start` and up to `depth` below it, with paths relative to `root`.
pub(super) fn walk<'a>(
    root: &'a Path,
    start: PathBuf,
    depth: usize,
    enters: impl Fn(&Path) -> bool + 'a,
) -> impl Iterator<Item = (InputPath, Entry)> + 'a {
    let mut entries = WalkDir::new(root.iter().chain(&start).collect::<PathBuf>())
        .follow_links(true)
        .max_depth(depth)
        .max_open(process::descriptor_limit() / 16)
        .into_iter();
    // For each open folder, the way to it and the number of links on that.
    let mut trail: Vec<(Way, usize)> = Vec::new();
    let mut visits = Visits::default();
    std::iter::from_fn(move || {
        loop {
            let entry = entries.next()?;
            let (full_path, depth, is_link) = match &entry {
                Ok(entry) => (entry.path(), entry.depth(), entry.path_is_symlink()),
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    (path, error.depth(), path.is_symlink())
                }
            };
            let path = InputPath::new(full_path.strip_prefix(root).unwrap_or(&start));
            trail.truncate(depth);
            let (way, link_count) = match trail.last() {
                None => (Way::Named, 0),
                Some(&(way, count)) => {
                    (way.max(Way::of(&path, is_link)), count + usize::from(is_link))
                }
            };

            let found = match entry {
                Ok(entry) if entry.file_type().is_file() => Some(Entry::File(way)),
                Ok(entry) if entry.file_type().is_dir() => {
                    let refusal = match depth {
                        0 => None,
                        _ if Rules::is_system_folder(path.name()) => Some(Entry::Folder),
                        _ if !enters(path.as_path()) => Some(Entry::NotEntered),
                        _ if is_link && leads_up(entry.path(), root) => {
                            Some(Entry::Unusable(way, NotInput::LinkLoop))
                        }
                        _ if depth > DEEPEST_FOLDER => Some(Entry::OutOfReach("it lies too deep")),
                        _ if is_link
                            && link_count > 1
                            && visits.count(entry.path()) > MOST_VISITS =>
                        {
                            Some(Entry::OutOfReach("too many links lead to it"))
                        }
                        _ => None,
                    };
                    match refusal {
                        Some(_) => entries.skip_current_dir(),
                        None => trail.push((way, link_count)),
                    }
                    refusal.or(Some(Entry::Folder))
                }
                Ok(_) => Some(Entry::Unusable(way, NotInput::Special)),
                Err(error) => explain(error, way, is_link).filter(|found| {
                    let is_wanted =
                        || !Rules::is_system_folder(path.name()) && enters(path.as_path());
                    depth == 0 || !matches!(found, Entry::Unreadable(_)) || is_wanted()
                }),
            };
            if let Some(found) = found {
                return Some((path, found));
            }
        }
    })
}

/// Above the root lie other problems' tests, and then the root again.
fn leads_up(link: &Path, root: &Path) -> bool {
    link.canonicalize().is_ok_and(|target| real_path(root).starts_with(target))
}

/// By the folder's real path.
#[derive(Default)]
struct Visits(BTreeMap<PathBuf, usize>);

impl Visits {
    /// Adds one, and tells how many that makes.
    fn count(&mut self, link: &Path) -> usize {
        let count = self.0.entry(real_path(link)).or_default();
        *count += 1;
        *count
    }
}

/// `None` for an entry that has gone.
fn explain(error: walkdir::Error, way: Way, is_link: bool) -> Option<Entry> {
    let Some(error) = error.into_io_error() else {
        return Some(Entry::Unusable(way, NotInput::LinkLoop));
    };
    match Errno::from_io_error(&error) {
        Some(Errno::LOOP) => Some(Entry::Unusable(way, NotInput::LinkLoop)),
        Some(Errno::NOENT | Errno::NOTDIR) => {
            is_link.then_some(Entry::Unusable(way, NotInput::BrokenLink))
        }
        _ => Some(Entry::Unreadable(error)),
    }
}
