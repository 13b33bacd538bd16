//! The messages of a sink that its relay has and the broker has not confirmed.
//!
//! Each goes to the spool first. One that cannot waits in memory, and counts against the publisher's
//! window, so that further rows stay in the sink's queue.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use super::frames::Tally;
use super::settings::Settings;
use crate::console::{Count, log};
use crate::link::spool::Spool;

/// How long it waits for the relay of an earlier run to let go of the spool, before it goes on without.
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Outbox {
    name: String,
    /// The spool's path and its most bytes.
    place: Option<(String, u64)>,
    spool: Option<Spool>,
    /// Until then nothing overtakes what an earlier run may have left.
    waits_until: Option<Instant>,
    /// Those that are not in the spool. They come after all that are.
    held: VecDeque<Vec<u8>>,
    /// For each that has been given out, its length if it is in the spool.
    given: VecDeque<Option<usize>>,
    has_warned: bool,
    /// How many the publisher need not think of any more: those in the spool, and the others that are settled.
    pub released: u64,
    /// What the publisher has not been told yet.
    tally: Tally,
    told: Tally,
}

impl Outbox {
    pub fn new(settings: &Settings) -> Self {
        let (name, place) = (settings.name.clone(), settings.spool.clone());
        let waits_until = place.as_ref().map(|_| Instant::now() + TIMEOUT);
        let mut outbox = Self { name, place, waits_until, ..Self::default() };
        outbox.maintain();
        outbox
    }

    fn warn(&mut self, error: &io::Error) {
        if let Some((path, _)) =
            self.place.as_ref().filter(|_| !std::mem::replace(&mut self.has_warned, true))
        {
            log(&format!(
                "warning: {}: cannot use {path}: {error}. Rows wait in memory, and end with the run",
                self.name
            ));
        }
    }

    /// Opens the spool, fills it and syncs it, as far as that is due.
    pub fn maintain(&mut self) {
        if let Some((path, max_bytes)) = self.place.as_ref().filter(|_| self.spool.is_none()) {
            match Spool::open(path.as_ref(), *max_bytes) {
                Ok((spool, damaged)) => {
                    if let count @ 1.. = spool.len() {
                        let rows = Count(count, "row");
                        log(&format!("note: {}: {path} has {rows} of an earlier run to send", self.name));
                    }
                    (self.tally.inherited, self.tally.damaged) = (spool.len(), damaged);
                    self.spool = Some(spool);
                }
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock && Some(Instant::now()) < self.waits_until => {}
                Err(error) => {
                    self.waits_until = None;
                    self.warn(&error);
                }
            }
        }
        self.store();
        let synced = self.spool.as_mut().map_or(Ok(()), Spool::sync_if_due);
        synced.unwrap_or_else(|error| self.warn(&error));
    }

    fn store(&mut self) {
        while let (Some(spool), Some(message)) = (&mut self.spool, self.held.front()) {
            match spool.push(message) {
                Ok(true) => {
                    (self.released, self.tally.released) = (self.released + 1, self.tally.released + 1)
                }
                Ok(false) => return,
                Err(error) => return self.warn(&error),
            }
            self.held.pop_front();
        }
    }

    pub fn push(&mut self, message: Vec<u8>) {
        self.held.push_back(message);
        self.store();
    }

    /// The next to send. It stays here until it is settled.
    pub fn give(&mut self) -> Option<Vec<u8>> {
        let spooled = match &mut self.spool {
            Some(spool) => spool.read().unwrap_or_else(|_| {
                self.tally.damaged += spool.truncate();
                None
            }),
            None if Some(Instant::now()) < self.waits_until => return None,
            None => None,
        };
        let length = spooled.as_ref().map(Vec::len);
        spooled.or_else(|| self.held.pop_front()).inspect(|_| self.given.push_back(length))
    }

    /// The broker has confirmed the first that was given out, or never will.
    pub fn settle(&mut self, is_confirmed: bool) {
        *(if is_confirmed { &mut self.tally.confirmed } else { &mut self.tally.abandoned }) += 1;
        match self.given.pop_front().flatten().zip(self.spool.as_mut()) {
            Some((length, spool)) => spool.pop(length).unwrap_or_else(|error| self.warn(&error)),
            None => (self.released, self.tally.released) = (self.released + 1, self.tally.released + 1),
        }
        self.store();
    }

    pub fn spooled(&self) -> u64 {
        self.spool.as_ref().map_or(0, Spool::len)
    }

    /// Those that would be lost if the relay ended now.
    pub fn unspooled(&self) -> u64 {
        (self.held.len() + self.given.iter().filter(|length| length.is_none()).count()) as u64
    }

    pub fn note_resent(&mut self, count: u64) {
        self.tally.resent += count;
    }

    /// What has happened since the last time, if anything has.
    pub fn take_tally(&mut self) -> Option<Tally> {
        let (spooled, told) = (self.spooled(), self.told);
        self.told = Tally { spooled, ..Tally::default() };
        Some(Tally { spooled, ..std::mem::take(&mut self.tally) }).filter(|&tally| tally != told)
    }

    /// Lets go of the spool, for the next run.
    pub fn close(&mut self) {
        self.place = None;
        self.spool.take().into_iter().for_each(Spool::close);
    }
}
