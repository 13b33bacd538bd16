//! The I/O end of a source of messages: it decodes messages, and puts their rows in order.
//!
//! It goes by when a message arrived, not by when it is read. So a stall of this thread makes no
//! tuple late, and no burst of what came evenly.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::Outcome;
use qsc_core::ring::{End, Writer};
use qsc_core::{Span, Time, Tuple};
use qsc_formats::Decode;
use qsc_formats::time::seconds;

use super::stats::LinkStats;
use super::transport::{Arrival, Decoder, Received, Transport};
use super::unread::UnreadMessages;
use super::{Decoding, LONGEST};
use crate::plan::SourcePlan;
use crate::shared::{Clock, Reading, Shared};
use crate::snapshot::Snapshot;
use crate::source::{Admission, RateMeter, Reorder, begin_reading};
use crate::stats::SourceStats;
use crate::task::SourceReader;

/// How often it tells the time in silence.
pub const TICK: Span = Span(5_000_000);
/// How long a run that is asked to stop waits for what is still on the link.
const DRAIN_TIMEOUT: Span = Span(10_000_000_000);

/// The same as [`begin_reading`] for a live source, whose turn also ends at once before the run.
pub fn begin_live_turn<T: Decode>(
    output: &mut Writer<T>,
    shared: &Shared,
    plan: &SourcePlan,
    stats: &SourceStats,
) -> Option<Outcome> {
    let is_early = shared.origin(plan.epoch) == Time::NEVER;
    if is_early {
        Some(Outcome { blocked: true, ..Outcome::default() })
    } else {
        begin_reading(output, stats)
    }
}

pub struct MessageReader<T: 'static, F, X> {
    plan: &'static SourcePlan,
    shared: &'static Shared,
    stats: &'static SourceStats,
    link: &'static LinkStats,
    decoding: Decoding,
    pub(super) clock: Clock,
    pub(super) transport: X,
    format: F,
    buffer: Vec<u8>,
    unread: UnreadMessages,
    /// Where the source began. `Time::MIN` until the run has.
    start: Time,
    /// All that arrived before this has been read.
    seen: Time,
    /// The rest of the latest message.
    rows: VecDeque<Tuple<T>>,
    reorder: Reorder<T>,
    rate_meter: RateMeter,
    /// A tuple that is in order and found no room.
    pending: Option<Tuple<T>>,
    /// The kernel's count of dropped datagrams, as far as it is in `stats`.
    drops: u32,
    is_ending: bool,
    output: Writer<T>,
}

