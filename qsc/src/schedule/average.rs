//! The average rate: a task starts after its lead time, and then takes the same number of tuples in
//! every period. All of this is conditional on the declared statistics.
//!
//! Time counts from the first tuple, and T = (j + 1) · P is the nominal end of a task's turn j.

use num_integer::Integer;

use super::{Allotment, Bounds, Grouping, Lag, Problem, Take, Task, whole};
use crate::cost::Batch;
use crate::envelope::burst_of;
use crate::lower::{Merge, Part, Probe, Step, StepId, Work};
use crate::plan::{JoinMode, Volume};
use crate::query::Op;
use crate::units::{Fraction, Rate, Span, to_f64};

/// A count that lies at most `below` under its mean, and at most `above` over it.
#[derive(Clone, Copy, Debug, Default)]
struct Band {
    below: f64,
    above: f64,
}

impl Band {
    fn scaled(self, ratio: f64) -> Self {
        Self { below: self.below * ratio, above: self.above * ratio }
    }

    fn plus(self, other: Self) -> Self {
        Self { below: self.below + other.below, above: self.above + other.above }
    }

    fn widest(bands: impl Iterator<Item = Self>) -> Self {
        bands
            .reduce(|a, b| Self { below: a.below.max(b.below), above: a.above.max(b.above) })
            .unwrap_or_default()
    }
}

/// A stream at a step's output, or as one of its inputs delivers it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    rate: f64,
    /// The mean tuples in a period: bo or bi.
    batch: Fraction,
    /// Whether it comes from another task.
    is_steady: bool,
    /// The tuples up to the timestamp τ, around rate · τ.
    by_stamp: Band,
    /// The tuples that have passed by the end of turn j, around rate · T: σ⊖ and σ⊕.
    by_turn: Band,
    /// By then, time has come to T less this at least,
    behind: Lag,
    /// and to so many seconds after T at most.
    ahead: f64,
    /// The latest that the first tuple of its source is stamped.
    source_start: f64,
    /// The most gap markers among its first tuples. After those it has none.
    markers: f64,
}

/// A step's inputs and its output.
pub(super) type Flows = (Vec<Flow>, Flow);

fn lead(seconds: f64) -> Lag {
    Lag { lead: Span::of_seconds(seconds), ..Lag::default() }
}

impl Flow {
    /// The stream as a task that is released at `releases` takes it from a ring.
    fn taken(self, step: &Step, releases: Rate) -> Self {
        let batch = step.planned_rate.over(releases);
        let rounding = if batch.is_integer() { 0.0 } else { 1.0 };
        Self {
            batch,
            is_steady: true,
            by_turn: Band { below: rounding, above: 0.0 },
            behind: lead((rounding + self.by_stamp.above) / self.rate),
            ahead: self.by_stamp.below / self.rate,
            ..self
        }
    }

    /// The earliest and the latest that its first tuple is stamped.
    fn start(&self) -> (f64, f64) {
        (((1.0 - self.by_stamp.above) / self.rate).max(0.0), self.by_stamp.below / self.rate)
    }

    /// Tuples that have reached a join, and wait there for the other inputs.
    fn held_back(&self, join: &Flow) -> f64 {
        (self.by_turn.above + self.rate * join.behind.total().seconds() + self.by_stamp.below).max(0.0)
    }

    fn most_in_a_turn(&self) -> f64 {
        whole(to_f64(self.batch) + if self.is_steady { 0.0 } else { self.by_turn.below + self.by_turn.above })
    }
}

/// The σ⊖ and σ⊕ that the plan declares, if this step gives its operator's result.
fn declared(problem: &Problem, step: &Step) -> Option<Band> {
    let Volume { output, deficit, surplus } =
        problem.query.nodes[step.node].cost.volume.filter(|_| step.part.is_empty())?;
    // Whole tuples cannot follow a fractional mean more closely than this.
    let least = if output.is_none_or(|output| output.is_integer()) { 0.0 } else { 1.0 };
    Some(Band { below: deficit.max(least - surplus), above: surplus })
}

