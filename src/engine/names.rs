//! What the name of a file or a folder says about its problem.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::Problem;

/// The spelling in which names are compared: composed, and in lower case.
pub(super) fn fold(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        let has_capitals = name.bytes().any(|byte| byte.is_ascii_uppercase());
        return if has_capitals { name.to_ascii_lowercase().into() } else { name.into() };
    }
    // Map each character to one character, whatever its place in the word, so that a glob's `?`
    // matches it.
    let lower = |letter: char| match letter {
        'ς' => 'σ',
        _ => letter.to_lowercase().next().unwrap_or(letter),
    };
    name.nfc().map(lower).nfc().collect::<String>().into()
}

/// The problem with the longest extension that a folded file name has, filler aside.
pub(super) fn by_file_name<'p>(
    problems: &'p [Arc<Problem>],
    whole_name: &str,
) -> Option<&'p Arc<Problem>> {
    let mut name = whole_name;
    let (problem, is_stem) = loop {
        let unnumbered = without_archive_number(name);
        let ends_name = |extension: &str| {
            let mut stems =
                [name, &unnumbered].into_iter().filter_map(|name| name.strip_suffix(extension));
            stems.any(|stem| stem.ends_with('.') || stem.is_empty() && !is_case_number(extension))
        };
        if let Some(problem) = by_longest_extension(problems, ends_name) {
            break (problem, problem.extensions.iter().any(|it| fold(it) == name));
        }
        match name.rsplit_once('.') {
            Some((rest, last)) if is_filler(last) => name = rest,
            Some(_) => return None,
            None => break (by_numbered_stem(problems, name)?, true),
        }
    };
    // `sum.in.1` and `sum2.in` are test cases. But `rows.csv.001` is no CSV file, and neither is
    // `csv.txt`.
    let mut filler = whole_name[name.len()..].split('.');
    let is_case = filler.clone().any(|part| part == "in");
    let is_doubtful = is_stem || filler.next_back().is_some_and(is_case_number);
    (problem.solver().is_some() || is_case || !is_doubtful).then_some(problem)
}

/// The archive puts its number before the last part, so the second `x.tar.gz` is `x.tar.1.gz`.
fn without_archive_number(name: &str) -> Cow<'_, str> {
    let mut parts = name.rsplitn(3, '.');
    match (parts.next(), parts.next(), parts.next()) {
        (Some(last), Some(number), Some(start)) if is_number(number) && start.contains('.') => {
            format!("{start}.{last}").into()
        }
        _ => name.into(),
    }
}

/// The problem for a folded stem such as `strojopis1`, `strojopis_01` or `strojopis (2)`.
pub(super) fn by_numbered_stem<'p>(
    problems: &'p [Arc<Problem>],
    stem: &str,
) -> Option<&'p Arc<Problem>> {
    by_longest_extension(problems, |extension| {
        stem.strip_prefix(extension).filter(|_| !is_case_number(extension)).is_some_and(|numbers| {
            let mut numbers = numbers.split(['_', '-', ' ', '(', ')']).filter(|n| !n.is_empty());
            numbers.next().is_some_and(is_case_number) && numbers.all(is_case_number)
        })
    })
}

fn by_longest_extension(
    problems: &[Arc<Problem>],
    fits: impl Fn(&str) -> bool,
) -> Option<&Arc<Problem>> {
    let claims = problems
        .iter()
        .flat_map(|problem| problem.extensions.iter().map(move |extension| (extension, problem)));
    // Extensions are kept in lower case, so one in ASCII is folded already.
    let fitting =
        claims.filter(|(own, _)| if own.is_ascii() { fits(own) } else { fits(&fold(own)) });
    fitting.max_by_key(|(extension, _)| extension.len()).map(|(_, problem)| problem)
}

/// Whether a file's name has an extension other than filler.
pub(super) fn has_extension(path: &Path) -> bool {
    !fold(&path.file_name().unwrap_or_default().to_string_lossy()).split('.').skip(1).all(is_filler)
}

/// Whether a lower-case part of a name says nothing of the problem: `txt`, or a case such as `1a`.
fn is_filler(part: &str) -> bool {
    is_filler_word(part) || is_case_number(part)
}

/// Whether a lower-case part of a name is one that inputs of every problem have.
pub(crate) fn is_filler_word(part: &str) -> bool {
    matches!(part, "txt" | "in" | "dummy")
}

fn is_case_number(part: &str) -> bool {
    is_number(part.strip_suffix(|last: char| last.is_ascii_lowercase()).unwrap_or(part))
}

pub(crate) fn is_number(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}
