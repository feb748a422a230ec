//! The tests of a run, and what else in the tree keeps it from passing.
//!
//! A file that has an expected answer is a test, whatever its name and however it is reached. Only
//! the user's own globs leave one out. Other files follow the rules of `batch`.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::names::{format_after, is_named_as_answer, is_named_as_input, may_name_both};
use super::operands::Operands;
use super::pairing::{Pairing, Relation};
use super::survey::{Extensions, Survey, places_of_answers};
use super::walk::{Entry, Way, walk};
use super::words::Role;
use crate::batch::Selection;
use crate::cancel::Cancel;
use crate::error::{EnvError, Step};
use crate::input::{InputPath, NotInput};
use crate::report::RowStatus;
use crate::sys::Links;
use crate::text::escape_path;

pub(crate) struct Suite {
    pub(super) pairing: Pairing,
    pub(super) selection: Selection,
    operands: Operands,
    input_extensions: Extensions,
}

/// What a file or a folder means for the run.
pub(super) enum Finding {
    Input,
    /// It gets a row, and nothing is run.
    NotRun(RowStatus, String),
    Unreadable(EnvError),
    /// A test or a folder that `ignore` or `only` leaves out.
    LeftOut,
    /// A result of dropsolve's whose input has gone.
    OldResult,
}

impl Suite {
    /// `selection` is of the operands' root.
    pub fn survey(operands: Operands, selection: Selection, cancel: &Cancel) -> Self {
        let Operands { root, answer_roots, .. } = &operands;
        let mut pairing = Pairing::new(root.clone(), answer_roots.clone(), selection.rules.clone());
        let input_extensions = Survey::run(&mut pairing, &operands, cancel);
        Self { pairing, selection, operands, input_extensions }
    }

    /// How many rows the run will have.
    pub fn count(&self) -> usize {
        let is_row = |finding: &Finding| {
            matches!(finding, Finding::Input | Finding::NotRun(..) | Finding::Unreadable(_))
        };
        self.findings()
            .flatten()
            .filter(|(path, finding)| is_row(finding) && self.holds(path, finding))
            .count()
    }

    /// Whether it falls to this run's shard. What cannot be read may hold tests of any shard.
    pub(super) fn holds(&self, path: &InputPath, finding: &Finding) -> bool {
        matches!(finding, Finding::Unreadable(_)) || self.selection.holds(path)
    }

    /// One item for each entry, so that the caller can stop at any. Those of all shards.
    pub(super) fn findings(&self) -> impl Iterator<Item = Option<(InputPath, Finding)>> {
        let Self { pairing, operands, .. } = self;
        let starts = operands.folders.iter().chain(&operands.files);
        let of_inputs = starts.map(|start| (pairing.root.as_path(), start.clone(), true));
        let of_answers =
            operands.folders.iter().flat_map(|folder| places_of_answers(pairing, operands, folder));
        let places = of_inputs.chain(of_answers.map(|(root, folder)| (root, folder, false)));
        places.flat_map(move |(root, start, has_inputs)| {
            let entries = walk(root, start, usize::MAX, move |folder| pairing.enters(root, folder));
            entries.map(move |(path, entry)| {
                let finding = match entry {
                    Entry::NotEntered => Ok((has_inputs && !pairing.rules.is_own(path.as_path()))
                        .then_some(Finding::LeftOut)),
                    Entry::Folder => Ok(None),
                    Entry::OutOfReach(why) => Ok(Some(Finding::NotRun(
                        RowStatus::Blocked,
                        format!("the folder may hold tests, but {why}"),
                    ))),
                    Entry::Unreadable(error) => {
                        Ok(Some(Finding::Unreadable(Step::List.failed(error))))
                    }
                    Entry::File(way) | Entry::Unusable(way, _) if !has_inputs => {
                        self.among_answers(root, &path, way)
                    }
                    Entry::File(way) => self.among_inputs(&path, way, None),
                    Entry::Unusable(way, reason) => self.among_inputs(&path, way, Some(reason)),
                };
                let finding = finding
                    .unwrap_or_else(|error| Some(Finding::Unreadable(Step::Read.failed(error))))?;
                Some((path, finding))
            })
        })
    }

