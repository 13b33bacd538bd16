//! `fir` and `sos`: filters whose coefficients the user has designed.

use sqlparser::ast;

use super::bind::Binder;
use super::control::constant;
use super::response::{self, Passband};
use super::{Band, Expr, Filter, Instrument, Stateful};
use crate::diagnostic::{Result, counted};
use crate::plan::Type;
use crate::units::Span;

const MOST_TAPS: usize = 2048;
const MOST_SECTIONS: usize = 64;

/// Gives each section but the last a gain near 1 at `share` of the rate. SciPy puts the whole gain into the first,
/// whose result could then be so small that it counts as 0. Powers of two change no other bit.
fn balance(sections: &mut [[f64; 5]], share: f64) {
    for index in 1..sections.len() {
        let gain = response::magnitude(response::of_sections(&sections[..index], share));
        let scale = if gain.is_normal() { libm::exp2(libm::log2(gain).round()) } else { 1.0 };
        sections[index - 1][..3].iter_mut().for_each(|tap| *tap /= scale);
        sections[index][..3].iter_mut().for_each(|tap| *tap *= scale);
    }
}

impl Filter {
    /// The function `name` with these sections, at the rate `hertz`.
    pub(super) fn of_sections(name: &'static str, mut sections: Vec<[f64; 5]>, hertz: f64) -> Self {
        let Passband { peak, edge, delay } =
            Passband::of(|share| response::of_sections(&sections, share), hertz);
        balance(&mut sections, peak);
        let (band, order) = (Band::Below(edge), 2 * sections.len());
        Self {
            name: Some(name),
            band,
            order,
            sections,
            delay,
            settling: Span::ZERO,
            timing: None,
            is_single: false,
        }
    }
}

impl Binder<'_> {
    fn coefficients(&mut self, part: &ast::Expr, name: &str) -> Result<Vec<f64>> {
        let items = self.numbers(part, name)?;
        let values = items.iter().map(|item| constant(item).filter(|value| value.is_finite()));
        values.collect::<Option<_>>().ok_or_else(|| {
            self.error(part, format!("the coefficients of `{name}` have to be constants"))
                .fix("write numbers; a gain that is a parameter can stand outside the call")
        })
    }

    pub(super) fn fir(&mut self, value: Expr, part: &ast::Expr) -> Result<Expr> {
        let taps = self.coefficients(part, "fir")?;
        if taps.len() > MOST_TAPS {
            let error =
                self.error(part, format!("these are {} taps, and the limit is {MOST_TAPS}", taps.len()));
            return Err(error.fix("`resample` to a lower rate first, where fewer taps do"));
        }
        let passband = Passband::of(|share| response::of_taps(&taps, share), self.input.rate.hertz());
        Ok(Instrument::Fir { taps, passband }.of(vec![value]))
    }

    fn section(&mut self, row: &ast::Expr) -> Result<[f64; 5]> {
        let values = self.coefficients(row, "sos")?;
        let &[b0, b1, b2, a0, a1, a2] = &values[..] else {
            let error =
                self.error(row, format!("this section has {}, not 6", counted(values.len(), "number")));
            return Err(error.fix("write [b0, b1, b2, a0, a1, a2], as SciPy does with output='sos'"));
        };
        let section @ [.., a1, a2] = [b0, b1, b2, a1, a2].map(|value| value / a0);
        if !section.iter().all(|value| value.is_finite()) {
            let error = self.error(row, "this section cannot be divided by its a0");
            return Err(error.fix("write [b0, b1, b2, a0, a1, a2], where a0 is usually 1"));
        }
        // Both roots of z² + a₁ z + a₂ lie within the unit circle just in this triangle.
        if a2 >= 1.0 || 1.0 + a1 + a2 <= 0.0 || 1.0 - a1 + a2 <= 0.0 {
            return Err(self
                .error(row, "this section is unstable: it has a pole on or outside the unit circle")
                .fix(
                    "copy all digits, as print(sos.tolist()) gives them, and keep SciPy's signs of a1 and a2",
                ));
        }
        Ok(section)
    }

    pub(super) fn sos(&mut self, value: Expr, part: &ast::Expr) -> Result<Expr> {
        let rows = if let ast::Expr::Array(array) = part { &array.elem[..] } else { &[] };
        if rows.is_empty() || !rows.iter().all(|row| matches!(row, ast::Expr::Array(_))) {
            let error = self.error(part, "`sos` needs a list of sections here");
            return Err(
                error.fix("write [[b0, b1, b2, a0, a1, a2], …], with both brackets for one section too")
            );
        } else if rows.len() > MOST_SECTIONS {
            let message = format!("these are {} sections, and the limit is {MOST_SECTIONS}", rows.len());
            return Err(self.error(part, message).fix("split them, and give one sos to the next"));
        }
        let sections = rows.iter().map(|row| self.section(row)).collect::<Result<_>>()?;
        let filter = Filter::of_sections("sos", sections, self.input.rate.hertz());
        if !filter.sections.as_flattened().iter().all(|value| value.is_finite()) {
            return Err(self
                .error(part, "this has a gain beyond the range of an f64")
                .fix("check the exponents"));
        }
        Ok(Stateful::Filter(filter).of(vec![value], Type::F64))
    }
}
