//! The hook's cursor in format version 2.
//!
//! Its first line is the number of the last record that was tried. The lines after it are the
//! records up to there that the hook had refused, and was to be offered again.

/// The record after which the hook must go on, so that it gets each refused one. The records that
/// it took after the first of those come a second time. `None` if the text is no such cursor.
pub(crate) fn position(text: &str) -> Option<u64> {
    let numbers: Vec<u64> = text.lines().map(|line| line.parse().ok()).collect::<Option<_>>()?;
    let (&tried, refused) = numbers.split_first()?;
    Some(refused.iter().map(|number| number.saturating_sub(1)).fold(tried, u64::min))
}