/// A source gives what has come by each release, and its task starts after one period.
fn of_source(problem: &Problem, id: StepId, blank: Flow) -> Flow {
    let step = &problem.circuit.steps[id];
    let burst = problem.query.nodes[step.node].as_source().map_or(0.0, burst_of);
    let by_stamp = declared(problem, step)
        .unwrap_or(Band { below: burst, above: burst })
        .plus(Band { below: 0.0, above: 1.0 });
    let behind = problem.waits[id];
    let by_turn = by_stamp.plus(Band { below: blank.rate * behind.total().seconds(), above: 0.0 });
    Flow { by_stamp, by_turn, behind, source_start: by_stamp.below / blank.rate, ..blank }
}

/// The input of a join at whose tuples its rows stand, if there is just one.
fn followed(merge: &Merge) -> Option<usize> {
    let mut events = (0..merge.parts.len()).filter(|&port| matches!(merge.parts[port], Part::Events { .. }));
    match (events.next(), events.next(), merge.mode) {
        (None, ..) => merge.lead(),
        (Some(port), None, JoinMode::Inner) => Some(port),
        _ => None,
    }
}

/// For a step that writes as its clock or one input has it: the earliest and the latest that its
/// unbroken output begins, and by how many tuples it strays after that.
fn natural_start(problem: &Problem, step: &Step, inputs: &[Flow]) -> Option<((f64, f64), Band)> {
    let ready = |port: usize| {
        let wait = step.inputs[port].wait.seconds();
        inputs[port].start().1 + if wait > 0.0 { wait + 1.0 / inputs[port].rate } else { 0.0 }
    };
    let (earliest, latest) = (inputs[0].start().0, (0..inputs.len()).map(ready).fold(0.0, f64::max));
    let warm_up = match &step.work {
        Work::Aggregate(aggregate) if problem.circuit.input(step, 0).marks_gaps => {
            (aggregate.window.seconds(), aggregate.window.seconds())
        }
        // Windows over events begin with the source, whenever the first event comes.
        Work::Aggregate(_) => return Some(((0.0, inputs[0].source_start), Band::default())),
        Work::Fir(fir) => (((fir.lowpass.taps - 1) / 2) as f64 / inputs[0].rate, 0.0),
        Work::Regrid(_) => (0.0, 0.0),
        Work::Join(merge) => {
            let port = followed(merge)?;
            let (Band { below, above }, (start, begun)) = (inputs[port].by_stamp, inputs[port].start());
            let strays = above - 1.0 + start * inputs[port].rate;
            if merge.mode == JoinMode::Inner {
                return Some(((start, latest), Band { below: below + strays, above: strays }));
            }
            // No row of the lead is lost, and until it has begun the others call for rows too.
            let others = (0..inputs.len()).filter(|&other| other != port).map(|other| &inputs[other]);
            let early: f64 = others.map(|other| (other.rate * begun + other.by_stamp.above).max(0.0)).sum();
            return Some(((start, begun), Band { below: -1.0, above: strays + early }));
        }
        _ => return None,
    };
    Some(((earliest + warm_up.0, latest + warm_up.1), Band::default()))
}

/// The σ⊖ and σ⊕ of a `sample`, within a stratum.
fn of_strata(step: &Step) -> Band {
    let Work::Sample { keep, of, .. } = step.work else { return Band::default() };
    let most = f64::from(keep) * (1.0 - f64::from(keep) / f64::from(of));
    Band { below: most, above: most }
}

/// Whether it can give rows before its unbroken output begins, and so gap markers after them.
fn stutters(step: &Step, inputs: &[Flow]) -> bool {
    let hits = |port| matches!(step.probe(port), Some(Probe::Interpolate { exact_hits: true, .. }));
    matches!(&step.work, Work::Join(merge) if merge.mode == JoinMode::Outer)
        || (0..inputs.len()).any(|port| hits(port) || inputs[port].markers > 0.0)
}

