//! The values that passes hand on, and the interfaces by which they ask an operator about itself.
//!
//! A [`Plan`] is typed as a [`Query`] of nodes, and each node is lowered to steps of a [`Circuit`].
//! Nothing here knows any operator or connector: `operator.rs` has the traits that each implements,
//! and `connector.rs` those of a connector.

mod circuit;
mod code;
mod connector;
mod contract;
mod cost;
mod encoding;
mod envelope;
mod facts;
mod footprint;
mod instructions;
mod liveness;
mod lowering;
mod marks;
pub mod model;
mod names;
mod operator;
mod plan;
mod plant;
mod quality;
mod query;
mod sink;
mod source;
mod state;
mod warm_up;
mod wiring;

pub use {circuit::*, code::*, contract::*, cost::*, encoding::*, envelope::*, facts::*, liveness::*};
pub use {connector::*, footprint::*, instructions::*, plant::*, sink::*, source::*, wiring::*};
pub use {lowering::*, names::*, operator::*, plan::*, quality::*, query::*, state::*, warm_up::*};
