//! An expression whose names are resolved. It can be compared and rewritten, and keeps its places.

use std::collections::HashMap;

use sqlparser::ast::{
    self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, InTarget,
};

use super::tokens::seconds;
use crate::diagnostic::Place;
use crate::expr::parse::span_of;
use crate::expr::{self, AGGREGATES};
use crate::plan::Sql;
use crate::plan::table::{Meaning, Resolved};

/// What a group without a window of a length knows of itself.
const OF_SESSIONS: [&str; 3] = ["duration", "started", "complete"];

#[derive(Clone, Debug)]
pub struct Term {
    pub form: Form,
    pub parts: Vec<Term>,
    pub at: Place,
    /// What messages call it, if it is a name.
    pub spelled: String,
    pub is_bracketed: bool,
}

/// A side is a table of the FROM clause, from 0. A join makes those that it has joined side 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Column(usize, String),
    /// The timestamp of a side.
    Time(usize),
    /// The timestamp of the row.
    Stamp,
    /// The start of the row's window, by its nanoseconds and those of its slide.
    Start(i64, i64),
    /// Its end. That is the row's timestamp, but equals no `time` in a key, which is a tuple's.
    End,
    Param(usize),
    /// An earlier item of the list, by its position; and then by its name, once it has one.
    Alias(usize),
    Entry(String),
    /// With a FILTER, that is the last part.
    Call {
        name: String,
        has_filter: bool,
        is_aggregate: bool,
    },
    /// An argument that goes by this name. Its part is the value.
    Named(String),
    /// Its parts are a call, this many keys, and what it is ordered by.
    Over(usize),
    /// An operator or a literal, with NULL in the places of its parts.
    Syntax(Box<ast::Expr>),
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.form == other.form && self.parts == other.parts
    }
}

/// The operands of an operator. `None` for one that expressions do not have.
pub fn operands(expr: &mut ast::Expr) -> Option<Vec<&mut ast::Expr>> {
    use ast::Expr::*;
    Some(match expr {
        Value(_) => Vec::new(),
        UnaryOp { expr, op: _ } | Cast { expr, kind: _, data_type: _, format: None } => vec![expr],
        IsNull(expr) | IsNotNull(expr) | IsTrue(expr) | IsNotTrue(expr) | IsFalse(expr)
        | IsNotFalse(expr) => {
            vec![expr]
        }
        BinaryOp { left, op: _, right } | IsDistinctFrom(left, right) | IsNotDistinctFrom(left, right) => {
            vec![left, right]
        }
        Between { expr, negated: _, low, high } => vec![expr, low, high],
        In { expr, target: InTarget::List(items), negated: _, global: false } => {
            [&mut **expr].into_iter().chain(items).collect()
        }
        Case { operand, conditions, else_result, case_token: _, end_token: _ } => {
            let branches =
                conditions.iter_mut().flat_map(|branch| [&mut branch.condition, &mut branch.result]);
            operand.as_deref_mut().into_iter().chain(branches).chain(else_result.as_deref_mut()).collect()
        }
        Array(list) => list.elem.iter_mut().collect(),
        _ => return None,
    })
}

pub fn hollow() -> ast::Expr {
    ast::Expr::value(ast::Value::Null)
}

impl Term {
    pub fn new(form: Form, parts: Vec<Term>, at: &Place) -> Self {
        Self { form, parts, at: at.clone(), spelled: String::new(), is_bracketed: false }
    }

    pub fn named(form: Form, spelled: &str, at: &Place) -> Self {
        Self { spelled: spelled.into(), ..Self::new(form, Vec::new(), at) }
    }

    pub fn column(name: &str, at: &Place) -> Self {
        Self::named(Form::Column(0, name.into()), name, at)
    }

    pub fn call(name: &str, arguments: Vec<Term>, at: &Place) -> Self {
        let is_aggregate = AGGREGATES.contains(&name);
        Self::new(Form::Call { name: name.into(), has_filter: false, is_aggregate }, arguments, at)
    }

