//! The values of the parameters at each timestamp. Real-time threads read them without a lock.
//!
//! No step may have used the old values at a timestamp that a change then claims. So a reader first
//! *settles* the time that it asks for, and a change begins where the settled time ends:
//!
//! | A reader | The thread that changes |
//! | --- | --- |
//! | raises `settled` past its timestamp | publishes a version without a beginning |
//! | and then looks for versions | and then reads `settled`, which becomes that beginning |
//!
//! All four are sequentially consistent, so a reader either sees the version or has pushed its beginning
//! back. One that finds it without a beginning fixes that itself, and so never waits for the other thread.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use qsc_core::{Span, Time};
use qsc_formats::Epoch;

use crate::parts;

/// A reader settles time up to a multiple of this, so that it seldom has to.
const LEASE: Span = Span(5_000_000);
const UNDECIDED: i64 = i64::MAX;
/// The versions lie in so many chunks of so many, which never move.
const CHUNK: usize = 384;
pub const CAPACITY: usize = CHUNK * CHUNK;

/// The generated struct of the parameters that expressions read.
pub type Values = &'static (dyn Any + Sync);

pub static TIMELINE: OnceLock<Timeline> = OnceLock::new();

struct Version {
    /// For each epoch.
    from: [AtomicI64; 3],
    values: Values,
}

pub struct Timeline {
    chunks: Places<Places<Version>>,
    length: AtomicUsize,
    /// For each epoch: no change begins before this any more.
    settled: [AtomicI64; 3],
}

type Places<T> = Box<[OnceLock<T>]>;

fn places<T>() -> Places<T> {
    (0..CHUNK).map(|_| OnceLock::new()).collect()
}

impl Timeline {
    pub fn new(first: Values) -> Self {
        let settled = [Time::MIN.0; 3].map(AtomicI64::new);
        let timeline = Self { chunks: places(), length: AtomicUsize::new(0), settled };
        timeline.push(first);
        timeline
    }

    fn version(&self, index: usize) -> &Version {
        let version = self.chunks[index / CHUNK].get().and_then(|chunk| chunk[index % CHUNK].get());
        version.expect("it is stored before it is counted")
    }

    fn beginning(&self, index: usize, epoch: usize) -> Time {
        let from = &self.version(index).from[epoch];
        if from.load(SeqCst) == UNDECIDED {
            let _ = from.compare_exchange(UNDECIDED, self.settled[epoch].load(SeqCst), SeqCst, SeqCst);
        }
        Time(from.load(SeqCst))
    }

    pub fn settled(&self) -> [Time; 3] {
        self.settled.each_ref().map(|settled| Time(settled.load(SeqCst)))
    }

    /// Lets no later change begin before these times.
    pub fn settle(&self, times: [Time; 3]) {
        self.settled.iter().zip(times).for_each(|(settled, time)| _ = settled.fetch_max(time.0, SeqCst));
    }

    /// Adds a version, and returns when it begins in each epoch. One thread at a time may do so, up to
    /// [`CAPACITY`] times.
    pub fn push(&self, values: Values) -> [Time; 3] {
        let index = self.length.load(SeqCst);
        let version = || Version { from: [UNDECIDED; 3].map(AtomicI64::new), values };
        self.chunks[index / CHUNK].get_or_init(places)[index % CHUNK].get_or_init(version);
        self.length.store(index + 1, SeqCst);
        [0, 1, 2].map(|epoch| self.beginning(index, epoch))
    }

    /// The values at `time`, and the times around it at which they are certain to be the same.
    pub fn at(&self, epoch: Epoch, time: Time) -> (Values, Range<Time>) {
        let (epoch, settled) = (epoch as usize, &self.settled[epoch as usize]);
        if time.0 >= settled.load(SeqCst) {
            settled.fetch_max(time.next_multiple(LEASE).0.max(time.next().0), SeqCst);
        }
        let mut until = Time(settled.load(SeqCst));
        let (mut found, mut later) = (0, self.length.load(SeqCst));
        // A live run nearly always wants the newest.
        let mut tried = later - 1;
        while found + 1 < later {
            match self.beginning(tried, epoch) {
                from if from <= time => found = tried,
                from => (later, until) = (tried, until.min(from)),
            }
            tried = found.midpoint(later);
        }
        (self.version(found).values, self.beginning(found, epoch)..until)
    }
}

