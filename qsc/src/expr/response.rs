//! The frequency response of a digital filter, and the design of one that follows an analog filter closely.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use num_complex::Complex64 as Complex;

/// `libm` gives the same bits on every machine.
pub fn exp(exponent: Complex) -> Complex {
    libm::exp(exponent.re) * Complex::new(libm::cos(exponent.im), libm::sin(exponent.im))
}

pub fn magnitude(value: Complex) -> f64 {
    libm::hypot(value.re, value.im)
}

/// Of taps, at a share of the rate.
pub fn of_taps(taps: &[f64], share: f64) -> Complex {
    let delay = exp(Complex::new(0.0, -TAU * share));
    taps.iter().rev().fold(Complex::from(0.0), |sum, tap| sum * delay + tap)
}

pub fn of_sections(sections: &[[f64; 5]], share: f64) -> Complex {
    let of =
        |&[b0, b1, b2, a1, a2]: &[f64; 5]| of_taps(&[b0, b1, b2], share) / of_taps(&[1.0, a1, a2], share);
    sections.iter().map(of).product()
}

/// What the quality of a stream needs to know of a filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Passband {
    /// The share of the rate at which its gain is highest.
    pub peak: f64,
    /// In hertz: the highest frequency that it passes within 3 dB of that.
    pub edge: f64,
    /// The group delay at the peak, in seconds.
    pub delay: f64,
}

impl Passband {
    pub fn of(response: impl Fn(f64) -> Complex, hertz: f64) -> Self {
        // From a millionth of the rate, in steps of 1 %.
        let shares = (0..1320).rev().map(|step| 0.5 * libm::exp(-0.01 * f64::from(step)));
        let gains: Vec<(f64, f64)> = shares.map(|share| (share, magnitude(response(share)))).collect();
        // Ripple does not draw the peak to the edge.
        let (peak, top) =
            gains.iter().fold(gains[0], |best, &next| if next.1 > 1.01 * best.1 { next } else { best });
        let edge = gains.iter().rfind(|(_, gain)| *gain >= FRAC_1_SQRT_2 * top).map_or(0.5, |found| found.0);
        let turn = response(peak - 5e-9) * response(peak + 5e-9).conj();
        let samples = libm::atan2(turn.im, turn.re) / (TAU * 1e-8);
        Self { peak, edge: edge * hertz, delay: samples.max(0.0) / hertz }
    }
}

/// s^`zeros` / ∏ (s − pole), with s and the poles in hertz.
pub struct Analog<'a> {
    pub zeros: i32,
    pub poles: &'a [Complex],
}

impl Analog<'_> {
    pub fn gain(&self, hertz: f64) -> f64 {
        let distances = self.poles.iter().map(|pole| magnitude(Complex::new(0.0, hertz) - pole));
        libm::pow(hertz, self.zeros.into()) / distances.product::<f64>()
    }

    /// The poles of its matched z-transform at the rate `hertz`, whose zeros lie at z = 1, and three taps that go
    /// with them. The taps make the gain exact near 0 Hz and at two high frequencies, where the bilinear transform
    /// would lose several decibels.
    pub fn matched(&self, hertz: f64) -> (Vec<Complex>, [f64; 3]) {
        let poles: Vec<Complex> = self.poles.iter().map(|pole| exp(TAU * pole / hertz)).collect();
        let lacking = |share: f64| {
            let delay = exp(Complex::new(0.0, -TAU * share));
            let below: f64 = poles.iter().map(|pole| magnitude(1.0 - pole * delay)).product();
            let gain =
                self.gain(share * hertz) * below / libm::pow(2.0 * libm::sin(PI * share), self.zeros.into());
            gain * gain
        };
        // With φ = sin²(π · share), the square of the taps' gain is low · (1 − φ) + high · φ + 4 · cross · φ · (1 − φ).
        let low = lacking(1e-9);
        let [(phi, first), (psi, second)] = [0.25, 0.42].map(|share| {
            let phi = (1.0 - libm::cos(TAU * share)) / 2.0;
            (phi, (lacking(share) - low * (1.0 - phi)) / phi)
        });
        let cross = (first - second) / (4.0 * (psi - phi));
        let (low, high) = (low.sqrt(), (first - 4.0 * cross * (1.0 - phi)).max(0.0).sqrt());
        let outer = (low + high) / 2.0;
        let leading = (outer + (outer * outer + cross).max(0.0).sqrt()) / 2.0;
        (poles, [leading, (low - high) / 2.0, outer - leading])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Band;
    use crate::expr::butterworth::design;

    #[test]
    fn a_passband_has_the_edge_and_the_delay_of_its_design() {
        let filter = design(Band::Below(30.0), 4, 1000.0);
        let found = Passband::of(|share| of_sections(&filter.sections, share), 1000.0);
        assert!((found.edge / 30.0 - 1.0).abs() < 0.011 && (found.delay / filter.delay - 1.0).abs() < 1e-3);
        let mean = Passband::of(|share| of_taps(&[0.2; 5], share), 1000.0);
        assert!((mean.delay - 0.002).abs() < 1e-8, "{mean:?}");
    }
}
