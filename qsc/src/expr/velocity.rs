//! `velocity`: the integral of an acceleration between two third-order Butterworth filters, as ISO 2954 has them.

use std::f64::consts::PI;

use num_complex::Complex64 as Complex;

use super::bind::Binder;
use super::functions::Call;
use super::response::{self, Analog};
use super::{Band, Expr, Filter, Instrument, Stateful};
use crate::diagnostic::Result;
use crate::plan::Type;

/// The first sample is not the offset, and the difference rings far louder than a fast vibration moves. After so many
/// periods of the lower edge, a ten-thousandth of that is left.
const RINGING: f64 = 3.0;

fn design(low: f64, high: f64, hertz: f64) -> Filter {
    let turned = response::exp(Complex::new(0.0, 2.0 * PI / 3.0));
    let poles = [low, high].map(|edge| [Complex::from(-edge), edge * turned, edge * turned.conj()]);
    // The integral takes one of the high-pass's three zeros.
    let (poles, taps) = Analog { zeros: 2, poles: poles.as_flattened() }.matched(hertz);
    let [b0, b1, b2] = taps.map(|tap| tap * high * high * high / (2.0 * PI));
    let sections = vec![
        [1.0, -2.0, 1.0, -2.0 * poles[1].re, poles[1].norm_sqr()],
        [b0, b1, b2, -poles[0].re - poles[3].re, poles[0].re * poles[3].re],
        [1.0, 0.0, 0.0, -2.0 * poles[4].re, poles[4].norm_sqr()],
    ];
    Filter { band: Band::Between(low, high), ..Filter::of_sections("velocity", sections, hertz) }
}

impl Binder<'_> {
    pub(super) fn velocity(&mut self, call: &Call, value: Expr) -> Result<Expr> {
        let (low, high) = (self.edge(call.arguments[1])?, self.edge(call.arguments[2])?);
        self.check_band(call, low, high)?;
        let hertz = self.input.rate.hertz();
        let filtered = Stateful::Filter(design(low, high, hertz)).of(vec![value], Type::F64);
        let hidden = (RINGING * hertz / low).round();
        Ok(Instrument::Settled { hidden: hidden as u64, wait: self.time_for(hidden) }.of(vec![filtered]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_gain_of_the_analog_filter() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let high = 0.4999 * 10_f64.powf(-2.0 * rng.f64().powi(3));
            let low = high * 10_f64.powf(-0.3 - 2.5 * rng.f64());
            let filter = design(low, high, 1.0);
            assert!(filter.sections.iter().all(|&[.., a1, a2]| a2 < 1.0 && a1.abs() < 1.0 + a2));
            for step in 0..=20 {
                let at = low / 2.0 * (2.0 * high.min(0.4) / low).powf(f64::from(step) / 20.0);
                let wanted =
                    1.0 / (2.0 * PI * at * ((1.0 + (low / at).powi(6)) * (1.0 + (at / high).powi(6))).sqrt());
                let got = response::magnitude(response::of_sections(&filter.sections, at));
                let tolerance = if high < 0.4 { 0.02 } else { 0.06 };
                assert!(
                    (got / wanted - 1.0).abs() < tolerance,
                    "{got} for {wanted} at {at} in {low} to {high}"
                );
            }
        }
    }
}
