//! The spectrum of a window of turns, over the angle in place of the time.
//!
//! Bin k is the integral of x(θ) e^(−ikθ) dθ, in which each sample stands at its own angle. Reading x off at equal
//! angles would need a filter against aliasing that follows the speed. So each sample is spread over its nearest equal
//! angles by a spline instead, which is such a filter, and whose known droop is divided out of the bins.

use core::marker::PhantomData;
use std::f64::consts::PI;

use realfft::num_complex::Complex;

use super::spectra::{Phases, Spectra};
use super::transform::{Taper, Transform};
use super::{Rows, give};
use crate::ops::{Gather, TurnWindows};
use crate::pulses::Pulse;
use crate::ring::Writer;
use crate::stateful::flushed;
use crate::window::Cycle;
use crate::{Row, Time, Tuple};

/// The quintic B-spline at six points in a row, around a place that lies `t` past the third.
#[inline]
fn spline(t: f64) -> [f64; 6] {
    let half = |t: f64| {
        let square = t * t;
        let outer = 1.0 + t * (5.0 + t * (10.0 + t * (10.0 + t * (5.0 - 5.0 * t))));
        [square * square * t, outer, 66.0 + square * (square * (30.0 - 10.0 * t) - 60.0)]
    };
    let ([f, e, c], [a, b, d]) = (half(t), half(1.0 - t));
    [a, b, c, d, e, f]
}

/// What the values of `spline` add up to.
const SPLINE: f64 = 120.0;

/// The area of a sample's triangle up to `distance` from it.
#[inline]
fn triangle(distance: f64) -> f64 {
    let distance = distance.clamp(-1.0, 1.0);
    0.5 + distance - distance * distance.abs() / 2.0
}

/// The pulses for each sample at the start and at the end of an `interval`, from a parabola through three pulses.
/// So the angle is exact while the speed changes evenly.
fn slopes(pulses: &[f64], interval: usize) -> [f64; 2] {
    let at = |pulse: usize| {
        let &[before, here, after] = pulses.get(pulse.checked_sub(1)?..pulse + 2)? else { return None };
        let (early, late) = (here - before, after - here);
        Some((late / early + early / late) / (early + late))
    };
    let mean = 1.0 / (pulses[interval + 1] - pulses[interval]);
    let [start, end] = [at(interval), at(interval + 1)];
    let mirrored = |other: Option<f64>| other.map_or(mean, |other| 2.0 * mean - other);
    [start.unwrap_or(mirrored(end)), end.unwrap_or(mirrored(start))]
}

/// It allocates when it is made, and never after.
pub struct Angles {
    spectra: Spectra,
    transform: Transform,
    taper: Taper,
    /// For each sample, its place among the equal angles, and how many of those it stands for.
    places: Vec<[f64; 2]>,
    /// What undoes the spline, for each bin that the taper reaches.
    gains: Vec<f64>,
    tapered: Vec<Complex<f64>>,
}

impl Angles {
    /// For so many `bins` from so many `angles`, which are a power of two and several times as many.
    pub fn new(
        signals: usize,
        (taper, turns): (Taper, u32),
        [bins, angles]: [usize; 2],
        phases: Phases,
    ) -> Self {
        let (terms, size) = (taper.terms(), angles as f64);
        assert!(angles.is_power_of_two() && 2 * (bins + terms.len()) <= angles, "too few angles");
        let energy = terms[0] * terms[0] + terms[1..].iter().map(|term| term * term / 2.0).sum::<f64>();
        let gain = |bin: usize| match PI * bin as f64 / size {
            0.0 => 1.0 / SPLINE,
            angle => libm::pow(angle / libm::sin(angle), 6.0) / SPLINE,
        };
        let (per_turn, sums) = (size / f64::from(turns), [size * terms[0], size * energy]);
        Self {
            spectra: Spectra::new([signals, bins], (angles, per_turn), sums, phases),
            transform: Transform::new(angles),
            taper,
            places: Vec::new(),
            gains: (0..bins + terms.len()).map(gain).collect(),
            tapered: vec![Complex::default(); bins],
        }
    }

    /// Finds the angles of the first `count` samples, by a cubic from each pulse to the next.
    fn place(&mut self, pulses: &[f64], count: usize) {
        let intervals = pulses.len() - 1;
        let (size, mut sample, mut briefest) = (self.transform.samples.len() as f64, 0, f64::INFINITY);
        let scale = size / intervals as f64;
        for (interval, ends) in pulses.windows(2).enumerate() {
            let length = ends[1] - ends[0];
            let ([first, last], speed) = (slopes(pulses, interval).map(|slope| slope * length), 1.0 / length);
            let (square, cube) = (3.0 - 2.0 * first - last, first + last - 2.0);
            while sample < count && ((sample as f64) < ends[1] || interval + 1 == intervals) {
                let at = sample as f64;
                let t = (at - ends[0]) * speed;
                let angle = interval as f64 + t * (first + t * (square + t * cube));
                let slope = (first + t * (2.0 * square + 3.0 * t * cube)) * speed;
                let share = triangle(pulses[intervals] - at) - triangle(pulses[0] - at);
                // The first sample lies before the window. A whole window further on is the same angle.
                self.places[sample] = [size + angle * scale, share * slope * scale];
                sample += 1;
            }
            briefest = briefest.min(length);
        }
        self.spectra.keep_below(intervals as f64 * briefest / 2.0);
    }

