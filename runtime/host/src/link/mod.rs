//! What connectors with a peer share.
//!
//! A source is a [`Transport`] that gives messages. On an I/O thread, a `MessageReader` decodes those and
//! puts their rows in order. In the source's step, an `Ingress` lets them into the plan by the run's clock.
//! A sink puts a row in each message, as its [`Encoding`] says. Both count in [`LinkStats`].

mod address;
#[cfg(any(feature = "mqtt", feature = "opcua", feature = "postgres", test))]
mod credentials;
mod reader;
#[cfg(any(feature = "mqtt", feature = "opcua", test))]
pub(crate) mod relay;
mod report;
#[cfg(any(feature = "mqtt", feature = "postgres", test))]
pub(crate) mod spool;
mod stats;
mod step;
#[cfg(test)]
mod tests;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod transport;
mod unread;

use std::fs::File;

use qsc_core::Span;
use qsc_core::ring::Writer;
use qsc_formats::influx::Points;
use qsc_formats::message::{Packing, Unpack};
use qsc_formats::{Decode, Encode, Request};

pub(crate) use address::{host_and_port, resolve};
#[cfg(any(feature = "mqtt", feature = "opcua", feature = "postgres", test))]
pub use credentials::{Credentials, Tls};
pub(crate) use reader::{MessageReader, TICK, begin_live_turn};
pub use stats::LinkStats;
pub(crate) use step::{LiveSource, READER_LAG};
pub use transport::{Arrival, Decoder, Received, Transport};

use crate::console::Failure;
use crate::plan::Plan;
use crate::run::{LINK_INPUT, Run};
use crate::source::from_stand_in;
use crate::task::{Queue, SourceQueues};

/// The longest message. No datagram is longer.
pub(crate) const LONGEST: usize = 65_535;

/// How a source takes its messages.
#[derive(Clone, Copy)]
pub struct Decoding {
    /// In line protocol. It may name parameters.
    pub measurement: Option<&'static str>,
    /// How long after its own timestamp a tuple may arrive.
    pub link_delay: Span,
    /// Whether a malformed row ends the run.
    pub stops_at_bad_row: bool,
    /// The device that keeps its time, if one does.
    pub clock: Option<usize>,
}

impl Decoding {
    pub const DEFAULT: Self =
        Self { measurement: None, link_delay: Span::ZERO, stops_at_bad_row: false, clock: None };

    /// A source of the messages in the format `F` that the transport of `connect` gives, unless the command line
    /// puts a file in its place. `connect` gets what the executable before had open as the connector's item.
    pub fn open<F: Unpack, X: Transport, T: Decode + Encode>(
        self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
        connect: impl FnOnce(&mut Run, Option<File>) -> Result<(X, &'static LinkStats), Failure>,
    ) -> Result<LiveSource<T>, Failure> {
        self.open_with(run, index, queues, output, F::new, connect)
    }

    /// The same with what `decoder` makes of the source's columns and its measurement.
    pub fn open_with<D: Decoder, X: Transport, T: Decode + Encode>(
        self,
        run: &mut Run,
        index: usize,
        (queues, inbox): (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
        decoder: impl FnOnce(Request, Option<&'static str>) -> D,
        connect: impl FnOnce(&mut Run, Option<File>) -> Result<(X, &'static LinkStats), Failure>,
    ) -> Result<LiveSource<T>, Failure> {
        if !run.options.is_live(index) {
            return from_stand_in(run, index, queues, output).map(LiveSource::stand_in);
        }
        let (shared, plan) = (run.shared, &run.shared.plan.sources[index]);
        let item = plan.connector.item(shared.plan, plan.name);
        let item = item.unwrap_or_else(|| format!("{LINK_INPUT}{:?}", plan.name));
        let (inherited, (writer, inbox)) = (run.inherited(&item)?, inbox.allocate());
        let (transport, link) = connect(run, inherited)?;
        let format = decoder(
            shared.request::<T>(index),
            self.measurement.map(|text| &*shared.plan.spell(text).leak()),
        );
        let reader = Box::new(MessageReader::new(shared, index, self, (transport, link), format, writer));
        LiveSource::new(run, index, (item, reader), (link, self.clock), (queues, inbox), output)
    }
}

/// What a sink's messages have beside its rows, in line protocol.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// It may name parameters. By default it is the sink's name.
    pub measurement: Option<&'static str>,
    /// The columns that are tags.
    pub tags: &'static [usize],
    /// How many of its series are expected to have a row at one instant.
    pub series: usize,
}

impl Encoding {
    pub const DEFAULT: Self = Self { measurement: None, tags: &[], series: 1 };

    pub(crate) fn packing(&self, plan: &Plan, index: usize, link: &'static LinkStats) -> Packing {
        let sink = &plan.sinks[index];
        let measurement = self.measurement.map_or(sink.name.into(), |text| plan.spell(text));
        let points = Points::new(sink.columns, &measurement, (self.tags, self.series), &link.instant);
        Packing { schema: sink.schema(), points }
    }
}

/// The item of the socket of the source or sink `name` for the peer at `url`, which is opened with these `settings`.
pub(crate) fn socket_item(is_source: bool, name: &str, url: &str, settings: &str) -> String {
    format!("{}{name:?} {url:?} {settings}", if is_source { LINK_INPUT } else { "socket sink " })
}
