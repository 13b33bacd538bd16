//! What the kernel's loopback card cannot show, against a model of a card that tells its position once a period.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};

use qsc_core::ring::{End, Pace, Reader, Writer};
use qsc_core::{Grid, Span, Time, Tuple};
use qsc_drivers::alsa::{Position, Setup, Stream};
use qsc_formats::Epoch;

use super::capture::{Capture, Input};
use super::card::Card;
use super::playback::{Playback, PlaybackStats};
use super::{Counts, Output, Request, Scan, Sink};
use crate::board::{ScanStats, ScanWriter};
use crate::output::{Guard, Guards, Setpoints};
use crate::plan::{Plan, SinkPlan};
use crate::shared::Shared;
use crate::task::{Moment, Step};
use crate::testing::{MS, leak, ring, run_from};

const ORIGIN: Time = Time(1000 * MS);
/// One channel of 32 bits, with a period of 10 ms and a buffer of 200 ms.
const SETUP: Setup = Setup { rate: 4400, channels: 1, format: 10, period: 44, buffer: 880 };
const REQUEST: Request = Request { rate: 4400, channels: [1, 1], format: None, period: 44, buffer: [880; 2] };
const GRID: Grid = Grid::new(4400, 1);
const FULL_SCALE: f64 = (1_u64 << 31) as f64;
const TURN: i64 = 7 * MS;

thread_local!(static NOW: std::cell::Cell<i64> = const { std::cell::Cell::new(0) });

/// A captured frame holds its own number.
struct Hardware {
    shared: &'static Shared,
    /// How much longer its frames take than they should.
    drift: f64,
    /// Frames that have passed without being counted.
    missed: i64,
    own: i64,
    buffer: Vec<i32>,
    played: Vec<i32>,
    /// The thread is held up for this long just before its next transfer.
    stall: i64,
    is_stopped: bool,
}

#[derive(Clone)]
struct Model(Arc<Mutex<Hardware>>);

impl Hardware {
    fn frame_nanos(&self) -> f64 {
        1e9 / 4400.0 * (1.0 + self.drift)
    }

    /// It has been running for 20 ms when the run begins.
    fn frames(&self) -> i64 {
        ((NOW.get() + 20 * MS) as f64 / self.frame_nanos()) as i64 - self.missed
    }

    fn pass(&mut self, nanos: i64) {
        NOW.set(NOW.get() + nanos);
        self.shared.set_elapsed(Span(NOW.get()));
        while !self.is_stopped && (self.played.len() as i64) < self.frames() {
            let sample = std::mem::take(&mut self.buffer[self.played.len() % 880]);
            self.played.push(sample);
        }
    }
}

impl Model {
    fn new(drift: f64) -> Self {
        let delay_bound = Span(82 * MS);
        let sink = SinkPlan {
            epoch: Epoch::Unix,
            delay_bound,
            delay_warning: delay_bound,
            ..SinkPlan::new("", &[])
        };
        let shared = run_from(ORIGIN, Plan { device_clocks: 1, sinks: leak([sink]), ..Plan::DEFAULT });
        NOW.set(0);
        let (buffer, played) = (vec![0; 880], Vec::new());
        Self(Arc::new(Mutex::new(Hardware {
            shared,
            drift,
            missed: 0,
            own: 0,
            buffer,
            played,
            stall: 0,
            is_stopped: false,
        })))
    }

    fn get(&self) -> MutexGuard<'_, Hardware> {
        self.0.lock().unwrap()
    }

    /// Lets the time come for a turn that is due so long into the run.
    fn await_turn(&self, release: i64, offset: Span) -> Moment {
        self.get().pass((release + offset.0 - NOW.get()).max(0));
        if NOW.get() > release + offset.0 + TURN {
            Moment::Overdue(Span(release))
        } else {
            Moment::Release(Span(release))
        }
    }

    /// Returns the first of `frames`.
    fn transfer(&self, frames: usize) -> (MutexGuard<'_, Hardware>, i64) {
        let mut card = self.get();
        let (stall, first) = (std::mem::take(&mut card.stall), card.own);
        card.pass(stall);
        card.own += frames as i64;
        (card, first)
    }
}

