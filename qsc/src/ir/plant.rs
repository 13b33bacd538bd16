//! A plant, with its expressions bound. It is no node, since it has no part in a live run.

use super::NodeId;
use crate::expr::Expr;

#[derive(Clone, Debug)]
pub struct Plant {
    pub source: NodeId,
    pub sink: NodeId,
    /// Over the columns of the sink, in the order in which they are computed.
    pub entries: Vec<Expr>,
    /// For each column of the source, the entry that has it before its `scale` and `offset`.
    pub columns: Vec<usize>,
    /// Whether it counts tuples, and so is computed only at those of the source. Any other also is when a value reaches it.
    pub is_sampled: bool,
}

/// What a device makes of a column that it is given.
#[derive(Clone, Copy, Debug)]
pub struct Driven {
    pub column: usize,
    pub limits: [f64; 2],
    pub safe: f64,
}
