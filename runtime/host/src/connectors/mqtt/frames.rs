//! What passes between an executable and its relay: frames of a letter and its content.
//!
//! A relay outlives hand-overs, so a frame that changes its meaning needs another number in
//! `Broker::item`. An executable passes over a letter that it does not know.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::Span;

use super::settings::Settings;
use crate::console::Failure;
use crate::link::relay::{self, FAILED, GONE};
use crate::link::{LONGEST, LinkStats};

/// Set for a relay, whose stdin is the socket.
pub const VARIABLE: &str = "QSTREAM_RELAY";

/// In both directions.
pub const MESSAGE: u8 = b'M';
/// To the relay: first its settings, and perhaps last that it is to give up at once.
pub const SETTINGS: u8 = b'S';
pub const QUIT: u8 = b'Q';
/// From the relay: the state of the connection. `DOWN` has the reason, and `LAPSED` says that the subscription was gone.
pub const UP: u8 = b'U';
pub const DOWN: u8 = b'D';
pub const LAPSED: u8 = b'L';
/// A message that is too long to pass.
pub const OVERSIZED: u8 = b'O';
/// The last message has waited for the relay, for up to so many nanoseconds, in 64 bits.
pub const DELAYED: u8 = b'W';
/// The broker has granted the subscription a lower quality of service.
pub const DOWNGRADED: u8 = b'G';
/// How many messages the relay has seen to so far, in 64 bits. Those that no `TALLY` has told of are confirmed.
pub const DELIVERED: u8 = b'C';
pub const TALLY: u8 = b'T';

/// What has become of a sink's messages since the last tally.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tally {
    /// Those that have left the publisher's window.
    pub released: u64,
    pub confirmed: u64,
    pub resent: u64,
    /// Those that are lost: to a broker that never confirms them, or in the spool.
    pub abandoned: u64,
    pub damaged: u64,
    /// Those of an earlier run, and all that are in the spool now.
    pub inherited: u64,
    pub spooled: u64,
}

impl Tally {
    pub fn bytes(self) -> Vec<u8> {
        let Self { released, confirmed, resent, abandoned, damaged, inherited, spooled } = self;
        [released, confirmed, resent, abandoned, damaged, inherited, spooled].map(u64::to_le_bytes).concat()
    }

    pub fn of(bytes: &[u8]) -> Option<Self> {
        let [released, confirmed, resent, abandoned, damaged, inherited, spooled] =
            bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
        Some(Self { released, confirmed, resent, abandoned, damaged, inherited, spooled })
    }
}

/// Starts a relay, and returns once it has read its files. It connects by itself.
pub fn spawn(settings: &mut Settings) -> Result<File, Failure> {
    let (mut command, first) = (relay::command(), [&[SETTINGS][..], &settings.bytes()].concat());
    command.arg(&settings.name).env(VARIABLE, "1");
    relay::spawn(&settings.name, command, &first)
}

/// Notes what a frame from the relay says of the connection, and returns its message if it is one.
pub fn unwrap<'a>(frame: &'a [u8], stats: &LinkStats) -> Result<Option<&'a [u8]>, String> {
    let (&letter, content) = frame.split_first().ok_or(GONE)?;
    match letter {
        MESSAGE => return Ok(Some(content)),
        FAILED => return Err(String::from_utf8_lossy(content).into_owned()),
        OVERSIZED => {
            stats.messages.add(1, 0);
            stats.skip(format!("it is longer than {LONGEST} bytes"));
        }
        UP => {
            [&stats.is_connected, &stats.has_connected].into_iter().for_each(|flag| flag.store(true, Relaxed))
        }
        DOWN => {
            stats.outages.add(stats.is_connected.swap(false, Relaxed).into(), 0);
            stats.last_error.set(String::from_utf8_lossy(content).into_owned());
        }
        LAPSED => stats.lapses.add(1, 0),
        DELAYED => stats.restamped.note(Span(content.try_into().map_or(0, i64::from_le_bytes))),
        DOWNGRADED => stats.is_downgraded.store(true, Relaxed),
        _ => {}
    }
    Ok(None)
}
