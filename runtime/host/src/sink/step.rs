//! The real-time end of a sink: it hands results to a queue or a socket, and measures their delay.

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::{Outcome, Port};
use qsc_core::ring::{Pace, Reader, Writer};
use qsc_core::{Row, State, Tape, Time, Tuple};
use qsc_formats::Encode;

use crate::plan::SinkPlan;
use crate::shared::Shared;
use crate::stats::SinkStats;
use crate::task::{Moment, Step};

/// Where the step of a sink puts its rows. It never allocates, locks or waits.
pub trait Delivery<T> {
    /// Whether `deliver` looks for blocks in its input.
    const TAKES_BLOCKS: bool = false;

    /// Takes what it can of `input`. Returns whether it waits for room.
    fn deliver(&mut self, input: &mut Reader<T>, shared: &Shared, stats: &SinkStats, moment: Moment) -> bool;

    /// Whether it has more to deliver than `input` has.
    fn is_pending(&self) -> bool {
        false
    }
}

pub struct Sink<T: 'static, D = ToQueue<T>> {
    plan: &'static SinkPlan,
    shared: &'static Shared,
    stats: &'static SinkStats,
    input: Reader<T>,
    delivery: D,
}

impl<T: Row, D: Delivery<T>> Sink<T, D> {
    pub(crate) fn new(shared: &'static Shared, index: usize, input: Reader<T>, delivery: D) -> Self {
        let input = if D::TAKES_BLOCKS { input.taking_blocks() } else { input };
        Self { plan: &shared.plan.sinks[index], shared, stats: &shared.sinks[index], input, delivery }
    }
}

impl<T: Row, D> State for Sink<T, D> {
    /// The same as that of a sink that drives a device, so that one can become the other.
    fn pass(&mut self, tape: &mut Tape) {
        self.input.pass(tape);
        None::<Time>.pass(tape);
    }
}

/// Rows go to an I/O thread.
pub struct ToQueue<T: 'static> {
    /// `None` if they are discarded.
    queue: Option<Writer<T>>,
    /// Otherwise they go to a peer. That gets no gap markers, and may stay away, so it is not waited for at the end.
    is_for_file: bool,
    /// The first of the rows that have found the queue full, until a gap marker stands for them.
    lost_since: Option<Time>,
}

impl<T> ToQueue<T> {
    pub(crate) fn new(queue: Option<Writer<T>>, is_for_file: bool) -> Self {
        Self { queue, is_for_file, lost_since: None }
    }
}

impl<T: Encode> Delivery<T> for ToQueue<T> {
    const TAKES_BLOCKS: bool = true;

    fn deliver(&mut self, input: &mut Reader<T>, shared: &Shared, stats: &SinkStats, moment: Moment) -> bool {
        let Some(queue) = self.queue.as_mut().filter(|_| stats.panic.get().is_none()) else {
            // What is queued for a writer that has panicked counts as lost.
            let counter = if self.queue.is_some() { &stats.queued } else { &stats.written };
            while input.has_more() {
                let (count, last) = note(input, stats);
                counter.add(count as u64, last.0);
                input.consume(count);
            }
            self.lost_since = None;
            return false;
        };
        queue.begin(Pace::Free);
        if self.lost_since.take_if(|&mut time| queue.push(Tuple::gap(time))).is_some() {
            stats.markers.add(1, 0);
        }
        let mut allowed = if moment.is_catching_up() { queue.room_to_half() } else { usize::MAX };
        while allowed > 0 && self.lost_since.is_none() && input.has_more() && queue.has_room() {
            let (tuples, slots) = (input.tuples(), queue.vacant());
            let most = slots.len().min(allowed);
            let count = if let Some(block) = input.block() {
                block.expand(&mut slots[..most])
            } else {
                let count = tuples.len().min(most);
                slots[..count].copy_from_slice(&tuples[..count]);
                count
            };
            allowed -= count;
            stats.nulls.count_results(&slots[..count]);
            stats.delivered.note(&slots[..count]);
            stats.queued.add(count as u64, slots[count - 1].time.0);
            input.consume(count);
            queue.commit(count);
        }
        // Waiting for a stalled file would hold up every other sink of the same source.
        let is_ending = || !self.is_for_file && shared.is_draining();
        if let Moment::Release(release) | Moment::Drain(release) = moment
            && queue.was_blocked()
            && (moment == Moment::Release(release) || is_ending())
        {
            let first = (T::HAS_GAPS && self.is_for_file && input.has_more()).then(|| input.progress());
            self.lost_since = self.lost_since.or(first);
            stats.lost.add(input.discard() as u64, release.0);
        }
        if let Some(end) = input.end().filter(|_| self.lost_since.is_none()) {
            queue.close(end);
        }
        queue.finish();
        queue.was_blocked()
    }