/// What one thread has last looked up among the timestamps of one epoch.
pub struct ParamCache<P: 'static> {
    values: Cell<Option<&'static P>>,
    from: Cell<Time>,
    length: Cell<u64>,
}

impl<P> ParamCache<P> {
    pub const fn new() -> Self {
        Self { values: Cell::new(None), from: Cell::new(Time(0)), length: Cell::new(0) }
    }

    #[inline(always)]
    pub fn at(&self, epoch: Epoch, time: Time) -> &'static P {
        let is_covered = (time.0.wrapping_sub(self.from.get().0) as u64) < self.length.get();
        match self.values.get() {
            Some(values) if is_covered || !parts::PARAM => values,
            _ => self.renew(epoch, time),
        }
    }

    #[cold]
    #[inline(never)]
    fn renew(&self, epoch: Epoch, time: Time) -> &'static P {
        let (values, times) = TIMELINE.get().expect("they are loaded before any task runs").at(epoch, time);
        let values = (values as &dyn Any).downcast_ref().expect("a plan has one type of them");
        self.values.set(Some(values));
        self.from.set(times.start);
        self.length.set(times.end.0.abs_diff(times.start.0));
        values
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    fn boxed(number: usize) -> Values {
        Box::leak(Box::new(number))
    }

    fn number(values: Values) -> usize {
        *(values as &dyn Any).downcast_ref().unwrap()
    }

    #[test]
    fn each_time_has_the_latest_version_that_begins_at_or_before_it() {
        let (timeline, mut rng) = (Timeline::new(boxed(0)), fastrand::Rng::with_seed(1));
        let mut beginnings = vec![Time::MIN];
        for index in 1..1000 {
            timeline.settle([Time(3 * index - rng.i64(0..9)); 3]);
            beginnings.push(timeline.push(boxed(index as usize))[0]);
        }
        timeline.settle([Time::NEVER; 3]);
        for time in (-9..3009).map(Time) {
            let ((values, times), later) =
                (timeline.at(Epoch::Relative, time), beginnings.partition_point(|&from| from <= time));
            let until = beginnings.get(later).copied().unwrap_or(Time::NEVER);
            assert_eq!((number(values), times), (later - 1, beginnings[later - 1]..until));
        }
    }

    #[test]
    fn no_change_claims_a_time_that_a_reader_has_been_promised() {
        let (timeline, is_over) = (Timeline::new(boxed(0)), AtomicBool::new(false));
        let read = |step: i64| {
            let (mut promises, mut time) = (Vec::new(), Time(0));
            while !is_over.load(SeqCst) && promises.len() < 1 << 20 {
                let (values, times) = timeline.at(Epoch::Unix, time);
                assert!(times.contains(&time));
                promises.push((number(values), times));
                time = time + Span(step);
            }
            promises
        };
        std::thread::scope(|scope| {
            let readers = [LEASE.0, LEASE.0 / 3].map(|step| scope.spawn(move || read(step)));
            let mut beginnings = vec![Time::MIN];
            while timeline.settled()[2] == Time::MIN {
                std::thread::yield_now();
            }
            beginnings.extend((1..CAPACITY).map(|index| timeline.push(boxed(index))[2]));
            is_over.store(true, SeqCst);
            for (index, times) in readers.into_iter().flat_map(|reader| reader.join().unwrap()) {
                assert_eq!(beginnings[index], times.start);
                assert!(beginnings.get(index + 1).is_none_or(|&next| next >= times.end));
            }
        });
    }
}
