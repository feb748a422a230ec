//! The order in which people expect files: `2.in` before `10.in`.

use std::cmp::Ordering;

use crate::input::InputPath;

/// A path whose runs of digits compare as numbers.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct NaturalOrder(pub InputPath);

impl NaturalOrder {
    /// Each number as its length and its digits, without leading zeros, and each other byte alone.
    fn parts(&self) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let is_one_number = |one: &u8, next: &u8| one.is_ascii_digit() && next.is_ascii_digit();
        self.0.as_bytes().chunk_by(is_one_number).map(|part| match part[0] {
            b'0'..=b'9' => {
                let digits = &part[part.iter().take_while(|&&digit| digit == b'0').count()..];
                (b'0', digits.len(), digits)
            }
            byte => (byte, 0, part),
        })
    }
}

impl Ord for NaturalOrder {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts().cmp(other.parts()).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for NaturalOrder {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_length_count_by_their_value() {
        let huge = "9".repeat(50);
        let names = ["0", "01.in", "1.in", "1a", "2", "010", &huge, "a", "a/2/9", "a/10/1", "b"];
        let paths = names.map(|name| NaturalOrder(InputPath::new(name)));
        assert!(paths.is_sorted_by(|one, next| one < next));
    }
}
