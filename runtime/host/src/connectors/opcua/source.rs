//! The plan's end of the socket to a relay.

use std::fs::File;

use qsc_core::ring::Writer;
use qsc_core::{Span, Tape, Time};
use qsc_formats::message::Unpacked;
use qsc_formats::{Datum, Decode, Encode};
use qsc_opcua::Value;
use qsc_opcua::frames::{Frame, take_row};

use super::Source;
use super::report::ServerStats;
use crate::console::Failure;
use crate::link::{Decoder, LinkStats, LiveSource, Received, Transport, relay};
use crate::run::{LINK_INPUT, Run};
use crate::stats::Status;
use crate::task::{Queue, SourceQueues};

struct Relay {
    socket: File,
    link: &'static LinkStats,
    stats: &'static ServerStats,
}

impl Transport for Relay {
    const KEEPS_ALL: bool = true;

    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        let received = Received::from_socket(&self.socket, buffer)?;
        let Received::Frame(length, _) = received else { return Ok(received) };
        match (&buffer[..length], Frame::of(&buffer[..length])) {
            ([], _) => return Err(relay::GONE.into()),
            ([relay::FAILED, why @ ..], _) => return Err(String::from_utf8_lossy(why).into_owned()),
            (_, Some(Frame::Rows(_))) => return Ok(received),
            (_, Some(Frame::Up)) => self.stats.come_up(self.link),
            (_, Some(Frame::Down(why))) => {
                if self.stats.go_down(self.link, why) {
                    return Ok(Received::Gap);
                }
            }
            (_, Some(Frame::Trouble(kind, count, text))) => self.stats.note(self.link, kind, count, text),
            (_, None) => {}
        }
        Ok(Received::More)
    }

    fn file(&self) -> Option<&File> {
        Some(&self.socket)
    }

    fn unwrap<'a>(&self, frame: &'a [u8]) -> Result<Option<&'a [u8]>, String> {
        Ok(frame.get(1..))
    }

    fn note_mistimed(&self, by: Span) {
        self.stats.mistime(self.link, by);
    }

    fn pass(&mut self, tape: &mut Tape) {
        self.stats.pass(tape);
    }
}

struct Rows {
    columns: usize,
    has_times: bool,
}

impl Decoder for Rows {
    fn decode<T: Decode>(&mut self, mut message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        while !message.is_empty() {
            let mut row = T::NULL;
            let time = take_row(&mut message, self.columns, &mut |column, value| {
                let mut datum = match &value {
                    Value::Null => Datum::Null,
                    Value::Bool(flag) => Datum::Bool(*flag),
                    Value::Integer(whole) => Datum::Integer(*whole as i64),
                    Value::Float(float) => Datum::Float(*float),
                    Value::Text(text) => Datum::Text(text),
                };
                row.decode(column, &mut datum);
            });
            let Some(time) = time else { return each(Err("its row is cut short".into())) };
            each(Ok((self.has_times.then_some(Time(time)), row)));
        }
    }
}

impl Source {
    fn connect(
        &self,
        run: &mut Run,
        index: usize,
        inherited: Option<File>,
    ) -> Result<(Relay, &'static LinkStats), Failure> {
        let texts = self.server.texts(|text| run.shared.plan.spell(text));
        let socket = inherited.map_or_else(|| self.spawn(&texts), Ok)?;
        // A small server has few sessions.
        run.superseded.push(format!("{LINK_INPUT}{:?} ", self.name));
        let ([url, ..], stats) =
            (texts, ServerStats::new(self.name, Span(self.subscription.sampling_interval)));
        let describe = Box::new(move |link: &_, status: &mut Status| stats.describe(link, status));
        let link = LinkStats::of_source(run, index, (url, "socket_overrun"), describe);
        Ok((Relay { socket, link, stats }, link))
    }

    pub fn open<T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queues: (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<LiveSource<T>, Failure> {
        let rows = Rows {
            columns: self.subscription.columns.len(),
            has_times: self.subscription.link_delay.is_some(),
        };
        self.decoding.open_with(
            run,
            index,
            queues,
            output,
            |_, _| rows,
            |run, socket| self.connect(run, index, socket),
        )
    }
}
