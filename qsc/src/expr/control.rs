//! `pid` and `lti`.

use sqlparser::ast;

use super::bind::Binder;
use super::functions::Call;
use super::{BinaryOp, Expr, Kind, Spacing, Stateful};
use crate::diagnostic::{Result, error};
use crate::plan::{Class, Type};
use crate::units::Span;

/// Each function, and how it is written.
pub const FUNCTIONS: [(&str, &str); 2] = [("pid", "100, x, kp := 2, ki := 0.5"), ("lti", "x, [1], [0.5, 1]")];

/// The named arguments of `pid`. All but the last are in the order of the runtime's.
const SETTINGS: [&str; 8] = ["kp", "ki", "kd", "tf", "low", "high", "manual", "enable"];
/// The derivative's gain at high frequencies is at most this many times `kp`, unless `tf` says otherwise.
const DERIVATIVE_GAIN: f64 = 10.0;
const HIGHEST_ORDER: usize = 8;
/// In radians per second. The runtime's series is for a nanosecond.
const FASTEST: f64 = 8_388_608.0;

/// A transfer function as `qsc_core::stateful::System` takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    pub speed: f64,
    /// The lowest power first.
    pub numerator: Vec<f64>,
    pub denominator: Vec<f64>,
    pub direct: f64,
    pub period: Span,
    /// Whether its tuples are always that far apart.
    pub is_even: bool,
    /// Whether a gap only stands for the tuples of other keys.
    pub bridges: bool,
}

/// The value of arithmetic on constants.
pub fn constant(expr: &Expr) -> Option<f64> {
    let parts = expr.parts().into_iter().map(constant).collect::<Option<Vec<f64>>>()?;
    Some(match (&expr.kind, &parts[..]) {
        (&Kind::Float(value), _) => value,
        (&Kind::Int(value), _) => value as f64,
        (Kind::Cast(inner), &[value]) if expr.ty == Type::F64 || inner.ty.is_integer() => value,
        (Kind::Negate(_), [value]) => -value,
        (Kind::Binary(BinaryOp::Add, _), [a, b]) => a + b,
        (Kind::Binary(BinaryOp::Subtract, _), [a, b]) => a - b,
        (Kind::Binary(BinaryOp::Multiply, _), [a, b]) => a * b,
        (Kind::Call(function, _), [a, b]) if function.name == "div" && expr.ty.is_float() => a / b,
        (Kind::Call(function, _), &[a, b]) if function.name == "pow" => libm::pow(a, b),
        (Kind::Call(function, _), &[value]) if function.name == "sqrt" => libm::sqrt(value),
        _ => return None,
    })
}

