//! A port with `time`. The program gives each tuple its timestamp, and the turns tell how far time has come.

use qsc_core::ring::Writer;
use qsc_core::{Grid, Row, Span, Time, Tuple};

use super::finish;
use crate::counts::COUNTERS;
use crate::queue::{Consumer, Producer, Queue};
use crate::task::{Loop, Turn};

/// Room for `N` tuples, for a `static`.
pub struct TimedPort<P, const N: usize>(Queue<(Time, P), N>);

impl<P: Copy, const N: usize> TimedPort<P, N> {
    pub const fn new() -> Self {
        Self(Queue::new())
    }

    /// # Panics
    /// On a second call.
    pub fn split(&'static self) -> (TimedInput<P>, TimedInbox<P>) {
        let (producer, consumer) = self.0.split();
        (TimedInput(producer), TimedInbox(consumer))
    }
}

/// The program's end of such a source.
pub struct TimedInput<P: 'static>(Producer<(Time, P)>);

impl<P: Copy> TimedInput<P> {
    /// Gives the source a tuple of `time_ns` since the start. Returns false if that is lost, which is counted.
    #[inline]
    pub fn push(&mut self, time_ns: i64, row: P) -> bool {
        let is_taken = self.0.push((Time(time_ns), row));
        if !is_taken && !self.0.is_closed() {
            COUNTERS.lost_inputs.add(1);
        }
        is_taken
    }
}

/// The plan's end of it.
pub struct TimedInbox<P: 'static>(Consumer<(Time, P)>);

/// What the plan says of its timestamps.
pub struct Stamped {
    pub grid: Grid,
    pub link_delay: Span,
    /// A tuple that is further ahead of a turn has a wrong time, and would hold up all behind it.
    pub furthest_ahead: Span,
    /// Whether a step of more than 1.5 periods is a gap.
    pub has_holes: bool,
}

pub struct Timed<P: 'static, T: 'static> {
    plan: &'static Stamped,
    inbox: Consumer<(Time, P)>,
    output: Writer<T>,
    /// Its grid's longest step, or for ever if it has no holes.
    longest_step: Span,
    /// The latest tuple of data, and whether a marker would have to follow it.
    last: Time,
    is_defined: bool,
    /// No tuple that follows is earlier.
    floor: Time,
}

impl<P: Copy, T: Row + for<'a> From<&'a P>> Timed<P, T> {
    pub fn new(plan: &'static Stamped, inbox: TimedInbox<P>, mut output: Writer<T>) -> Self {
        let (last, floor) = (Time::MIN, plan.grid.origin());
        let longest_step = if plan.has_holes { plan.grid.longest_step() } else { Span::FOREVER };
        output.set_start(floor);
        Self { plan, inbox: inbox.0, output, longest_step, last, is_defined: false, floor }
    }

    /// Marks the gap that a silence until `floor` is. Returns false if the marker has found no room.
    #[inline]
    fn mark_gap(&mut self) -> bool {
        if !self.is_defined || self.floor - self.last <= self.longest_step {
            return true;
        }
        self.is_defined = !self.output.push(Tuple::gap(self.last + self.plan.grid.period()));
        !self.is_defined
    }

    #[inline(always)]
    fn pass_on(&mut self, now: Time, stop: Time) {
        // Tuples that are dropped take no quota, so a flood of them must not make the turn longer.
        for _ in 0..self.inbox.len() {
            let Some(&(time, row)) = self.inbox.peek() else { break };
            if time < self.floor || time - now > self.plan.furthest_ahead {
                if !self.output.spend() {
                    return;
                }
                COUNTERS.mistimed_inputs.add(1);
            } else if time > now || time >= stop {
                break;
            } else {
                self.floor = time;
                if !(self.mark_gap() && self.output.push(Tuple::new(time, T::from(&row)))) {
                    return;
                }
                (self.last, self.is_defined) = (time, self.plan.has_holes);
            }
            self.inbox.consume(1);
        }
        self.floor = self.floor.max(stop.min(now - self.plan.link_delay));
        // At the stop, no hole can open any more.
        if self.mark_gap() && self.floor >= stop {
            self.is_defined = false;
        }
    }
}

impl<P: Copy + Send, T: Row + for<'a> From<&'a P>> Loop for Timed<P, T> {
    #[inline(never)]
    fn run(&mut self, turn: &mut Turn) {
        self.output.begin(turn.pace);
        if !self.output.is_closed() {
            self.pass_on(turn.now, turn.stop);
        }
        // A marker may yet come a period after the latest tuple.
        let period = self.plan.grid.period();
        let progress = if self.is_defined { self.floor.min(self.last + period) } else { self.floor };
        finish(&mut self.output, (self.last, period), (progress, false), turn);
        if self.output.is_closed() {
            self.inbox.close();
        }
    }
}
