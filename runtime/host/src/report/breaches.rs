//! The promises and declarations that a run has broken, and those that it has come close to.

use qsc_core::ops::Bound;

use super::bounds;
use crate::shared::Shared;
use crate::stats::{Breach, BreachList, Counter, Scale};

/// Those since the last hand-over.
pub fn current(shared: &Shared) -> Vec<Breach> {
    let mut list = BreachList::default();
    for (plan, stats) in shared.sources() {
        list.note("late_tuple", plan.name, &stats.late, Scale::Lines);
        list.note("burst_exceeded", plan.name, &stats.burst_exceeded, Scale::Lines);
        list.note("burst_exceeded", plan.name, &stats.lost, Scale::Lines);
        list.note("rate_exceeded", plan.name, &stats.rate_exceeded, Scale::Lines);
        if let Some((kind, overruns)) = stats.connector.get().and_then(|connector| connector.overruns()) {
            list.note(kind, plan.name, overruns, Scale::Elapsed);
        }
        list.note("queue_full", plan.name, &stats.history.lost, Scale::Elapsed);
    }
    for (plan, stats) in shared.tasks() {
        list.note("deadline_missed", plan.name, &stats.deadline_missed, Scale::Elapsed);
        for (plan, step) in plan.steps.iter().zip(&stats.steps) {
            list.note("ring_full", plan.name, &step.ring_full, Scale::Elapsed);
            list.note("ring_empty", plan.name, &step.ring_empty, Scale::Elapsed);
            for (bound, counter) in Bound::ALL.into_iter().zip(&step.exceeded) {
                list.note(bounds::kind(bound), plan.name, counter, Scale::Timestamps(plan.epoch));
            }
        }
    }
    for (plan, stats) in shared.sinks() {
        list.note("delay_exceeded", plan.name, &stats.delay_exceeded, Scale::Elapsed);
        list.note("queue_full", plan.name, &stats.lost, Scale::Elapsed);
    }
    if let Some(hand_over) = shared.hand_over.get().filter(|hand_over| hand_over.is_too_long) {
        let once = Counter::default();
        once.add(1, hand_over.at);
        list.note("pause_exceeded", shared.plan.name, &once, Scale::Elapsed);
    }
    with_files(shared, list.0)
}

/// Says which files the lines of a series are of.
fn with_files(shared: &Shared, mut breaches: Vec<Breach>) -> Vec<Breach> {
    for (plan, stats) in shared.sources().filter(|_| cfg!(feature = "series")) {
        let own = breaches.iter_mut().filter(|breach| breach.at == plan.name);
        own.for_each(|breach| breach.files = stats.files());
    }
    breaches
}

/// Those of the whole run.
pub fn all(shared: &Shared) -> Vec<Breach> {
    with_files(shared, BreachList::since(&shared.earlier.breaches, current(shared)))
}

/// The bounds that have nearly been reached, or passed without a breach, since the last hand-over.
pub fn warnings(shared: &Shared) -> Vec<Breach> {
    let mut list = BreachList::default();
    for (plan, stats) in shared.tasks() {
        list.note("cost_exceeded", plan.name, &stats.cost_exceeded, Scale::Elapsed);
        list.note("response_overrun", plan.name, &stats.response_overrun, Scale::Elapsed);
        list.note("response_near_bound", plan.name, &stats.response_near, Scale::Elapsed);
        for (plan, step) in plan.steps.iter().zip(&stats.steps) {
            list.note("ring_nearly_full", plan.name, &step.ring_near, Scale::Elapsed);
        }
    }
    for (plan, stats) in shared.sinks() {
        list.note("delay_near_bound", plan.name, &stats.delay_near, Scale::Elapsed);
    }
    list.0
}
