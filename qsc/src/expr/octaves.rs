//! The octaves and third octaves of IEC 61260-1. Band n has its middle at 10^(n / 10) Hz.

use std::f64::consts::PI;

use super::bind::Binder;
use super::butterworth::{self, Band, Filter};
use super::control::constant;
use super::functions::Call;
use super::{Expr, Stateful, stateful};
use crate::diagnostic::Result;
use crate::plan::Type;
use crate::units;

/// The nominal frequencies of a decade, in hundredths.
const NOMINAL: [u32; 10] = [100, 125, 160, 200, 250, 315, 400, 500, 630, 800];
/// The nominal frequencies of a set that are no whole numbers.
pub const FRACTIONAL: [&str; 2] = ["12.5", "31.5"];
/// From 12.5 Hz to 20 kHz.
const AUDIBLE: std::ops::RangeInclusive<i32> = 11..=43;
/// Class 1: so many octaves from the middle of an octave band, the most decibels that it may lose, and the least.
const PASSES: [(f64, f64); 3] = [(0.125, 0.5), (0.25, 0.7), (0.375, 1.4)];
const STOPS: [(f64, f64); 4] = [(1.0, 16.6), (2.0, 40.5), (3.0, 60.0), (4.0, 70.0)];
const ORDERS: std::ops::RangeInclusive<usize> = 4..=16;

/// The third octaves that a band of this function spans.
pub fn thirds(function: &str) -> Option<i32> {
    [("octave", 3), ("third_octave", 1)]
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(function))
        .map(|it| it.1)
}

fn frequency(band: f64) -> f64 {
    libm::pow(10.0, band / 10.0)
}

fn nominal(band: i32) -> f64 {
    let (digits, power) = (NOMINAL[band.rem_euclid(10) as usize], band.div_euclid(10) - 2);
    format!("{digits}e{power}").parse().unwrap_or(f64::NAN)
}

fn edges(band: i32, thirds: i32) -> [f64; 2] {
    [-0.5, 0.5].map(|side| frequency(f64::from(band) + side * f64::from(thirds)))
}

/// The nominal frequencies of the audible bands that a stream of `hertz` carries.
pub fn audible(thirds: i32, hertz: f64) -> Vec<String> {
    let bands = AUDIBLE.filter(|&band| band % thirds == 0 && 2.0 * edges(band, thirds)[1] < hertz);
    bands.map(|band| nominal(band).to_string()).collect()
}

/// Of the lowest order that meets class 1. Near half the rate, the lower skirt of a band is flatter.
fn design(band: i32, thirds: i32, hertz: f64) -> Filter {
    let ([low, high], middle) = (edges(band, thirds), frequency(band.into()));
    let warp = |at: f64| libm::tan(PI * at / hertz);
    let loss = |at: f64, order: usize| {
        let across = (warp(at) - warp(low) * warp(high) / warp(at)) / (warp(high) - warp(low));
        10.0 * libm::log10(1.0 + libm::pow(across, 2.0 * order as f64))
    };
    // The standard shrinks the distances of an octave to those of a narrower band.
    let sides = |octaves: f64| {
        let ratio = 1.0 + (high / middle - 1.0) * (frequency(3.0 * octaves) - 1.0) / (frequency(1.5) - 1.0);
        [middle / ratio, middle * ratio].into_iter().filter(|at| 2.0 * at < hertz)
    };
    let is_enough = |&order: &usize| {
        let loss = |at| loss(at, order) - loss(middle, order);
        PASSES.iter().all(|&(octaves, most)| sides(octaves).all(|at| loss(at) < most))
            && STOPS.iter().all(|&(octaves, least)| sides(octaves).all(|at| loss(at) > least))
    };
    let order = ORDERS.into_iter().find(is_enough).unwrap_or(*ORDERS.end());
    let settling = butterworth::settling((high - low) / 2.0, order);
    Filter { name: Some("octave"), settling, ..butterworth::design(Band::Between(low, high), order, hertz) }
}

impl Binder<'_> {
    pub(super) fn octave(&mut self, call: &Call, value: Expr) -> Result<Expr> {
        let (part, thirds) = (call.arguments[1], thirds(&call.name).unwrap_or(1));
        let given = match stateful::text(part) {
            Some(_) => Some(self.quantity(part, "1 kHz", units::rate)?.hertz()),
            None => constant(&self.number(part, &call.name)?.to(Type::F64)),
        };
        let given = given.filter(|given| (1e-9..1e12).contains(given)).ok_or_else(|| {
            self.error(part, "this has to be the nominal frequency of a band")
                .fix("write a constant such as 1000, or {i} for every band")
        })?;
        let band = thirds * (10.0 * libm::log10(given) / f64::from(thirds)).round() as i32;
        if (given / nominal(band) - 1.0).abs() > 0.02 {
            let error = self.error(part, format!("no band of `{}` has this frequency", call.name));
            return Err(
                error.fix(format!("the nearest is {}; for other edges, use `bandpass`", nominal(band)))
            );
        }
        for edge in edges(band, thirds) {
            let reaches = format!("this band reaches to {}", units::hertz(edge));
            self.check_edge(part, edge).map_err(|error| error.note(reaches))?;
        }
        Ok(Stateful::Filter(design(band, thirds, self.input.rate.hertz())).of(vec![value], Type::F64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::response::{magnitude, of_sections};

    #[test]
    fn a_set_has_the_nominal_frequencies_that_the_rate_carries() {
        assert_eq!(audible(3, 48e3).join(" "), "16 31.5 63 125 250 500 1000 2000 4000 8000 16000");
        let thirds = audible(1, 48e3);
        assert_eq!((thirds.len(), audible(1, 44.1e3).len(), &thirds[32][..]), (33, 32, "20000"));
        assert!(thirds.iter().filter(|name| name.contains('.')).eq(FRACTIONAL));
    }

    #[test]
    fn every_band_passes_its_middle_and_stops_its_neighbours() {
        for (hertz, thirds) in [(44.1e3, 1), (44.1e3, 3), (48e3, 1), (48e3, 3), (44.8e3, 1), (44.8e3, 3)] {
            for band in AUDIBLE.filter(|&band| band % thirds == 0 && 2.0 * edges(band, thirds)[1] < hertz) {
                let filter = design(band, thirds, hertz);
                let loss = |at: f64| -20.0 * magnitude(of_sections(&filter.sections, at / hertz)).log10();
                let ([low, high], middle) = (edges(band, thirds), frequency(band.into()));
                assert!(loss(middle).abs() < 0.1 && filter.order < 10, "{filter:?}");
                assert!([low, high].iter().all(|&edge| (loss(edge) - 3.01).abs() < 0.01));
                // The standard's own ratios for 16.6, 40.5, 60 and 70 dB.
                let ratios = if thirds == 1 {
                    [1.29437, 1.88173, 3.05365, 5.39195]
                } else {
                    [1.995, 3.981, 7.943, 15.85]
                };
                assert!(ratios.iter().zip(STOPS).all(|(ratio, (_, least))| loss(middle / ratio) > least));
            }
        }
    }
}
