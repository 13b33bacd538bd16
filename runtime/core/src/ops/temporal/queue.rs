//! The tuples that wait for their look-ahead, and the value of `until` for the oldest of them.
//!
//! That value is a fold over the queue. Each push and each pop takes at most three merges, however long the queue is: this
//! is DABA Lite (Tangwongsan, Hirzel and Schneider, 2021), two stacks whose flip is spread over the later operations.

use crate::margin::Rank;
use crate::{Row, Tuple};

/// What a run of tuples comes to, for each of `N` calls of `until(a, b)`.
#[derive(Clone, Copy)]
pub(super) struct Stretch<const N: usize> {
    /// The lowest a.
    lasts: [Rank; N],
    /// The value at its first tuple, if nothing followed.
    pub reaches: [Rank; N],
}

impl<const N: usize> Stretch<N> {
    pub const EMPTY: Self = Self { lasts: [Rank::TRUE; N], reaches: [Rank::FALSE; N] };
    pub const UNKNOWN: Self = Self { lasts: [Rank::NULL; N], reaches: [Rank::NULL; N] };

    #[inline]
    pub fn of(operands: [[f64; 2]; N]) -> Self {
        Self { lasts: operands.map(|[a, _]| Rank::of(a)), reaches: operands.map(|[_, b]| Rank::of(b)) }
    }

    #[inline]
    pub fn then(mut self, later: &Self) -> Self {
        for call in 0..N {
            self.reaches[call] = self.reaches[call].max(self.lasts[call].min(later.reaches[call]));
            self.lasts[call] = self.lasts[call].min(later.lasts[call]);
        }
        self
    }
}

/// A slot of the queue.
#[derive(Clone, Copy)]
pub struct Waiting<T, const N: usize> {
    tuple: Tuple<T>,
    /// Its own, or the fold from it to the end of its part of the queue.
    stretch: Stretch<N>,
}

impl<T: Row, const N: usize> Waiting<T, N> {
    pub const NONE: Self = Self { tuple: Tuple::NONE, stretch: Stretch::EMPTY };
}

/// A ring with one slot to spare. Its parts follow each other, and each begins at the slot of its name.
pub(super) struct Queue<T: 'static, const N: usize> {
    slots: &'static mut [Waiting<T, N>],
    /// Folded up to `back`.
    front: usize,
    /// Folded up to `right`.
    left: usize,
    /// Not folded.
    right: usize,
    /// Folded up to `back`.
    folded: usize,
    /// Not folded.
    back: usize,
    end: usize,
    /// The folds from `right` to `back`, and from there to `end`.
    middle: Stretch<N>,
    rest: Stretch<N>,
}

impl<T: Row, const N: usize> Queue<T, N> {
    pub fn new(slots: &'static mut [Waiting<T, N>]) -> Self {
        assert!(slots.len() > 3, "the storage is too small for a queue");
        let ([front, left, right, folded, back, end], [middle, rest]) = ([0; 6], [Stretch::EMPTY; 2]);
        Self { slots, front, left, right, folded, back, end, middle, rest }
    }

    #[inline]
    fn after(&self, slot: usize, count: usize) -> usize {
        if slot + count < self.slots.len() { slot + count } else { slot + count - self.slots.len() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.after(self.end, self.slots.len() - self.front)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.after(self.end, 1) == self.front
    }

    /// The tuple that `place` others come before.
    #[inline]
    pub fn get(&self, place: usize) -> &Tuple<T> {
        &self.slots[self.after(self.front, place)].tuple
    }

    #[inline]
    fn up_to_back(&self, slot: usize) -> &Stretch<N> {
        if slot == self.back { &Stretch::EMPTY } else { &self.slots[slot].stretch }
    }

    #[inline]
    pub fn fold(&self) -> Stretch<N> {
        self.up_to_back(self.front).then(&self.rest)
    }

    /// It must not be full.
    #[inline]
    pub fn push(&mut self, tuple: Tuple<T>, stretch: Stretch<N>) {
        self.slots[self.end] = Waiting { tuple, stretch };
        (self.end, self.rest) = (self.after(self.end, 1), self.rest.then(&stretch));
        self.flip_a_little();
    }

    /// It must not be empty.
    #[inline]
    pub fn pop(&mut self) {
        self.front = self.after(self.front, 1);
        self.flip_a_little();
    }

    #[inline(always)]
    fn flip_a_little(&mut self) {
        if self.front == self.back {
            [self.left, self.right, self.folded, self.back] = [self.end; 4];
            [self.middle, self.rest] = [Stretch::EMPTY; 2];
            return;
        }
        if self.left == self.back {
            (self.left, self.folded, self.back) = (self.front, self.end, self.end);
            (self.middle, self.rest) = (self.rest, Stretch::EMPTY);
        }
        if self.left == self.right {
            [self.left, self.right, self.folded] = [self.after(self.left, 1); 3];
            return;
        }
        let (left, earlier) = (self.left, self.after(self.folded, self.slots.len() - 1));
        self.slots[left].stretch = self.slots[left].stretch.then(&self.middle);
        self.slots[earlier].stretch = self.slots[earlier].stretch.then(self.up_to_back(self.folded));
        (self.left, self.folded) = (self.after(left, 1), earlier);
    }
}
