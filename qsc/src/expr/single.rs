//! `precision = "f32"`: computes in f32 what comes only from i16, f32 and constants, and loses nothing that matters by it.

use std::f64::consts::PI;

use num_complex::Complex64 as Complex;

use super::bind::Binder;
use super::coerce::Operand;
use super::{Expr, Filter, Instrument, Kind, Stateful, constant, response};
use crate::plan::{Precision, Setting, Type};

/// The functions of the runtime that take either float.
const OF_EITHER: [&str; 10] =
    ["abs", "div", "least", "greatest", "coalesce", "null_if", "clamp", "within", "is_null", "is_distinct"];
/// The share of its input's peak by which a filter in f32 may err: one count of an i16 at full scale.
const FILTER_TOLERANCE: f64 = 1.0 / 32768.0;

impl Filter {
    /// Its sections as the runtime's `DeltaSection`s.
    pub fn delta_sections(&self) -> impl Iterator<Item = [f64; 5]> {
        self.sections
            .iter()
            .map(|&[b0, b1, b2, a1, a2]| [b0, 2.0 * b0 + b1, b0 + b1 + b2, 2.0 + a1, 1.0 + a1 + a2])
    }

    /// By what share of its input's peak it may err in f32. Each section amplifies what is rounded off its states and
    /// coefficients, the more the nearer its poles lie to the unit circle.
    pub fn rounding(&self) -> f64 {
        let of_section = |[.., alpha1, alpha2]: [f64; 5]| {
            // The gain is highest at the natural frequency, or at an end.
            let natural = 2.0 * libm::atan((alpha2 / (4.0 - 2.0 * alpha1 + alpha2)).sqrt());
            let gain = |angle: f64| {
                let delta = response::exp(Complex::new(0.0, angle)) - 1.0;
                let rounded = response::magnitude(delta) * (1.0 + alpha1) + alpha2;
                2.0 * rounded / response::magnitude(delta * delta + delta * alpha1 + alpha2)
            };
            [0.0, natural, PI].map(gain).into_iter().fold(0.0, f64::max)
        };
        self.delta_sections().map(of_section).sum::<f64>() * f64::from(f32::EPSILON) / 2.0
    }

    /// A velocity is an integral, and a filter by timestamps computes with time.
    fn suits_f32(&self) -> bool {
        let has_usual_gains =
            self.sections.iter().all(|row| Precision::suits(row[..3].iter().map(|tap| tap.abs()).sum()));
        has_usual_gains
            && self.timing.is_none()
            && self.name != Some("velocity")
            && self.rounding() <= FILTER_TOLERANCE
    }
}

impl Expr {
    /// Whether it has one value for all tuples, which a parameter may set.
    pub fn is_setting(&self) -> bool {
        let varies = |kind: &Kind| {
            matches!(kind, Kind::Time | Kind::Random(_) | Kind::Stateful(..) | Kind::Spectral(..))
        };
        self.class.is_none() && !self.contains(varies)
    }
}

