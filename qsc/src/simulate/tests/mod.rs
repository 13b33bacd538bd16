//! The simulator against the analysis, and against bounds that are known to be wrong.

mod bounds;
mod faults;
mod plans;

use super::Effort;
use crate::analysis::{Analysis, Options, analyse};

const EFFORT: Effort = Effort { scenarios: 10, fuel: 400_000 };

/// `text` has to be a valid plan.
fn analysed(text: &str) -> Analysis {
    let plan = crate::plan::parse(text).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"));
    analyse(plan, None, Options::default()).unwrap_or_else(|error| panic!("{error:?}\n{text}"))
}