    fn syntax(expr: ast::Expr, parts: Vec<Term>, at: &Place) -> Self {
        Self::new(Form::Syntax(Box::new(expr)), parts, at)
    }

    fn literal(value: ast::Value, at: &Place) -> Self {
        Self::syntax(ast::Expr::Value(value.with_span(span_of(at))), Vec::new(), at)
    }

    pub fn truth(at: &Place) -> Self {
        Self::literal(ast::Value::Boolean(true), at)
    }

    pub fn binary(self, op: BinaryOperator, right: Term) -> Self {
        let at = self.at.start.min(right.at.start)..self.at.end.max(right.at.end);
        let syntax = ast::Expr::BinaryOp { left: Box::new(hollow()), op, right: Box::new(hollow()) };
        Self::syntax(syntax, vec![self, right], &at)
    }

    pub fn null_test(self, is_null: bool) -> Self {
        let (test, at) = (if is_null { ast::Expr::IsNull } else { ast::Expr::IsNotNull }, self.at.clone());
        Self::syntax(test(Box::new(hollow())), vec![self], &at)
    }

    /// All of `terms` joined by AND, nested only a little.
    pub fn all(mut terms: Vec<Term>) -> Option<Term> {
        if terms.len() < 2 {
            return terms.pop();
        }
        let later = terms.split_off(if terms.len() > 16 { terms.len() / 2 } else { terms.len() - 1 });
        Some(Self::all(terms)?.binary(BinaryOperator::And, Self::all(later)?))
    }

