//! The functions of the standard measurements. A function of the user's goes before any of them.

use sqlparser::ast;

use super::bind::Binder;
use super::coerce::Operand;
use super::control::constant;
use super::functions::Call;
use super::response::Passband;
use super::{Expr, Kind, Spacing, Stateful, stateful};
use crate::diagnostic::Result;
use crate::plan::{Class, Type};
use crate::units::Span;

/// Each function that remembers, and how it is written.
pub const FUNCTIONS: [(&str, &str); 9] = [
    ("fir", "x, [0.25, 0.5, 0.25]"),
    ("sos", "x, [[0.1, 0.2, 0.1, 1, -0.9, 0.3]]"),
    ("a_weighting", "x"),
    ("c_weighting", "x"),
    ("sound_level", "x, 'fast'"),
    ("octave", "x, 1000"),
    ("third_octave", "x, 1000"),
    ("velocity", "x, '10 Hz', '1 kHz'"),
    ("unwrap", "x, 360"),
];

/// The same for those of one tuple.
pub const CONVERSIONS: [(&str, &str); 5] = [
    ("thermocouple", "'K', millivolts, cold_celsius"),
    ("rtd", "ohms, 100"),
    ("spl", "pascals"),
    ("clamp", "x, 0, 100"),
    ("bits", "x, 4, 8"),
];

/// Each type, and the runtime's function.
const THERMOCOUPLES: [(&str, &str); 8] = [
    ("B", "thermocouple_b"),
    ("E", "thermocouple_e"),
    ("J", "thermocouple_j"),
    ("K", "thermocouple_k"),
    ("N", "thermocouple_n"),
    ("R", "thermocouple_r"),
    ("S", "thermocouple_s"),
    ("T", "thermocouple_t"),
];

/// One of the runtime's `stateful` types that count samples, and know no time.
#[derive(Clone, Debug, PartialEq)]
pub enum Instrument {
    Fir {
        taps: Vec<f64>,
        passband: Passband,
    },
    /// As the runtime's `Curve`.
    Weighting {
        rising: Vec<f64>,
        falling: f64,
        taps: [f64; 3],
        passband: Passband,
    },
    /// `share` is the weight of the newest sample. The result is NULL for at most `wait`.
    Level {
        share: f64,
        time_constant: Span,
        wait: Span,
    },
    /// NULL for so many samples, which take at most `wait`.
    Settled {
        hidden: u64,
        wait: Span,
    },
    Unwrap,
}

impl Instrument {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fir { .. } => "fir",
            Self::Weighting { rising, .. } if rising.len() == 2 => "c_weighting",
            Self::Weighting { .. } => "a_weighting",
            Self::Level { .. } => "sound_level",
            Self::Settled { .. } => "settled",
            Self::Unwrap => "unwrap",
        }
    }

    /// The cost of a tuple on its slowest path.
    pub fn nanos(&self) -> u64 {
        match self {
            // The first tuple after a gap also fills its history.
            Self::Fir { taps, .. } => 24 + taps.len() as u64,
            Self::Weighting { rising, .. } => 16 + 4 * rising.len() as u64,
            Self::Level { .. } => 60,
            Self::Settled { .. } => 4,
            Self::Unwrap => 24,
        }
    }

    /// The size of its state.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Fir { taps, .. } => 8 + 16 * taps.len() as u64,
            Self::Weighting { rising, .. } => 64 + 16 * rising.len() as u64,
            Self::Level { .. } | Self::Settled { .. } | Self::Unwrap => 16,
        }
    }

    pub(super) fn of(self, arguments: Vec<Expr>) -> Expr {
        Stateful::Instrument(self).of(arguments, Type::F64)
    }
}

