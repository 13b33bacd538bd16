//! A run in virtual time: every part takes its turn on one thread, and waits for a slow file.

use super::report::{Clock, Ending, Stop, breaches};
use super::run::PATIENCE;
use super::source::FREE_BATCH;
use super::turn::Moment;
use super::{Failure, Run};
use crate::Span;
use crate::ops::Outcome;

pub fn run(run: &mut Run) -> Result<Ending, Failure> {
    run.open_outputs()?;
    let shared = run.shared;
    let mut stop = Stop::Finished;
    let mut idle = false;
    loop {
        if shared.plan.stop_on_breach && !shared.is_stopping() && !breaches(shared).is_empty() {
            stop = Stop::Breach;
            shared.request_stop(Span::ZERO);
        }
        if shared.is_asked_to_stop() {
            shared.request_stop(Span::ZERO);
        }
        let mut round = Outcome { done: true, ..Outcome::default() };
        for feed in &mut run.feeds {
            let outcome = feed.pump(FREE_BATCH, if idle { PATIENCE } else { Span::ZERO });
            round.moved |= outcome.moved;
            round.waiting |= outcome.waiting;
        }
        for task in &mut run.tasks {
            let outcome = task.turn(shared, Moment::Replay);
            round.moved |= outcome.moved;
            round.done &= outcome.done;
        }
        for outlet in &mut run.outlets {
            // Whoever reads the results of a pipe should not wait for its next row.
            let outcome = outlet.drain(!round.moved);
            round.moved |= outcome.moved;
            round.done &= outcome.done;
        }
        idle = !round.moved;
        if round.done {
            break;
        }
        if idle && !round.waiting {
            stop = Stop::Stuck;
            break;
        }
    }
    Ok(Ending { clock: Clock::Virtual, stop })
}
