//! What is kept of a column's spectra: curves over all windows, and a spectrogram of bounded size. Cells of that merge
//! by their maximum, so a tone or a knock stays.

use super::axis::{Scale, spell};
use super::guess::Bins;
use super::trace::{Holes, Point, Spacing, Style, Thinner, Trace, Values, extent};
use crate::sort::Sort;

/// The most cells of a spectrogram along time, and along frequency.
const SLICES: usize = 2048;
const BANDS: usize = 512;
/// Of one table. Its further columns have only their curves.
pub const MOST_SPECTROGRAMS: usize = 8;
/// The most points of a curve.
const POINTS: usize = 1 << 16;
/// The colours of a logarithmic spectrogram reach down to so small a share of its highest value.
const DEPTH: f64 = 1e-5;

/// One or more windows.
struct Slice {
    /// The stamps of the first and the last.
    times: [i64; 2],
    bands: Vec<f32>,
}

#[derive(Clone)]
pub struct Spectrogram {
    /// Where each slice begins and ends.
    pub spans: Vec<[i64; 2]>,
    pub bands: usize,
    /// Slice by slice, from the lowest band.
    values: Vec<f32>,
    /// That of its colours.
    pub range: [f64; 2],
    pub is_logarithmic: bool,
    /// The outer edges of the bands.
    pub frequencies: [f64; 2],
}

impl Spectrogram {
    /// For each cell: 0 for NULL, and else 1 to 255 for the `range`.
    pub fn levels(&self) -> Vec<u8> {
        let scale = Scale { range: self.range, is_logarithmic: self.is_logarithmic };
        let level = |&value: &f32| {
            if value.is_nan() { 0 } else { 1 + (254.0 * scale.share(value.into())).round() as u8 }
        };
        self.values.iter().map(level).collect()
    }

    /// The ends of its range, to two digits.
    pub fn labels(&self) -> [String; 2] {
        self.range.map(|end| spell(format!("{end:.1e}").parse().unwrap_or(end)))
    }

    /// Gives it the colours that it has in common with `other`, so that the two can be compared.
    pub fn share_colours(&mut self, other: &Self) {
        if self.is_logarithmic == other.is_logarithmic {
            let high = self.range[1].max(other.range[1]);
            let least = if self.is_logarithmic { high * DEPTH } else { f64::MIN };
            self.range = [self.range[0].min(other.range[0]).max(least), high];
        }
    }
}

#[derive(Clone)]
pub struct Spectra {
    pub bins: Bins,
    /// The name and the unit of what the bins count.
    pub axis: (String, String),
    pub windows: u64,
    /// Their x is the number of a bin. The first is the one to show among those of other columns.
    pub curves: Vec<Trace>,
    pub spectrogram: Option<Spectrogram>,
}

#[derive(Clone, Copy)]
struct Bin {
    highest: f64,
    sum: f64,
    count: u32,
    latest: f64,
}

pub struct Windows {
    bins: Vec<Bin>,
    windows: u64,
    has_negatives: bool,
    /// `None` without a spectrogram.
    slices: Option<Vec<Slice>>,
    /// The bins of a band, and the time of a slice.
    stride: usize,
    width: i64,
    spacing: Option<Spacing>,
}

fn merged(values: &[f32], stride: usize) -> Vec<f32> {
    values.chunks(stride).map(|band| band.iter().copied().fold(f32::NAN, f32::max)).collect()
}

impl Slice {
    fn absorb(&mut self, other: &Self) {
        self.times = [self.times[0].min(other.times[0]), self.times[1].max(other.times[1])];
        self.bands.resize(self.bands.len().max(other.bands.len()), f32::NAN);
        self.bands.iter_mut().zip(&other.bands).for_each(|(own, other)| *own = own.max(*other));
    }
}

impl Windows {
    pub fn new(has_spectrogram: bool) -> Self {
        let slices = has_spectrogram.then(Vec::new);
        Self {
            bins: Vec::new(),
            windows: 0,
            has_negatives: false,
            slices,
            stride: 1,
            width: 0,
            spacing: None,
        }
    }

