//! The transform of a window over time: of all its samples at once, or Welch's average of its segments.
//!
//! A taper would spread a segment's mean over the lowest bins. So the mean is taken out before the
//! transform, and put back into the bin at 0 Hz alone.

use std::f64::consts::TAU;

use realfft::num_complex::Complex;

use super::spectra::{Phases, Spectra};
use super::transform::{Taper, Transform};

/// It allocates when it is made, and never after.
pub struct Welch {
    pub(super) spectra: Spectra,
    pub(super) hertz: f64,
    transform: Transform,
    weights: Vec<f64>,
    /// The samples from the start of a segment to that of the next.
    hop: usize,
    /// For each number of samples, what refers a phase at the first bin to so much earlier.
    delays: Vec<Complex<f64>>,
}

impl Welch {
    /// For segments of `size` samples, which come at `hertz`.
    pub fn new(
        signals: usize,
        (taper, hertz): (Taper, f64),
        [size, hop]: [usize; 2],
        phases: Phases,
    ) -> Self {
        let share = |n: usize| n as f64 / size as f64;
        let weights: Vec<f64> = (0..size).map(|n| taper.weight(share(n))).collect();
        let sums = [weights.iter().sum(), weights.iter().map(|weight| weight * weight).sum()];
        let delay = |n| Complex::new(libm::cos(TAU * share(n)), -libm::sin(TAU * share(n)));
        let delays = (0..if phases.of_each { size } else { 0 }).map(delay).collect();
        let spectra = Spectra::new([signals, size / 2 + 1], (size, hertz), sums, phases);
        Self { spectra, hertz, transform: Transform::new(size), weights, hop, delays }
    }

    /// Takes a segment that may lie in two parts.
    fn add(&mut self, signal: usize, parts: [&[f64]; 2]) {
        // Distances from the first sample leave nothing of a constant, not even a rounding error.
        let (first, mut sum) = (parts[0][0], 0.0);
        let (early, late) = self.transform.samples.split_at_mut(parts[0].len());
        for (distances, samples) in [early, late].into_iter().zip(parts) {
            for (distance, sample) in distances.iter_mut().zip(samples) {
                *distance = sample - first;
                sum += *distance;
            }
        }
        let excess = sum / self.weights.len() as f64;
        for (tapered, weight) in self.transform.samples.iter_mut().zip(&self.weights) {
            *tapered = (*tapered - excess) * weight;
        }
        let mean = if sum.is_finite() { first + excess } else { f64::NAN };
        self.spectra.add(signal, mean, self.transform.run(sum.is_finite()));
    }

    /// `history` has a ring of `length` samples for each signal, whose oldest is at `head`.
    pub(super) fn compute(&mut self, history: &[f64], length: usize, head: usize) {
        let size = self.weights.len();
        let segments = (length - size) / self.hop + 1;
        self.spectra.clear();
        for offset in (0..=length - size).step_by(self.hop) {
            let start = (head + offset) % length;
            let end = length.min(start + size);
            for (signal, ring) in history.chunks_exact(length).enumerate() {
                self.add(signal, [&ring[start..end], &ring[..start + size - end]]);
            }
            self.spectra.end_segment(|bin| self.delays[(bin as u64 * offset as u64 % size as u64) as usize]);
        }
        self.spectra.average(segments);
    }
}
