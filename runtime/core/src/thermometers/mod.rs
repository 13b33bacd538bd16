//! Temperatures from thermocouples and platinum resistors.
//!
//! Each inverts its standard's function by a fixed number of Newton's steps, so every value costs the same.

mod its90;

use its90::Reference;

/// Half of the last digit of NIST's tables, in millivolts. So their first and last rows are in range.
const ROUNDING: f64 = 0.0005;

impl Reference {
    fn highest(&self) -> f64 {
        self.pieces[self.pieces.len() - 1].0
    }

    /// The millivolts at a temperature, and their slope.
    #[inline]
    fn at(&self, celsius: f64) -> (f64, f64) {
        let piece = self.pieces[1..].iter().zip(self.pieces).rfind(|(_, before)| celsius > before.0);
        let (_, coefficients) = piece.map_or(self.pieces[0], |(piece, _)| *piece);
        let horner = |(sum, slope): (f64, f64), term: &f64| (sum * celsius + term, slope * celsius + sum);
        let (sum, slope) = coefficients.iter().rev().fold((0.0, 0.0), horner);
        let Some([height, width, centre]) = self.bump.filter(|_| celsius > 0.0) else { return (sum, slope) };
        let bump = height * libm::exp(width * (celsius - centre) * (celsius - centre));
        (sum + bump, slope + 2.0 * width * (celsius - centre) * bump)
    }

    /// NULL unless the result lies between `lowest` and the end of the table.
    fn celsius(&self, lowest: f64, millivolts: f64, cold: f64) -> f64 {
        let highest = self.highest();
        let (total, least, most) = (millivolts + self.at(cold).0, self.at(lowest).0, self.at(highest).0);
        let is_in_range =
            (self.lowest..=highest).contains(&cold) && (least - ROUNDING..=most + ROUNDING).contains(&total);
        // Each curve is flat at its cold end. From the power 3/4 of the share, four steps come within 0.1 mK.
        let root = libm::sqrt(((total - least) / (most - least)).max(0.0));
        let mut celsius = lowest + (highest - lowest) * root * libm::sqrt(root);
        for _ in 0..4 {
            let (value, slope) = self.at(celsius);
            celsius = (celsius - (value - total) / slope).max(lowest).min(highest);
        }
        if is_in_range { celsius } else { f64::NAN }
    }
}

macro_rules! thermocouples {
    ($($name:ident: $reference:ident from $lowest:literal),*) => {$(
        pub fn $name(millivolts: f64, cold: f64) -> f64 {
            its90::$reference.celsius($lowest, millivolts, cold)
        }
    )*

    /// By its letter, each type's function above, and the millivolts that it gives at a temperature.
    pub const THERMOCOUPLES: &[(&str, fn(f64, f64) -> f64, fn(f64) -> f64)] =
        &[$((stringify!($reference), $name, |celsius| its90::$reference.at(celsius).0)),*];
    };
}
// Type B gives next to nothing at room temperature, and each voltage twice. NIST inverts it from 250 °C too.
thermocouples!(
    thermocouple_b: B from 250.0, thermocouple_e: E from -270.0, thermocouple_j: J from -210.0,
    thermocouple_k: K from -270.0, thermocouple_n: N from -270.0, thermocouple_r: R from -50.0,
    thermocouple_s: S from -50.0, thermocouple_t: T from -270.0
);

