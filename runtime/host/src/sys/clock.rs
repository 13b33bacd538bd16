//! Clocks, and sleeping by them.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::UNIX_EPOCH;

use qsc_core::{Span, Time};
use rustix::thread::futex;
use rustix::time::Timespec;

const SECOND: i64 = 1_000_000_000;

pub(super) fn timespec(nanos: i64) -> Timespec {
    Timespec { tv_sec: nanos / SECOND, tv_nsec: nanos % SECOND }
}

/// In a static executable only the C library finds the vDSO, without which each reading is a system call.
#[inline]
#[allow(unsafe_code)]
fn read(clock: libc::clockid_t) -> Time {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Time(time.tv_sec * SECOND + time.tv_nsec)
}

/// The monotonic clock.
#[inline]
pub fn now() -> Time {
    read(libc::CLOCK_MONOTONIC)
}

/// The host's oscillator, which no time service slews.
#[cfg(feature = "alsa")]
pub fn raw_time() -> Time {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// A clock that runs only while the calling thread does. It is slow to read.
pub fn thread_time() -> Time {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// How long the calling thread has not run since it last asked. It is as slow as `thread_time`.
pub fn time_away() -> Span {
    thread_local!(static SO_FAR: Cell<Span> = const { Cell::new(Span::ZERO) });
    let used = thread_time();
    let so_far = now() - used;
    Span(so_far.0 - SO_FAR.replace(so_far).0)
}

/// The system's clock, which may step.
pub fn system_time() -> Time {
    Time(UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64)
}

/// How far Unix time is ahead of the monotonic clock.
static UNIX_OFFSET: OnceLock<Span> = OnceLock::new();

/// The system's clock as it stood at the first call, carried on by the monotonic clock.
pub fn unix_time() -> Time {
    let offset = *UNIX_OFFSET.get_or_init(|| system_time() - now());
    now() + offset
}

/// Has `unix_time` go on with the clock of an earlier executable instead.
pub fn set_unix_time(time: Time) {
    UNIX_OFFSET.get_or_init(|| time - now());
}

/// Sleeps until the monotonic clock reaches `deadline`. Returns false at once when `word` is or
/// becomes something other than `value`.
pub fn sleep_while(word: &AtomicU32, value: u32, deadline: Time) -> bool {
    while word.load(Ordering::Acquire) == value {
        if now() >= deadline {
            return true;
        }
        let until = timespec(deadline.0);
        let _ = futex::wait_bitset(word, futex::Flags::PRIVATE, value, Some(&until), NonZeroU32::MAX);
    }
    false
}

/// Changes `word` and wakes all who sleep on it.
pub fn announce(word: &AtomicU32, value: u32) {
    word.store(value, Ordering::Release);
    let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
}
