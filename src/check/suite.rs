//! The tests of a run, and what else in the tree keeps it from passing.
//!
//! A file that has an expected answer is a test, however it is reached. A file with no partner is
//! an input or an answer if it is named like the tests of its folder or, where that has none, of
//! the tree.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::judge::open_regular;
use super::names::Name;
use super::operands::Operands;
use super::pairing::{Pair, Pairing, input_folders};
use super::patterns::{Patterns, may_be_sources};
use super::walk::{Listing, Walk};
use super::words::Role::{Answer, Input};
use crate::batch::Selection;
use crate::engine::Catalogue;
use crate::input::{InputPath, NotInput, Rules};
use crate::outbox::is_marked_as_result;

pub(crate) struct Suite {
    pub operands: Operands,
    /// The selection for the operands' root. Its rules exempt only what the user asked to leave
    /// out.
    pub selection: Selection,
    /// A file whose extension names one of its problems is an input.
    pub catalogue: Catalogue,
}

/// What a file or a folder means for the run.
pub(super) enum Finding {
    Test(Test),
    /// An expected answer with no input, and its absolute path.
    LoneAnswer(PathBuf),
    /// A folder or link that cannot be read, and why. It may hold tests of any shard.
    Unreachable(String),
    /// A test or a folder that `ignore` or `only` leaves out.
    Exempt,
    /// A file that is not named like the tests.
    NoTest,
}

#[derive(Clone, Default)]
pub(super) struct Test {
    /// The absolute paths of the expected answers. With none, the test is `missing`.
    pub answers: Vec<PathBuf>,
    /// It also has an answer that dropsolve wrote.
    pub has_result: bool,
    pub unusable: Option<NotInput>,
}

/// A file whose meaning depends on how the tests are named.
struct Undecided {
    path: InputPath,
    as_input: Option<Box<Test>>,
    as_answer: Option<PathBuf>,
}

impl Undecided {
    /// True for `secret/01` in a folder with no answers, and for `input/a.py` if it has an answer.
    fn is_clearly_a_test(&self) -> bool {
        let name = Name::new(self.path.name().as_bytes());
        let is_input_folder = |folder: &OsStr| Name::new(folder.as_bytes()).is_word(Input);
        name.is_plain_text() && name.bytes[0].is_ascii_digit()
            || self.as_input.as_ref().is_some_and(|test| !test.answers.is_empty())
                && self.path.folder().iter().any(is_input_folder)
    }
}

/// A listing with its pairs, and the position of the next file to classify.
struct PairedListing {
    listing: Listing,
    pairing: Pairing,
    patterns: Patterns,
    input_folders: Vec<Vec<u32>>,
    next_file: usize,
}

impl Suite {
    /// How many rows the run will have.
    pub fn count(&self) -> usize {
        self.findings().flatten().filter(|(path, finding)| self.has_row(path, finding)).count()
    }

    /// Whether the finding gets a row in this run's shard.
    pub(super) fn has_row(&self, path: &InputPath, finding: &Finding) -> bool {
        match finding {
            Finding::Test(_) | Finding::LoneAnswer(_) => self.selection.holds(path),
            Finding::Unreachable(_) => true,
            Finding::Exempt | Finding::NoTest => false,
        }
    }

    /// The findings of all shards. A step that finds nothing yields `None`, so that the caller can
    /// cancel between any two steps.
    pub(super) fn findings(&self) -> impl Iterator<Item = Option<(InputPath, Finding)>> {
        let mut walk = Walk::new(&self.operands, &self.selection.rules);
        let (mut current, mut of_tree) = (None::<PairedListing>, Patterns::default());
        let mut waiting = Vec::new();
        std::iter::from_fn(move || {
            if let Some(finding) = walk.findings.pop() {
                return Some(Some(finding));
            }
            if let Some(paired) =
                current.as_mut().filter(|it| it.next_file < it.listing.files.len())
            {
                paired.next_file += 1;
                return Some(self.finding(paired, paired.next_file - 1, &mut waiting));
            }
            of_tree.absorb(current.take().map(|done| done.patterns).unwrap_or_default());
            if let Some(listing) = walk.next_listing() {
                current = Some(self.pair(listing));
                return Some(None);
            }
            let file: Undecided = waiting.pop()?;
            let takes_any_input = of_tree.is_empty() || file.is_clearly_a_test();
            Some(Some(self.decide(file, &of_tree, takes_any_input)))
        })
    }

    fn pair(&self, listing: Listing) -> PairedListing {
        let mut pairing = Pairing::of(&listing, |file| self.is_result(&listing, file));
        pairing.pairs.retain(|pair| {
            listing.name(pair.answer) != b"a.out" || !is_compiled(&listing.full_path(pair.answer))
        });
        let mut patterns = Patterns::default();
        for pair in pairing.pairs.iter().filter(|pair| !pair.is_result) {
            let [input, answer] = [pair.input, pair.answer].map(|it| Name::new(listing.name(it)));
            if !may_be_sources(&input, pair.fit) {
                patterns.add(&input, &answer, pair.fit);
            }
        }
        let input_folders = input_folders(&listing.folders);
        PairedListing { listing, pairing, patterns, input_folders, next_file: 0 }
    }

