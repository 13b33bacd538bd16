//! The output of a step that writes at the instants of its clock, or at the tuples of one input.
//! It needs no statistics of its own: it strays by when it begins, and by how far time has come.

use super::flow::{Band, Flow};
use crate::lower::{Circuit, Merge, Part, Probe, Step, Work};
use crate::plan::JoinMode;
use crate::schedule::whole;

/// When a step's unbroken output begins, in seconds, and by how many tuples it strays after that.
struct Start {
    earliest: f64,
    latest: f64,
    strays: Band,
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

/// `ready` is when every input has a value at the latest.
fn start_of_join(merge: &Merge, inputs: &[Flow], ready: f64) -> Option<Start> {
    let port = followed(merge)?;
    let (Band { below, above }, (earliest, begun)) = (inputs[port].by_stamp, inputs[port].start());
    let strays = above - 1.0 + earliest * inputs[port].rate;
    if merge.mode == JoinMode::Inner {
        return Some(Start {
            earliest,
            latest: ready,
            strays: Band { below: below + strays, above: strays },
        });
    }
    // No row of the lead is lost, and until it has begun the others call for rows too.
    let others = (0..inputs.len()).filter(|&other| other != port).map(|other| &inputs[other]);
    let early = |time: f64| -> f64 {
        others.clone().map(|other| (other.rate * time + other.by_stamp.above).max(0.0)).sum()
    };
    // The total is furthest ahead either once the lead has begun, or at the very start.
    let above = (strays + early(begun)).max(early(0.0) - 1.0 + earliest * inputs[port].rate);
    Some(Start { earliest, latest: begun, strays: Band { below: -1.0, above } })
}

fn start(circuit: &Circuit, step: &Step, inputs: &[Flow]) -> Option<Start> {
    let ready = |port: usize| {
        let wait = step.inputs[port].wait.seconds();
        inputs[port].start().1 + if wait > 0.0 { wait + 1.0 / inputs[port].rate } else { 0.0 }
    };
    let (first, ready) = (inputs[0].start().0, (0..inputs.len()).map(ready).fold(0.0, f64::max));
    let (earliest, latest) = match &step.work {
        Work::Aggregate(aggregate) if aggregate.heeds_gaps(circuit.input(step, 0).marks_gaps) => {
            // The first row of inner windows comes at the end of the time that it covers.
            let covered = aggregate.behind.map_or(0.0, |inner| inner.every.seconds());
            (first - covered + aggregate.window.seconds(), ready + aggregate.window.seconds())
        }
        // Windows over events begin with the source, whenever the first event comes.
        Work::Aggregate(_) => (0.0, inputs[0].source_start),
        Work::Fir(fir) => (first + ((fir.lowpass.taps - 1) / 2) as f64 / inputs[0].rate, ready),
        Work::Spectrum(spectrum) => {
            // All rows of a window come at once, and samples with times of their own may fill it late.
            let input = circuit.input(step, 0);
            let (rows, filling) =
                (spectrum.rows() as f64, (input.longest_step() * spectrum.size as i64).seconds());
            let latest = ready + filling.max(spectrum.window.seconds());
            return Some(Start { earliest: first, latest, strays: Band { below: rows, above: rows } });
        }
        Work::Track(_)
        | Work::Timeout(_)
        | Work::Watch { .. }
        | Work::Alarm(_)
        | Work::Capture(_)
        | Work::Cycles(_)
        | Work::Groups(_)
        | Work::PerKey(_)
        | Work::Match(_)
        | Work::Rules(_)
        | Work::Union
        | Work::Punctuate(..)
        | Work::Both(_) => {
            return None;
        }
        Work::Regrid(_) => (first, ready),
        Work::Join(merge) => return start_of_join(merge, inputs, ready),
        Work::Source | Work::Tap | Work::Filter(_) | Work::Select(_) | Work::Sample { .. } | Work::Sink => {
            return None;
        }
    };
    Some(Start { earliest, latest, strays: Band::default() })
}

/// Whether it can give rows before its unbroken output begins, and so gap markers after them.
fn stutters(step: &Step, inputs: &[Flow]) -> bool {
    let hits = |port| matches!(step.probe(port), Some(Probe::Interpolate { exact_hits: true, .. }));
    matches!(&step.work, Work::Join(merge) if merge.mode == JoinMode::Outer)
        || (0..inputs.len()).any(|port| hits(port) || inputs[port].markers > 0.0)
}

/// Fills in the bands of `blank`, with `own` added. `None` if the step is not of this kind.
pub fn output(circuit: &Circuit, step: &Step, inputs: &[Flow], own: Band, blank: Flow) -> Option<Flow> {
    let (Start { earliest, latest, strays }, rate) = (start(circuit, step, inputs)?, blank.rate);
    let by_stamp = strays.plus(Band { below: rate * latest + 1.0, above: 1.0 - rate * earliest }).plus(own);
    let by_turn = by_stamp.plus(blank.drift()).around(Band::default());
    // A marker follows a row, so at most every other tuple before `latest` is one.
    let markers = whole((rate * latest + by_stamp.above).max(1.0) / 2.0);
    let markers = if step.marks_gaps && stutters(step, inputs) { markers } else { 0.0 };
    Some(Flow { by_stamp, by_turn, markers, ..blank })
}
