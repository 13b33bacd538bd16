//! A stream with `sql`, and the bounds that stand beside it.

use super::table::Sql;
use super::{Cost, Keys, Name, Persist, Precision};
use crate::diagnostic::{At, Place};

#[derive(Clone, Debug)]
pub struct Statement {
    pub name: Name,
    pub sql: Sql,
    pub key_at: Place,
    /// For each of its operators that has keys. It has no `by`.
    pub keys: Keys,
    pub max_per_key: PerInput,
    /// For each of its windows.
    pub zone: Option<At<qsc_core::Zone>>,
    pub as_events: bool,
    pub precision: Precision,
    pub cost: Cost,
    pub persist: Option<Persist>,
}

#[derive(Clone, Debug)]
pub enum PerInput {
    All(Option<At<u64>>),
    /// By the names that the query gives the inputs of its joins.
    Each(Vec<(Name, At<u64>)>),
}

/// Where a stream that the plan does not name comes from.
#[derive(Clone, Debug)]
pub struct Derivation {
    pub statement: Name,
    /// What the query calls it, as a subquery or as an input of a join or a union.
    pub label: Option<String>,
    /// For the union of an ASOF JOIN: the input that is its left side.
    pub leading: Option<usize>,
}
