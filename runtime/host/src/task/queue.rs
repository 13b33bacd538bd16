//! The rings between steps and I/O threads. Each is allocated at start-up, and only by a run that uses it.

use qsc_core::Row;
use qsc_core::ring::{Reader, Ring, Writer};

use super::FREE_BATCH;

const IN_TURNS: usize = 2 * FREE_BATCH;

/// The size of such a ring.
pub struct Queue<T: 'static>(fn() -> (Writer<T>, Reader<T>));

#[allow(unsafe_code)]
#[cold]
fn allocate<T: Row, const N: usize, const ROWS: usize>() -> (Writer<T>, Reader<T>) {
    // It may be larger than the stack, over which `Box::new` would pass it.
    let mut ring = Box::<Ring<T, N, 1, ROWS>>::new_uninit();
    // SAFETY: the box is valid for the write. A new ring is zeros and uninitialised slots, which is also
    // why one that is static takes no room in the executable's file.
    let ring = unsafe {
        ring.as_mut_ptr().write_bytes(0, 1);
        ring.assume_init()
    };
    let (writer, [reader]) = Box::leak(ring).split();
    (writer, reader)
}

impl<T: Row> Queue<T> {
    pub const fn new<const SLOTS: usize>() -> Self {
        Self(allocate::<T, SLOTS, 0>)
    }

    pub(crate) fn allocate(self) -> (Writer<T>, Reader<T>) {
        (self.0)()
    }
}

/// The queues that every source may need.
pub struct SourceQueues<T: 'static> {
    pub(crate) read_ahead: Queue<T>,
    /// The same for a replay, whose reader takes turns with the steps. It is no longer than stays in the cache.
    pub(crate) in_turns: Queue<T>,
    pub(crate) recording: Queue<T>,
}

impl<T: Row> SourceQueues<T> {
    pub const fn new<const READ_AHEAD: usize, const RECORDING: usize>() -> Self {
        let read_ahead = Queue::new::<READ_AHEAD>();
        let in_turns =
            if READ_AHEAD > IN_TURNS { Queue::new::<IN_TURNS>() } else { Queue::new::<READ_AHEAD>() };
        Self { read_ahead, in_turns, recording: Queue::new::<RECORDING>() }
    }

    /// The same with room for a reader that gives blocks.
    pub const fn with_blocks<const READ_AHEAD: usize, const RECORDING: usize>() -> Self {
        let whole = allocate::<T, READ_AHEAD, READ_AHEAD>;
        Self { read_ahead: Queue(whole), in_turns: Queue(whole), recording: Queue::new::<RECORDING>() }
    }
}
