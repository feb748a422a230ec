//! The rule for names: an answer is named like its input, with an answer word in place of the
//! input word, or added as an extension.

use super::words::Role::{Answer, Input};
use super::words::{Role, Spellings, Word, words};

/// A name that the other half of a test may have.
pub(super) struct Name {
    pub bytes: Vec<u8>,
    pub form: Form,
}

/// How the two names of a test differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// `x` and `x.out`
    Added,
    /// `x.in` and `x.out`
    Extension,
    /// `in1.txt` and `out1.txt`, or `x.IN` and `x.out`
    Other,
}

impl Form {
    /// Two files of a folder that differ in this way are one test, whatever else is there.
    pub fn is_certain(self) -> bool {
        self != Self::Other
    }
}

pub(super) fn answer_names(input: &[u8], spellings: &Spellings) -> Vec<Name> {
    let added = |word| Name { bytes: [input, b".", word].concat(), form: Form::Added };
    let mut names: Vec<_> = spellings.of(Answer, true).map(added).collect();
    // `a` counts only after a number.
    names.retain(|name| {
        extension(&name.bytes).is_some_and(|word| word.range.end == name.bytes.len())
    });
    if !is_result(input) {
        names.extend(with_words_replaced(input, Input, spellings));
    }
    names
}

/// The reverse of [`answer_names`].
pub(super) fn input_names(answer: &[u8], spellings: &Spellings) -> Vec<Name> {
    let mut names = with_words_replaced(answer, Answer, spellings);
    names.retain(|name| !is_result(&name.bytes));
    let added =
        extension(answer).filter(|word| word.role == Answer && word.range.end == answer.len());
    let without =
        |word: Word| Name { bytes: answer[..word.range.start - 1].into(), form: Form::Added };
    names.extend(added.map(without).filter(|name| !matches!(&name.bytes[..], b"" | b"." | b"..")));
    names
}

/// The name with its extension, a word before that, or both turned from `role` into the other.
fn with_words_replaced(name: &[u8], role: Role, spellings: &Spellings) -> Vec<Name> {
    let other = if role == Input { Answer } else { Input };
    let replaced = |name: &[u8], word: &Word, new: &[u8]| {
        [&name[..word.range.start], new, &name[word.range.end..]].concat()
    };
    let all = words(name);
    let last_extension =
        all.iter().rfind(|word| word.is_extension).filter(|word| word.role == role);

    let mut names = Vec::new();
    if let Some(word) = last_extension {
        let is_capitals = |text: &[u8]| !text.iter().any(u8::is_ascii_lowercase);
        names.extend(spellings.of(other, true).map(|new| {
            let is_alike = is_capitals(new) == is_capitals(&name[word.range.clone()]);
            let form = if is_alike { Form::Extension } else { Form::Other };
            Name { bytes: replaced(name, word, new), form }
        }));
        // A word such as `dat` does not count everywhere.
        names.retain(|new| {
            extension(&new.bytes).is_some_and(|new| new.range.start == word.range.start)
        });
    }
    let mut with_stems = Vec::new();
    for word in all.iter().filter(|word| word.role == role && !word.is_extension) {
        let is_before = last_extension.is_some_and(|last| word.range.start < last.range.start);
        let bases = names.iter().map(|name| &name.bytes[..]).filter(|_| is_before).chain([name]);
        for base in bases {
            with_stems.extend(spellings.of(other, false).map(|new| replaced(base, word, new)));
        }
    }
    names.extend(with_stems.into_iter().map(|bytes| Name { bytes, form: Form::Other }));
    names
}

/// The last word that is an extension.
fn extension(name: &[u8]) -> Option<Word> {
    words(name).into_iter().rfind(|word| word.is_extension)
}

/// Whether it is named for another file's answer or failure, as `1.in.out` and `1.in.err` are.
fn is_result(name: &[u8]) -> bool {
    extension(name).is_some_and(|word| word.role == Answer)
        || name.ends_with(b".err")
        || name.ends_with(b".err.json")
}

/// Whether an answer word in it reads as part of a test's own name: `small_output.tetris`, but not
/// `output.csv`, `ex_output1.json` or `sample_output.txt`.
pub(super) fn is_description(name: &[u8]) -> bool {
    words(name).first().is_some_and(|word| word.range.start > 0)
        && !name.iter().any(u8::is_ascii_digit)
        && !is_named_as_answer(name)
}