impl Binder<'_> {
    pub(super) fn pid(&mut self, call: &Call, example: &str) -> Result<Expr> {
        if call.arguments.len() != 2 {
            return Err(self.miscounted(call, 2, example).note("the gains and the limits go by name"));
        }
        let mut given: [Option<(Expr, &ast::Expr)>; SETTINGS.len()] = Default::default();
        for &(ident, part) in &call.named {
            let (name, at) = (ident.value.to_lowercase(), self.place(part));
            let Some(index) = SETTINGS.iter().position(|&known| known == name) else {
                return Err(error!(&at, "`pid` has no argument `{name}`").suggest(
                    &name,
                    "its names",
                    SETTINGS,
                ));
            };
            let value =
                if name == "enable" { self.truth(part)? } else { self.number(part, "pid")?.to(Type::F64) };
            if given[index].replace((value, part)).is_some() {
                return Err(error!(&at, "`{name}` is given twice").fix("remove one"));
            }
        }
        let fixed =
            |index: usize| given[index].as_ref().and_then(|(value, part)| Some((constant(value)?, *part)));
        if given[..3].iter().all(Option::is_none) {
            return Err(error!(&self.place_of(call.ident), "this `pid` has no gain")
                .fix(format!("write pid({example})")));
        } else if let Some((_, part)) = fixed(3).filter(|&(seconds, _)| seconds < 0.0) {
            return Err(self
                .error(part, "`tf` is a time constant, and cannot be negative")
                .fix("remove the sign"));
        } else if let Some((_, (_, part))) = fixed(4).zip(fixed(5)).filter(|((low, _), (high, _))| low > high)
        {
            return Err(self.error(part, "`high` lies below `low`").fix("swap them"));
        }
        let [kp, ki, kd, tf, low, high, manual, enable] = given.map(|given| given.map(|(value, _)| value));
        let filter = tf.or_else(|| {
            let most =
                Expr::binary(BinaryOp::Multiply, [Expr::double(DERIVATIVE_GAIN), kp.clone()?], Type::F64);
            let seconds = Expr::call(
                "abs",
                2,
                vec![Expr::call("div", 10, vec![kd.clone()?, most], Type::F64)],
                Type::F64,
            );
            Some(Expr::call("coalesce", 3, vec![seconds, Expr::double(0.0)], Type::F64))
        });
        let settings = [kp, ki, kd, filter, low, high, manual].into_iter().zip([
            0.0,
            0.0,
            0.0,
            0.0,
            f64::MIN,
            f64::MAX,
            0.0,
        ]);
        let settings = settings.map(|(given, default)| given.unwrap_or(Expr::double(default))).collect();
        let mut arguments = self.doubles(call)?;
        let holds = arguments.iter().filter_map(|argument| argument.class).max() == Some(Class::Step);
        arguments.extend([Expr::new(Kind::List(settings), Type::F64), enable.unwrap_or(Expr::boolean(true))]);
        Ok(Stateful::Pid { holds }.of(arguments, Type::F64))
    }

    /// The lowest power first, without the zeros of the highest.
    fn polynomial(&mut self, part: &ast::Expr) -> Result<Vec<f64>> {
        let items = self.numbers(part, "lti")?;
        let values = items.iter().rev().map(|item| constant(item).filter(|value| value.is_finite()));
        let mut values = values.collect::<Option<Vec<f64>>>().ok_or_else(|| {
            self.error(
                part,
                "the coefficients of `lti` have to be constants, since its solution is compiled in",
            )
            .fix("write numbers; a gain can stand outside, as in gain * lti(x, [1], [0.5, 1])")
        })?;
        while values.pop_if(|value| *value == 0.0).is_some() {}
        Ok(values)
    }

    pub(super) fn lti(&mut self, call: &Call, example: &str) -> Result<Expr> {
        let &[value, above, below] = &call.arguments[..] else {
            return Err(self.miscounted(call, 3, example));
        };
        let value = self.number(value, "lti")?.to(Type::F64);
        let (mut numerator, mut denominator) = (self.polynomial(above)?, self.polynomial(below)?);
        let leading = denominator.pop();
        let (order, at) = (denominator.len(), self.place(below));
        let leading = leading
            .ok_or_else(|| error!(&at, "this denominator is zero").fix(format!("write lti({example})")))?;
        if numerator.len() > order + 1 {
            return Err(self
                .error(
                    above,
                    "this numerator has a higher power of s than the denominator, so it would differentiate",
                )
                .fix("give the denominator a fast pole, as [1, 0], [0.001, 1] does for a derivative"));
        } else if order > HIGHEST_ORDER {
            return Err(error!(&at, "this has the order {order}, and the limit is {HIGHEST_ORDER}")
                .fix("split it into factors, and give one lti to the next"));
        }
        numerator.resize(order + 1, 0.0);
        let direct = numerator[order] / leading;
        // No pole is more than twice as fast as this. A power of two scales exactly.
        let root =
            |(power, value): (usize, &f64)| libm::log2((value / leading).abs()) / (order - power) as f64;
        let exponent =
            denominator.iter().enumerate().map(root).filter(|exponent| *exponent > -100.0).reduce(f64::max);
        let speed = libm::exp2(exponent.unwrap_or(0.0).ceil());
        let scaled = |power: usize, value: f64| value / leading / libm::pow(speed, (order - power) as f64);
        let system = System {
            speed,
            numerator: (0..order)
                .map(|power| scaled(power, numerator[power] - direct * denominator[power]))
                .collect(),
            denominator: (0..order).map(|power| scaled(power, denominator[power])).collect(),
            direct,
            period: self.input.rate.least_period(),
            is_even: self.input.is_regular && self.spacing == Spacing::Even,
            bridges: self.spacing == Spacing::Interleaved,
        };
        if speed > FASTEST || system.numerator.iter().chain([&direct]).any(|value| !value.is_finite()) {
            return Err(error!(&at, "this has a pole above 1 MHz, or a gain beyond the range of an f64")
                .fix("check that the highest power comes first, and that time is in seconds"));
        }
        Ok(Stateful::Lti(system).of(vec![value], Type::F64))
    }
}
