//! What a source or sink counts of its bus, and what the report says of that.

use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Tape};

use super::port::Notice;
use crate::console::Count;
use crate::link::LinkStats;
use crate::stats::{Counter, Status};

/// The counts that no other link has.
#[derive(Default)]
pub struct Health {
    bus_off: Counter,
    error_frames: Counter,
    overruns: Counter,
}

impl Health {
    /// Counts what has happened so long after the start. Returns whether frames may be missing for it.
    pub fn note(&self, link: &LinkStats, notice: Notice, elapsed: Span) -> bool {
        match notice {
            Notice::Up => {
                [&link.is_connected, &link.has_connected].iter().for_each(|flag| flag.store(true, Relaxed))
            }
            Notice::Down if link.is_connected.swap(false, Relaxed) => link.outages.add(1, elapsed.0),
            Notice::Down => {}
            Notice::BusOff => {
                link.is_connected.store(false, Relaxed);
                self.bus_off.add(1, elapsed.0);
            }
            Notice::ErrorFrame => self.error_frames.add(1, elapsed.0),
            Notice::Overrun => self.overruns.add(1, elapsed.0),
            Notice::Dropped(count) => link.dropped.add(count.into(), elapsed.0),
        }
        !matches!(notice, Notice::Up | Notice::ErrorFrame)
    }

    pub fn pass(&self, tape: &mut Tape) {
        Counter::pass_all(tape, &[&self.bus_off, &self.error_frames, &self.overruns]);
    }

    /// `name` is that of the source or sink.
    pub fn describe(&self, link: &LinkStats, name: &str, status: &mut Status) {
        let (place, outages, bus_off) = (&link.name, link.outages.count(), self.bus_off.count());
        status.counts.extend([
            ("outages", outages),
            ("bus_off", bus_off),
            ("error_frames", self.error_frames.count()),
        ]);
        status.is_connected = Some(link.is_connected.load(Relaxed));
        status.unreached = (!link.has_connected.load(Relaxed))
            .then(|| format!("it was never up; run `ip link set {place} up`"));
        for (count, what) in [(outages, "outage"), (bus_off, "bus-off event")] {
            let line = || format!("{place}: {}, in which `{name}` was cut off", Count(count, what));
            status.warnings.extend((count > 0).then(line));
        }
    }

    /// Adds the frames that the source `name` lacks.
    pub fn describe_losses(&self, link: &LinkStats, name: &str, status: &mut Status) {
        let (place, overruns) = (&link.name, self.overruns.count());
        status.counts.push(("overruns", overruns));
        status.lost = link.dropped.count();
        if status.lost > 0 {
            status.losses.push(format!(
                "{place}: up to {} of the source `{name}` lost, since a buffer was full; to keep them, raise its \
                 `rate`, `burst` or `queue`, and the sysctl net.core.rmem_max",
                Count(status.lost, "frame")
            ));
        }
        if overruns > 0 {
            status.losses.push(format!(
                "{place}: frames were lost in {} of the controller, before the source `{name}` could get them; give \
                 its interrupt a higher priority, or use an adapter with a larger buffer",
                Count(overruns, "overrun")
            ));
        }
    }
}
