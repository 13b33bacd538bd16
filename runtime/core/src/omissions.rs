//! What a step leaves out of its results by the query's own meaning. That is no breach, but it is counted.
//!
//! An expression has no state to count in, so the counts belong to the thread, and whoever gives a
//! step its turn drains them afterwards. Without the feature `std` there are no threads, and all steps count together.
//!
//! A new kind is a variant here, and its name and message in the host's report, and its count in a library.

use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    /// An event that gives no row in an inner join.
    UnpairedEvent,
    /// A window that gives no row, since its input is undefined for a part of it.
    IncompleteWindow,
    /// A value that is NULL, since its type cannot hold it.
    Overflow,
    /// An infinite value that reaches a sink.
    InfiniteValue,
    /// A value of a source that is infinite, since its column cannot hold it.
    OutOfRange,
    /// A pulse that comes too early or too late to say how far a shaft has turned.
    IrregularPulse,
    /// A window of turns that gives no row, since it is longer than its `max` or shorter than its `min`.
    UnfitWindow,
}

impl Omission {
    pub const ALL: [Self; 7] = [
        Self::UnpairedEvent,
        Self::IncompleteWindow,
        Self::Overflow,
        Self::InfiniteValue,
        Self::OutOfRange,
        Self::IrregularPulse,
        Self::UnfitWindow,
    ];

    /// Counts so many at the timestamp `time`, for the step that has its turn.
    #[inline]
    pub fn count(self, count: u64, time: Time) {
        if count > 0 {
            thread::add(self, count, time);
        }
    }
}

/// Counts an overflow in a calculation on `operands`. An expression may be computed more than once
/// for a tuple, as the condition of an alarm is, so the same calculation at one instant counts once.
#[cold]
pub(crate) fn overflow(time: Time, operands: [i64; 2]) {
    if thread::is_new(time, operands) {
        Omission::Overflow.count(1, time);
    }
}

/// The most steps of a fused loop.
pub const STEPS: usize = 8;

pub(crate) use thread::count_for;
pub use thread::{drain, uncounted};

#[cfg(feature = "std")]
mod thread {
    use std::cell::Cell;

    use super::{Omission, STEPS, Time};

    /// For each kind, how many there were, and the timestamps of the first and the last.
    type Counts = [(u64, [Time; 2]); Omission::ALL.len()];
    /// The latest overflows with their steps, the newest first.
    type Calculations = [Option<(usize, Time, [i64; 2])>; 8];

    const NONE: Counts = [(0, [Time(0); 2]); Omission::ALL.len()];

    // They are constant at first and have no destructor, so no use of them allocates.
    thread_local! {
        /// Of the step that is drained next, and of those behind it in its loop.
        static COUNTS: [Cell<Counts>; STEPS] = const { [const { Cell::new(NONE) }; STEPS] };
        /// How many of those may have counted, and which does now.
        static USED: Cell<usize> = const { Cell::new(0) };
        static STEP: Cell<usize> = const { Cell::new(0) };
        static OVERFLOWS: Cell<Calculations> = const { Cell::new([None; 8]) };
    }

    /// What follows counts for this step of a fused loop. Outside of one that has to be 0.
    #[inline(always)]
    pub(crate) fn count_for(step: usize) {
        STEP.with(|current| current.set(step));
    }

    pub(super) fn add(kind: Omission, count: u64, time: Time) {
        let step = STEP.get();
        COUNTS.with(|steps| {
            let mut counts = steps[step].get();
            let (total, [first, _]) = counts[kind as usize];
            counts[kind as usize] = (total + count, [if total == 0 { time } else { first }, time]);
            steps[step].set(counts);
        });
        USED.set(USED.get().max(step + 1));
    }

    pub(super) fn is_new(time: Time, operands: [i64; 2]) -> bool {
        let (mut latest, calculation) = (OVERFLOWS.get(), Some((STEP.get(), time, operands)));
        let is_new = !latest.contains(&calculation);
        if is_new {
            latest.rotate_right(1);
            latest[0] = calculation;
            OVERFLOWS.set(latest);
        }
        is_new
    }

