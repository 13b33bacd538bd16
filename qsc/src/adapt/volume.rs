//! Under the average rate: streams that did not keep to their statistics.
//!
//! A breach shows at a ring, which may be far from its cause (section 9.2.1). So each stream's own
//! history is held against its band. Only if that convicts none do all grow that it cannot clear.

use super::evidence::{Evidence, Finding, Need};
use super::jitter::{self, Band, Output};
use super::predict::{Point, Prediction, predict};
use super::sources;
use crate::ir::{Node, NodeId, Query, Source, Yield};
use crate::operators::filter::Where;
use crate::operators::select::Select;
use crate::overrides::{self, is_free_source};
use crate::plan::{DataRate, Volume};
use crate::profile::Figure;
use crate::profile::figure::simplest;
use crate::units::{Fraction, significant, to_f64};

/// For an operator whose runs can only be estimated, the share by which they may be off.
const TOLERANCE: f64 = 0.05;
/// The denominator of the finest `output`.
const FINEST: i128 = 1_000_000_000;

/// Of a band.
#[derive(Clone, Copy, Default, PartialEq)]
struct Sides {
    deficit: bool,
    surplus: bool,
}

/// A stream whose volume depends on its data.
struct Suspect<'a> {
    evidence: &'a Evidence<'a>,
    id: NodeId,
    node: Node,
    windows: Vec<Output>,
    is_whole: bool,
    /// The assumed bo, and the one that its history predicts.
    mean: f64,
    prediction: Option<Prediction>,
}

fn depends_on_data(query: &Query, id: NodeId) -> bool {
    let node = &query.nodes[id];
    let drops = |id: NodeId| {
        query.nodes[id].as_source().map_or(query.nodes[id].facts.leaves_gaps, Source::is_irregular)
    };
    let has_gaps = |&input: &NodeId| {
        query.nodes[input].schema.marks_gaps() && query.upstream(input).into_iter().any(drops)
    };
    match node.facts.yields {
        Yield::Fixed => is_free_source(node),
        Yield::Runs(_) => node.cost.volume.is_some(),
        Yield::Gaps => node.cost.volume.is_some() || node.inputs.iter().any(has_gaps),
        Yield::Tuples | Yield::Values => true,
    }
}

/// Whether its runs are known exactly, and it writes from the first.
fn is_exact(node: &Node) -> bool {
    node.as_source().is_some() || node.op.is::<Where>() || node.op.is::<Select>()
}

/// A join counts the tuples of all inputs together, of which its runs are the fastest input's share.
fn outputs(evidence: &Evidence, query: &Query, id: NodeId) -> Option<Vec<Output>> {
    let (circuit, node) = (&evidence.analysis.circuit, &query.nodes[id]);
    let steps = circuit.steps_of(id);
    let reader = steps.clone().find(|&step| circuit.steps[step].inputs.len() > 1).or(steps.clone().next())?;
    let rates = circuit.steps[reader].inputs.iter().map(|port| match &circuit.steps[port.from] {
        step if step.node == id => step.planned_rate.hertz(),
        step => query.nodes[step.node].planned_rate.hertz(),
    });
    let share = query.input_rate(node).hertz() / rates.sum::<f64>() / to_f64(node.run_size());
    let windows = evidence.step(reader).windows.iter().zip(&evidence.step(steps.last()?).windows);
    let windows = windows.map(|(read, last)| Output {
        runs: read.taken * share,
        written: last.written,
        straying: Band { deficit: last.deficit, surplus: last.surplus },
    });
    Some(windows.collect())
}

