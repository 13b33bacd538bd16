//! One-sided spectra of a window, and what is read off them. Over turns, an order takes the place of a hertz.

use std::ops::Range;

use realfft::num_complex::Complex;

/// Which phases are read, and so have to be kept.
#[derive(Clone, Copy)]
pub struct Phases {
    pub of_each: bool,
    /// The signals that are set against each other, in order.
    pub of_pairs: &'static [[usize; 2]],
}

impl Phases {
    pub const NONE: Self = Self { of_each: false, of_pairs: &[] };
}

const ZERO: Complex<f64> = Complex::new(0.0, 0.0);

fn angle(value: Complex<f64>) -> f64 {
    if value == ZERO { f64::NAN } else { libm::atan2(value.im, value.re) }
}

/// It allocates when it is made, and never after.
pub struct Spectra {
    /// The points of a transform, and how many of them are in a second.
    size: usize,
    hertz: f64,
    /// The bins of each signal, and how many of them its samples can carry.
    bins: usize,
    carried: usize,
    /// For each signal and bin, |X|² without the mean; and for each signal, the magnitude of that.
    squares: Vec<f64>,
    means: Vec<f64>,
    /// Where phases are read: X of the latest segment, X of all, and for each pair X* Y.
    latest: Vec<Complex<f64>>,
    phasors: Vec<Complex<f64>>,
    crosses: Vec<Complex<f64>>,
    pairs: &'static [[usize; 2]],
    /// Σ w and Σ w².
    sum: f64,
    energy: f64,
    pub(super) turn_rate: f64,
}

impl Spectra {
    pub(super) fn new(
        [signals, bins]: [usize; 2],
        (size, hertz): (usize, f64),
        [sum, energy]: [f64; 2],
        Phases { of_each, of_pairs: pairs }: Phases,
    ) -> Self {
        // Filling them with anything but zeros faults their pages in.
        let each = |count: usize| vec![Complex::new(f64::NAN, 0.0); count * bins];
        Self {
            size,
            hertz,
            bins,
            carried: bins,
            squares: vec![f64::NAN; signals * bins],
            means: vec![f64::NAN; signals],
            latest: each(if of_each || !pairs.is_empty() { signals } else { 0 }),
            phasors: each(if of_each { signals } else { 0 }),
            crosses: each(pairs.len()),
            pairs,
            sum,
            energy,
            turn_rate: f64::NAN,
        }
    }

    pub(super) fn clear(&mut self) {
        [&mut self.squares, &mut self.means].into_iter().for_each(|sums| sums.fill(0.0));
        [&mut self.phasors, &mut self.crosses].into_iter().for_each(|sums| sums.fill(ZERO));
    }

    /// The bins from `half_the_rate` on are only images of lower ones, and will be NULL.
    pub(super) fn keep_below(&mut self, half_the_rate: f64) {
        self.carried = self.bins.min(half_the_rate.ceil() as usize);
    }

    /// Adds a segment of one signal.
    pub(super) fn add(&mut self, signal: usize, mean: f64, bins: &[Complex<f64>]) {
        let own = signal * self.bins..(signal + 1) * self.bins;
        self.means[signal] += mean * mean;
        self.squares[own.clone()].iter_mut().zip(bins).for_each(|(square, bin)| *square += bin.norm_sqr());
        self.squares[own.start + self.carried..own.end].fill(f64::NAN);
        if let Some(latest) = self.latest.get_mut(own) {
            latest.copy_from_slice(bins);
            latest[self.carried..].fill(Complex::new(f64::NAN, f64::NAN));
        }
        if let Some(phasor) = self.phasors.get_mut(signal * self.bins) {
            *phasor += mean;
        }
    }

    /// All signals have added a segment. `delay` refers the phase of a bin to the start of the window.
    pub(super) fn end_segment(&mut self, delay: impl Fn(usize) -> Complex<f64>) {
        let of = |signal: usize| &self.latest[signal * self.bins..][..self.bins];
        for (crosses, &[x, y]) in self.crosses.chunks_exact_mut(self.bins).zip(self.pairs) {
            crosses
                .iter_mut()
                .zip(of(x).iter().zip(of(y)))
                .for_each(|(cross, (x, y))| *cross += x.conj() * y);
        }
        for (signal, phasors) in self.phasors.chunks_exact_mut(self.bins).enumerate() {
            let bins = phasors.iter_mut().zip(of(signal)).enumerate().skip(1);
            bins.for_each(|(bin, (phasor, latest))| *phasor += latest * delay(bin));
        }
    }

    /// So many segments were added.
    pub(super) fn average(&mut self, segments: usize) {
        let share = 1.0 / segments as f64;
        self.squares.iter_mut().for_each(|square| *square *= share);
        self.crosses.iter_mut().for_each(|cross| *cross *= share);
        self.means.iter_mut().for_each(|mean| *mean = (*mean * share).sqrt());
    }

    #[inline]
    fn square(&self, signal: usize, bin: usize) -> f64 {
        self.squares[signal * self.bins + bin]
    }

    /// 2 for a bin that stands for a negative frequency too.
    #[inline]
    fn sides(&self, bin: usize) -> f64 {
        if bin == 0 || 2 * bin == self.size { 1.0 } else { 2.0 }
    }

    #[inline]
    pub fn frequency(&self, bin: usize) -> f64 {
        bin as f64 * self.hertz / self.size as f64
    }

