//! The patterns that the names of tests share. They distinguish an input or an answer that lacks
//! its partner from other files, such as a generator or a description.

use std::collections::BTreeSet;

use super::names::Name;
use super::pairing::Fit;
use super::words::Role::{self, Answer, Input};

/// The extensions of programs and notes. A package may hold `input_validators/check.py` and
/// `output_validators/check.py`, which are no test.
const SOURCES: [&str; 16] = [
    "c", "cc", "cpp", "go", "h", "hpp", "java", "js", "kt", "md", "pas", "py", "rs", "sh", "tex",
    "yaml",
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    extension: Vec<u8>,
    /// The name has an input word, or an answer word.
    has_word: bool,
    /// With no extension and no word, only the number tells `01` from `Makefile`.
    has_number: bool,
}

/// The patterns of some tests' inputs, and those of their answers.
#[derive(Default)]
pub(super) struct Patterns([BTreeSet<Pattern>; 2]);

impl Patterns {
    pub fn add(&mut self, input: &Name, answer: &Name, fit: Fit) {
        let words = [matches!(fit, Fit::Extension | Fit::Stem), fit != Fit::SameName];
        for ((role, name), has_word) in [(Input, input), (Answer, answer)].into_iter().zip(words) {
            // `task.in.a` and `task.in.b` follow one pattern.
            let is_in = role == Input && name.has_extension_of(Input);
            let extension = if is_in { b"in".into() } else { name.extension() };
            let has_number = extension.is_empty() && !has_word && name.has_digit();
            self.0[role as usize].insert(Pattern { extension, has_word, has_number });
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| own.extend(other));
    }

    pub fn is_empty(&self) -> bool {
        self.0[Input as usize].is_empty()
    }

    /// Whether the inputs have several extensions, and some of them name a format.
    pub fn is_mixed(&self) -> bool {
        let inputs = &self.0[Input as usize];
        inputs.first().zip(inputs.last()).is_some_and(|(one, last)| one.extension != last.extension)
            && inputs.iter().any(|it| !matches!(&it.extension[..], b"" | b"in" | b"txt" | b"dat"))
    }

    pub fn fit(&self, name: &Name, role: Role) -> bool {
        let extension = name.extension();
        name.is_surely(role)
            || self.0[role as usize].iter().any(|pattern| {
                pattern.extension == extension
                    && (!pattern.has_word || name.has_word(role))
                    && (!pattern.has_number || name.has_digit())
            })
    }
}

/// Whether the pair may be source files that only happen to be named like a test.
pub(super) fn may_be_sources(input: &Name, fit: Fit) -> bool {
    fit >= Fit::SameName
        && !input.has_digit()
        && SOURCES.iter().any(|source| source.as_bytes() == input.extension())
}
