//! The frequency and time weightings of IEC 61672-1.

use num_complex::Complex64 as Complex;
use sqlparser::ast;

use super::bind::Binder;
use super::functions::Call;
use super::response::{self, Analog, Passband};
use super::{Expr, Instrument};
use crate::diagnostic::Result;
use crate::units::Span;

/// The standard's poles, in hertz. C has the first two and the last two, and a zero at 0 Hz goes with all but those last.
const POLES: [f64; 6] = [20.598997, 20.598997, 107.65265, 737.86223, 12194.217, 12194.217];
/// Both weightings have 0 dB here.
const REFERENCE: f64 = 1000.0;
const LOWEST_RATE: f64 = 4000.0;
/// Each name, and its time constant in milliseconds.
const TIME_WEIGHTINGS: [(&str, i64); 2] = [("fast", 125), ("slow", 1000)];

/// Of the runtime's `Curve`, at a share of the rate.
fn response(rising: &[f64], falling: f64, taps: &[f64], share: f64) -> Complex {
    let pole = |pole: f64| response::of_taps(&[1.0, -pole], share);
    let rising: Complex = rising.iter().map(|&each| pole(1.0) / pole(each)).product();
    rising * response::of_taps(taps, share) / (pole(falling) * pole(falling))
}

fn design(is_a: bool, hertz: f64) -> Instrument {
    let poles = POLES[..if is_a { 4 } else { 2 }].iter().chain(&POLES[4..]);
    let poles: Vec<Complex> = poles.map(|pole| Complex::from(-pole)).collect();
    let zeros = poles.len() - 2;
    let (poles, taps) = Analog { zeros: zeros as i32, poles: &poles }.matched(hertz);
    let (rising, falling): (Vec<f64>, _) =
        (poles[..zeros].iter().map(|pole| pole.re).collect(), poles[zeros].re);
    let gain = response::magnitude(response(&rising, falling, &taps, REFERENCE / hertz));
    let taps = taps.map(|tap| tap / gain);
    // Its fall at high frequencies is what is to be measured, and no loss of the signal.
    let passband = Passband {
        edge: hertz / 2.0,
        ..Passband::of(|share| response(&rising, falling, &taps, share), hertz)
    };
    Instrument::Weighting { rising, falling, taps, passband }
}

impl Binder<'_> {
    pub(super) fn weighting(&mut self, call: &Call, value: Expr) -> Result<Expr> {
        let (name, rate) = (&call.name, self.input.rate);
        if rate.hertz() < LOWEST_RATE {
            let message = format!("`{name}` needs at least 4 kHz, and `{}` has {rate}", self.input_name());
            return Err(self.error(call.whole, message).fix("weight the signal before it is resampled"));
        }
        Ok(design(name == "a_weighting", rate.hertz()).of(vec![value]))
    }

    pub(super) fn sound_level(&mut self, value: Expr, part: &ast::Expr) -> Result<Expr> {
        let time_constant = Span::millis(self.choice(part, "time weighting", &TIME_WEIGHTINGS)?);
        let samples = time_constant.seconds() * self.input.rate.hertz();
        let (share, wait) = (-libm::expm1(-1.0 / samples), self.time_for(samples));
        Ok(Instrument::Level { share, time_constant, wait }.of(vec![value]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Table 3 of the standard, from 10 Hz to 20 kHz in third octaves. Class 1 allows 0.7 dB or more.
    #[rustfmt::skip]
    const TABLES: [(bool, [f64; 34]); 2] = [
        (true, [
            -70.4, -63.4, -56.7, -50.5, -44.7, -39.4, -34.6, -30.2, -26.2, -22.5, -19.1, -16.1, -13.4, -10.9, -8.6,
            -6.6, -4.8, -3.2, -1.9, -0.8, 0.0, 0.6, 1.0, 1.2, 1.3, 1.2, 1.0, 0.5, -0.1, -1.1, -2.5, -4.3, -6.6, -9.3,
        ]),
        (false, [
            -14.3, -11.2, -8.5, -6.2, -4.4, -3.0, -2.0, -1.3, -0.8, -0.5, -0.3, -0.2, -0.1, 0.0, 0.0, 0.0, 0.0, 0.0,
            0.0, 0.0, 0.0, 0.0, -0.1, -0.2, -0.3, -0.5, -0.8, -1.3, -2.0, -3.0, -4.4, -6.2, -8.5, -11.2,
        ]),
    ];

    #[test]
    fn both_weightings_follow_the_table_at_any_rate() {
        for hertz in [4e3, 8e3, 16e3, 25.6e3, 32e3, 44.1e3, 48e3, 51.2e3, 96e3, 192e3, 1e6] {
            for (is_a, table) in TABLES {
                let Instrument::Weighting { rising, falling, taps, .. } = design(is_a, hertz) else {
                    panic!()
                };
                let frequencies = (10..).map(|band| 10_f64.powf(f64::from(band) / 10.0));
                for (at, wanted) in frequencies.zip(table).filter(|(at, _)| *at < 0.46 * hertz) {
                    let got =
                        20.0 * response::magnitude(response(&rising, falling, &taps, at / hertz)).log10();
                    let tolerance = if at < 0.22 * hertz { 0.1 } else { 0.4 };
                    assert!((got - wanted).abs() < tolerance, "{got} dB at {at} of {hertz} Hz");
                }
            }
        }
    }
}
