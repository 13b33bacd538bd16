//! The step that reads a card, and stamps its frames by the card's clock.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::ops::Outcome;
use qsc_core::{Direction, Span, State, Tape, Time, pass, random};
use qsc_drivers::alsa::{Position, Stream};
use qsc_formats::{Decode, Epoch};

use super::Scan;
use super::card::{Anchor, Card, LATE};
use crate::board::{BoardClock, RateCheck, RateVerdict, Sample, ScanWriter};
use crate::task::{Moment, Step};

/// The error of a card that does not keep to its rate. No driver gives it.
const WRONG_RATE: i32 = libc::EL2NSYNC;
/// The top step of 16 bits. A converter may have fewer bits than its format.
const CLIPPED: f64 = 32_767.0 / 32_768.0;
/// The frames that follow a slip before the next.
pub const SLIP_SPACING: i64 = 256;

pub enum Input<S> {
    /// With the host's oscillator.
    Card(Card<S>, fn() -> Time),
    /// Made-up samples, for a calibration.
    Noise,
    /// Files stand in for all its sources.
    Unused,
}

pub struct Capture<T: 'static, S> {
    input: Input<S>,
    reader: FrameReader<T>,
}

struct FrameReader<T: 'static> {
    plan: &'static Scan,
    scans: ScanWriter<T>,
    clock: BoardClock,
    rate: RateCheck,
    /// `None` while the card is away, or has fallen behind its time.
    anchor: Option<Anchor>,
    /// Whether it has ever had one.
    has_begun: bool,
    /// How far the card was behind its time when it last moved.
    lag: Span,
    latest: Option<T>,
}

impl<T: Decode, S> Capture<T, S> {
    pub fn new(plan: &'static Scan, scans: ScanWriter<T>, input: Input<S>) -> Self {
        let (clock, rate) = (BoardClock::default(), RateCheck::new(plan.grid, Span(plan.wait.0 + LATE.0)));
        let reader = FrameReader {
            plan,
            scans,
            clock,
            rate,
            anchor: None,
            has_begun: false,
            lag: Span::ZERO,
            latest: None,
        };
        Self { input, reader }
    }
}

impl<T: Decode> FrameReader<T> {
    /// The host's time, so long into the run.
    fn host(&self, elapsed: Span) -> Time {
        self.scans.shared.origin(Epoch::Unix) + elapsed
    }

    fn next_index(&self) -> i64 {
        self.plan.grid.index_from(self.scans.next.time())
    }

    /// Writes the row whose channels `sample` gives.
    #[inline]
    fn write(&mut self, sample: impl Fn(usize) -> f64) {
        let mut row = T::NULL;
        for (column, (&channel, clipped)) in
            self.plan.channels.iter().zip(&self.scans.stats.clipped).enumerate()
        {
            let value = sample(channel);
            if value.abs() >= CLIPPED {
                clipped.add(1, 0);
            }
            row.decode(column, &mut Sample(value));
        }
        self.scans.write(row);
        self.latest = Some(row);
    }

    /// Finds the card, and follows its clock. It has no anchor while its frames cannot be placed in time.
    fn follow(&mut self, card: &mut Card<impl Stream>, raw_time: fn() -> Time) -> io::Result<Position> {
        let (shared, grid, wait) = (self.scans.shared, &self.plan.grid, self.plan.wait);
        let elapsed = shared.elapsed();
        let (position, moved) = card.look(elapsed)?;
        let (now, seen) = (self.host(elapsed), self.host(Time(position.seen) - shared.zero()));
        self.rate.count(moved);
        match self.anchor.filter(|anchor| anchor.started == position.started) {
            Some(anchor) => {
                let reached = anchor.time(grid, position.card - 1);
                let lag = self.clock.at(now) - reached;
                if lag.0 > wait.0 + LATE.0 {
                    self.anchor = None;
                } else if moved > 0 {
                    self.clock.observe(seen, reached, true, wait);
                    self.lag = lag;
                }
            }
            None if moved > 0 || !self.has_begun && position.card > 0 => {
                let anchor = Anchor::at(&position, grid, self.clock.at(seen));
                // Where frames went missing is not known, so none from before counts.
                let first = anchor.base + if self.has_begun { position.card } else { 0 };
                self.scans.lose_until(first.max(self.next_index()));
                // A card that has fallen behind bit by bit has lost nothing, but is too slow.
                if self.lag.0 < wait.0 + LATE.0 / 2 {
                    self.rate.begin(raw_time());
                }
                (self.anchor, self.has_begun, self.lag) = (Some(anchor), true, Span::ZERO);
            }
            None => self.anchor = None,
        }
        match (moved > 0 && self.anchor.is_some()).then(|| self.rate.judge(raw_time(), true)) {
            Some(RateVerdict::Wrong) => return Err(io::Error::from_raw_os_error(WRONG_RATE)),
            Some(RateVerdict::Behind) => self.rate.begin(raw_time()),
            Some(RateVerdict::Right) | None => {}
        }
        Ok(position)
    }

