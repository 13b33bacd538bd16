//! What the functions of a C header are made of.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use qsc_core::Text;

use crate::counts::COUNTERS;

const EMPTY: u8 = 0;
const FREE: u8 = 1;
const BUSY: u8 = 2;

/// The end of a port, or a task, in a `static`. C cannot own one, so a call finds out whether it is alone.
pub struct Handle<T> {
    state: AtomicU8,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only the call that has made the state `BUSY` touches the value.
unsafe impl<T: Send> Sync for Handle<T> {}

impl<T> Handle<T> {
    pub const fn new() -> Self {
        Self { state: AtomicU8::new(EMPTY), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// Only the first call counts.
    pub fn set(&self, value: T) {
        if self.state.compare_exchange(EMPTY, BUSY, Acquire, Relaxed).is_ok() {
            // SAFETY: this call has made the state `BUSY`.
            unsafe { self.value.get().write(MaybeUninit::new(value)) };
            self.state.store(FREE, Release);
        }
    }

    /// `None` before the start, and while another call has the value.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.state.compare_exchange(FREE, BUSY, Acquire, Relaxed).ok()?;
        // SAFETY: this call has made the state `BUSY`, and it was `FREE` only once the value had been set.
        let result = work(unsafe { (*self.value.get()).assume_init_mut() });
        self.state.store(FREE, Release);
        Some(result)
    }
}

/// Counts tuples that were pushed to a port without a free handle, and returns that none was taken.
#[cold]
pub fn refused<R: Default>(count: usize) -> R {
    COUNTERS.lost_inputs.add(count);
    R::default()
}

/// The `count` rows from `first` on.
///
/// # Safety
/// Unless `count` is 0, `first` points at so many rows, which stay as they are while the result is in use.
#[inline]
pub unsafe fn rows<'a, P>(first: *const P, count: usize) -> &'a [P] {
    // SAFETY: the caller promises it.
    if count == 0 { &[] } else { unsafe { core::slice::from_raw_parts(first, count) } }
}

/// The text before the first zero byte. One that has none, or is no UTF-8, is NULL and is counted.
pub fn text<const N: usize>(bytes: &[u8]) -> Text<N> {
    let text = CStr::from_bytes_until_nul(bytes).ok().and_then(|text| Text::new(text.to_str().ok()?));
    text.unwrap_or_else(|| {
        COUNTERS.unfit_values.add(1);
        Text::NULL
    })
}

/// `text` and zeros. `M` is one more than `N`.
pub fn bytes<const N: usize, const M: usize>(text: &Text<N>) -> [u8; M] {
    let mut bytes = [0; M];
    bytes[..N].copy_from_slice(text.padded());
    bytes
}

/// Ends a program that has no operating system to ask: its handler of faults or signals takes over.
pub fn trap() -> ! {
    loop {
        // SAFETY: the instruction raises an exception, and touches no memory.
        #[cfg(any(target_arch = "arm", target_arch = "aarch64"))]
        unsafe {
            core::arch::asm!("udf #0")
        };
        // SAFETY: as above.
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        unsafe {
            core::arch::asm!("ud2")
        };
        // SAFETY: as above.
        #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
        unsafe {
            core::arch::asm!("unimp")
        };
        core::hint::spin_loop();
    }
}
