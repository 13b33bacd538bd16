//! Plain values from one thread or interrupt to another. Neither side waits, and each call shows its result at once.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

/// Room for `N` values, for a `static`. It is all zeros, and so takes no flash.
pub struct Queue<T, const N: usize> {
    is_split: AtomicBool,
    counters: Counters,
    slots: [Slot<T>; N],
}

type Slot<T> = UnsafeCell<MaybeUninit<T>>;

/// The values so far. Both wrap, and they differ by at most the capacity.
struct Counters {
    written: AtomicUsize,
    read: AtomicUsize,
    /// Whether the consumer wants no more.
    is_closed: AtomicBool,
}

// SAFETY: the slots are reachable only through the two ends, which the counters keep to different slots.
unsafe impl<T: Send, const N: usize> Sync for Queue<T, N> {}

impl<T: Copy, const N: usize> Queue<T, N> {
    pub const fn new() -> Self {
        let counters = Counters {
            written: AtomicUsize::new(0),
            read: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
        };
        Self {
            is_split: AtomicBool::new(false),
            counters,
            slots: [const { UnsafeCell::new(MaybeUninit::uninit()) }; N],
        }
    }

    /// # Panics
    /// On a second call.
    pub fn split(&'static self) -> (Producer<T>, Consumer<T>) {
        assert!(!self.is_split.swap(true, AcqRel), "a queue was split twice");
        let end = || End { counters: &self.counters, slots: &self.slots, slot: 0 };
        (Producer(end()), Consumer(end()))
    }
}

struct End<T: 'static> {
    counters: &'static Counters,
    slots: &'static [Slot<T>],
    /// The next, which is below the capacity unless that is 0.
    slot: usize,
}

// SAFETY: the slots are static, and the counters give an end sole use of those that it touches.
unsafe impl<T: Send> Send for End<T> {}

impl<T> End<T> {
    /// The next contiguous slots, up to `most`.
    #[inline]
    fn span(&self, most: usize) -> (*mut T, usize) {
        let rest = &self.slots[self.slot..];
        (UnsafeCell::raw_get(rest.as_ptr()).cast(), most.min(rest.len()))
    }

    /// Moves past `count` contiguous slots, and tells the other end by its own `counter`.
    #[inline]
    fn pass(&mut self, count: usize, counter: &AtomicUsize) {
        self.slot = if self.slot + count == self.slots.len() { 0 } else { self.slot + count };
        counter.store(counter.load(Relaxed).wrapping_add(count), Release);
    }
}

pub struct Producer<T: 'static>(End<T>);

impl<T: Copy> Producer<T> {
    /// How many values it has taken. It wraps.
    #[inline]
    pub fn position(&self) -> usize {
        self.0.counters.written.load(Relaxed)
    }

    #[inline]
    pub fn room(&self) -> usize {
        self.0.slots.len() - self.position().wrapping_sub(self.0.counters.read.load(Acquire))
    }

    pub fn is_closed(&self) -> bool {
        self.0.counters.is_closed.load(Relaxed)
    }

    /// Takes leading `values` up to the end of its slots, and returns how many.
    #[inline(always)]
    fn push_some(&mut self, values: &[T]) -> usize {
        let (first, count) = self.0.span(self.room().min(values.len()));
        // SAFETY: these slots are within the queue, and the consumer has released them. It sees them only after `pass`.
        unsafe { first.copy_from_nonoverlapping(values.as_ptr(), count) };
        self.0.pass(count, &self.0.counters.written);
        count
    }

    /// Returns false if it has no room.
    #[inline]
    #[must_use]
    pub fn push(&mut self, value: T) -> bool {
        self.room() > 0 && self.push_some(&[value]) > 0
    }

    /// Takes the leading `values` that it has room for, and returns how many.
    #[inline]
    pub fn push_all(&mut self, values: &[T]) -> usize {
        let first = self.push_some(values);
        first + if first < values.len() { self.push_some(&values[first..]) } else { 0 }
    }
}

pub struct Consumer<T: 'static>(End<T>);

impl<T: Copy> Consumer<T> {
    /// How many values it has consumed. It wraps.
    #[inline]
    pub fn position(&self) -> usize {
        self.0.counters.read.load(Relaxed)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.counters.written.load(Acquire).wrapping_sub(self.position())
    }

    /// Tells the producer that what it has no room for from now on is no loss.
    pub fn close(&self) {
        self.0.counters.is_closed.store(true, Relaxed);
    }

    /// The next contiguous values, up to `most`.
    #[inline]
    pub fn values(&self, most: usize) -> &[T] {
        let (first, count) = self.0.span(self.len().min(most));
        // SAFETY: these slots are within the queue, and the producer has filled them. It keeps off until they are
        // consumed, which ends this borrow.
        unsafe { core::slice::from_raw_parts(first, count) }
    }

    #[inline]
    pub fn peek(&self) -> Option<&T> {
        self.values(1).first()
    }

    /// # Panics
    /// For more than `values` has.
    #[inline]
    pub fn consume(&mut self, count: usize) {
        assert!(self.values(count).len() == count);
        self.0.pass(count, &self.0.counters.read);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let value = *self.peek()?;
        self.0.pass(1, &self.0.counters.read);
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_pass_between_threads_in_order_and_each_once() {
        static QUEUE: Queue<u32, 7> = Queue::new();
        let ((mut producer, mut consumer), all) = (QUEUE.split(), Vec::from_iter(0..3000));
        let (mut seen, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
        std::thread::scope(|scope| {
            let (mut rest, mut sizes) = (&all[..], rng.fork());
            scope.spawn(move || {
                while !rest.is_empty() {
                    match producer.push_all(&rest[..sizes.usize(1..10).min(rest.len())]) {
                        0 => std::thread::yield_now(),
                        count => rest = &rest[count..],
                    }
                }
            });
            while seen.len() < all.len() {
                let values = consumer.values(rng.usize(1..10));
                seen.extend_from_slice(values);
                match values.len() {
                    0 => std::thread::yield_now(),
                    count => consumer.consume(count),
                }
            }
        });
        assert_eq!(seen, all);
    }

    #[test]
    fn it_holds_just_its_capacity_wherever_that_begins() {
        static QUEUE: Queue<u8, 3> = Queue::new();
        let (mut producer, mut consumer) = QUEUE.split();
        for _ in 0..4 {
            assert_eq!((producer.push_all(&[1, 2, 3, 4]), producer.push(5)), (3, false));
            assert_eq!([(); 4].map(|()| consumer.pop()), [Some(1), Some(2), Some(3), None]);
            assert!(producer.push(6) && consumer.pop() == Some(6));
        }
    }
}
