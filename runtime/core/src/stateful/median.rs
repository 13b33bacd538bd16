//! `moving_median`: two tournaments, one for the largest of the lower half and one for the least of the upper.
//!
//! A new value takes the leaf of the oldest, or changes places with the winner of the other half. Either way one path
//! of each tournament is played again. No branch depends on the data, so every value takes the same time.

use core::hint::select_unpredictable;

use crate::order::{key_of, value_of};
use crate::{State, Tape};

/// A node of a tournament.
#[derive(Clone, Copy)]
pub struct Contender {
    /// The greatest key below it. The upper half has its keys inverted.
    key: i64,
    /// Whose key that is. Values take the seats `0..N` in turn.
    seat: u32,
    /// Apart from that: the leaf of the seat that has this node's number.
    leaf: u32,
}

impl Contender {
    pub const NONE: Self = Self { key: i64::MIN, seat: 0, leaf: 0 };
}

/// The children of node n are 2n and 2n + 1. Node 2 is the final of the lower half, and node 3 that of the upper.
pub struct MovingMedian<const N: usize> {
    nodes: &'static mut [Contender],
    /// The seat of the oldest value.
    oldest: usize,
    /// The values since it began, up to `N`. The other seats have stale ones.
    count: usize,
}

impl<const N: usize> MovingMedian<N> {
    /// Of each half. The lower has the middle value.
    const LEAVES: usize = N.div_ceil(2).next_power_of_two();
    const NODES: usize = 4 * Self::LEAVES;

    pub fn new(nodes: &'static mut [Contender]) -> Self {
        assert!(N >= 2 && nodes.len() == Self::NODES, "the storage does not fit");
        for seat in 0..N {
            let leaf = (2 + seat % 2) * Self::LEAVES + seat / 2;
            Self::play(nodes, leaf, Self::inversion(leaf), seat as u32);
        }
        Self { nodes, oldest: 0, count: 0 }
    }

    #[inline(always)]
    fn inversion(leaf: usize) -> i64 {
        -i64::from(leaf >= 3 * Self::LEAVES)
    }

    /// Puts a seat's key on `leaf`, and finds the winners above that.
    #[inline(always)]
    fn play(nodes: &mut [Contender], leaf: usize, mut key: i64, mut seat: u32) {
        // The remainders change nothing, and spare the checks of the indices.
        let (nodes, mut node) = (&mut nodes[..Self::NODES], leaf % Self::NODES);
        nodes[seat as usize % Self::NODES].leaf = leaf as u32;
        for _ in 0..Self::LEAVES.ilog2() {
            (nodes[node].key, nodes[node].seat) = (key, seat);
            let rival = nodes[node ^ 1];
            let loses = rival.key > key;
            key = select_unpredictable(loses, rival.key, key);
            seat = select_unpredictable(loses, rival.seat, seat);
            node /= 2;
        }
        (nodes[node].key, nodes[node].seat) = (key, seat);
    }

    /// NULL until it has `N` values.
    #[inline]
    pub fn next(&mut self, value: f64) -> f64 {
        if !value.is_finite() {
            return f64::NAN;
        }
        let (nodes, seat) = (&mut self.nodes[..Self::NODES], self.oldest as u32);
        let leaf = nodes[self.oldest % Self::NODES].leaf as usize;
        let key = key_of(value) ^ Self::inversion(leaf);
        let other = nodes[3 - usize::from(leaf >= 3 * Self::LEAVES)];
        let other_leaf = nodes[other.seat as usize % Self::NODES].leaf as usize;
        let crosses = key > !other.key;
        let stays = select_unpredictable(crosses, !other.key, key);
        let goes = select_unpredictable(crosses, !key, other.key);
        Self::play(nodes, leaf, stays, select_unpredictable(crosses, other.seat, seat));
        Self::play(nodes, other_leaf, goes, select_unpredictable(crosses, seat, other.seat));
        self.oldest = if self.oldest + 1 == N { 0 } else { self.oldest + 1 };
        self.count = N.min(self.count + 1);
        match value_of(nodes[2].key) {
            _ if self.count < N => f64::NAN,
            lower if N % 2 == 1 => lower,
            lower => lower.midpoint(value_of(!nodes[3].key)),
        }
    }

    pub fn interrupt(&mut self) {
        self.count = 0;
    }
}

impl<const N: usize> State for MovingMedian<N> {
    /// Its values, from the oldest on.
    fn pass(&mut self, tape: &mut Tape) {
        let count = tape.count(self.count).min(N);
        if tape.is_loading() {
            self.interrupt();
        }
        for age in (1..=count).rev() {
            let leaf = self.nodes[(self.oldest + N - age) % N].leaf as usize;
            let mut value = value_of(self.nodes[leaf].key ^ Self::inversion(leaf));
            value.pass(tape);
            if tape.is_loading() {
                self.next(value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{loaded, saved};

    fn agrees<const N: usize>() {
        let new = || MovingMedian::<N>::new(vec![Contender::NONE; MovingMedian::<N>::NODES].leak());
        let (mut rng, mut median, mut values) = (fastrand::Rng::with_seed(N as u64), new(), Vec::new());
        for step in 0..6000 {
            let value = match (step / 500 % 4, rng.usize(..40)) {
                (_, odd @ 0..6) => [f64::NAN, f64::INFINITY, -0.0, 0.0, f64::MAX, f64::MIN][odd],
                (0, _) => rng.f64() - 0.5,
                (1, _) => f64::from(rng.i8(-2..3)),
                (trend, _) => f64::from(step) * (f64::from(trend) - 2.5),
            };
            values.extend(value.is_finite().then_some(value));
            let wanted = values.last_chunk::<N>().copied().filter(|_| value.is_finite()).map(|mut latest| {
                latest.sort_by(f64::total_cmp);
                latest[(N - 1) / 2].midpoint(latest[N / 2]).to_bits()
            });
            assert_eq!(crate::sql::known(median.next(value)).map(f64::to_bits), wanted, "{N} at {step}");
            match rng.u32(..600) {
                0 => (median.interrupt(), values.clear()).0,
                1..20 => median = loaded(new(), saved(&mut median, 4096)).unwrap(),
                _ => {}
            }
        }
    }

    #[test]
    fn is_the_middle_of_the_sorted_values_through_gaps_and_hand_overs() {
        let lengths = [agrees::<2>, agrees::<3>, agrees::<4>, agrees::<9>, agrees::<16>, agrees::<101>];
        lengths.into_iter().for_each(|test| test());
    }
}
