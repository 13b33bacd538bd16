//! Windows of turns on signals whose answers follow from their formulas.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::*;
use crate::omissions::taken;
use crate::ops::Stage;
use crate::ops::spectrum::{Angles, Orders, Phases, Rows, Spectra, Taper};
use crate::ring::Pace;
use crate::testing::{loaded, ring, saved, take};
use crate::window::{Count, Finish, Summary, TimeAverage};

/// The pulse's signal, and another.
type Sample = [f64; 2];
type Results = Vec<Tuple<[f64; 4]>>;

const PERIOD: i64 = 100_000;

fn level(_: Time, &[pulse, _]: &Sample) -> (Bool, f64) {
    ((!pulse.is_nan()).then_some(pulse > 0.0), pulse)
}

fn windows(turns: u32, per_turn: u32) -> TurnWindows {
    TurnWindows { turns, per_turn, shortest: Span(5_000_000), longest: Span(1_000_000_000) }
}

#[derive(Clone, Copy)]
struct Power(TimeAverage, Count, Cycle);
crate::state!(Power: 0, 1);

impl Summary for Power {
    type Input = Sample;
    const EMPTY: Self = Self(TimeAverage::EMPTY, Count::EMPTY, Cycle::EMPTY);

    fn add(&mut self, _: Time, _: &Sample) {
        self.1.add(true);
    }

    fn weigh(&mut self, _: Time, &[_, x]: &Sample, span: Span) {
        self.0.hold(x * x, span);
    }

    fn close(&mut self, cycle: Cycle) {
        self.2 = cycle;
    }

    fn merge(&mut self, _: &Self) {}
}

impl Finish for Power {
    type Output = [f64; 4];

    fn finish(&self, _: Time) -> [f64; 4] {
        [self.0.value().sqrt(), self.2.turn_rate(), self.1.value().unwrap() as f64, 0.0]
    }
}

fn power(turns: u32) -> impl Operator<Input = Reader<Sample>, Output = [f64; 4]> {
    Turns::new(level, windows(turns, 1), Summed::<Power>::NEW)
}

/// Up to order 40.
fn orders(
    windows: TurnWindows,
    (taper, rows): (Taper, Rows),
    row: fn(Time, &Spectra, usize) -> [f64; 4],
) -> impl Operator<Input = Reader<Sample>, Output = [f64; 4]> {
    let (bins, phases) = (40 * windows.turns as usize + 1, Phases { of_each: true, of_pairs: &[] });
    let angles = Angles::new(1, (taper, windows.turns), [bins, (6 * bins).next_power_of_two()], phases);
    let samples = |_, &[_, x]: &Sample| [x];
    Turns::new(level, windows, Orders::new((samples, row), (windows, rows), angles, vec![0.0; 11_000].leak()))
}

/// Runs so many `seconds` of 10 kHz. With a `seed` the output stalls, and the operator is handed over at random.
fn run<O: Operator<Input = Reader<Sample>, Output = [f64; 4]>>(
    operator: impl Fn() -> O,
    (seconds, seed): (i64, Option<u64>),
    mut signal: impl FnMut(f64) -> Sample,
) -> Results {
    let ((mut feed, [mut input]), (mut output, [mut sink])) = (ring::<_, 256, 1>(), ring::<_, 8, 1>());
    let (mut rng, mut running) = (seed.map(Rng::with_seed), operator());
    let (mut times, mut results) = ((0..seconds * 10_000).map(|n| Time(n * PERIOD)).peekable(), Vec::new());
    while sink.end().is_none() {
        feed.begin(Pace::Free);
        for _ in 0..rng.as_mut().map_or(200, |rng| rng.usize(..90)) {
            let Some(time) = times.next_if(|_| feed.has_room()) else { break };
            assert!(feed.push(Tuple::new(time, signal(time.seconds()))));
        }
        match times.peek() {
            Some(&next) => feed.advance(next),
            None if feed.is_closed() => {}
            None => feed.close(End { last: Time::MIN, until: Time(seconds * 1_000_000_000), broken: false }),
        }
        feed.finish();
        let mut stage = Stage::new(running, input, output);
        if !stage.output.is_closed() {
            stage.turn(Pace::Free);
        }
        Stage { operator: running, input, output } = stage;
        if rng.as_mut().is_some_and(|rng| rng.u8(..16) == 0) {
            running = loaded(operator(), saved(&mut running, 1 << 17)).unwrap();
        }
        results.extend(take(&mut sink, rng.as_mut().map_or(8, |rng| rng.usize(..8) / 4 * 5)));
    }
    results
}

fn counts() -> Vec<(Omission, u64)> {
    taken().into_iter().map(|(kind, count, _)| (kind, count)).collect()
}

#[track_caller]
fn assert_near(results: &[Tuple<[f64; 4]>], column: usize, wanted: f64, tolerance: f64) {
    for tuple in results.iter().filter(|tuple| !tuple.is_gap()) {
        assert!((tuple.row[column] - wanted).abs() <= tolerance, "{tuple:?}: {column} is not {wanted}");
    }
}

#[test]
fn the_rms_of_one_cycle_is_right_at_any_frequency_and_phase() {
    for (hertz, lag) in [(49.8, 0.0), (50.37, 2.1), (61.3, 1.5)] {
        let signal =
            |t: f64| [(TAU * hertz * t - 1.0).sin(), 2_f64.sqrt() * (TAU * hertz * t - 1.0 - lag).sin()];
        let results = run(|| power(1), (1, None), signal);
        assert!(results.len() as f64 > hertz - 3.0 && counts().is_empty());
        assert_near(&results, 0, 1.0, 2e-6);
        assert_near(&results, 1, hertz, 1e-4);
        let tuples: f64 = results[1..].iter().map(|tuple| tuple.row[2]).sum();
        assert_eq!(tuples as i64 * PERIOD, (results[results.len() - 1].time - results[0].time).0);
    }
}

