//! The summary of the latest n panes, with four merges per pane at worst, whatever n is.
//!
//! Two stacks would do as well on average, but their flip takes n merges at once, which a period
//! would have to be sized for. Here panes form blocks of n / 2. A window is a suffix of the block
//! before last, all of the last block, and the filled part of the current one. The last block is
//! turned into its suffixes one pane at a time while the current one fills.

use super::Summary;
use crate::state::pass;
use crate::{State, Tape};

pub struct Sliding<S: 'static> {
    panes: usize,
    /// Three blocks, which take turns.
    storage: &'static mut [S],
    /// Where the current block, the last one and the one before start.
    blocks: [usize; 3],
    /// Complete blocks behind the current one, in `0..=2`.
    complete: usize,
    /// Panes in the current block, in `0..panes / 2`.
    filled: usize,
    current: S,
    last: S,
}

impl<S: Summary> Sliding<S> {
    /// `storage` holds `3 * (panes / 2)` summaries.
    pub fn new(panes: usize, storage: &'static mut [S]) -> Self {
        let block = panes / 2;
        assert!(panes > 0 && storage.len() == 3 * block, "the storage does not fit the window");
        let blocks = [0, block, 2 * block];
        Self { panes, storage, blocks, complete: 0, filled: 0, current: S::EMPTY, last: S::EMPTY }
    }

    pub fn clear(&mut self) {
        (self.complete, self.filled, self.current, self.last) = (0, 0, S::EMPTY, S::EMPTY);
    }

    /// Adds a pane, and returns the window that ends with it.
    pub fn push(&mut self, pane: S) -> S {
        let block = self.panes / 2;
        if block == 0 {
            return pane;
        }
        let [current, last, before] = self.blocks;
        self.storage[current + self.filled] = pane;
        self.current.merge(&pane);
        if self.complete > 0 && self.filled > 0 {
            let later = self.storage[last + block - self.filled];
            self.storage[last + block - self.filled - 1].merge(&later);
        }
        self.filled += 1;

        let reach = self.panes - block - self.filled;
        let mut window =
            if self.complete == 2 && reach > 0 { self.storage[before + block - reach] } else { S::EMPTY };
        window.merge(&self.last);
        window.merge(&self.current);

        if self.filled == block {
            self.blocks = [before, current, last];
            self.last = core::mem::replace(&mut self.current, S::EMPTY);
            (self.filled, self.complete) = (0, 2.min(self.complete + 1));
        }
        window
    }
}

impl<S: Summary> State for Sliding<S> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, *self.storage, self.blocks, self.complete, self.filled, self.current, self.last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Time;

    /// A range of panes that refuses to merge with any but its successor.
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Range(Option<(usize, usize)>);

    impl State for Range {
        fn pass(&mut self, tape: &mut Tape) {
            self.0.pass(tape);
        }
    }

    impl Summary for Range {
        type Input = [f64; 0];
        type Output = [f64; 0];
        const EMPTY: Self = Self(None);
        fn add(&mut self, _: Time, _: &[f64; 0]) {}
        fn merge(&mut self, later: &Self) {
            if let (Some((from, to)), Some((next, end))) = (self.0, later.0) {
                assert_eq!(to, next);
                self.0 = Some((from, end));
            }
            self.0 = self.0.or(later.0);
        }
        fn finish(&self, _: Time) -> [f64; 0] {
            []
        }
    }

    #[test]
    fn a_window_is_exactly_its_panes_in_order() {
        for panes in 1..40 {
            let mut sliding = Sliding::new(panes, vec![Range::EMPTY; 3 * (panes / 2)].leak());
            for length in [5 * panes + 1, 3 * panes] {
                for n in 0..length {
                    let window = sliding.push(Range(Some((n, n + 1))));
                    assert_eq!(window, Range(Some(((n + 1).saturating_sub(panes), n + 1))));
                }
                sliding.clear();
            }
        }
    }
}
