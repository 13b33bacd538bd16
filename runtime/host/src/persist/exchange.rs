//! Three buffers, through which a real-time thread gives another its latest bytes. Neither ever waits.
//!
//! Each end owns one buffer, and swaps it with the third.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// Beside the number of the third buffer: it has not been taken yet.
const FRESH: u8 = 4;

struct Buffers<T> {
    all: [UnsafeCell<T>; 3],
    third: AtomicU8,
}

// SAFETY: the numbers of the two ends and the third always differ, so no buffer is shared. The swap that passes one
// on releases it, and the one that gets it acquires it.
unsafe impl<T: Send> Sync for Buffers<T> {}

struct End<T> {
    buffers: Arc<Buffers<T>>,
    own: u8,
}

impl<T> End<T> {
    fn buffer(&mut self) -> &mut T {
        // SAFETY: only this end has the number `own`, and it cannot swap that while it is borrowed.
        unsafe { &mut *self.buffers.all[usize::from(self.own)].get() }
    }

    fn swap(&mut self, mark: u8) {
        self.own = self.buffers.third.swap(self.own | mark, AcqRel) & !FRESH;
    }
}

pub struct Giver<T>(End<T>);
pub struct Taker<T>(End<T>);

pub fn exchange<T>(make: impl Fn() -> T) -> (Giver<T>, Taker<T>) {
    let buffers = Arc::new(Buffers { all: [(); 3].map(|()| make().into()), third: AtomicU8::new(2) });
    (Giver(End { buffers: buffers.clone(), own: 0 }), Taker(End { buffers, own: 1 }))
}

impl<T> Giver<T> {
    /// Has `fill` write a buffer, which replaces any that has not been taken.
    pub fn give(&mut self, fill: impl FnOnce(&mut T)) {
        fill(self.0.buffer());
        self.0.swap(FRESH);
    }
}

impl<T> Taker<T> {
    /// The latest, unless it has had that.
    pub fn take(&mut self) -> Option<&T> {
        (self.0.buffers.third.load(Relaxed) & FRESH != 0).then(|| {
            self.0.swap(0);
            &*self.0.buffer()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_copy_is_whole_and_newer_and_the_last_arrives() {
        const LAST: u32 = 100_000;
        let (mut giver, mut taker) = exchange(|| [0_u32; 64]);
        assert!(taker.take().is_none());
        let giving = std::thread::spawn(move || (1..=LAST).for_each(|n| giver.give(|copy| copy.fill(n))));
        let mut latest = 0;
        while latest < LAST {
            if let Some(copy) = taker.take() {
                assert!(copy[0] > latest && *copy == [copy[0]; 64]);
                latest = copy[0];
            }
        }
        giving.join().unwrap();
        assert!(taker.take().is_none());
    }
}
