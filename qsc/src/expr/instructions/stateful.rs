//! The functions that remember.

use super::calls::{FAR_ANGLE, LOG10};
use super::soft::*;
use super::{Count, comparing, copying, is_null, rare, usual};
use crate::expr::{Filter, Instrument, Stateful, System};
use crate::plan::Type;

/// The levels of a binary search in a history that fills 1 MiB, which is more than such a processor has.
const LEVELS: f64 = 16.0;
/// The time since the tuple before. Only a tuple after a long silence takes the slow way.
const INTERVAL: f64 = SECONDS + 20.0;
/// Telling a pulse from noise, and what an edge adds to that.
pub const PULSES: Count =
    Count { usual: 70.0 + EXTREME, rare: 6.0 * MULTIPLY + 2.0 * ADD + TO_INTEGER + 7.0 * COMPARE + 300.0 };

/// A call on a tuple, without its arguments, the first of which has the type `ty`.
pub(super) fn of_next(stateful: &Stateful, ty: Type) -> Count {
    let running = match stateful {
        Stateful::Previous | Stateful::Recall(_) => usual(2.0 * copying(ty)),
        Stateful::Held | Stateful::Recurrence { .. } => usual(2.0 * copying(ty) + is_null(ty) + 6.0),
        Stateful::Changed => usual(comparing(ty) + 2.0 * (is_null(ty) + copying(ty)) + 10.0),
        Stateful::Edge { .. } => usual(16.0),
        Stateful::Interval => usual(INTERVAL + 10.0),
        Stateful::Derivative => usual(INTERVAL + IS_FINITE + COMPARE + ADD + DIVIDE + 16.0),
        Stateful::Integral => usual(INTERVAL + IS_FINITE + IS_NAN + 3.0 * MULTIPLY + 9.0 * ADD),
        Stateful::Slew => {
            usual(INTERVAL + 3.0 * IS_FINITE + IS_NAN + 2.0 * (COMPARE + ADD + EXTREME) + MULTIPLY)
        }
        &Stateful::MovingMedian(length) => {
            let middle = if length % 2 == 0 { MIDPOINT } else { 0.0 };
            usual(150.0 + middle + 2.0 * 26.0 * f64::from(length.next_power_of_two().ilog2() - 1))
        }
        Stateful::Filter(filter) => of_filter(filter, ty),
        Stateful::Instrument(instrument) => of_instrument(instrument, ty),
        &Stateful::Delay { interpolates, .. } => {
            let finding = MULTIPLY + ADD + TO_INTEGER + COMPARE + 120.0 + 3.0 * copying(ty);
            let between = 2.0 * FROM_INTEGER + DIVIDE + COMPARE + 2.0 * ADD + MULTIPLY;
            usual(finding + 26.0 * LEVELS) + rare(if interpolates { between } else { 0.0 })
        }
        &Stateful::Travel { interpolates, .. } => {
            let moving = MIDPOINT + INTERVAL + 2.0 * MULTIPLY + 4.0 * ADD + 150.0 + 3.0 * copying(ty);
            let between = 4.0 * ADD + DIVIDE + MULTIPLY + 2.0 * COMPARE;
            usual(moving + (26.0 + COMPARE) * LEVELS + COMPARE)
                + rare(if interpolates { between } else { 0.0 })
        }
        // Three searches, each of which doubles its step and then halves it.
        Stateful::Since { .. } if stateful.history().is_some() => {
            usual(450.0) + rare(3.0 * 2.0 * 20.0 * LEVELS)
        }
        Stateful::Since { .. } => usual(4.0 * IS_NAN + 2.0 * COMPARE + 110.0),
        // Its share of a push and a pop of the queue, each of which folds a little.
        Stateful::Until { .. } => usual(2.0 * IS_NAN + 230.0),
        Stateful::Tacho => {
            let measuring = 2.0 * (FROM_INTEGER + DIVIDE) + MULTIPLY + COMPARE + INTERVAL + 100.0;
            PULSES + (MULTIPLY + ADD + TO_INTEGER + 80.0) + rare(measuring)
        }
        // Limits are tested four times. A change of its gains or of `enable` has the integral take up the jump.
        Stateful::Pid { .. } => {
            let measuring = INTERVAL + 3.0 * ADD + 2.0 * MULTIPLY + DIVIDE + MIDPOINT + FLUSH + IS_NAN;
            let acting = 12.0 * ADD + 3.0 * MULTIPLY + 3.0 * EXTREME + 12.0 * COMPARE + 150.0;
            usual(measuring + acting) + rare(4.0 * ADD + 2.0 * MULTIPLY + 4.0 * COMPARE)
        }
        // A product with a matrix for each bit of the time between two tuples. Rounding adds one to an even step.
        Stateful::Lti(System { denominator, is_even, .. }) => {
            let order = denominator.len() as f64;
            let product = order * ((order + 1.0) * (PRODUCT + 6.0) + FLUSH) + 40.0;
            let output = order * (MULTIPLY + ADD) + MULTIPLY + IS_NAN + 2.0 * IS_FINITE + 70.0;
            usual(output + product) + rare(product * if *is_even { 1.0 } else { 40.0 })
        }
    };
    // A gap marker comes before each tuple that starts it anew, and does none of this work.
    running.or((running + of_start(stateful, ty)) * 0.5)
}