impl<'a> Suspect<'a> {
    /// `query` has the rates that the findings upstream give.
    fn new(evidence: &'a Evidence, query: &Query, id: NodeId) -> Option<Self> {
        let node = query.nodes[id].clone();
        let is_whole = evidence.is_whole(evidence.analysis.circuit.steps_of(id).next()?);
        if let Some(source) = node.as_source() {
            // After a hand-over it may begin with a backlog, which only a source with `time` can add to.
            let is_whole = is_whole && evidence.run.hand_overs.is_empty();
            let mut windows = sources::outputs(evidence, id);
            windows.retain(|_| is_whole || source.is_irregular());
            return Some(Self { evidence, id, node, windows, is_whole, mean: 1.0, prediction: None });
        }
        let mut windows = outputs(evidence, query, id)?;
        if is_whole && !is_exact(&node) {
            // The bounds allow for what it misses until its first window or filter is full.
            windows
                .drain(..windows.iter().position(|window| window.written > 0.0).map_or(0, |first| first + 1));
        }
        let points: Vec<Point> = windows.iter().map(Output::point).collect();
        let mean = to_f64(overrides::output(query, &node));
        Some(Self { evidence, id, node, windows, is_whole, mean, prediction: predict(&points) })
    }

    /// With the tuple that the bounds add for rounding, and what a source keeps back.
    fn band(&self) -> Band {
        let Volume { deficit, surplus, .. } = overrides::volume(&self.node);
        match self.node.as_source() {
            Some(source) => {
                let kept =
                    (source.link_delay() + source.wait(self.node.rate)).seconds() * self.node.rate.hertz();
                Band { deficit: deficit + kept + 1.0, surplus: surplus + 1.0 }
            }
            None if self.mean.fract() == 0.0 => Band { deficit, surplus },
            None => Band { deficit: deficit.max(1.0 - surplus), surplus },
        }
    }

    fn beyond(&self, found: Band) -> Sides {
        // A source that found its ring full was behind through no fault of its own.
        let was_held_up =
            self.node.as_source().is_some() && self.evidence.run.has_breach("ring_full", &self.node.name);
        let band = self.band();
        Sides {
            deficit: found.deficit > band.deficit + 1e-6 && !was_held_up,
            surplus: found.surplus > band.surplus + 1e-6,
        }
    }

    /// How far its total has strayed at least. Within a window, a source is held against its turns,
    /// which are not evenly spaced while it catches up. So for one, only the windows' ends count.
    fn certain(&self) -> Band {
        let straying =
            |window: &Output| if self.node.as_source().is_some() { Band::default() } else { window.straying };
        let windows: Vec<Output> =
            self.windows.iter().map(|window| Output { straying: straying(window), ..*window }).collect();
        jitter::of_volume(&windows, self.mean).at_least
    }

    /// The sides that its history shows it to have left.
    fn proven(&self) -> Sides {
        if !is_exact(&self.node) {
            let recent = &self.windows[self.prediction.map_or(0, |prediction| prediction.from)..];
            let doubt = 2.0 + TOLERANCE * self.mean * recent.iter().map(|window| window.runs).sum::<f64>();
            let last = jitter::of_volume(recent, self.mean).last;
            return self.beyond(Band { deficit: -last - doubt, surplus: last - doubt });
        }
        let (found, band) = (self.certain(), self.band());
        if self.is_whole {
            return self.beyond(found);
        }
        // The history may begin anywhere within the band, and a source's may begin with a backlog.
        let found = Band { deficit: found.deficit - band.surplus, surplus: found.surplus - band.deficit };
        let is_doubtful = self.node.as_source().is_some() && self.breached() == Sides::default();
        if is_doubtful { Sides::default() } else { self.beyond(found) }
    }

    /// The sides that would explain a breach downstream.
    fn breached(&self) -> Sides {
        let query = &self.evidence.analysis.query;
        let has = |kinds: &[&str]| {
            let has_one =
                |node: &Node| kinds.iter().any(|kind| self.evidence.run.has_breach(kind, &node.name));
            query.used().any(|(id, node)| has_one(node) && query.upstream(id).contains(&self.id))
        };
        Sides { deficit: has(&["ring_empty"]), surplus: has(&["ring_full", "delay_exceeded"]) }
    }

    /// Those of them that its history cannot clear it of.
    fn possible(&self) -> Sides {
        let breached = self.breached();
        let found = self.beyond(jitter::of_volume(&self.windows, self.mean).at_most);
        let source = self.node.as_source();
        let is_fully_seen = self.is_whole && !self.windows.is_empty();
        if source.is_some_and(|source| !source.is_irregular()) {
            Sides::default()
        } else if is_fully_seen && (source.is_some() || self.node.op.is::<Where>()) {
            Sides { deficit: breached.deficit && found.deficit, surplus: breached.surplus && found.surplus }
        } else {
            breached
        }
    }

