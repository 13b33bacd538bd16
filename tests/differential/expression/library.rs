//! The functions in f64, whose last bits depend on the mathematical library.

use std::f64::consts::PI;

use super::{Binding, Expression, Generator};
use crate::table::{Type, Value};

type Function = fn(f64, f64) -> f64;

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn nonzero(x: f64) -> f64 {
    if x == 0.0 { f64::NAN } else { x }
}

/// Each call, with `X` and `Y` for its arguments, and what it gives. NaN is NULL.
const FUNCTIONS: [(&str, Function); 28] = [
    ("sign(X)", |x, _| if x == 0.0 { 0.0 } else { x.signum() }),
    ("sqrt(X)", |x, _| x.sqrt()),
    ("cbrt(X)", |x, _| x.cbrt()),
    ("exp(X)", |x, _| x.exp()),
    ("ln(X)", |x, _| positive(x).ln()),
    ("log2(X)", |x, _| positive(x).log2()),
    ("log10(X)", |x, _| positive(x).log10()),
    ("log(X)", |x, _| positive(x).log10()),
    ("log(X, Y)", |x, y| positive(y).ln() / nonzero(positive(x).ln())),
    ("pow(X, Y)", f64::powf),
    ("X ^ Y", f64::powf),
    ("2 * X ** Y", |x, y| 2.0 * x.powf(y)),
    ("hypot(X, Y)", f64::hypot),
    ("sin(X)", |x, _| x.sin()),
    ("cos(X)", |x, _| x.cos()),
    ("tan(X)", |x, _| x.tan()),
    ("cot(X)", |x, _| 1.0 / nonzero(x).tan()),
    ("asin(X)", |x, _| x.asin()),
    ("acos(X)", |x, _| x.acos()),
    ("atan(X)", |x, _| x.atan()),
    ("atan2(X, Y)", f64::atan2),
    ("sinh(X)", |x, _| x.sinh()),
    ("cosh(X)", |x, _| x.cosh()),
    ("tanh(X)", |x, _| x.tanh()),
    ("degrees(X)", |x, _| x * (180.0 / PI)),
    ("radians(X) + pi()", |x, _| x * (PI / 180.0) + PI),
    ("X::DOUBLE * (0.1 + 0.2 - 0.3 + 1)", |x, _| x),
    ("X::DOUBLE + 7 / 2 - 7 // 2 * 2 ^ 3 ^ 2", |x, _| x + 3.5 - 192.0),
];

impl Generator<'_> {
    /// A call of each function, on random columns.
    pub fn library_calls(&mut self) -> Vec<Expression> {
        let call = |(form, function): (&str, Function)| {
            let [x, y] = [(); 2].map(|()| {
                let kind = Type::ALL[self.rng.usize(..5)];
                self.expression(kind, 0)
            });
            let (sql, is_binary) = (form.replace('X', &x.sql).replace('Y', &y.sql), form.contains('Y'));
            Expression::new(sql, Type::F64, Binding::Or, move |row| {
                match (x.of(row).number(), if is_binary { y.of(row).number() } else { Some(0.0) }) {
                    (Some(x), Some(y)) => Type::F64.float(function(x, y)),
                    _ => Value::Null,
                }
            })
        };
        FUNCTIONS.map(call).into()
    }
}
