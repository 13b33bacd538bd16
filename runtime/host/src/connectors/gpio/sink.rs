//! A sink: its real-time step sets all its lines in one call. An I/O thread asks for them again if their chip comes back.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use gpiocdev_uapi::v2::{self, LineValues};
use qsc_core::ops::Outcome;
use qsc_core::ring::Reader;
use qsc_core::{Span, State, Tape, Time};
use qsc_formats::Encode;

use super::Lines;
use super::request::{RETRY, os_error};
use crate::console::{Count, Failure};
use crate::link::LinkStats;
use crate::output::{Actuator, Device, Guards, Which, safety};
use crate::plan::{Connector, Medium, Plan};
use crate::run::{Descriptor, OnRollback, Run};
use crate::sink::{OrStandIn, stand_in};
use crate::stats::{SinkStats, Status};
use crate::sys;
use crate::task::{Flush, Queue, SinkWriter};

pub struct Sink {
    pub lines: Lines,
    pub guards: Guards,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    fn item(&self, plan: &Plan, _: &str) -> Option<String> {
        Some(self.lines.item(plan))
    }
}

fn levels(values: &[f64]) -> u64 {
    values.iter().rfold(0, |levels, &value| levels << 1 | u64::from(value != 0.0))
}

pub struct Outputs {
    /// Its number never changes, so a signal handler can use it. While the chip is away it is a file in memory.
    file: Arc<File>,
    mask: u64,
    /// The levels that were last asked for.
    latest: AtomicU64,
}

impl Device for Outputs {
    /// To set a line to the level that it has does not move it.
    #[inline]
    fn write(&self, values: &[f64], _: Which) -> io::Result<()> {
        let values = LineValues { bits: levels(values), mask: self.mask };
        self.latest.store(values.bits, SeqCst);
        v2::set_line_values(&self.file, &values).map_err(os_error).map_err(|error| {
            match error.raw_os_error() {
                Some(libc::ENODEV | libc::ENOTTY) => ErrorKind::WouldBlock.into(),
                _ => error,
            }
        })
    }
}

struct Watcher {
    plan: &'static Plan,
    lines: &'static Lines,
    outputs: Arc<Outputs>,
    link: &'static LinkStats,
    due: Time,
}

impl Watcher {
    /// Outputs have no edges, so there is something to read only where the chip has gone.
    fn is_there(&self) -> bool {
        !sys::is_readable(&self.outputs.file, Span::ZERO)
    }

    /// A write that fails meanwhile is repeated by the step.
    fn request_again(&self) -> Option<()> {
        let Outputs { file, latest, .. } = &*self.outputs;
        sys::memory_file().and_then(|nothing| sys::replace(file, &nothing)).ok()?;
        let request = self.lines.request(self.plan, (latest.load(SeqCst), 0), || {}).ok()?;
        sys::replace(file, &request.file).ok()
    }
}

impl State for Watcher {
    fn pass(&mut self, _: &mut Tape) {}
}

impl SinkWriter for Watcher {
    fn write(&mut self, _: Flush) -> Outcome {
        if sys::now() >= self.due {
            self.due = sys::now() + RETRY;
            if !self.is_there() {
                self.link.note_presence(false);
                let is_back = safety::unless_leaving(|| self.request_again()).flatten().is_some();
                self.link.note_presence(is_back);
            }
        }
        Outcome::default()
    }
}

fn describe(name: &str, stats: &SinkStats, link: &LinkStats, status: &mut Status) {
    let (place, rows) = (&link.name, Count(stats.unwritten.count(), "row"));
    link.describe_presence(name, status);
    match stats.fault.get() {
        Some(error) => status.failures.push(format!("{place}: the sink `{name}` cannot write: {error}")),
        None if rows.0 > 0 => {
            status.losses.push(format!("{place}: {rows} of the sink `{name}` lost, since the chip was away"))
        }
        None => {}
    }
    if !link.is_connected.load(Relaxed) {
        status.losses.push(format!("{place}: it is away, so the sink `{name}` cannot write its safe values"));
    }
}

impl Sink {
    /// Makes its lines outputs with their safe values, unless they are being handed over or a file is in their place.
    pub fn open<T: Encode>(
        &'static self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> Result<OrStandIn<Actuator<T, Outputs>, T>, Failure> {
        if !run.options.reaches_out(index) {
            return Ok(OrStandIn::StandIn(stand_in(run, index, queue, input)));
        }
        let (plan, stats, lines) = (run.shared.plan, &run.shared.sinks[index], &self.lines);
        let (chip, name, safe) =
            (plan.spell(lines.chip), plan.sinks[index].name, levels(&self.guards.safe_values()));
        let fail = |why| Failure::Io(format!("cannot drive {chip} for the sink `{name}`: {why}"));
        let (item, file) = (lines.item(plan), Arc::new(lines.open(run, (safe, 0)).map_err(fail)?.0.file));
        run.descriptors.push(Descriptor {
            item: item.clone(),
            file: file.clone(),
            on_rollback: OnRollback::Keep,
        });
        let outputs = Arc::new(Outputs { file, mask: lines.mask(|_| true), latest: safe.into() });
        let describe = move |link: &_, status: &mut _| describe(name, stats, link, status);
        let link = LinkStats::of_sink(run, index, chip.clone(), Box::new(describe));
        let watcher = Watcher { plan, lines, outputs: outputs.clone(), link, due: Time::MIN };
        link.note_presence(watcher.is_there());
        run.add_writer(item, None, stats, Box::new(watcher));
        let actuator = Actuator::open(run, index, (outputs, self.guards), input);
        actuator
            .map(|actuator| OrStandIn::Connector(actuator.rewriting()))
            .map_err(|error| fail(error.to_string()))
    }
}
