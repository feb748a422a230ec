//! Which files of a listing are the answers of which. Each answer goes to the input that it fits
//! most closely, so `big_output.ans` is the answer of `big_output.in`, and not of `big_input.in`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names::Name;
use super::walk::{Listing, TestFolder};
use super::words::Role::{Answer, Input};
use crate::input::Rules;

/// How the two names of a test differ, the closest fit first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// `x.in` and `x.out`
    Extension,
    /// `x` and `x.out`
    Added,
    /// `input/x` and `output/x`
    SameName,
    /// `in1.txt` and `out1.txt`
    Stem,
}

pub(super) struct Pair {
    pub input: usize,
    pub answer: usize,
    pub fit: Fit,
    /// dropsolve wrote this answer, so it does not count as an expected one.
    pub is_result: bool,
}

pub(super) struct Pairing {
    /// Sorted by input and then by answer. No input here is also an answer.
    pub pairs: Vec<Pair>,
    /// Indexed like the files of the listing.
    pub is_answer: Vec<bool>,
}

impl Pairing {
    pub fn of(listing: &Listing, is_result: impl Fn(usize) -> bool) -> Self {
        let mut pairs = closest_pairs(listing, is_result);
        let mut is_test = vec![false; listing.files.len()];
        pairs.iter().for_each(|pair| is_test[pair.input] |= pair.proves_a_test(listing));
        pairs.retain(|pair| pair.fit <= Fit::Added || !is_test[pair.answer]);

        let mut is_answer = vec![false; listing.files.len()];
        pairs.iter().for_each(|pair| is_answer[pair.answer] = true);
        pairs.retain(|pair| !is_answer[pair.input]);
        pairs.sort_unstable_by_key(|pair| (pair.input, pair.answer));
        Self { pairs, is_answer }
    }

    pub fn of_input(&self, file: usize) -> &[Pair] {
        let rest = &self.pairs[self.pairs.partition_point(|pair| pair.input < file)..];
        &rest[..rest.partition_point(|pair| pair.input == file)]
    }
}

impl Pair {
    /// Whether its input is a test even if it could be another's answer. `batch` adds `.out` or
    /// `.ans` to any file, and a copy of what it wrote may have lost its mark.
    fn proves_a_test(&self, listing: &Listing) -> bool {
        let answer = listing.name(self.answer);
        let may_be_result =
            self.fit == Fit::Added && (answer.ends_with(b".out") || answer.ends_with(b".ans"));
        !self.is_result && (!may_be_result || Name::new(listing.name(self.input)).is_description())
    }
}

fn closest_pairs(listing: &Listing, is_result: impl Fn(usize) -> bool) -> Vec<Pair> {
    let (index, input_folders) = (InputIndex::new(listing), input_folders(&listing.folders));
    let mut pairs = Vec::new();
    for (answer, file) in listing.files.iter().enumerate() {
        let name = Name::new(listing.name(answer));
        let mut folders = input_folders[file.folder as usize].iter();
        let found = folders.find_map(|&folder| index.closest(&name, folder, folder == file.folder));
        if let Some((fit, inputs)) = found
            && !Rules::is_litter(OsStr::from_bytes(name.bytes))
        {
            let is_result = is_result(answer);
            pairs.extend(inputs.into_iter().map(|input| Pair { input, answer, fit, is_result }));
        }
    }
    pairs
}

/// For each folder, the input folders whose answers it may hold, the nearest first.
pub(super) fn input_folders(folders: &[TestFolder]) -> Vec<Vec<u32>> {
    let mut found = vec![Vec::new(); folders.len()];
    for (input, inputs) in folders.iter().enumerate().filter(|(_, it)| it.holds_inputs) {
        let answer_folders = folders.iter().enumerate().filter(|(_, it)| it.holds_answers);
        let distances: Vec<_> = answer_folders
            .filter_map(|(index, answers)| Some((distance(inputs, answers)?, index)))
            .collect();
        // In `check-in/input`, the word that counts is `input` if there is a `check-in/output`.
        let nearest = distances.iter().map(|it| it.0).filter(|&distance| distance > 0).min();
        for (distance, index) in distances {
            if distance == 0 || Some(distance) == nearest {
                found[index].push((distance, input as u32));
            }
        }
    }
    found.iter_mut().for_each(|inputs| inputs.sort_unstable());
    found.into_iter().map(|inputs| inputs.into_iter().map(|it| it.1).collect()).collect()
}

