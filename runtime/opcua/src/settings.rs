//! What the compiler bakes in.

use crate::Type;

/// What protects a connection, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Security {
    None,
    Sign,
    Encrypt,
}

impl Security {
    /// As a plan spells it.
    pub fn name(self) -> &'static str {
        ["none", "sign", "encrypt"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Every sample is asked for, even if it has the value of the one before.
    Continuous,
    Step,
    /// It is NULL in the rows in which its node has not changed.
    Event,
}

#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    /// Its place in [`Subscription::nodes`].
    pub node: usize,
    /// Which, if the node is an array.
    pub element: Option<usize>,
    pub ty: Type,
    pub class: Class,
}

/// Its times are in nanoseconds.
#[derive(Debug)]
pub struct Subscription {
    /// Each once, as `ns=2;s=Speed` or `nsu=urn:line;i=7`.
    pub nodes: &'static [&'static str],
    pub columns: &'static [Column],
    /// How often the server samples each node, and how often it sends what has changed.
    pub sampling_interval: i64,
    pub publish_interval: i64,
    /// How many changes of each node it keeps until then.
    pub queue_size: u32,
    /// How long a change waits for those of other nodes.
    pub hold: i64,
    /// How long after its timestamp a row may arrive, unless it is stamped on arrival.
    pub link_delay: Option<i64>,
    /// Whether a value whose status is uncertain counts as good.
    pub keeps_uncertain: bool,
}
