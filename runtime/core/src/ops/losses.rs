//! The declared bounds that the data has exceeded.

use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The density for which a `delay` keeps its history.
    History,
    /// `max_groups`.
    Groups,
    /// `max_per_key`.
    PerKey,
    /// The density for which a `match` keeps its window.
    Window,
    /// That no tuple follows the punctuation of its key.
    Punctuation,
    /// The lag of a `match`'s partners, and the silence of a key, as `qsc adapt` has tightened them.
    Lag,
    Idle,
    /// That a key is used again only once all inputs of a `union` or a `match` have closed it.
    Reuse,
    /// The density for which a quantile keeps the values of its window.
    Values,
    /// `max_open` of a `rainflow`.
    Reversals,
}

impl Bound {
    pub const ALL: [Self; 10] = {
        use Bound::*;
        [History, Groups, PerKey, Window, Punctuation, Lag, Idle, Reuse, Values, Reversals]
    };
}

/// Those of one turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// For each bound, the tuples that exceeded it, and the timestamps of the first and the last.
    counts: [(u64, [Time; 2]); Bound::ALL.len()],
    any: bool,
}

impl Losses {
    #[inline]
    pub fn add(&mut self, bound: Bound, count: usize, time: Time) {
        if count > 0 {
            let (total, [first, last]) = &mut self.counts[bound as usize];
            *first = if *total == 0 { time } else { *first };
            (*total, *last, self.any) = (*total + count as u64, time, true);
        }
    }

    /// Gives each bound that was exceeded to `report`, and forgets it.
    #[inline]
    pub fn drain(&mut self, mut report: impl FnMut(Bound, u64, [Time; 2])) {
        if self.any {
            let counts = Bound::ALL.into_iter().zip(core::mem::take(self).counts);
            counts
                .filter(|(_, (count, _))| *count > 0)
                .for_each(|(bound, (count, times))| report(bound, count, times));
        }
    }
}
