//! Quantiles, the further moments and the aggregates of pairs; and the moving median.

use super::bind::Binder;
use super::functions::Call;
use super::{Accumulator, Expr, Kind, Measure, Stateful, measures};
use crate::diagnostic::{Result, error};
use crate::plan::{Class, Globals, Type};

/// Each, and how it is written. They give way to a function of the user's.
pub const AGGREGATES: [(&str, &str); 8] = [
    ("median", "x"),
    ("quantile_cont", "x, 0.95"),
    ("arg_min", "time, x"),
    ("arg_max", "time, x"),
    ("var_samp", "x"),
    ("skewness", "x"),
    ("corr", "y, x"),
    ("regr_slope", "y, x"),
];

pub const MOVING_MEDIAN: (&str, &str) = ("moving_median", "x, 9");
const LONGEST_MEDIAN: i128 = 100_000;

pub fn example(aggregate: &str) -> Option<&'static str> {
    AGGREGATES.into_iter().find(|(name, _)| *name == aggregate).map(|(_, example)| example)
}

/// Whether a name in lower case is that of any aggregate in this plan.
pub fn is_aggregate(name: &str, globals: &Globals) -> bool {
    let mut users = globals.functions.iter().flat_map(|file| &file.signatures);
    measures::AGGREGATES.contains(&name)
        || example(name).is_some() && !users.any(|defined| defined.name.to_lowercase() == name)
}

/// Those of the two tournaments of a moving median.
pub fn median_nodes(length: u32) -> u64 {
    4 * u64::from(length.div_ceil(2).next_power_of_two())
}

/// Two arguments as one. Only their own types count.
fn pair(values: Vec<Expr>) -> Expr {
    Expr::call("pair", 0, values, Type::F64)
}

/// Whether the value changes with `time`. A condition on that, as in a FILTER, only picks tuples.
fn follows_time(value: &Expr) -> bool {
    match &value.kind {
        Kind::Case(branches, rest) => {
            branches.iter().map(|[_, result]| result).chain([&**rest]).any(follows_time)
        }
        Kind::Stateful(..) => false,
        kind => *kind == Kind::Time || value.parts().into_iter().any(follows_time),
    }
}

impl Binder<'_> {
    pub(super) fn statistic(&mut self, call: &Call, example: &str) -> Result<Expr> {
        let (name, count) = (call.name.as_str(), example.split(',').count());
        self.check_window(call)?;
        if call.arguments.len() != count {
            return Err(self.miscounted(call, count, example));
        }
        let value = self.argument(call, 0)?;
        let ty = value.ty;
        match name {
            "median" => self.quantile(call, value, 0.5),
            "quantile_cont" => {
                let share = self.share(call)?;
                self.quantile(call, value, share)
            }
            "arg_min" | "arg_max" => {
                let argument = pair(vec![value, self.argument(call, 1)?]);
                let accumulator = Accumulator::Extreme { is_max: name == "arg_max" };
                let holds = argument.class == Some(Class::Step);
                Ok(self.reading(Measure { accumulator, argument, holds }, "value", ty))
            }
            "corr" | "regr_slope" => {
                let both = pair(vec![value.cast(Type::F64), self.argument(call, 1)?.cast(Type::F64)]);
                let measure = self.weighed(Accumulator::Comoments, both);
                if measure.holds && measure.argument.parts().into_iter().any(follows_time) {
                    let at = self.place_of(call.ident);
                    return Err(error!(
                        &at,
                        "a step holds between its tuples, but `time` is only that of a tuple"
                    )
                    .fix(
                        "`resample` the step first, or put class = \"event\" on the input to fit its tuples",
                    ));
                }
                Ok(self.reading(measure, if name == "corr" { "corr" } else { "slope" }, Type::F64))
            }
            _ => {
                let (order, methods) = match name {
                    "var_samp" => (2, ["variance", "held_variance"]),
                    _ => (4, ["skewness", "held_skewness"]),
                };
                let measure = self.weighed(Accumulator::Moments(order), value.cast(Type::F64));
                let method = methods[usize::from(measure.holds)];
                Ok(self.reading(measure, method, Type::F64))
            }
        }
    }

    fn weighed(&self, accumulator: Accumulator, argument: Expr) -> Measure {
        Measure { accumulator, holds: self.weighs_steps && argument.class == Some(Class::Step), argument }
    }

    fn share(&mut self, call: &Call) -> Result<f64> {
        let part = call.arguments[1];
        let given = self.bind(part)?;
        let share = match given.expr.kind {
            Kind::Float(share) => Some(share),
            _ => given.exact().map(crate::units::to_f64),
        };
        share.filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| {
            self.error(part, "a quantile is a constant from 0 to 1").fix("write 0.95 for the 95th percentile")
        })
    }

    /// An f32 stays one, as in DuckDB.
    fn quantile(&mut self, call: &Call, value: Expr, share: f64) -> Result<Expr> {
        if !self.may_keep_values {
            let (name, at) = (&call.name, self.place_of(call.ident));
            return Err(error!(
                &at,
                "`{name}` keeps every value, so it needs a window of a length, or a cycle"
            )
            .fix(
                "give the stream such a `window`; in SQL, add TUMBLE(time, INTERVAL '1' SECOND) to GROUP BY",
            ));
        }
        let ty = if value.ty == Type::F32 { Type::F32 } else { Type::F64 };
        let measure = self.weighed(Accumulator::Quantile(share.to_bits()), value.cast(Type::F64));
        Ok(self.reading(measure, "value", Type::F64).cast(ty))
    }

    pub(super) fn moving_median(&mut self, call: &Call) -> Result<Expr> {
        let value = self.number(call.arguments[0], &call.name)?.to(Type::F64);
        let length = self.bind(call.arguments[1])?.exact().filter(|length| length.is_integer());
        let Some(length @ 2..=LONGEST_MEDIAN) = length.map(|length| length.to_integer()) else {
            let message = format!("a moving median is of a constant 2 to {LONGEST_MEDIAN} values");
            return Err(self
                .error(call.arguments[1], message)
                .fix("write a whole number, such as 9; for a time, use median(x) in an `aggregate`"));
        };
        Ok(Stateful::MovingMedian(length as u32).of(vec![value], Type::F64))
    }
}
