//! Hands a running query over to the executable that now stands at its path.
//!
//! The old executable first asks the new one what it can take. Then it stops its tasks, works off
//! what they hold without ending any stream, saves every state, and calls `exec` with its files and
//! devices open. If the new one fails before it has touched any of them, it calls `exec` on the old
//! one, which goes on from the same snapshot. It does so too if it crashes in its [`RollbackWindow`].
//! How the new one loads the snapshot is the matter of `run`.

mod backfill;
mod departure;
mod offer;
mod rollback;

pub use backfill::{Backfill, Sinks, Wire};
pub use departure::Departure;
pub use offer::{OFFER, answer, cannot_take_over};
pub use rollback::RollbackWindow;

use crate::archive::pause_syncs;
use crate::parts;
use crate::run::{HAND_OVER_VARIABLE, Run};
use crate::snapshot::Snapshot;
use offer::Replacement;

/// Whether this process was started in a `role`, rather than to run the plan.
pub fn has_role(role: &str) -> bool {
    std::env::var_os(HAND_OVER_VARIABLE).is_some_and(|value| value == role)
}

/// What finds out whether the executable at this one's path can take over.
pub fn inquiry(
    run: &Run,
    backfill: Option<Backfill>,
) -> impl FnOnce() -> Result<Box<Departure>, String> + use<> {
    let (path, options) = (run.path.clone(), run.options.clone());
    let backfill = backfill.map(|backfill| (backfill.prepare)(run));
    move || {
        if !parts::HAND_OVER {
            return Err(parts::lacks("the running executable", "hand-over") + "; that takes a restart");
        }
        let replacement = Replacement::examine(&path, &options)?;
        let backfiller = backfill.map_or(Ok(None), |start| start(&replacement))?;
        let snapshot = Snapshot::for_states(options.plan.state_bytes);
        let mut departure = Departure::new(replacement, std::fs::File::open("/proc/self/exe"), snapshot)?;
        departure.backfiller = backfiller;
        pause_syncs();
        Ok(Box::new(departure))
    }
}