/// What the first tuple, or the first after a gap or a long silence, takes beyond any other.
pub(super) fn of_start(stateful: &Stateful, ty: Type) -> Count {
    rare(match stateful {
        Stateful::Filter(Filter { timing: None, sections, .. }) => {
            let settling = 6.0 * NORMAL_ADD + 4.0 * NORMAL_MULTIPLY + DIVIDE + FLUSH;
            sections.len() as f64 * (30.0 + if ty == Type::F32 { 20.0 } else { settling })
        }
        Stateful::Instrument(Instrument::Fir { taps, .. }) => 20.0 + 8.0 * taps.len() as f64,
        Stateful::Filter(_)
        | Stateful::Interval
        | Stateful::Derivative
        | Stateful::Integral
        | Stateful::Slew
        | Stateful::Travel { .. }
        | Stateful::Tacho
        | Stateful::Pid { .. } => LONG_SECONDS,
        Stateful::Previous
        | Stateful::Held
        | Stateful::Changed
        | Stateful::Edge { .. }
        | Stateful::MovingMedian(_)
        | Stateful::Instrument(_)
        | Stateful::Delay { .. }
        | Stateful::Recall(_)
        | Stateful::Recurrence { .. }
        | Stateful::Since { .. }
        | Stateful::Until { .. }
        | Stateful::Lti(_) => 0.0,
    })
}

fn of_filter(filter: &Filter, ty: Type) -> Count {
    let sections = filter.sections.len() as f64;
    let Some(timing) = &filter.timing else {
        // In a bank, each section also tests its coefficients and its value.
        let section = 5.0 * NORMAL_MULTIPLY + 4.0 * NORMAL_ADD + FLUSH + 3.0 * COMPARE;
        return match ty {
            // Only a few sections are unrolled. A silence has each flush its states.
            Type::F32 => (usual(if sections <= 4.0 { 24.0 } else { 38.0 }) + rare(26.0)) * sections + 16.0,
            _ => usual(2.0 * COMPARE + FLUSH + IS_NAN + section * sections),
        };
    };
    // An uneven step takes an exponential, a sine and a cosine. Their angle is large only for a sharp pole.
    let of_mode = |pole: [f64; 2]| {
        let far = if 20.0 * pole[1].abs() > 1e6 * pole[0].abs() { FAR_ANGLE } else { 0.0 };
        let uneven = 2500.0 + 4200.0 + far + 14.0 * NORMAL_MULTIPLY + 6.0 * NORMAL_ADD + 2.0 * DIVIDE;
        usual(8.0 * NORMAL_MULTIPLY + 6.0 * NORMAL_ADD + 2.0 * FLUSH + 40.0) + rare(uneven + INTERVAL)
    };
    timing.modes.iter().map(|mode| of_mode(mode.pole)).sum::<Count>() + (ADD + MULTIPLY + FLUSH + 110.0)
}

fn of_instrument(instrument: &Instrument, ty: Type) -> Count {
    match instrument {
        Instrument::Fir { taps, .. } if ty == Type::F32 => usual(90.0 + 7.0 * taps.len() as f64),
        Instrument::Fir { taps, .. } => {
            usual(8.0 * NORMAL_ADD + 2.0 * FLUSH + IS_NAN + 60.0 + PRODUCT * taps.len() as f64)
        }
        // Its states are flushed only once the result is tiny.
        Instrument::Weighting { rising, .. } => {
            let sections = rising.len() as f64;
            let filtering = (sections + 5.0) * PRODUCT + sections * NORMAL_ADD + FLUSH + 3.0 * COMPARE + 40.0;
            usual(filtering) + rare((sections + 3.0) * FLUSH + COMPARE)
        }
        Instrument::Level { .. } => usual(LOG10 + 5.0 * NORMAL_MULTIPLY + 4.0 * ADD + DIVIDE + 4.0 * FLUSH),
        Instrument::Settled { .. } => usual(IS_NAN + 20.0),
        Instrument::Unwrap => usual(4.0 * ADD + DIVIDE + MULTIPLY + COMPARE + 3.0 * IS_FINITE + 70.0),
    }
}