/// How many levels up the two paths differ, or 0 if they are equal below their roots. `None` unless
/// they differ in just one name, which has an input word in one and an answer word in the other.
fn distance(inputs: &TestFolder, answers: &TestFolder) -> Option<usize> {
    let names = inputs.path.iter().rev().zip(answers.path.iter().rev());
    let mut differing = (1..).zip(names).filter(|(_, (one, other))| one != other);
    let Some((distance, (input, answer))) = differing.next() else { return Some(0) };
    let roles = [input, answer].map(|name| Name::new(name.as_bytes()).folder_key().0);
    (roles == [Some(Input), Some(Answer)] && differing.next().is_none()).then_some(distance)
}

/// The files that may be inputs, by the hashes of their keys.
struct InputIndex<'a> {
    listing: &'a Listing,
    sorted: Vec<(u64, usize)>,
}

impl<'a> InputIndex<'a> {
    fn new(listing: &'a Listing) -> Self {
        let mut sorted = Vec::new();
        for file in (0..listing.files.len()).filter(|&file| listing.folder_of(file).holds_inputs) {
            let (keys, folder) =
                (Name::new(listing.name(file)).input_keys(), listing.files[file].folder);
            sorted.extend(keys.iter().map(|key| (xxh3_64_with_seed(key, folder.into()), file)));
        }
        sorted.sort_unstable();
        Self { listing, sorted }
    }

    /// The inputs in `folder` that the answer fits best. `is_beside` says that the answer is in the
    /// same folder.
    fn closest(&self, answer: &Name, folder: u32, is_beside: bool) -> Option<(Fit, Vec<usize>)> {
        let by_name = |name| Some(vec![self.listing.find(folder, name)?]);
        let by_key = |key: Vec<u8>| self.with_key(&key, folder);
        if let Some(mut inputs) = answer.extension_key(Answer).and_then(by_key) {
            // `x.in` and `x.IN` keep their answers apart.
            let is_alike = |&input: &usize| {
                Name::new(self.listing.name(input)).has_extension_in_capitals()
                    == answer.has_extension_in_capitals()
            };
            if inputs.len() > 1 && inputs.iter().any(is_alike) {
                inputs.retain(is_alike);
            }
            Some((Fit::Extension, inputs))
        } else if let Some(inputs) = answer.without_answer_extension().and_then(by_name) {
            Some((Fit::Added, inputs))
        } else if is_beside && answer.has_extension_of(Input) {
            None
        } else {
            let by_same_name = || {
                let inputs = by_name(answer.bytes).filter(|_| !is_beside && answer.may_name_both());
                Some((Fit::SameName, inputs?))
            };
            let by_stem =
                || Some((Fit::Stem, answer.stem_keys(Answer).into_iter().find_map(by_key)?));
            // `out1.txt` is the answer of `in1.txt`, but `no_solution.txt` may be a test's own
            // name.
            match answer.is_named_as(Answer) {
                true => by_stem().or_else(by_same_name),
                false => by_same_name().or_else(by_stem),
            }
        }
    }

    fn with_key(&self, key: &[u8], folder: u32) -> Option<Vec<usize>> {
        let hash = xxh3_64_with_seed(key, folder.into());
        let rest = &self.sorted[self.sorted.partition_point(|it| it.0 < hash)..];
        let inputs: Vec<_> = rest.iter().take_while(|it| it.0 == hash).map(|it| it.1).collect();
        (!inputs.is_empty()).then_some(inputs)
    }
}