    /// The predicted bo, if chance does not explain how it differs from the assumed one.
    fn shift(&self) -> Option<(Fraction, Prediction)> {
        let prediction = self.prediction.filter(|it| (it.value - self.mean).abs() > 2.0 * it.error)?;
        let runs: f64 = self.windows[prediction.from..].iter().map(|window| window.runs).sum();
        // Of all the values that the history cannot tell apart, a round one is the likeliest.
        let doubt = (prediction.error / 2.0).max(1.0 / runs);
        let most = if self.node.op.is::<Where>() { FINEST } else { FINEST * FINEST };
        let fraction = |value: f64| Fraction::new(((value * FINEST as f64) as i128).clamp(1, most), FINEST);
        let (low, high) = (fraction(prediction.value - doubt), fraction(prediction.value + doubt));
        (!(to_f64(low)..=to_f64(high)).contains(&self.mean)).then(|| (simplest(low, high), prediction))
    }

    fn findings(&self, sides: Sides, is_proven: bool) -> Vec<Finding> {
        let finding = |figure, need, why| Finding { owner: Some(self.id), figure, need, why };
        let (shift, before) = (self.shift(), self.certain());
        let found = shift.map_or(jitter::of_volume(&self.windows, self.mean), |(output, prediction)| {
            jitter::of_volume(&self.windows[prediction.from..], to_f64(output))
        });
        let mut findings = Vec::from_iter(shift.map(|(output, Prediction { model, value, from, .. })| {
            let (model, value, count) = (model.name(), significant(value, 4), self.windows.len() - from);
            let why =
                format!("{model} predicts {value} from the last {count} of {} windows", self.windows.len());
            finding(Figure::Output, Need::Exactly(output), why)
        }));
        let (band, now) = (self.band(), found.at_most);
        for (figure, is_left, seen, needed, allowed, words) in [
            (Figure::Deficit, sides.deficit, before.deficit, now.deficit, band.deficit, "behind"),
            (Figure::Surplus, sides.surplus, before.surplus, now.surplus, band.surplus, "ahead of"),
        ] {
            let why = match (is_left, is_proven) {
                (true, true) => format!("its total was {seen:.0} tuples {words} the assumed mean"),
                (true, false) => "it may have caused a breach downstream that no history explains".into(),
                _ if shift.is_some() && needed > allowed => {
                    format!("its total was up to {needed:.0} tuples {words} the new mean")
                }
                _ => continue,
            };
            findings.push(finding(figure, Need::Beyond(needed), why));
        }
        findings
    }
}

/// Goes downstream, so that each stream is judged by the rates that its inputs are found to have.
fn pass(evidence: &Evidence, is_proven: bool) -> Vec<Finding> {
    let (ran, nodes) = (&evidence.analysis.query, evidence.analysis.query.nodes.clone());
    let (mut query, mut findings) = (Query { nodes, ..Query::default() }, Vec::new());
    for (id, _) in ran.used().filter(|&(id, _)| depends_on_data(ran, id)) {
        let Some(suspect) = Suspect::new(evidence, &query, id) else { continue };
        let sides = if is_proven { suspect.proven() } else { suspect.possible() };
        if sides == Sides::default() {
            continue;
        }
        findings.extend(suspect.findings(sides, is_proven));
        if let Some((output, _)) = suspect.shift() {
            query.nodes[id].cost.volume =
                Some(Volume { output: Some(output), ..overrides::volume(&suspect.node) });
            // A rate that is out of range is reported when the plan is negotiated.
            let _ = query.replan(DataRate::Average);
        }
    }
    findings
}

/// `is_explained` says that the run's breaches may have another cause.
pub fn examine(evidence: &Evidence, is_explained: bool) -> Vec<Finding> {
    if evidence.analysis.plan.schedule.data_rate != DataRate::Average {
        return Vec::new();
    }
    let proven = pass(evidence, true);
    if proven.is_empty() && !is_explained && evidence.is_current() { pass(evidence, false) } else { proven }
}
