//! The I/O end of a sink on a wire: it turns rows into messages, and keeps watch over outputs.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};

use qsc_core::ops::Outcome;
use qsc_core::ring::{Pace, Reader};
use qsc_core::{Direction, Span, State, Tape, Time};
use qsc_formats::Encode;

use super::outbox::{Message, Outbox, Tally};
use crate::console::log;
use crate::link::{LinkStats, READER_LAG};
use crate::options::Mode;
use crate::output::{Forward, Guards, Setpoints, Which, safety};
use crate::plan::SinkPlan;
use crate::run::{Run, writer_record};
use crate::shared::Shared;
use crate::sink::{self, OrStandIn};
use crate::stats::Status;
use crate::sys::{self, locked};
use crate::task::{Flush, Queue, SinkWriter, uncontained};

/// How long the end of its stream waits for a wire that takes nothing.
const LAST_WAIT: Span = Span(2_000_000_000);

pub(crate) type SinkStep<T> = OrStandIn<sink::Sink<T, Forward<T>>, T>;

/// When a sink's rows are sent.
#[derive(Clone, Copy)]
pub struct Pacing {
    /// How long one may wait.
    pub queue: Span,
    /// The least time between two, of which the latest replaces any that waits. Zero sends each.
    pub interval: Span,
}

impl Pacing {
    pub(crate) fn outbox(
        self,
        (shared, index): (&'static Shared, usize),
        counts: (&'static LinkStats, &'static Tally),
        has_outputs: bool,
    ) -> &'static Mutex<Outbox> {
        Box::leak(Box::new(Mutex::new(Outbox::new(&shared.sinks[index], counts, has_outputs, self.interval))))
    }
}

/// Makes the messages of a sink, and takes them from its outbox to the peer. Its state is what is under way.
pub(crate) trait Courier<T>: State + Send + 'static {
    /// Whether the peer finds the bounds of messages in the bytes, so that each that is begun has to be ended.
    const IS_STREAM: bool;

    /// For a row, whose outputs get the values of `setpoints`.
    fn encode(&mut self, time: Time, row: T, setpoints: Option<&Setpoints>) -> Vec<u8>;

    /// Sends what it can. It may wait for a few milliseconds, and returns whether it has. `time` is that of safe values.
    fn send(&mut self, time: Time) -> bool;

    /// Ends what is under way, ahead of a hand-over to an executable that lacks the sink.
    fn settle(&mut self);

    /// Gives what sends the safe values while nothing else uses the wire, and says whether they got through.
    /// That may wait for a bounded time, and does only what a signal handler may.
    fn last_word(&self) -> Arc<dyn Fn() -> bool + Send + Sync>;
}

/// What the report says of the sink `name`.
pub(crate) fn describe_sink(name: &str, link: &LinkStats, tally: &Tally, status: &mut Status) {
    status.counts.push(("superseded", tally.superseded.count()));
    super::describe(link, "what was under way may not have arrived", status);
    let why = match status.unreached.take() {
        Some(why) => why,
        None if link.outages.count() > 0 => "its link was down".into(),
        None => link.unsent_reason.get().unwrap_or_else(|| "they were not taken in time".into()),
    };
    status.losses.extend(link.unsent_rows(name, Some(why)));
    if tally.is_unsafe.load(Relaxed) {
        status
            .losses
            .push(format!("{}: the sink `{name}` could not write its safe values at the end", link.name));
    }
}

struct Dispatcher<T: 'static, C> {
    shared: &'static Shared,
    plan: &'static SinkPlan,
    queue: Reader<T>,
    /// How long a row may wait. In virtual time, it is the run that waits.
    patience: Span,
    setpoints: Option<Setpoints>,
    /// Whether the outputs have yet to be given those.
    is_due: bool,
    /// The latest timestamp of a message.
    latest: Time,
    outbox: &'static Mutex<Outbox>,
    courier: C,
    /// Whether the outputs have their last values.
    is_over: Arc<AtomicBool>,
    /// Whether a wait for the wire has been in vain, and nothing has got through since.
    given_up_at: Option<u64>,
}

