//! What operators and functions give. Operands have been converted to the type in which they meet.

use crate::table::{Type, Value};

pub fn cast(value: Value, kind: Type) -> Value {
    match (value, kind) {
        (value @ (Value::Null | Value::Text(_)), _) => value,
        (value, Type::Bool) => Value::Bool(value.number() != Some(0.0)),
        (Value::Bool(truth), _) => cast(Value::Integer(truth.into()), kind),
        (Value::Integer(number), Type::F32) => Value::Float((number as f32).into()),
        (Value::Integer(number), Type::F64) => Value::Float(number as f64),
        (Value::Integer(number), _) => kind.integer(number.into()),
        (Value::Float(number), Type::F32) if number.is_finite() && (number as f32).is_infinite() => {
            Value::Null
        }
        (Value::Float(number), Type::F32 | Type::F64) => kind.float(number),
        (Value::Float(number), _) => kind.integer(number.round_ties_even() as i128),
    }
}

/// As an operand is converted: integers are computed in 64 bits, whatever their type.
pub fn met(value: Value, kind: Type) -> Value {
    cast(value, if kind.is_integer() { Type::I64 } else { kind })
}

pub fn arithmetic(operator: &str, kind: Type, left: Value, right: Value) -> Value {
    match (left, right) {
        (_, right) if matches!(operator, "/" | "//" | "%") && right.number() == Some(0.0) => Value::Null,
        (Value::Integer(left), Value::Integer(right)) => {
            let (left, right) = (i128::from(left), i128::from(right));
            Type::I64.integer(match operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                "//" => left / right,
                "%" => left % right,
                "<<" if right < 0 || left != 0 && right >= 64 => return Value::Null,
                "<<" => left << right.min(63),
                ">>" if !(0..64).contains(&right) => 0,
                ">>" => left >> right,
                "&" => left & right,
                "|" => left | right,
                _ => unreachable!("{operator}"),
            })
        }
        // An f64 has enough digits that rounding these twice gives the f32 result.
        (Value::Float(left), Value::Float(right)) => kind.float(match operator {
            "+" => left + right,
            "-" => left - right,
            "*" => left * right,
            "/" => left / right,
            "%" => left % right,
            _ => unreachable!("{operator}"),
        }),
        _ => Value::Null,
    }
}

pub fn unary(function: &str, kind: Type, value: Value) -> Value {
    match value {
        Value::Integer(number) => Type::I64.integer(match function {
            "-" => -i128::from(number),
            "~" => !i128::from(number),
            "abs" => i128::from(number).abs(),
            _ => unreachable!("{function}"),
        }),
        Value::Float(number) => kind.float(match function {
            "-" => -number,
            "abs" => number.abs(),
            "round" => number.round(),
            "trunc" => number.trunc(),
            "floor" => number.floor(),
            "ceil" => number.ceil(),
            "sqrt" => number.sqrt(),
            _ => unreachable!("{function}"),
        }),
        _ => Value::Null,
    }
}

pub fn choice(function: &str, left: Value, right: Value) -> Value {
    let takes_left = match function {
        "coalesce" | "ifnull" => !left.is_null(),
        "least" => left.compare(&right).map_or(right.is_null(), |order| order.is_le()),
        "greatest" => left.compare(&right).map_or(right.is_null(), |order| order.is_ge()),
        _ => unreachable!("{function}"),
    };
    if takes_left { left } else { right }
}

pub fn comparison(operator: &str, left: &Value, right: &Value) -> Value {
    left.compare(right).map_or(Value::Null, |order| {
        Value::Bool(match operator {
            "=" => order.is_eq(),
            "<>" | "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => unreachable!("{operator}"),
        })
    })
}

/// `OR` if `decisive` is true, else `AND`.
pub fn connective(decisive: bool, values: &[Value]) -> Value {
    if values.contains(&Value::Bool(decisive)) {
        Value::Bool(decisive)
    } else if values.contains(&Value::Null) {
        Value::Null
    } else {
        Value::Bool(!decisive)
    }
}

pub fn negated_if(negated: bool, value: Value) -> Value {
    if let Value::Bool(truth) = value { Value::Bool(truth != negated) } else { value }
}