    /// Classifies one file. If that depends on the rest of the tree, the file goes to `waiting`.
    fn finding(
        &self,
        paired: &PairedListing,
        file: usize,
        waiting: &mut Vec<Undecided>,
    ) -> Option<(InputPath, Finding)> {
        let PairedListing { listing, pairing, patterns, .. } = paired;
        if pairing.is_answer[file] {
            return None;
        }
        let (path, folder, rules) =
            (listing.path(file), listing.folder_of(file), &self.selection.rules);
        let (name, pairs) = (Name::new(listing.name(file)), pairing.of_input(file));
        let test = self.test(listing, file, pairs);
        let is_input = folder.holds_inputs && self.operands.covers(path.as_path());
        let is_named = is_input && self.operands.names(path.as_path());
        let has_answer = !test.answers.is_empty();

        if has_answer {
            let is_doubtful = !is_named && pairs.iter().all(|pair| may_be_sources(&name, pair.fit));
            if !is_input {
                return None;
            } else if !rules.selects(path.as_path()) {
                return Some((path, Finding::Exempt));
            } else if !is_doubtful {
                return Some((path, Finding::Test(test)));
            }
        } else if !is_named {
            if !listing.is_covered || rules.ignores(path.as_path()) || Rules::is_litter(path.name())
            {
                return None;
            } else if let Some(why) = test.unusable.filter(|&why| why != NotInput::Special) {
                let why = format!("it may stand for tests, but {why}");
                return Some((path, Finding::Unreachable(why)));
            } else if folder.is_hidden || Rules::is_out_of_sight(path.name()) {
                return None;
            }
        }

        let is_sure = is_named || name.is_surely(Input);
        let as_input = is_input
            && rules.selects(path.as_path())
            && (is_sure || rules.excludes_file(path.as_path()).is_none());
        let as_answer = !has_answer && self.may_be_lone_answer(paired, file, &name);
        let file = Undecided {
            path,
            as_input: as_input.then(|| Box::new(test)),
            as_answer: as_answer.then(|| listing.full_path(file)),
        };
        if patterns.is_empty()
            && !(is_sure || name.is_surely(Answer) || self.has_problem_name(&name))
        {
            waiting.push(file);
            return None;
        }
        Some(self.decide(file, patterns, is_named || patterns.is_mixed()))
    }

    fn has_problem_name(&self, name: &Name) -> bool {
        str::from_utf8(&name.extension()).is_ok_and(|it| self.catalogue.find(it).is_some())
    }

    /// With `takes_any_input`, the file need not fit the patterns to be an input.
    fn decide(
        &self,
        Undecided { path, as_input, as_answer }: Undecided,
        patterns: &Patterns,
        takes_any_input: bool,
    ) -> (InputPath, Finding) {
        let name = Name::new(path.name().as_bytes());
        let is_answer = patterns.fit(&name, Answer) || takes_any_input && name.is_named_as(Answer);
        let is_input =
            takes_any_input || patterns.fit(&name, Input) || self.has_problem_name(&name);
        let finding = match (as_answer, as_input) {
            (Some(answer), _) if is_answer && is_compiled(&answer) => Finding::NoTest,
            (Some(answer), _) if is_answer => Finding::LoneAnswer(answer),
            (_, Some(test)) if is_input => Finding::Test(*test),
            _ => Finding::NoTest,
        };
        (path, finding)
    }

    fn test(&self, listing: &Listing, file: usize, pairs: &[Pair]) -> Test {
        let mut answers: Vec<_> =
            pairs.iter().filter(|pair| !pair.is_result).map(|pair| pair.answer).collect();
        let has_result = answers.len() < pairs.len();
        // An ignored answer is used only if the test has no other.
        let is_wanted = |&answer: &usize| {
            !self.selection.rules.ignores(listing.path(answer).as_path())
                && !is_compiled(&listing.full_path(answer))
        };
        if answers.len() > 1 && answers.iter().any(is_wanted) {
            answers.retain(is_wanted);
        }
        let answers = answers.into_iter().map(|answer| listing.full_path(answer)).collect();
        Test { answers, has_result, unusable: listing.files[file].unusable }
    }

    /// Whether the file lies where an answer may lie, and the globs would select its input.
    fn may_be_lone_answer(&self, paired: &PairedListing, file: usize, name: &Name) -> bool {
        let (listing, rules) = (&paired.listing, &self.selection.rules);
        let folder = listing.folder_of(file);
        let is_in_answer_folder = !folder.holds_inputs
            || folder.path.iter().any(|part| Name::new(part.as_bytes()).has_word(Answer));
        let input_folders = paired.input_folders[listing.files[file].folder as usize].iter();
        let mut input_folders =
            [folder].into_iter().chain(input_folders.map(|&it| &listing.folders[it as usize]));
        let is_selected =
            |folder: &Path, input: &[u8]| rules.selects(&folder.join(OsStr::from_bytes(input)));
        folder.holds_answers
            && (name.has_word(Answer) || is_in_answer_folder && name.may_name_both())
            && !self.is_result(listing, file)
            && input_folders.any(|inputs| {
                name.possible_inputs().iter().any(|input| is_selected(&inputs.path, input))
            })
    }

    /// Whether dropsolve wrote the file, and the user has not asked to trust such answers.
    fn is_result(&self, listing: &Listing, file: usize) -> bool {
        !self.operands.trusts_results
            && (listing.folder_of(file).holds_results
                || is_marked_as_result(&listing.full_path(file)))
    }
}

/// Whether it is a program or a library, such as `a.out` or `libgrader.a`.
fn is_compiled(path: &Path) -> bool {
    let mut start = [0; 4];
    open_regular(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && [b"\x7fELF", b"!<ar"].contains(&&start)
}
