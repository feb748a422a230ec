//! Which files on disk are the answers of which input.
//!
//! Paths are below the root of the inputs, or below one of the roots of answers, which have the
//! same shape.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::names::{
    Form, Name, answer_names, input_names, is_description, is_named_as_input, may_be_from_batch,
    may_name_both,
};
use super::words::{Role, Spellings, folder_spellings, words};
use crate::cancel::Cancel;
use crate::engine::Digest;
use crate::input::{InputPath, Rules};
use crate::outbox::STATE_FOLDER;
use crate::sys::{EntryKind, Stat, locked};

const MOST_REMEMBERED_FOLDERS: usize = 1024;

pub(super) struct Pairing {
    /// Absolute, like the roots of answers.
    pub root: PathBuf,
    /// The root and its sibling, or else the tree that `--answers` names.
    pub answer_roots: Vec<PathBuf>,
    pub rules: Rules,
    pub spellings: Spellings,
    siblings: Mutex<BTreeMap<(PathBuf, Role), Vec<PathBuf>>>,
}

/// What a file is to the inputs.
#[derive(PartialEq, Eq)]
pub(super) enum Relation {
    Answer,
    /// An input has a name that fits, but other answers.
    PassedOver,
    NoInput,
}

impl Pairing {
    pub fn new(root: PathBuf, answer_roots: Vec<PathBuf>, rules: Rules) -> Self {
        let (spellings, siblings) = Default::default();
        Self { root, answer_roots, rules, spellings, siblings }
    }

    pub fn has_answers_among_inputs(&self) -> bool {
        self.answer_roots.contains(&self.root)
    }

    /// Every expected answer of this input, as absolute paths.
    pub fn answers_of(&self, input: &InputPath) -> io::Result<Vec<PathBuf>> {
        let (name, own_path) = (input.name().as_bytes(), self.root.join(input.as_path()));
        let mut names = answer_names(name, &self.spellings);
        let mut found: Vec<(PathBuf, Stat)> = Vec::new();
        names.push(Name { bytes: name.into(), form: Form::Other });
        for (index, folder) in self.answer_folders(input.folder()).into_iter().enumerate() {
            for Name { bytes, form } in &names {
                let path = folder.join(OsStr::from_bytes(bytes));
                if bytes == name && (path == own_path || !may_name_both(name)) {
                    continue;
                }
                let Some(stat) = file_at(&path)? else { continue };
                // Where the file system ignores case, several spellings name one file.
                if !found.iter().any(|(_, other)| other.is_same_file(&stat))
                    && !self.is_never_an_answer(&path)
                    && (index == 0 && form.is_certain()
                        || !self.is_of_other_test(&path, &own_path)?)
                {
                    found.push((path, stat));
                }
            }
        }
        Ok(self.without_spares(found.into_iter().map(|(path, _)| path).collect(), &own_path))
    }

    /// For a file below `answer_root`.
    pub fn relation(&self, answer_root: &Path, file: &InputPath) -> io::Result<Relation> {
        let (path, mut relation) = (answer_root.join(file.as_path()), Relation::NoInput);
        for (input, is_certain) in self.possible_inputs(answer_root, file) {
            if file_at(&self.root.join(input.as_path()))?.is_none() {
                continue;
            } else if is_certain || self.answers_of(&input)?.contains(&path) {
                return Ok(Relation::Answer);
            }
            relation = Relation::PassedOver;
        }
        Ok(relation)
    }

    /// The paths that its input could have, each with whether that would settle the matter.
    pub fn possible_inputs(&self, answer_root: &Path, file: &InputPath) -> Vec<(InputPath, bool)> {
        let name = file.name().as_bytes();
        let names = input_names(name, &self.spellings);
        let mut inputs = Vec::new();
        let siblings = self.sibling_folders(&self.root, file.folder(), Role::Answer);
        for folder in [file.folder()].into_iter().chain(siblings.iter().map(PathBuf::as_path)) {
            let is_own = folder == file.folder();
            let path = |name| InputPath::new(folder.join(OsStr::from_bytes(name)));
            inputs.extend(
                names.iter().map(|name| (path(&name.bytes), is_own && name.form.is_certain())),
            );
            if !(is_own && answer_root == self.root) && may_name_both(name) {
                inputs.push((path(name), false));
            }
        }
        inputs
    }

