//! The hook's cursor in format version 2.
//!
//! Its first line is the number of the last record that was tried. The lines after it are the
//! records up to there that the hook had refused, and was to be offered again.

/// The number after which the hook must resume, so that it gets every refused record. Records that
/// it took after the first refused one are repeated. `None` if the text is not such a cursor.
pub(crate) fn position(text: &str) -> Option<u64> {
    let numbers: Vec<u64> = text.lines().map(|line| line.parse().ok()).collect::<Option<_>>()?;
    let (&tried, refused) = numbers.split_first()?;
    Some(refused.iter().map(|number| number.saturating_sub(1)).fold(tried, u64::min))
}
