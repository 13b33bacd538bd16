//! Typed expressions. They are SQL, and mean what they mean in DuckDB, but that integers have 64 bits.

mod bind;
mod butterworth;
mod coefficients;
mod coerce;
mod control;
mod curves;
mod dimensions;
mod entries;
mod footprint;
mod functions;
pub mod instructions;
mod instruments;
mod integers;
mod interner;
mod measures;
mod modes;
mod octaves;
mod operators;
pub mod parse;
mod pulses;
mod resolved;
mod response;
mod scope;
mod sets;
mod single;
mod sound;
mod spectral;
mod stateful;
mod states;
mod statistics;
mod temporal;
mod velocity;

pub use bind::{Binder, Context, Input};
pub use butterworth::{Band, Filter, Timing};
pub use coerce::meeting;
pub use control::{System, constant};
pub use footprint::Formulas;
pub use functions::is_function;
pub use instruments::Instrument;
pub use interner::{Interner, intern};
pub use measures::{AGGREGATES, Accumulator, Measure};
pub use pulses::margin;
pub use scope::{Column, Schema};
pub use spectral::{SECOND_SIGNAL, is_of_band, is_of_bin};
pub use stateful::{Spacing, Stateful, is_called_in as remembers, is_stateful};
pub use states::{STATE, status_columns};
pub use statistics::{is_aggregate, median_nodes};

use crate::plan::{Class, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: Kind,
    pub ty: Type,
    /// `None` if it reads no column.
    pub class: Option<Class>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Null,
    Bool(bool),
    Int(i64),
    /// Finite, and exact in the expression's type.
    Float(f64),
    Text(String),
    /// Of the input.
    Column(usize),
    /// An earlier entry of the same `select`, `aggregate` or `columns`.
    Entry(usize),
    /// The timestamp in seconds; in a signal, since the source began.
    Time,
    /// `random()`, with the key of its sequence.
    Random(u64),
    /// What a method of one of the window's accumulators gives.
    Reading(usize, &'static str),
    /// A parameter by its position and its name, or an item of one that is a list.
    Param(usize, String, Option<usize>),
    /// A function that remembers, with its arguments.
    Stateful(Box<Stateful>, Vec<Expr>),
    /// A function of the user's, with a hash of its file.
    User(String, u64, Vec<Expr>),
    /// What a method of the window's spectra gives, for one of its signals, and a second or the edges of a band.
    Spectral(&'static str, Option<usize>, Vec<Expr>),
    /// Of doubles, as an argument.
    List(Vec<Expr>),
    /// To the expression's type.
    Cast(Box<Expr>),
    /// Both sides have the same type.
    Binary(BinaryOp, Box<[Expr; 2]>),
    Negate(Box<Expr>),
    Call(Function, Vec<Expr>),
    /// The first value, and a list to find it in.
    In(Vec<Expr>),
    /// Conditions with their results, and what is left.
    Case(Vec<[Expr; 2]>, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    And,
    Or,
}

/// A function of the runtime's `sql` module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: &'static str,
    /// Its estimated cost on its slowest path.
    pub nanos: u32,
}

/// The parts of a shared or a mutable [`Kind`], with the methods that borrow a list and a box in that way.
macro_rules! parts {
    ($kind:expr, $iter:ident, $borrow:ident) => {
        match $kind {
            Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) | Kind::Text(_) => vec![],
            Kind::Column(_) | Kind::Entry(_) | Kind::Reading(..) | Kind::Param(..) => vec![],
            Kind::Time | Kind::Random(_) => vec![],
            Kind::Cast(part) | Kind::Negate(part) => vec![part],
            Kind::Binary(_, sides) => sides.$iter().collect(),
            Kind::Call(_, all) | Kind::In(all) | Kind::List(all) => all.$iter().collect(),
            Kind::Stateful(_, all) | Kind::User(.., all) | Kind::Spectral(.., all) => all.$iter().collect(),
            Kind::Case(branches, rest) => branches.$iter().flatten().chain([rest.$borrow()]).collect(),
        }
    };
}

impl Expr {
    pub fn leaf(kind: Kind, ty: Type) -> Self {
        Self { kind, ty, class: None }
    }

    pub fn null(ty: Type) -> Self {
        Self::leaf(Kind::Null, ty)
    }

    pub fn boolean(value: bool) -> Self {
        Self::leaf(Kind::Bool(value), Type::Bool)
    }

    pub fn double(value: f64) -> Self {
        Self::leaf(Kind::Float(value), Type::F64)
    }

    pub fn column(index: usize, column: &Column) -> Self {
        Self { kind: Kind::Column(index), ty: column.ty, class: Some(column.class) }
    }

    /// An expression whose class follows from its parts.
    pub fn new(kind: Kind, ty: Type) -> Self {
        let mut expr = Self::leaf(kind, ty);
        expr.class = expr.parts().iter().filter_map(|part| part.class).max().map(|class| ty.class_of(class));
        expr
    }

    pub fn call(name: &'static str, nanos: u32, arguments: Vec<Expr>, ty: Type) -> Self {
        debug_assert!(
            instructions::of_call(name, &arguments).is_some(),
            "`{name}` has no cost on a Cortex-M4F"
        );
        Self::new(Kind::Call(Function { name, nanos }, arguments), ty)
    }

    pub fn binary(operator: BinaryOp, sides: [Expr; 2], ty: Type) -> Self {
        Self::new(Kind::Binary(operator, Box::new(sides)), ty)
    }

    pub fn cast(self, ty: Type) -> Self {
        if self.ty == ty { self } else { Self::new(Kind::Cast(Box::new(self.ready_for(ty))), ty) }
    }

    pub fn and(self, other: Self) -> Self {
        Self::binary(BinaryOp::And, [self, other], Type::Bool)
    }

    pub fn or(self, other: Self) -> Self {
        Self::binary(BinaryOp::Or, [self, other], Type::Bool)
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { Self::call("not", 1, vec![self], Type::Bool) } else { self }
    }

    pub fn absence(self) -> Self {
        Self::call("is_null", 1, vec![self], Type::Bool)
    }

    pub fn presence(self) -> Self {
        self.absence().negated_if(true)
    }

    pub fn parts(&self) -> Vec<&Expr> {
        parts!(&self.kind, iter, as_ref)
    }

    pub fn parts_mut(&mut self) -> Vec<&mut Expr> {
        parts!(&mut self.kind, iter_mut, as_mut)
    }

    /// Itself, and all parts within it.
    pub fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|expr| open.extend(expr.parts())))
    }

    /// Visits the same from left to right, each after its parts.
    pub fn each(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.parts_mut().into_iter().for_each(|part| part.each(visit));
        visit(self);
    }

    /// Visits each outermost call of a function that remembers.
    pub fn each_stateful(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match self.kind {
            Kind::Stateful(..) => visit(self),
            _ => self.parts_mut().into_iter().for_each(|part| part.each_stateful(visit)),
        }
    }

    pub fn as_entry(&self) -> Option<usize> {
        if let Kind::Entry(entry) = self.kind { Some(entry) } else { None }
    }

    pub fn as_column(&self) -> Option<usize> {
        if let Kind::Column(column) = self.kind { Some(column) } else { None }
    }

    pub fn remembers(&self) -> bool {
        self.contains(|kind| matches!(kind, Kind::Stateful(..)))
    }

    pub fn contains(&self, test: impl Fn(&Kind) -> bool) -> bool {
        self.walk().any(|expr| test(&expr.kind))
    }
}
