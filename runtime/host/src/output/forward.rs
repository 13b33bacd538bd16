//! The real-time end of outputs that an I/O thread writes.

use std::io;

use qsc_core::ring::{Pace, Reader, Writer};
use qsc_core::{Span, Time};
use qsc_formats::{Encode, Epoch};

use super::Guards;
use crate::shared::Shared;
use crate::sink::Delivery;
use crate::stats::SinkStats;
use crate::task::Moment;

/// The latest timestamp that a turn writes, where values are kept back for `hold`.
#[inline]
pub(super) fn due(origin: Time, moment: Moment, hold: Span) -> Time {
    if hold == Span::ZERO { Time::NEVER } else { origin + moment.elapsed().unwrap_or(Span::ZERO) - hold }
}

/// Queues each row at its instant.
pub struct Forward<T: 'static> {
    queue: Writer<T>,
    epoch: Epoch,
    /// `None` if its rows are only messages.
    guards: Option<Guards>,
}

impl<T> Forward<T> {
    pub fn new(queue: Writer<T>, epoch: Epoch, guards: Option<Guards>) -> Self {
        Self { queue, epoch, guards }
    }
}

impl<T: Encode> Delivery<T> for Forward<T> {
    fn deliver(&mut self, input: &mut Reader<T>, shared: &Shared, stats: &SinkStats, moment: Moment) -> bool {
        // Nothing watches the outputs any more, so the run has to end, which makes them safe.
        let has_failed = stats.panic.get().is_some();
        if has_failed && self.guards.is_some() {
            stats.fault.set(&io::Error::from_raw_os_error(libc::EIO));
        }
        let due =
            due(shared.origin(self.epoch), moment, self.guards.map_or(Span::ZERO, |guards| guards.hold));
        self.queue.begin(Pace::Free);
        // The latest row has to get through, so a full queue drops none.
        while (has_failed || self.queue.has_room())
            && let Some(tuple) = input.pop_until(due)
        {
            stats.nulls.count_results(&[tuple]);
            stats.delivered.note(&[tuple]);
            stats.queued.add(1, tuple.time.0);
            let _ = self.queue.push(tuple);
        }
        input.end().into_iter().for_each(|end| self.queue.close(end));
        self.queue.finish();
        input.peek().is_some()
    }
}
