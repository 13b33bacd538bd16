//! Gap markers in streams of events, which have none for most readers.
//!
//! A source's `timeout` and the end of a capture's shot still mean something to an alarm, to a
//! cycle and to a sink that splits. Those get the markers, also through a `select`.

use super::{Node, Op, Query};
use crate::diagnostic::Diagnostic;
use crate::plan::Split;

impl Node {
    fn heeds_marks(&self) -> bool {
        let split = self.as_sink().and_then(|sink| sink.rotation).map(|rotation| rotation.split);
        matches!(self.op, Op::Alarm(_) | Op::Cycles(_)) || matches!(split, Some(Split::Capture))
    }
}

/// For each node.
pub struct Marks {
    /// Whether it acts on markers among events, or passes them to one that does.
    pub takes: Vec<bool>,
    /// Whether it has such markers, and a reader that takes them.
    pub gives: Vec<bool>,
}

impl Query {
    pub fn marks(&self) -> Marks {
        let (mut takes, mut is_asked) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        for (id, node) in self.used().rev() {
            takes[id] = node.heeds_marks() || is_asked[id] && matches!(node.op, Op::Select(_));
            node.inputs.iter().for_each(|&input| is_asked[input] |= takes[id]);
        }
        let (mut has, mut gives) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        for (id, node) in self.used() {
            has[id] = match &node.op {
                Op::Source(source, _) => source.timeout.is_some(),
                Op::Select(_) => has[node.inputs[0]],
                op => matches!(op, Op::Capture(_)),
            };
            gives[id] = has[id] && is_asked[id] && !node.schema.marks_gaps();
        }
        Marks { takes, gives }
    }

    /// Of a `timeout` whose markers nobody gets, and of a sink that waits for markers in vain.
    pub(super) fn idle_marks(&self) -> Vec<Diagnostic> {
        let (marks, silences) = (self.marks(), self.silences());
        let alarms = || self.used().filter(|(_, node)| matches!(node.op, Op::Alarm(_)));
        let watched: Vec<_> = alarms().flat_map(|(_, alarm)| silences[alarm.inputs[0]].keys()).collect();
        let idle = self.used().filter(|&(id, node)| !marks.gives[id] && !node.schema.marks_gaps());
        let warn = |(id, node): (_, &Node)| {
            if let Some(sink) = node.as_sink().filter(|_| node.heeds_marks() && !marks.gives[node.inputs[0]])
            {
                let message = format!(
                    "`{}` has only events, and nothing ends a shot among them, so this sink never splits",
                    sink.from.value
                );
                return Some(
                    Diagnostic::warning(&sink.from.at, message)
                        .fix("let it read a `capture`, directly or through a `select`"),
                );
            }
            let timeout = node.as_source()?.timeout.as_ref().filter(|_| !watched.contains(&&id))?;
            let message = format!("no reader sees the silence of `{}`, since it has only events", node.name);
            let warning = Diagnostic::warning(&timeout.at, message).note("silence among events reaches only an alarm, and a cycle that reads them directly or through a `select`");
            Some(warning.fix("make its class \"step\", so that silence is a gap for every reader"))
        };
        idle.filter_map(warn).collect()
    }
}
