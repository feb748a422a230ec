//! Keeping the smallest few items of a long stream, whatever order they arrive in.

use std::collections::BTreeMap;

/// The items with the smallest keys, as many as fit within a count and a total weight.
pub(crate) struct Shortlist<K, V, const MOST_ITEMS: usize, const MOST_WEIGHT: usize = 0> {
    items: BTreeMap<K, (V, usize)>,
    weight: usize,
    /// No key from this one on is accepted, even if its item would fit. Otherwise the list would
    /// depend on the order of arrival.
    first_dropped: Option<K>,
}

impl<K, V, const MOST_ITEMS: usize, const MOST_WEIGHT: usize> Default
    for Shortlist<K, V, MOST_ITEMS, MOST_WEIGHT>
{
    fn default() -> Self {
        Self { items: BTreeMap::new(), weight: 0, first_dropped: None }
    }
}

impl<K: Ord, V, const MOST_ITEMS: usize, const MOST_WEIGHT: usize>
    Shortlist<K, V, MOST_ITEMS, MOST_WEIGHT>
{
    /// Offers an item of no weight. `item` is not called if the key is already ruled out.
    pub fn offer(&mut self, key: K, item: impl FnOnce() -> V) {
        self.offer_weighed(key, || (item(), 0));
    }

    /// Offers an item. `weighed` returns the item and its weight.
    pub fn offer_weighed(&mut self, key: K, weighed: impl FnOnce() -> (V, usize)) {
        if self.first_dropped.as_ref().is_some_and(|dropped| key >= *dropped) {
            return;
        }
        let (item, weight) = weighed();
        self.weight += weight;
        self.items.insert(key, (item, weight));
        while (self.items.len() > MOST_ITEMS || self.weight > MOST_WEIGHT)
            && let Some((key, (_, weight))) = self.items.pop_last()
        {
            self.weight -= weight;
            self.first_dropped = Some(key);
        }
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &K> {
        self.items.keys()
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
            let mut shortlist = Shortlist::<_, _, 8, 100>::default();
            for key in arrivals {
                shortlist.offer_weighed(key, || (key, weights[key]));
            }
            let fitting = (0..8).take_while(|&last| weights[..=last].iter().sum::<usize>() <= 100);
            prop_assert!(shortlist.iter().copied().eq(fitting));
        }
    }
}
