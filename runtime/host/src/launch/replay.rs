//! A run in virtual time: every part takes its turn on one thread, and waits for a slow file.

use qsc_core::Span;
use qsc_core::ops::Outcome;

use super::progress::Progress;
use crate::console::Failure;
use crate::handover::{self, Backfill};
use crate::report::{Stop, stop_if_asked};
use crate::run::{Run, refuse};
use crate::sys;
use crate::task::{FREE_BATCH, Flush, Moment, READ_TIMEOUT};

pub fn run(run: &mut Run, backfill: Option<Backfill>) -> Result<Stop, Failure> {
    run.create_outputs()?;
    run.commit()();
    finish(run, backfill, Stop::Finished)
}

/// Takes turns until all is done.
pub fn finish(run: &mut Run, backfill: Option<Backfill>, mut stop: Stop) -> Result<Stop, Failure> {
    let shared = run.shared;
    let (mut idle, mut progress) = (false, Progress::new(run));
    loop {
        stop_if_asked(shared, &mut stop, Span::ZERO);
        // A rehearsal is of one schedule.
        if !shared.is_paced && !shared.is_stopping() && sys::take_hangup() {
            let has_plant = (0..shared.sources.len()).any(|index| run.options.is_planted(index));
            let why = "the state of a plant is not handed over";
            match if has_plant { Err(why.into()) } else { handover::inquiry(run, backfill)() } {
                Ok(departure) => return Err(departure.leave(run, sys::now())),
                Err(why) => refuse(shared, &why),
            }
        }
        let mut round = Outcome { done: true, ..Outcome::default() };
        for reader in &run.readers {
            let outcome = reader.lock().read(FREE_BATCH, if idle { READ_TIMEOUT } else { Span::ZERO });
            round.moved |= outcome.moved;
            round.waiting |= outcome.waiting;
        }
        for task in &mut run.tasks {
            let outcome = task.turn(Moment::Replay, None);
            round.moved |= outcome.moved;
            round.done &= outcome.done;
        }
        for writer in &run.writers {
            // Whoever reads the results of a pipe should not wait for its next row.
            let outcome = writer.lock().write(if round.moved { Flush::WhenFull } else { Flush::Always });
            round.moved |= outcome.moved;
            round.done &= outcome.done;
        }
        shared.repository().collect(shared, false);
        progress.iter_mut().for_each(|progress| progress.show(shared));
        idle = !round.moved;
        if round.done {
            return Ok(stop);
        }
        if idle && !round.waiting {
            let writers = run.writers.iter().map(|writer| writer.lock());
            writers.filter(|writer| writer.file().is_some()).for_each(|mut writer| writer.leave());
            return Ok(Stop::Stuck);
        }
    }
}
