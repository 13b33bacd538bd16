//! The functions that remember earlier tuples.

use std::f64::consts::FRAC_PI_2;

use sqlparser::ast;

use super::bind::{Binder, Context, Input};
use super::butterworth::{self, Band, Filter};
use super::functions::Call;
use super::{
    BinaryOp, Expr, Instrument, Kind, System, control, instruments, pulses, sets, statistics, temporal,
};
use crate::diagnostic::{Place, Result, error};
use crate::plan::{Class, Sql, Type};
use crate::units::{self, Span};

/// Each function, and how it is written. What stands in brackets may be left out.
pub const FUNCTIONS: [(&str, &str); 16] = [
    ("prev", "x"),
    ("hold", "x, x > 0"),
    ("changed", "x"),
    ("rising", "x > 0"),
    ("falling", "x > 0"),
    ("dt", ""),
    ("derivative", "x"),
    ("integral", "x"),
    ("slew", "x, 2.5"),
    ("lowpass", "x, '100 Hz', 4"),
    ("highpass", "x, '100 Hz', 4"),
    ("bandpass", "x, '100 Hz', '400 Hz', 4"),
    ("notch", "x, '48 Hz', '52 Hz', 2"),
    ("envelope", "x, '100 Hz', 4"),
    ("delay", "x, 0.5, '1 s'"),
    ("delay_by", "x, speed, 4.0, '1 s'"),
];

/// The same for those that give way to a function of the user's.
pub fn yielding() -> impl Iterator<Item = (&'static str, &'static str)> {
    temporal::FUNCTIONS
        .into_iter()
        .chain(control::FUNCTIONS)
        .chain([statistics::MOVING_MEDIAN, pulses::TACHO])
        .chain(instruments::FUNCTIONS)
}

const DEFAULT_ORDER: usize = 2;
const HIGHEST_ORDER: i128 = 16;
/// A lower edge, as a share of the rate, would be lost in the rounding of the coefficients.
const LOWEST_EDGE: f64 = 1e-6;

/// What a filter knows of how its tuples come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// All come at the input's rate.
    Even,
    /// The samples of continuous columns do, and there may be other tuples between them.
    Sampled,
    /// The plan says that those of each key do.
    Declared,
    Uneven,
    /// They are those of one key, and the gaps stand for those of the others.
    Interleaved,
}

impl Spacing {
    pub(super) fn of(input: &Input) -> Self {
        match (input.is_regular, input.schema.has(Class::Continuous), input.schema.has(Class::Event)) {
            (true, ..) | (_, true, false) => Self::Even,
            (_, true, true) => Self::Sampled,
            (_, false, _) => Self::Uneven,
        }
    }

    /// Whether `value` has one at each period, but for a stray NULL.
    pub(super) fn suits(self, value: &Expr) -> bool {
        let is_sparse = value.contains(|kind| match kind {
            Kind::Call(function, _) => function.name == "null_if",
            kind => *kind == Kind::Null,
        });
        let is_even = match self {
            Self::Even => value.class != Some(Class::Event),
            Self::Sampled => value.class == Some(Class::Continuous),
            Self::Declared => value.class != Some(Class::Step),
            Self::Uneven | Self::Interleaved => false,
        };
        is_even && !is_sparse
    }
}

/// One of the runtime's `stateful` types.
#[derive(Clone, Debug, PartialEq)]
pub enum Stateful {
    Previous,
    Held,
    Changed,
    Edge {
        to: bool,
    },
    Interval,
    Derivative,
    Integral,
    Slew,
    /// Of so many values.
    MovingMedian(u32),
    Filter(Filter),
    Instrument(Instrument),
    Delay {
        longest: Span,
        interpolates: bool,
    },
    Travel {
        longest: Span,
        interpolates: bool,
        speed_holds: bool,
    },
    /// What the recurrence in this slot was before this tuple.
    Recall(usize),
    Recurrence {
        slot: usize,
        name: String,
        outlasts_gaps: bool,
    },
    /// Of two margins. The second `holds` between tuples or not, and both are infinite unless it `is_graded`.
    /// If the second `is_alone`, the first is true.
    Since {
        interval: Span,
        holds: bool,
        is_graded: bool,
        is_alone: bool,
    },
    /// The same ahead. It is no such type, but is lowered to a step.
    Until {
        interval: Span,
        is_alone: bool,
    },
    /// Of a pulse, its margin, the pulses of a turn, and the seconds to a standstill.
    Tacho,
    Pid {
        holds: bool,
    },
    Lti(System),
}

