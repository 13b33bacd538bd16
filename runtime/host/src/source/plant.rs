//! `--plant`: computes a source from what a sink is given, in virtual time.
//!
//! The plant reads the ring of the sink and passes each tuple on to it. It can give the source a sample once it knows all
//! that the sink was given a delay before that, and the delay bound promises that the plan needs no later sample for those.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::{Formula, Outcome};
use qsc_core::ring::{End, Pace, Reader, Writer};
use qsc_core::{Row, Span, Ticks, Time, Tuple};

use crate::run::Run;
use crate::shared::Shared;
use crate::task::{Queue, SourceReader};

#[derive(Clone, Copy)]
pub struct Plant {
    pub source: usize,
    /// How long after its timestamp a row reaches the machine, and how long it lasts there.
    pub delay: Span,
    pub timeout: Span,
    /// Whether the model is computed only at the samples of the source, and not also when a row reaches it.
    pub is_sampled: bool,
}

/// How far a sink that does not wait for the plant may get ahead of it, so that few rows are under way.
const LEAD: Span = Span(100_000_000);

/// What the machine gets of a row.
type Received<T> = fn(Time, &T) -> T;

impl Plant {
    /// Returns what the sink reads in place of `input`. That is the same unless the run has this plant.
    #[cold]
    pub fn tap<F: Formula + Send + 'static>(
        self,
        run: &mut Run,
        (model, received): (fn() -> F, Received<F::Input>),
        queue: Queue<F::Input>,
        input: Reader<F::Input>,
    ) -> Reader<F::Input> {
        let Some((_, samples)) = run.plant_queues.extract_if(.., |(source, _)| *source == self.source).next()
        else {
            return input;
        };
        let samples = *samples.downcast().expect("a plant gives the rows of its source");
        let ((sink, reader), idle) = (queue.allocate(), received(Time(0), &Row::NULL));
        let model =
            Model { formula: model(), idle, row: idle, expiry: Time::NEVER, under_way: VecDeque::new() };
        let (shared, epoch) = (run.shared, run.shared.plan.sources[self.source].epoch);
        let is_file = |&source: &usize| {
            let is_read = run.options.input_path(source).is_some() && !run.options.is_planted(source);
            is_read && shared.plan.sources[source].epoch == epoch && run.options.duration.is_none()
        };
        let files = (0..shared.sources.len()).filter(is_file).collect();
        let simulation =
            Simulation { plant: self, shared, received, input, sink, model, samples, ticks: None, files };
        run.add_reader(self.source, String::new(), Box::new(simulation));
        reader
    }
}

struct Model<F: Formula> {
    formula: F,
    /// What it gets while the sink has no value, what it gets now, and until when.
    idle: F::Input,
    row: F::Input,
    expiry: Time,
    /// Each with the instant at which it arrives.
    under_way: VecDeque<(Time, F::Input)>,
}

impl<F: Formula> Model<F> {
    fn sample(&mut self, time: Time, (plant, is_first): (&Plant, bool)) -> F::Output {
        loop {
            let arrival = self.under_way.front().map_or(Time::NEVER, |&(arrival, _)| arrival);
            let change = arrival.min(self.expiry);
            if change > time {
                return self.formula.next(time, &self.row);
            }
            let arrived = (arrival == change).then(|| self.under_way.pop_front()).flatten();
            (self.expiry, self.row) =
                arrived.map_or((Time::NEVER, self.idle), |(_, row)| (change + plant.timeout, row));
            if change < time && !plant.is_sampled && !is_first {
                self.formula.next(change, &self.row);
            }
        }
    }
}

struct Simulation<F: Formula> {
    plant: Plant,
    shared: &'static Shared,
    received: Received<F::Input>,
    input: Reader<F::Input>,
    sink: Writer<F::Input>,
    model: Model<F>,
    samples: Writer<F::Output>,
    /// Its first instant, and those to come.
    ticks: Option<(Time, Ticks)>,
    /// The sources with whose files it ends.
    files: Vec<usize>,
}

impl<F: Formula> Simulation<F> {
    /// It begins with the files, which have been opened by now.
    fn begin(&self) -> (Time, Ticks) {
        let plan = &self.shared.plan.sources[self.plant.source];
        let origin = Some(self.shared.origin(plan.epoch)).filter(|&origin| origin != Time::NEVER);
        let ticks = plan.grid.ticks(origin.map_or(0, |origin| plan.grid.index_from(origin).max(0)));
        self.shared.begins(plan.epoch, ticks.time());
        (ticks.time(), ticks)
    }

    /// The first instant that the files do not reach, and whether they have all run out.
    fn end_of_files(&self) -> (Time, bool) {
        let reaches = self.files.iter().map(|&source| self.shared.sources[source].outlook());
        let furthest = reaches.reduce(|(a, is_over), (b, has_run_out)| (a.max(b), is_over && has_run_out));
        furthest.map_or((Time::NEVER, false), |(reach, is_over)| (reach.next(), is_over))
    }

    /// Passes the tuples up to `limit` on to the sink, and sends them on their way to the machine.
    fn forward(&mut self, limit: Time, is_needed: bool) {
        while self.input.tuples().first().is_some_and(|tuple| tuple.time <= limit && self.sink.push(*tuple)) {
            let Tuple { time, row, .. } = self.input.tuples()[0];
            let row =
                if self.input.tuples()[0].is_gap() { self.model.idle } else { (self.received)(time, &row) };
            self.model.under_way.extend(is_needed.then_some((time + self.plant.delay, row)));
            self.input.consume(1);
        }
        self.sink.follow(&self.input);
    }
}

impl<F: Formula + Send> SourceReader for Simulation<F> {
    fn read(&mut self, _: usize, _: Span) -> Outcome {
        let (first, mut ticks) = self.ticks.unwrap_or_else(|| self.begin());
        let is_needed =
            !self.samples.is_closed() && !self.shared.sources[self.plant.source].done.load(Relaxed);
        self.input.begin(Pace::Free);
        self.sink.begin(Pace::Free);
        self.samples.begin(Pace::Free);
        self.samples.set_start(first);
        self.forward(if is_needed { ticks.time() + LEAD } else { Time::NEVER }, is_needed);
        let ((end, have_run_out), known) = (self.end_of_files(), self.input.progress());
        let known = if known == Time::MIN { first } else { known };
        let horizon = end.min(known + self.plant.delay);
        while is_needed && ticks.time() < horizon && self.samples.has_room() {
            let time = ticks.take();
            _ = self.samples.push(Tuple::new(time, self.model.sample(time, (&self.plant, time == first))));
        }
        self.samples.advance(ticks.time());
        if ticks.time() >= horizon && (self.input.end().is_some() || have_run_out && horizon == end) {
            self.samples.close(End::default());
        }
        self.ticks = Some((first, ticks));
        let moved = (self.input.finish() > 0) | self.sink.finish() | self.samples.finish();
        Outcome { moved, ..Outcome::default() }
    }
}

qsc_core::state!([F: Formula] Simulation<F>:);
