//! What the report needs to know of a requirement.

use qsc_core::Span;
use qsc_core::ops::Tally;
use qsc_formats::Epoch;
use qsc_formats::json::Json;

pub struct Requirement {
    pub name: &'static str,
    pub epoch: Epoch,
    pub within: Span,
    pub tally: &'static Tally,
}

/// All of a plan. It is a trait, so that a plan without one has none of its code.
pub trait Verdicts: Sync {
    /// Adds a line for each.
    fn summarise(&self, text: &mut String);
    /// Adds a member for each.
    fn write(&self, json: &mut Json);
}
