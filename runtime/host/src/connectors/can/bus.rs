//! The sources on one interface share a socket and a thread.
//!
//! That thread sorts the frames into a queue for each source, and then gives each source's reader its turn. Waking
//! for every frame would cost more than all the rest. So it sleeps for a tick at a time, and waits on the socket only
//! just before a task is released, which is when a frame that is read late would lose its timestamp.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use qsc_core::ops::Outcome;
use qsc_core::{Span, State, Tape, Time};
use qsc_formats::can::Filter;

use super::health::Health;
use super::port::{Heard, Notice, Port};
use super::socket::{FD_BYTES, Stamped};
use crate::link::{Arrival, LinkStats, Received, TICK, Transport};
use crate::shared::Shared;
use crate::snapshot::Snapshot;
use crate::sys::{self, locked};
use crate::task::{SourceReader, uncontained};

/// How long before a release it is awake.
const LEAD: Span = Span(1_000_000);

pub struct Bus {
    /// It may name parameters.
    pub(super) interface: &'static str,
    /// Those of all its sources.
    pub(super) filters: &'static [Filter],
    /// What the kernel is asked to keep of frames.
    pub(super) buffer_bytes: usize,
    pub(super) hub: OnceLock<Hub>,
}

impl Bus {
    pub const fn new(interface: &'static str, filters: &'static [Filter], buffer_bytes: usize) -> Self {
        Self { interface, filters, buffer_bytes, hub: OnceLock::new() }
    }
}

/// The frames that wait for one source.
pub struct Subscription {
    pub filter: Filter,
    pub link: &'static LinkStats,
    pub health: &'static Health,
    pub capacity: usize,
    /// `None` stands where frames are missing.
    pub queue: VecDeque<Option<Stamped>>,
    /// From a hand-over to the first turn: up to when the socket was read for it.
    pub heard: Option<Time>,
}

impl Subscription {
    fn hear(&mut self, heard: &Heard, shared: &Shared) {
        let notice = match *heard {
            Heard::Frame(frame) if !self.filter.admits(frame.id()) => return,
            Heard::Frame(frame) if self.queue.len() < self.capacity => {
                return self.queue.push_back(Some(*frame));
            }
            Heard::Frame(_) => Notice::Dropped(1),
            Heard::Notice(notice) => notice,
        };
        // What comes after the end of the run is no loss.
        let is_over = matches!(notice, Notice::Dropped(_)) && shared.is_draining();
        if !is_over
            && self.health.note(self.link, notice, shared.elapsed())
            && !matches!(self.queue.back(), Some(None))
        {
            self.queue.push_back(None);
        }
    }
}

struct Traffic {
    port: Port,
    subscriptions: Vec<Subscription>,
}

type Reader = Arc<Mutex<Box<dyn SourceReader>>>;

/// An open bus.
pub struct Hub {
    shared: &'static Shared,
    socket: &'static File,
    /// Whether that is the socket of the executable before.
    is_inherited: bool,
    traffic: Mutex<Traffic>,
    /// Each with the task that moves the timestamp of a frame that it gets late, if one does.
    readers: Mutex<Vec<(Reader, Option<usize>)>>,
}

impl Hub {
    pub fn new(shared: &'static Shared, port: Port, is_inherited: bool) -> Self {
        let (socket, traffic) = (port.socket, Mutex::new(Traffic { port, subscriptions: Vec::new() }));
        Self { shared, socket, is_inherited, traffic, readers: Mutex::default() }
    }

    pub fn subscribe(&'static self, subscription: Subscription, needs_fd: bool) -> Result<Tap, String> {
        let Traffic { port, subscriptions } = &mut *locked(&self.traffic);
        port.check_fd(needs_fd)?;
        subscription.health.note(subscription.link, port.state, Span::ZERO);
        subscriptions.push(subscription);
        Ok(Tap { hub: self, index: subscriptions.len() - 1, horizon: Time(0) })
    }

    /// Gives `reader` its turns. The run knows it by what this returns.
    pub fn adopt(&'static self, reader: Box<dyn SourceReader>, task: Option<usize>) -> Box<dyn SourceReader> {
        let (mut readers, reader) = (locked(&self.readers), Arc::new(Mutex::new(reader)));
        readers.push((reader.clone(), task));
        Box::new(Member { hub: self, reader, is_first: readers.len() == 1 })
    }

