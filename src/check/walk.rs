//! Listing every folder where a test may be, each once. Unlike the walk of `batch`, it follows
//! links and enters hidden folders.
//!
//! Folders whose paths differ only in input and answer words, or in their root, are listed
//! together, since only they can hold the two halves of a test. So memory grows with the largest
//! folder, and not with the tree.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::DirEntry;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::names::Name;
use super::operands::Operands;
use super::suite::Finding;
use crate::error::Step;
use crate::input::{DEEPEST_FOLDER, InputPath, NotInput, Rules};
use crate::outbox::has_state_folder;
use crate::sys::real_path;

/// How often a folder may be reached through nested symbolic links. Folders that link to each other
/// have more paths than any run could walk.
const MOST_VISITS: usize = 128;

/// A folder of inputs, of answers, or of both.
#[derive(Clone, Default)]
pub(super) struct TestFolder {
    /// Relative to the root of its tree.
    pub path: PathBuf,
    pub full_path: PathBuf,
    pub holds_inputs: bool,
    pub holds_answers: bool,
    /// It, or a folder above it, has a hidden or a temporary name.
    pub is_hidden: bool,
    /// `batch` or the daemon made it, or a folder above it.
    pub holds_results: bool,
    links_on_path: usize,
}

/// The files of some folders that belong together. A file is known by its index.
#[derive(Default)]
pub(super) struct Listing {
    pub folders: Vec<TestFolder>,
    /// Sorted by folder and then by name.
    pub files: Vec<ListedFile>,
    /// The command line names one of the folders, or a folder above one.
    pub is_covered: bool,
    /// All names in one buffer, since a folder may hold millions of files.
    names: Vec<u8>,
}

pub(super) struct ListedFile {
    pub folder: u32,
    /// Why it cannot be read, if it is a special file or a broken link.
    pub unusable: Option<NotInput>,
    name_start: usize,
    name_length: u16,
}

impl ListedFile {
    fn key<'a>(&self, names: &'a [u8]) -> (u32, &'a [u8]) {
        (self.folder, &names[self.name_start..][..self.name_length.into()])
    }
}

impl Listing {
    pub fn name(&self, file: usize) -> &[u8] {
        self.files[file].key(&self.names).1
    }

    pub fn folder_of(&self, file: usize) -> &TestFolder {
        &self.folders[self.files[file].folder as usize]
    }

    pub fn path(&self, file: usize) -> InputPath {
        InputPath::new(self.folder_of(file).path.join(OsStr::from_bytes(self.name(file))))
    }

    pub fn full_path(&self, file: usize) -> PathBuf {
        self.folder_of(file).full_path.join(OsStr::from_bytes(self.name(file)))
    }

    pub fn find(&self, folder: u32, name: &[u8]) -> Option<usize> {
        self.files.binary_search_by_key(&(folder, name), |file| file.key(&self.names)).ok()
    }
}

pub(super) struct Walk<'a> {
    operands: &'a Operands,
    rules: &'a Rules,
    /// Listings whose files are still to be read.
    waiting: Vec<Listing>,
    /// How often each folder has been reached through nested links, by its real path.
    visits: BTreeMap<PathBuf, usize>,
    /// The folders that were not listed, and why.
    pub findings: Vec<(InputPath, Finding)>,
}

impl<'a> Walk<'a> {
    pub fn new(operands: &'a Operands, rules: &'a Rules) -> Self {
        let Operands { root, answer_roots, .. } = operands;
        let roots = [root].into_iter().chain(answer_roots.iter().filter(|other| *other != root));
        let folders = roots.map(|path| TestFolder {
            full_path: path.clone(),
            holds_inputs: path == root,
            holds_answers: answer_roots.contains(path),
            ..TestFolder::default()
        });
        let waiting = vec![Listing { folders: folders.collect(), ..Listing::default() }];
        Self { operands, rules, waiting, visits: BTreeMap::new(), findings: Vec::new() }
    }

    pub fn next_listing(&mut self) -> Option<Listing> {
        let mut listing = self.waiting.pop()?;
        listing.is_covered |= listing.folders.iter().any(|it| self.operands.covers(&it.path));
        let mut subfolders = BTreeMap::new();
        for index in 0..listing.folders.len() {
            if let Err(error) = self.list(&mut listing, index, &mut subfolders) {
                let why = Step::List.failed(error).to_string();
                self.note_unreachable(&listing.folders[index].path, why);
            }
        }
        let Listing { files, names, is_covered, .. } = &mut listing;
        files.sort_unstable_by_key(|file| file.key(names));
        for folders in subfolders.into_values().rev() {
            self.enter(folders, *is_covered);
        }
        Some(listing)
    }

