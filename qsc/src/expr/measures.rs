//! Aggregate functions, as readings of mergeable accumulators.

use super::bind::{Binder, Context};
use super::coerce::Operand;
use super::functions::Call;
use super::{BinaryOp, Expr, Kind};
use crate::diagnostic::{Result, error};
use crate::plan::{Class, Type};

pub const AGGREGATES: [&str; 14] = [
    "count",
    "sum",
    "min",
    "max",
    "avg",
    "mean",
    "rms",
    "stddev",
    "stddev_samp",
    "first",
    "last",
    "peak",
    "crest",
    "kurtosis",
];

/// One of the runtime's `window` types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulator {
    Count,
    Sum,
    Total,
    TimeAverage,
    Min,
    Max,
    First,
    Last,
    /// Up to this power.
    Moments(usize),
    /// Of a pair: its first value where its second is the greatest, or the least.
    Extreme {
        is_max: bool,
    },
    /// Of a pair.
    Comoments,
    /// With the bits of its share. It has the operator keep the values.
    Quantile(u64),
    /// It is given no tuple, but what is known of the cycle itself.
    Cycle,
}

/// An accumulator and what it is given. Aggregates that need the same one share it.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub accumulator: Accumulator,
    pub argument: Expr,
    /// Whether it also gets the value that a step holds between tuples.
    pub holds: bool,
}

impl Measure {
    /// Whether it weighs each value by how long it held, and so takes no tuple as such.
    pub fn is_weighted(&self) -> bool {
        use Accumulator::*;
        self.holds && matches!(self.accumulator, TimeAverage | Moments(_) | Comoments | Quantile(_))
    }

    /// Whether it is the mean of a signal from one pulse to another, which lie between its samples.
    pub fn is_integral(&self) -> bool {
        !self.holds && self.accumulator == Accumulator::TimeAverage
    }

    /// Whether it is a mean in f32.
    pub fn is_single_sum(&self) -> bool {
        self.accumulator == Accumulator::Sum && self.argument.ty == Type::F32
    }

    /// An upper bound of its size.
    pub fn bytes(&self) -> u64 {
        match self.accumulator {
            Accumulator::Count => 8,
            Accumulator::Sum | Accumulator::TimeAverage | Accumulator::Cycle => 16,
            Accumulator::Total => 32,
            Accumulator::Quantile(_) => 16,
            Accumulator::Comoments => 64,
            Accumulator::Extreme { .. } => {
                self.argument.parts().iter().map(|part| part.ty.layout().0.next_multiple_of(8)).sum()
            }
            Accumulator::Moments(order) => 16 + 8 * order as u64,
            Accumulator::Min | Accumulator::Max | Accumulator::First | Accumulator::Last => {
                self.argument.ty.layout().0
            }
        }
    }
}

