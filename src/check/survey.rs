//! A first walk, which learns how this tree spells its names.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::names::{format_after, has_answer_word};
use super::operands::Operands;
use super::pairing::Pairing;
use super::walk::{Entry, walk};
use super::words::{Role, Spellings};
use crate::cancel::Cancel;
use crate::input::InputPath;

const MOST_EXTENSIONS: usize = 256;

#[derive(Default)]
pub(super) struct Survey {
    spellings: Spellings,
    extensions: Extensions,
}

/// The last extensions in the tree of inputs.
#[derive(Default)]
pub(super) struct Extensions {
    pub of_any_file: BTreeSet<OsString>,
    /// Those that follow an input word, as in `1.in.json`.
    pub formats: BTreeSet<Vec<u8>>,
}

impl Survey {
    /// Completes the pairing, and returns the extensions that inputs have.
    pub fn run(pairing: &mut Pairing, operands: &Operands, cancel: &Cancel) -> Extensions {
        let mut survey = Self::default();
        let parents: BTreeSet<_> = operands.files.iter().filter_map(|file| file.parent()).collect();
        let folders = operands.folders.iter().map(|folder| (folder.as_path(), usize::MAX));
        let places: Vec<_> = folders.chain(parents.into_iter().map(|folder| (folder, 1))).collect();

        for &(folder, depth) in &places {
            for file in files(pairing, &pairing.root, folder, depth, cancel) {
                survey.note_input(&file);
            }
        }
        for &(folder, depth) in &places {
            for (root, folder) in places_of_answers(pairing, operands, folder) {
                for file in files(pairing, root, &folder, depth, cancel) {
                    survey.spellings.learn(file.name().as_bytes());
                }
            }
        }
        pairing.spellings = survey.spellings;
        survey.extensions
    }

    fn note_input(&mut self, file: &InputPath) {
        let (path, name) = (file.as_path(), file.name().as_bytes());
        self.spellings.learn(name);
        let Extensions { of_any_file, formats } = &mut self.extensions;
        if of_any_file.len() < MOST_EXTENSIONS {
            of_any_file.insert(path.extension().unwrap_or_default().into());
        }
        if formats.len() < MOST_EXTENSIONS {
            formats.extend(format_after(name, Role::Input).map(Vec::from));
        }
    }
}

/// Where this folder's answers may lie, but for what the operands hold: a root, and a folder below.
pub(super) fn places_of_answers<'a>(
    pairing: &'a Pairing,
    operands: &Operands,
    folder: &Path,
) -> Vec<(&'a Path, PathBuf)> {
    let mut places = Vec::new();
    for root in &pairing.answer_roots {
        let siblings = pairing.sibling_folders(root, folder, Role::Input);
        let folders = siblings.into_iter().chain([folder.to_owned()]);
        places.extend(folders.map(|folder| (root.as_path(), folder)));
    }
    places.retain(|(root, folder)| {
        *root != pairing.root || !operands.folders.iter().any(|named| folder.starts_with(named))
    });
    places
}

fn files<'a>(
    pairing: &'a Pairing,
    root: &'a Path,
    folder: &'a Path,
    depth: usize,
    cancel: &'a Cancel,
) -> impl Iterator<Item = InputPath> {
    // An ignored `output` folder still holds answers.
    let enters = move |folder: &Path| {
        pairing.enters(root, folder)
            || has_answer_word(folder.file_name().unwrap_or_default().as_bytes())
    };
    let entries = walk(root, folder.into(), depth, enters).take_while(|_| !cancel.is_raised());
    entries.filter_map(|(path, entry)| {
        matches!(entry, Entry::File(_) | Entry::Unusable(..) | Entry::Unreadable(_)).then_some(path)
    })
}