    fn list(
        &mut self,
        listing: &mut Listing,
        index: usize,
        subfolders: &mut BTreeMap<Vec<u8>, Vec<TestFolder>>,
    ) -> io::Result<()> {
        let folder = &mut listing.folders[index];
        folder.holds_results |= has_state_folder(&folder.full_path);
        for entry in folder.full_path.read_dir()? {
            let entry = entry?;
            let name = entry.file_name();
            match follow(&entry) {
                Ok(Target::Folder { is_link }) => {
                    if let Some(subfolder) = self.subfolder(folder, &name, is_link) {
                        let (_, key) = Name::new(name.as_bytes()).folder_key();
                        subfolders.entry(key).or_default().push(subfolder);
                    }
                }
                Ok(Target::File(_)) if self.rules.is_own_anywhere(&entry.path()) => {}
                Ok(Target::File(unusable)) => {
                    let (name_start, name_length) = (listing.names.len(), name.len() as u16);
                    let folder = index as u32;
                    listing.files.push(ListedFile { folder, unusable, name_start, name_length });
                    listing.names.extend(name.as_bytes());
                }
                Err(error) => {
                    let path = folder.path.join(&name);
                    if listing.is_covered || self.operands.lie_in(&path) {
                        self.note_unreachable(&path, Step::Read.failed(error).to_string());
                    }
                }
            }
        }
        Ok(())
    }

    /// `None` for a folder that holds only copies or dropsolve's own files, or that the walk
    /// reaches by another path.
    fn subfolder(&self, parent: &TestFolder, name: &OsStr, is_link: bool) -> Option<TestFolder> {
        let (path, full_path) = (parent.path.join(name), parent.full_path.join(name));
        let is_named = self.operands.lie_in(&path);
        let is_foreign = match parent.holds_inputs {
            true => self.rules.is_own(&path),
            false => full_path == self.operands.root,
        };
        let is_passed =
            is_foreign || Rules::is_system_folder(name) || is_link && leads_up(&full_path);
        (is_named || !is_passed).then(|| TestFolder {
            is_hidden: !is_named && (parent.is_hidden || Rules::is_out_of_sight(name)),
            links_on_path: parent.links_on_path + usize::from(is_link),
            path,
            full_path,
            ..*parent
        })
    }

    /// Queues these folders as one listing. An ignored folder is included if another is not
    /// ignored, since it may hold that folder's answers.
    fn enter(&mut self, mut folders: Vec<TestFolder>, is_covered: bool) {
        if !is_covered && !folders.iter().any(|folder| self.operands.lie_in(&folder.path)) {
            return;
        }
        if folders.iter().all(|folder| self.rules.ignores(&folder.path)) {
            let ignored = folders.iter().filter(|folder| folder.holds_inputs);
            self.findings.extend(ignored.map(|it| (InputPath::new(&it.path), Finding::Exempt)));
            return;
        }
        folders.sort_by(|one, other| one.full_path.cmp(&other.full_path));
        folders.retain(|folder| {
            let why = if folder.path.iter().count() > DEEPEST_FOLDER {
                "it lies too deep"
            } else if self.count_visit(folder) > MOST_VISITS {
                "too many links lead to it"
            } else {
                return true;
            };
            self.note_unreachable(&folder.path, format!("the folder may hold tests, but {why}"));
            false
        });
        self.waiting.push(Listing { folders, is_covered, ..Listing::default() });
    }

    fn count_visit(&mut self, folder: &TestFolder) -> usize {
        if folder.links_on_path < 2 {
            return 0;
        }
        let count = self.visits.entry(real_path(&folder.full_path)).or_default();
        *count += 1;
        *count
    }

    fn note_unreachable(&mut self, path: &Path, why: String) {
        if !self.rules.ignores(path) {
            self.findings.push((InputPath::new(path), Finding::Unreachable(why)));
        }
    }
}

/// What an entry is, or leads to.
enum Target {
    Folder { is_link: bool },
    File(Option<NotInput>),
}

fn follow(entry: &DirEntry) -> io::Result<Target> {
    let mut kind = entry.file_type()?;
    let is_link = kind.is_symlink();
    if is_link {
        kind = match entry.path().metadata() {
            Ok(target) => target.file_type(),
            Err(error) => {
                return match Errno::from_io_error(&error) {
                    Some(Errno::LOOP) => Ok(Target::File(Some(NotInput::LinkLoop))),
                    Some(Errno::NOENT | Errno::NOTDIR) => {
                        Ok(Target::File(Some(NotInput::BrokenLink)))
                    }
                    _ => Err(error),
                };
            }
        };
    }
    Ok(match kind.is_dir() {
        true => Target::Folder { is_link },
        false => Target::File((!kind.is_file()).then_some(NotInput::Special)),
    })
}

/// Whether the link leads to one of its own ancestors. Following it would repeat the same tests
/// and, above the root, find those of other problems.
fn leads_up(link: &Path) -> bool {
    let target = real_path(link);
    link.ancestors().skip(1).any(|folder| real_path(folder).starts_with(&target))
}
