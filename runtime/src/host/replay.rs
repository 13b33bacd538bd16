//! A run in virtual time: every part takes its turn on one thread, and waits for a slow file.

use super::report::{Stop, heed_requests};
use super::run::PATIENCE;
use super::source::FREE_BATCH;
use super::turn::Moment;
use super::{Failure, Run};
use crate::Span;
use crate::ops::Outcome;

pub fn run(run: &mut Run) -> Result<Stop, Failure> {
    run.open_outputs()?;
    Ok(finish(run, Stop::Finished))
}

/// Takes turns until all is done.
pub fn finish(run: &mut Run, mut stop: Stop) -> Stop {
    let shared = run.shared;
    let mut idle = false;
    loop {
        heed_requests(shared, &mut stop, Span::ZERO);
        let mut round = Outcome { done: true, ..Outcome::default() };
        for feed in &mut run.feeds {
            let outcome = feed.pump(FREE_BATCH, if idle { PATIENCE } else { Span::ZERO });
            round.moved |= outcome.moved;
            round.waiting |= outcome.waiting;
        }
        for task in &mut run.tasks {
            let outcome = task.turn(Moment::Replay, None);
            round.moved |= outcome.moved;
            round.done &= outcome.done;
        }
        for outlet in &mut run.outlets {
            // Whoever reads the results of a pipe should not wait for its next row.
            let outcome = outlet.drain(!round.moved);
            round.moved |= outcome.moved;
            round.done &= outcome.done;
        }
        shared.repository().collect(shared, false);
        idle = !round.moved;
        if round.done {
            return stop;
        }
        if idle && !round.waiting {
            return Stop::Stuck;
        }
    }
}
