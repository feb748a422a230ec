//! The rule for names: an answer is named like its input, with an answer word in place of the
//! input word, or added as an extension. With those words blanked, the two names are the same.

use super::words::Role::{Answer, Input};
use super::words::{Role, Word, input_words, words};

/// The placeholder for a word in a key. No file name can contain it.
const BLANK: &[u8] = b"/";

/// A file's name, and the input and answer words in it.
pub(super) struct Name<'a> {
    pub bytes: &'a [u8],
    words: Vec<Word>,
}

impl<'a> Name<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, words: words(bytes) }
    }

    /// The keys under which an answer finds this file as its input.
    pub fn input_keys(&self) -> Vec<Vec<u8>> {
        match self.is_result() {
            true => Vec::new(),
            false => self.extension_key(Input).into_iter().chain(self.stem_keys(Input)).collect(),
        }
    }

    /// The key that `1.in` and `1.ans` share.
    pub fn extension_key(&self, role: Role) -> Option<Vec<u8>> {
        Some(self.replaced(&[(self.extension_of(role)?, BLANK)]))
    }

    /// The keys that `in1.txt` shares with `out1.txt`, and `input1.in` with `output1.out`. Longer
    /// words come first, since in `zoom_in_output.txt` the short one is likelier to mean nothing.
    pub fn stem_keys(&self, role: Role) -> Vec<Vec<u8>> {
        self.with_stem_word(role, BLANK, BLANK)
    }

    /// `x` for `x.out`.
    pub fn without_answer_extension(&self) -> Option<&'a [u8]> {
        let word = self.extension_of(Answer).filter(|word| word.range.end == self.bytes.len())?;
        Some(&self.bytes[..word.range.start - 1])
    }

    /// The names that the input of this answer could have had.
    pub fn possible_inputs(&self) -> Vec<Vec<u8>> {
        let mut names = vec![self.without_answer_extension().unwrap_or(self.bytes).to_vec()];
        for new in input_words().map(str::as_bytes) {
            names.extend(self.extension_of(Answer).map(|word| self.replaced(&[(word, new)])));
            names.extend(
                input_words().flat_map(|stem| self.with_stem_word(Answer, stem.as_bytes(), new)),
            );
        }
        names
    }

    /// The role of a folder's last word, and the key that `test_input` and `test_output` share.
    pub fn folder_key(&self) -> (Option<Role>, Vec<u8>) {
        match self.words.last() {
            Some(word) => (Some(word.role), self.replaced(&[(word, BLANK)])),
            None => (None, self.bytes.to_vec()),
        }
    }

    /// Whether the whole name is one word of this role.
    pub fn is_word(&self, role: Role) -> bool {
        self.words.iter().any(|word| word.role == role && word.range.len() == self.bytes.len())
    }

    pub fn has_word(&self, role: Role) -> bool {
        self.words.iter().any(|word| word.role == role)
    }

    pub fn has_digit(&self) -> bool {
        self.bytes.iter().any(u8::is_ascii_digit)
    }

    pub fn has_extension_in_capitals(&self) -> bool {
        self.extension_word()
            .is_some_and(|word| !self.bytes[word.range.clone()].iter().any(u8::is_ascii_lowercase))
    }

    /// What follows the last dot, in small letters. The `1a` of `task.1a` is no extension.
    pub fn extension(&self) -> Vec<u8> {
        let last = self.bytes.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let is_extension =
            last.len() < self.bytes.len() && last.first().is_some_and(u8::is_ascii_alphabetic);
        if is_extension { last.to_ascii_lowercase() } else { Vec::new() }
    }

    /// Whether its extension says nothing of its content.
    pub fn is_plain_text(&self) -> bool {
        matches!(&self.extension()[..], b"" | b"txt" | b"dat")
    }

    /// `1.ans`, `task.out.1a` and `output.txt` are named as answers, but not `1.ans.bak`,
    /// `out_of_range.txt` or `sol.c`.
    pub fn is_named_as(&self, role: Role) -> bool {
        self.naming_word().is_some_and(|word| word.role == role)
    }

    /// Like [`Self::is_named_as`], but the word must be an extension.
    pub fn has_extension_of(&self, role: Role) -> bool {
        self.naming_word().is_some_and(|word| word.role == role && word.is_extension)
    }

    /// Whether the name alone marks the file as part of a test, as `1.in` and `output1.txt` do.
    /// `input.txt` does not, since it may be a scratch file, nor does `libm.a`.
    pub fn is_surely(&self, role: Role) -> bool {
        (self.has_extension_of(role) && self.extension() != b"a")
            || (self.is_named_as(role) && self.has_digit())
    }

    /// Whether it is named for another file's answer or failure, as `1.in.out` and `1.in.err` are.
    pub fn is_result(&self) -> bool {
        self.extension_of(Answer).is_some()
            || self.bytes.ends_with(b".err")
            || self.bytes.ends_with(b".err.json")
    }

    /// Whether an answer word in it reads as part of a test's own name: `small_output.tetris`, but
    /// not `output.csv`, `ex_output1.json` or `sample_output.txt`.
    pub fn is_description(&self) -> bool {
        self.words.first().is_some_and(|word| word.range.start > 0)
            && !self.has_digit()
            && !self.is_named_as(Answer)
    }

    /// Whether a folder of answers may hold this input's answer under the same name. Two folders
    /// often hold a `README` or a `.gitignore` each.
    pub fn may_name_both(&self) -> bool {
        let stem = self.bytes.split(|&byte| byte == b'.').next().unwrap_or_default();
        !(stem.is_empty() || stem.eq_ignore_ascii_case(b"readme") || self.is_result())
    }

    fn extension_word(&self) -> Option<&Word> {
        self.words.iter().rfind(|word| word.is_extension)
    }

    fn extension_of(&self, role: Role) -> Option<&Word> {
        self.extension_word().filter(|word| word.role == role)
    }

    /// The word that gives the file its role. Only a case label may follow it, such as `.1a` or
    /// `_01.txt`.
    fn naming_word(&self) -> Option<&Word> {
        let is_dat = |text: &[u8]| text.eq_ignore_ascii_case(b"dat");
        // Answers end in `.dat` too.
        let word = self.extension_word().filter(|word| !is_dat(&self.bytes[word.range.clone()]));
        let in_stem = || self.words.iter().rfind(|word| !word.is_extension && self.is_plain_text());
        let word = word.or_else(in_stem)?;
        let mut runs = self.bytes[word.range.end..].split(|byte| !byte.is_ascii_alphabetic());
        runs.all(|run| run.len() <= 1 || run.eq_ignore_ascii_case(b"txt") || is_dat(run))
            .then_some(word)
    }

    /// The name with one word of this role turned into `stem`, with and without its extension
    /// turned into `extension`.
    fn with_stem_word(&self, role: Role, stem: &[u8], extension: &[u8]) -> Vec<Vec<u8>> {
        let mut words: Vec<_> =
            self.words.iter().filter(|word| word.role == role && !word.is_extension).collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.range.len()));
        let mut names = Vec::new();
        for word in words {
            let last = self.extension_of(role).filter(|last| word.range.start < last.range.start);
            names.extend(last.map(|last| self.replaced(&[(word, stem), (last, extension)])));
            names.push(self.replaced(&[(word, stem)]));
        }
        names
    }

    /// The name with these words replaced. They must be ordered from left to right.
    fn replaced(&self, replacements: &[(&Word, &[u8])]) -> Vec<u8> {
        let mut name = self.bytes.to_vec();
        for (word, new) in replacements.iter().rev() {
            name.splice(word.range.clone(), new.iter().copied());
        }
        name
    }
}