/// The step of the sink `index`, whose rows `courier` takes from `outbox`.
pub(crate) fn dispatch<T: Encode, C: Courier<T>>(
    run: &mut Run,
    (index, pacing, guards): (usize, Pacing, Option<Guards>),
    (courier, outbox): (C, &'static Mutex<Outbox>),
    queue: Queue<T>,
    input: Reader<T>,
) -> SinkStep<T> {
    let (shared, plan, (writer, queue)) = (run.shared, &run.shared.plan.sinks[index], queue.allocate());
    let is_over = Arc::new(AtomicBool::new(false));
    if guards.is_some() {
        let (last_word, is_over, tally) = (courier.last_word(), is_over.clone(), locked(outbox).tally);
        safety::guard_link(move || {
            if !is_over.load(SeqCst) {
                tally.is_unsafe.store(!last_word(), Relaxed);
                is_over.store(true, SeqCst);
            }
        });
    }
    let mut dispatcher = Dispatcher {
        shared,
        plan,
        queue,
        patience: if run.options.mode == Mode::Live { pacing.queue } else { Span::FOREVER },
        setpoints: guards.map(|guards| Setpoints::open(run, index, guards)),
        is_due: true,
        latest: Time::MIN,
        outbox,
        courier,
        is_over,
        given_up_at: None,
    };
    let item = plan.connector.item(shared.plan, plan.name).unwrap_or_default();
    run.load((&writer_record(&item), plan.name), &mut |tape| dispatcher.pass(tape));
    run.add_writer(item, None, &shared.sinks[index], Box::new(dispatcher));
    OrStandIn::Connector(sink::Sink::new(shared, index, input, Forward::new(writer, plan.epoch, guards)))
}

impl<T: Encode, C: Courier<T>> Dispatcher<T, C> {
    /// Among the timestamps of the sink.
    fn now(&self) -> Time {
        self.shared.origin(self.plan.epoch) + self.shared.elapsed_on(self.plan.clock)
    }

    /// The timestamp of values that are of no row. No row that is in time has an earlier one.
    fn time_of_safety(&self) -> Time {
        let time = (self.now() - self.plan.delay_bound - READER_LAG).max(self.latest);
        time.max(self.shared.origin(self.plan.epoch)).min(Time(Time::LIMIT))
    }

    /// The outputs' values, with the rest of `row` unless they are of none.
    fn push(&mut self, time: Time, row: Option<T>) {
        let bytes = self.courier.encode(time, row.unwrap_or(T::NULL), self.setpoints.as_ref());
        let expiry = self.setpoints.as_ref().map(|setpoints| time + setpoints.guards.expiry);
        let (queued, left) = (sys::now(), expiry.map_or(Span::FOREVER, |expiry| expiry - self.now()));
        let deadline = queued + self.patience.min(left);
        locked(self.outbox).push(Message { bytes, queued, deadline, is_row: row.is_some() });
        (self.latest, self.is_due) = (time, false);
    }

    fn push_setpoints(&mut self) {
        self.push(self.time_of_safety(), None);
    }

    /// Empties the queue into the outbox. Returns whether it had a row.
    fn pump(&mut self) -> bool {
        if self.is_due && self.setpoints.is_some() {
            self.push_setpoints();
        }
        self.queue.begin(Pace::Free);
        let now = self.now();
        while let Some(tuple) = self.queue.pop_until(Time::NEVER) {
            match self.setpoints.as_mut().map(|setpoints| (setpoints.take(&tuple, now), setpoints.guards)) {
                None | Some((Which::All, _)) => self.push(tuple.time, Some(tuple.row)),
                Some((_, guards)) if guards.outputs.iter().any(|guard| guard.holds) => {
                    self.push(tuple.time, None)
                }
                Some(_) => {}
            }
        }
        let has_ended = self.queue.end().is_some();
        if self.setpoints.as_mut().is_some_and(|setpoints| setpoints.watch(has_ended, now).is_some()) {
            self.push_setpoints();
        }
        locked(self.outbox).expire(sys::now());
        self.queue.finish() > 0
    }

    fn turn(&mut self, flush: Flush) -> Outcome {
        let (moved, done) = (self.pump(), self.queue.end().is_some());
        match flush {
            Flush::Never => {}
            Flush::BeforeRemoval => {
                self.flush(safety::REMOVAL_WAIT);
                self.courier.settle();
            }
            _ if done || self.patience == Span::FOREVER => {
                let is_flushed = self.flush(LAST_WAIT);
                self.is_over.fetch_or(is_flushed && done, SeqCst);
            }
            // It has had its rest, so the thread comes back at once.
            _ if self.courier.send(self.time_of_safety()) => std::thread::current().unpark(),
            _ => {}
        }
        Outcome { moved, done, ..Outcome::default() }
    }

    /// Sends all, unless nothing gets through for `patience`. Returns whether it has.
    fn flush(&mut self, patience: Span) -> bool {
        let (mut finished, mut since) = (locked(self.outbox).finished, sys::now());
        loop {
            let has_waited = self.courier.send(self.time_of_safety());
            let mut outbox = locked(self.outbox);
            if outbox.is_empty() {
                return true;
            } else if outbox.finished != finished {
                (finished, since) = (outbox.finished, sys::now());
            } else if sys::now() >= since + patience || self.given_up_at == Some(finished) {
                self.given_up_at = Some(finished);
                outbox.abandon(C::IS_STREAM);
                return false;
            }
            drop(outbox);
            if !has_waited {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
    }
}

impl<T: Encode, C: Courier<T>> State for Dispatcher<T, C> {
    fn pass(&mut self, tape: &mut Tape) {
        let mut current = self.setpoints.as_ref().and_then(|setpoints| setpoints.current);
        let mut values = self.setpoints.as_ref().map_or(Vec::new(), |setpoints| setpoints.values().to_vec());
        qsc_core::pass!(tape, current, values, self.latest, self.is_due);
        locked(self.outbox).pass(tape);
        self.courier.pass(tape);
        let now = self.now();
        if let Some(setpoints) = self.setpoints.as_mut().filter(|_| tape.direction == Direction::Load) {
            setpoints.current = current;
            // Its limits and safe values may be others than those of the executable before.
            setpoints.resume(now);
            self.is_due |= setpoints.values() != values;
        }
    }
}

impl<T: Encode, C: Courier<T>> SinkWriter for Dispatcher<T, C> {
    /// Without this thread, outputs would keep their last values for as long as the run goes on.
    fn write(&mut self, flush: Flush) -> Outcome {
        if self.setpoints.is_some() { uncontained(|| self.turn(flush)) } else { self.turn(flush) }
    }

    fn leave(&mut self) {
        if let Some(setpoints) = &mut self.setpoints {
            setpoints.make_safe(Which::All);
            // For the case that the replacement fails, and this sink goes on.
            self.is_due = true;
            if !self.is_over.load(SeqCst) && !self.courier.last_word()() {
                log(&format!("warning: the sink `{}` could not write its safe values", self.plan.name));
            }
        }
    }
}
