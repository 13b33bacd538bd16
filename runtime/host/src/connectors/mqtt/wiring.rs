//! What generated code calls to add a broker's steps to a run.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

use qsc_core::State;
use qsc_core::ring::{Reader, Writer};
use qsc_formats::message::{Pack, Unpack};
use qsc_formats::{Decode, Encode};

use super::publisher::Publisher;
use super::report::{describe_sink, describe_source};
use super::settings::Settings;
use super::topic::WithTopic;
use super::{Sink, Source, frames};
use crate::console::Failure;
use crate::link::{LinkStats, LiveSource, Received, Transport};
use crate::options::Mode;
use crate::plan::{Connector, Stamps};
use crate::run::{LINK_INPUT, OnRollback, Run, writer_record};
use crate::sink::{self, ToQueue, stand_in};
use crate::task::{Queue, SourceQueues};

/// The socket to the relay of a source.
struct Subscription(File, &'static LinkStats);

impl Transport for Subscription {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        Received::from_socket(&self.0, buffer)
    }

    fn file(&self) -> Option<&File> {
        Some(&self.0)
    }

    fn unwrap<'a>(&self, frame: &'a [u8]) -> Result<Option<&'a [u8]>, String> {
        frames::unwrap(frame, self.1)
    }
}

impl Source {
    fn connect(
        &self,
        run: &mut Run,
        index: usize,
        inherited: Option<File>,
    ) -> Result<(Subscription, &'static LinkStats), Failure> {
        let (plan, broker) = (&run.shared.plan.sources[index], self.broker.spelled(run.shared.plan));
        let stamps_arrivals = !matches!(plan.stamps, Stamps::Column(..));
        // A retained message is the value that holds now. As an event or with its own time, it is the past.
        let is_retained = stamps_arrivals && !self.has_events;
        let gives_topics = !self.topic_levels.is_empty();
        let spawn = || {
            frames::spawn(&mut Settings {
                is_retained,
                stamps_arrivals,
                gives_topics,
                ..Settings::new(&broker, true)?
            })
        };
        let socket = inherited.map_or_else(spawn, Ok)?;
        // Two connections with one client ID would have the broker drop each in turn.
        run.superseded.push(format!("{LINK_INPUT}{:?} ", plan.name));
        let describe =
            move |link: &_, status: &mut _| describe_source(plan.name, broker.is_exactly_once, link, status);
        let link = LinkStats::of_source(run, index, (broker.url(), "socket_overrun"), Box::new(describe));
        Ok((Subscription(socket, link), link))
    }

    /// Reads a topic's messages in the format `F`.
    pub fn open<F: Unpack, T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        self.decoding
            .open::<F, _, T>(run, index, queues, output, |run, socket| self.connect(run, index, socket))
    }

    /// The same where each column that has its bit in `TOPICS` is of the topic.
    pub fn open_with_topics<F: Unpack, const TOPICS: u128, T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        let decoder =
            |request, measurement| WithTopic::<F, TOPICS>::new(request, measurement, self.topic_levels);
        self.decoding
            .open_with(run, index, queues, output, decoder, |run, socket| self.connect(run, index, socket))
    }
}

impl Sink {
    /// Returns the socket to its relay.
    fn connect(
        &self,
        run: &mut Run,
        index: usize,
        item: &str,
    ) -> Result<(UnixDatagram, &'static LinkStats), Failure> {
        let (plan, name) = (run.shared.plan, run.shared.plan.sinks[index].name);
        let stats = &run.shared.sinks[index];
        let mut settings = Settings::new(&self.broker.spelled(plan), false)?;
        let describe = |link: &_, status: &mut _| describe_sink(name, stats, link, status);
        let link = LinkStats::of_sink(run, index, settings.name.clone(), Box::new(describe));
        // What a live run has left is for the next live run alone.
        if let Some(spool) = self.spool.filter(|_| run.options.mode == Mode::Live) {
            settings.spool_in(&plan.spell(spool.folder), spool.max_bytes, name);
        }
        settings.spool.iter().for_each(|(path, _)| link.spool.set(path.clone()));
        let socket = run.inherited(item)?.map_or_else(|| frames::spawn(&mut settings), Ok)?;
        run.keep_open(item.into(), &socket, OnRollback::Keep)?;
        let relay = UnixDatagram::from(OwnedFd::from(socket));
        relay.set_nonblocking(true)?;
        Ok((relay, link))
    }

    /// Publishes in the format `F`, unless a file is in its place.
    pub fn open<F: Pack, T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> Result<sink::Sink<T>, Failure> {
        if !run.options.reaches_out(index) {
            return Ok(stand_in(run, index, queue, input));
        }
        let (shared, name) = (run.shared, run.shared.plan.sinks[index].name);
        let (item, (writer, reader)) = (self.item(shared.plan, name).unwrap_or_default(), queue.allocate());
        let (relay, link) = self.connect(run, index, &item)?;
        let packing = self.encoding.packing(shared.plan, index, link);
        let is_live = run.options.mode == Mode::Live;
        let mut publisher = Publisher::<T, F>::new((shared, index, is_live), packing, (relay, link), reader);
        // After a rollback there may be a state but no relay, and a new relay counts from 0.
        if run.inherited(&item)?.is_some() {
            run.load((&writer_record(&item), name), &mut |tape| publisher.pass(tape));
        }
        run.add_writer(item, None, &shared.sinks[index], Box::new(publisher));
        Ok(sink::Sink::new(shared, index, input, ToQueue::new(Some(writer), false)))
    }
}