/// The output of a step that time drives, as it drives the runtime's. `None` if only the declared
/// statistics say what it gives.
fn timed(problem: &Problem, step: &Step, inputs: &[Flow], blank: Flow) -> Option<Flow> {
    let (own, rate) = (declared(problem, step), blank.rate);
    let ((earliest, latest), strays) = natural_start(problem, step, inputs)
        .filter(|_| own.is_none() || step.planned_rate == step.rate && step.is_clocked())?;
    let by_stamp = strays
        .plus(Band { below: rate * latest + 1.0, above: 1.0 - rate * earliest })
        .plus(own.unwrap_or_default());
    let by_turn =
        by_stamp.plus(Band { below: rate * blank.behind.total().seconds(), above: rate * blank.ahead });
    let by_turn = Band { below: by_turn.below.max(0.0), above: by_turn.above.max(0.0) };
    // A marker follows a row, so at most every other tuple before `latest` is one.
    let markers = whole((rate * latest + by_stamp.above).max(1.0) / 2.0);
    let markers = if step.marks_gaps && stutters(step, inputs) { markers } else { 0.0 };
    Some(Flow { by_stamp, by_turn, markers, ..blank })
}

/// Whether the plan's statistics describe the step, or it passes on what it is given.
fn is_counted(problem: &Problem, step: &Step) -> bool {
    match (&step.work, &problem.query.nodes[step.node].op) {
        _ if declared(problem, step).is_some() => true,
        (Work::Join(_), Op::Join(join)) => !join.follows_its_lead(),
        (work, _) => !step.is_clocked() && !matches!(work, Work::Join(_)),
    }
}

/// The output of a step that follows the count of its inputs, which a join takes in step.
fn counted(problem: &Problem, step: &Step, inputs: &[Flow], blank: Flow) -> Flow {
    let (own, Flow { rate, mut behind, .. }) = (declared(problem, step), blank);
    let inherited = |band: fn(&Flow) -> Band| {
        Band::widest(inputs.iter().map(|input| band(input).scaled(rate / input.rate)))
    };
    let (mut stamp_jitter, mut turn_jitter) = (of_strata(step), of_strata(step));
    let markers = inputs.iter().map(|input| input.markers).fold(0.0, f64::max);
    if let Work::Sample { of, .. } = step.work
        && inputs[0].is_steady
        && markers == 0.0
        && (inputs[0].batch / i128::from(of)).is_integer()
    {
        turn_jitter = Band::default();
    }
    if inputs.len() > 1 || step.is_clocked() {
        let wait = step.inputs.iter().map(|port| port.wait).max().unwrap_or_default().seconds();
        let grain = inputs.iter().map(|input| rate / input.rate).fold(1.0, f64::max);
        stamp_jitter = Band { below: grain, above: grain + rate * wait };
        let is_even = inputs.iter().all(|input| input.rate == inputs[0].rate)
            && (own.is_some() || inputs[0].rate == rate);
        turn_jitter = if is_even { Band::default() } else { Band { below: 2.0 * grain, above: 1.0 } };
        let slowest = Band::widest(inputs.iter().map(|input| input.by_turn.scaled(1.0 / input.rate))).below;
        let oldest =
            inputs.iter().map(|input| (input.by_stamp.above + 1.0) / input.rate).fold(f64::MIN, f64::max);
        behind = Lag::longest([behind, lead(slowest + oldest)]);
    } else if !step.marks_gaps {
        // The markers that it drops were counted as tuples of its input.
        turn_jitter.below += markers * rate / inputs[0].rate;
    }
    let own = own.unwrap_or_default();
    let by_stamp = inherited(|input| input.by_stamp).plus(stamp_jitter).plus(own);
    let by_turn = inherited(|input| input.by_turn).plus(turn_jitter).plus(own);
    Flow { by_stamp, by_turn, behind, markers: if step.marks_gaps { markers } else { 0.0 }, ..blank }
}