impl Binder<'_> {
    /// An f64 as an f32, if it is just a narrower value that was widened, or a constant of a usual size.
    pub(super) fn as_single(&self, value: &Expr) -> Option<Expr> {
        let is_usual = |part: &Expr| match part.kind {
            Kind::Param(index, ..) => {
                matches!(self.globals.params[index].value, Setting::Float(value) if Precision::suits(value))
            }
            _ => constant(part).is_none_or(Precision::suits),
        };
        match &value.kind {
            _ if self.precision == Precision::Double => None,
            Kind::Null => Some(Expr::null(Type::F32)),
            _ if value.is_setting() => value.walk().all(is_usual).then(|| match constant(value) {
                Some(number) => Expr::leaf(Kind::Float(f64::from(number as f32)), Type::F32),
                None => value.clone().cast(Type::F32),
            }),
            Kind::Cast(inner) if inner.ty == Type::F32 || inner.is_exact_in_f32() => {
                Some((**inner).clone().cast(Type::F32))
            }
            _ => None,
        }
    }

    /// The outermost operation of `expr` in f32, if all its f64 operands can be.
    fn operation_in_f32(&self, expr: &Expr) -> Option<Expr> {
        let takes_f32 = match &expr.kind {
            Kind::Binary(..) | Kind::Negate(_) | Kind::In(_) | Kind::Case(..) => true,
            Kind::Call(function, _) => function.name == "sqrt" || OF_EITHER.contains(&function.name),
            Kind::Stateful(stateful, _) => match &**stateful {
                Stateful::Filter(filter) => filter.suits_f32(),
                Stateful::Instrument(Instrument::Fir { taps, .. }) => {
                    Precision::suits(taps.iter().map(|tap| tap.abs()).sum())
                }
                other => matches!(other, Stateful::Previous | Stateful::Held | Stateful::Changed),
            },
            _ => false,
        };
        let doubles = || expr.parts().into_iter().filter(|part| part.ty == Type::F64);
        if !takes_f32 || doubles().all(Expr::is_setting) {
            return None;
        }
        let singles: Vec<Expr> = doubles().map(|part| self.as_single(part)).collect::<Option<_>>()?;
        let mut single = Expr { ty: if expr.ty == Type::F64 { Type::F32 } else { expr.ty }, ..expr.clone() };
        let places = single.parts_mut().into_iter().filter(|part| part.ty == Type::F64);
        places.zip(singles).for_each(|(part, narrow)| *part = narrow);
        match &mut single.kind {
            Kind::Call(function, _) if function.name == "sqrt" => function.name = "sqrt_f32",
            Kind::Stateful(stateful, _) => {
                if let Stateful::Filter(filter) = &mut **stateful {
                    filter.is_single = true;
                }
            }
            _ => {}
        }
        Some(single)
    }

    /// `expr` with each part in f32 that can be. A part that could gives an f32, and so may the whole.
    pub(super) fn narrowed(&self, mut expr: Expr) -> Expr {
        if self.precision == Precision::Double {
            return expr;
        }
        let was_widened = matches!(expr.kind, Kind::Cast(_));
        expr.each(&mut |part| match &part.kind {
            Kind::Cast(inner) if part.ty == Type::F32 && inner.ty == Type::F64 && !inner.is_setting() => {
                *part = self.as_single(inner).unwrap_or_else(|| part.clone());
            }
            _ => {
                if let Some(single) = self.operation_in_f32(part) {
                    *part = single.cast(part.ty);
                }
            }
        });
        match expr.kind {
            Kind::Cast(inner) if !was_widened && inner.ty == Type::F32 => *inner,
            _ => expr,
        }
    }

    pub(super) fn narrowed_operand(&self, Operand { expr, yields }: Operand) -> Operand {
        let (ty, expr) = (expr.ty, self.narrowed(expr));
        if expr.ty == ty { Operand { expr, yields } } else { expr.into() }
    }
}

#[cfg(test)]
mod tests {
    use qsc_core::stateful::{Biquads, SingleBiquads};

    use super::super::butterworth::{Band, design};
    use super::*;

    /// The worst difference from f64, for a full-scale input that rests, jumps, rings at `share` of the rate, and is noise.
    fn error(filter: &Filter, share: f64, rng: &mut fastrand::Rng) -> f64 {
        let mut pairs: Vec<_> = (filter.sections.iter().zip(filter.delta_sections()))
            .map(|(&plain, delta)| ([plain], Biquads::NEW, [delta.map(|it| it as f32)], SingleBiquads::NEW))
            .collect();
        let (level, mut worst) = (rng.f32(), 0.0_f64);
        for n in 0..16_000 {
            let tone = (2.0 * PI * share * f64::from(n)).sin() as f32;
            let x = [level, -1.0, tone, 0.9 + 0.1 * rng.f32()][n as usize / 4000];
            let (double, single) =
                pairs.iter_mut().fold((f64::from(x), x), |(x, y), (plain, double, delta, single)| {
                    (double.next(plain, x), single.next(delta, y))
                });
            worst = worst.max((double - f64::from(single)).abs());
        }
        worst
    }

    #[test]
    fn a_filter_that_suits_f32_errs_by_less_than_its_tolerance() {
        let (mut suited, mut worst) = (0, 0.0_f64);
        for seed in crate::seeds(120) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let low = 0.49 * 10_f64.powf(-3.3 * rng.f64());
            let low = if seed % 8 == 7 { 0.499 - low } else { low };
            let high = (low * (1.0 + 10_f64.powf(1.0 - 2.5 * rng.f64()))).min(0.4995);
            let bands =
                [Band::Below(low), Band::Above(low), Band::Between(low, high), Band::Outside(low, high)];
            let filter = design(bands[rng.usize(..4)], [1, 2, 2, 3, 4, 4, 8, 16][rng.usize(..8)], 1.0);
            if filter.suits_f32() {
                let error = error(&filter, low, &mut rng);
                assert!(error <= FILTER_TOLERANCE, "{error} against {}: {filter:?}", filter.rounding());
                (suited, worst) = (suited + 1, worst.max(error));
            }
        }
        // Nor is the limit much stricter than it has to be.
        assert!(suited > 60 && worst > FILTER_TOLERANCE / 20.0, "{suited} {worst}");
    }

    #[test]
    fn the_lowest_edge_is_that_of_the_manual() {
        let suits = |share: f64| design(Band::Below(share), 2, 1.0).suits_f32();
        assert!(suits(1.0 / 2000.0) && !suits(1.0 / 2500.0));
    }
}