pub(super) fn has_answer_word(name: &[u8]) -> bool {
    words(name).iter().any(|word| word.role == Answer)
}

/// `1.in` and `task.in.1a`, but not `1.dat`, which an answer may be called too.
pub(super) fn is_named_as_input(name: &[u8]) -> bool {
    extension(name).is_some_and(|word| {
        let text = &name[word.range.clone()];
        word.role == Input && !text.eq_ignore_ascii_case(b"dat") && is_case(&name[word.range.end..])
    })
}

/// `1.ans`, `task.out.1a` and `output_1.txt`, but not `1.ans.bak` or `out_of_range.txt`.
pub(super) fn is_named_as_answer(name: &[u8]) -> bool {
    let last =
        extension(name).filter(|word| !name[word.range.clone()].eq_ignore_ascii_case(b"dat"));
    let last = last.or_else(|| words(name).into_iter().rfind(|word| !word.is_extension));
    last.is_some_and(|word| word.role == Answer && is_case(&name[word.range.end..]))
}

/// `json` for `1.in.json`, or for `1.out.json`: the last part of a name whose extension before it has
/// this role.
pub(super) fn format_after(name: &[u8], role: Role) -> Option<&[u8]> {
    let word = extension(name).filter(|word| word.role == role)?;
    name[word.range.end..].rsplit(|&byte| byte == b'.').next().filter(|last| !last.is_empty())
}

/// Whether `batch` may have written it, which gives any file an answer of such a name.
pub(super) fn may_be_from_batch(answer: &Name) -> bool {
    answer.form == Form::Added && [b".out", b".ans"].iter().any(|end| answer.bytes.ends_with(*end))
}

/// Whether the end of a name says only which case it is, as `.1a` and `_01.txt` do.
fn is_case(end: &[u8]) -> bool {
    let mut runs = end.split(|byte| !byte.is_ascii_alphabetic());
    runs.all(|letters| {
        letters.len() <= 1
            || [b"txt", b"dat"].iter().any(|plain| letters.eq_ignore_ascii_case(*plain))
    })
}

/// Whether a folder of answers may hold this input's answer under the same name. Two folders often
/// hold a `README` or a `.gitignore` each.
pub(super) fn may_name_both(name: &[u8]) -> bool {
    let stem = name.split(|&byte| byte == b'.').next().unwrap_or_default();
    !(stem.is_empty()
        || stem.eq_ignore_ascii_case(b"readme")
        || is_result(name)
        || is_named_as_answer(name))
}

/// The usual names for this input's answer, to tell someone who has none.
pub(super) fn usual_answer_names(input: &[u8]) -> Vec<Vec<u8>> {
    let mut spellings = Spellings::default();
    let has_capitals = words(input)
        .iter()
        .any(|word| input[word.range.start + 1..word.range.end].iter().any(u8::is_ascii_uppercase));
    // A made-up name with the usual words: two before the dot, and two as extensions.
    spellings.learn(if has_capitals { b"OUT OUTPUT.ANS.OUT" } else { b"out output.ans.out" });
    let replaced = with_words_replaced(input, Input, &spellings).into_iter().map(|name| name.bytes);
    let added = |ending: &[u8]| [input, ending].concat();
    [added(b".out")].into_iter().chain(replaced.take(2)).chain([added(b".ans")]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::seeded;

    const PARTS: [&str; 20] = [
        ".", ".", "_", "1", "x", "txt", "in", "IN", "input", "Input", "inputs", "dat", "i", "o",
        "out", "OUT", "output", "ans", "a", "err",
    ];

    fn name() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(&PARTS[..]), 1..7)
            .prop_map(|parts| parts.concat().into_bytes())
    }

    proptest! {
        #![proptest_config(seeded(4096))]

        /// Otherwise a file would be set aside as an answer that no test is compared with.
        #[test]
        fn a_certain_input_of_an_answer_has_that_answer(answer in name(), other in name()) {
            let mut spellings = Spellings::default();
            [&answer[..], &other, b"x.in"].into_iter().for_each(|name| spellings.learn(name));
            for input in input_names(&answer, &spellings) {
                let answers = answer_names(&input.bytes, &spellings);
                let is_found = answers.iter().any(|name| name.bytes == answer);
                prop_assert!(is_found || !input.form.is_certain(), "{}", input.bytes.escape_ascii());
            }
        }
    }
}
