//! A folder for each operator, with all that the compiler knows of it. `ir/operator.rs` has the interface.
//!
//! Some have no key of their own: `by` makes an operator `per_key` or `groups`, a `window` makes it `cycles` or `turns`,
//! and `keyed` and `punctuation` are what those with keys share. `require` has a table of its own, and `temporal` has
//! the steps of the temporal functions. `persist` keeps the totals of a `select` or a `machine`.

pub mod aggregate;
mod alarm;
mod capture;
mod cycles;
pub mod filter;
pub mod groups;
pub mod join;
mod keyed;
pub mod machine;
pub mod matching;
pub mod per_key;
pub mod persist;
pub mod punctuation;
mod rainflow;
pub mod require;
pub mod resample;
pub mod rules;
pub mod sample;
pub mod select;
pub mod sink;
pub mod source;
pub mod spectrum;
mod temporal;
pub mod turns;
pub mod union;

/// In the order in which messages list them.
pub const OPERATORS: &[crate::ir::Syntax] = &[
    filter::SYNTAX,
    select::SYNTAX,
    aggregate::SYNTAX,
    spectrum::SYNTAX,
    alarm::SYNTAX,
    capture::SYNTAX,
    resample::SYNTAX,
    sample::SYNTAX,
    join::SYNTAX,
    union::SYNTAX,
    matching::SYNTAX,
    rules::SYNTAX,
    machine::SYNTAX,
    rainflow::SYNTAX,
];

/// What nearly every file of an operator names.
mod prelude {
    pub use std::sync::Arc;

    pub use proc_macro2::{Ident, TokenStream};
    pub use quote::quote;

    pub use super::select::Select;
    pub(crate) use crate::diagnostic::error;
    pub use crate::diagnostic::{At, Diagnostic, Place, Result, counted, list};
    pub(crate) use crate::expr;
    pub use crate::expr::{Binder, Column, Context, Expr, Kind, Schema};
    pub use crate::ir::model::{Bias, Model, RandomVariable, Reader, Setting, Time, Tuple, Writer};
    pub use crate::ir::model::{forward, timed, transfer};
    pub use crate::ir::*;
    pub use crate::plan::table::{Sql, Table, Value};
    pub use crate::plan::{Class, Companions, Entry, Name, Type};
    pub use crate::rust::*;
    pub use crate::units::{Bytes, Fraction, Rate, Span};

    /// The input that `from` names.
    pub fn from(_: &Value, table: &Table) -> Result<Vec<Name>> {
        Ok(vec![table.require("from", "\"the name of a source or stream\"")?.reference()?])
    }
}
