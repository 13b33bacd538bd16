//! The messages of a topic in the order of their times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::scan::{Record, Scanner};
use crate::channels::stored::{LARGEST, Stored};

/// A stretch ends with the chunk or the message by which it has so many bytes of the topic.
const STRETCH: usize = 1 << 20;

/// Where a topic has its messages.
#[derive(Clone, Default)]
pub struct Extent {
    pub channels: Vec<u16>,
    /// The first and the last record that has any.
    records: Option<(u64, u64)>,
    latest: u64,
    is_disordered: bool,
}

impl Extent {
    pub fn add(&mut self, record: u64, time: u64) {
        self.records.get_or_insert((record, record)).1 = record;
        self.is_disordered |= time < std::mem::replace(&mut self.latest, time);
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_none()
    }
}

/// Consecutive records, with the earliest time of their messages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stretch {
    earliest: u64,
    first: u64,
    last: u64,
}

/// Those of one time stay in the order of the file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Waiting {
    time: u64,
    place: (u64, usize),
    bytes: Vec<u8>,
}

/// What a message takes while it waits.
fn weight(bytes: &[u8]) -> usize {
    size_of::<Waiting>() + bytes.len()
}

pub struct Messages {
    scanner: Scanner,
    extent: Extent,
    /// If they are stored out of order: those that are not read yet, with the earliest last.
    stretches: Vec<Stretch>,
    waiting: BinaryHeap<Reverse<Waiting>>,
    weight: usize,
}

impl Messages {
    pub fn new(file: &Stored, extent: &Extent) -> Result<Self, String> {
        let (scanner, extent) = (Scanner::new(file), extent.clone());
        let mut messages =
            Self { scanner, extent, stretches: Vec::new(), waiting: BinaryHeap::new(), weight: 0 };
        let (first, last) = messages.extent.records.unwrap_or_default();
        messages.scanner.seek(first);
        let mut size = 0;
        while messages.extent.is_disordered
            && let Some((time, added)) = messages.stored(last, |time, bytes| (time, weight(bytes)))?
        {
            let at = messages.scanner.latest;
            match messages.stretches.last_mut().filter(|stretch| size < STRETCH || stretch.last == at) {
                Some(stretch) => {
                    (stretch.earliest, stretch.last, size) = (stretch.earliest.min(time), at, size + added)
                }
                None => {
                    messages.stretches.push(Stretch { earliest: time, first: at, last: at });
                    size = added;
                }
            }
        }
        messages.stretches.sort_unstable_by_key(|&stretch| Reverse(stretch));
        Ok(messages)
    }

    /// Gives `visit` the next one in the file, up to the record at `last`.
    fn stored<T>(&mut self, last: u64, visit: impl FnOnce(u64, &[u8]) -> T) -> Result<Option<T>, String> {
        while let Some(record) = self.scanner.next(last)? {
            if let Record::Message { channel, time, bytes } = record
                && self.extent.channels.contains(&channel)
            {
                return Ok(Some(visit(time, bytes)));
            }
        }
        Ok(None)
    }

    /// Gives `visit` the time and the bytes of the next one. Only stretches whose times overlap are in memory together.
    pub fn next<T>(&mut self, visit: impl FnOnce(u64, &[u8]) -> T) -> Result<Option<T>, String> {
        let Some((_, last)) = self.extent.records else { return Ok(None) };
        if !self.extent.is_disordered {
            return self.stored(last, visit);
        }
        while let Some(Stretch { first, last, .. }) = self.stretches.pop_if(|stretch| {
            self.waiting
                .peek()
                .is_none_or(|Reverse(next)| (stretch.earliest, stretch.first) < (next.time, next.place.0))
        }) {
            self.scanner.seek(first);
            while let Some((time, bytes)) = self.stored(last, |time, bytes| (time, bytes.to_vec()))? {
                self.weight += weight(&bytes);
                if self.weight as u64 > LARGEST {
                    return Err(
                        "more than 256 MiB of a topic's messages are out of order; run `mcap sort` on it"
                            .into(),
                    );
                }
                self.waiting.push(Reverse(Waiting { time, place: (first, self.weight), bytes }));
            }
        }
        let Some(Reverse(Waiting { time, bytes, .. })) = self.waiting.pop() else { return Ok(None) };
        self.weight -= weight(&bytes);
        Ok(Some(visit(time, &bytes)))
    }
}
