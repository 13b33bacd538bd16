//! The step that plays rows, each a constant time after its timestamp.
//!
//! A row that has missed its frame is left out, so the sound never lags. Where the card's clock drifts from the
//! stream's, single frames are dropped or repeated.

use std::io;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::{Outcome, Port};
use qsc_core::ring::Reader;
use qsc_core::{Direction, Span, State, Tape, Ticks, Time, pass};
use qsc_drivers::alsa::{Position, Stream};
use qsc_formats::Encode;

use super::Sink;
use super::capture::SLIP_SPACING;
use super::card::{Anchor, Card, Health, LATE};
use crate::console::Count;
use crate::output::{Setpoints, Which};
use crate::plan::SinkPlan;
use crate::shared::Shared;
use crate::sink::measure;
use crate::snapshot::Snapshot;
use crate::stats::{ConnectorStats, Counter, SinkStats, Status, pass_atomics};
use crate::task::{Moment, Step};

/// A card is off its time only if it has seemed so for this long.
const PERSISTENCE: Span = Span(1_000_000_000);

/// What a sink counts. Its anchor is here too, since the state of its step is that of any sink.
pub struct PlaybackStats {
    name: &'static str,
    sink: &'static SinkStats,
    pub health: Health,
    pub underruns: Counter,
    pub slipped: Counter,
    /// Rows that were not played.
    pub lost: Counter,
    anchor: [AtomicI64; 2],
}

impl PlaybackStats {
    pub fn new(name: &'static str, sink: &'static SinkStats) -> Self {
        let (health, underruns, slipped, lost, anchor) = Default::default();
        Self { name, sink, health, underruns, slipped, lost, anchor }
    }
}

impl ConnectorStats for PlaybackStats {
    fn status(&self) -> Status {
        let (device, name, underruns) =
            (self.sink.file.get().unwrap_or_default(), self.name, self.underruns.count());
        let counts = vec![("underruns", underruns), ("slipped", self.slipped.count())];
        let mut status = Status { lost: self.lost.count(), counts, ..Status::default() };
        self.health.describe(&mut status);
        let fix = "to outlast such a stall, raise its `buffer`, and run in real time";
        if status.lost > 0 {
            let why =
                self.health.absence().unwrap_or_else(|| format!("they came too late to be played; {fix}"));
            status.losses.push(format!(
                "{device}: {} of the sink `{name}` lost, since {why}",
                Count(status.lost, "row")
            ));
        } else if underruns > 0 {
            status
                .warnings
                .push(format!("{device}: {} of the sink `{name}`; {fix}", Count(underruns, "underrun")));
        }
        status
    }

    fn pass(&self, snapshot: &mut Snapshot) {
        snapshot.pass((&format!("playback {}", self.name), self.name), &mut |tape| {
            Counter::pass_all(tape, &[&self.underruns, &self.slipped, &self.lost]);
            pass_atomics!(tape, self.anchor[0], self.anchor[1]);
        });
    }
}

pub struct Playback<T, S> {
    sink: &'static Sink,
    plan: &'static SinkPlan,
    shared: &'static Shared,
    stats: &'static PlaybackStats,
    card: Card<S>,
    input: Reader<T>,
    setpoints: Setpoints,
    anchor: Anchor,
    /// Whether this executable has held that against its own latency.
    is_aligned: bool,
    /// The instant of the next frame, the bytes that wait for the card, and how many more frames it has room for.
    next: Ticks,
    filled: usize,
    room: i64,
    /// Since when the card has been off its time, in which direction, and the frames since the last slip.
    off_since: Option<Time>,
    slip: i64,
    unslipped: i64,
    /// The latest periodic release.
    release: Option<Span>,
}