impl Binder<'_> {
    pub(super) fn reading(&mut self, measure: Measure, method: &'static str, ty: Type) -> Expr {
        let index = self.measures.intern(measure);
        Expr { class: Some(Class::Step), ..Expr::leaf(Kind::Reading(index, method), ty) }
    }

    pub(super) fn of_cycle(&mut self, call: &Call, method: &'static str, ty: Type) -> Result<Expr> {
        if self.context != Context::Cycle || self.inside_aggregate {
            let at = self.place_of(call.ident);
            return Err(error!(&at, "`{method}` is of a whole cycle, and there is none here")
                .fix("use it in an `aggregate` with window = { while = \"…\", max = \"5 min\" }"));
        }
        let argument = Expr::null(Type::Bool);
        Ok(self.reading(Measure { accumulator: Accumulator::Cycle, argument, holds: false }, method, ty))
    }

    /// An argument of an aggregate, NULL where its FILTER is not true.
    pub(super) fn argument(&mut self, call: &Call, place: usize) -> Result<Expr> {
        self.inside_aggregate = true;
        let value = self.filtered(call, place);
        self.inside_aggregate = false;
        value.map(|value| self.narrowed(value))
    }

    fn filtered(&mut self, call: &Call, place: usize) -> Result<Expr> {
        let takes_any =
            matches!(call.name.as_str(), "count" | "min" | "max" | "first" | "last" | "arg_min" | "arg_max");
        let value = match call.arguments.get(place) {
            None => Expr::boolean(true),
            Some(part) => match self.bind(part)?.expr {
                value if takes_any || value.ty.is_number() => value,
                value if value.ty == Type::Bool => value.cast(Type::I16),
                _ => self.number(part, &call.name)?.expr,
            },
        };
        let Some(filter) = call.filter else { return Ok(value) };
        let condition = self.truth(filter)?;
        Ok(self.choose(call.whole, vec![condition], vec![value.into(), Operand::null()])?.expr.with_room())
    }

    pub(super) fn check_window(&self, call: &Call) -> Result<()> {
        let (name, at) = (call.name.as_str(), self.place_of(call.ident));
        if self.inside_aggregate {
            return Err(error!(&at, "`{name}` stands inside another aggregate")
                .fix("aggregate the results of this stream in a further stream"));
        }
        if !matches!(self.context, Context::Window | Context::Cycle) {
            let error = error!(&at, "`{name}` is an aggregate, and needs a window");
            return Err(match (name, call.arguments.len()) {
                ("min", 2..) => error.fix("for the smallest of some values, write least(a, b)"),
                ("max", 2..) => error.fix("for the largest of some values, write greatest(a, b)"),
                _ => error.fix("use it in a stream with the keys `aggregate` and `window`"),
            });
        }
        Ok(())
    }

    pub(super) fn aggregate(&mut self, call: &Call) -> Result<Expr> {
        use Accumulator::*;
        let (name, at) = (call.name.as_str(), self.place_of(call.ident));
        self.check_window(call)?;
        self.check_count(call, usize::from(name != "count")..=1)?;
        let value = self.argument(call, 0)?;
        let (ty, is_step) = (value.ty, value.class == Some(Class::Step));
        let double = value.clone().cast(Type::F64);
        // A mean that is weighted by time stays in f64.
        let is_weighted = self.integrates(&value) || is_step && (self.weighs_steps || name == "avg");
        let single = self.as_single(&double).filter(|_| !double.is_setting());
        let float = single.clone().filter(|_| !is_weighted).unwrap_or_else(|| double.clone());
        let of = |accumulator, argument| Measure { accumulator, argument, holds: false };
        let held = |accumulator, argument| Measure { accumulator, argument, holds: is_step };
        let weighs = is_step && self.weighs_steps;
        let weighed = |accumulator, argument| Measure { accumulator, argument, holds: weighs };
        // A cycle begins with a tuple, and ends with what its last has held.
        let spans = weighs && self.context == Context::Window;
        let magnitude = |value: &Expr| Expr::call("abs", 2, vec![value.clone()], value.ty);
        Ok(match name {
            "count" if call.arguments.is_empty() && call.filter.is_none() => {
                self.reading(of(Count, value), "value", Type::I64)
            }
            "count" => self.reading(of(Count, value.presence()), "value", Type::I64),
            "sum" if value.class == Some(Class::Continuous) => {
                return Err(error!(&at, "the sum of a continuous column depends on its rate alone")
                    .fix("use mean(), or put class = \"event\" on the input to add up its samples"));
            }
            "sum" if ty.is_integer() => self.reading(of(Total, value.cast(Type::I64)), "value", Type::I64),
            "sum" => self.reading(of(Sum, double), "value", Type::F64),
            "avg" if is_step => self.reading(held(TimeAverage, double), "value", Type::F64),
            "avg" | "mean" if self.integrates(&value) => {
                self.reading(of(TimeAverage, double), "value", Type::F64)
            }
            "avg" | "mean" => self.reading(of(Sum, float.clone()), "mean", float.ty),
            "min" => self.reading(held(Min, value), "value", ty),
            "max" => self.reading(held(Max, value), "value", ty),
            "first" => self.reading(Measure { holds: spans, ..of(First, value) }, "value", ty),
            "last" => self.reading(Measure { holds: spans, ..of(Last, value) }, "value", ty),
            "peak" => {
                let value = if ty == Type::F32 { value } else { single.unwrap_or(double) };
                self.reading(held(Max, magnitude(&value)), "value", value.ty)
            }
            "rms" => self.rms(float, weighs),
            "crest" => {
                let peak = self.reading(weighed(Max, magnitude(&float)), "value", float.ty);
                Expr::call("div", 6, vec![peak, self.rms(float.clone(), weighs)], float.ty)
            }
            "kurtosis" => self.reading(weighed(Moments(4), double), "kurtosis", Type::F64),
            _ if weighs => self.reading(weighed(Moments(2), double), "held_stddev", Type::F64),
            _ => self.reading(of(Moments(2), double), "stddev", Type::F64),
        })
    }

    fn integrates(&self, value: &Expr) -> bool {
        self.turns.is_some() && value.class == Some(Class::Continuous)
    }

    fn rms(&mut self, value: Expr, holds: bool) -> Expr {
        let is_weighted = holds || self.integrates(&value);
        let ty = value.ty;
        let argument = Expr::binary(BinaryOp::Multiply, [value.clone(), value], ty);
        let (accumulator, method) =
            if is_weighted { (Accumulator::TimeAverage, "value") } else { (Accumulator::Sum, "mean") };
        let mean = self.reading(Measure { accumulator, argument, holds }, method, ty);
        Expr::call(if ty == Type::F32 { "sqrt_f32" } else { "sqrt" }, 10, vec![mean], ty)
    }
}
