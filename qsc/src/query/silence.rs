//! The sensors that an alarm has to watch itself, since the operators between them drop their gap markers.

use std::collections::BTreeMap;

use super::{NodeId, Op, Query};
use crate::plan::JoinMode;

/// From when a stream shows that a source before it has timed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shows {
    Always,
    /// It marks a gap only where it has had a row.
    AfterFirstRow,
    Never,
}

impl Query {
    /// For each node, the sources with a `timeout` that it rests on.
    pub fn silences(&self) -> Vec<BTreeMap<NodeId, Shows>> {
        let (mut all, gives): (Vec<BTreeMap<NodeId, Shows>>, _) = (Vec::new(), self.marks().gives);
        for (id, node) in self.nodes.iter().enumerate() {
            let marks = |shows| if node.schema.marks_gaps() { shows } else { Shows::Never };
            let (inputs, own) = match &node.op {
                Op::Source(source, _) => {
                    all.push(source.timeout.iter().map(|_| (id, Shows::Always)).collect());
                    continue;
                }
                // An alarm has a state in any silence, and windows of events have rows.
                Op::Scan(_) | Op::Sink(..) | Op::Alarm(_) => (&[][..], Shows::Always),
                Op::Aggregate(own) if !own.heeds_gaps(self.nodes[node.inputs[0]].schema.marks_gaps()) => {
                    (&[][..], Shows::Always)
                }
                Op::Select(_) if gives[id] => (&node.inputs[..], Shows::Always),
                Op::Select(_) | Op::Where(_) => (&node.inputs[..], marks(Shows::Always)),
                // The other inputs go on, and give rows in which the silent one is NULL.
                Op::Join(join) if join.mode == JoinMode::Outer => (&node.inputs[..], Shows::AfterFirstRow),
                Op::Union(_) => (&node.inputs[..], Shows::AfterFirstRow),
                Op::Aggregate(_) | Op::Spectrum(_) | Op::Resample { .. } | Op::Join(_) => {
                    (&node.inputs[..], marks(Shows::AfterFirstRow))
                }
                Op::Capture(_) => (&node.inputs[..1], Shows::Never),
                Op::Cycles(_)
                | Op::Sample { .. }
                | Op::Groups(_)
                | Op::PerKey(_)
                | Op::Match(_)
                | Op::Rules(_) => (&node.inputs[..], Shows::Never),
            };
            let mut sources = BTreeMap::new();
            for (&source, &shows) in inputs.iter().flat_map(|&input| &all[input]) {
                let known = sources.entry(source).or_insert(own);
                *known = shows.max(*known);
            }
            all.push(sources);
        }
        all
    }
}