    /// Where the answers of this folder's inputs may lie. The first is the folder's own place.
    pub fn answer_folders(&self, folder: &Path) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for root in &self.answer_roots {
            folders.push(root.join(folder));
            let siblings = self.sibling_folders(root, folder, Role::Input);
            folders.extend(siblings.iter().map(|sibling| root.join(sibling)));
        }
        folders
    }

    /// `output/a` for `input/a`: the word of the nearest folder that has such a sibling is turned
    /// from `role` into the other.
    pub fn sibling_folders(&self, root: &Path, folder: &Path, role: Role) -> Vec<PathBuf> {
        for step in folder.ancestors() {
            let Some(name) = step.file_name().map(OsStr::as_bytes) else { continue };
            let Some(word) = words(name).into_iter().rfind(|word| word.role == role) else {
                continue;
            };
            let mut known = locked(&self.siblings);
            if known.len() == MOST_REMEMBERED_FOLDERS {
                known.clear();
            }
            let names = known.entry((root.join(step), role)).or_insert_with_key(|(path, _)| {
                let other = if role == Role::Input { Role::Answer } else { Role::Input };
                let (start, end) = (&name[..word.range.start], &name[word.range.end..]);
                let names = folder_spellings(other).map(|new| {
                    PathBuf::from(OsStr::from_bytes(&[start, new.as_bytes(), end].concat()))
                });
                existing_folders(path, names)
            });
            let below = folder.iter().skip(step.iter().count());
            let sibling = |name| {
                let mut sibling = step.with_file_name(name);
                sibling.extend(below.clone());
                sibling
            };
            if !names.is_empty() {
                return names.iter().map(sibling).collect();
            }
        }
        Vec::new()
    }

    /// Whether a walk of `root` enters this folder of it.
    pub fn enters(&self, root: &Path, folder: &Path) -> bool {
        let is_foreign = match root == self.root {
            true => self.rules.is_own(folder),
            false => root.join(folder) == self.root,
        };
        !is_foreign && !self.rules.ignores(folder)
    }

    /// Whether it lies in a folder of dropsolve's results, apart from the inputs.
    pub fn is_among_results(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|step| !self.root.starts_with(step));
        folders.any(|folder| folder.join(STATE_FOLDER).is_dir())
    }

    pub fn is_never_an_answer(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        Rules::is_litter(name)
            || self.rules.is_own_anywhere(path)
            || name == "a.out" && is_compiled(path)
    }

    /// `big_output.ans` would be an answer of `big_input.in`, but for `big_output.in`.
    fn is_of_other_test(&self, answer: &Path, input: &Path) -> io::Result<bool> {
        let name = answer.file_name().unwrap_or_default().as_bytes();
        if answer.parent() == input.parent() && is_named_as_input(name) {
            return Ok(true);
        }
        let mut partners = Vec::new();
        for Name { bytes, form } in input_names(name, &self.spellings) {
            let beside = [answer, input].map(|path| path.with_file_name(OsStr::from_bytes(&bytes)));
            partners.extend(beside.into_iter().filter(|_| form.is_certain()));
        }
        let is_described = answer.parent() == input.parent() && is_description(name);
        let answers = answer_names(name, &self.spellings)
            .into_iter()
            .filter(|own| own.form.is_certain() && (is_described || !may_be_from_batch(own)));
        partners.extend(answers.map(|name| answer.with_file_name(OsStr::from_bytes(&name.bytes))));

        let input = file_at(input)?;
        for partner in partners {
            let is_other = |file: Stat| input.is_none_or(|input| !input.is_same_file(&file));
            if file_at(&partner)?.is_some_and(is_other) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An ignored answer, or a copy of the input, counts only where there is no better one.
    fn without_spares(&self, answers: Vec<PathBuf>, input: &Path) -> Vec<PathBuf> {
        let is_ignored = |answer: &Path| {
            let mut below_roots =
                self.answer_roots.iter().flat_map(|root| answer.strip_prefix(root));
            below_roots.any(|path| self.rules.ignores(path))
        };
        let is_copy = |answer: &Path| {
            let size = |path| Stat::at(path).ok().map(|stat| stat.size());
            let digest = |path| Digest::of(open_regular(path)?, &Cancel::default());
            answer.file_name() == input.file_name()
                && size(answer) == size(input)
                && matches!([answer, input].map(digest), [Ok(one), Ok(other)] if one == other)
        };
        let gives_way = |answer: &Path, other: &Path| {
            // What `batch` may have written hides no answer that a user keeps.
            let is_batchs = other.file_name() == input.with_added_extension("out").file_name();
            is_ignored(answer) && !is_ignored(other) && !is_batchs
                || other.parent() == answer.parent() && is_copy(answer)
        };
        let stays = |answer: &&PathBuf| {
            !answers.iter().any(|other| other != *answer && gives_way(answer, other))
        };
        let kept: Vec<_> = answers.iter().filter(stays).cloned().collect();
        if kept.is_empty() { answers } else { kept }
    }
}

/// Those of the `names` that are folders beside `path`, each folder once.
pub(super) fn existing_folders(path: &Path, names: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found: Vec<(PathBuf, Stat)> = Vec::new();
    for name in names {
        if let Ok(stat) = Stat::at(&path.with_file_name(&name))
            && stat.is_folder()
            && !found.iter().any(|(_, other)| other.is_same_file(&stat))
        {
            found.push((name, stat));
        }
    }
    found.into_iter().map(|(name, _)| name).collect()
}

/// Anything but a folder. A link to nothing counts, so that its test cannot go unnoticed.
fn file_at(path: &Path) -> io::Result<Option<Stat>> {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    let stat = match Stat::of_entry(path) {
        Ok(link) if link.kind() == EntryKind::Link => Stat::at(path).unwrap_or(link),
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | InvalidFilename | InvalidInput
            ) =>
        {
            return Ok(None);
        }
        stat => stat?,
    };
    Ok(Some(stat).filter(|stat| !stat.is_folder()))
}

/// Never blocks, even on a FIFO.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, open};
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(open(path, flags, Mode::empty())?);
    match Stat::of(&file)?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

fn is_compiled(path: &Path) -> bool {
    let mut start = [0; 4];
    open_regular(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x7fELF"
}
