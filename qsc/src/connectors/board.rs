//! What devices share whose channels are read together, as a board's or a sound card's are: the scan as a node of the
//! query, and the clock that it gives to all that it feeds.

use super::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::expr::{Column, Expr, Schema};
use crate::graph::components;
use crate::operators::source::{Read, Receive, Tap, Wanted};
use crate::plan::{Cost, DataRate};

/// The values of `clock`, and whether timestamps drift with the device.
pub const CLOCKS: [(&str, bool); 2] = [("host", false), ("board", true)];

/// The key of its scan is part of that of a source's step.
pub fn source_traits() -> SourceTraits {
    SourceTraits { time_base: TimeBase::Device, rate_setter: RateSetter::Plan, state_key: String::new() }
}

/// Adds the static of the type `ty` that says what a source takes of its `scan`, and returns its path.
pub fn emit_share(wiring: &mut Wiring, ty: TokenStream, scan: TokenStream) -> TokenStream {
    let node = wiring.node();
    let Some(Receive { tap: Tap::Entries(entries, _), .. }) = node.op.get() else {
        unreachable!("it has a scan")
    };
    let entries = entries.iter().copied().map(number);
    let value = quote!(#ty { scan: #scan, entries: &[#(#entries),*] });
    wiring.settings(&format!("What `{}` takes of its scan.", node.name), ty, value)
}

#[derive(Debug)]
pub struct Scanned {
    /// As a report calls its device.
    pub place: String,
    /// The number of each entry's channel.
    pub channels: Vec<u64>,
    /// The time between its conversions, and the longest until a scan can be read. `None` if it is read synchronously.
    pub paced: Option<(Span, Span)>,
    pub state_key: String,
    /// What to do if it meets another clock.
    pub one_clock: &'static str,
}

impl Scanned {
    /// It has the name of its `fastest` source.
    pub fn node(self, connector: Arc<dyn Connector>, fastest: &Wanted, rate: Rate) -> Node {
        let column = |channel| Column::new(&format!("channel {channel}"), Type::F64, Class::Continuous);
        let (schema, is_polled) = (Schema(self.channels.iter().map(column).collect()), self.paced.is_none());
        let typed = Typed::new(self, schema, rate, Timestamps::On(Clock::Grid(Span::ZERO)));
        Node {
            beat: is_polled.then_some(rate),
            // The reads are what such a source costs.
            cost: if is_polled { fastest.source.cost.clone() } else { Cost::default() },
            is_used: fastest.is_used,
            ..Node::new(&Query::default(), &fastest.source.name, Vec::new(), Section::Scan(connector), typed)
        }
    }
}

impl Operator for Scanned {
    fn facts(&self, _: &Draft) -> Facts {
        Facts {
            name: "scan",
            marks: Marks::Ignores,
            silence: Vec::new(),
            leaves_gaps: false,
            yields: Yield::Fixed,
            mean_rate: MeanRate::Fixed,
            ends: None,
            start_up: Span::ZERO,
            warm_ups: Vec::new(),
            keys: Vec::new(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        Vec::new()
    }

    /// A synchronous read happens at some time in its turn.
    fn quality(&self, inputs: &InputQualities) -> Quality {
        Quality {
            frequency: None,
            inconsistency: if self.paced.is_none() { inputs.response.seconds() } else { 0.0 },
        }
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let wait = self.paced.map_or(Span::ZERO, |(_, wait)| wait);
        let step = builder.origin(
            "scan",
            builder.node.schema.clone(),
            Read::scan(self.state_key.clone(), self.channels.len(), wait),
        );
        Ok(builder.add(Step { end: Some(End::Scan), ..step }))
    }
}

/// Gives each node the scan whose device keeps its time, and refuses what that or its beat rules out.
pub fn assign_clocks(Query { nodes, refusals, .. }: &mut Query, data_rate: DataRate) {
    let component = components(nodes.iter().map(|node| if node.is_used { &node.inputs[..] } else { &[] }));
    let mut clocks = vec![None; nodes.len()];
    for (id, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_used) {
        if node.beat.is_some() && data_rate == DataRate::Average {
            let what = if node.as_sink().is_some() { "writes" } else { "reads" };
            let message =
                format!("`{}` {what} at fixed instants, which the average rate does not keep", node.name);
            let mut error = Diagnostic::error(&node.at, message);
            if node.as_sink().is_some() {
                error = error.note("with constant_delay = false, it needs none, and values leave in bursts");
            }
            refusals.push((id, error.into()));
        }
        let Some(&Scanned { paced: Some(_), one_clock, .. }) = node.op.get() else { continue };
        if let Some(other) = clocks[component[id]].replace(id) {
            let message = format!(
                "`{}` and `{}` meet in a join, but two clocks scan them, which would drift apart",
                nodes[other].name, node.name
            );
            refusals.push((id, Diagnostic::error(&node.at, message).fix(one_clock).into()));
        }
    }
    nodes.iter_mut().zip(component).for_each(|(node, component)| node.device_clock = clocks[component]);
}
