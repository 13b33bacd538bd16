//! How an alarm tells the plan's warm-up from a fault of the machine.

use crate::expr::{BinaryOp, Function, Stateful, intern};
use crate::operators::prelude::*;

/// Whose warm-up it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Judge {
    /// It waits until a temporal function has seen a whole interval, before it trusts that something did not happen.
    Alarm,
    /// What a run does not show did not happen.
    Requirement,
}

/// The interval of `test`, if that is a temporal function which looks so far back.
fn hindsight(test: &Expr) -> Option<Span> {
    let Kind::Call(Function { name: "holds", .. }, parts) = &test.kind else { return None };
    if let &Stateful::Since { interval, .. } = parts[0].as_stateful()? { interval.finite() } else { None }
}

fn any(tests: Vec<Expr>) -> Option<Expr> {
    // As a balanced tree, since a channel set can have thousands.
    if tests.len() < 2 {
        return tests.into_iter().next();
    }
    let (mut early, half) = (tests.clone(), tests.len() / 2);
    let late = early.split_off(half);
    Some(any(early)?.or(any(late)?))
}

impl WarmUps<'_> {
    /// Notes in `found` whether each value of `expr` that can be NULL for want of a past is so.
    fn cold(&self, expr: &Expr, found: &mut Vec<Expr>) {
        match expr.kind {
            Kind::Column(_) | Kind::Stateful(..) if self.of(expr).may_be_null() => {
                _ = intern(found, expr.clone().absence())
            }
            Kind::Stateful(..) => {}
            _ => expr.parts().into_iter().for_each(|part| self.cold(part, found)),
        }
    }

    /// The same for the columns that have no such excuse, and whose NULL makes `expr` NULL.
    fn missing(&self, expr: &Expr, found: &mut Vec<Expr>) {
        match &expr.kind {
            Kind::Column(_) if !self.of(expr).may_be_null() => _ = intern(found, expr.clone().absence()),
            Kind::Case(..) => {}
            Kind::Stateful(stateful, _) if **stateful == Stateful::Held => {}
            Kind::Call(function, _)
                if ["coalesce", "is_null", "is_distinct", "least", "greatest"].contains(&function.name) => {}
            _ => expr.parts().into_iter().for_each(|part| self.missing(part, found)),
        }
    }

    /// `test` with NULL for each comparison that an unsettled envelope can decide, or that a total can
    /// make `wanted` by being too low.
    fn settled(&self, test: &Expr, wanted: bool, judge: Judge) -> Expr {
        let is_total = |part: &Expr| self.of(part).is_total;
        let is_doubtful = match &test.kind {
            Kind::Binary(operator @ (BinaryOp::And | BinaryOp::Or), sides) => {
                let sides = sides.each_ref().map(|side| self.settled(side, wanted, judge));
                return Expr::binary(*operator, sides, Type::Bool);
            }
            Kind::Call(not, parts) if not.name == "not" => {
                return Expr::new(
                    Kind::Call(*not, vec![self.settled(&parts[0], !wanted, judge)]),
                    Type::Bool,
                );
            }
            _ if judge == Judge::Alarm && !wanted && hindsight(test).is_some() => true,
            _ if self.of(test).settling > Span::ZERO => true,
            Kind::Binary(BinaryOp::Less | BinaryOp::AtMost, sides) => is_total(&sides[usize::from(!wanted)]),
            Kind::Binary(BinaryOp::Greater | BinaryOp::AtLeast, sides) => {
                is_total(&sides[usize::from(wanted)])
            }
            _ => test.parts().into_iter().any(is_total),
        };
        if is_doubtful { Expr::null(Type::Bool) } else { test.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Warming {
    pub limits: WarmUp,
    /// Whether a value that needs a past is NULL, and `set` as far as it can be trusted meanwhile.
    pub conditions: [Expr; 2],
    /// Whether only temporal functions make it distrust `set`, whose values stay right between tuples.
    pub is_temporal: bool,
}

impl Warming {
    /// For the stream of `typing` with these conditions to set and to clear, if they have a warm-up.
    pub fn of(conditions: &[Expr; 2], typing: &Typing, judge: Judge) -> Option<Self> {
        let (scope, is_keyed) = (WarmUps::new(typing.inputs[0], typing.query), typing.is_keyed());
        let scope = WarmUps { step: if is_keyed { Span::UNBOUNDED } else { scope.step }, ..scope };
        let mut limits = scope.of(&conditions[0]).max(scope.of(&conditions[1]));
        let intervals = conditions[0].walk().filter_map(hindsight).filter(|_| judge == Judge::Alarm);
        let is_at_rest = limits.settling == Span::ZERO && limits.filling == Span::ZERO;
        limits.settling = intervals.fold(limits.settling, Span::max);
        let is_temporal = is_at_rest && limits.settling > Span::ZERO;
        if limits.is_by_key && !is_keyed {
            limits.span = Span::UNBOUNDED;
        }
        let (mut cold, mut missing) = (Vec::new(), Vec::new());
        for condition in conditions {
            scope.cold(condition, &mut cold);
            scope.missing(condition, &mut missing);
        }
        let mut is_cold = any(cold).unwrap_or(Expr::boolean(false));
        // A warm-up of a tuple or two is over before a sensor's NULL has waited long.
        if let Some(is_missing) = any(missing).filter(|_| limits.span > Span::ZERO) {
            let branches = vec![[is_missing, Expr::null(Type::Bool)]];
            is_cold = Expr::new(Kind::Case(branches, Box::new(is_cold)), Type::Bool);
        }
        (limits.may_be_null() || limits.settling > Span::ZERO).then(|| Self {
            limits,
            conditions: [is_cold, scope.settled(&conditions[0], true, judge)],
            is_temporal,
        })
    }

    /// The runtime's `WarmUp`.
    pub fn limits(&self) -> TokenStream {
        let Self { limits, .. } = self;
        let instants = number(limits.instants);
        let [total, settling, filling] = [limits.span, limits.settling, limits.filling].map(span);
        quote!(ops::WarmUp { instants: #instants, span: #total, settling: #settling, filling: #filling })
    }

    /// The call that adds its conditions to the runtime's `Conditions`.
    pub fn call(&self, scope: Scope) -> TokenStream {
        let [is_cold, settled] = self.conditions.each_ref().map(|condition| scope.value(condition));
        quote!(.warming(#is_cold, #settled))
    }
}