impl Stateful {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Previous => "prev",
            Self::Held => "hold",
            Self::Changed => "changed",
            Self::Edge { to: true } => "rising",
            Self::Edge { to: false } => "falling",
            Self::Interval => "dt",
            Self::Derivative => "derivative",
            Self::Integral => "integral",
            Self::Slew => "slew",
            Self::MovingMedian(_) => "moving_median",
            Self::Instrument(instrument) => instrument.name(),
            Self::Filter(Filter { name: Some(name), .. }) => name,
            Self::Filter(Filter { band: Band::Below(_), .. }) => "lowpass",
            Self::Filter(Filter { band: Band::Above(_), .. }) => "highpass",
            Self::Filter(Filter { band: Band::Between(..), .. }) => "bandpass",
            Self::Filter(Filter { band: Band::Outside(..), .. }) => "notch",
            Self::Delay { .. } => "delay",
            Self::Travel { .. } => "delay_by",
            Self::Recall(_) => "recall",
            Self::Recurrence { .. } => "recurrence",
            Self::Since { .. } => "since",
            Self::Until { .. } => "until",
            Self::Tacho => "tacho",
            Self::Pid { .. } => "pid",
            Self::Lti(_) => "lti",
        }
    }

    /// How far back it keeps every tuple, if it does.
    pub fn history(&self) -> Option<Span> {
        match *self {
            Self::Delay { longest, .. } | Self::Travel { longest, .. } => Some(longest),
            Self::Since { interval, is_graded: true, .. } => interval.finite(),
            _ => None,
        }
    }

    pub fn of(self, arguments: Vec<Expr>, ty: Type) -> Expr {
        Expr::new(Kind::Stateful(Box::new(self), arguments), ty)
    }
}

/// The text of `part`, if it is a literal.
pub(super) fn text(part: &ast::Expr) -> Option<&str> {
    let ast::Expr::Value(literal) = part else { return None };
    if let ast::Value::SingleQuotedString(text) = &literal.value { Some(text) } else { None }
}

