//! The functions of expressions that remember earlier tuples, each in a state of a fixed size.
//!
//! Each is given every tuple by `next`, whatever branch of an expression reads it, and is told of
//! a gap by `interrupt`.

mod bank;
mod biquads;
mod calculus;
mod changes;
mod fir;
mod history;
mod lti;
mod median;
mod pid;
mod recurrence;
mod settled;
mod since;
mod single;
mod sound;
mod tacho;
mod timed;
mod unwrap;

pub use bank::Bank;
pub use biquads::{Biquads, Section};
pub use calculus::{Derivative, Integral, Interval, Slew, StepIntegral, StepSlew};
pub use changes::{Changed, Edge, Held, Previous};
pub use fir::Fir;
pub use history::{Delay, Past, Travel};
pub use lti::{Lti, System};
pub use median::{Contender, MovingMedian};
pub use pid::Pid;
pub use recurrence::Recurrence;
pub use settled::Settled;
pub use since::{Candidate, EverSince, GradedSince, Lapsing, Since};
pub use single::{DeltaSection, SingleBiquads, SingleFir};
pub use sound::{Curve, Level, Weighting};
pub use tacho::Tacho;
pub use timed::{Mode, Response, TimedFilter};
pub use unwrap::Unwrap;

/// Anything smaller counts as 0, so that even its fourth power is no denormal, which is slow.
pub(crate) const TINY: f64 = 1e-70;

#[inline]
pub(crate) fn flushed(value: f64) -> f64 {
    if value.abs() < TINY { 0.0 } else { value }
}