impl Stream for Model {
    fn position(&self) -> io::Result<Position> {
        let card = self.get();
        let told = card.frames() / 44 * 44;
        let seen = ((told + card.missed) as f64 * card.frame_nanos()) as i64 - 20 * MS;
        Ok(Position { started: 1, card: told, seen, own: card.own })
    }

    fn seek(&self, frames: i64) -> io::Result<()> {
        self.get().own += frames;
        Ok(())
    }

    fn read(&self, frames: &mut [u8]) -> io::Result<()> {
        let (card, first) = self.transfer(frames.len() / 4);
        assert!(card.own <= card.frames());
        for (frame, number) in frames.as_chunks_mut().0.iter_mut().zip(first..) {
            let latest_there = number + (card.frames() - 1 - number) / 880 * 880;
            *frame = ((latest_there + card.missed) as i32).to_le_bytes();
        }
        Ok(())
    }

    fn write(&self, frames: &[u8]) -> io::Result<()> {
        let (mut card, first) = self.transfer(frames.len() / 4);
        assert!(card.own <= card.frames() + 880);
        for (frame, number) in frames.as_chunks().0.iter().zip(first..) {
            card.buffer[number as usize % 880] = i32::from_le_bytes(*frame);
        }
        Ok(())
    }

    fn stop(&self) {
        self.get().is_stopped = true;
    }
}

type Row = [f64; 1];

struct Recorder {
    model: Model,
    step: Capture<Row, Model>,
    stats: &'static ScanStats,
    reader: Reader<Row>,
    release: i64,
    /// The number of each tuple's instant, and of its frame. A gap has none.
    rows: Vec<(i64, Option<i64>)>,
}

impl Recorder {
    fn new(drift: f64, slips: bool) -> Self {
        let (model, (writer, reader), wait) = (Model::new(drift), ring::<_, 256>(), Span(12 * MS));
        let scan = leak(Scan {
            device: "",
            request: REQUEST,
            channels: &[0],
            grid: GRID,
            clock: 0,
            wait,
            slips,
            counts: Counts::new(),
        });
        let shared = model.get().shared;
        let (stats, health) = scan.counts(shared);
        health.is_up.store(true, SeqCst);
        let input = Input::Card(Card::new(model.clone(), &SETUP, health), || Time(NOW.get()));
        let step = Capture::new(scan, ScanWriter::new(shared, GRID, stats, writer.quota(40)), input);
        Self { model, step, stats, reader, release: 0, rows: Vec::new() }
    }

    fn offset(&self) -> Span {
        Span(self.stats.offset.load(SeqCst))
    }

    fn run(&mut self, millis: i64) {
        for _ in 0..millis * MS / TURN {
            self.release += TURN;
            self.step.step(self.model.await_turn(self.release, self.offset()));
            self.reader.begin(Pace::Free);
            while let Some(tuple) = self.reader.pop_until(Time::NEVER) {
                self.rows.push((
                    GRID.index_from(tuple.time),
                    (!tuple.is_gap()).then(|| (tuple.row[0] * FULL_SCALE) as i64),
                ));
            }
            self.reader.finish();
        }
    }

    /// How far each frame's number is from that of its instant, with each change once.
    fn shifts(&self) -> Vec<Option<i64>> {
        let mut shifts: Vec<_> =
            self.rows.iter().map(|&(instant, frame)| Some(frame? - instant + 4400 - 88)).collect();
        shifts.dedup();
        shifts
    }

    /// Each instant has a row, or is counted.
    fn assert_all_are_counted(&self) {
        let (rows, last) =
            (self.rows.iter().filter(|row| row.1.is_some()).count(), self.rows[self.rows.len() - 1].0);
        assert_eq!(rows as u64 + self.stats.lost.count(), (last + 1 - 4400) as u64);
    }
}

#[test]
fn a_drifting_card_loses_no_frame_and_its_time_never_leaps() {
    for drift in [-800e-6, 0.0, 800e-6] {
        let mut recorder = Recorder::new(drift, false);
        for _ in 0..8000 {
            let before = recorder.offset();
            recorder.run(7);
            assert!((recorder.offset().0 - before.0).abs() < MS / 4, "at a drift of {drift}");
        }
        assert!(matches!(recorder.shifts()[..], [Some(-1..=1)]), "{:?}", recorder.shifts());
        assert!((recorder.offset().0 as f64 - drift * 56e9).abs() < 1e6 && recorder.rows.len() > 246_000);
    }
}

