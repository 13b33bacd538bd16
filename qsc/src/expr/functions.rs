//! The types of scalar functions.

use std::f64::consts::PI;
use std::fmt::Display;
use std::ops::RangeInclusive;

use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, Ident};

use super::bind::{Binder, Context};
use super::coerce::{Operand, Yields};
use super::spectral::{self, OF_BANDS, OF_BINS};
use super::{BinaryOp, Expr, Kind, instruments, measures, stateful, states, statistics};
use crate::diagnostic::{Diagnostic, Result, counted, error};
use crate::plan::{Signature, Type};

/// How a function treats its arguments.
#[derive(Clone, Copy)]
enum Form {
    /// Doubles in, a double out: the runtime's function and its cost in nanoseconds.
    Real(&'static str, u32),
    /// Any values of one type, taken in pairs.
    Fold(&'static str),
    /// The same as an operator.
    BinaryOp(&'static BinaryOperator),
    /// A double times a constant.
    Scale(f64),
    /// To a whole number. An f32 stays one, and an integer becomes a double.
    Whole(&'static str),
    /// A double in, a boolean out.
    Test(&'static str),
    Abs,
    Sign,
    Round,
    Trunc,
    Log,
    Xor,
    If,
    Pi,
    Random,
    Curve,
    /// Of a cycle itself.
    Cycle(&'static str, Type),
}

const MANY: usize = 1024;

/// Each function, how many arguments it takes, and its form.
const FUNCTIONS: [(&str, RangeInclusive<usize>, Form); 53] = [
    ("abs", 1..=1, Form::Abs),
    ("sign", 1..=1, Form::Sign),
    ("round", 1..=2, Form::Round),
    ("trunc", 1..=1, Form::Trunc),
    ("floor", 1..=1, Form::Whole("floor")),
    ("ceil", 1..=1, Form::Whole("ceil")),
    ("ceiling", 1..=1, Form::Whole("ceil")),
    ("sqrt", 1..=1, Form::Real("sqrt", 10)),
    ("cbrt", 1..=1, Form::Real("cbrt", 80)),
    ("exp", 1..=1, Form::Real("exp", 30)),
    ("ln", 1..=1, Form::Real("ln", 30)),
    ("log", 1..=2, Form::Log),
    ("log2", 1..=1, Form::Real("log2", 30)),
    ("log10", 1..=1, Form::Real("log10", 30)),
    ("pow", 2..=2, Form::BinaryOp(&BinaryOperator::BitwiseXor)),
    ("power", 2..=2, Form::BinaryOp(&BinaryOperator::BitwiseXor)),
    ("hypot", 2..=2, Form::Real("hypot", 30)),
    ("mod", 2..=2, Form::BinaryOp(&BinaryOperator::Modulo)),
    ("fmod", 2..=2, Form::Real("floored_rem", 20)),
    ("sin", 1..=1, Form::Real("sin", TRIGONOMETRY)),
    ("cos", 1..=1, Form::Real("cos", TRIGONOMETRY)),
    ("tan", 1..=1, Form::Real("tan", TRIGONOMETRY)),
    ("cot", 1..=1, Form::Real("cot", TRIGONOMETRY)),
    ("asin", 1..=1, Form::Real("asin", 40)),
    ("acos", 1..=1, Form::Real("acos", 40)),
    ("atan", 1..=1, Form::Real("atan", 40)),
    ("atan2", 2..=2, Form::Real("atan2", 70)),
    ("sinh", 1..=1, Form::Real("sinh", 60)),
    ("cosh", 1..=1, Form::Real("cosh", 60)),
    ("tanh", 1..=1, Form::Real("tanh", 60)),
    ("asinh", 1..=1, Form::Real("asinh", 70)),
    ("acosh", 1..=1, Form::Real("acosh", 70)),
    ("atanh", 1..=1, Form::Real("atanh", 70)),
    ("degrees", 1..=1, Form::Scale(180.0 / PI)),
    ("radians", 1..=1, Form::Scale(PI / 180.0)),
    ("pi", 0..=0, Form::Pi),
    ("isinf", 1..=1, Form::Test("is_infinite")),
    ("isfinite", 1..=1, Form::Test("is_finite")),
    ("least", 1..=MANY, Form::Fold("least")),
    ("greatest", 1..=MANY, Form::Fold("greatest")),
    ("coalesce", 1..=MANY, Form::Fold("coalesce")),
    ("ifnull", 2..=2, Form::Fold("coalesce")),
    ("nullif", 2..=2, Form::Fold("null_if")),
    ("if", 3..=3, Form::If),
    ("xor", 2..=2, Form::Xor),
    ("random", 0..=0, Form::Random),
    ("poly", 2..=2, Form::Curve),
    ("interp", 3..=3, Form::Curve),
    ("duration", 0..=0, Form::Cycle("duration", Type::F64)),
    ("started", 0..=0, Form::Cycle("started", Type::Bool)),
    ("complete", 0..=0, Form::Cycle("complete", Type::Bool)),
    ("gamma", 1..=1, Form::Real("tgamma", 200)),
    ("lgamma", 1..=1, Form::Real("lgamma", 120)),
];

/// Functions of other tools, for which the nearest name here would mean something else.
const ELSEWHERE: [(&str, &str); 15] = [
    ("isnan", "NaN is NULL here, so write x IS NULL"),
    ("lag shift previous", "did you mean `prev`?"),
    ("lead next", "no function gives the value of a later tuple; compare x with prev(x) instead"),
    ("always globally", "did you mean `throughout`, which looks ahead, or `historically`, which looks back?"),
    ("diff delta", "write x - prev(x)"),
    ("std stdev", "did you mean `stddev`?"),
    ("var variance", "did you mean `var_samp`?"),
    ("stddev_pop", "write stddev(x) * sqrt(1 - 1 / count(x))"),
    ("quantile quantile_disc percentile percentile_cont approx_quantile", "write quantile_cont(x, 0.95)"),
    ("clip", "did you mean `clamp`?"),
    ("sqr square", "write x * x"),
    ("exp2", "write 2 ^ x"),
    ("expm1", "write exp(x) - 1"),
    ("log1p", "write ln(1 + x)"),
    ("sinc", "write if(x = 0, 1, sin(pi() * x) / (pi() * x))"),
];

/// An angle above a few million, as that of a tone after an hour, takes a slow reduction.
const TRIGONOMETRY: u32 = 200;

/// Those that no function of the user's may have. One with any other name of [`names`] goes before the built-in one, so
/// that a new function breaks no plan.
fn reserved() -> impl Iterator<Item = &'static str> {
    let plain = FUNCTIONS.iter().map(|(name, ..)| *name).chain(stateful::FUNCTIONS.map(|(name, _)| name));
    plain.chain(measures::AGGREGATES).chain(OF_BINS).chain(OF_BANDS)
}

fn names() -> impl Iterator<Item = &'static str> {
    reserved()
        .chain(spectral::yielding())
        .chain(stateful::yielding().chain(statistics::AGGREGATES).map(|(name, _)| name))
        .chain(instruments::CONVERSIONS.map(|(name, _)| name))
        .chain(states::FUNCTIONS)
}

pub fn is_function(name: &str) -> bool {
    reserved().any(|known| known == name)
}

/// A call, as far as its syntax goes.
pub struct Call<'e> {
    pub whole: &'e ast::Expr,
    pub ident: &'e Ident,
    pub name: String,
    /// Empty for `(*)`.
    pub arguments: Vec<&'e ast::Expr>,
    /// Those that are written as `name := value`.
    pub named: Vec<(&'e Ident, &'e ast::Expr)>,
    pub filter: Option<&'e ast::Expr>,
}

impl Binder<'_> {
    fn call<'e>(&self, whole: &'e ast::Expr, function: &'e ast::Function) -> Option<Call<'e>> {
        let ([name], FunctionArguments::List(list)) = (&function.name.0[..], &function.args) else {
            return None;
        };
        let is_plain = list.duplicate_treatment.is_none()
            && list.clauses.is_empty()
            && function.over.is_none()
            && function.within_group.is_empty()
            && function.null_treatment.is_none()
            && function.parameters == FunctionArguments::None;
        let argument = |argument: &'e FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
            _ => None,
        };
        let by_name = |argument: &'e FunctionArg| match argument {
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => Some((name, expr)),
            _ => None,
        };
        let named: Vec<_> = list.args.iter().rev().map_while(by_name).collect();
        let arguments = match &list.args[..list.args.len() - named.len()] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => Vec::new(),
            all => all.iter().map(argument).collect::<Option<_>>()?,
        };
        let ident = name.as_ident().filter(|_| is_plain)?;
        let (name, filter) = (ident.value.to_lowercase(), function.filter.as_deref());
        Some(Call { whole, ident, name, arguments, named: named.into_iter().rev().collect(), filter })
    }

    pub(super) fn check_count(&self, call: &Call, wanted: RangeInclusive<usize>) -> Result<()> {
        if wanted.contains(&call.arguments.len()) {
            return Ok(());
        }
        let (least, most) = wanted.into_inner();
        let count = if least == most { least.to_string() } else { format!("{least} to {most}") };
        let example = ["x", "y", "z"].into_iter().cycle().take(least).collect::<Vec<_>>().join(", ");
        Err(self.miscounted(call, count, &example))
    }

    pub(super) fn miscounted(&self, call: &Call, wanted: impl Display, example: &str) -> Diagnostic {
        let (name, wanted, given) = (&call.name, counted(wanted, "argument"), call.arguments.len());
        error!(&self.place_of(call.ident), "`{name}` takes {wanted}, not {given}")
            .fix(format!("write {name}({example})"))
    }

    pub(super) fn function(&mut self, whole: &ast::Expr, function: &ast::Function) -> Result<Operand> {
        let call =
            self.call(whole, function).ok_or_else(|| self.unsupported(whole, &format!("`{whole}`")))?;
        let (name, at) = (call.name.as_str(), self.place_of(call.ident));
        let file = self.globals.functions.iter();
        let users = file.flat_map(|file| file.signatures.iter().map(|defined| (defined, file.hash)));
        let user = users.clone().find(|(defined, _)| defined.name.to_lowercase() == name);
        if let Some((ident, part)) =
            call.named.first().filter(|_| !matches!(name, "pid" | "tacho") || user.is_some())
        {
            return Err(self
                .error(part, format!("`{name}` takes no argument by name"))
                .fix(format!("remove `{ident} :=`")));
        }
        if measures::AGGREGATES.contains(&name) {
            return self.aggregate(&call).map(Into::into);
        }
        if let Some(example) = statistics::example(name).filter(|_| user.is_none()) {
            return self.statistic(&call, example).map(Into::into);
        }
        if call.filter.is_some() {
            return Err(error!(&at, "only an aggregate takes a FILTER").fix("use CASE instead"));
        }
        if let Some((_, example)) = stateful::FUNCTIONS.iter().find(|(known, _)| *known == name) {
            return self.remembering(&call, example).map(Into::into);
        }
        if let Some(name) = OF_BINS.into_iter().chain(OF_BANDS).find(|known| *known == name) {
            return self.spectral(&call, name).map(Into::into);
        }
        if let Some((signature, hash)) = user {
            return self.user(&call, signature, hash).map(Into::into);
        }
        if let Some((_, example)) = stateful::yielding().find(|(known, _)| *known == name) {
            return self.remembering(&call, example).map(Into::into);
        }
        if let Some(name) = spectral::yielding().find(|known| *known == name) {
            return self.spectral(&call, name).map(Into::into);
        }
        if let Some((_, example)) = instruments::CONVERSIONS.iter().find(|(known, _)| *known == name) {
            return self.conversion(&call, example);
        }
        if states::FUNCTIONS.contains(&name) {
            return self.of_machine(&call).map(Into::into);
        }
        let Some((_, count, form)) = FUNCTIONS.iter().find(|(known, ..)| *known == name) else {
            let known =
                users.map(|(defined, _)| defined.name.as_str()).chain(names().map(|name| -> &str { name }));
            let unknown = error!(&at, "there is no function `{name}`");
            let elsewhere = ELSEWHERE.iter().find(|(names, _)| names.split(' ').any(|other| other == name));
            return Err(match elsewhere {
                Some((_, fix)) => unknown.fix(*fix),
                None => unknown.suggest(name, "the functions", known),
            });
        };
        self.check_count(&call, count.clone())?;
        self.apply(&call, *form)
    }

    /// An argument may widen, but no float silently becomes an integer.
    fn user(&mut self, call: &Call, signature: &Signature, hash: u64) -> Result<Expr> {
        self.check_count(call, signature.arguments.len()..=signature.arguments.len())?;
        let mut arguments = Vec::new();
        for (&part, wanted) in
            call.arguments.iter().zip(signature.arguments.iter().map(|argument| argument.ty))
        {
            let given = self.bind(part)?;
            let fits = match (given.yields, given.clone().without_room().expr.ty) {
                (Yields::Null, _) => true,
                (Yields::Integer(value), _) => wanted.holds(value),
                (Yields::Decimal(_), _) => wanted.is_float(),
                (Yields::Never, ty) => ty == wanted || wanted.is_number() && ty <= wanted,
            };
            if !fits {
                let message =
                    format!("`{}` takes {wanted} here, but this is {}", signature.name, given.expr.ty);
                let fix = format!("change the function, or write CAST({part} AS {wanted})");
                return Err(self.error(part, message).fix(fix));
            }
            arguments.push(given.to(wanted));
        }
        Ok(Expr::new(Kind::User(signature.name.clone(), hash, arguments), signature.result.ty))
    }

    pub(super) fn doubles(&mut self, call: &Call) -> Result<Vec<Expr>> {
        call.arguments.iter().map(|part| Ok(self.number(part, &call.name)?.to(Type::F64))).collect()
    }

    fn apply(&mut self, call: &Call, form: Form) -> Result<Operand> {
        let (whole, name, arguments) = (call.whole, call.name.as_str(), &call.arguments[..]);
        let expr = match form {
            Form::Real(name, nanos) => Expr::call(name, nanos, self.doubles(call)?, Type::F64),
            Form::Test(name) => Expr::call(name, 2, self.doubles(call)?, Type::Bool),
            Form::Log if arguments.len() == 1 => Expr::call("log10", 30, self.doubles(call)?, Type::F64),
            Form::Log => Expr::call("log", 70, self.doubles(call)?, Type::F64),
            Form::Scale(factor) => {
                let sides = [self.doubles(call)?.remove(0), Expr::double(factor)];
                Expr::binary(BinaryOp::Multiply, sides, Type::F64)
            }
            Form::Pi => Expr::double(PI),
            Form::Curve => self.curve(call)?,
            Form::Cycle(method, ty) => self.of_cycle(call, method, ty)?,
            Form::Fold(name) => {
                let (parts, yields) = self.alike(whole, arguments.iter().copied())?;

                return Ok(Operand { expr: folded(name, parts), yields });
            }
            Form::BinaryOp(operator) => {
                let sides = [self.number(arguments[0], name)?, self.number(arguments[1], name)?];
                return self.combine(whole, operator, sides);
            }
            Form::Xor => {
                let sides = vec![self.integer(arguments[0], name)?, self.integer(arguments[1], name)?];
                return self.calling(whole, "bit_xor", 2, sides);
            }
            Form::If => {
                let condition = self.truth(arguments[0])?;
                let results = vec![self.bind(arguments[1])?, self.bind(arguments[2])?];
                return self.choose(whole, vec![condition], results);
            }
            Form::Abs => {
                let value = self.number(arguments[0], name)?;
                return self.calling(whole, "abs", 2, vec![value]);
            }
            Form::Sign => Expr::call("sign", 4, vec![self.number(arguments[0], name)?.expr], Type::I16),
            Form::Whole(function) => through_double(function, 8, self.number(arguments[0], name)?.expr, None),
            Form::Trunc => match self.number(arguments[0], name)?.expr {
                value if value.ty.is_integer() => value,
                value => through_double("trunc", 8, value, None),
            },
            Form::Round => {
                let value = self.number(arguments[0], name)?.without_room().expr;
                let digits =
                    arguments.get(1).map_or(Ok(Operand::integer(0)), |part| self.integer(part, name))?;
                let (ty, digits) = (value.ty, digits.to(Type::I64));
                if ty.is_integer() {
                    Expr::call("round_integer", 80, vec![value, digits], ty)
                } else {
                    through_double("round", if arguments.len() == 1 { 12 } else { 150 }, value, Some(digits))
                }
            }
            Form::Random => {
                let of_signal = if let Context::Signal { key, .. } = self.context { Some(key) } else { None };
                let Some(key) = of_signal.or(self.plant) else {
                    return Err(error!(
                        &self.place_of(call.ident),
                        "only a `signal` or a plant may call random()"
                    )
                    .fix("to keep tuples at random, use the operator `sample`"));
                };
                self.randoms += 1;
                let key = crate::hash::of([&key.to_le_bytes()[..], &self.randoms.to_le_bytes()]);
                if of_signal.is_some() {
                    return Ok(Expr::leaf(Kind::Random(key), Type::F64).into());
                }
                let arguments = vec![
                    Expr::leaf(Kind::Int((key >> 1) as i64), Type::I64),
                    Expr::leaf(Kind::Time, Type::F64),
                ];
                Expr::call("noise", 6, arguments, Type::F64)
            }
        };
        Ok(expr.into())
    }
}