impl<T: Encode, S: Stream> Playback<T, S> {
    pub fn new(
        (shared, index): (&'static Shared, usize),
        (sink, stats): (&'static Sink, &'static PlaybackStats),
        (card, setpoints): (Card<S>, Setpoints),
        input: Reader<T>,
    ) -> Self {
        let ([started, base], plan) =
            (stats.anchor.each_ref().map(|word| word.load(Relaxed)), &shared.plan.sinks[index]);
        let (is_aligned, filled, room, off_since, slip, unslipped, release) = Default::default();
        let (anchor, next) = (Anchor { started, base }, sink.grid.ticks(0));
        Self {
            sink,
            plan,
            shared,
            stats,
            card,
            input,
            setpoints,
            anchor,
            is_aligned,
            next,
            filled,
            room,
            off_since,
            slip,
            unslipped,
            release,
        }
    }

    /// The card's period, which is how exactly its position is known.
    fn period(&self) -> Span {
        Span(self.sink.grid.period().0 * i64::from(self.sink.request.period))
    }

    /// Holds the card against its time, `due` when it was found. Returns whether it has leapt.
    fn align(&mut self, position: &Position, due: Time) -> bool {
        let (grid, period) = (&self.sink.grid, self.period().0);
        let (error, is_new) =
            ((due - self.anchor.time(grid, position.card)).0, self.anchor.started != position.started);
        let tolerated = if self.is_aligned { -self.sink.cushion.0..period + LATE.0 } else { -period..period };
        let has_leapt = !is_new && !tolerated.contains(&error);
        if is_new || has_leapt {
            self.anchor = Anchor::at(position, grid, due);
        }
        let is_off = !is_new && !has_leapt && error.abs() > period;
        self.off_since = is_off.then(|| self.off_since.unwrap_or(due));
        self.slip = self.off_since.filter(|&since| due - since >= PERSISTENCE).map_or(0, |_| error.signum());
        std::mem::replace(&mut self.is_aligned, true) && has_leapt
    }

    fn flush(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.filled) {
            0 => Ok(()),
            bytes => self.card.stream.write(&self.card.frames[..bytes]),
        }
    }

    /// Gives the next instant the present values. There has to be room for two frames.
    #[inline]
    fn put(&mut self) -> io::Result<()> {
        self.next.take();
        self.unslipped += 1;
        let slip = if self.unslipped >= SLIP_SPACING { self.slip } else { 0 };
        if slip != 0 {
            (self.anchor.base, self.unslipped) = (self.anchor.base + slip, 0);
            self.stats.slipped.add(1, 0);
        }
        for _ in slip..1 {
            if self.filled == self.card.frames.len() {
                self.flush()?;
            }
            // The channels that have no column stay silent.
            let (format, frame) = (&self.card.format, &mut self.card.frames[self.filled..]);
            for (output, value) in self.sink.outputs.iter().zip(self.setpoints.values()) {
                format.write(
                    (value - output.offset) / output.scale,
                    &mut frame[output.channel * format.storage.bytes..],
                );
            }
            (self.filled, self.room) = (self.filled + self.card.frame_bytes, self.room - 1);
        }
        Ok(())
    }

    /// Gives the instants before `time`, which have no row, the values that hold until they expire.
    #[inline]
    fn fill(&mut self, time: Time) -> io::Result<()> {
        while self.next.time() < time && self.room > 1 {
            self.setpoints.watch(false, self.next.time() + self.plan.delay_bound);
            self.put()?;
        }
        Ok(())
    }

    fn take_rows(&mut self) -> io::Result<()> {
        let (stats, half) = (self.stats.sink, Span(self.sink.grid.period().0 / 2));
        while let Some(tuple) = self.input.pop_until(Time::NEVER) {
            stats.delivered.note(&[tuple]);
            self.fill(tuple.time - half)?;
            if tuple.is_gap() {
                self.setpoints.take(&tuple, tuple.time);
            } else if tuple.time + half < self.next.time() || self.room < 2 {
                self.stats.lost.add(1, 0);
            } else {
                self.setpoints.take(&tuple, tuple.time);
                stats.nulls.count(&[tuple]);
                stats.written.add(1, 0);
                self.put()?;
            }
        }
        Ok(())
    }

