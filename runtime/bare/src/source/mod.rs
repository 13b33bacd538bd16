//! The steps of sources: a computed signal, a port that counts its tuples, and one that is told their times.

mod counted;
mod simulated;
mod timed;

pub use counted::{Counted, Inbox, Input, SourcePort};
pub use simulated::Simulated;
pub use timed::{Stamped, Timed, TimedInbox, TimedInput, TimedPort};

use qsc_core::ops::Outcome;
use qsc_core::ring::{End, Writer};
use qsc_core::{Grid, Row, Span, Ticks, Time, Tuple};

use crate::task::Turn;

/// The ring of a source whose tuples lie on its clock.
struct Clocked<T: 'static> {
    output: Writer<T>,
    /// Those of its next tuple.
    ticks: Ticks,
    period: Span,
    /// The latest tuple of data.
    last: Time,
}

impl<T: Row> Clocked<T> {
    fn new(grid: Grid, mut output: Writer<T>) -> Self {
        output.set_start(grid.origin());
        Self { output, ticks: grid.ticks(0), period: grid.period(), last: Time::MIN }
    }

    /// Writes leading `rows` at the next instants, as a block where it can. Returns how many.
    #[inline(always)]
    fn write(&mut self, rows: impl Iterator<Item = T>) -> usize {
        let (output, first) = (&mut self.output, self.ticks);
        let count = if let Some(slots) = output.vacant_rows(&first) {
            let count = slots.iter_mut().zip(rows).map(|(slot, row)| *slot = row).count();
            output.commit_rows(&mut self.ticks, count);
            count
        } else {
            let stamp = |(slot, row): (&mut Tuple<T>, T)| *slot = Tuple::new(self.ticks.take_in_range(), row);
            let count = output.vacant().iter_mut().zip(rows).map(stamp).count();
            output.commit(count);
            count
        };
        if count > 0 {
            self.last = first.skipped(count as i64 - 1).time();
        }
        count
    }
}

/// Ends a source's turn. It has given all before `progress`, and it `is_exhausted` if nothing more will come.
#[inline(always)]
fn finish<T: Row>(
    output: &mut Writer<T>,
    (last, period): (Time, Span),
    (progress, is_exhausted): (Time, bool),
    turn: &mut Turn,
) {
    if !output.is_closed() {
        output.advance(progress.min(turn.stop));
        if is_exhausted || output.progress() >= turn.stop {
            // A source that had run past the stop no longer ends together with the others.
            output.close(End { last, until: last + period, broken: output.progress() > turn.stop });
        }
    }
    let done = output.is_closed();
    turn.record(Outcome { done, ..Outcome::of(output) }, None);
}
