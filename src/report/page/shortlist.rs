//! The first few of very many things, whatever order they come in.

use std::collections::BTreeMap;

/// The longest run of items, from the least key on, that stays within a count and a weight.
pub(super) struct Shortlist<K, V> {
    items: BTreeMap<K, (V, usize)>,
    most_items: usize,
    most_weight: usize,
    weight: usize,
    /// Nothing from here on is taken, even if it would fit: else the order of arrival would tell.
    first_dropped: Option<K>,
}

impl<K: Ord, V> Shortlist<K, V> {
    pub fn new(most_items: usize, most_weight: usize) -> Self {
        Self { items: BTreeMap::new(), most_items, most_weight, weight: 0, first_dropped: None }
    }

    /// `weighed` makes the item and tells its weight. It is called only if the item has a chance.
    pub fn offer(&mut self, key: K, weighed: impl FnOnce() -> (V, usize)) {
        if self.first_dropped.as_ref().is_some_and(|dropped| key >= *dropped) {
            return;
        }
        let (item, weight) = weighed();
        self.weight += weight;
        self.items.insert(key, (item, weight));
        while (self.items.len() > self.most_items || self.weight > self.most_weight)
            && let Some((key, (_, weight))) = self.items.pop_last()
        {
            self.weight -= weight;
            self.first_dropped = Some(key);
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &V> {
        self.items.values().map(|(item, _)| item)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_order_of_arrival_gives_the_longest_run_that_fits(
            arrivals in Just(Vec::from_iter(0..30_usize)).prop_shuffle(),
            weights in prop::collection::vec(0..30_usize, 30),
        ) {
            let mut shortlist = Shortlist::new(8, 100);
            for key in arrivals {
                shortlist.offer(key, || (key, weights[key]));
            }
            let fitting = (0..8).take_while(|&last| weights[..=last].iter().sum::<usize>() <= 100);
            prop_assert!(shortlist.iter().copied().eq(fitting));
        }
    }
}