    /// Sets aside what is no input, and what the user leaves out.
    fn among_inputs(
        &self,
        path: &InputPath,
        way: Way,
        unusable: Option<NotInput>,
    ) -> io::Result<Option<Finding>> {
        let Pairing { root, rules, .. } = &self.pairing;
        let excluded = rules.excludes_file(path.as_path());
        if excluded == Some(NotInput::Marker) || rules.is_own(path.as_path()) {
            return Ok(None);
        }
        if self.pairing.has_answers_among_inputs() {
            match self.pairing.relation(root, path)? {
                Relation::Answer => return Ok(None),
                Relation::NoInput if !is_named_as_input(path.name().as_bytes()) => {
                    let lone_answer = self.lone_answer(root, path, way);
                    if lone_answer.is_some() && !self.is_test(path)? {
                        return Ok(lone_answer);
                    }
                }
                Relation::NoInput | Relation::PassedOver => {}
            }
        }
        if excluded.is_some() && !rules.selects(path.as_path()) {
            return Ok(self.is_test(path)?.then_some(Finding::LeftOut));
        }
        self.possible_input(path, way, excluded, unusable)
    }

    pub(super) fn is_test(&self, path: &InputPath) -> io::Result<bool> {
        Ok(!self.pairing.answers_of(path)?.is_empty())
    }

    /// A test must run. Another file runs if `batch` would take it: `excluded` is why it would not.
    fn possible_input(
        &self,
        path: &InputPath,
        way: Way,
        excluded: Option<NotInput>,
        unusable: Option<NotInput>,
    ) -> io::Result<Option<Finding>> {
        let name = path.name().as_bytes();
        let is_in_sight = way < Way::Hidden;
        let must_run =
            || Ok::<_, io::Error>(is_in_sight && is_named_as_input(name) || self.is_test(path)?);
        let is_ordinary = way == Way::Named || is_in_sight && excluded.is_none();
        let is_refused_link = way == Way::Link && self.selection.links == Links::Refuse;
        Ok(match unusable {
            Some(reason) if way == Way::Named || must_run()? => {
                Some(Finding::NotRun(RowStatus::Blocked, super::cannot_run(reason)))
            }
            None if is_ordinary && !is_refused_link || must_run()? => Some(Finding::Input),
            _ if !is_ordinary => None,
            Some(reason) => Some(Finding::NotRun(RowStatus::Skipped, reason.to_string())),
            None => Some(Finding::NotRun(
                RowStatus::Skipped,
                "it has no expected answer, and is a symbolic link or lies behind one".into(),
            )),
        })
    }

    fn among_answers(
        &self,
        root: &Path,
        path: &InputPath,
        way: Way,
    ) -> io::Result<Option<Finding>> {
        let has_no_input = self.pairing.relation(root, path)? == Relation::NoInput;
        Ok(has_no_input.then(|| self.lone_answer(root, path, way)).flatten())
    }

    /// For a file that has no input: whether it is an answer all the same.
    fn lone_answer(&self, root: &Path, path: &InputPath, way: Way) -> Option<Finding> {
        let Self { pairing, .. } = self;
        let name = path.name().as_bytes();
        let is_in_answer_folder = || {
            root != pairing.root
                || !pairing.sibling_folders(root, path.folder(), Role::Answer).is_empty()
        };
        let is_named_like_inputs = || {
            may_name_both(name)
                && self
                    .input_extensions
                    .of_any_file
                    .contains(path.as_path().extension().unwrap_or_default())
        };
        let has_inputs_format = format_after(name, Role::Answer)
            .is_some_and(|format| self.input_extensions.formats.contains(format));
        if way == Way::Hidden
            || !(is_named_as_answer(name)
                || has_inputs_format
                || is_in_answer_folder() && is_named_like_inputs())
        {
            return None;
        }
        let (full_path, rules) = (root.join(path.as_path()), &pairing.rules);
        let mut inputs = pairing.possible_inputs(root, path).into_iter().map(|(input, _)| input);
        let is_wanted = rules.selects(path.as_path()) && inputs.len() == 0
            || inputs.any(|input| rules.selects(input.as_path()));
        if !is_wanted || rules.ignores(path.as_path()) || pairing.is_never_an_answer(&full_path) {
            return None;
        } else if pairing.is_among_results(&full_path) {
            return Some(Finding::OldResult);
        }
        let place =
            if root == pairing.root { String::new() } else { format!(" in {}", escape_path(root)) };
        let note =
            format!("an expected answer{place} with no input; --ignore it if it is no test's");
        Some(Finding::NotRun(RowStatus::Missing, note))
    }
}