    fn is_pending(&self) -> bool {
        self.lost_since.is_some()
    }
}

/// Counts the next contiguous tuples of `input` as delivered. Returns how many they are, and the time of the last.
#[inline]
fn note<T: Encode>(input: &Reader<T>, stats: &SinkStats) -> (usize, Time) {
    if let Some(block) = input.block() {
        let last = block.tuple(block.rows.len() - 1);
        stats.nulls.count_block_of_results(block);
        stats.delivered.note(&[last]);
        return (block.rows.len(), last.time);
    }
    let tuples = input.tuples();
    stats.nulls.count_results(tuples);
    stats.delivered.note(tuples);
    (tuples.len(), tuples[tuples.len() - 1].time)
}

/// Notes the delay of results that have just been handed over.
pub fn measure(shared: &Shared, plan: &SinkPlan, stats: &SinkStats, oldest: Time) {
    if stats.delivered.is_repeating() {
        return;
    }
    let elapsed = shared.elapsed_on(plan.clock);
    let delay = (shared.origin(plan.epoch) + elapsed) - oldest;
    for worst in [&stats.max_delay, &stats.recent_max_delay] {
        worst.store(worst.load(Relaxed).max(delay.0), Relaxed);
    }
    stats.delays.add(delay);
    if delay > plan.delay_bound {
        stats.delay_exceeded.add(1, elapsed.0);
        shared.breach_turns.fetch_add(1, Relaxed);
    } else if delay > plan.delay_warning {
        stats.delay_near.add(1, elapsed.0);
    }
}

impl<T: Encode, D: Delivery<T>> Step for Sink<T, D> {
    fn step(&mut self, moment: Moment) -> Outcome {
        let starved = Port::begin(&mut self.input, moment.pace());
        self.stats.delivered.pass_over(&mut self.input);
        let oldest = self.input.progress();
        let waiting = self.delivery.deliver(&mut self.input, self.shared, self.stats, moment);
        let blocked = matches!(moment, Moment::Extra(_)) && self.input.has_more();
        let handled = self.input.finish();
        let moved = handled > 0;
        if moved && moment != Moment::Replay {
            measure(self.shared, self.plan, self.stats, oldest);
        }
        let done = self.input.end().is_some() && !self.delivery.is_pending();
        if done {
            self.stats.has_ended.store(true, Relaxed);
        }
        Outcome { moved, waiting, starved, blocked, done, handled, taken: handled, ..Outcome::default() }
    }
}

/// The step of a connector, or of what stands in for it.
#[allow(clippy::large_enum_variant, reason = "a real-time thread follows no pointer to it")]
pub enum OrStandIn<S, T: 'static> {
    Connector(S),
    StandIn(Sink<T>),
}

impl<S: Step, T: Encode> Step for OrStandIn<S, T> {
    fn step(&mut self, moment: Moment) -> Outcome {
        match self {
            Self::Connector(step) => step.step(moment),
            Self::StandIn(sink) => sink.step(moment),
        }
    }
}

impl<S: State, T: Encode> State for OrStandIn<S, T> {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Connector(step) => step.pass(tape),
            Self::StandIn(sink) => sink.pass(tape),
        }
    }
}
