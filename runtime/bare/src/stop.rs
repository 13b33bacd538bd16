//! The instant at which the sources end, once the program has named one.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use qsc_core::Time;

static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
/// The low half first. They are stored once, before `IS_SET`.
static HALVES: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
static IS_SET: AtomicBool = AtomicBool::new(false);

/// Has the sources end before the timestamp `end_ns`. The tasks then give their last results. Only the first call counts.
pub fn stop(end_ns: i64) {
    if !IS_CLAIMED.swap(true, Relaxed) {
        HALVES[0].store(end_ns as u32, Relaxed);
        HALVES[1].store((end_ns >> 32) as u32, Relaxed);
        IS_SET.store(true, Release);
    }
}

#[inline]
pub(crate) fn instant() -> Time {
    let half = |half: usize| i64::from(HALVES[half].load(Relaxed));
    if IS_SET.load(Acquire) { Time(half(1) << 32 | half(0)) } else { Time::NEVER }
}
