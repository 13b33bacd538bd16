//! A sink: its real-time step sends a frame for each row, without ever waiting. An I/O thread watches the interface.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use qsc_core::ops::Outcome;
use qsc_core::ring::Reader;
use qsc_core::{Span, State, Tape};
use qsc_formats::Encode;
use qsc_formats::can::Frame;

use super::health::Health;
use super::port::{Heard, Port, explain};
use super::socket::FD_BYTES;
use crate::console::{Count, Failure};
use crate::link::{LinkStats, socket_item};
use crate::output::{Actuator, Device, Guards, Which, safety};
use crate::plan::{Connector, Medium, Plan};
use crate::run::{Run, writer_record};
use crate::shared::Shared;
use crate::sink::{OrStandIn, stand_in};
use crate::stats::{SinkStats, Status};
use crate::sys;
use crate::task::{Flush, Queue, SinkWriter};

/// The size of a `can_frame`, and the flag of a `canfd_frame` that switches the bit rate.
const CLASSIC_BYTES: usize = Frame::HEADER + 8;
const SWITCH: u8 = 0x01;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Classic,
    Fd,
    /// With the data at a bit rate of its own.
    SwitchedFd,
}

pub struct Sink {
    /// It may name parameters.
    pub interface: &'static str,
    /// With the flags of SocketCAN.
    pub id: u32,
    pub framing: Framing,
    /// The bytes of a frame, with zeros where its columns go.
    pub blank: &'static [u8],
    /// Where those go, as a text that two executables compare.
    pub layout: &'static str,
    pub guards: Guards,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Device
    }

    /// A message that goes away gets its safe values, and so does one whose signals change.
    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        Some(socket_item(
            false,
            name,
            &plan.spell(self.interface),
            &format!("can {:x} {}", self.id, self.layout),
        ))
    }
}

/// `E` adds the signals of the values to a frame.
pub struct Transmitter<E> {
    socket: &'static File,
    link: &'static LinkStats,
    /// The number of the error of the latest frame, or 0 if that has left.
    refusal: &'static AtomicI32,
    blank: Frame,
    framing: Framing,
    encode: E,
}

impl<E: Fn(&[f64], &mut Frame) + Send + Sync + 'static> Device for Transmitter<E> {
    fn write(&self, values: &[f64], _: Which) -> io::Result<()> {
        let (mut frame, mut bytes) = (self.blank, [0; FD_BYTES]);
        (self.encode)(values, &mut frame);
        bytes[..4].copy_from_slice(&frame.id.to_ne_bytes());
        (bytes[4], bytes[5]) = (frame.length, if self.framing == Framing::SwitchedFd { SWITCH } else { 0 });
        bytes[Frame::HEADER..].copy_from_slice(&frame.data[..Frame::LONGEST]);
        let size = if self.framing == Framing::Classic { CLASSIC_BYTES } else { FD_BYTES };
        let sent = { self.socket }.write(&bytes[..size]).map(drop);
        self.refusal.store(sent.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0), Relaxed);
        sent.map_err(|error| match error.raw_os_error() {
            Some(libc::EAGAIN | libc::ENOBUFS | libc::ENETDOWN | libc::ENXIO | libc::ENODEV) => {
                self.link.fault.set(&error);
                ErrorKind::WouldBlock.into()
            }
            _ => error,
        })
    }

    /// Nothing tells when the queue of an interface has room again.
    fn insist(&self, values: &[f64], patience: Span) {
        let deadline = sys::now() + patience;
        while matches!(self.refusal.load(Relaxed), libc::EAGAIN | libc::ENOBUFS) && sys::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
            let _ = self.write(values, Which::All);
        }
    }
}

/// Counts the errors of the bus, and binds the socket again when its interface is back.
struct Watcher {
    shared: &'static Shared,
    port: Port,
    link: &'static LinkStats,
    health: &'static Health,
}

impl State for Watcher {
    fn pass(&mut self, tape: &mut Tape) {
        self.health.pass(tape);
    }
}

impl SinkWriter for Watcher {
    fn write(&mut self, _: Flush) -> Outcome {
        self.port.drain(&mut |heard| {
            if let Heard::Notice(notice) = heard {
                self.health.note(self.link, notice, self.shared.elapsed());
            }
        });
        Outcome::default()
    }
}

