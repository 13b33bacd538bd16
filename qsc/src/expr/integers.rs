//! Integers are computed in 64 bits, whatever the types of their operands.
//!
//! Within a calculation each part has the type in which its operands meet, even if its value can exceed
//! that type. Keys and fingerprints are made of that form. The binder puts a cast to i64 around such a
//! value wherever something else takes it, as a column does, and the emitter widens all that is within.

use std::ops::RangeInclusive;

use super::{BinaryOp, Expr, Kind};
use crate::plan::Type;

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
struct Range(i128, i128);

impl Range {
    fn of_type(ty: Type) -> Self {
        let (least, greatest) = match ty {
            Type::Bool => (0, 1),
            Type::I16 => (i16::MIN.into(), i16::MAX.into()),
            Type::I32 => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        Self(least, greatest)
    }

    fn around(values: impl IntoIterator<Item = i128>) -> Self {
        values.into_iter().map(|value| Self(value, value)).reduce(Self::or).unwrap_or(Self(0, 0))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn clamped(self, limits: RangeInclusive<i128>) -> Self {
        let [least, greatest] = [self.0, self.1].map(|end| end.clamp(*limits.start(), *limits.end()));
        Self(least, greatest)
    }

    fn fits(self, ty: Type) -> bool {
        let room = Self::of_type(ty);
        room.0 <= self.0 && self.1 <= room.1
    }

    fn magnitude(self) -> i128 {
        self.0.abs().max(self.1.abs())
    }

    /// Of a calculation that rises or falls with each operand.
    fn combined(self, other: Self, compute: fn(i128, i128) -> i128) -> Self {
        Self::around([self.0, self.1].into_iter().flat_map(|a| [other.0, other.1].map(|b| compute(a, b))))
    }

    /// All values of as many bits as these have.
    fn bits(self) -> Self {
        let limit = (self.1.max(-1 - self.0) as u128 + 1).next_power_of_two() as i128;
        Self(if self.0 < 0 { -limit } else { 0 }, limit - 1)
    }

    /// Of the function `name` of the runtime.
    fn of_call(name: &str, arguments: &[Self]) -> Option<Self> {
        Some(match (name, arguments) {
            ("abs", &[a]) => Self(0, a.magnitude()),
            ("div", &[a, b]) => {
                let signs = [b.clamped(i128::MIN..=-1), b.clamped(1..=i128::MAX)].into_iter();
                let divisors = signs.zip([b.0 < 0, b.1 > 0]).filter(|&(_, occurs)| occurs);
                divisors.map(|(b, _)| a.combined(b, |a, b| a / b)).fold(Self(0, 0), Self::or)
            }
            ("rem", &[a, b]) => a.or(Self(0, 0)).clamped(-b.magnitude()..=b.magnitude()),
            ("shift_left", &[a, b]) => a.combined(b.clamped(0..=63), |a, b| a << b),
            ("shift_right", &[a, b]) => a.combined(b.clamped(0..=63), |a, b| a >> b).or(Self(0, 0)),
            ("bit_and", &[mask, _] | &[_, mask]) if mask.0 >= 0 => {
                let masks = arguments.iter().filter(|range| range.0 >= 0);
                Self(0, masks.fold(mask.1, |least, range| least.min(range.1)))
            }
            ("bit_and" | "bit_or" | "bit_xor", &[a, b]) => a.or(b).bits(),
            ("round_integer", &[a, digits]) if digits.0 >= 0 => a,
            ("round_integer", &[a, _]) => a.combined(Self(0, 2), |a, b| a * b),
            ("least" | "greatest" | "coalesce" | "null_if", &[a, b]) => a.or(b),
            ("clamp", &[_, low, high]) => low.or(high),
            ("sign", _) => Self(-1, 1),
            _ => return None,
        })
    }
}

impl Expr {
    /// Holds every value that an integer or a boolean can have.
    fn range(&self) -> Range {
        let exact = match &self.kind {
            _ if !self.ty.is_integer() => None,
            Kind::Null => Some(Range(0, 0)),
            &Kind::Int(value) => Some(Range(value.into(), value.into())),
            Kind::Cast(inner) if inner.ty == Type::Bool || inner.ty < self.ty => Some(inner.range()),
            Kind::Negate(inner) => Some(inner.range().combined(Range(-1, -1), |a, b| a * b)),
            Kind::Binary(operator, sides) => Some(sides[0].range().combined(
                sides[1].range(),
                match operator {
                    BinaryOp::Add => |a, b| a + b,
                    BinaryOp::Subtract => |a, b| a - b,
                    _ => |a, b| a * b,
                },
            )),
            Kind::Call(function, arguments) => {
                Range::of_call(function.name, &arguments.iter().map(Self::range).collect::<Vec<_>>())
            }
            Kind::Case(branches, rest) => {
                Some(branches.iter().map(|[_, result]| result.range()).fold(rest.range(), Range::or))
            }
            _ => None,
        };
        exact.unwrap_or(Range::of_type(self.ty)).clamped(i64::MIN.into()..=i64::MAX.into())
    }

    /// Whether it is an integer or a boolean all of whose values an f32 holds exactly.
    pub fn is_exact_in_f32(&self) -> bool {
        !self.ty.is_float() && self.range().magnitude() <= 1 << f32::MANTISSA_DIGITS
    }

    fn exceeds_its_type(&self) -> bool {
        self.ty < Type::I64 && !self.range().fits(self.ty)
    }

    /// The same in a type that holds all its values.
    pub(super) fn with_room(self) -> Self {
        if self.exceeds_its_type() { self.cast(Type::I64) } else { self }
    }

    /// Undoes [`Self::with_room`], for a part of a further calculation.
    pub(super) fn without_room(self) -> Self {
        match self.kind {
            Kind::Cast(inner) if self.ty == Type::I64 && inner.exceeds_its_type() => *inner,
            _ => self,
        }
    }

    /// The same where a cast to `ty` can do without that room.
    pub(super) fn ready_for(self, ty: Type) -> Self {
        let narrows = |inner: &Self| ty.is_integer() && !inner.range().fits(ty);
        match &self.kind {
            Kind::Cast(inner) if !narrows(inner) => self.without_room(),
            _ => self,
        }
    }

    /// Whether it is an operation whose integer result can be larger than its operands.
    fn can_grow(&self) -> bool {
        self.ty.is_integer()
            && match &self.kind {
                Kind::Binary(..) | Kind::Negate(_) => true,
                Kind::Call(function, _) => {
                    ["abs", "div", "shift_left", "round_integer"].contains(&function.name)
                }
                _ => false,
            }
    }

    /// Whether the runtime checks that the result of its outermost operation fits, and counts it if not.
    pub fn is_checked(&self) -> bool {
        match &self.kind {
            Kind::Cast(inner) if self.ty == Type::F32 => inner.ty == Type::F64,
            Kind::Cast(inner) => inner.ty.is_number() && self.ty < inner.ty,
            Kind::Call(function, _) if function.name == "settled" => true,
            _ => self.can_grow(),
        }
    }

    /// As it runs: each calculation of integers is one of i64, and so may be the whole.
    pub fn widened(&self) -> Self {
        let mut wide = self.clone();
        wide.widen();
        wide
    }

    fn widen(&mut self) {
        let types: Vec<Type> = self.parts().iter().map(|part| part.ty).collect();
        self.parts_mut().into_iter().for_each(Self::widen);
        if !self.can_grow() && self.parts().iter().map(|part| part.ty).eq(types.iter().copied()) {
            return;
        }
        match &self.kind {
            Kind::Cast(inner) if self.ty.is_integer() && self.ty > types[0] => *self = (**inner).clone(),
            Kind::Cast(_) => {}
            Kind::Call(function, _) if function.name == "sign" => {}
            // The binder has seen to it that their arguments fit.
            Kind::Stateful(..) | Kind::User(..) => {
                self.parts_mut().into_iter().zip(types).for_each(|(part, ty)| part.convert(ty));
            }
            _ => {
                let integers = self.parts_mut().into_iter().filter(|part| part.ty.is_integer());
                integers.for_each(|part| part.convert(Type::I64));
                self.ty = if self.ty.is_integer() { Type::I64 } else { self.ty };
            }
        }
    }

    fn convert(&mut self, ty: Type) {
        match self.kind {
            Kind::Null | Kind::Int(_) => self.ty = ty,
            _ => *self = std::mem::replace(self, Self::leaf(Kind::Null, ty)).cast(ty),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_every_result() {
        type Function = fn(i128, i128) -> Option<i128>;
        let functions: [(&str, Function); 9] = [
            ("div", i128::checked_div),
            ("rem", i128::checked_rem),
            ("shift_left", |a, b| (b >= 0).then(|| a << b)),
            ("shift_right", |a, b| Some(if b >= 0 { a >> b } else { 0 })),
            ("bit_and", |a, b| Some(a & b)),
            ("bit_or", |a, b| Some(a | b)),
            ("bit_xor", |a, b| Some(a ^ b)),
            ("least", |a, b| Some(a.min(b))),
            ("round_integer", |a, b| {
                let scale = 10_i128.pow(b.min(0).unsigned_abs() as u32);
                Some((a + a.signum() * (scale / 2)) / scale * scale)
            }),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in crate::seeds(300) {
            let [a, b] = [(); 2].map(|()| Range::around([rng.i128(-17..=17), rng.i128(-17..=17)]));
            for (name, function) in functions {
                let Range(least, greatest) = Range::of_call(name, &[a, b]).unwrap();
                for (x, y) in (a.0..=a.1).flat_map(|x| (b.0..=b.1).map(move |y| (x, y))) {
                    let is_within = function(x, y).is_none_or(|z| (least..=greatest).contains(&z));
                    assert!(is_within, "{name}({x}, {y})");
                }
            }
        }
    }
}