    /// Drops or repeats a frame if that is due, and says whether it was. There has to be room for one.
    fn slip(&mut self, anchor: &mut Anchor) -> bool {
        let period = self.plan.grid.period();
        if self.clock.drops(period) {
            anchor.base -= 1;
        } else if let Some(row) = self.latest.filter(|_| self.clock.repeats(period)) {
            self.scans.write(row);
            anchor.base += 1;
        } else {
            return false;
        }
        self.scans.stats.slipped.add(1, 0);
        self.anchor = Some(*anchor);
        true
    }

    /// Writes the frames that are there, up to the instant `limit`.
    fn read(&mut self, card: &mut Card<impl Stream>, mut position: Position, limit: Time) -> io::Result<()> {
        let Some(mut anchor) = self.anchor else { return Ok(()) };
        // The card may be writing a period beyond where it was found.
        let (capacity, mut end) = (card.buffer - 2 * card.period, position.card);
        loop {
            if position.card - (self.next_index() - anchor.base) > capacity {
                end = position.card;
                self.scans.skip_to(anchor.base + end - capacity / 2);
            }
            let is_due = self.next_index() - anchor.base < end && self.scans.next.time() < limit;
            if !(self.scans.is_clear() && is_due && self.scans.output.has_room()) {
                return Ok(());
            }
            let most = if self.slip(&mut anchor) { SLIP_SPACING as usize } else { usize::MAX };
            let first = self.next_index() - anchor.base;
            let count =
                ((end - first) as usize).min(self.scans.next.before(limit)).min(self.scans.output.room());
            let bytes = (count.min(most) * card.frame_bytes).min(card.frames.len());
            if bytes == 0 {
                continue;
            }
            card.seek(&mut position, first)?;
            card.stream.read(&mut card.frames[..bytes])?;
            // This thread may have been held up for so long that the card has written over them.
            position = card.stream.position()?;
            if position.card - first <= capacity {
                let (format, width) = (&card.format, card.format.storage.bytes);
                for frame in card.frames[..bytes].chunks_exact(card.frame_bytes) {
                    self.write(|channel| format.read(&frame[channel * width..]));
                }
            }
        }
    }

    /// Returns the time on the card's clock.
    fn work(
        &mut self,
        card: &mut Card<impl Stream>,
        raw_time: fn() -> Time,
        moment: Moment,
    ) -> io::Result<Time> {
        let (Scan { grid, wait, slips, .. }, limit) = (self.plan, self.scans.limit(moment));
        if self.scans.next.time() < self.scans.start() {
            self.scans.next = grid.ticks(grid.index_from(self.scans.start()));
        }
        if !card.is_up() {
            (self.anchor, self.lag) = (None, Span::ZERO);
        } else if let Err(error) =
            self.follow(card, raw_time).and_then(|position| self.read(card, position, limit))
        {
            if error.raw_os_error() == Some(WRONG_RATE) {
                return Err(error);
            }
            card.give_up(&error);
            (self.anchor, self.lag) = (None, Span::ZERO);
        }
        let now = self.host(self.scans.shared.elapsed());
        self.clock.steer(now, *slips, *wait);
        self.scans.stats.offset.store(self.clock.offset().0, Relaxed);
        let now = self.clock.at(now);
        if self.anchor.is_none() {
            self.scans.lose_until(grid.index_from((now - *wait).min(limit).max(self.scans.next.time())));
            self.scans.is_clear();
        }
        Ok(now)
    }

    fn make_noise(&mut self, now: Time) -> Time {
        while self.scans.next.time() <= now && self.scans.output.has_room() {
            let bits = random::bits(0, self.scans.next.time().0 as u64) as i32;
            self.write(|channel| f64::from(bits.rotate_left(channel as u32)) / f64::from(i32::MAX));
        }
        now
    }
}

impl<T: Decode, S> State for Capture<T, S> {
    fn pass(&mut self, tape: &mut Tape) {
        let reader = &mut self.reader;
        if tape.direction == Direction::Fresh && matches!(self.input, Input::Card(..)) {
            reader.scans.joined = crate::sys::unix_time();
        }
        pass!(tape, reader.clock, reader.anchor, reader.has_begun, reader.scans);
    }
}

impl<T: Decode, S: Stream> Step for Capture<T, S> {
    fn step(&mut self, moment: Moment) -> Outcome {
        let reader = &mut self.reader;
        if let Some(outcome) = reader.scans.begin(moment) {
            return outcome;
        }
        let now = match &mut self.input {
            Input::Card(card, raw_time) => reader
                .work(card, *raw_time, moment)
                .inspect_err(|error| reader.scans.stats.fault.set(error))
                .ok(),
            Input::Noise => Some(reader.make_noise(reader.scans.release(moment))),
            Input::Unused => None,
        };
        reader.scans.finish(now)
    }
}
