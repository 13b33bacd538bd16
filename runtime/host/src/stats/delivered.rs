//! How far a sink, a recording or a history has got in its stream. An executable that takes a run
//! back computes some tuples a second time, and passes over those.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use qsc_core::ring::Reader;
use qsc_core::{Row, Tape, Time, Tuple, pass};

/// For one thread at a time.
#[derive(Default)]
pub struct Delivered {
    /// The latest timestamp, and how many tuples had it. There was none while that is 0.
    time: AtomicI64,
    ties: AtomicU64,
    is_repeating: AtomicBool,
    /// How many of the `ties` are yet to come again.
    repeats: AtomicU64,
}

impl Delivered {
    #[inline]
    pub fn note<T>(&self, tuples: &[Tuple<T>]) {
        let Some(last) = tuples.last() else { return };
        let ties = tuples.iter().rev().take_while(|tuple| tuple.time == last.time).count() as u64;
        let earlier = if self.time.load(Relaxed) == last.time.0 { self.ties.load(Relaxed) } else { 0 };
        self.time.store(last.time.0, Relaxed);
        self.ties.store(earlier + ties, Relaxed);
    }

    /// Until a tuple has come that is new.
    #[inline]
    pub fn is_repeating(&self) -> bool {
        self.is_repeating.load(Relaxed)
    }

    pub fn latest(&self) -> Time {
        Time(self.time.load(Relaxed))
    }

    /// Those of the next `tuples` that are new, which then count as delivered.
    #[inline]
    pub fn admit<'a, T>(&self, tuples: &'a [Tuple<T>]) -> &'a [Tuple<T>] {
        let new = &tuples[self.repeated(tuples)..];
        self.note(new);
        new
    }

    /// How many of the next `tuples` have been delivered before.
    #[inline]
    fn repeated<T>(&self, tuples: &[Tuple<T>]) -> usize {
        if self.is_repeating() { self.count_repeated(tuples) } else { 0 }
    }

    #[cold]
    fn count_repeated<T>(&self, tuples: &[Tuple<T>]) -> usize {
        let (latest, repeats) = (self.latest(), self.repeats.load(Relaxed));
        let earlier = tuples.partition_point(|tuple| tuple.time < latest);
        let ties = tuples[earlier..].iter().take(repeats as usize).take_while(|tuple| tuple.time == latest);
        let count = earlier + ties.count();
        self.repeats.store(repeats - (count - earlier) as u64, Relaxed);
        self.is_repeating.store(count == tuples.len(), Relaxed);
        count
    }

    /// Consumes those. Returns the last.
    #[inline]
    pub fn pass_over<T: Row>(&self, input: &mut Reader<T>) -> Option<Tuple<T>> {
        let mut last = None;
        while self.is_repeating() {
            let sample = input.block().map(|block| block.tuple(0));
            let tuples = sample.as_ref().map_or(input.tuples(), std::slice::from_ref);
            let count @ 1.. = self.count_repeated(tuples) else { break };
            last = Some(tuples[count - 1]);
            input.consume(count);
        }
        last
    }

    /// For a stream that begins again somewhere before `time`, up to which all has been delivered.
    pub fn resume_after(&self, time: Time) {
        self.time.store(time.next().0, Relaxed);
        self.is_repeating.store(true, Relaxed);
    }

    /// Once it is loaded, the stream is taken to begin again somewhere before.
    pub fn pass(&self, tape: &mut Tape) {
        let (mut time, mut ties) = (self.latest(), self.ties.load(Relaxed));
        pass!(tape, time, ties);
        if tape.is_loading() {
            self.time.store(time.0, Relaxed);
            [&self.ties, &self.repeats].into_iter().for_each(|count| count.store(ties, Relaxed));
            self.is_repeating.store(ties > 0, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use qsc_core::Direction;

    #[test]
    fn a_stream_that_begins_again_is_delivered_once() {
        for seed in qsc_formats::testing::seeds(2000) {
            let (mut rng, mut time) = (fastrand::Rng::with_seed(seed), -3);
            let mut next = |number| {
                time += i64::from(rng.u8(..3) == 0);
                Tuple::new(Time(time), [f32::from(number)])
            };
            let stream: Vec<Tuple<[f32; 1]>> = (0..30_u8).map(&mut next).collect();
            let (cut, before, after) = (rng.usize(..=30), Delivered::default(), Delivered::default());
            stream[..cut].chunks(rng.usize(1..9)).for_each(|chunk| before.note(chunk));
            let mut bytes = [0; 16];
            before.pass(&mut Tape::new(Direction::Save, &mut bytes, Time::MIN));
            after.pass(&mut Tape::new(Direction::Load, &mut bytes, Time::MIN));
            let mut rest = Vec::new();
            for chunk in stream.chunks(rng.usize(1..9)) {
                rest.extend(after.admit(chunk).iter().map(|tuple| tuple.row[0] as usize));
            }
            assert!(rest.into_iter().eq(cut..30), "{seed}");
        }
    }
}