    /// Gives each kind that the step whose turn ends has counted to `report`, and forgets it.
    #[inline]
    pub fn drain(mut report: impl FnMut(Omission, u64, [Time; 2])) {
        if USED.get() > 0 {
            let counts = Omission::ALL.into_iter().zip(shift()).filter(|(_, (count, _))| *count > 0);
            counts.for_each(|(kind, (count, times))| report(kind, count, times));
        }
    }

    /// Takes the counts of the first step, and moves the others up.
    #[cold]
    fn shift() -> Counts {
        OVERFLOWS.take();
        let used = USED.replace(USED.get() - 1);
        COUNTS.with(|steps| steps[..used].iter().rfold(NONE, |behind, step| step.replace(behind)))
    }

    /// Runs `work`, whose results are no part of the query's.
    pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
        let (step, overflows) = (STEP.get(), OVERFLOWS.get());
        let (counts, result) = (COUNTS.with(|steps| steps[step].get()), work());
        COUNTS.with(|steps| steps[step].set(counts));
        OVERFLOWS.set(overflows);
        result
    }
}

#[cfg(not(feature = "std"))]
mod thread {
    use core::sync::atomic::AtomicU32;
    use core::sync::atomic::Ordering::Relaxed;

    use super::{Omission, Time};

    static COUNTS: [AtomicU32; Omission::ALL.len()] = [const { AtomicU32::new(0) }; Omission::ALL.len()];
    /// Hashes of the latest overflows, and how many there have been.
    static OVERFLOWS: [AtomicU32; 8] = [const { AtomicU32::new(0) }; 8];
    static NEXT: AtomicU32 = AtomicU32::new(0);

    pub(crate) fn count_for(_: usize) {}

    #[cold]
    pub(super) fn add(kind: Omission, count: u64, _: Time) {
        let count = count.try_into().unwrap_or(u32::MAX);
        _ = COUNTS[kind as usize].fetch_update(Relaxed, Relaxed, |total| Some(total.saturating_add(count)));
    }

    pub(super) fn is_new(time: Time, operands: [i64; 2]) -> bool {
        let mix =
            |hash: u64, word: i64| (hash.rotate_left(32) ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = (operands.into_iter().fold(mix(1, time.0), mix) >> 32) as u32 | 1;
        let is_new = OVERFLOWS.iter().all(|other| other.load(Relaxed) != hash);
        if is_new {
            OVERFLOWS[NEXT.fetch_add(1, Relaxed) as usize % OVERFLOWS.len()].store(hash, Relaxed);
        }
        is_new
    }

    /// Gives each kind that any step has counted to `report`, without timestamps, and forgets it.
    pub fn drain(mut report: impl FnMut(Omission, u64, [Time; 2])) {
        for (kind, total) in Omission::ALL.into_iter().zip(&COUNTS) {
            if let count @ 1.. = total.swap(0, Relaxed) {
                report(kind, count.into(), [Time::MIN; 2]);
            }
        }
    }

    /// Only samples for `qsc adapt` are such work, and a library takes none.
    pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
}

/// What this thread has counted since it was last asked.
#[cfg(test)]
pub(crate) fn taken() -> Vec<(Omission, u64, [i64; 2])> {
    let mut all = Vec::new();
    drain(|kind, count, times| all.push((kind, count, times.map(|time| time.0))));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_count_and_its_first_and_last_time() {
        Omission::IncompleteWindow.count(0, Time(1));
        Omission::IncompleteWindow.count(2, Time(3));
        uncounted(|| overflow(Time(4), [1, 2]));
        for (time, operand) in [(4, 2), (4, 3), (4, 2), (5, 2)] {
            overflow(Time(time), [1, operand]);
        }
        Omission::IncompleteWindow.count(1, Time(7));
        assert_eq!(taken(), [(Omission::IncompleteWindow, 3, [3, 7]), (Omission::Overflow, 3, [4, 5])]);
        assert_eq!(taken(), []);
    }
}
