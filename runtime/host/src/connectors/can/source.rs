//! The settings of a source on an interface.

use std::collections::VecDeque;
use std::io;

use qsc_core::ring::Writer;
use qsc_formats::can::{Frames, LogFile, Message};
use qsc_formats::message::Unpack;
use qsc_formats::{Decode, Encode};

use super::bus::{Bus, Hub, Subscription, Tap};
use super::health::Health;
use super::port::{Port, explain};
use crate::console::Failure;
use crate::link::{Decoding, LinkStats, LiveSource, MessageReader, socket_item};
use crate::parts;
use crate::plan::{Connector, Medium, Plan, Stamps};
use crate::run::Run;
use crate::source::{from_file, from_stand_in};
use crate::stats::Status;
use crate::sys;
use crate::task::{Queue, SourceQueues};

pub struct Source {
    pub bus: &'static Bus,
    /// Whether its message is too long for a classic frame.
    pub needs_fd: bool,
    /// The most frames that wait for it.
    pub queue: usize,
    /// Whether a frame that is too short ends the run.
    pub stops_at_bad_row: bool,
    /// The device that keeps its time, if one does.
    pub clock: Option<usize>,
}

impl Bus {
    fn item(&self, plan: &Plan, source: &str) -> String {
        socket_item(true, source, &plan.spell(self.interface), "can")
    }

    /// The socket is handed over with each source on it, so any that goes on brings it along.
    fn open(&'static self, run: &Run) -> io::Result<&'static Hub> {
        if let Some(hub) = self.hub.get() {
            return Ok(hub);
        }
        let plan = run.shared.plan;
        let mut sockets = plan.sources.iter().map(|source| run.inherited(&self.item(plan, source.name)));
        let inherited = sockets.find_map(Result::transpose).transpose()?;
        let is_inherited = inherited.is_some();
        let port = Port::open(plan.spell(self.interface), self.filters, inherited, is_inherited)?;
        sys::socket::enlarge(port.socket, self.buffer_bytes);
        Ok(self.hub.get_or_init(|| Hub::new(run.shared, port, is_inherited)))
    }
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Network
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        Some(self.bus.item(plan, name))
    }
}

impl Source {
    fn connect(
        &self,
        run: &mut Run,
        index: usize,
        filter: qsc_formats::can::Filter,
    ) -> Result<(&'static Hub, (Tap, &'static LinkStats)), Failure> {
        let (interface, name) =
            (run.shared.plan.spell(self.bus.interface), run.shared.plan.sources[index].name);
        let fail = |why| Failure::Io(format!("cannot read {interface} for the source `{name}`: {why}"));
        let hub = self.bus.open(run).map_err(|error| fail(explain(&error, &interface)))?;
        let health = &*Box::leak(Box::<Health>::default());
        let describe = move |link: &LinkStats, status: &mut Status| {
            link.count_messages(status);
            health.describe(link, name, status);
            health.describe_losses(link, name, status);
        };
        let link =
            LinkStats::of_source(run, index, (interface.clone(), "socket_overrun"), Box::new(describe));
        let subscription =
            Subscription { filter, link, health, capacity: self.queue, queue: VecDeque::new(), heard: None };
        Ok((hub, (hub.subscribe(subscription, self.needs_fd).map_err(fail)?, link)))
    }

    /// Receives the frames of the message `M`, unless the command line puts a log or a recording in their place.
    pub fn open<M: Message, T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        (queues, inbox): (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        if !run.options.is_live(index) {
            let source = match parts::INPUT {
                true => from_file::<LogFile<M>, T>(run, index, queues, output),
                false => from_stand_in(run, index, queues, output),
            };
            return source.map(LiveSource::stand_in);
        }
        let (shared, plan) = (run.shared, &run.shared.plan.sources[index]);
        let ((hub, (tap, link)), (writer, inbox)) = (self.connect(run, index, M::FILTER)?, inbox.allocate());
        let decoding =
            Decoding { stops_at_bad_row: self.stops_at_bad_row, clock: self.clock, ..Decoding::DEFAULT };
        let format = Frames::<M>::new(shared.request::<T>(index), None);
        let reader = Box::new(MessageReader::new(shared, index, decoding, (tap, link), format, writer));
        // With times of its own, its step waits for the reader.
        let task =
            shared.plan.tasks.iter().position(|task| task.steps.iter().any(|step| step.key == plan.key));
        let reader = hub.adopt(reader, task.filter(|_| !matches!(plan.stamps, Stamps::Column(..))));
        let item = self.bus.item(shared.plan, plan.name);
        LiveSource::new(run, index, (item, reader), (link, self.clock), (queues, inbox), output)
    }
}
