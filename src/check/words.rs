//! The words by which contests tell an input from its answer: `in` and `ans` in `1.in` and `1.ans`.

use std::ops::Range;
use std::sync::LazyLock;

use self::Position::*;
use self::Role::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Input,
    Answer,
}

/// Where in a name a word counts. A more ambiguous word counts in fewer positions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// `sampleinput1.txt`
    Anywhere,
    /// `in1.txt` and `sampleIn.txt`, but not `main.txt`
    Apart,
    /// `1.dat`
    LastExtension,
    /// `task.i1`
    ExtensionBeforeNumber,
}

/// If two words start alike, the longer must come first.
const WORDS: [(Role, Position, &[&str]); 8] = [
    (Input, Anywhere, &["inputs", "input"]),
    (Input, Apart, &["in", "inp", "stdin"]),
    (Input, LastExtension, &["dat", "tst"]),
    (Input, ExtensionBeforeNumber, &["i"]),
    (Answer, Anywhere, &["outputs", "output", "answers", "answer"]),
    (
        Answer,
        Apart,
        &[
            "expected_outputs",
            "expected_output",
            "expected",
            "out",
            "ou",
            "ans",
            "sol",
            "solution",
            "solutions",
            "stdout",
        ],
    ),
    (Answer, LastExtension, &["ok", "res", "exp", "cor", "oup", "a"]),
    (Answer, ExtensionBeforeNumber, &["o"]),
];

/// One word of [`WORDS`].
type Listed = (Role, Position, &'static str);

/// [`WORDS`] indexed by first letter, since every letter of every name is looked up.
static BY_INITIAL: LazyLock<[Vec<Listed>; 26]> = LazyLock::new(|| {
    let rows = WORDS
        .iter()
        .flat_map(|&(role, position, words)| words.iter().map(move |&word| (role, position, word)));
    std::array::from_fn(|letter| {
        rows.clone().filter(|row| row.2.as_bytes()[0] == b'a' + letter as u8).collect()
    })
});

/// One of the words, in any letter case, as it stands in a name.
#[derive(Clone)]
pub(super) struct Word {
    pub role: Role,
    pub range: Range<usize>,
    /// It follows a dot.
    pub is_extension: bool,
}

/// The input and answer words in a name, from left to right.
pub(super) fn words(name: &[u8]) -> Vec<Word> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start < name.len() {
        let word = word_at(name, start);
        start = word.as_ref().map_or(start + 1, |word| word.range.end);
        // The last part only names a format in `1.out.dat`, and a case in `task.in.a`.
        let is_no_word = |word: &Word| {
            let last = found.last().filter(|last: &&Word| last.range.end + 1 == word.range.start);
            let is = |text: &[u8]| name[word.range.start..].eq_ignore_ascii_case(text);
            last.is_some_and(|last| is(b"a") || (is(b"dat") && last.is_extension))
        };
        found.extend(word.filter(|word| !is_no_word(word)));
    }
    found
}

fn word_at(name: &[u8], start: usize) -> Option<Word> {
    let (before, rest) = name.split_at(start);
    let rows = BY_INITIAL.get(usize::from(rest[0].to_ascii_lowercase().wrapping_sub(b'a')))?;
    let is_edge = |at: usize| match (at.checked_sub(1).map(|at| name[at]), name.get(at)) {
        (Some(left), Some(right)) if left.is_ascii_alphabetic() && right.is_ascii_alphabetic() => {
            left.is_ascii_lowercase() && right.is_ascii_uppercase()
        }
        _ => true,
    };
    rows.iter().find_map(|&(role, position, word)| {
        let (text, after) = rest.split_at_checked(word.len())?;
        text.eq_ignore_ascii_case(word.as_bytes()).then_some(())?;
        let end = start + word.len();
        let is_extension =
            before.ends_with(b".") && !after.first().is_some_and(u8::is_ascii_alphabetic);
        let fits = match position {
            Anywhere => true,
            Apart => is_edge(start) && is_edge(end),
            LastExtension => is_extension && after.is_empty(),
            ExtensionBeforeNumber => is_extension && after.first()?.is_ascii_digit(),
        };
        fits.then_some(Word { role, range: start..end, is_extension })
    })
}

pub(super) fn input_words() -> impl Iterator<Item = &'static str> + Clone {
    WORDS.iter().filter(|row| row.0 == Input).flat_map(|row| row.2).copied()
}