    /// The card is to be fed for `interval` more. Returns whether it has frames left to play.
    fn work(&mut self, interval: Option<Span>) -> io::Result<bool> {
        let (shared, grid, period) = (self.shared, &self.sink.grid, self.period());
        let (elapsed, origin) =
            (shared.elapsed(), shared.origin(self.plan.epoch) - shared.offset(self.plan.clock));
        let (mut position, _) = self.card.look(elapsed)?;
        let (now, seen) = (origin + elapsed, origin + (Time(position.seen) - shared.zero()));
        let (oldest, has_ended) = (self.input.progress(), self.input.end().is_some());
        if has_ended || position.card == 0 || now - seen > Span(period.0 + LATE.0) {
            // Its clock does not run yet, or no longer.
            self.discard();
            return Ok(position.card < position.own);
        }
        // Some cards tell where they are only once a period, and each takes its frames a little ahead.
        let reached = position.card + grid.periods_in((now - seen).clamp(Span::ZERO, period));
        let (was_playing, is_dry) =
            (self.anchor.started == position.started, position.own < reached + self.card.period / 4);
        if self.align(&position, seen - self.sink.latency) || was_playing && is_dry {
            self.stats.underruns.add(1, elapsed.0);
            self.setpoints.make_safe(Which::All);
        }
        if is_dry {
            self.card.seek(&mut position, reached + self.card.period)?;
        }
        let playing = self.anchor.time(grid, reached);
        (self.next, self.room) =
            (grid.ticks(self.anchor.base + position.own), position.card + self.card.buffer - position.own);
        let (room, has_rows) = (self.room, self.input.has_more());
        self.take_rows()?;
        if self.input.end().is_none() {
            // Rows that are this late would let the card run dry before the next turn.
            let needed = interval.map_or(Time::MIN, |interval| playing + interval + period);
            self.fill(self.input.progress().min(now).max(needed))?;
        }
        self.flush()?;
        if self.room < room && self.card.stream.position()?.card > position.own {
            // This thread was held up, and has written where the card has been. That would be played a buffer later.
            self.card.stream.stop();
            self.stats.underruns.add(1, elapsed.0);
            return Err(io::Error::from_raw_os_error(libc::EPIPE));
        }
        if has_rows {
            measure(shared, self.plan, self.stats.sink, oldest.min(playing));
        }
        Ok(true)
    }

    /// For rows that have no card.
    fn discard(&mut self) {
        while let Some(tuple) = self.input.pop_until(Time::NEVER) {
            self.stats.sink.delivered.note(&[tuple]);
            self.stats.lost.add((!tuple.is_gap()).into(), 0);
            self.setpoints.make_safe(Which::All);
        }
    }
}

impl<T: Encode, S> State for Playback<T, S> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.input, self.setpoints.current);
        if tape.direction != Direction::Save {
            self.setpoints.resume(tape.now);
        }
    }
}

impl<T: Encode, S: Stream> Step for Playback<T, S> {
    fn step(&mut self, moment: Moment) -> Outcome {
        let starved = Port::begin(&mut self.input, moment.pace());
        self.stats.sink.delivered.pass_over(&mut self.input);
        let before = moment.release().and_then(|release| self.release.replace(release));
        let interval = if let Moment::Release(release) = moment {
            before.map(|before| Span(release.0 - before.0))
        } else {
            None
        };
        let played =
            self.card.is_up().then(|| self.work(interval).inspect_err(|error| self.card.give_up(error)));
        let is_playing = played.and_then(Result::ok).unwrap_or_else(|| {
            self.filled = 0;
            self.discard();
            false
        });
        self.stats
            .anchor
            .iter()
            .zip([self.anchor.started, self.anchor.base])
            .for_each(|(word, value)| word.store(value, Relaxed));
        let (handled, has_ended) = (self.input.finish(), self.input.end().is_some());
        // The end of the run would cut off what the card has yet to play.
        let (waiting, done) = (has_ended && is_playing, has_ended && !is_playing);
        Outcome { moved: handled > 0, waiting, starved, done, handled, taken: handled, ..Outcome::default() }
    }
}
