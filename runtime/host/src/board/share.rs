//! What is counted of a scan, and a source's share of its rows and its counts.

use std::sync::atomic::AtomicI64;

use qsc_core::ring::{Reader, Writer};
use qsc_core::{Grid, Tape};
use qsc_formats::{Decode, Encode};

use crate::console::Failure;
use crate::plan::SourcePlan;
use crate::run::Run;
use crate::source::{Producer, RingSource, Supply, from_stand_in, with_supply};
use crate::stats::{ConnectorStats, Counter, Fault, Status, pass_atomics};
use crate::task::SourceQueues;

pub struct ScanStats {
    /// The host's time minus the board's.
    pub offset: &'static AtomicI64,
    pub overruns: Counter,
    /// The instants without a scan.
    pub lost: Counter,
    /// The scans that were dropped or repeated to keep to the host's clock.
    pub slipped: Counter,
    /// For each entry, its samples at an end of the range.
    pub clipped: Vec<Counter>,
    pub fault: Fault,
}

impl ScanStats {
    pub fn new(entries: usize, offset: &'static AtomicI64) -> Self {
        let (overruns, lost, slipped, fault) = Default::default();
        let clipped = (0..entries).map(|_| Counter::default()).collect();
        Self { offset, overruns, lost, slipped, clipped, fault }
    }

    /// They are part of the state of the scan's step.
    pub fn pass(&self, tape: &mut Tape) {
        pass_atomics!(tape, self.offset);
        [&self.overruns, &self.lost].into_iter().chain(&self.clipped).for_each(|counter| counter.pass(tape));
        if tape.revision >= 2 {
            self.slipped.pass(tape);
        }
    }
}

/// Adds to the counts of the source with this name what they mean on its device.
type Describe = Box<dyn Fn(&str, &mut Status) + Sync>;

pub struct Share {
    /// Its channels, by their places in the scan.
    pub entries: &'static [usize],
    /// Those of the scan.
    pub grid: Grid,
    pub stats: &'static ScanStats,
    pub describe: Describe,
}

impl Share {
    /// A source that takes this share from `input`, unless the command line puts a file in its place.
    pub fn open<T: Decode + Encode>(
        self,
        run: &mut Run,
        index: usize,
        queues: SourceQueues<T>,
        (input, output): (Reader<T>, Writer<T>),
    ) -> Result<RingSource<T>, Failure> {
        if run.options.inputs[index].is_some() {
            return from_stand_in(run, index, queues, output.quota(input.most_in_a_turn()));
        }
        let shared = run.shared;
        run.attach(&shared.sources[index].connector, (&shared.plan.sources[index], self));
        with_supply(run, index, Supply::Ring(input, Producer::Device), queues.recording, output)
    }
}

impl ConnectorStats for (&'static SourcePlan, Share) {
    fn status(&self) -> Status {
        let (plan, Share { entries, grid, stats, describe }) = self;
        // A filter's reach adds a few.
        let missed = u128::from(stats.lost.count()) * grid.period().0 as u128;
        let (lost, slipped) = (missed.div_ceil(plan.grid.period().0 as u128) as u64, stats.slipped.count());
        let advice = " to keep to the host's clock (clock = \"board\" keeps every scan)";
        let mut status = Status {
            lost,
            clipped: entries.iter().map(|&entry| stats.clipped[entry].count()).sum(),
            slipped,
            advice: if slipped > 0 { advice } else { "" },
            ..Status::default()
        };
        describe(plan.name, &mut status);
        status
    }

    fn overruns(&self) -> Option<(&'static str, &Counter)> {
        Some(("device_overrun", &self.1.stats.overruns))
    }
}