/// By IEC 60751, R / R₀ = 1 + A t + B t² + C (t − 100) t³ from −200 to 850 °C, where C counts only below 0 °C.
pub fn rtd(ohms: f64, at_zero: f64) -> f64 {
    const A: f64 = 3.9083e-3;
    const B: f64 = -5.775e-7;
    const C: f64 = -4.183e-12;
    let ratio = ohms / at_zero;
    let mut t = 2.0 * (ratio - 1.0) / (A + libm::sqrt(A * A + 4.0 * B * (ratio - 1.0)));
    let c = if t < 0.0 { C } else { 0.0 };
    for _ in 0..2 {
        let excess = 1.0 - ratio + t * (A + t * (B + c * t * (t - 100.0)));
        t -= excess / (A + t * (2.0 * B + c * t * (4.0 * t - 300.0)));
    }
    // The ends of the standard's table, with half of its last digit.
    if at_zero > 0.0 && (0.18515..=3.90485).contains(&ratio) { t } else { f64::NAN }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Convert = fn(f64, f64) -> f64;

    /// With the first and the last row of NIST's inverse functions, as °C and mV.
    const TYPES: [(Convert, Reference, [[f64; 2]; 2]); 8] = [
        (thermocouple_b, its90::B, [[250.0, 0.291], [1820.0, 13.820]]),
        (thermocouple_e, its90::E, [[-200.0, -8.825], [1000.0, 76.373]]),
        (thermocouple_j, its90::J, [[-210.0, -8.095], [1200.0, 69.553]]),
        (thermocouple_k, its90::K, [[-200.0, -5.891], [1372.0, 54.886]]),
        (thermocouple_n, its90::N, [[-200.0, -3.990], [1300.0, 47.513]]),
        (thermocouple_r, its90::R, [[-50.0, -0.226], [1768.1, 21.103]]),
        (thermocouple_s, its90::S, [[-50.0, -0.235], [1768.1, 18.693]]),
        (thermocouple_t, its90::T, [[-200.0, -5.603], [400.0, 20.872]]),
    ];

    #[test]
    fn a_thermocouple_has_the_rows_of_the_tables_and_nothing_beyond() {
        for (convert, reference, rows) in TYPES {
            for [celsius, millivolts] in rows {
                let tolerance = 0.0006 / reference.at(celsius).1;
                assert!((convert(millivolts, 0.0) - celsius).abs() < tolerance, "{millivolts} mV");
            }
            let (least, most) = (reference.at(reference.lowest).0, rows[1][1]);
            for beyond in [least - 0.002, most + 0.002, f64::NAN, f64::INFINITY, f64::MIN] {
                assert!(convert(beyond, 0.0).is_nan(), "{beyond} mV");
            }
            for cold in [reference.lowest - 1.0, reference.highest() + 1.0, f64::NAN, f64::INFINITY] {
                assert!(convert(most / 2.0, cold).is_nan() && convert(-most / 2.0, cold).is_nan());
            }
        }
    }

    #[test]
    fn a_thermocouple_inverts_its_reference_function_at_any_cold_junction() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (convert, reference, [[first, _], [last, _]]) in TYPES {
            let lowest = if first > 0.0 { first } else { reference.lowest };
            for step in 0..=4000 {
                let (celsius, cold) = (lowest + (last - lowest) * f64::from(step) / 4e3, 70.0 * rng.f64());
                let got = convert(reference.at(celsius).0 - reference.at(cold).0, cold);
                assert!((got - celsius).abs() < 1e-3, "{got} for {celsius}");
            }
        }
    }

    #[test]
    fn a_platinum_resistor_inverts_its_formula_within_its_range() {
        for t in (-200..=850).map(f64::from) {
            let cubic = if t < 0.0 { -4.183e-12 * (t - 100.0) * t.powi(3) } else { 0.0 };
            let ohms = 1000.0 * (1.0 + 3.9083e-3 * t - 5.775e-7 * t * t + cubic);
            assert!((rtd(ohms, 1000.0) - t).abs() < 1e-6, "{t}");
        }
        assert!((rtd(18.52, 100.0) + 200.0).abs() < 0.01 && (rtd(390.48, 100.0) - 850.0).abs() < 0.01);
        for [ohms, at_zero] in
            [[18.5, 100.0], [390.5, 100.0], [0.0, 0.0], [-100.0, -100.0], [f64::NAN, 100.0]]
        {
            assert!(rtd(ohms, at_zero).is_nan());
        }
    }
}
