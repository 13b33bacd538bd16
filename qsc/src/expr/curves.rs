//! `poly` and `interp`, which take lists.

use sqlparser::ast;

use super::bind::Binder;
use super::functions::Call;
use super::{Expr, Kind};
use crate::diagnostic::{Result, counted};
use crate::plan::{Setting, Type};

fn list(items: Vec<Expr>) -> Expr {
    Expr::new(Kind::List(items), Type::F64)
}

impl Binder<'_> {
    /// `[a, b, …]`, or a parameter that is a list.
    pub(super) fn numbers(&mut self, part: &ast::Expr, user: &str) -> Result<Vec<Expr>> {
        let param =
            if let ast::Expr::Identifier(name) = part { self.globals.param(&name.value) } else { None };
        match (part, param.map(|index| (index, &self.globals.params[index]))) {
            (ast::Expr::Array(array), _) if !array.elem.is_empty() => {
                array.elem.iter().map(|item| Ok(self.number(item, user)?.to(Type::F64))).collect()
            }
            (_, Some((index, param @ crate::plan::Param { value: Setting::List(items), .. }))) => {
                let item =
                    |item| Expr::leaf(Kind::Param(index, param.name.value.clone(), Some(item)), Type::F64);
                Ok((0..items.len()).map(item).collect())
            }
            _ => Err(self
                .error(part, format!("`{user}` needs a list of numbers here"))
                .fix("write one such as [0, 2.5, 0.01], or name a parameter that is one")),
        }
    }

    pub(super) fn curve(&mut self, call: &Call) -> Result<Expr> {
        let x = self.number(call.arguments[0], &call.name)?.to(Type::F64);
        let first = self.numbers(call.arguments[1], &call.name)?;
        let count = first.len() as u32;
        let Some(&second) = call.arguments.get(2) else {
            return Ok(Expr::call("poly", 3 * count, vec![x, list(first)], Type::F64));
        };
        let ys = self.numbers(second, &call.name)?;
        if ys.len() != first.len() {
            let message = format!("this has {} of x, but {} of y", counted(count, "value"), ys.len());
            return Err(self.error(second, message).fix("give one of each for every point"));
        }
        let constant = |x: &Expr| if let Kind::Float(value) = x.kind { Some(value) } else { None };
        let (name, nanos) = match first.iter().map(constant).collect::<Option<Vec<f64>>>() {
            None => ("checked_interp", 2 * count),
            Some(xs) if xs.is_sorted_by(|a, b| a < b) => ("interp", 0),
            Some(_) => {
                let error = self.error(call.arguments[1], "the values of x have to increase");
                return Err(error.fix("sort the points by x, each once"));
            }
        };
        Ok(Expr::call(name, nanos + 15 + 8 * count.ilog2(), vec![x, list(first), list(ys)], Type::F64))
    }
}
