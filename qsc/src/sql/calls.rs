//! Calls of functions, with what only a query has: OVER, `lag`, and the order of an aggregate.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    OrderByExpr, OrderBySort, WindowSpec, WindowType,
};

use super::scope::{Scope, unsupported};
use super::term::{Form, Term};
use super::{times, unordered};
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::expr;
use crate::expr::parse::place_of;

/// Each further tuple that `lag` reaches back is a state of its own.
const LONGEST_LAG: i128 = 64;

/// Why `name` cannot have an OVER clause.
fn not_over((name, is_aggregate): (&str, bool), at: &Place) -> Diagnostic {
    let (reason, fix) = match name {
        _ if is_aggregate => (
            "an aggregate gives a row for each window, not for each tuple",
            "write GROUP BY HOP(time, SLIDE, SIZE); for a running total, use integral() or a recurrence in a `select`",
        ),
        "lead" => ("it would wait for a tuple that may never come", "turn it round, and use lag()"),
        _ => (
            "only lag() and the functions that remember run for each key",
            "for the top of a window, join with its max(); for a counter, write a recurrence in a `select`",
        ),
    };
    error!(at, "`{name}` with OVER is not supported: {reason}").fix(fix)
}

/// `lag(x, n, default)` in terms of `prev`.
fn lag(mut arguments: Vec<Term>, at: &Place) -> Result<Term> {
    let default = (arguments.len() == 3).then(|| arguments.remove(2));
    let count = match &arguments[..] {
        [_] => Some(1.into()),
        [_, count] => times::constant(count),
        _ => None,
    };
    let Some(count) = count.filter(|count| count.is_integer() && (1..=LONGEST_LAG).contains(count.numer()))
    else {
        return Err(error!(at, "`lag` reaches back a constant 1 to {LONGEST_LAG} tuples")
            .fix("write lag(x), lag(x, 2) or lag(x, 2, 0); for a time, write delay(x, 0.5, '1 s')"));
    };
    let back = |value| (0..count.to_integer()).fold(value, |value, _| Term::call("prev", vec![value], at));
    let value = back(arguments.remove(0));
    Ok(match default {
        Some(default) => Term::call("if", vec![back(Term::truth(at)), value, default], at),
        None => value,
    })
}

fn depth(term: &Term) -> usize {
    1 + term.parts.iter().map(depth).max().unwrap_or(0)
}

impl Scope<'_> {
    /// What `order` sorts by, which has to turn out to be the time.
    fn order(&self, order: Vec<OrderByExpr>, whole: &Place) -> Result<Option<Term>> {
        let mut found = None;
        for OrderByExpr { expr, options: ast::OrderByOptions { sort, nulls_first: _ }, with_fill } in order {
            let term = self.part(expr, whole)?;
            if found.is_some() || with_fill.is_some() || !matches!(sort, None | Some(OrderBySort::Asc)) {
                return Err(unordered(&term.place()));
            }
            found = Some(term);
        }
        Ok(found)
    }

    fn over(&self, call: Term, window: WindowType, whole: &Place) -> Result<Term> {
        let at = call.at.clone();
        let WindowType::WindowSpec(spec @ WindowSpec { window_name: None, window_frame: None, .. }) = window
        else {
            return Err(error!(&at, "the OVER of this call can have no frame and no name")
                .fix("write OVER (PARTITION BY … ORDER BY time)"));
        };
        let WindowSpec { partition_by, order_by, window_name: _, window_frame: _ } = spec;
        let (count, mut parts) = (partition_by.len(), vec![call]);
        for key in partition_by {
            parts.push(self.part(key, whole)?);
        }
        parts.extend(self.order(order_by, whole)?);
        Ok(Term::new(Form::Over(count), parts, &at))
    }

    pub(super) fn call(&self, function: ast::Function, whole: &Place) -> Result<Term> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = &function;
        let is_plain = !uses_odbc_syntax
            && *parameters == FunctionArguments::None
            && within_group.is_empty()
            && null_treatment.is_none();
        let (Some(ident), FunctionArguments::List(_)) =
            (name.0[0].as_ident().filter(|_| is_plain && name.0.len() == 1), args)
        else {
            return Err(unsupported(&ast::Expr::Function(function), whole));
        };
        let (name, at, has_filter) = (ident.value.to_lowercase(), place_of(ident.span), filter.is_some());
        let is_aggregate = expr::is_aggregate(&name, self.globals);
        if over.is_some() && name != "lag" && !expr::is_stateful(&name) {
            return Err(not_over((&name, is_aggregate), &at));
        }
        let ast::Function { args: FunctionArguments::List(list), filter, over, .. } = function else {
            unreachable!("it has a list")
        };
        let was_inside = self.is_in_aggregate.get();
        self.is_in_aggregate.set(was_inside || is_aggregate);
        let mut parts = self.arguments(list, (&name, &at), whole)?;
        parts.extend(filter.map(|filter| self.part(*filter, whole)).transpose()?);
        self.is_in_aggregate.set(was_inside);
        let call = match &name[..] {
            "lag" if !has_filter => lag(parts, &at)?,
            _ => Term::new(Form::Call { name, has_filter, is_aggregate }, parts, &at),
        };
        if call.function() == Some("prev") && depth(&call) > expr::parse::DEEPEST {
            return Err(expr::parse::too_large(whole));
        }
        match over {
            Some(window) => self.over(call, window, whole),
            None => Ok(call),
        }
    }

    fn arguments(
        &self,
        list: ast::FunctionArgumentList,
        (name, at): (&str, &Place),
        whole: &Place,
    ) -> Result<Vec<Term>> {
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        if duplicate_treatment == Some(DuplicateTreatment::Distinct) {
            let message =
                format!("{name}(DISTINCT …) is not supported: it would have to remember every value");
            return Err(Diagnostic::error(at, message)
                .fix("group by the value and the window in a subquery, with `max_groups`, and aggregate that with GROUP BY time"));
        }
        let odd = |what: &dyn std::fmt::Display| {
            error!(at, "`{name}` does not take `{what}`").fix("give it plain arguments, in order")
        };
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(order) if expr::is_aggregate(name, self.globals) => {
                    let is_time = |term: &Term| {
                        term.form == Form::Stamp || self.sides.len() == 1 && term.form == Form::Time(0)
                    };
                    if let Some(other) = self.order(order, whole)?.filter(|term| !is_time(term)) {
                        return Err(unordered(&other.place()));
                    }
                }
                other => return Err(odd(&other)),
            }
        }
        if name == "count" && args == [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] {
            return Ok(Vec::new());
        }
        let argument = |argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.part(expr, whole),
            FunctionArg::Named { name: key, arg: FunctionArgExpr::Expr(expr), .. } if name == "pid" => {
                Ok(Term::new(Form::Named(key.value), vec![self.part(expr, whole)?], &place_of(key.span)))
            }
            other => Err(odd(&other)),
        };
        args.into_iter().map(argument).collect()
    }
}
