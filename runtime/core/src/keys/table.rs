//! A hash table in which each bucket is an AVL tree.
//!
//! Ordinary keys are found in one or two steps. Keys that were chosen to collide share one tree, and
//! are found in at most 1.45 · log₂(n + 2). So the bound rests on no secret, and any n keys fit in
//! n slots. With a single bucket, the table is ordered.

use core::ops::{Index, IndexMut};

use super::prefetch::prefetch;
use super::{Key, NONE};

#[derive(Clone, Copy)]
pub(super) struct Slot<const N: usize, V> {
    key: Key<N>,
    /// The trees of lesser and of greater keys. In a free slot, the first is the next free one.
    children: [u32; 2],
    /// 0 in a free slot.
    height: u8,
    value: V,
}

impl<const N: usize, V> Slot<N, V> {
    pub const fn new(value: V) -> Self {
        Self { key: Key::LEAST, children: [NONE; 2], height: 0, value }
    }
}

/// A key keeps its slot until it is removed.
pub struct Table<const N: usize, V: 'static> {
    slots: &'static mut [Slot<N, V>],
    buckets: &'static mut [u32],
    /// The slot that was freed last, which is the likeliest to be in a cache.
    free: u32,
    /// The slots from here on are free too, and in no list. An empty table so fills from its start.
    fresh: u32,
    len: usize,
}

