//! The short-time Fourier transform of a plain signal, with the amplitudes of a plan's `spectrum` under a Hann taper.
//!
//! The executables' library would take longer to compile than all of `qsc plot`, so the sizes are powers of two.

use std::f64::consts::TAU;

use num_complex::Complex;

use super::guess::Bins;
use super::spectra::{Spectra, Windows};

/// Segments overlap by half.
pub struct Transform {
    /// e^(−2πi k / n) for each k below n.
    roots: Vec<Complex<f64>>,
    samples: Vec<f64>,
    latest: i64,
    /// In nanoseconds.
    period: f64,
    /// How many are kept.
    bins: usize,
    windows: Windows,
}

/// In place, by decimation in time.
fn fourier(values: &mut [Complex<f64>], roots: &[Complex<f64>]) {
    let size = values.len();
    for index in 0..size {
        let mirror = index.reverse_bits() >> (usize::BITS - size.ilog2());
        if index < mirror {
            values.swap(index, mirror);
        }
    }
    for half in (0..size.ilog2()).map(|stage| 1 << stage) {
        for block in values.chunks_mut(2 * half) {
            let (evens, odds) = block.split_at_mut(half);
            for ((even, odd), root) in evens.iter_mut().zip(odds).zip(roots.iter().step_by(size / half / 2)) {
                let turned = *odd * root;
                (*even, *odd) = (*even + turned, *even - turned);
            }
        }
    }
}

impl Transform {
    pub fn new(size: usize, period: f64, up_to: Option<f64>, has_spectrogram: bool) -> Self {
        let angles = (0..size).map(|index| -TAU * index as f64 / size as f64);
        let roots = angles.map(|angle| Complex::new(angle.cos(), angle.sin())).collect();
        let highest = up_to.map_or(usize::MAX, |hertz| (hertz * size as f64 * period / 1e9) as usize);
        let (bins, windows) = (highest.clamp(1, size / 2) + 1, Windows::new(has_spectrogram));
        Self { roots, samples: Vec::new(), latest: 0, period, bins, windows }
    }

    /// No segment spans a NULL or a hole.
    pub fn push(&mut self, time: i64, value: f64) {
        let step = time.saturating_sub(std::mem::replace(&mut self.latest, time)) as f64;
        if !value.is_finite() || (step - self.period).abs() > self.period / 2.0 {
            self.samples.clear();
        }
        self.samples.extend(value.is_finite().then_some(value));
        if self.samples.len() == self.roots.len() {
            self.transform();
        }
    }

    /// The mean is in the first bin alone.
    #[inline(never)]
    fn transform(&mut self) {
        let size = self.samples.len();
        let mean = self.samples.iter().sum::<f64>() / size as f64;
        let tapered =
            self.samples.iter().zip(&self.roots).map(|(sample, root)| (sample - mean) * (1.0 - root.re));
        let mut values = Vec::from_iter(tapered.map(Complex::from));
        fourier(&mut values, &self.roots);
        let amplitude = |(bin, value): (usize, &Complex<f64>)| match bin {
            0 => mean.abs(),
            _ => value.norm_sqr().sqrt() * if bin == size / 2 { 1.0 } else { 2.0 } / size as f64,
        };
        let amplitudes = Vec::from_iter(values[..self.bins].iter().enumerate().map(amplitude));
        // It stands for its middle half, which ends here.
        self.windows.add(self.latest - (self.period * size as f64 / 4.0) as i64, &amplitudes);
        self.samples.drain(..size / 2);
    }

    pub fn finish(self) -> Result<Spectra, String> {
        let size = self.roots.len();
        let bins = Bins { first: 0.0, step: 1e9 / self.period / size as f64 };
        let spectra = self.windows.finish(bins, ("Frequency".into(), "Hz".into()));
        spectra.ok_or_else(|| {
            format!("has no {size} even samples in a row for a spectrum; give a smaller --segment")
        })
    }
}
