//! Static storage that costs nothing in the executable's file and never passes over the stack.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, Ordering};

/// Room for `N` values of `T`, for a `static`. It is handed out once.
pub struct Slab<T, const N: usize> {
    taken: AtomicBool,
    values: UnsafeCell<[MaybeUninit<T>; N]>,
}

// SAFETY: the values are reachable only through `take_with`, which succeeds for one thread, once, and a raw pointer.
unsafe impl<T: Send, const N: usize> Sync for Slab<T, N> {}

impl<T, const N: usize> Slab<T, N> {
    pub const fn new() -> Self {
        Self { taken: AtomicBool::new(false), values: UnsafeCell::new([const { MaybeUninit::uninit() }; N]) }
    }

    #[cfg(feature = "std")]
    pub(crate) const fn address(&self) -> *const u8 {
        self.values.get().cast()
    }

    /// Fills the storage in place, which also faults its pages in.
    ///
    /// # Panics
    /// On a second call.
    pub fn take(&'static self, fill: T) -> &'static mut [T; N]
    where
        T: Copy,
    {
        self.take_with(|| fill)
    }

    /// The same with values that cannot be copied. They are never dropped.
    #[allow(clippy::mut_from_ref, reason = "the flag makes the reference unique")]
    pub fn take_with(&'static self, mut fill: impl FnMut() -> T) -> &'static mut [T; N] {
        assert!(!self.taken.swap(true, Ordering::AcqRel), "a slab was taken twice");
        // SAFETY: the flag above lets only one call get here, so nothing else refers to the values.
        let values = unsafe { &mut *self.values.get() };
        values.fill_with(|| MaybeUninit::new(fill()));
        // SAFETY: every element was just written, and `MaybeUninit<T>` has the layout of `T`.
        unsafe { &mut *values.as_mut_ptr().cast::<[T; N]>() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "taken twice")]
    fn is_handed_out_once() {
        static SLAB: Slab<u8, 3> = Slab::new();
        assert_eq!(SLAB.take(7), &[7; 3]);
        SLAB.take(0);
    }
}