#[test]
fn timestamps_keep_to_the_hosts_clock_by_single_counted_slips() {
    for (drift, step) in [(-800e-6, 1), (800e-6, -1)] {
        let mut recorder = Recorder::new(drift, true);
        recorder.run(200_000);
        let shifts = recorder.shifts();
        assert!(shifts.windows(2).all(|pair| pair[1].unwrap() - pair[0].unwrap() == step));
        // The clocks have parted by 160 ms, of which 112 are left alone.
        assert!(
            (205..=217).contains(&shifts.len()) && recorder.stats.slipped.count() == shifts.len() as u64 - 1,
            "{}",
            shifts.len()
        );
        recorder.assert_all_are_counted();
    }
}

#[test]
fn an_overrun_is_a_gap_of_just_the_frames_that_were_lost_wherever_the_thread_is_held_up() {
    for (millis, is_within_a_turn) in
        (100..420).step_by(9).flat_map(|millis| [(millis, false), (millis, true)])
    {
        let mut recorder = Recorder::new(0.0, true);
        recorder.run(300);
        if is_within_a_turn {
            recorder.model.get().stall = millis * MS
        } else {
            recorder.model.get().pass(millis * MS)
        }
        recorder.run(3000);
        let (shifts, overruns) = (recorder.shifts(), recorder.stats.overruns.count());
        assert!(
            shifts.iter().flatten().all(|shift| Some(*shift) == shifts[0]),
            "after {millis} ms: {shifts:?}"
        );
        assert!(
            shifts.len() as u64 == 1 + 2 * overruns
                && (overruns == 1 || millis < 200)
                && (overruns == 0 || millis > 150)
        );
        recorder.assert_all_are_counted();
    }
}

#[test]
fn frames_that_the_card_has_not_counted_are_a_gap() {
    let mut recorder = Recorder::new(0.0, true);
    recorder.run(300);
    recorder.model.get().missed = 880;
    recorder.model.get().pass(200 * MS);
    recorder.run(10_000);
    assert!(matches!(recorder.shifts()[..], [Some(-1..=1), None, Some(-2..=2)]), "{:?}", recorder.shifts());
    recorder.assert_all_are_counted();
}

#[test]
fn a_card_at_another_rate_ends_the_run() {
    for (drift, millis) in [(-0.08, 1000), (-0.004, 25_000), (0.088, 10_000), (0.004, 130_000)] {
        let mut recorder = Recorder::new(drift, true);
        recorder.run(millis);
        assert!(
            recorder.stats.fault.get().is_some() && recorder.reader.end().is_some(),
            "at a drift of {drift}"
        );
    }
}

/// Each row holds the number of its instant. The safe value is −1.
struct Player {
    model: Model,
    step: Playback<Row, Model>,
    stats: &'static PlaybackStats,
    writer: Writer<Row>,
    release: i64,
    next: i64,
}

impl Player {
    fn new(drift: f64) -> Self {
        let (model, (writer, reader)) = (Model::new(drift), ring::<_, 4096>());
        let guard = Guard { column: 0, limits: [-1e9, 1e9], safe: -1.0, holds: false };
        let guards = Guards { outputs: leak([guard]), hold: Span::ZERO, expiry: Span(102 * MS) };
        let (outputs, [latency, cushion]) =
            (leak([Output { channel: 0, scale: FULL_SCALE, offset: 0.0 }]), [60 * MS, 40 * MS].map(Span));
        let sink = leak(Sink { device: "", request: REQUEST, outputs, guards, grid: GRID, latency, cushion });
        let shared = model.get().shared;
        let stats = leak(PlaybackStats::new("", &shared.sinks[0]));
        stats.health.is_up.store(true, SeqCst);
        let parts =
            (Card::new(model.clone(), &SETUP, &stats.health), Setpoints::new(guards, &shared.sinks[0]));
        Self {
            step: Playback::new((shared, 0), (sink, stats), parts, reader),
            model,
            stats,
            writer,
            release: 0,
            next: 4400,
        }
    }

