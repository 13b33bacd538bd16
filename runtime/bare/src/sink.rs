//! The steps of sinks, and the port from which a program takes results.

use qsc_core::ops::Outcome;
use qsc_core::ring::Reader;
use qsc_core::{Row, Span, Time, Tuple};

use crate::counts::COUNTERS;
use crate::queue::{Consumer, Producer, Queue};
use crate::task::{Loop, Turn};

/// Room for `N` results, for a `static`.
pub struct SinkPort<P, const N: usize>(Queue<P, N>);

impl<P: Copy, const N: usize> SinkPort<P, N> {
    pub const fn new() -> Self {
        Self(Queue::new())
    }

    /// # Panics
    /// On a second call.
    pub fn split(&'static self) -> (Output<P>, Outbox<P>) {
        let (producer, consumer) = self.0.split();
        (Output(consumer), Outbox(producer))
    }
}

/// The program's end of a sink.
pub struct Output<P: 'static>(Consumer<P>);

impl<P: Copy> Output<P> {
    /// The oldest result that has not been taken.
    #[inline]
    pub fn take(&mut self) -> Option<P> {
        self.0.pop()
    }
}

/// The plan's end of it.
pub struct Outbox<P: 'static>(Producer<P>);

/// Gives a sink the turn in which `deliver` takes its rows. `deliver` returns whether it has nothing left to say.
#[inline(always)]
fn take_turn<T: Row>(
    input: &mut Reader<T>,
    bound: Span,
    turn: &mut Turn,
    deliver: impl FnOnce(&mut Reader<T>) -> bool,
) {
    input.begin(turn.pace);
    let oldest = input.progress();
    let is_clear = deliver(input);
    let taken = input.finish();
    if taken > 0 {
        if turn.now - oldest > bound {
            COUNTERS.late_results.add(1);
        }
        if let Some(probe) = &mut turn.probe {
            probe.delivery(oldest);
        }
    }
    let done = is_clear && input.end().is_some();
    turn.record(Outcome { moved: taken > 0, done, handled: taken, taken, ..Outcome::default() }, None);
}

/// Rows go to a port. One that is full loses them, since waiting would hold up every other sink of the same source.
pub struct ToPort<T: 'static, P: 'static> {
    input: Reader<T>,
    outbox: Producer<P>,
    bound: Span,
    has_gaps: bool,
    /// The first of the rows that have found the port full, until a gap marker stands for them.
    lost_since: Option<Time>,
}

impl<T, P> ToPort<T, P> {
    /// `bound` is that of its delay. A stream of events `has_gaps` false.
    pub fn new(input: Reader<T>, outbox: Outbox<P>, bound: Span, has_gaps: bool) -> Self {
        Self { input, outbox: outbox.0, bound, has_gaps, lost_since: None }
    }
}

impl<T: Row, P: Copy + Send + for<'a> From<&'a Tuple<T>>> Loop for ToPort<T, P> {
    #[inline(never)]
    fn run(&mut self, turn: &mut Turn) {
        let Self { input, outbox, bound, has_gaps, lost_since } = self;
        take_turn(input, *bound, turn, |input| {
            lost_since.take_if(|&mut time| outbox.push(P::from(&Tuple::gap(time))));
            while let Some(tuple) = input.tuples().first() {
                if lost_since.is_none() && outbox.push(tuple.into()) {
                    input.consume(1);
                } else {
                    *lost_since = lost_since.or(has_gaps.then_some(tuple.time));
                    COUNTERS.lost_results.add(input.discard());
                }
            }
            lost_since.is_none()
        });
    }
}

/// Rows go nowhere.
pub struct Discard<T: 'static> {
    input: Reader<T>,
    bound: Span,
    are_violations: bool,
}

impl<T: Row> Discard<T> {
    /// The rows of a requirement `are_violations`.
    pub fn new(input: Reader<T>, bound: Span, are_violations: bool) -> Self {
        Self { input: input.taking_blocks(), bound, are_violations }
    }
}

impl<T: Row> Loop for Discard<T> {
    #[inline(never)]
    fn run(&mut self, turn: &mut Turn) {
        take_turn(&mut self.input, self.bound, turn, |input| {
            if let count @ 1.. = input.discard()
                && self.are_violations
            {
                COUNTERS.violations.add(count);
            }
            true
        });
    }
}
