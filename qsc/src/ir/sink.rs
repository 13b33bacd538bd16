//! `[sink.NAME]`: what every sink has, whatever its connector.

use std::sync::Arc;

use super::{Connector, SinkConnector};
use crate::diagnostic::At;
use crate::plan::{Cost, Expected, Name, Store};
use crate::units::{Rate, Span};

/// What the name of a requirement's own sink begins with.
pub const VERDICTS: &str = "require.";

#[derive(Clone, Debug)]
pub struct Sink {
    pub name: Name,
    pub from: Name,
    pub kind: At<&'static str>,
    pub connector: Arc<dyn SinkConnector>,
    /// How long writing may stall before rows are lost.
    pub queue: Span,
    /// Whether a hand-over that adds it runs its query over the retained history first.
    pub backfill: bool,
    pub qos: Qos,
    pub cost: Cost,
    pub expected: Option<Expected>,
}

impl Sink {
    /// Whether it is that of a requirement, and has no table of its own.
    pub fn is_of_verdicts(&self) -> bool {
        self.name.at == self.from.at && self.name.value.strip_prefix(VERDICTS) == Some(&self.from.value)
    }

    /// Set if it keeps its rows in an archive.
    pub fn store(&self) -> Option<&Store> {
        (&*self.connector as &dyn Connector).get()
    }
}

/// The dissertation's quality request, Req(F, I, R, D).
#[derive(Clone, Debug, Default)]
pub struct Qos {
    pub max_delay: Option<At<Span>>,
    pub min_rate: Option<At<Rate>>,
    pub max_inconsistency: Option<At<Span>>,
    pub min_frequency: Option<At<Rate>>,
}
