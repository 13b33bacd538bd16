//! The passes from a plan to a verdict, in order.

use crate::admit::{self, Reason};
use crate::cost::{self, Costs};
use crate::diagnostic::{Diagnostic, Result};
use crate::envelope::{self, Envelope};
use crate::lower::{self, Circuit};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::quality::{self, Quality};
use crate::query::{self, Query};
use crate::schedule::{Problem, Schedule};
use crate::size::{self, Sizes};

/// What a compilation is asked for beside the plan.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Skips the timing tests, for an executable that only replays.
    pub replay_only: bool,
    /// Rejects a plan that rests on an estimated cost.
    pub require_profile: bool,
}

/// All that the compiler knows about a valid plan, admitted or not.
pub struct Analysis {
    pub plan: Plan,
    pub options: Options,
    pub query: Query,
    pub qualities: Vec<Quality>,
    pub circuit: Circuit,
    pub envelopes: Vec<Envelope>,
    pub costs: Costs,
    pub schedule: Schedule,
    pub sizes: Sizes,
    /// Why it is rejected.
    pub reasons: Vec<Reason>,
    /// Steps that were analysed on the way, which keeps searches short without reading a clock.
    pub effort: usize,
}

pub fn analyse(plan: Plan, profile: Option<&Profile>, options: Options) -> Result<Analysis> {
    let query = query::build(&plan)?;
    let qualities = quality::propagate(&query);
    let circuit = lower::lower(&query)?;
    let envelopes = envelope::propagate(&query, &circuit);
    let costs = cost::price(&plan, &query, &circuit, profile);
    let problem = Problem::new(&plan, &query, &circuit, &envelopes, &costs);
    let mut effort = 8 * circuit.steps.len();
    let schedule = if options.replay_only { problem.untimed() } else { admit::search(&problem, &mut effort) };
    let sizes = size::size(&problem, &schedule, !options.replay_only);
    let reasons = admit::judge(&problem, &qualities, &schedule, &sizes, options);
    Ok(Analysis {
        plan,
        options,
        query,
        qualities,
        circuit,
        envelopes,
        costs,
        schedule,
        sizes,
        reasons,
        effort,
    })
}

impl Analysis {
    pub fn problem(&self) -> Problem<'_> {
        Problem::new(&self.plan, &self.query, &self.circuit, &self.envelopes, &self.costs)
    }

    pub fn is_admitted(&self) -> bool {
        self.reasons.is_empty()
    }

    pub fn warnings(&self, profile: Option<&Profile>) -> Vec<Diagnostic> {
        let mut warnings = self.query.warnings.clone();
        if !self.options.replay_only {
            warnings.extend(profile.and_then(|profile| profile.staleness(self)));
            warnings.extend(admit::throttling(self));
        }
        warnings
    }
}
