//! Butterworth filters as second-order sections, by the bilinear transform with its edges prewarped.

use std::f64::consts::PI;
use std::fmt::{self, Display};

use super::modes::{self, Mode};
use crate::units::{Rate, Span};

/// What passes, with its edges in hertz.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Band {
    Below(f64),
    Above(f64),
    Between(f64, f64),
    Outside(f64, f64),
}

impl Display for Band {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Below(edge) => write!(formatter, "below {edge} Hz"),
            Self::Above(edge) => write!(formatter, "above {edge} Hz"),
            Self::Between(low, high) => write!(formatter, "between {low} and {high} Hz"),
            Self::Outside(low, high) => write!(formatter, "outside {low} to {high} Hz"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// Its function, unless that has the name of its band.
    pub name: Option<&'static str>,
    pub band: Band,
    pub order: usize,
    /// b₀, b₁, b₂, a₁ and a₂ of each, with a₀ = 1.
    pub sections: Vec<[f64; 5]>,
    /// The group delay in seconds, in the middle of the band or at the end that is far from an edge.
    pub delay: f64,
    /// For how long its first value can mislead it. That of an envelope or an octave is no guess of its level.
    pub settling: Span,
    /// Set if it follows the timestamps, in place of its sections.
    pub timing: Option<Timing>,
    /// Whether it works in f32.
    pub is_single: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// For a constant.
    pub gain: f64,
    pub period: Span,
    pub modes: Vec<Mode>,
    /// Whether its input is a step.
    pub holds: bool,
    /// Whether it goes on after a gap.
    pub bridges: bool,
}

impl Filter {
    /// The same by the timestamps of tuples that have `rate` if they come evenly.
    pub fn timed(self, rate: Rate, holds: bool, bridges: bool) -> Self {
        let (hertz, is_band) = (rate.hertz(), matches!(self.band, Band::Between(..) | Band::Outside(..)));
        let warps: [fn(f64) -> f64; 2] = [std::convert::identity, libm::tan];
        let [exact, warped] =
            warps.map(|warp| analog(self.band, self.order, |edge| warp(PI * edge / hertz)).0);
        let modes = modes::of([&exact, &warped], is_band && self.order % 2 == 1, hertz);
        let gain = f64::from(matches!(self.band, Band::Below(_) | Band::Outside(..)));
        Self { timing: Some(Timing { gain, period: rate.period(), modes, holds, bridges }), ..self }
    }
}

/// The time in which the slowest pole of a low-pass decays to less than a hundredth.
pub fn settling(edge: f64, order: usize) -> Span {
    Span::of_seconds(5.0 / (2.0 * PI * edge * libm::sin(PI / (2 * order) as f64)))
}

/// Its numerator and denominator, as coefficients of 1, s and s².
#[derive(Clone, Copy)]
pub(super) struct Analog(pub [f64; 3], pub [f64; 3]);

impl Analog {
    /// With s = (z − 1) / (z + 1).
    fn digital(self) -> [f64; 5] {
        let is_first_order = self.1[2] == 0.0;
        let [b, a] = [self.0, self.1].map(|[c0, c1, c2]| match is_first_order {
            true => [c0 + c1, c0 - c1, 0.0],
            false => [c0 + c1 + c2, 2.0 * (c0 - c2), c0 - c1 + c2],
        });
        [b[0], b[1], b[2], a[1], a[2]].map(|coefficient| coefficient / a[0])
    }