/// It misses a pulse at 1 s, is NULL at 2 s, stands from 3 s to 5 s, and is too fast from 6 s.
fn troubled(t: f64) -> Sample {
    let angle = TAU * 25.0 * t;
    let pulse = match t {
        1.0..1.04 => -1.0,
        2.0..2.001 => f64::NAN,
        3.0..5.0 => 0.01 * (1e9 * t * t).sin(),
        6.0.. => -(40.0 * angle).cos(),
        _ => -angle.cos(),
    };
    [pulse, 3.0 * (7.0 * angle).sin()]
}

#[test]
fn what_spoils_a_window_leaves_a_gap_and_is_counted() {
    let results = run(|| power(4), (6, None), troubled);
    let gaps = results.iter().filter(|tuple| tuple.is_gap()).map(|tuple| tuple.time.0 / 10_000_000);
    assert_eq!(Vec::from_iter(gaps), [105, 200, 300]);
    assert_eq!(results.len(), 3 + 6 + 5 + 6 + 6);
    assert_near(&results, 1, 25.0, 1e-6);
    use Omission::*;
    assert_eq!(counts(), [(IncompleteWindow, 1), (IrregularPulse, 2), (UnfitWindow, 1)]);
    assert_eq!(run(|| power(4), (7, None), troubled).len(), results.len() + 1);
    assert!(matches!(counts()[2], (UnfitWindow, 240..250)));
}

#[test]
fn a_machine_that_stands_from_the_start_leaves_a_gap() {
    let results =
        run(|| power(4), (6, Some(0)), |t| [if t < 5.0 { -1.0 } else { -(TAU * 25.0 * t).cos() }, 0.0]);
    assert_eq!((results[0].is_gap(), results[0].time), (true, Time(4_000_000_000 + 128 * PERIOD)));
    assert!(results.len() == 6 && results[1..].iter().all(|tuple| !tuple.is_gap()), "{results:?}");
    assert_eq!(counts(), [(Omission::UnfitWindow, 1)]);
}

#[test]
fn no_schedule_or_hand_over_changes_a_bit() {
    let bits = |results: Results| {
        (Vec::from_iter(results.iter().map(|it| (it.time, it.kind, it.row.map(f64::to_bits)))), taken())
    };
    let row = |_, of: &Spectra, bin| [of.amplitude(0, bin), of.phase(0, bin), of.turn_rate(), 0.0];
    let bins = || orders(windows(4, 1), (Taper::Hann, Rows::Bins(30)), row);
    let wanted = [bits(run(|| power(4), (7, None), troubled)), bits(run(bins, (7, None), troubled))];
    assert_eq!(wanted[1].0.len(), 23 * 30);
    for seed in (0..3).map(Some) {
        assert!(
            wanted == [bits(run(|| power(4), (7, seed), troubled)), bits(run(bins, (7, seed), troubled))]
        );
    }
}

#[test]
fn orders_keep_their_amplitude_and_phase_in_a_run_up_beside_a_tone_above_them() {
    let row = |_, of: &Spectra, _| {
        let rest = of.peak_amplitude(0, 2.0, 22.0).max(of.peak_amplitude(0, 24.0, 40.0));
        [of.order_amplitude(0, 23.0), of.order_phase(0, 23.0), of.order_amplitude(0, 0.0), rest]
    };
    for (per_turn, taper) in [(1, Taper::Hann), (1, Taper::FlatTop), (6, Taper::Blackman)] {
        let signal = |t: f64| {
            let angle = TAU * (10.0 * t + 2.0 * t * t) - 0.4;
            let whine = 5.0 * (TAU * 4100.0 * t).sin();
            [(f64::from(per_turn) * angle).sin(), 9.81 + 2.0 * (23.0 * angle + 0.7).cos() + whine]
        };
        let results = run(|| orders(windows(8, per_turn), (taper, Rows::One), row), (5, None), signal);
        assert_eq!(results.len(), 12);
        for (column, wanted, tolerance) in [(0, 2.0, 1e-3), (1, 0.7, 1e-3), (2, 9.81, 5e-3), (3, 0.0, 1e-3)] {
            assert_near(&results, column, wanted, tolerance);
        }
    }
}

#[test]
fn harmonics_are_right_off_the_nominal_frequency_and_none_lies_above_half_the_rate() {
    let row = |_, of: &Spectra, _| {
        [
            of.thd(0, 40.0),
            of.order_amplitude(0, 39.0),
            of.band_power(0, 0.0, 40.0),
            of.band_power(0, 0.0, 41.0),
        ]
    };
    for (hertz, turns, taper) in
        [(49.8, 10, Taper::Hann), (50.3, 1, Taper::Rectangular), (401.0, 10, Taper::Hann)]
    {
        let signal = |t: f64| {
            let angle = TAU * hertz * t;
            [angle.sin(), (angle + 0.3).sin() + 0.04 * (5.0 * angle).sin() + 0.03 * (11.0 * angle).cos()]
        };
        let results = run(|| orders(windows(turns, 1), (taper, Rows::One), row), (1, None), signal);
        assert!(results.len() >= 4);
        assert_near(&results, 0, 0.05, 2e-4);
        assert_near(&results, 2, 0.501_25, 1e-4);
        assert!(
            results.iter().all(|tuple| tuple.row[1].is_nan() == (hertz > 400.0) && tuple.row[3].is_nan())
        );
    }
}