impl Binder<'_> {
    fn check_like(&self, call: &Call, example: &str) -> Result<()> {
        let count = example.split('[').next().unwrap_or_default().split(',').count();
        if call.arguments.len() == count { Ok(()) } else { Err(self.miscounted(call, count, example)) }
    }

    /// The value of the text that `part` has to be.
    pub(super) fn choice<T: Copy>(&self, part: &ast::Expr, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let is_given = |name: &str| stateful::text(part).is_some_and(|text| text.eq_ignore_ascii_case(name));
        choices.iter().find(|(name, _)| is_given(name)).map(|choice| choice.1).ok_or_else(|| {
            let names: Vec<String> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
            self.error(part, format!("this is no {what}")).fix(format!("write one of {}", names.join(", ")))
        })
    }

    /// The longest time that so many samples take, from a source that is a little slow.
    pub(super) fn time_for(&self, samples: f64) -> Span {
        Span::of_seconds((1.05 * samples + 2.0) / self.input.rate.hertz())
    }

    /// The first argument, which has to have a value at each period. Taps and sections can also count events.
    fn samples(&mut self, call: &Call) -> Result<Expr> {
        let (name, part) = (call.name.as_str(), call.arguments[0]);
        let value = self.number(part, name)?.to(Type::F64);
        let has_holes = self.spacing == Spacing::Interleaved && self.input.schema.marks_gaps();
        let counts_events = matches!(name, "fir" | "sos") && value.class == Some(Class::Event) && !has_holes;
        if self.spacing.suits(&value) || counts_events {
            return Ok(value);
        }
        Err(self
            .error(part, format!("`{name}` needs evenly spaced samples, and these may not be"))
            .fix("make the column continuous, or `resample` it first; with `by`, give `key_rate`")
            .note("`lowpass`, `highpass`, `bandpass` and `notch` follow the timestamps"))
    }

    pub(super) fn instrument(&mut self, call: &Call, example: &str) -> Result<Expr> {
        self.check_like(call, example)?;
        if call.name == "unwrap" {
            let arguments = self.doubles(call)?;
            if constant(&arguments[1]).is_some_and(|modulus| modulus <= 0.0) {
                let error = self.error(call.arguments[1], "the modulus has to be positive");
                return Err(error.fix("write 360 for degrees, or 65536 for a counter of 16 bits"));
            }
            return Ok(Instrument::Unwrap.of(arguments));
        }
        let value = self.samples(call)?;
        match call.name.as_str() {
            "fir" => self.fir(value, call.arguments[1]),
            "sos" => self.sos(value, call.arguments[1]),
            "sound_level" => self.sound_level(value, call.arguments[1]),
            "octave" | "third_octave" => self.octave(call, value),
            "velocity" => self.velocity(call, value),
            _ => self.weighting(call, value),
        }
    }

    pub(super) fn conversion(&mut self, call: &Call, example: &str) -> Result<Operand> {
        self.check_like(call, example)?;
        let (name, parts) = (call.name.as_str(), &call.arguments[..]);
        let expr = match name {
            "thermocouple" => {
                let function = self.choice(parts[0], "type of thermocouple", &THERMOCOUPLES)?;
                let values = parts[1..].iter().map(|part| Ok(self.number(part, name)?.to(Type::F64)));
                // Seven polynomials, each with an exponential for type K.
                Expr::call(function, 500, values.collect::<Result<_>>()?, Type::F64)
            }
            "rtd" => Expr::call("rtd", 80, self.doubles(call)?, Type::F64),
            "spl" => Expr::call("spl", 36, self.doubles(call)?, Type::F64),
            "bits" => self.bits(call)?,
            _ => {
                let operands = parts.iter().map(|part| self.number(part, name)).collect::<Result<_>>()?;
                let (values, yields) = self.unify(call.whole, operands)?;
                if constant(&values[1]).zip(constant(&values[2])).is_some_and(|(low, high)| low > high) {
                    return Err(self
                        .error(parts[2], "the upper limit lies below the lower")
                        .fix("swap them"));
                }
                let ty = values[0].ty;
                return Ok(Operand { expr: Expr::call("clamp", 6, values, ty), yields });
            }
        };
        Ok(expr.into())
    }

    fn bits(&mut self, call: &Call) -> Result<Expr> {
        let values = call.arguments.iter().map(|part| Ok(self.integer(part, "bits")?.to(Type::I64)));
        let values: Vec<Expr> = values.collect::<Result<_>>()?;
        let known = |index: usize, otherwise| match values[index].kind {
            Kind::Int(value) => value,
            _ => otherwise,
        };
        let (start, length) = (known(1, 0), known(2, 1));
        if !(1..64).contains(&length) || !(0..=64 - length).contains(&start) {
            return Err(self
                .error(call.whole, "this field does not lie within an integer")
                .fix("give its lowest bit, counted from 0, and a length of 1 to 63, which end by bit 63"));
        }
        Ok(Expr::call("bits", 6, values, Type::I64))
    }
}
