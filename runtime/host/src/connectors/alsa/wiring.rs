//! What generated code calls to add a card's steps to a run. Only a live run opens a device.

use qsc_core::Time;
use qsc_core::ring::{Reader, Writer};
use qsc_drivers::alsa::{Direction, Pcm};
use qsc_formats::{Decode, Encode, Epoch};

use super::capture::{Capture, Input};
use super::card::Health;
use super::playback::{Playback, PlaybackStats};
use super::{Scan, Sink, Source, keeper};
use crate::board::{ScanStats, ScanWriter, Share};
use crate::console::{Count, Failure};
use crate::options::Mode;
use crate::output::Setpoints;
use crate::run::Run;
use crate::shared::Shared;
use crate::sink::{OrStandIn, stand_in};
use crate::source::RingSource;
use crate::stats::Status;
use crate::sys;
use crate::task::{Queue, SourceQueues};

impl Scan {
    pub(super) fn counts(&self, shared: &'static Shared) -> &(ScanStats, Health) {
        let stats = || ScanStats::new(self.channels.len(), &shared.clock_offsets[self.clock]);
        self.counts.0.get_or_init(|| (stats(), Health::default()))
    }

    /// Its step. Messages name the source `source` for it.
    pub fn open<T: Decode>(
        &'static self,
        run: &mut Run,
        source: &str,
        output: Writer<T>,
    ) -> Result<Capture<T, Pcm>, Failure> {
        let (shared, (stats, health)) = (run.shared, self.counts(run.shared));
        let input = if shared.reads_devices {
            let wanted = (self.device, Direction::Capture, &*format!("the source `{source}`"));
            Input::Card(
                keeper::open(run, wanted, &self.request, (health, Box::leak(Box::default())))?,
                sys::raw_time,
            )
        } else if run.options.mode == Mode::Calibrate {
            shared.begins(Epoch::Unix, Time(0));
            Input::Noise
        } else {
            Input::Unused
        };
        Ok(Capture::new(self, ScanWriter::new(shared, self.grid, stats, output), input))
    }
}

/// Of the source `name` on `device`.
fn describe(device: &str, (stats, health): &(ScanStats, Health), name: &str, status: &mut Status) {
    status.counts.push(("overruns", stats.overruns.count()));
    health.describe(status);
    let overran = "its buffer overran; to outlast such a stall, raise `buffer`";
    let causes: Vec<String> =
        health.absence().into_iter().chain((stats.overruns.count() > 0).then(|| overran.into())).collect();
    if status.lost > 0 {
        let why = if causes.is_empty() {
            "the card fell behind its clock; `dmesg` may say why".into()
        } else {
            causes.join(", and ")
        };
        status.losses.push(format!(
            "{device}: {} of the source `{name}` lost, since {why}",
            Count(status.lost, "tuple")
        ));
    }
    status.failures.extend(stats.fault.get().map(|_| {
        format!(
            "{device} does not keep to its rate within 0.1 %, so its times and frequencies would be wrong; if another \
             device gives it its clock, write the `rate` of that"
        )
    }));
}

impl Source {
    /// A source that takes its share of its scan from `input`, unless the command line puts a file in its place.
    pub fn open<T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: SourceQueues<T>,
        output: Writer<T>,
        input: Reader<T>,
    ) -> Result<RingSource<T>, Failure> {
        let (device, counts) = (run.shared.plan.spell(self.scan.device), self.scan.counts(run.shared));
        let describe = Box::new(move |name: &str, status: &mut _| describe(&device, counts, name, status));
        Share { entries: self.entries, grid: self.scan.grid, stats: &counts.0, describe }.open(
            run,
            index,
            queues,
            (input, output),
        )
    }
}

impl Sink {
    /// It uses `queue` if the command line puts a file in its place.
    pub fn open<T: Encode>(
        &'static self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> Result<OrStandIn<Playback<T, Pcm>, T>, Failure> {
        if !run.options.reaches_out(index) {
            return Ok(OrStandIn::StandIn(stand_in(run, index, queue, input)));
        }
        let (shared, name, sink) = (run.shared, run.shared.plan.sinks[index].name, &run.shared.sinks[index]);
        sink.file.set(shared.plan.spell(self.device));
        let stats = run.attach(&sink.connector, PlaybackStats::new(name, sink));
        let wanted = (self.device, Direction::Playback, &*format!("the sink `{name}`"));
        let card = keeper::open(run, wanted, &self.request, (&stats.health, sink))?;
        let setpoints = Setpoints::open(run, index, self.guards);
        Ok(OrStandIn::Connector(Playback::new((shared, index), (self, stats), (card, setpoints), input)))
    }
}