/// Pairs within pairs, so that a whole channel set nests only a little.
fn folded(name: &'static str, mut parts: Vec<Expr>) -> Expr {
    let (ty, later) = (parts[0].ty, parts.split_off(parts.len().div_ceil(2)));
    if later.is_empty() {
        parts.remove(0)
    } else {
        Expr::call(name, 3, vec![folded(name, parts), folded(name, later)], ty)
    }
}

/// Computes in f64, and gives an f32 back for one.
fn through_double(name: &'static str, nanos: u32, value: Expr, further: Option<Expr>) -> Expr {
    let ty = if value.ty == Type::F32 { Type::F32 } else { Type::F64 };
    Expr::call(name, nanos, [value.cast(Type::F64)].into_iter().chain(further).collect(), Type::F64).cast(ty)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_reference_has_every_function() {
        let reference = include_str!("../../../docs/reference/expressions.md");
        let is_listed =
            |name: &&str| ["`", "("].iter().any(|end| reference.contains(&format!("`{name}{end}")));
        assert_eq!(super::names().filter(|name| !is_listed(name)).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn the_instructions_of_every_function_are_counted_in_an_emulator() {
        let plans = [
            include_str!("../../../xtask/system/instructions/functions.toml"),
            include_str!("../../../xtask/system/instructions/operators.toml"),
            include_str!("../../../xtask/system/instructions/slow.toml"),
        ];
        let spectral = Vec::from_iter(
            super::OF_BINS.into_iter().chain(super::OF_BANDS).chain(super::spectral::yielding()),
        );
        let synonyms = ["ceiling", "power", "stddev_samp"];
        let calls = |plan: &str, name: &str| {
            let is_whole =
                |at: usize| !plan[..at].ends_with(|letter: char| letter.is_alphabetic() || letter == '_');
            plan.match_indices(&format!("{name}(")).any(|(at, _)| is_whole(at))
        };
        let needed = super::names().filter(|name| !spectral.contains(name) && !synonyms.contains(name));
        assert_eq!(
            Vec::from_iter(needed.filter(|name| !plans.iter().any(|plan| calls(plan, name)))),
            [""; 0]
        );
    }
}