impl<const N: usize, V> Table<N, V> {
    /// The number of `buckets` is a power of two.
    pub(super) fn new(slots: &'static mut [Slot<N, V>], buckets: &'static mut [u32]) -> Self {
        assert!(buckets.len().is_power_of_two() && slots.len() < NONE as usize, "a table has an odd size");
        buckets.fill(NONE);
        Self { slots, buckets, free: NONE, fresh: 0, len: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(crate) fn key(&self, slot: u32) -> &Key<N> {
        &self.slots[slot as usize].key
    }

    pub(crate) fn is_used(&self, slot: u32) -> bool {
        self.height(slot) > 0
    }

    #[inline]
    fn bucket(&self, key: &Key<N>) -> usize {
        key.hash() as usize & (self.buckets.len() - 1)
    }

    /// Whether it may have left the nearest cache between two tuples of a key.
    #[inline]
    fn is_large(&self) -> bool {
        size_of_val(self.slots) > 64 << 10
    }

    /// The buckets of up to `M` `keys`. It begins to fetch their first slots, so that the misses of the cache overlap.
    #[inline]
    pub(crate) fn buckets<const M: usize>(&self, keys: impl Iterator<Item = Key<N>>) -> [u32; M] {
        let (mut buckets, mut count) = ([0; M], 0);
        for (bucket, key) in buckets.iter_mut().zip(keys) {
            (*bucket, count) = (self.bucket(&key) as u32, count + 1);
            if self.is_large() {
                prefetch(self.buckets, *bucket as usize);
            }
        }
        if self.is_large() {
            buckets[..count].iter().for_each(|&bucket| self.prefetch(self.buckets[bucket as usize]));
        }
        buckets
    }

    /// Begins to fetch the slot at `place`, if there is one.
    #[inline]
    pub(crate) fn prefetch(&self, place: u32) {
        prefetch(self.slots, (place as usize).min(self.slots.len()));
    }

    /// Begins to fetch what the removal of the key at `place` needs beside its slot.
    #[inline]
    pub(crate) fn prefetch_bucket(&self, place: u32) {
        prefetch(self.buckets, self.bucket(self.key(place)));
    }

    #[inline]
    pub(crate) fn find(&self, key: &Key<N>) -> Option<u32> {
        self.find_in(self.bucket(key) as u32, key)
    }

    /// The same for a key whose `bucket` is known.
    #[inline]
    pub(crate) fn find_in(&self, bucket: u32, key: &Key<N>) -> Option<u32> {
        let mut place = self.buckets[bucket as usize];
        loop {
            let slot = self.slots.get(place as usize)?;
            if slot.key == *key {
                return Some(place);
            }
            place = slot.children[usize::from(slot.key.precedes(key))];
        }
    }

    /// The least key that is not less than `key`, in an ordered table.
    pub(crate) fn first_from(&self, key: &Key<N>) -> Option<u32> {
        debug_assert_eq!(self.buckets.len(), 1);
        let (mut place, mut found) = (self.buckets[0], None);
        while let Some(slot) = self.slots.get(place as usize) {
            found = if slot.key >= *key { Some(place) } else { found };
            place = slot.children[usize::from(slot.key < *key)];
        }
        found
    }

    /// Gives a key that it does not have a slot, whose value is left from earlier. `None` if it is full.
    #[inline]
    pub(crate) fn insert(&mut self, key: Key<N>) -> Option<u32> {
        let (place, bucket) = (self.free.min(self.fresh), self.bucket(&key));
        let slot = self.slots.get_mut(place as usize)?;
        if place == self.fresh {
            self.fresh += 1;
        } else {
            self.free = slot.children[0];
        }
        self.len += 1;
        (slot.key, slot.children, slot.height) = (key, [NONE; 2], 1);
        // Most keys have a bucket to themselves.
        let tree = self.buckets[bucket];
        self.buckets[bucket] = if tree == NONE { place } else { self.attach(tree, place) };
        Some(place)
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: u32) {
        let bucket = self.bucket(self.key(place));
        let tree = self.buckets[bucket];
        self.buckets[bucket] = if self.height(tree) == 1 { NONE } else { self.detach(tree, place) };
        let slot = &mut self.slots[place as usize];
        (slot.children[0], slot.height) = (self.free, 0);
        (self.free, self.len) = (place, self.len - 1);
        if self.len == 0 {
            (self.free, self.fresh) = (NONE, 0);
        }
    }

    #[inline]
    fn height(&self, tree: u32) -> u8 {
        self.slots.get(tree as usize).map_or(0, |slot| slot.height)
    }

    #[inline]
    fn children(&mut self, tree: u32) -> &mut [u32; 2] {
        &mut self.slots[tree as usize].children
    }

    /// Applies `change` to the side of `tree` on which `place` belongs. Like all that follow, it
    /// returns the new root.
    #[inline]
    fn below(&mut self, tree: u32, place: u32, change: fn(&mut Self, u32, u32) -> u32) -> u32 {
        let side = usize::from(self.key(place) > self.key(tree));
        let child = self.children(tree)[side];
        self.children(tree)[side] = change(self, child, place);
        self.balanced(tree)
    }

    fn attach(&mut self, tree: u32, place: u32) -> u32 {
        if tree == NONE { place } else { self.below(tree, place, Self::attach) }
    }

    fn detach(&mut self, tree: u32, place: u32) -> u32 {
        match *self.children(tree) {
            _ if tree != place => self.below(tree, place, Self::detach),
            [only, NONE] | [NONE, only] => only,
            [lesser, greater] => {
                let mut successor = greater;
                while self.children(successor)[0] != NONE {
                    successor = self.children(successor)[0];
                }
                *self.children(successor) = [lesser, self.detach(greater, successor)];
                self.balanced(successor)
            }
        }
    }

    /// Renews the height of `tree`, and returns those of its sides.
    fn measure(&mut self, tree: u32) -> [u8; 2] {
        let heights = (*self.children(tree)).map(|child| self.height(child));
        self.slots[tree as usize].height = 1 + heights[0].max(heights[1]);
        heights
    }

    /// Makes the child on `side` the root.
    fn rotated(&mut self, tree: u32, side: usize) -> u32 {
        let child = self.children(tree)[side];
        self.children(tree)[side] = core::mem::replace(&mut self.children(child)[1 - side], tree);
        self.measure(tree);
        self.measure(child);
        child
    }

    fn balanced(&mut self, tree: u32) -> u32 {
        let [lesser, greater] = self.measure(tree);
        if lesser.abs_diff(greater) < 2 {
            return tree;
        }
        let side = usize::from(greater > lesser);
        let child = self.children(tree)[side];
        let heights = self.measure(child);
        if heights[1 - side] > heights[side] {
            self.children(tree)[side] = self.rotated(child, 1 - side);
        }
        self.rotated(tree, side)
    }
}

#[cfg(test)]
impl<const N: usize, V> Table<N, V> {
    pub(crate) fn leaked(slots: usize, buckets: usize, value: V) -> Self
    where
        V: Copy,
    {
        Self::leaked_with(slots, buckets, || value)
    }

    pub(crate) fn leaked_with(slots: usize, buckets: usize, value: impl Fn() -> V) -> Self {
        Self::new(Vec::from_iter((0..slots).map(|_| Slot::new(value()))).leak(), vec![0; buckets].leak())
    }
}

impl<const N: usize, V> Index<u32> for Table<N, V> {
    type Output = V;
    #[inline]
    fn index(&self, slot: u32) -> &V {
        &self.slots[slot as usize].value
    }
}

impl<const N: usize, V> IndexMut<u32> for Table<N, V> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut V {
        &mut self.slots[slot as usize].value
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn table(slots: usize, buckets: usize) -> Table<1, ()> {
        Table::leaked(slots, buckets, ())
    }

    /// By walking the tree, not by what it says of itself.
    fn depth(table: &Table<1, ()>, tree: u32) -> usize {
        let slot = table.slots.get(tree as usize);
        slot.map_or(0, |slot| 1 + slot.children.map(|child| depth(table, child)).into_iter().max().unwrap())
    }

    fn assert_shallow(table: &Table<1, ()>) {
        let deepest = table.buckets.iter().map(|&tree| depth(table, tree)).max().unwrap();
        assert!(deepest as f64 <= 1.45 * (table.len() as f64 + 2.0).log2(), "{deepest} for {}", table.len());
    }

    #[test]
    fn agrees_with_a_map() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (slots, buckets) = (random.usize(0..200), [1, 4, 512][seed as usize % 3]);
            let (mut table, mut map) = (table(slots, buckets), BTreeMap::new());
            for step in 0..2000 {
                if step % 700 == 699 {
                    core::mem::take(&mut map).into_values().for_each(|slot| table.remove(slot));
                }
                let key = Key([random.u64(0..300)]);
                assert_eq!(table.find(&key), map.get(&key).copied());
                if buckets == 1 {
                    assert_eq!(table.first_from(&key), map.range(key..).next().map(|(_, &slot)| slot));
                }
                match map.remove(&key) {
                    Some(slot) => table.remove(slot),
                    None => {
                        let slot = table.insert(key);
                        assert_eq!(slot.is_some(), map.len() < slots);
                        map.extend(slot.map(|slot| (key, slot)));
                    }
                }
                assert_eq!(table.len(), map.len());
                assert_shallow(&table);
            }
        }
    }

    #[test]
    fn keys_that_are_crafted_to_collide_all_fit_and_are_found_in_few_steps() {
        let mut table = table(1000, 4096);
        let keys: Vec<_> = (0..).map(|n| Key([n])).filter(|key| table.bucket(key) == 7).take(1000).collect();
        let slots: Vec<_> = keys.iter().map(|&key| table.insert(key)).collect();
        assert!(keys.iter().zip(slots).all(|(key, slot)| slot.is_some() && table.find(key) == slot));
        assert_shallow(&table);
    }

    #[test]
    fn ordinary_keys_spread() {
        for stride in [1, 2, 10, 1000, 1 << 16, 1_000_000, 1 << 32, 1 << 48] {
            let mut table = table(4096, 16_384);
            (0..4096).for_each(|n| _ = table.insert(Key([n * stride])));
            assert!(table.buckets.iter().filter(|&&tree| tree != NONE).count() > 3400, "{stride}");
            let mut table = Table::<2, ()>::leaked(4096, 16_384, ());
            (0..4096).for_each(|n| _ = table.insert(Key::LEAST.with(0, Some((n * stride) as i64))));
            assert!(table.buckets.iter().filter(|&&tree| tree != NONE).count() > 3400, "{stride}");
        }
    }
}