impl<T: Decode, F: Decoder, X: Transport> MessageReader<T, F, X> {
    pub fn new(
        shared: &'static Shared,
        index: usize,
        decoding: Decoding,
        (transport, link): (X, &'static LinkStats),
        format: F,
        output: Writer<T>,
    ) -> Self {
        let plan = &shared.plan.sources[index];
        Self {
            plan,
            shared,
            stats: &shared.sources[index],
            link,
            decoding,
            clock: Clock::new(shared, plan.epoch),
            transport,
            format,
            buffer: vec![0; LONGEST + 1],
            unread: UnreadMessages::default(),
            start: Time::MIN,
            seen: Time::MIN,
            rows: VecDeque::new(),
            reorder: Reorder::new(plan.disorder, plan.reorder_capacity),
            rate_meter: RateMeter::new(plan, true),
            pending: None,
            drops: 0,
            is_ending: false,
            output,
        }
    }

    fn see(&mut self, time: Time) {
        self.seen = self.seen.max(time);
        self.reorder.advance(self.seen - self.decoding.link_delay);
    }

    /// Writes the rows whose wait is over. Returns false if one found no room.
    fn pass_on(&mut self) -> bool {
        let (stats, link, message) = (self.stats, self.link, self.link.messages.count());
        loop {
            if let Some(tuple) = self.pending.take().or_else(|| self.reorder.pop(self.is_ending)) {
                if tuple.time < self.start {
                    link.before_start.add(1, message as i64);
                } else if self.output.push(tuple) {
                    if !tuple.is_gap() {
                        self.rate_meter.note(tuple.time, stats, message);
                    }
                } else {
                    self.pending = Some(tuple);
                    return false;
                }
                continue;
            }
            let Some(tuple) = self.rows.pop_front() else { return true };
            match self.reorder.admit(&tuple) {
                Admission::InOrder => self.pending = Some(tuple),
                Admission::Kept => {}
                Admission::Late(by) => {
                    stats.late.add(1, message as i64);
                    // Which of two keys would have kept it depends on whether the clock had passed it.
                    if self.reorder.newest() > self.seen - self.decoding.link_delay {
                        stats.worst_lateness.fetch_max(by.0, Relaxed);
                    } else {
                        link.slowest.fetch_max((self.seen - tuple.time).0, Relaxed);
                    }
                }
                Admission::Lost => stats.lost.add(1, message as i64),
            }
        }
    }

    /// Takes the rows of a message that has arrived at `arrival`.
    fn decode(&mut self, length: usize, arrival: Time, clock: Reading) -> Result<(), String> {
        let Self { rows, start, seen, plan, link, reorder, transport, .. } = self;
        let Decoding { link_delay, stops_at_bad_row, .. } = self.decoding;
        let Some(message) = transport.unwrap(&self.buffer[..length])? else { return Ok(()) };
        link.messages.add(1, 0);
        let mut first_error = None;
        let mut earliest = reorder.admissible();
        let reach = [Span(link_delay.0.saturating_add(plan.disorder.0)), link_delay];
        self.format.decode(message, &mut |row| {
            let stamped = row.and_then(|(given, row)| {
                let Some(given) = given else { return Ok((arrival, Tuple::new(*seen, row))) };
                let stamp = given + Span(plan.grid.origin().0);
                let placed = clock.place(stamp, *seen, reach, earliest);
                if X::KEEPS_ALL {
                    let time = placed.unwrap_or(*seen).max(earliest).max(*start);
                    // What holds at the start may have come before.
                    if placed != Ok(time) && time != *start {
                        transport.note_mistimed(time - stamp);
                    }
                    earliest = earliest.max(time - plan.disorder);
                    return Ok((if placed == Ok(time) { stamp } else { time }, Tuple::new(time, row)));
                }
                // One from the future would make every right timestamp after it late.
                let time = placed.map_err(|ahead| {
                    format!(
                        "its time is {} s ahead of this machine's clock, which is more than `link_delay`; check the \
                         sender's clock, and the `unit` of `time`",
                        seconds(ahead)
                    )
                })?;
                earliest = earliest.max(time - plan.disorder);
                Ok((stamp, Tuple::new(time, row)))
            });
            match stamped {
                _ if first_error.is_some() => {}
                Ok((stamp, tuple)) => {
                    link.restamped.note(tuple.time - stamp);
                    link.is_in_preamble.store(false, Relaxed);
                    rows.push_back(tuple);
                }
                Err(why) if link.is_in_preamble.load(Relaxed) => link.skip_preamble(&why),
                Err(why) if stops_at_bad_row => first_error = Some(why),
                Err(why) => link.skip(why),
            }
        });
        first_error.map_or(Ok(()), |why| Err(format!("message {}: {why}", link.messages.count())))
    }

    /// Takes the next message, if there is one. It reads the clocks, unless one reading serves the whole `turn`.
    fn receive(&mut self, turn: Option<Reading>) -> Result<bool, String> {
        let before = turn.map_or_else(|| self.clock.now(), |clock| clock.now);
        let unread = self.unread.take(&mut self.buffer);
        let received =
            unread.map_or_else(|| self.transport.receive(&mut self.buffer), |_| Ok(Received::Nothing))?;
        let clock = turn.map_or_else(|| self.clock.read(), Ok)?;
        let before = self.transport.horizon().map_or(before, |horizon| clock.of(horizon).min(before));
        let (length, arrival) = match (unread, received) {
            (Some(unread), _) => unread,
            (None, Received::Frame(length, arrival)) => {
                let arrival = match arrival {
                    Arrival::At(stamp) => clock.of(stamp),
                    Arrival::Ago(age) => clock.now - age,
                };
                self.unread.copy(&self.buffer[..length], arrival);
                (length, arrival)
            }
            (None, Received::Gap) => {
                self.see(before);
                // In a continuous signal the silence makes the gap, unless that is short enough to be bridged.
                let is_marked =
                    self.plan.marks_gaps && !self.plan.continuous && self.reorder.newest() >= self.start;
                self.rows.extend(is_marked.then(|| Tuple::gap(self.reorder.newest())));
                return Ok(true);
            }
            (None, Received::More) => return Ok(true),
            (None, Received::Nothing) => {
                self.see(before);
                return Ok(false);
            }
        };
        self.see(arrival);
        if self.reorder.progress() < self.shared.stop(self.plan.epoch) {
            self.decode(length, arrival, clock)?;
        }
        Ok(true)
    }

    /// Returns whether all that has arrived has been received.
    fn work(&mut self, messages: usize) -> Result<bool, String> {
        let turn = self.transport.horizon().map(|_| self.clock.read()).transpose()?;
        for _ in 0..messages {
            if !self.pass_on() || self.is_ending {
                break;
            } else if !self.receive(turn)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The kernel's count wraps.
    pub(super) fn note_drops(&mut self, drops: u32) {
        if let new @ 1.. = drops.wrapping_sub(std::mem::replace(&mut self.drops, drops)) {
            self.link.dropped.add(new.into(), self.shared.elapsed().0);
        }
    }
}

qsc_core::state!([T: Decode, F: Decoder, X: Transport] MessageReader<T, F, X>:
    start, seen, rows, reorder, pending, drops, is_ending, output);

impl<T: Decode, F: Decoder, X: Transport> SourceReader for MessageReader<T, F, X> {
    fn pass_unread(&mut self, snapshot: &mut Snapshot, item: &str, is_rollback: bool) {
        snapshot.pass((&format!("unread {item}"), item), &mut |tape| self.unread.pass(tape, is_rollback));
        snapshot.pass((&format!("transport {item}"), item), &mut |tape| self.transport.pass(tape));
    }

    fn file(&self) -> Option<&File> {
        self.transport.file()
    }

    fn read(&mut self, messages: usize, timeout: Span) -> Outcome {
        if let Some(outcome) = begin_live_turn(&mut self.output, self.shared, self.plan, self.stats) {
            return outcome;
        } else if self.start == Time::MIN {
            self.start = self.shared.joined_at(self.plan.epoch);
            self.see(self.start);
        }
        if self.output.progress() < self.shared.stop(self.plan.epoch) {
            self.transport.drops().into_iter().for_each(|drops| self.note_drops(drops));
        }
        let is_empty = self.work(messages).unwrap_or_else(|why| {
            self.stats.failure.set(why);
            self.is_ending = true;
            false
        });
        self.link.remind();
        let stop = self.shared.stop(self.plan.epoch);
        self.is_ending |=
            self.shared.is_stopping() && self.seen > stop + DRAIN_TIMEOUT && self.reorder.progress() < stop;
        let blocked = !self.pass_on();
        self.stats.peak_disorder.store(self.reorder.worst().0, Relaxed);
        self.output.advance(self.pending.map_or(self.reorder.progress(), |tuple| tuple.time));
        if self.is_ending && !blocked {
            let last = self.output.progress();
            self.output.close(End { last, until: last, broken: true });
        }
        let moved = self.output.finish();
        if is_empty {
            self.transport.wait(timeout.min(TICK));
        }
        Outcome { moved, waiting: is_empty, blocked, done: self.output.is_done(), ..Outcome::default() }
    }
}
