//! What an operator has to say about itself: as it is declared, as a node, and as each of its steps.
//!
//! No method and no field has a default, so that a forgotten fact is a compile error. An operator may say
//! by name that it is of a family, as with [`Draft::picking`] or [`Traits::row_by_row`].

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use super::model::{Model, Setting};
use super::{
    Builder, Clock, Code, Connector, Contract, Draft, Estimate, Facts, Footprint, Identity, InputQualities,
    Instructions, Node, NodeId, Offers, Output, Quality, Query, Site, Stage, State, Step, StepId, Stream,
    Traits, Trim, out_of_range,
};
use crate::diagnostic::{Diagnostic, Result};
use crate::expr::{Binder, Expr, Input, Schema};
use crate::plan::table::{Sql, Table, Value};
use crate::plan::{Companions, Globals, Name};
use crate::units::{Fraction, Rate};

/// An operator's line in the table of operators.
pub struct Syntax {
    /// The key of `[stream.NAME]` that chooses it, and the keys that go with that.
    pub key: &'static str,
    pub companions: &'static [&'static str],
    /// Each is given the value of `key`, and the stream's table.
    pub parse: fn(&Value, &Table, &Companions) -> Result<Arc<dyn Declaration>>,
    pub inputs: fn(&Value, &Table) -> Result<Vec<Name>>,
    /// Its part of the schema for editors.
    pub schema: &'static str,
}

/// An operator's keys, with no name resolved.
pub trait Declaration: Any + Debug + Send + Sync {
    /// How its rate follows from that of its inputs, by which `min_rate` is propagated upstream.
    fn throughput(&self) -> Throughput;
    fn typed(&self, typing: &mut Typing) -> Result<Typed>;
}

pub enum Throughput {
    /// It gives `keep` of `of` tuples, and no row depends on another tuple. So spare ones are of no use to it.
    Independent { keep: u32, of: u32 },
    /// It gives at most this share, and turns spare tuples into accuracy.
    Share(Fraction),
    /// It has this rate, and its inputs need at least that.
    Clocked(Rate),
}

impl Throughput {
    /// For an operator that gives a row for a tuple.
    pub fn unless(remembers: bool) -> Self {
        if remembers { Self::Share(1.into()) } else { Self::Independent { keep: 1, of: 1 } }
    }
}

/// What a node computes, with its expressions bound.
///
/// Two nodes on the same inputs run as one if their `Debug` texts are equal. So that text has to have
/// all that a result depends on, and should have no name or place.
pub trait Operator: Any + Debug + Send + Sync {
    fn facts(&self, draft: &Draft) -> Facts;
    fn exprs(&self) -> Vec<&Expr>;
    fn quality(&self, inputs: &InputQualities) -> Quality;
    /// The punctuations that pass it or free its state, of those that its inputs offer.
    fn contracts(&self, offers: &Offers) -> Vec<Contract>;
    /// Adds its steps, and returns the one that gives its result.
    fn lower(&self, builder: &mut Builder) -> Result<StepId>;
}

/// What one step does: an operator of the runtime, with its settings.
pub trait Work: Any + Debug + Send + Sync {
    fn traits(&self, step: &Step) -> Traits;
    fn identity(&self) -> Identity;
    /// Cuts what the `needed` columns of its result do not depend on, and notes in `inputs` those of each
    /// input that they do. Work that cannot leave a column out adds that to `needed`.
    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim;
    /// How much it writes. `site` has the envelopes of the earlier steps only.
    fn output(&self, site: &Site) -> Output;
    fn state(&self, site: &Site) -> State;
    fn cost(&self, site: &Site, state: &State) -> Estimate;
    /// Its cost on a Cortex-M4F.
    fn instructions(&self, site: &Site, state: &State) -> Instructions;
    fn footprint(&self, site: &Site) -> Footprint;
    /// Adds its functions and statics to the generated crate. `None` where a connector opens the step.
    fn emit(&self, code: &mut Code) -> Option<Stage>;
    /// What the simulator runs in its place.
    fn model(&self, setting: &mut Setting) -> Model;
}

/// A pass may look for a particular operator only to add what is safe to lack, such as an offer or a tuning.
macro_rules! downcasts {
    ($($interface:ident),*) => {$(
        impl dyn $interface {
            pub fn get<T: $interface>(&self) -> Option<&T> {
                (self as &dyn Any).downcast_ref()
            }

            pub fn is<T: $interface>(&self) -> bool {
                self.get::<T>().is_some()
            }
        }
    )*};
}
downcasts!(Connector, Declaration, Operator, Work);

/// What a stream is typed from.
pub struct Typing<'a> {
    pub stream: &'a Stream,
    /// All nodes so far, and those that it reads.
    pub query: &'a Query,
    pub ids: &'a [NodeId],
    pub inputs: &'a [&'a Node],
    pub globals: &'a Globals,
    /// Over the last input. It also collects the stream's warnings.
    pub binder: Binder<'a>,
}

impl Typing<'_> {
    pub fn is_keyed(&self) -> bool {
        !self.stream.keys.by.is_empty()
    }

    /// `names`, with the columns of each channel set in its place.
    pub fn names(&self, names: &[Name]) -> Result<Vec<Name>> {
        Ok(names.iter().map(|name| self.binder.names(name)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// An error at the operator's key.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.stream.operator_at, message.into())
    }

    pub fn scaled(&self, rate: Rate, factor: Fraction) -> Result<Rate> {
        rate.times(factor).ok_or_else(|| out_of_range(&self.stream.operator_at, &self.stream.name.value))
    }

    /// Binds a condition over the columns of the result.
    pub fn on(
        &mut self,
        sql: Option<&Sql>,
        schema: &Schema,
        rate: Rate,
        is_regular: bool,
    ) -> Result<Option<Expr>> {
        let mut binder =
            Binder::new(Input { name: &self.stream.name.value, schema, rate, is_regular }, self.globals);
        binder.precision = self.stream.precision;
        let condition = sql.map(|sql| binder.condition(sql)).transpose()?;
        self.binder.warnings.append(&mut binder.warnings);
        Ok(condition)
    }
}

/// What an operator makes of its inputs.
pub struct Typed {
    pub op: Arc<dyn Operator>,
    pub schema: Schema,
    pub rate: Rate,
    pub timestamps: Timestamps,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timestamps {
    On(Clock),
    Own,
    /// Its own, one at each multiple of its period.
    Periodic,
}

impl Typed {
    pub fn new(op: impl Operator, schema: Schema, rate: Rate, timestamps: Timestamps) -> Self {
        Self { op: Arc::new(op), schema, rate, timestamps }
    }

    /// With the columns and the timestamps of `input`.
    pub fn like(input: &Node, op: impl Operator) -> Self {
        Self::new(op, input.schema.clone(), input.rate, Timestamps::On(input.clock))
    }
}
