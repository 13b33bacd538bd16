//! The pulses of a shaft or of the mains, and `tacho`.

use super::bind::Binder;
use super::control::constant;
use super::functions::Call;
use super::{BinaryOp, Expr, Kind, Spacing, Stateful};
use crate::diagnostic::{Result, error};
use crate::plan::{Class, Type};
use crate::units::{self, Span};

/// How it is written.
pub const TACHO: (&str, &str) = ("tacho", "x > 0, per_turn := 1, timeout := '1 s'");
const SETTINGS: [&str; 2] = ["per_turn", "timeout"];

/// How far the signal that `pulse` compares is past its threshold, by which a crossing is placed between two samples.
/// It is NULL for any other condition.
pub fn margin(pulse: &Expr) -> Expr {
    use BinaryOp::*;
    let Kind::Binary(operator @ (Greater | AtLeast | Less | AtMost), sides) = &pulse.kind else {
        return Expr::null(Type::F64);
    };
    if sides.iter().filter_map(|side| side.class).max() != Some(Class::Continuous) {
        return Expr::null(Type::F64);
    }
    let [left, right] = sides.clone().map(|side| side.cast(Type::F64));
    let sides = if matches!(operator, Greater | AtLeast) { [left, right] } else { [right, left] };
    Expr::binary(Subtract, sides, Type::F64)
}

impl Binder<'_> {
    pub(super) fn tacho(&mut self, call: &Call, example: &str) -> Result<Expr> {
        let &[pulse] = &call.arguments[..] else { return Err(self.miscounted(call, 1, example)) };
        let (pulse, mut given) = (self.truth(pulse)?, [None; SETTINGS.len()]);
        for &(ident, part) in &call.named {
            let (name, at) = (ident.value.to_lowercase(), self.place(part));
            let unknown =
                || error!(&at, "`tacho` has no argument `{name}`").suggest(&name, "its names", SETTINGS);
            let index = SETTINGS.iter().position(|&known| known == name).ok_or_else(unknown)?;
            if given[index].replace(part).is_some() {
                return Err(error!(&at, "`{name}` is given twice").fix("remove one"));
            }
        }
        let per_turn = given[0].map_or(Ok(Expr::double(1.0)), |part| {
            let count = self.number(part, "tacho")?.to(Type::F64);
            match constant(&count) {
                Some(..=0.0) => {
                    Err(self.error(part, "a turn has to have pulses").fix("write a number above 0"))
                }
                _ => Ok(count),
            }
        })?;
        let timeout = given[1].map_or(Ok(Span::millis(1000)), |part| {
            let timeout = Some(self.quantity(part, "1 s", units::span)?).filter(|&span| span > Span::ZERO);
            timeout.ok_or_else(|| self.error(part, "a timeout is longer than zero").fix("write '1 s'"))
        })?;
        if matches!(self.spacing, Spacing::Uneven | Spacing::Interleaved) {
            let message = format!(
                "`tacho` could not see a standstill in `{}`, which has no tuple while nothing changes",
                self.input_name()
            );
            return Err(self.error(call.whole, message).fix("`resample` its steps to a rate first"));
        }
        // A speed holds from one pulse to the next.
        let class = pulse.class;
        let arguments = vec![pulse.clone(), margin(&pulse), per_turn, Expr::double(timeout.seconds())];
        Ok(Expr { class, ..Stateful::Tacho.of(arguments, Type::F64) })
    }
}
