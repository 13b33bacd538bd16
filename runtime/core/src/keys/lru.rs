//! A table that knows which of its keys has been silent the longest.

use super::{Key, NONE, TOO_MANY, Table, Witnesses};
use crate::{State, Tape, Time, pass};

#[derive(Clone, Copy)]
pub struct Aged<V> {
    older: u32,
    newer: u32,
    /// When it was last touched.
    pub(crate) time: Time,
    pub(crate) value: V,
}

impl<V> Aged<V> {
    pub(crate) const fn new(value: V) -> Self {
        Self { older: NONE, newer: NONE, time: Time(0), value }
    }
}

pub struct LruTable<const N: usize, V: 'static> {
    /// Keys come and go only through `LruTable`.
    pub(crate) table: Table<N, Aged<V>>,
    oldest: u32,
    newest: u32,
    /// With these, a key that finds no room takes that of the one that has been silent the longest.
    pub(crate) witnesses: Option<Witnesses>,
}

impl<const N: usize, V> LruTable<N, V> {
    pub(crate) fn new(table: Table<N, Aged<V>>) -> Self {
        Self { table, oldest: NONE, newest: NONE, witnesses: None }
    }

    #[inline]
    pub(crate) fn oldest(&self) -> Option<u32> {
        (self.oldest != NONE).then_some(self.oldest)
    }

    /// From the oldest on.
    pub(crate) fn slots(&self) -> impl Iterator<Item = u32> {
        core::iter::successors(self.oldest(), |&slot| {
            Some(self.table[slot].newer).filter(|&next| next != NONE)
        })
    }

    /// The same for changing their values.
    pub(crate) fn each(&mut self, mut visit: impl FnMut(&Key<N>, &mut Aged<V>)) {
        let mut slot = self.oldest;
        while slot != NONE {
            let (key, entry) = (*self.table.key(slot), &mut self.table[slot]);
            visit(&key, entry);
            slot = entry.newer;
        }
    }

    /// As [`Table::insert`].
    #[inline]
    pub(crate) fn insert(&mut self, key: Key<N>, time: Time) -> Option<u32> {
        self.table.insert(key).inspect(|&slot| self.append(slot, time))
    }

    /// Makes room for a key, if it has none and may drop one early.
    #[inline]
    pub(crate) fn evict(&mut self, now: Time) {
        if self.table.len() == self.table.capacity()
            && let (Some(slot), Some(witnesses)) = (self.oldest(), &mut self.witnesses)
            && witnesses.note(self.table.key(slot), self.table[slot].time, now)
        {
            self.remove(slot);
        }
    }

    #[inline]
    pub(crate) fn touch(&mut self, slot: u32, time: Time) {
        self.unlink(slot);
        self.append(slot, time);
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: u32) {
        self.unlink(slot);
        self.table.remove(slot);
    }

    #[inline]
    fn append(&mut self, slot: u32, time: Time) {
        let (older, entry) = (core::mem::replace(&mut self.newest, slot), &mut self.table[slot]);
        (entry.older, entry.newer, entry.time) = (older, NONE, time);
        *(if older == NONE { &mut self.oldest } else { &mut self.table[older].newer }) = slot;
    }

    #[inline]
    fn unlink(&mut self, slot: u32) {
        let Aged { older, newer, .. } = self.table[slot];
        *(if older == NONE { &mut self.oldest } else { &mut self.table[older].newer }) = newer;
        *(if newer == NONE { &mut self.newest } else { &mut self.table[newer].older }) = older;
    }
}

/// Key by key, from the oldest on, so that a table of another size can take them.
impl<const N: usize, V: State> State for LruTable<N, V> {
    fn pass(&mut self, tape: &mut Tape) {
        let mut slot = self.oldest;
        for _ in 0..Witnesses::pass_with(&mut self.witnesses, self.table.len(), tape) {
            let mut key = if tape.is_loading() { Key::LEAST } else { *self.table.key(slot) };
            key.pass(tape);
            if tape.is_loading() {
                if self.newest != NONE {
                    self.evict(self.table[self.newest].time);
                }
                let Some(new) = self.insert(key, Time::MIN) else {
                    tape.require(false, TOO_MANY);
                    return;
                };
                slot = new;
            }
            let entry = &mut self.table[slot];
            pass!(tape, entry.time, entry.value);
            slot = entry.newer;
        }
    }
}