    pub fn add(&mut self, time: i64, values: &[f64]) {
        let unseen = Bin { highest: f64::NAN, sum: 0.0, count: 0, latest: f64::NAN };
        self.bins.resize(self.bins.len().max(values.len()), unseen);
        for (bin, &value) in self.bins.iter_mut().zip(values).filter(|(_, value)| !value.is_nan()) {
            *bin = Bin {
                highest: bin.highest.max(value),
                sum: bin.sum + value,
                count: bin.count + 1,
                latest: value,
            };
            self.has_negatives |= value < 0.0;
        }
        self.windows += u64::from(values.iter().any(|value| !value.is_nan()));
        let Some(slices) = &mut self.slices else { return };
        while self.bins.len() > (BANDS + 1) * self.stride {
            self.stride *= 2;
            slices.iter_mut().for_each(|slice| slice.bands = merged(&slice.bands, 2));
        }
        let values = Vec::from_iter(values.iter().map(|&value| value as f32));
        let (slice, width) = (Slice { times: [time; 2], bands: merged(&values, self.stride) }, self.width);
        match slices
            .last_mut()
            .filter(|last| width > 0 && last.times[0].div_euclid(width) == time.div_euclid(width))
        {
            Some(last) => last.absorb(&slice),
            None => slices.push(slice),
        }
        if slices.len() > SLICES {
            self.compact(SLICES * 3 / 4);
        }
    }

    fn compact(&mut self, most: usize) -> Option<Spacing> {
        let slices = self.slices.as_mut()?;
        slices.order_by_key(|slice| slice.times[0]);
        let spacing =
            *self.spacing.get_or_insert_with(|| Spacing::of(slices.iter().map(|slice| slice.times[0])));
        while slices.len() > most {
            self.width = self.width.max(spacing.median).saturating_mul(2);
            slices.dedup_by(|later, earlier| {
                let is_same =
                    later.times[0].div_euclid(self.width) == earlier.times[0].div_euclid(self.width);
                is_same.then(|| earlier.absorb(later)).is_some()
            });
        }
        Some(spacing)
    }

    /// A window stands for the time since the one before, unless some are missing between them.
    fn spectrogram(&mut self, bins: Bins) -> Option<Spectrogram> {
        let spacing = self.compact(SLICES)?;
        let (slices, bands) =
            (self.slices.take().filter(|_| self.windows >= 3)?, self.bins.len().div_ceil(self.stride));
        let longest = if spacing.period.is_some() { spacing.longest } else { spacing.longest / 4 };
        let mut spans: Vec<[i64; 2]> = Vec::new();
        for &Slice { times: [first, last], .. } in &slices {
            let before = spans.last().map(|span| span[1]).filter(|&end| first.saturating_sub(end) <= longest);
            spans.push([before.unwrap_or(first.saturating_sub(spacing.median)).min(first), last]);
        }
        // An offset in the lowest band must not take the colours of all others.
        let values =
            || slices.iter().flat_map(|slice| slice.bands.iter().skip(1)).map(|&value| f64::from(value));
        let [low, high] = extent(&mut values())?;
        let is_logarithmic = !self.has_negatives && high > 0.0;
        let range = match is_logarithmic {
            true => {
                // The darkest colour is that of the weaker part of the noise.
                let mut bits =
                    Vec::from_iter(values().filter(|it| it.is_finite()).map(|it| it.abs().to_bits() as i64));
                bits.sort_unstable();
                [f64::from_bits(bits[bits.len() / 5] as u64).clamp(high * DEPTH, high / 2.0), high]
            }
            false => [low, high],
        };
        let mut values = Vec::new();
        for slice in &slices {
            values.extend((0..bands).map(|band| slice.bands.get(band).copied().unwrap_or(f32::NAN)));
        }
        let frequencies = [-0.5, (bands * self.stride) as f64 - 0.5].map(|bin| bins.first + bin * bins.step);
        Some(Spectrogram { spans, bands, values, range, is_logarithmic, frequencies })
    }

    fn curve(&self, label: &str, value: fn(&Bin) -> f64) -> Trace {
        let mut thinner = Thinner::new(POINTS, Values::Numbers);
        self.bins.iter().zip(0..).for_each(|(bin, x)| thinner.push(Point { x, y: value(bin) }));
        thinner.finish(label.into(), Style::Line, Holes::Never)
    }

    /// `None` if it has had no value.
    pub fn finish(mut self, bins: Bins, axis: (String, String)) -> Option<Spectra> {
        let curves = match (self.windows, self.has_negatives) {
            (0, _) => return None,
            (1, _) => vec![self.curve("", |bin| bin.latest)],
            // Neither the highest of several phases means anything, nor their mean.
            (_, true) => vec![self.curve("last window", |bin| bin.latest)],
            (_, false) => {
                vec![
                    self.curve("highest", |bin| bin.highest),
                    self.curve("mean", |bin| bin.sum / f64::from(bin.count)),
                ]
            }
        };
        Some(Spectra { bins, axis, windows: self.windows, curves, spectrogram: self.spectrogram(bins) })
    }
}
