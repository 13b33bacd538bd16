//! A delay, kept apart by where the time goes.

use std::ops::Add;

use crate::ir::{Circuit, Query, Step};
use crate::units::Span;

#[derive(Clone, Copy, Debug, Default)]
pub struct Lag {
    /// A board converts a scan, and its driver gathers scans before they can be read. A card has sound queued.
    pub device: Span,
    /// A tuple is under way from the sender that stamped it.
    pub link: Span,
    /// A source waits for tuples that are out of order, and for the end of a hole that it bridges.
    pub disorder: Span,
    /// A filter needs samples after the instant that it gives.
    pub look_ahead: Span,
    /// A join waits for events that may still pair, or for the samples that it interpolates, and a
    /// capture for its trigger.
    pub partner: Span,
    /// Under the average rate: consumers start late enough to outlast every deficit.
    pub lead: Span,
    /// Tuples wait for the next release of a task.
    pub batching: Span,
    /// A burst takes several periods to work off.
    pub bursts: Span,
    /// Waking up, running and being preempted.
    pub running: Span,
}

impl Lag {
    /// Each part with its JSON key and its words.
    pub fn parts(&self) -> [(&'static str, &'static str, Span); 9] {
        [
            ("device_s", "in the device", self.device),
            ("link_s", "on the link", self.link),
            ("disorder_s", "waiting for disorder", self.disorder),
            ("look_ahead_s", "look-ahead", self.look_ahead),
            ("join_s", "waiting at joins", self.partner),
            ("lead_time_s", "lead times", self.lead),
            ("batching_s", "batching", self.batching),
            ("bursts_s", "working off bursts", self.bursts),
            ("response_s", "waking and running", self.running),
        ]
    }

    pub fn total(&self) -> Span {
        self.parts().iter().map(|part| part.2).sum()
    }

    /// What shorter periods would shorten.
    pub fn scheduled(&self) -> Span {
        self.batching + self.bursts + self.running
    }

    /// The greatest of `lags`.
    pub fn longest(lags: impl IntoIterator<Item = Lag>) -> Lag {
        lags.into_iter().max_by_key(Lag::total).unwrap_or_default()
    }

    /// What `step` itself waits for at one of its inputs.
    pub fn at_port(step: &Step, port: usize) -> Lag {
        let wait = step.inputs[port].wait;
        let (partner, look_ahead) =
            if step.inputs.len() > 1 { (wait, Span::ZERO) } else { (Span::ZERO, wait) };
        Lag { partner, look_ahead, ..Lag::default() }
    }
}

impl Add for Lag {
    type Output = Lag;
    fn add(self, other: Lag) -> Lag {
        Lag {
            device: self.device + other.device,
            link: self.link + other.link,
            disorder: self.disorder + other.disorder,
            look_ahead: self.look_ahead + other.look_ahead,
            partner: self.partner + other.partner,
            lead: self.lead + other.lead,
            batching: self.batching + other.batching,
            bursts: self.bursts + other.bursts,
            running: self.running + other.running,
        }
    }
}

/// How long a tuple stays in the device of `step`, if that has one.
pub fn in_device(query: &Query, step: &Step) -> Span {
    step.connector(query).map_or(Span::ZERO, |connector| connector.timing(&query.nodes[step.node]).wait)
}

/// For each step, its lag on an infinitely fast machine.
pub fn inherent(query: &Query, circuit: &Circuit) -> Vec<Lag> {
    let mut lags: Vec<Lag> = Vec::new();
    for step in &circuit.steps {
        let through = |port: usize| lags[step.inputs[port].from] + Lag::at_port(step, port);
        let node = &query.nodes[step.node];
        let lag = match node.as_source().filter(|_| step.inputs.is_empty()) {
            Some(source) => {
                Lag { link: source.link_delay(), disorder: source.wait(step.rate), ..Lag::default() }
            }
            None => Lag::longest((0..step.inputs.len()).map(through)),
        };
        lags.push(lag + Lag { device: in_device(query, step), ..Lag::default() });
    }
    lags
}