    fn add(&mut self, signal: usize, samples: &[f64]) {
        let (first, places) = (samples[0], &self.places[..samples.len()]);
        let weigh = |(sum, total), (sample, [_, weight]): (&f64, &[f64; 2])| {
            (sum + weight * (sample - first), total + weight)
        };
        let (sum, total): (f64, f64) = samples.iter().zip(places).fold((0.0, 0.0), weigh);
        let (excess, angles) = (sum / total, &mut self.transform.samples[..]);
        let last = angles.len() - 1;
        angles.fill(0.0);
        for (sample, &[place, weight]) in samples.iter().zip(places) {
            let (whole, value) = (place as u32, (sample - first - excess) * weight);
            for (point, share) in spline(place - f64::from(whole)).into_iter().enumerate() {
                angles[(whole as usize).wrapping_add(point).wrapping_sub(2) & last] += share * value;
            }
        }
        let bins = self.transform.run(excess.is_finite());
        bins.iter_mut().zip(&self.gains).for_each(|(bin, gain)| *bin *= gain);
        // Each cosine of the taper mixes a bin with two of its neighbours.
        for (bin, tapered) in self.tapered.iter_mut().enumerate() {
            let below = |by: usize| if by <= bin { bins[bin - by] } else { bins[by - bin].conj() };
            let terms = self.taper.terms().iter().enumerate();
            *tapered = terms.map(|(by, term)| (below(by) + bins[bin + by]) * (term / 2.0)).sum();
        }
        self.spectra.add(signal, if excess.is_finite() { first + excess } else { f64::NAN }, &self.tapered);
    }
}

/// Of `C` signals.
pub struct Orders<I, S, R, const C: usize> {
    samples: S,
    row: R,
    rows: Rows,
    angles: Angles,
    /// For each signal, the samples from the one before the window to the one after it, and how many there are.
    history: &'static mut [f64],
    count: usize,
    /// Where each pulse lies among those.
    pulses: &'static mut [f64],
    turn_rate: f64,
    /// The rows that have been given for the window that has ended.
    given: usize,
    /// Whether `angles` has its spectra. They are computed anew after a hand-over.
    is_computed: bool,
    input: PhantomData<I>,
}

impl<I: Row, S: Fn(Time, &I) -> [f64; C], R, const C: usize> Orders<I, S, R, C> {
    /// `state` has room for the pulses of one of the `windows`, both ends included, and then for the samples.
    pub fn new<O>(
        (samples, row): (S, R),
        (windows, rows): (TurnWindows, Rows),
        mut angles: Angles,
        state: &'static mut [f64],
    ) -> Self
    where
        R: Fn(Time, &Spectra, usize) -> O,
    {
        let (pulses, history) = state.split_at_mut((windows.turns * windows.per_turn) as usize + 1);
        angles.places = vec![[f64::NAN; 2]; history.len() / C];
        let (count, turn_rate, given, is_computed, input) = Default::default();
        Self { samples, row, rows, angles, history, count, pulses, turn_rate, given, is_computed, input }
    }

    #[inline]
    fn store(&mut self, tuple: &Tuple<I>) {
        let room = self.history.len() / C;
        for (signal, sample) in (self.samples)(tuple.time, &tuple.row).into_iter().enumerate() {
            self.history[signal * room + self.count] = flushed(sample);
        }
        self.count += 1;
    }
}

impl<I, O, S, R, const C: usize> Gather for Orders<I, S, R, C>
where
    I: Row,
    O: Row,
    S: Fn(Time, &I) -> [f64; C],
    R: Fn(Time, &Spectra, usize) -> O,
{
    type Input = I;
    type Output = O;

    fn marks_gaps(&self) -> bool {
        self.rows == Rows::One
    }

    fn begin(&mut self, tuples: &[Tuple<I>; 2], pulse: &Pulse) {
        (self.count, self.is_computed) = (0, false);
        tuples.iter().for_each(|tuple| self.store(tuple));
        self.note(0, pulse);
    }

    /// It leaves a place for the sample after the window.
    #[inline]
    fn add(&mut self, [_, latest]: &[Tuple<I>; 2]) -> bool {
        let has_room = self.count + 1 < self.history.len() / C;
        if has_room {
            self.store(latest);
        }
        has_room
    }

    fn note(&mut self, number: u32, pulse: &Pulse) {
        self.pulses[number as usize] = (self.count - 2) as f64 + pulse.fraction;
    }

    fn end(&mut self, [_, latest]: &[Tuple<I>; 2], pulse: &Pulse, cycle: Cycle) {
        self.store(latest);
        self.note(self.pulses.len() as u32 - 1, pulse);
        self.turn_rate = cycle.turn_rate();
    }

    fn give(&mut self, time: Time, output: &mut Writer<O>) -> bool {
        if !core::mem::replace(&mut self.is_computed, true) {
            self.angles.spectra.clear();
            self.angles.place(self.pulses, self.count);
            for (signal, samples) in self.history.chunks_exact(self.history.len() / C).enumerate() {
                self.angles.add(signal, &samples[..self.count]);
            }
            self.angles.spectra.end_segment(|_| Complex::new(1.0, 0.0));
            self.angles.spectra.average(1);
            self.angles.spectra.turn_rate = self.turn_rate;
        }
        give((self.rows, &mut self.given), time, |bin| (self.row)(time, &self.angles.spectra, bin), output)
    }
}

crate::state!([I, S, R, const C: usize] Orders<I, S, R, C>: history, count, pulses, turn_rate, given);