    /// In samples, at the warped frequency `w`. No numerator here adds to it.
    fn delay(self, w: f64) -> f64 {
        let ([a0, a1, a2], square) = (self.1, w * w);
        let real = a0 - a2 * square;
        a1 * (a0 + a2 * square) / (real * real + a1 * a1 * square) * (1.0 + square) / 2.0
    }
}

/// The two denominators that a pair of the prototype's poles, −`sin` ± i `cos`, becomes around a
/// band: those of the roots of s² − p · `width` · s + `centre`², whose product is `centre`².
fn around(sin: f64, cos: f64, width: f64, centre_squared: f64) -> [[f64; 3]; 2] {
    let (re, im) = (-sin * width / 2.0, cos * width / 2.0);
    let (under_re, under_im) = (re * re - im * im - centre_squared, 2.0 * re * im);
    let (length, angle) = (libm::hypot(under_re, under_im).sqrt(), libm::atan2(under_im, under_re) / 2.0);
    // The larger root suffers no cancellation.
    let (re, im) = (re - length * libm::cos(angle), im - length * libm::sin(angle));
    let size = re * re + im * im;
    let shrink = centre_squared / size;
    [[size, -2.0 * re, 1.0], [centre_squared * shrink, -2.0 * re * shrink, 1.0]]
}

/// The sections for edges as `warp` moves them, and the frequency at which their delay counts.
fn analog(band: Band, order: usize, warp: impl Fn(f64) -> f64) -> (Vec<Analog>, Option<f64>) {
    let pairs = (0..order / 2).rev().map(|k| PI * (2 * k + 1) as f64 / (2 * order) as f64);
    let (pairs, is_odd) = (pairs.map(|angle| (libm::sin(angle), libm::cos(angle))), order % 2 == 1);
    match band {
        Band::Below(edge) | Band::Above(edge) => {
            let (w, is_low) = (warp(edge), matches!(band, Band::Below(_)));
            let single = Analog(if is_low { [w, 0.0, 0.0] } else { [0.0, 1.0, 0.0] }, [w, 1.0, 0.0]);
            let top = if is_low { [w * w, 0.0, 0.0] } else { [0.0, 0.0, 1.0] };
            let pairs = pairs.map(|(sin, _)| Analog(top, [w * w, 2.0 * sin * w, 1.0]));
            (is_odd.then_some(single).into_iter().chain(pairs).collect(), is_low.then_some(0.0))
        }
        Band::Between(low, high) | Band::Outside(low, high) => {
            let (width, square) = (warp(high) - warp(low), warp(low) * warp(high));
            let passes = matches!(band, Band::Between(..));
            let top = if passes { [0.0, width, 0.0] } else { [square, 0.0, 1.0] };
            let bottoms = is_odd.then_some([square, width, 1.0]).into_iter();
            let bottoms = bottoms.chain(pairs.flat_map(|(sin, cos)| around(sin, cos, width, square)));
            let middle = if passes { square.sqrt() } else { 0.0 };
            (bottoms.map(|bottom| Analog(top, bottom)).collect(), Some(middle))
        }
    }
}

/// `hertz` is the rate of the samples, and the edges lie below half of it.
pub fn design(band: Band, order: usize, hertz: f64) -> Filter {
    let (analog, middle) = analog(band, order, |edge| libm::tan(PI * edge / hertz));
    let delay = middle.map_or(0.0, |w| analog.iter().map(|section| section.delay(w)).sum::<f64>() / hertz);
    let sections = analog.into_iter().map(Analog::digital).collect();
    Filter { name: None, band, order, sections, delay, settling: Span::ZERO, timing: None, is_single: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its gain and phase at a share of the rate.
    fn response(filter: &Filter, share: f64) -> (f64, f64) {
        let polar = |terms: [f64; 3]| {
            let sum = |wave: fn(f64) -> f64| {
                (0..3).map(|n| terms[n] * wave(-2.0 * PI * share * n as f64)).sum::<f64>()
            };
            (sum(f64::cos).hypot(sum(f64::sin)), sum(f64::sin).atan2(sum(f64::cos)))
        };
        filter.sections.iter().fold((1.0, 0.0), |(gain, phase), &[b0, b1, b2, a1, a2]| {
            let (top, bottom) = (polar([b0, b1, b2]), polar([1.0, a1, a2]));
            (gain * top.0 / bottom.0, phase + top.1 - bottom.1)
        })
    }

    #[test]
    fn every_design_is_stable_and_has_the_gain_of_the_closed_formula() {
        let (mut rng, warp) = (fastrand::Rng::with_seed(1), |share: f64| (PI * share).tan());
        for _ in 0..2000 {
            let mut share = || 0.49 * 10_f64.powf(-2.5 * rng.f64());
            let (a, b, at) = (share(), share(), share());
            let (low, high, w) = (a.min(b), a.max(b) * 1.01, warp(at));
            let across = (w * w - warp(low) * warp(high)) / (w * (warp(high) - warp(low)));
            let (band, ratio) = [
                (Band::Below(a), w / warp(a)),
                (Band::Above(a), warp(a) / w),
                (Band::Between(low, high), across),
                (Band::Outside(low, high), 1.0 / across),
            ][rng.usize(..4)];
            let filter = design(band, rng.usize(1..=16), 1.0);
            let wanted = (1.0 + ratio.powi(2 * filter.order as i32)).sqrt().recip();
            assert!((response(&filter, at).0 - wanted).abs() < 1e-8, "{filter:?} at {at}");
            let is_stable = filter.sections.iter().all(|&[.., a1, a2]| a2 < 1.0 && a1.abs() < 1.0 + a2);
            assert!(is_stable, "{filter:?}");
        }
    }

    #[test]
    fn the_delay_is_the_slope_of_the_phase() {
        let centre = ((PI * 0.1).tan() * (PI * 0.2).tan()).sqrt().atan() / PI;
        for (band, at) in
            [(Band::Below(0.05), 1e-5), (Band::Between(0.1, 0.2), centre), (Band::Outside(0.1, 0.2), 1e-5)]
        {
            let filter = design(band, 5, 1.0);
            let slope = (response(&filter, at - 1e-6).1 - response(&filter, at + 1e-6).1) / (4e-6 * PI);
            assert!((slope / filter.delay - 1.0).abs() < 1e-4, "{slope} against {}", filter.delay);
        }
    }
}
