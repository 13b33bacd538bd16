//! The groups of a window in the order of their keys, at a logarithmic cost for each.

use core::cmp::Ordering;

use crate::keys::Table;
use crate::ring::Pace;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrangement {
    Ascending,
    /// Binary, with the least key first. It spreads the work evenly over the groups, as quotas need it.
    Heap,
    /// After turns without quotas. One sort then is quicker than a heap. No turn with a quota follows those.
    Unordered,
}

pub struct Order {
    /// From `given` on, the slots that the current window still has to give.
    due: &'static mut [u32],
    given: usize,
    arrangement: Arrangement,
    /// Those that it has given and that stay. They ascend, and so are a heap already.
    kept: &'static mut [u32],
    lengths: [usize; 2],
}

impl Order {
    /// `storage` has two places for each group.
    pub fn new(storage: &'static mut [u32]) -> Self {
        let (due, kept) = storage.split_at_mut(storage.len() / 2);
        Self { due, given: 0, arrangement: Arrangement::Ascending, kept, lengths: [0; 2] }
    }

    #[inline]
    pub fn lists(&self) -> [&[u32]; 2] {
        [&self.due[self.given..self.lengths[0]], &self.kept[..self.lengths[1]]]
    }

    #[inline]
    pub fn least<const N: usize, V>(&mut self, table: &Table<N, V>) -> Option<u32> {
        if self.arrangement == Arrangement::Unordered {
            self.sort(table);
        }
        self.lists()[0].first().copied()
    }

    #[inline(never)]
    fn sort<const N: usize, V>(&mut self, table: &Table<N, V>) {
        self.due[..self.lengths[0]].sort_unstable_by(|&a, &b| match table.key(a).precedes(table.key(b)) {
            true => Ordering::Less,
            false => a.abs_diff(b).cmp(&0),
        });
        self.arrangement = Arrangement::Ascending;
    }

    /// Fills the hole at `place` with `slot`, or with the parents that are greater.
    #[inline]
    fn rise<const N: usize, V>(&mut self, mut place: usize, slot: u32, table: &Table<N, V>) {
        while place > 0 && table.key(slot).precedes(table.key(self.due[(place - 1) / 2])) {
            self.due[place] = self.due[(place - 1) / 2];
            place = (place - 1) / 2;
        }
        self.due[place] = slot;
    }

    /// For a window that has given no group yet.
    #[inline]
    pub fn add<const N: usize, V>(&mut self, slot: u32, table: &Table<N, V>, pace: Pace) {
        debug_assert_eq!(self.given, 0);
        let place = self.lengths[0];
        self.lengths[0] += 1;
        if pace == Pace::Free || self.arrangement == Arrangement::Unordered {
            (self.due[place], self.arrangement) = (slot, Arrangement::Unordered);
        } else {
            self.rise(place, slot, table);
            self.arrangement = Arrangement::Heap;
        }
    }

    /// Removes what `least` has given.
    #[inline]
    pub fn remove_least<const N: usize, V>(&mut self, table: &Table<N, V>) {
        if self.arrangement == Arrangement::Ascending {
            self.given += 1;
            // The slots of the next groups are fetched first, and then the buckets that their keys lead to.
            if let [.., near, _, _, _, far] = self.lists()[0][..self.lists()[0].len().min(8)] {
                table.prefetch_bucket(near);
                table.prefetch(far);
            }
            return;
        }
        self.lengths[0] -= 1;
        let (length, mut place) = (self.lengths[0], 0);
        while 2 * place + 1 < length {
            let left = 2 * place + 1;
            let child = left + usize::from(table.key(self.due[left + 1]).precedes(table.key(self.due[left])));
            (self.due[place], place) = (self.due[child], child);
        }
        self.rise(place, self.due[length], table);
    }

    #[inline]
    pub fn keep(&mut self, slot: u32) {
        self.kept[self.lengths[1]] = slot;
        self.lengths[1] += 1;
    }

    /// Begins the next window with the groups that stayed.
    #[inline]
    pub fn renew(&mut self) {
        core::mem::swap(&mut self.due, &mut self.kept);
        (self.given, self.arrangement, self.lengths) = (0, Arrangement::Ascending, [self.lengths[1], 0]);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::keys::Key;

    #[test]
    fn keys_come_in_order_at_any_pace() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut table, mut order) = (Table::<2, ()>::leaked(400, 64, ()), Order::new(vec![0; 800].leak()));
        let mut keys = BTreeSet::new();
        for _ in 0..500 {
            let (free_share, most) =
                (random.choice([0, 1, 100]).unwrap(), random.choice([0, 3, 300]).unwrap());
            for _ in 0..random.usize(..=most) {
                let key = Key([random.u64(..4) << 62, random.u64(..100)]);
                let pace = if random.u8(..100) < free_share { Pace::Free } else { Pace::Periodic };
                if keys.insert(key) {
                    order.add(table.insert(key).unwrap(), &table, pace);
                }
            }
            for (left, key) in (0..keys.len()).rev().zip(keys.clone()) {
                let slot = order.least(&table).unwrap();
                order.remove_least(&table);
                assert_eq!((*table.key(slot), order.lists()[0].len()), (key, left));
                if random.bool() {
                    order.keep(slot);
                } else {
                    table.remove(slot);
                    keys.remove(&key);
                }
            }
            assert_eq!(order.least(&table), None);
            order.renew();
        }
    }
}
