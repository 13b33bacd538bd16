//! Where an f32 would lose what an f64 keeps.

use crate::analysis::Analysis;
use crate::expr::{BinaryOp, Expr, Instrument, Kind, Stateful, constant};
use crate::ir::{Node, Origin, SourceColumn};
use crate::plan::{Param, Scaling, Setting, Type};

const FULL_SCALE: f64 = 32768.0;
/// An i16 leaves eight bits of an f32 free. A constant of so many times its range takes five.
const LARGEST_OFFSET: f64 = 32.0;
/// The range that is assumed of a float of which nothing is known.
const USUAL_RANGE: f64 = 32.0;
/// The square of this is still an f32.
const LARGEST_VALUE: f64 = 1e18;

/// Words in the names of columns that count up for long, or whose last digits matter.
const LONG_NUMBERS: &str = "time timestamp stamp t ts epoch seconds clock total sum count counter energy odometer distance \
                            position lat latitude lon lng longitude id serial";

/// Whether the `offset` of an i16 leaves an f32 the digits for each count.
pub fn keeps_its_counts(Scaling { scale, offset }: Scaling) -> bool {
    offset.abs() <= LARGEST_OFFSET * FULL_SCALE * scale.abs()
}

/// Whether the value of a signal grows with its time.
fn grows(signal: &Expr) -> bool {
    match &signal.kind {
        Kind::Time => true,
        Kind::Call(function, _) if ["sin", "cos", "rem", "floored_rem"].contains(&function.name) => false,
        _ => signal.ty.is_number() && signal.parts().into_iter().any(grows),
    }
}

/// Whether nothing speaks against the column at `index` of a source being a sensor's reading.
pub fn may_be_a_reading(node: &Node, index: usize, column: &SourceColumn) -> bool {
    let name = column.name.value.to_lowercase();
    let is_long = |word: &str| LONG_NUMBERS.split(' ').any(|long| long == word);
    let is_time = column.unit.as_deref().is_some_and(|unit| ["s", "ms", "us", "µs", "ns"].contains(&unit));
    let is_ramp = matches!(column.origin, Origin::Signal(..)) && grows(node.op.exprs()[index]);
    !is_time && !is_ramp && !name.split(|c: char| !c.is_alphabetic()).any(is_long)
}

struct Ranges<'a> {
    params: &'a [Param],
    /// That of a float column.
    usual: f64,
}

impl Ranges<'_> {
    /// About how large `expr` gets.
    fn of(&self, expr: &Expr) -> f64 {
        let parts: Vec<f64> = expr.parts().into_iter().map(|part| self.of(part)).collect();
        match (&expr.kind, &parts[..]) {
            (Kind::Float(_) | Kind::Int(_), _) => constant(expr).map_or(0.0, f64::abs),
            (&Kind::Param(index, ..), _) => match self.params[index].value {
                Setting::Float(value) => value.abs(),
                Setting::Int(value) => value.unsigned_abs() as f64,
                _ => self.usual,
            },
            (Kind::Binary(BinaryOp::Multiply, _), [a, b]) => a * b,
            (Kind::Call(function, _), [a, b]) if function.name == "div" && *b > 0.0 => a / b,
            (_, []) if expr.ty == Type::I16 => FULL_SCALE,
            _ => parts.into_iter().reduce(f64::max).unwrap_or(self.usual),
        }
    }

    /// Whether the outermost operation of `expr` suffers from an f32.
    fn suffers(&self, expr: &Expr) -> bool {
        match &expr.kind {
            // These add up, or amplify, the last digits of their argument.
            Kind::Stateful(stateful, arguments) => {
                let is_sensitive = matches!(
                    **stateful,
                    Stateful::Integral | Stateful::Derivative | Stateful::Instrument(Instrument::Unwrap)
                );
                is_sensitive && arguments[0].walk().any(|part| part.ty == Type::F32)
            }
            _ if expr.ty != Type::F32 || expr.is_setting() => false,
            Kind::Cast(inner) => inner.ty.is_integer() && !inner.is_exact_in_f32(),
            Kind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) => {
                [[0, 1], [1, 0]].into_iter().any(|[a, b]| {
                    sides[a].is_setting() && self.of(&sides[a]) > LARGEST_OFFSET * self.of(&sides[b])
                })
            }
            Kind::Binary(..) => self.of(expr) > LARGEST_VALUE,
            _ => false,
        }
    }
}

/// How many operations of the plan suffer from an f32. A change must add none.
pub fn count(analysis: &Analysis) -> usize {
    let columns = analysis.plan.sources.iter().flat_map(|source| &source.columns);
    let scaled = columns.filter(|column| column.ty == Type::I16 && column.scaling != Scaling::NONE);
    let range = |Scaling { scale, offset }| FULL_SCALE * scale.abs() + offset.abs();
    let usual = scaled.map(|column| range(column.scaling)).fold(USUAL_RANGE, f64::min);
    let ranges = Ranges { params: &analysis.plan.globals.params, usual };
    let streams = analysis.query.used().filter(|(_, node)| node.as_source().is_none());
    let parts = streams.flat_map(|(_, node)| node.op.exprs()).flat_map(Expr::walk);
    parts.filter(|part| ranges.suffers(part)).count()
}
