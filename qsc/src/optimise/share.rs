//! Finds the streams that are equal, and lets the first run for all.

use std::any::Any;
use std::collections::HashMap;

use crate::contract::Accordance;
use crate::ir::{Clock, Node, NodeId, Query, Section, Terms};
use crate::plan::Cost;

/// For each node, the equal ones that it runs for, and the one that runs for it.
#[derive(Debug)]
pub struct Sharing {
    pub twins: Vec<Vec<NodeId>>,
    pub runs_as: Vec<NodeId>,
}

fn declared(Cost { per_tuple, per_period, volume }: &Cost) -> String {
    format!("{per_tuple:?} {:?} {volume:?}", per_period.as_ref().map(|cost| cost.value))
}

/// What frees its state, and the punctuations for which it has steps: those of several inputs.
fn agreed(node: &Node, terms: &Terms) -> String {
    let merged = (node.inputs.len() > 1).then_some(&terms.chosen);
    format!("{:?} {:?} {merged:?}", terms.offered, terms.frees_by())
}

/// For each node, what its readers' use of gap markers makes of its steps. Only nodes that have
/// the same steps are merged, so that one which joins a running plan changes none.
fn markings(query: &Query) -> Vec<[bool; 3]> {
    let (marks, mut has_plain_reader) = (query.marks(), vec![false; query.nodes.len()]);
    for (id, node) in query.used() {
        node.inputs.iter().for_each(|&input| has_plain_reader[input] |= !marks.takes[id]);
    }
    let marking = |(id, node): (NodeId, &Node)| {
        let takes = marks.takes[id] && node.inputs.iter().any(|&input| marks.gives[input]);
        [takes, marks.gives[id], marks.gives[id] && has_plain_reader[id]]
    };
    query.nodes.iter().enumerate().map(marking).collect()
}

/// A twin stays in `query` with its name and columns, but is no longer used. Unless `merges`,
/// there are none.
pub fn share(query: &mut Query, Accordance { terms, .. }: &mut Accordance, merges: bool) -> Sharing {
    let count = query.nodes.len();
    let mut sharing = Sharing { twins: vec![Vec::new(); count], runs_as: (0..count).collect() };
    if !merges {
        return sharing;
    }
    let (markings, mut first) = (markings(query), HashMap::new());
    for (id, node) in query.nodes.iter_mut().enumerate() {
        node.inputs.iter_mut().for_each(|input| *input = sharing.runs_as[*input]);
        if let Clock::Own(maker) = &mut node.clock {
            *maker = sharing.runs_as[*maker];
        }
        if !node.is_used || !matches!(node.section, Section::Stream) || node.persist.is_some() {
            continue;
        }
        let meaning = (Any::type_id(&*node.op), format!("{:?}", node.op));
        let settings = [
            format!("{:?} {:?}", node.schema.shape(), node.rate),
            declared(&node.cost),
            agreed(node, &terms[id]),
        ];
        let equal = *first.entry((node.inputs.clone(), meaning, settings, markings[id])).or_insert(id);
        if equal != id {
            (sharing.runs_as[id], node.is_used) = (equal, false);
            sharing.twins[equal].push(id);
            let chosen = terms[id].chosen.clone();
            terms[equal].chosen.extend(chosen);
        }
    }
    sharing
}