    pub fn conjuncts(self) -> Vec<Term> {
        match self.operator() {
            Some(BinaryOperator::And) => self.parts.into_iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    pub fn as_syntax(&self) -> Option<&ast::Expr> {
        if let Form::Syntax(expr) = &self.form { Some(expr) } else { None }
    }

    pub fn operator(&self) -> Option<&BinaryOperator> {
        if let ast::Expr::BinaryOp { op, .. } = self.as_syntax()? { Some(op) } else { None }
    }

    pub fn function(&self) -> Option<&str> {
        if let Form::Call { name, .. } = &self.form { Some(name) } else { None }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self.form, Form::Call { is_aggregate: true, .. })
            || self.function().is_some_and(|name| OF_SESSIONS.contains(&name))
    }

    pub fn is_over(&self) -> bool {
        matches!(self.form, Form::Over(_))
    }

    pub fn is_stateful(&self) -> bool {
        self.function().is_some_and(expr::is_stateful)
    }

    pub fn side(&self) -> Option<usize> {
        if let Form::Column(side, _) | Form::Time(side) = self.form { Some(side) } else { None }
    }

    /// The first part, or itself, that passes `test`.
    pub fn find(&self, test: &impl Fn(&Term) -> bool) -> Option<&Term> {
        if test(self) { Some(self) } else { self.parts.iter().find_map(|part| part.find(test)) }
    }

    pub fn has(&self, test: impl Fn(&Term) -> bool) -> bool {
        self.find(&test).is_some()
    }

    /// Visits itself, and its parts unless `visitor` says that it is done with them.
    pub fn rewrite<E>(&mut self, visitor: &mut impl FnMut(&mut Term) -> Result<bool, E>) -> Result<(), E> {
        if visitor(self)? { Ok(()) } else { self.parts.iter_mut().try_for_each(|part| part.rewrite(visitor)) }
    }

    pub fn each(&mut self, visitor: &mut impl FnMut(&mut Term)) {
        self.parts.iter_mut().for_each(|part| part.each(visitor));
        visitor(self);
    }

    /// Its place with those of its parts.
    pub fn place(&self) -> Place {
        let places = self.parts.iter().map(Self::place);
        places.fold(self.at.clone(), |all, part| all.start.min(part.start)..all.end.max(part.end))
    }

    pub fn text(&self) -> String {
        self.tree(&mut HashMap::new()).to_string()
    }

    /// Makes it the column that holds its value, and returns what it was.
    pub fn become_column(&mut self, name: &str) -> Term {
        let column = Self::named(Form::Column(0, name.into()), &self.text(), &self.place());
        std::mem::replace(self, column)
    }

    fn identifier(&self, meaning: Meaning, meanings: &mut HashMap<String, Meaning>) -> ast::Expr {
        let mut spelled = self.spelled.clone();
        while *meanings.entry(spelled.clone()).or_insert(meaning.clone()) != meaning {
            spelled.push(' ');
        }
        ast::Expr::Identifier(Ident::with_span(span_of(&self.at), spelled))
    }

    /// `time` less the window, rounded to the decimals that a start can have.
    fn start(&self, size: i64, slide: i64) -> Term {
        let number = |digits: String| Self::literal(ast::Value::Number(digits, false), &self.at);
        let decimals = |nanos| seconds(nanos).split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let start =
            Self::named(Form::Stamp, "time", &self.at).binary(BinaryOperator::Minus, number(seconds(size)));
        match decimals(size).max(decimals(slide)) {
            0 => Term { is_bracketed: true, ..start },
            count => Self::call("round", vec![start, number(count.to_string())], &self.at),
        }
    }

    fn tree(&self, meanings: &mut HashMap<String, Meaning>) -> ast::Expr {
        let mut parts: Vec<ast::Expr> = self.parts.iter().map(|part| part.tree(meanings)).collect();
        let tree = match &self.form {
            Form::Column(_, name) => self.identifier(Meaning::Column(name.clone()), meanings),
            Form::Time(_) | Form::Stamp | Form::End => self.identifier(Meaning::Time, meanings),
            Form::Param(index) => self.identifier(Meaning::Param(*index), meanings),
            Form::Entry(name) => self.identifier(Meaning::Entry(name.clone()), meanings),
            Form::Alias(_) => self.identifier(Meaning::Entry(self.spelled.clone()), meanings),
            &Form::Start(size, slide) => self.start(size, slide).tree(meanings),
            Form::Over(_) | Form::Named(_) => parts.swap_remove(0),
            Form::Syntax(hollow) => {
                let mut tree = (**hollow).clone();
                operands(&mut tree).into_iter().flatten().zip(parts).for_each(|(slot, part)| *slot = part);
                tree
            }
            Form::Call { name, has_filter, .. } => {
                let filter = parts.pop_if(|_| *has_filter).map(Box::new);
                let argument =
                    |(value, term): (ast::Expr, &Term)| match (&term.form, FunctionArgExpr::Expr(value)) {
                        (Form::Named(name), arg) => FunctionArg::Named {
                            name: Ident::new(name),
                            arg,
                            operator: ast::FunctionArgOperator::Assignment,
                        },
                        (_, value) => FunctionArg::Unnamed(value),
                    };
                let mut args: Vec<_> = parts.into_iter().zip(&self.parts).map(argument).collect();
                args.extend(
                    (args.is_empty() && name == "count")
                        .then_some(FunctionArg::Unnamed(FunctionArgExpr::Wildcard)),
                );
                ast::Expr::Function(ast::Function {
                    name: vec![Ident::with_span(span_of(&self.at), name)].into(),
                    args: FunctionArguments::List(ast::FunctionArgumentList {
                        duplicate_treatment: None,
                        args,
                        clauses: Vec::new(),
                    }),
                    filter,
                    uses_odbc_syntax: false,
                    parameters: FunctionArguments::None,
                    within_group: Vec::new(),
                    null_treatment: None,
                    over: None,
                })
            }
        };
        if self.is_bracketed { ast::Expr::Nested(Box::new(tree)) } else { tree }
    }

    /// For an operator that reads what the query calls `input`.
    pub fn sql(&self, input: &str) -> Sql {
        let mut meanings = HashMap::new();
        let tree = self.tree(&mut meanings);
        Sql::of(Resolved { tree, meanings, input: input.into() }, &self.place())
    }
}