    /// The bin's share of the mean square, times N Σ w².
    #[inline]
    fn power(&self, signal: usize, bin: usize) -> f64 {
        let mean = if bin == 0 { self.means[signal] } else { 0.0 };
        self.sides(bin) * self.square(signal, bin) + mean * mean * self.size as f64 * self.energy
    }

    /// That of a sine on the bin; at 0 Hz, the magnitude of the mean.
    #[inline]
    pub fn amplitude(&self, signal: usize, bin: usize) -> f64 {
        match bin {
            0 => self.means[signal],
            _ => self.sides(bin) * self.square(signal, bin).sqrt() / self.sum,
        }
    }

    #[inline]
    pub fn density(&self, signal: usize, bin: usize) -> f64 {
        self.power(signal, bin) / (self.hertz * self.energy)
    }

    /// In radians, that of a cosine which begins with the window.
    #[inline]
    pub fn phase(&self, signal: usize, bin: usize) -> f64 {
        angle(self.phasors[signal * self.bins + bin])
    }

    #[inline]
    fn cross(&self, x: usize, y: usize, bin: usize) -> Complex<f64> {
        self.crosses[self.pairs.partition_point(|pair| *pair < [x, y]) * self.bins + bin]
    }

    /// |Pxy| / Pxx, which noise on y does not bias.
    #[inline]
    pub fn gain(&self, x: usize, y: usize, bin: usize) -> f64 {
        let cross = self.cross(x, y, bin);
        libm::hypot(cross.re, cross.im) / self.square(x, bin)
    }

    /// By how many radians y leads x.
    #[inline]
    pub fn cross_phase(&self, x: usize, y: usize, bin: usize) -> f64 {
        angle(self.cross(x, y, bin))
    }

    #[inline]
    pub fn coherence(&self, x: usize, y: usize, bin: usize) -> f64 {
        let cross = self.cross(x, y, bin);
        (cross / self.square(x, bin) * (cross / self.square(y, bin)).conj()).re
    }

    pub fn turn_rate(&self) -> f64 {
        self.turn_rate
    }

    /// The bin that lies on `order`, if one does.
    fn bin_of(&self, order: f64) -> Option<usize> {
        let place = order * self.size as f64 / self.hertz;
        let bin = (place + 0.5) as usize;
        ((place - bin as f64).abs() < 1e-6 && bin < self.carried).then_some(bin)
    }

    pub fn order_amplitude(&self, signal: usize, order: f64) -> f64 {
        self.bin_of(order).map_or(f64::NAN, |bin| self.amplitude(signal, bin))
    }

    pub fn order_phase(&self, signal: usize, order: f64) -> f64 {
        self.bin_of(order).map_or(f64::NAN, |bin| self.phase(signal, bin))
    }

    /// The whole orders from 2 to `highest`, as far as the samples carry them, over the first.
    pub fn thd(&self, signal: usize, highest: f64) -> f64 {
        let Some(first) = self.bin_of(1.0).filter(|_| self.bin_of(2.0).is_some() && self.reaches(highest))
        else {
            return f64::NAN;
        };
        let harmonics = (2 * first..self.carried).step_by(first).take((highest as usize).saturating_sub(1));
        let squares = harmonics.map(|bin| self.square(signal, bin)).reduce(|sum, square| sum + square);
        (squares.unwrap_or(f64::NAN) / self.square(signal, first)).sqrt()
    }

    /// Whether it has all bins up to `frequency` that there are. Over turns, only the lowest are computed.
    fn reaches(&self, frequency: f64) -> bool {
        self.bins > self.size / 2 || frequency < self.frequency(self.bins)
    }

    /// The bins from `low` up to `high`. Bands that meet share none, and the last has the Nyquist frequency.
    fn band(&self, low: f64, high: f64) -> Option<Range<usize>> {
        let first =
            |from: f64| ((from * self.size as f64 / self.hertz - 1e-9).ceil() as usize).min(self.carried);
        let bins = first(low)..if 2.0 * high >= self.hertz { self.carried } else { first(high) };
        (low < high && !bins.is_empty() && self.reaches(high)).then_some(bins)
    }

    /// The mean square of what lies in the band.
    pub fn band_power(&self, signal: usize, low: f64, high: f64) -> f64 {
        let sum = |bins: Range<usize>| bins.map(|bin| self.power(signal, bin)).sum::<f64>();
        self.band(low, high).map_or(f64::NAN, sum) / (self.size as f64 * self.energy)
    }

    /// The first bin of the band that has its greatest amplitude.
    fn peak(&self, signal: usize, low: f64, high: f64) -> Option<usize> {
        let height = |bin: usize| match bin {
            0 => (self.means[signal] * self.sum).powi(2),
            _ => self.sides(bin) * self.sides(bin) * self.square(signal, bin),
        };
        let bin = self.band(low, high)?.rev().max_by(|&a, &b| height(a).total_cmp(&height(b)))?;
        (!height(bin).is_nan()).then_some(bin)
    }

    /// NULL for a band that has nothing in it.
    pub fn peak_frequency(&self, signal: usize, low: f64, high: f64) -> f64 {
        let peak = self.peak(signal, low, high).filter(|&bin| self.amplitude(signal, bin) > 0.0);
        peak.map_or(f64::NAN, |bin| self.frequency(bin))
    }

    pub fn peak_amplitude(&self, signal: usize, low: f64, high: f64) -> f64 {
        self.peak(signal, low, high).map_or(f64::NAN, |bin| self.amplitude(signal, bin))
    }
}
