//! Static room for a value whose type has no name, as that of a step with a function in it.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, Ordering};

/// The words of a `Place` for what `make` returns, with those that its alignment may leave unused.
pub const fn room_for<A, T>(_make: fn(A) -> T) -> usize {
    words::<T>()
}

const fn words<T>() -> usize {
    (size_of::<T>() + align_of::<T>().saturating_sub(align_of::<u64>())).div_ceil(size_of::<u64>())
}

/// So many words, for a `static`. It is handed out once.
pub struct Place<const WORDS: usize> {
    is_taken: AtomicBool,
    words: UnsafeCell<MaybeUninit<[u64; WORDS]>>,
}

// SAFETY: the words are reachable only through `put`, which succeeds for one thread, once.
unsafe impl<const WORDS: usize> Sync for Place<WORDS> {}

impl<const WORDS: usize> Place<WORDS> {
    pub const fn new() -> Self {
        Self { is_taken: AtomicBool::new(false), words: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// Keeps what `make` returns, for ever. It has a frame of its own, so the stack holds one such value at a time.
    ///
    /// # Panics
    /// On a second call.
    #[inline(never)]
    #[allow(clippy::mut_from_ref, reason = "the flag makes the reference unique")]
    pub fn put<A, T: 'static>(&'static self, make: impl FnOnce(A) -> T, argument: A) -> &'static mut T {
        const { assert!(words::<T>() <= WORDS, "the place is too small") };
        assert!(!self.is_taken.swap(true, Ordering::AcqRel), "a place was taken twice");
        let place =
            self.words.get().cast::<T>().map_addr(|address| address.next_multiple_of(align_of::<T>()));
        // SAFETY: the flag lets only one call get here. `place` is aligned for `T`, and the assertion leaves room
        // for a `T` behind it.
        unsafe {
            place.write(make(argument));
            &mut *place
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_aligned_within_its_place() {
        #[repr(align(64))]
        struct Wide([u8; 64]);
        fn make(byte: u8) -> Wide {
            Wide([byte; 64])
        }
        static PLACES: [Place<{ room_for(make) }>; 9] = [const { Place::new() }; 9];
        let values = Vec::from_iter(PLACES.iter().zip(1..).map(|(place, byte)| place.put(make, byte)));
        for ((place, value), byte) in PLACES.iter().zip(values).zip(1..) {
            let (start, at) = (place.words.get().addr(), core::ptr::from_mut(value).addr());
            assert!(at % 64 == 0 && start <= at && at + 64 <= start + 8 * room_for(make));
            assert_eq!(value.0, [byte; 64]);
        }
    }
}
