//! What the tables of a plan are made of: values, names, types, parameters, and the keys that no one operator or connector has.

pub mod archive;
pub mod columns;
pub mod cost;
pub mod dialect;
pub mod entries;
pub mod expected;
mod functions;
pub mod keys;
pub mod limits;
pub mod params;
mod parts;
pub mod persist;
pub mod plant;
mod platform;
mod precision;
pub mod punctuation;
mod sets;
pub mod settings;
mod statement;
pub mod table;
mod types;
pub mod zone;

pub use archive::{Archive, Store};
pub use columns::{Cell, Scaling, TIME_UNITS, TimeColumn};
pub use cost::{Cost, PeriodCost, Volume};
pub use dialect::Dialect;
pub use entries::{Entry, Recurrence};
pub use expected::Expected;
pub use functions::{Functions, RustType, Signature};
pub use keys::Keys;
pub use params::{Param, Setting};
pub use parts::{LeftOut, Part};
pub use persist::Persist;
pub use plant::PlantTable;
pub use platform::{Chip, Platform};
pub use precision::Precision;
pub use punctuation::{Pattern, REMEMBERED};
pub use sets::NUMBER;
pub use settings::{DataRate, RunTime, Schedule, Target, Wait};
pub use statement::{Derivation, PerInput, Statement};
pub use table::Sql;
pub use types::Type;

use crate::diagnostic::{At, Result};
use table::Table;

pub type Name = At<String>;

/// What every expression can use.
#[derive(Clone, Debug, Default)]
pub struct Globals {
    pub params: Vec<Param>,
    pub functions: Option<Functions>,
}

impl Globals {
    /// No function of the user's may have a name that `is_built_in`.
    pub fn parse(root: &Table, companions: &Companions, is_built_in: fn(&str) -> bool) -> Result<Self> {
        let functions = |value: &table::Value| functions::parse(value, companions, is_built_in);
        Ok(Self { params: params::parse(root)?, functions: root.optional("functions", functions)? })
    }

    /// The parameter `name`: as it is spelled, or else whatever its case.
    pub fn param(&self, name: &str) -> Option<usize> {
        let names = || self.params.iter().map(|param| &param.name.value);
        let exact = names().position(|declared| declared == name);
        exact.or_else(|| names().position(|declared| declared.eq_ignore_ascii_case(name)))
    }
}

/// What a column's value is between tuples: the dissertation's DS, CS and ES. A value that is
/// computed from several columns has the greatest of their classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Step,
    Continuous,
    Event,
}

impl Class {
    pub const NAMES: [(&str, Class); 3] =
        [("continuous", Class::Continuous), ("step", Class::Step), ("event", Class::Event)];

    pub fn name(self) -> &'static str {
        table::name_of(&Self::NAMES, self)
    }
}

/// The files that a plan names for the compiler to read, each with its text or why it has none.
#[derive(Clone, Debug, Default)]
pub struct Companions(pub Vec<(String, std::result::Result<String, String>)>);

impl Companions {
    pub fn text(&self, name: &str) -> std::result::Result<&str, &str> {
        let found = self.0.iter().find(|(other, _)| other == name);
        found.map_or(Err("no file was given for it"), |(_, text)| text.as_deref().map_err(String::as_str))
    }
}
