//! Comparing by tokens, so that blanks, line ends and a byte order mark do not matter.

use std::io::{self, Read};

use super::tokens::Tokens;
use crate::outbox::preview;
use crate::report::Leniency;

const MOST_DIFFERENCES: usize = 8;
/// A larger error is a wrong answer, not a matter of rounding.
const LARGEST_SUGGESTED_TOLERANCE: f64 = 1e-2;

/// How an answer differs from the expected one.
pub(super) struct Difference {
    pub words: String,
    /// The offsets of the first difference in the expected text and in the actual text.
    pub offsets: [u64; 2],
    /// What else would have to be allowed for the two to match.
    pub remedy: Option<Leniency>,
}

/// Compares two decoded texts. Returns `None` if they match. `labels` name the first tokens.
pub(super) fn difference(
    expected: impl Read,
    actual: impl Read,
    labels: &[&str],
    leniency: Leniency,
) -> io::Result<Option<Difference>> {
    let (mut wanted, mut got) = (Tokens::new(expected), Tokens::new(actual));
    let (mut told, mut offsets, mut is_told) = (Vec::new(), None, false);
    let (mut remedy, mut count) = (Some(Leniency::default()), 0_usize);
    while remedy.is_some() || !is_told {
        wanted.advance()?;
        got.advance()?;
        if wanted.piece.is_empty() && got.piece.is_empty() {
            break;
        }
        count += usize::from(!wanted.is_rest);
        let is_whole = !(wanted.is_rest || wanted.goes_on);
        let pair = Pair { expected: &wanted.piece, actual: &got.piece, is_whole };
        let is_in_step = wanted.goes_on == got.goes_on;
        if is_in_step && pair.matches(leniency) {
            continue;
        }
        remedy = remedy
            .zip(pair.remedy(leniency).filter(|_| is_in_step))
            .map(|(one, other)| one.or(other));
        if is_told {
            continue;
        }
        offsets.get_or_insert_with(|| {
            let alike =
                pair.expected.iter().zip(pair.actual).take_while(|(one, other)| one == other);
            let alike = alike.count() as u64;
            [wanted.offset + alike, got.offset + alike]
        });
        let label = labels.get(count - 1);
        let name = label.map_or_else(|| format!("token {count}"), ToString::to_string);
        let show =
            |token: &[u8]| if token.is_empty() { "nothing more".into() } else { preview(token) };
        told.push(format!("{name}: expected {}, got {}", show(pair.expected), show(pair.actual)));
        // Without labels, or once the expected text has ended, further differences are only noise.
        is_told = label.is_none() || pair.expected.is_empty() || told.len() == MOST_DIFFERENCES;
    }
    Ok(offsets.map(|offsets| Difference { words: told.join("; "), offsets, remedy }))
}

/// Two tokens at the same position. An empty token stands for the end of its text.
struct Pair<'a> {
    expected: &'a [u8],
    actual: &'a [u8],
    /// The tokens are complete, and not pieces of longer ones.
    is_whole: bool,
}

impl Pair<'_> {
    fn matches(&self, Leniency { tolerance, ignores_case }: Leniency) -> bool {
        self.expected == self.actual
            || ignores_case && self.differs_only_in_case()
            || tolerance.is_some_and(|tolerance| self.is_within(tolerance))
    }

    /// The smallest further leniency that would make the two tokens match.
    fn remedy(&self, chosen: Leniency) -> Option<Leniency> {
        if self.differs_only_in_case() {
            return Some(Leniency { tolerance: None, ignores_case: true });
        }
        // A count that is off by one is wrong, however large it is.
        let has_fraction = [self.expected, self.actual]
            .iter()
            .any(|token| token.iter().any(|byte| b".eE".contains(byte)));
        let mut usual = [1e-9, 1e-6, 1e-5, 1e-4, 1e-3, LARGEST_SUGGESTED_TOLERANCE].into_iter();
        let tolerance = (has_fraction && chosen.tolerance.is_none())
            .then(|| usual.find(|&tolerance| self.is_within(tolerance)))??;
        Some(Leniency { tolerance: Some(tolerance), ignores_case: false })
    }

    fn differs_only_in_case(&self) -> bool {
        // Upper case is compared, because the two small Greek sigmas have the same capital.
        let capitals = |token| str::from_utf8(token).ok().map(str::to_uppercase);
        self.expected.eq_ignore_ascii_case(self.actual)
            || capitals(self.expected)
                .is_some_and(|expected| Some(expected) == capitals(self.actual))
    }

    fn is_within(&self, tolerance: f64) -> bool {
        let finite =
            |token| parse::<f64>(token).filter(|number| number.is_finite() && self.is_whole);
        let Some((expected, actual)) = finite(self.expected).zip(finite(self.actual)) else {
            return false;
        };
        if tolerance == 0.0 {
            return expected == actual
                && significant_digits(self.expected) == significant_digits(self.actual);
        }
        // Large integers differ by less than a float can show.
        let error = match parse::<i128>(self.expected).zip(parse(self.actual)) {
            Some((expected, actual)) => expected.abs_diff(actual) as f64,
            None => (expected - actual).abs(),
        };
        // In floats, 0.4 - 0.3 is a little over 0.1.
        let rounding = (2.0 * f64::EPSILON).min(tolerance);
        error / expected.abs().max(1.0) <= tolerance + rounding
    }
}

/// The digits without leading and trailing zeros. They distinguish two numbers that round to the
/// same float.
fn significant_digits(number: &[u8]) -> Vec<u8> {
    let mantissa = number.iter().take_while(|byte| !b"eE".contains(byte));
    let digits = mantissa.copied().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
    let mut digits: Vec<_> = digits.collect();
    while digits.pop_if(|digit| *digit == b'0').is_some() {}
    digits
}

fn parse<T: std::str::FromStr>(token: &[u8]) -> Option<T> {
    str::from_utf8(token).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::seeded;

    /// Runs of one byte, with lengths around those of the buffer and of a piece.
    fn text() -> impl Strategy<Value = Vec<u8>> {
        let lengths = prop::sample::select(vec![1, 1, 1, 2, 2047, 2048, 65_535, 65_536]);
        let runs = prop::collection::vec((prop::sample::select(&b"aab \n"[..]), lengths), 0..5);
        runs.prop_map(|runs| {
            runs.into_iter().flat_map(|(byte, length)| vec![byte; length]).collect()
        })
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn texts_match_exactly_if_their_tokens_do(start in text(), one in text(), other in text()) {
            let [one, other] = [one, other].map(|end| [&start[..], &end[..end.len().min(3)]].concat());
            let tokens = |text| str::from_utf8(text).unwrap().split_whitespace();
            let found = difference(&one[..], &other[..], &[], Leniency::default()).unwrap();
            let is_right = found.is_none() == tokens(&one).eq(tokens(&other));
            prop_assert!(is_right);
        }
    }
}