    /// Unless it `has_rows`, those are kept back.
    fn run(&mut self, millis: i64, has_rows: bool) {
        for _ in 0..millis * MS / TURN {
            self.release += TURN;
            self.writer.begin(Pace::Free);
            while has_rows && GRID.ticks(self.next).time() <= ORIGIN + Span(self.release) {
                assert!(self.writer.push(Tuple::new(GRID.ticks(self.next).time(), [self.next as f64])));
                self.next += 1;
            }
            self.writer.finish();
            self.step.step(self.model.await_turn(self.release, Span::ZERO));
        }
    }

    /// Ends the stream, and returns all that the card has played when the step is done.
    fn finish(&mut self) -> Vec<i64> {
        self.writer.close(End::EMPTY);
        self.writer.finish();
        while !self.step.step(Moment::Drain(Span(NOW.get()))).done {
            self.model.get().pass(MS);
        }
        self.model.get().played.iter().map(|&sample| sample.into()).collect()
    }

    /// Each row is played once, in order and 60 ms after its time, or else is counted.
    fn assert_is_in_time(&self, played: &[i64]) {
        let mut rows: Vec<(usize, i64)> =
            played.iter().copied().enumerate().filter(|&(_, row)| row > 0).collect();
        rows.dedup_by_key(|&mut (_, row)| row);
        assert!(rows.iter().all(|&(frame, row)| (frame as i64 - 88 - (row - 4400) - 264).abs() <= 1));
        assert_eq!(rows.len() as u64 + self.stats.lost.count(), (self.next - 4400) as u64);
    }
}

#[test]
fn a_card_that_drifts_keeps_its_latency_by_single_counted_slips() {
    for (drift, step) in [(-800e-6, 0), (0.0, 1), (800e-6, 2)] {
        let mut player = Player::new(drift);
        player.run(60_000, true);
        let rows: Vec<i64> = player.finish().into_iter().filter(|&row| row > 0).collect();
        let slips: Vec<i64> = rows.windows(2).map(|pair| pair[1] - pair[0]).filter(|&by| by != 1).collect();
        assert!(
            slips.iter().all(|&by| by == step) && (rows[0], rows[rows.len() - 1]) == (4400, player.next - 1)
        );
        // The clocks have parted by 48 ms, of which 10 are left alone.
        assert!(
            if drift == 0.0 { slips.is_empty() } else { (160..=170).contains(&slips.len()) },
            "{}",
            slips.len()
        );
        let stats = player.stats;
        assert_eq!(
            [&stats.slipped, &stats.underruns, &stats.lost].map(|counter| counter.count()),
            [slips.len() as u64, 0, 0]
        );
        assert!((55 * MS..=72 * MS).contains(&player.model.get().shared.sinks[0].max_delay.load(SeqCst)));
    }
}

#[test]
fn after_an_underrun_the_sound_goes_on_at_its_time_and_nothing_is_played_twice() {
    for millis in (20..70).chain((70..500).step_by(31)) {
        let mut player = Player::new(0.0);
        player.run(300, true);
        player.model.get().pass(millis * MS);
        player.run(1000, true);
        let (played, underruns) = (player.finish(), player.stats.underruns.count());
        player.assert_is_in_time(&played);
        assert!(
            (underruns > 0) == (player.stats.lost.count() > 0) && (underruns > 0) == (millis > 57),
            "{millis}"
        );
    }
}

#[test]
fn what_was_written_behind_the_card_is_never_played() {
    let mut player = Player::new(0.0);
    player.run(300, true);
    player.model.get().stall = 100 * MS;
    player.run(1000, true);
    assert!(player.model.get().is_stopped && !player.stats.health.is_up.load(SeqCst));
    assert_eq!(player.stats.underruns.count(), 1);
}

#[test]
fn a_value_holds_for_its_timeout_while_rows_are_late() {
    let mut player = Player::new(0.0);
    player.run(300, true);
    let last = player.next - 1;
    player.run(300, false);
    player.run(300, true);
    let played = player.finish();
    player.assert_is_in_time(&played);
    let after: Vec<i64> = played.into_iter().skip_while(|&row| row != last).collect();
    // The timeout is 20 ms.
    assert!(after[..88].iter().all(|&row| row == last) && after[89..900].iter().all(|&row| row == -1));
    assert_eq!((player.stats.underruns.count(), player.model.get().shared.sinks[0].timeouts.count()), (0, 1));
}
