//! The unit of an expression, where that follows from the units of its columns.
//!
//! A constant has none, and may be a conversion: neither `x * 1000` nor `x + 273.15` has the unit of x.

use std::f64::consts::FRAC_PI_2;

use super::bind::Binder;
use super::{Accumulator, BinaryOp, Expr, Instrument, Kind, Stateful};

/// The unit of an integral over time.
fn times_seconds(unit: String) -> String {
    match ["/s²", "/s^2", "/s2"].iter().find_map(|end| unit.strip_suffix(end)) {
        Some(length) => format!("{length}/s"),
        None => unit.strip_suffix("/s").map_or_else(|| format!("{}·s", grouped(&unit)), Into::into),
    }
}

fn per_second(unit: String) -> String {
    if unit.ends_with("/s") { unit + "²" } else { format!("{}/s", grouped(&unit)) }
}

fn grouped(unit: &str) -> String {
    if unit.contains('/') { format!("({unit})") } else { unit.into() }
}

impl Binder<'_> {
    /// The unit that all of `values` have.
    fn shared<'e>(&self, values: impl IntoIterator<Item = &'e Expr>) -> Option<String> {
        values.into_iter().map(|value| self.unit(value)).reduce(|a, b| a.filter(|a| Some(a) == b.as_ref()))?
    }

    /// The same for values of which one is chosen. A constant among them is a limit or a default.
    fn chosen<'e>(&self, values: impl IntoIterator<Item = &'e Expr>) -> Option<String> {
        self.shared(values.into_iter().filter(|value| value.class.is_some()))
    }

    /// That of the root of `square`, if that is the mean square of a window.
    fn of_root(&self, square: &Expr) -> Option<String> {
        let Kind::Reading(measure, "mean" | "value") = square.kind else { return None };
        let Kind::Binary(BinaryOp::Multiply, sides) = &self.measures.items[measure].argument.kind else {
            return None;
        };
        self.keeps_unit(square).then(|| self.shared(&sides[..]))?
    }

    /// Whether a reading has the unit of what its accumulator is given.
    fn keeps_unit(&self, reading: &Expr) -> bool {
        use Accumulator::*;
        let Kind::Reading(measure, method) = reading.kind else { return false };
        let accumulator = self.measures.items[measure].accumulator;
        matches!(accumulator, Sum | Total | TimeAverage | Min | Max | First | Last | Quantile(_))
            && ["value", "mean"].contains(&method)
            || ["stddev", "held_stddev"].contains(&method)
    }

    fn of_stateful(&self, stateful: &Stateful, value: &Expr) -> Option<String> {
        match stateful {
            Stateful::Instrument(Instrument::Level { .. }) => Some("dB".into()),
            Stateful::Filter(filter) if filter.name == Some("velocity") => {
                self.unit(value).map(times_seconds)
            }
            Stateful::Filter(_) => match &value.kind {
                // An envelope.
                Kind::Binary(BinaryOp::Multiply, sides)
                    if [FRAC_PI_2, f64::from(FRAC_PI_2 as f32)].map(Kind::Float).contains(&sides[1].kind) =>
                {
                    self.unit(&sides[0])
                }
                _ => self.unit(value),
            },
            Stateful::Integral => self.unit(value).map(times_seconds),
            Stateful::Derivative => self.unit(value).map(per_second),
            Stateful::Previous
            | Stateful::Held
            | Stateful::Slew
            | Stateful::MovingMedian(_)
            | Stateful::Delay { .. }
            | Stateful::Travel { .. }
            | Stateful::Instrument(_) => self.unit(value),
            _ => None,
        }
    }

    pub(super) fn unit(&self, expr: &Expr) -> Option<String> {
        match &expr.kind {
            &Kind::Column(column) => self.input.schema.0[column].unit.clone(),
            &Kind::Entry(entry) => self.entries.0[entry].unit.clone(),
            _ if !expr.ty.is_number() => None,
            Kind::Cast(value) | Kind::Negate(value) => self.unit(value),
            Kind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) => self.shared(&sides[..]),
            Kind::Case(branches, rest) => {
                self.chosen(branches.iter().map(|[_, result]| result).chain([&**rest]))
            }
            &Kind::Reading(measure, _) if self.keeps_unit(expr) => {
                self.unit(&self.measures.items[measure].argument)
            }
            &Kind::Spectral("amplitude" | "peak_amplitude", Some(signal), _) => {
                self.unit(&self.signals.items[signal])
            }
            Kind::Stateful(stateful, arguments) => self.of_stateful(stateful, arguments.first()?),
            Kind::Call(function, arguments) => match function.name {
                "abs" | "round" | "round_integer" | "floor" | "ceil" | "trunc" | "null_if" => {
                    self.unit(&arguments[0])
                }
                "least" | "greatest" | "coalesce" | "clamp" | "hypot" => self.chosen(arguments),
                "sqrt" | "sqrt_f32" => self.of_root(&arguments[0]),
                "spl" => Some("dB".into()),
                name => (name == "rtd" || name.starts_with("thermocouple_")).then(|| "°C".into()),
            },
            _ => None,
        }
    }
}