fn describe(name: &str, (stats, refusal): (&SinkStats, &AtomicI32), link: &LinkStats, status: &mut Status) {
    if safety::is_leaving() && refusal.load(Relaxed) != 0 {
        status
            .losses
            .push(format!("{}: the sink `{name}` could not send its safe values at the end", link.name));
    }
    status.failures.extend(
        stats.fault.get().map(|error| format!("{}: the sink `{name}` cannot send: {error}", link.name)),
    );
    if let Some(error) = link.fault.get() {
        let (place, frames) = (&link.name, Count(stats.unwritten.count(), "frame"));
        let why = match error.raw_os_error() {
            Some(libc::EAGAIN | libc::ENOBUFS) => format!(
                "the interface's queue was full; check that another node is on the bus to acknowledge them, or \
                 lengthen it with `ip link set {place} txqueuelen 100`"
            ),
            _ => "the interface was down or gone".into(),
        };
        status.losses.extend(
            (frames.0 > 0).then(|| format!("{place}: {frames} of the sink `{name}` lost, since {why}")),
        );
    }
}

impl Sink {
    fn connect(
        &self,
        run: &mut Run,
        index: usize,
        refusal: &'static AtomicI32,
    ) -> Result<(&'static File, &'static LinkStats), String> {
        let (shared, name, stats) = (run.shared, run.shared.plan.sinks[index].name, &run.shared.sinks[index]);
        let (interface, item) =
            (shared.plan.spell(self.interface), self.item(shared.plan, name).unwrap_or_default());
        let record = writer_record(&item);
        let port = Port::open(interface.clone(), &[], None, run.has_record(&record))
            .map_err(|error| explain(&error, &interface))?;
        port.check_fd(self.framing != Framing::Classic)?;
        let (socket, health) = (port.socket, &*Box::leak(Box::<Health>::default()));
        let describe = move |link: &LinkStats, status: &mut Status| {
            health.describe(link, name, status);
            describe(name, (stats, refusal), link, status);
        };
        let link = LinkStats::of_sink(run, index, interface, Box::new(describe));
        let mut watcher = Watcher { shared, port, link, health };
        run.load((&record, name), &mut |tape| watcher.pass(tape));
        health.note(link, watcher.port.state, Span::ZERO);
        run.add_writer(item, None, stats, Box::new(watcher));
        Ok((socket, link))
    }

    /// `encode` adds the signals of its outputs' values to a frame. It uses `queue` if a file is in its place.
    pub fn open<T: Encode, E: Fn(&[f64], &mut Frame) + Send + Sync + 'static>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
        encode: E,
    ) -> Result<OrStandIn<Actuator<T, Transmitter<E>>, T>, Failure> {
        if !run.options.reaches_out(index) {
            return Ok(OrStandIn::StandIn(stand_in(run, index, queue, input)));
        }
        let (interface, name) = (run.shared.plan.spell(self.interface), run.shared.plan.sinks[index].name);
        let fail = |why| Failure::Io(format!("cannot send on {interface} for the sink `{name}`: {why}"));
        let refusal = &*Box::leak(Box::default());
        let ((socket, link), mut blank) =
            (self.connect(run, index, refusal).map_err(fail)?, Frame::new(self.id, self.blank.len() as u8));
        blank.data[..self.blank.len()].copy_from_slice(self.blank);
        let transmitter =
            Arc::new(Transmitter { socket, link, refusal, blank, framing: self.framing, encode });
        let actuator = Actuator::open(run, index, (transmitter, self.guards), input);
        actuator.map(OrStandIn::Connector).map_err(|error| fail(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixDatagram;

    use super::*;
    use crate::testing::{MS, leak};

    #[test]
    fn safe_values_wait_for_room_behind_a_full_queue() {
        let (ours, bus) = UnixDatagram::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let transmitter = Transmitter {
            socket: leak(OwnedFd::from(ours).into()),
            link: leak(LinkStats::default()),
            refusal: leak(AtomicI32::new(0)),
            blank: Frame::new(0x300, 1),
            framing: Framing::Classic,
            encode: |values: &[f64], frame: &mut Frame| frame.data[0] = values[0] as u8,
        };
        let queued =
            std::iter::repeat_with(|| transmitter.write(&[1.0], Which::All)).map_while(Result::ok).count();
        transmitter.insist(&[9.0], Span(5 * MS));
        assert_eq!(transmitter.refusal.load(Relaxed), libc::EAGAIN);
        let (mut frame, receiver) = ([0; CLASSIC_BYTES], bus.try_clone().unwrap());
        let heard = std::thread::spawn(move || {
            Vec::from_iter(
                (0..=queued).map(|_| receiver.recv(&mut frame).map(|_| frame[Frame::HEADER]).unwrap()),
            )
        });
        (0..2).for_each(|_| transmitter.insist(&[9.0], Span(60_000 * MS)));
        assert_eq!(heard.join().unwrap(), [vec![1; queued], vec![9]].concat());
        assert!(bus.set_nonblocking(true).is_ok() && bus.recv(&mut frame).is_err());
    }
}
