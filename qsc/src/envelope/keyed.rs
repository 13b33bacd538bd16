//! What the operators with keys can give and have to do, by the density of their inputs and the
//! declared distribution of their keys.

use crate::envelope::Envelope;
use crate::query::{Groups, Job, Match, PerKey, Window};
use crate::units::Span;

/// The keys that one window can have.
pub fn groups_in_a_window(own: &Groups, input: Envelope) -> f64 {
    let reach = own.aggregate.window + own.aggregate.stretch();
    let by_tuples = if own.holding.is_some() { f64::INFINITY } else { input.within(reach).floor() };
    by_tuples.min(own.keying.groups() as f64)
}

/// A row stands for a key of one window, and for a tuple that is in at most ⌈window / every⌉ of them.
pub fn of_groups(own: &Groups, input: Envelope) -> Envelope {
    let (window, every, groups) = (own.aggregate.window, own.aggregate.every, groups_in_a_window(own, input));
    let stretch = own.aggregate.stretch();
    let by_tuples = input.widened(window + stretch).times((window.0 as u64).div_ceil(every.0 as u64) as f64);
    let by_keys = Envelope { burst: groups, rate: groups / every.seconds() }.widened(stretch);
    if own.holding.is_some() { by_keys } else { by_tuples.or(by_keys) }
}

/// The same for `GROUP BY time` of rows that come at the multiples of `every`: each of those has a row for a key.
pub fn of_regrouped(own: &Groups, input: Envelope, every: Span) -> Envelope {
    let groups = groups_in_a_window(own, input);
    of_groups(own, input).or(Envelope { burst: groups, rate: groups / every.seconds() })
}

/// The keys that leave. One that falls idle does so a fixed time after a tuple. Any other was there
/// before, or has come with a tuple since.
fn partings(own: &PerKey, inputs: &[Envelope]) -> Envelope {
    match own.keying.idle {
        _ if inputs.len() > 1 || matches!(own.job, Job::Totals(_)) => {
            inputs[0].plus(Envelope::at_once(own.keying.groups() as f64))
        }
        Some(_) => inputs[0],
        None if own.job.gives_at_parting() => Envelope::at_once(1.0),
        None => Envelope::at_once(0.0),
    }
}

/// Its rows, and those with the keys that leave without one.
pub fn of_per_key(own: &PerKey, inputs: &[Envelope]) -> [Envelope; 2] {
    let (tuples, partings) = (inputs[0], partings(own, inputs));
    match &own.job {
        Job::Totals(_) => [partings; 2],
        // Each change that is due comes a fixed time after a tuple.
        Job::Alarm(alarm) if alarm.timers().next().is_some() => {
            let changes = tuples.times(1.0 + alarm.timers().count() as f64);
            [if own.keying.idle.is_some() { changes.plus(tuples) } else { changes }, changes.plus(partings)]
        }
        Job::Alarm(_) if own.keying.idle.is_some() => [tuples.times(2.0), tuples.plus(partings)],
        Job::Where(_) | Job::Select(_) | Job::Alarm(_) => [tuples, tuples.plus(partings)],
    }
}

/// The tuples of one key that a window can hold.
pub fn per_key(window: &Window, input: Envelope) -> f64 {
    let by_density = window.within.map(|within| input.within(within).floor());
    let bounds = window.max_per_key.map(|most| most as f64).into_iter().chain(by_density);
    bounds.reduce(f64::min).unwrap_or(1.0)
}

/// Its rows, and those with the tuples that expire and the keys that are closed. A tuple gives a row
/// for each choice of one partner from every other window.
pub fn of_match(own: &Match, inputs: &[Envelope]) -> [Envelope; 2] {
    let windows = || own.windows.iter().zip(inputs.iter().copied()).enumerate();
    let partners = |port: usize| -> f64 {
        windows()
            .filter(|(other, _)| *other != port)
            .map(|(_, (window, input))| per_key(window, input))
            .product()
    };
    let rows = windows()
        .map(|(port, (_, input))| input.times(partners(port)))
        .fold(Envelope::at_once(0.0), Envelope::plus);
    let leaving = |(_, (window, input)): (usize, (&Window, Envelope))| {
        input.plus(Envelope::at_once(if window.within.is_some() {
            0.0
        } else {
            own.max_groups.unwrap_or(1) as f64
        }))
    };
    [rows, windows().map(leaving).fold(rows, Envelope::plus)]
}
