//! Admission: the search for a schedule, and the reasons to reject it.

mod reasons;
mod rules;
mod search;

pub use reasons::{Constraint, Reason, breakdown, judge, peak_load, percent, task_names, throttling};
pub use search::search;

/// What a compilation is asked for beside the plan.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Skips the timing tests, for an executable that only replays.
    pub replay_only: bool,
    /// Rejects a plan that rests on an estimated cost.
    pub require_profile: bool,
    /// Leaves out the search for offers, which takes most of the time of a rejection.
    pub no_offers: bool,
    /// Admits it as a library, which a plan with a port or a microcontroller is in any case.
    pub library: bool,
    /// For a microcontroller, asks for the library that only measures the plan. Its steps are admitted as if they took no time.
    pub(crate) calibrates: bool,
}
