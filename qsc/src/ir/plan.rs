//! The plan as it is written: every key read and checked on its own, no name resolved yet.

use std::sync::Arc;

use qsc_core::Zone;

use super::{Declaration, Sink, Source};
use crate::diagnostic::{At, Place};
use crate::plan::{
    Cost, Derivation, Globals, Keys, Name, Persist, PlantTable, Precision, Schedule, Statement, Target,
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub globals: Globals,
    pub sources: Vec<Source>,
    pub streams: Vec<Stream>,
    /// The streams with `sql`, until they are rewritten as others.
    pub statements: Vec<Statement>,
    pub sinks: Vec<Sink>,
    pub plants: Vec<PlantTable>,
    pub schedule: Schedule,
    pub target: Target,
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub name: Name,
    pub inputs: Vec<Name>,
    pub operator: Arc<dyn Declaration>,
    /// Where the operator's key stands.
    pub operator_at: Place,
    /// `class = "event"`.
    pub as_events: bool,
    pub precision: Precision,
    pub keys: Keys,
    /// The clocks that its windows follow.
    pub zone: Option<At<Zone>>,
    pub cost: Cost,
    pub persist: Option<Persist>,
    /// Set for those of a query but the last.
    pub derivation: Option<Derivation>,
}

impl Stream {
    /// The name of the table that declares it.
    pub fn table(&self) -> &str {
        &self.derivation.as_ref().map_or(&self.name, |derivation| &derivation.statement).value
    }
}