impl Binder<'_> {
    pub(super) fn quantity<T>(
        &self,
        part: &ast::Expr,
        example: &str,
        parse: fn(&str) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let error =
            || self.error(part, format!("this has to be a constant with its unit, such as '{example}'"));
        let text = text(part).ok_or_else(|| {
            error()
                .fix("write a number and its unit, in single quotes; a parameter cannot set a size or a rate")
        })?;
        parse(text).map_err(|fix| error().fix(fix.replace('"', "'")))
    }

    pub(super) fn edge(&self, part: &ast::Expr) -> Result<f64> {
        self.check_edge(part, self.quantity(part, "100 Hz", units::rate)?.hertz())
    }

    pub(super) fn check_band(&self, call: &Call, low: f64, high: f64) -> Result<()> {
        let error = || self.error(call.arguments[2], "the upper edge has to lie above the lower");
        if low < high { Ok(()) } else { Err(error().fix("give the lower first")) }
    }

    pub(super) fn check_edge(&self, part: &ast::Expr, edge: f64) -> Result<f64> {
        let rate = self.input.rate;
        if 2.0 * edge >= rate.hertz() {
            let message = format!(
                "`{}` has {rate}, which carries only frequencies below half of that",
                self.input_name()
            );
            return Err(self.error(part, message).fix("give a lower frequency, or a faster input"));
        }
        if edge < LOWEST_EDGE * rate.hertz() {
            let message =
                format!("this is less than a millionth of {rate}, which is too low to filter accurately");
            return Err(self.error(part, message).fix("`resample` to a lower rate first"));
        }
        Ok(edge)
    }

    fn filter(&mut self, call: &Call, value: Expr) -> Result<Expr> {
        let name = call.name.as_str();
        let edges = if matches!(&call.name[..], "bandpass" | "notch") { 2 } else { 1 };
        let (low, high) = (self.edge(call.arguments[1])?, self.edge(call.arguments[edges]));
        let high = high.map_err(|error| {
            error.note(format!("`{name}` takes both edges of its band, and then its order"))
        })?;
        if edges == 2 {
            self.check_band(call, low, high)?;
        }
        let order = match call.arguments.get(edges + 1) {
            None => DEFAULT_ORDER,
            Some(part) => {
                let order = self.bind(part)?.exact().filter(|order| order.is_integer());
                let Some(order @ 1..=HIGHEST_ORDER) = order.map(|order| order.to_integer()) else {
                    let fix = format!("write a whole number from 1 to {HIGHEST_ORDER}");
                    return Err(self.error(part, "this is no order of a filter").fix(fix));
                };
                order as usize
            }
        };
        let (band, value) = match name {
            "lowpass" => (Band::Below(low), value),
            "highpass" => (Band::Above(low), value),
            "bandpass" => (Band::Between(low, high), value),
            "notch" => (Band::Outside(low, high), value),
            // The mean of a rectified sine is 2 / π of its amplitude.
            _ => {
                let sides = [Expr::call("abs", 2, vec![value], Type::F64), Expr::double(FRAC_PI_2)];
                (Band::Below(low), Expr::binary(BinaryOp::Multiply, sides, Type::F64))
            }
        };
        let mut filter = butterworth::design(band, order, self.input.rate.hertz());
        if name == "envelope" {
            filter.settling = butterworth::settling(low, order);
        }
        if !self.spacing.suits(&value) {
            let holds = value.class == Some(Class::Step);
            filter = filter.timed(self.input.rate, holds, self.spacing == Spacing::Interleaved);
        }
        Ok(Stateful::Filter(filter).of(vec![value], Type::F64))
    }

    /// The result has the class of the value, whatever that of its delay.
    fn delayed(&mut self, call: &Call) -> Result<Expr> {
        let [value, others @ .., longest] = &call.arguments[..] else { unreachable!("they were counted") };
        let most = self.quantity(longest, "1 s", units::span)?;
        let value = self.bind(value)?.expr;
        let class = value.class;
        let interpolates = value.ty.is_number() && matches!(value.class, None | Some(Class::Continuous));
        let mut arguments = vec![if interpolates { value.cast(Type::F64) } else { value }];
        for part in others {
            arguments.push(match text(part) {
                Some(_) if call.name == "delay" => {
                    Expr::double(self.quantity(part, "1 s", units::span)?.seconds())
                }
                _ => self.number(part, &call.name)?.to(Type::F64),
            });
        }
        let is_beyond = |seconds: f64| call.name == "delay" && !(0.0..=most.seconds()).contains(&seconds);
        if most <= Span::ZERO || matches!(arguments[1].kind, Kind::Float(seconds) if is_beyond(seconds)) {
            let message = format!("the delay has to lie between 0 and the longest, which is {most} here");
            return Err(self.error(longest, message).fix("give the longest delay that it has to reach"));
        }
        let (ty, speed_holds) = (arguments[0].ty, arguments[1].class == Some(Class::Step));
        let stateful = match others.len() {
            1 => Stateful::Delay { longest: most, interpolates },
            _ => Stateful::Travel { longest: most, interpolates, speed_holds },
        };
        let expr = stateful.of(arguments, ty);
        Ok(Expr { class: class.or(expr.class), ..expr })
    }

    pub(super) fn remembering(&mut self, call: &Call, example: &str) -> Result<Expr> {
        let (name, at) = (call.name.as_str(), self.place_of(call.ident));
        if matches!(self.context, Context::Signal { .. }) || !self.sees_columns() {
            let error = error!(&at, "`{name}` remembers earlier tuples of a stream, and there are none here");
            return Err(error.fix("use it in a `select` that reads this result"));
        }
        match name {
            "tacho" => return self.tacho(call, example),
            "pid" => return self.pid(call, example),
            "lti" => return self.lti(call, example),
            _ if instruments::FUNCTIONS.contains(&(name, example)) => return self.instrument(call, example),
            _ if temporal::FUNCTIONS.contains(&(name, example)) => return self.temporal_call(call, example),
            _ => {}
        }
        let count = example.split(',').filter(|part| !part.is_empty()).count();
        let is_filter = example.contains("Hz");
        if !(count - usize::from(is_filter)..=count).contains(&call.arguments.len()) {
            return Err(self.miscounted(call, count, example));
        }
        Ok(match name {
            "prev" => {
                let value = self.bind(call.arguments[0])?.expr;
                let ty = value.ty;
                Stateful::Previous.of(vec![value], ty)
            }
            "moving_median" => self.moving_median(call)?,
            "changed" => Stateful::Changed.of(vec![self.bind(call.arguments[0])?.expr], Type::Bool),
            "hold" => {
                let (value, when) = (self.bind(call.arguments[0])?.expr, self.truth(call.arguments[1])?);
                let ty = value.ty;
                Stateful::Held.of(vec![value, when], ty)
            }
            "rising" | "falling" => {
                Stateful::Edge { to: name == "rising" }.of(vec![self.truth(call.arguments[0])?], Type::Bool)
            }
            "dt" => Stateful::Interval.of(Vec::new(), Type::F64),
            "derivative" => Stateful::Derivative.of(self.doubles(call)?, Type::F64),
            "integral" => Stateful::Integral.of(self.doubles(call)?, Type::F64),
            "slew" => Stateful::Slew.of(self.doubles(call)?, Type::F64),
            "delay" | "delay_by" => self.delayed(call)?,
            _ => {
                let value = self.number(call.arguments[0], name)?.to(Type::F64);
                self.filter(call, value)?
            }
        })
    }
}

pub fn is_stateful(function: &str) -> bool {
    FUNCTIONS.into_iter().chain(yielding()).any(|(name, _)| name.eq_ignore_ascii_case(function))
}

/// Whether the text of an expression calls such a function.
pub fn is_called_in(sql: &Sql) -> bool {
    let is_call = |pair: &[(Place, &str)]| pair[1].1 == "(" && is_stateful(pair[0].1);
    sets::words(&sql.text).windows(2).any(is_call)
}