    fn work(&self, rows: usize, timeout: Span) -> Outcome {
        let has_more = {
            let Traffic { port, subscriptions } = &mut *locked(&self.traffic);
            // A replacement that has crashed may have read the socket for only some of these sources.
            for each in subscriptions.iter_mut() {
                if each.heard.take().is_some_and(|heard| heard < port.horizon) {
                    [Notice::Down, port.state]
                        .iter()
                        .for_each(|&notice| each.hear(&Heard::Notice(notice), self.shared));
                }
            }
            port.drain(&mut |heard| subscriptions.iter_mut().for_each(|each| each.hear(&heard, self.shared)))
        };
        let (mut all, mut release) =
            (Outcome { waiting: !has_more, done: true, ..Outcome::default() }, Time::NEVER);
        for (reader, task) in locked(&self.readers).iter() {
            let Outcome { moved, waiting, blocked, done, .. } = locked(reader).read(rows, Span::ZERO);
            (all.moved, all.done) = (all.moved || moved, all.done && done);
            all.waiting &= waiting || blocked || done;
            release =
                task.map_or(release, |task| release.min(Time(self.shared.tasks[task].due.load(Relaxed))));
        }
        if all.waiting && !all.done {
            let longest = timeout.min(TICK);
            match release.0.saturating_sub(sys::now().0 + LEAD.0) {
                nanos @ 1.. => std::thread::sleep(Duration::from_nanos(nanos.min(longest.0) as u64)),
                _ => _ = sys::is_readable(self.socket, longest),
            }
        }
        all
    }
}

/// A source's end of its subscription.
pub struct Tap {
    hub: &'static Hub,
    index: usize,
    horizon: Time,
}

impl Transport for Tap {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<Received, String> {
        let Traffic { port, subscriptions } = &mut *locked(&self.hub.traffic);
        Ok(match subscriptions[self.index].queue.pop_front() {
            Some(Some(frame)) => {
                buffer[..FD_BYTES].copy_from_slice(&frame.bytes);
                Received::Frame(FD_BYTES, Arrival::At(frame.time))
            }
            Some(None) => Received::Gap,
            None => {
                self.horizon = port.horizon;
                Received::Nothing
            }
        })
    }

    /// The hub does the waiting.
    fn file(&self) -> Option<&File> {
        None
    }

    fn horizon(&self) -> Option<Time> {
        Some(self.horizon)
    }

    fn pass(&mut self, tape: &mut Tape) {
        let Traffic { port, subscriptions } = &mut *locked(&self.hub.traffic);
        let Subscription { queue, health, heard, .. } = &mut subscriptions[self.index];
        let (mut drops, mut horizon) = (port.drops, heard.unwrap_or(port.horizon));
        qsc_core::pass!(tape, *queue, drops, horizon);
        health.pass(tape);
        if tape.is_loading() && self.hub.is_inherited {
            *heard = Some(horizon);
            if horizon >= port.horizon {
                (port.drops, port.horizon) = (drops, horizon);
            }
        }
    }
}

impl State for Stamped {
    fn pass(&mut self, tape: &mut Tape) {
        self.time.pass(tape);
        tape.bytes(&mut self.bytes);
    }
}

/// The reader of a source, as the run knows it. The thread of the first works for all, and the others end at once.
struct Member {
    hub: &'static Hub,
    reader: Reader,
    is_first: bool,
}

impl State for Member {
    fn pass(&mut self, tape: &mut Tape) {
        locked(&self.reader).pass(tape);
    }
}

impl SourceReader for Member {
    fn read(&mut self, rows: usize, timeout: Span) -> Outcome {
        if self.is_first {
            uncontained(|| self.hub.work(rows, timeout))
        } else {
            Outcome { done: true, ..Outcome::default() }
        }
    }

    fn pass_unread(&mut self, snapshot: &mut Snapshot, item: &str, is_rollback: bool) {
        locked(&self.reader).pass_unread(snapshot, item, is_rollback);
    }

    fn file(&self) -> Option<&File> {
        Some(self.hub.socket)
    }
}