/// Where both time and the declared statistics describe a step, the bounds hold for either.
fn of_operator(problem: &Problem, step: &Step, inputs: &[Flow], blank: Flow) -> Flow {
    let behind = Lag::longest((0..inputs.len()).map(|port| inputs[port].behind + Lag::at_port(step, port)));
    let blank = Flow { behind, ahead: inputs.iter().map(|input| input.ahead).fold(0.0, f64::max), ..blank };
    let by_count = counted(problem, step, inputs, blank);
    match timed(problem, step, inputs, blank) {
        Some(by_time) if is_counted(problem, step) => Flow {
            by_stamp: Band::widest([by_time.by_stamp, by_count.by_stamp].into_iter()),
            by_turn: Band::widest([by_time.by_turn, by_count.by_turn].into_iter()),
            markers: by_time.markers.max(by_count.markers),
            ..by_count
        },
        Some(by_time) => by_time,
        None => by_count,
    }
}

pub(super) fn flows(problem: &Problem, grouping: &Grouping, releases: &[Rate]) -> Vec<Flows> {
    let mut flows: Vec<Flows> = Vec::new();
    for (id, step) in problem.circuit.steps.iter().enumerate() {
        let task = grouping.task_of[id];
        let input = |from: StepId| match flows[from].1 {
            flow if grouping.task_of[from] == task => flow,
            flow => flow.taken(&problem.circuit.steps[from], releases[task]),
        };
        let inputs: Vec<Flow> = step.inputs.iter().map(|port| input(port.from)).collect();
        let blank = Flow {
            rate: step.planned_rate.hertz(),
            batch: step.planned_rate.over(releases[task]),
            is_steady: false,
            by_stamp: Band::default(),
            by_turn: Band::default(),
            behind: Lag::default(),
            ahead: 0.0,
            markers: 0.0,
            source_start: inputs.iter().map(|input| input.source_start).fold(0.0, f64::max),
        };
        let output = if inputs.is_empty() {
            of_source(problem, id, blank)
        } else {
            of_operator(problem, step, &inputs, blank)
        };
        flows.push((inputs, output));
    }
    flows
}

fn held_back((inputs, output): &Flows, port: usize) -> f64 {
    if inputs.len() > 1 { inputs[port].held_back(output) } else { 0.0 }
}

/// The runs that a join can be behind one input, and then makes up for in one turn.
fn caught_up(problem: &Problem, id: StepId, flows: &Flows, port: usize) -> f64 {
    let (inputs, own) = (&flows.0, &flows.0[port]);
    if inputs.len() == 1 || timed(problem, &problem.circuit.steps[id], inputs, flows.1).is_some() {
        return held_back(flows, port);
    }
    // It takes its inputs in step, so it waits only for one that is behind, or whose tuple is due early.
    let wait =
        |other: &Flow| (other.by_turn.below + if other.rate == own.rate { 0.0 } else { 1.0 }) / other.rate;
    own.by_turn.above + own.rate * inputs.iter().map(wait).fold(0.0, f64::max)
}

pub(super) fn allot(problem: &Problem, flows: &[Flows]) -> Vec<Allotment> {
    let allot = |(id, flows @ (inputs, output)): (StepId, &Flows)| {
        let is_source = inputs.is_empty();
        let take = |input: &Flow| if input.is_steady { Take::Steady(input.batch) } else { Take::All };
        let most = |port: usize| inputs[port].most_in_a_turn() + whole(held_back(flows, port));
        let written =
            if is_source || problem.circuit.steps[id].is_clocked() { output.most_in_a_turn() } else { 0.0 };
        // Of a source's turns, only the first has a tuple at both ends of its period.
        let first = (to_f64(output.batch) + output.by_turn.above).floor();
        let runs = |port: usize| inputs[port].most_in_a_turn() + whole(caught_up(problem, id, flows, port));
        let paced = problem.fastest_port(id).map_or(first.max(written - 1.0), runs);
        Allotment {
            takes: inputs.iter().map(take).collect(),
            gives: is_source.then(|| whole(written + to_f64(output.batch) / 4.0) as u64),
            batch: Batch { inputs: (0..inputs.len()).map(most).collect(), output: written, paced },
        }
    };
    flows.iter().enumerate().map(allot).collect()
}

