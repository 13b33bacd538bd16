//! The temporal functions, and the margins that they and requirements work on.
//!
//! All six are `since` or `until` of two margins. `qsc_core::sql::margin` says what one is.

use super::bind::Binder;
use super::functions::Call;
use super::{BinaryOp, Expr, Kind, Stateful};
use crate::diagnostic::{Result, error};
use crate::plan::{Class, Type};
use crate::units::{self, Span};

/// Each function, and how it is written.
pub const FUNCTIONS: [(&str, &str); 6] = [
    ("once", "x > 0, '1 s'"),
    ("historically", "x > 0, '1 s'"),
    ("since", "x > 0, y > 0, '1 s'"),
    ("eventually", "x > 0, '1 s'"),
    ("throughout", "x > 0, '1 s'"),
    ("until", "x > 0, y > 0, '1 s'"),
];

fn of_margins(name: &'static str, arguments: Vec<Expr>) -> Expr {
    Expr::call(name, 6, arguments, Type::F64)
}

fn negative(margin: Expr) -> Expr {
    Expr::new(Kind::Negate(Box::new(margin)), Type::F64)
}

fn is_graded(margin: &Expr) -> bool {
    margin.contains(|kind| matches!(kind, Kind::Call(function, _) if function.name == "margin"))
}

impl Stateful {
    /// That of a temporal function.
    pub fn interval(&self) -> Option<Span> {
        let (Self::Since { interval, .. } | Self::Until { interval, .. }) = self else { return None };
        Some(*interval)
    }

    /// Whether it is true only at the instant of its tuple, even among steps.
    pub fn is_edge(&self) -> bool {
        matches!(self, Self::Edge { .. } | Self::Changed)
    }
}

impl Expr {
    pub fn as_stateful(&self) -> Option<&Stateful> {
        if let Kind::Stateful(stateful, _) = &self.kind { Some(stateful) } else { None }
    }

    /// Those of the temporal functions within it.
    pub fn intervals(&self) -> impl Iterator<Item = Span> {
        self.walk().filter_map(|part| part.as_stateful()?.interval())
    }

    /// Whether a temporal function within it reads an edge.
    pub fn times_an_edge(&self) -> bool {
        let has_edge = |call: &Self| call.walk().filter_map(Self::as_stateful).any(Stateful::is_edge);
        self.walk().any(|part| part.as_stateful().and_then(Stateful::interval).is_some() && has_edge(part))
    }

    /// Whether this margin is one of a true condition.
    pub fn holds(self) -> Self {
        Self::call("holds", 2, vec![self], Type::Bool)
    }

    /// Of this condition. Unless it `grades`, every margin is infinite.
    pub fn margin(&self, grades: bool) -> Self {
        let between = |truth: Expr, [a, b]: [&Expr; 2]| {
            let sides = [a, b].map(|side| side.clone().cast(Type::F64));
            of_margins("margin", vec![truth, Expr::binary(BinaryOp::Subtract, sides, Type::F64)])
        };
        // One of the time alone, such as time > 5, says when a requirement applies, and not how well it is met.
        let has_distance = |parts: &[Expr]| {
            grades && parts[0].ty.is_number() && self.class.is_some() && self.intervals().next().is_none()
        };
        match &self.kind {
            Kind::Call(function, parts) if function.name == "holds" => parts[0].clone(),
            Kind::Call(function, parts) if function.name == "not" && grades => {
                negative(parts[0].margin(true))
            }
            Kind::Binary(logic @ (BinaryOp::And | BinaryOp::Or), sides) if grades => {
                let name = if *logic == BinaryOp::And { "both" } else { "either" };
                of_margins(name, sides.iter().map(|side| side.margin(true)).collect())
            }
            Kind::Binary(
                BinaryOp::Less | BinaryOp::AtMost | BinaryOp::Greater | BinaryOp::AtLeast,
                sides,
            ) if has_distance(&sides[..]) => between(self.clone(), sides.each_ref()),
            Kind::Call(function, parts) if function.name == "within" && has_distance(parts) => {
                let ends = [[&parts[1], &parts[0]], [&parts[0], &parts[2]]];
                let at_most =
                    |sides: [&Expr; 2]| Expr::binary(BinaryOp::AtMost, sides.map(Expr::clone), Type::Bool);
                of_margins("both", ends.map(|sides| between(at_most(sides), sides)).into())
            }
            Kind::Case(branches, rest) if grades => {
                let branches = branches.iter().map(|[when, then]| [when.clone(), then.margin(true)]);
                Expr::new(Kind::Case(branches.collect(), Box::new(rest.margin(true))), Type::F64)
            }
            _ => of_margins("certain", vec![self.clone()]),
        }
    }
}

impl Binder<'_> {
    /// Whether `value` stays as it is until the next tuple.
    fn stays(&self, value: &Expr) -> bool {
        let columns = &self.input.schema.0;
        let varies = |kind: &Kind| match kind {
            &Kind::Column(column) => columns[column].class != Class::Step,
            &Kind::Entry(entry) => self.entries.0[entry].class != Class::Step,
            Kind::Stateful(stateful, _) => stateful.is_edge() || stateful.interval().is_some(),
            _ => *kind == Kind::Time,
        };
        value.class.is_some() && !value.contains(varies)
    }

    /// One of [`FUNCTIONS`], of conditions that are bound already. It takes the first of them to be true if it has only one.
    pub fn temporal(&self, name: &str, conditions: &[Expr], interval: Span) -> Expr {
        let is_dual = matches!(name, "historically" | "throughout");
        let (first, last) =
            (conditions.first().filter(|_| conditions.len() > 1), &conditions[conditions.len() - 1]);
        let [a, b] =
            [first.unwrap_or(&Expr::boolean(true)), last].map(|condition| condition.margin(self.grades));
        let is_alone = first.is_none();
        let call = match name {
            "eventually" | "throughout" | "until" => Stateful::Until { interval, is_alone },
            _ => Stateful::Since {
                interval,
                holds: self.stays(last),
                is_graded: is_graded(&a) || is_graded(&b),
                is_alone,
            },
        };
        call.of(vec![a, if is_dual { negative(b) } else { b }], Type::F64).holds().negated_if(is_dual)
    }

    pub(super) fn temporal_call(&mut self, call: &Call, example: &str) -> Result<Expr> {
        let (name, count) = (call.name.as_str(), example.split(',').count() - 1);
        let looks_ahead = matches!(name, "eventually" | "throughout" | "until");
        if !(count + usize::from(looks_ahead)..=count + 1).contains(&call.arguments.len()) {
            return Err(self.miscounted(call, count + 1, example));
        } else if looks_ahead && !self.may_look_ahead {
            return Err(error!(
                &self.place_of(call.ident),
                "`{name}` waits for later tuples, which it cannot do here"
            )
            .note("nothing waits within `by`, `on`, rules, a punctuation or a plant")
            .fix("compute it in a `select` before this, or look back with once, historically or since"));
        }
        let conditions =
            call.arguments[..count].iter().map(|part| self.truth(part)).collect::<Result<Vec<_>>>()?;
        let Some(&part) = call.arguments.get(count) else {
            return Ok(self.temporal(name, &conditions, Span::UNBOUNDED));
        };
        match self.quantity(part, "1 s", units::span)? {
            interval if interval < Span::ZERO => {
                Err(self.error(part, "an interval cannot be negative").fix("remove the sign"))
            }
            interval => Ok(self.temporal(name, &conditions, interval)),
        }
    }
}
