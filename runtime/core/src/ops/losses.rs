//! The declared bounds that the data has exceeded.

use crate::Time;
use crate::hosted::Hosted;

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
    counts: [usize; Bound::ALL.len()],
    times: Hosted<[[Time; 2]; Bound::ALL.len()]>,
    any: bool,
}

impl Losses {
    #[inline]
    pub fn add(&mut self, bound: Bound, count: usize, time: Time) {
        if count > 0 {
            let total = &mut self.counts[bound as usize];
            if let Some([first, last]) = self.times.get_mut().map(|times| &mut times[bound as usize]) {
                (*first, *last) = (if *total == 0 { time } else { *first }, time);
            }
            (*total, self.any) = (total.saturating_add(count), true);
        }
    }

    /// Gives each bound that was exceeded to `report`, and forgets it. Without `std` the times are `Time::MIN`.
    #[inline]
    pub fn drain(&mut self, mut report: impl FnMut(Bound, u64, [Time; 2])) {
        if self.any {
            let Self { counts, times, .. } = core::mem::take(self);
            for (bound, count) in Bound::ALL.into_iter().zip(counts).filter(|(_, count)| *count > 0) {
                report(
                    bound,
                    count as u64,
                    times.get().map_or([Time::MIN; 2], |times| times[bound as usize]),
                );
            }
        }
    }
}