/// d = R + (bi − g + g · ⌈σ⊖ / g⌉) / r, with g = gcd(bi, bo) over the rationals. Equation 8.3 has
/// the producer's run time for its response time R, and starves the consumer under preemption.
fn lead_time(producer: &Task, written: &Flow, taken: &Flow) -> Lag {
    let (bi, bo, deficit) = (taken.batch, written.batch, written.by_turn.below);
    let grain = bi.numer().gcd(bo.numer()) as f64
        / (bi.denom() / bi.denom().gcd(bo.denom())) as f64
        / *bo.denom() as f64;
    let batching = (to_f64(bi) - grain + grain * whole(deficit / grain) - deficit) / written.rate;
    Lag { running: producer.response, batching: Span::of_seconds(batching), ..lead(deficit / written.rate) }
}

pub(super) fn bounds(problem: &Problem, grouping: &Grouping, tasks: &[Task], flows: &[Flows]) -> Bounds {
    let steps = &problem.circuit.steps;
    let mut order: Vec<StepId> = (0..steps.len()).collect();
    order.sort_by_key(|&id| grouping.task_of[id]);
    let mut offsets: Vec<Option<Lag>> = vec![None; tasks.len()];
    for id in order {
        let task = grouping.task_of[id];
        let after_producer = |(port, taken): (usize, &Flow)| {
            let (from, producer) =
                (steps[id].inputs[port].from, grouping.task_of[steps[id].inputs[port].from]);
            taken.is_steady.then(|| {
                offsets[producer].unwrap_or_default() + lead_time(&tasks[producer], &flows[from].1, taken)
            })
        };
        let own =
            steps[id].inputs.is_empty().then(|| Lag { batching: tasks[task].period(), ..Lag::default() });
        let needed =
            flows[id].0.iter().enumerate().filter_map(after_producer).chain(own).chain(offsets[task]);
        offsets[task] = Some(Lag::longest(needed));
    }
    let offset = |id: StepId| offsets[grouping.task_of[id]].unwrap_or_default();
    let lag = |id: StepId| {
        // A sink needs its tuple, but not the next one to learn that time has passed it.
        let spared = match (&steps[id].work, &flows[id].0[..]) {
            (Work::Sink, [input]) if input.is_steady => Span::ZERO - steps[id].planned_rate.least_period(),
            _ => Span::ZERO,
        };
        offset(id) + flows[id].1.behind + Lag { lead: spared, ..Lag::default() }
    };
    // B = r · (d + R) + bo + σ⊕. Equation 8.4 lacks the producer's batch bo.
    let holding = |id: StepId, port: usize| {
        let (from, taken) = (steps[id].inputs[port].from, &flows[id].0[port]);
        let (written, wait) = (
            &flows[from].1,
            offset(id).total() - offset(from).total() + tasks[grouping.task_of[id]].response,
        );
        let passing = match taken.is_steady {
            true => {
                taken.rate * wait.seconds()
                    + to_f64(written.batch)
                    + written.by_turn.above
                    + taken.by_turn.below
            }
            false => written.most_in_a_turn(),
        };
        passing + held_back(&flows[id], port)
    };
    Bounds {
        offsets: offsets.iter().map(|offset| offset.unwrap_or_default().total()).collect(),
        lags: (0..steps.len()).map(lag).collect(),
        holdings: (0..steps.len())
            .map(|id| (0..steps[id].inputs.len()).map(|port| holding(id, port)).collect())
            .collect(),
    }
}
