//! The words by which contests tell an input from its answer: `in` and `ans` in `1.in` and `1.ans`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use self::Place::*;
use self::Role::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Input,
    Answer,
}

/// Where in a name a word counts. The more it could mean, the fewer the places.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// `sampleinput1.txt`
    Anywhere,
    /// `in1.txt` and `sampleIn.txt`, but not `main.txt`
    Apart,
    /// `1.dat`
    LastExtension,
    /// `01.a`
    LastExtensionAfterNumber,
    /// `task.i1`
    ExtensionBeforeNumber,
}

/// Of two that start alike, the longer comes first.
const WORDS: [(Role, Place, &[&str]); 9] = [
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
    (Answer, LastExtension, &["ok", "res", "exp", "cor", "oup"]),
    (Answer, LastExtensionAfterNumber, &["a"]),
    (Answer, ExtensionBeforeNumber, &["o"]),
];

/// One word of [`WORDS`].
type Listed = (Role, Place, &'static str);

/// The same by first letter, since every letter of every name is looked up.
static BY_INITIAL: LazyLock<[Vec<Listed>; 26]> = LazyLock::new(|| {
    let rows = WORDS
        .iter()
        .flat_map(|&(role, place, words)| words.iter().map(move |&word| (role, place, word)));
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

/// From left to right.
pub(super) fn words(name: &[u8]) -> Vec<Word> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start < name.len() {
        let word = word_at(name, start);
        start = word.as_ref().map_or(start + 1, |word| word.range.end);
        // In `1.out.dat`, the last part only names a format.
        let is_format = |word: &Word| {
            let follows = |last: &Word| last.is_extension && last.range.end + 1 == word.range.start;
            name[word.range.start..].eq_ignore_ascii_case(b"dat")
                && found.last().is_some_and(follows)
        };
        found.extend(word.filter(|word| !is_format(word)));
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
    rows.iter().find_map(|&(role, place, word)| {
        let (text, after) = rest.split_at_checked(word.len())?;
        text.eq_ignore_ascii_case(word.as_bytes()).then_some(())?;
        let end = start + word.len();
        let is_extension =
            before.ends_with(b".") && !after.first().is_some_and(u8::is_ascii_alphabetic);
        let fits = match place {
            Anywhere => true,
            Apart => is_edge(start) && is_edge(end),
            LastExtension => is_extension && after.is_empty(),
            LastExtensionAfterNumber => {
                after.is_empty() && matches!(before, [.., b'0'..=b'9', b'.'])
            }
            ExtensionBeforeNumber => is_extension && after.first()?.is_ascii_digit(),
        };
        fits.then_some(Word { role, range: start..end, is_extension })
    })
}

/// Every word of this role that may name a folder, in the three usual letter cases.
pub(super) fn folder_spellings(role: Role) -> impl Iterator<Item = String> {
    let lists = WORDS.iter().filter(move |row| row.0 == role && matches!(row.1, Anywhere | Apart));
    lists.flat_map(|row| row.2).flat_map(|word| {
        [word.to_string(), word.to_uppercase(), word[..1].to_uppercase() + &word[1..]]
    })
}

/// The words as the names in one tree spell them. Only these are looked for, since every word in
/// every letter case would take hundreds of look-ups for each file.
#[derive(Default)]
pub(super) struct Spellings(
    /// For each role, the words elsewhere in a name and the extensions.
    [BTreeSet<Vec<u8>>; 4],
);

impl Spellings {
    pub fn learn(&mut self, name: &[u8]) {
        for Word { role, range, is_extension } in words(name) {
            let known = &mut self.0[Self::index(role, is_extension)];
            if !known.contains(&name[range.clone()]) {
                known.insert(name[range].to_vec());
            }
        }
    }

    pub fn of(&self, role: Role, is_extension: bool) -> impl Iterator<Item = &[u8]> {
        self.0[Self::index(role, is_extension)].iter().map(Vec::as_slice)
    }

    fn index(role: Role, is_extension: bool) -> usize {
        2 * role as usize + usize::from(is_extension)
    }
}
