//! An outbox under any order of events, and the first line of a connection. The end-to-end tests have wires with real peers.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use qsc_core::{Span, Time};
use qsc_formats::testing::seeds;

use super::outbox::{Message, Outbox, Tally};
use super::receiver::{Framing, Receiver};
use super::{Use, Wire};
use crate::connectors::tcp::Server;
use crate::link::{LinkStats, Received, Transport};
use crate::stats::SinkStats;
use crate::testing::{MS, hand_over, leak};

/// The peer of a sink of numbered rows, of three bytes each.
#[derive(Default)]
struct Peer {
    unfinished: Vec<u8>,
    /// Each row with when it was begun.
    rows: Vec<(u8, Time)>,
    begun: Time,
}

impl Peer {
    fn take(&mut self, outbox: &mut Outbox, now: Time, most: usize) {
        let Some(rest) = outbox.begin(now) else { return };
        self.begun = if self.unfinished.is_empty() { now } else { self.begun };
        let length = rest.len().min(most);
        self.unfinished.extend(&rest[..length]);
        outbox.advance(length);
        if let [b'<', row, b'>'] = self.unfinished[..] {
            self.rows.push((row, self.begun));
            self.unfinished.clear();
        }
        assert!(self.unfinished.len() < 3, "{:?} is no row", self.unfinished);
    }
}

#[test]
fn every_row_is_sent_in_order_and_in_time_or_counted_and_outputs_get_the_latest() {
    for seed in seeds(1000) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (stats, link, tally) = (leak(SinkStats::default()), leak(LinkStats::default()), Tally::new());
        let (has_outputs, patience) = (rng.bool(), Span(200 * MS));
        let interval = Span(if has_outputs && rng.bool() { 40 * MS } else { 0 });
        let new = || Outbox::new(stats, (link, tally), has_outputs, interval);
        let (mut outbox, mut peer, mut now, mut queued) = (new(), Peer::default(), Time(0), Vec::new());
        while queued.len() < 100 {
            now = now + Span(rng.i64(..30).rem_euclid(30) * MS);
            match rng.u8(..20) {
                0 => outbox.restart(),
                1 if has_outputs => outbox.fail(now),
                2 => {
                    let mut next = new();
                    hand_over(&mut outbox, &mut next);
                    outbox = next;
                }
                3..8 => {
                    let bytes = vec![b'<', queued.len() as u8, b'>'];
                    outbox.push(Message { bytes, queued: now, deadline: now + patience, is_row: true });
                    queued.push(now);
                }
                _ => peer.take(&mut outbox, now, rng.usize(..4)),
            }
            peer.unfinished.truncate(outbox.done);
        }
        (0..1000).for_each(|turn| peer.take(&mut outbox, now + Span(turn * MS), 3));
        assert!(outbox.is_empty(), "seed {seed}");
        let counts = [&stats.written, &link.unsent, &tally.superseded].map(|counter| counter.count());
        let mut rows = peer.rows.clone();
        rows.dedup_by_key(|&mut (row, _)| if has_outputs { i32::from(row) } else { rng.i32(..) });
        assert_eq!((counts.iter().sum::<u64>(), counts[0]), (100, rows.len() as u64), "seed {seed}");
        assert!(rows.is_sorted_by(|one, other| one.0 < other.0), "seed {seed}");
        for &(row, begun) in &rows {
            let is_latest = has_outputs && queued.get(usize::from(row) + 1).is_none_or(|&next| next >= begun);
            assert!(is_latest || begun < queued[usize::from(row)] + patience, "seed {seed}");
        }
        assert!(!has_outputs || rows.last().unwrap().0 == 99, "seed {seed}");
        let span = rows.last().unwrap().1 - rows[0].1;
        assert!(span.0 >= (rows.len() as i64 - 2) * interval.0, "seed {seed}");
    }
}

/// The messages of a connection on which each of `pieces` is followed by a long silence.
fn messages(framing: Framing, pieces: [&str; 2]) -> Vec<String> {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    let (server, taken) =
        (&Server { address: "", usual_port: None }, (Use { reads: true, writes: false }, false));
    let wire = Wire::new("peer".into(), server, taken, Ok(OwnedFd::from(ours).into())).unwrap();
    let mut receiver = Receiver::new(wire, leak(LinkStats::default()), framing);
    let (mut buffer, mut messages) = ([0; 4096], Vec::new());
    for piece in pieces {
        theirs.write_all(piece.as_bytes()).unwrap();
        // A reader that is late must not take its own absence for a silence.
        std::thread::sleep(Duration::from_millis(110));
        loop {
            match receiver.receive(&mut buffer).unwrap() {
                Received::Frame(length, _) => {
                    messages.push(String::from_utf8_lossy(&buffer[..length]).into())
                }
                Received::Nothing => break,
                Received::More | Received::Gap => {}
            }
        }
    }
    messages
}

#[test]
fn a_first_line_is_whole_if_a_silence_comes_before_it() {
    assert_eq!(messages(Framing::LinesAfterPause, ["", "123.4\n5\n"]), ["123.4", "5"]);
    assert_eq!(messages(Framing::LinesAfterPause, ["3.4\n", "5\n"]), ["5"]);
    assert_eq!(messages(Framing::LinesAfterPause, ["3", ".4\n5\n"]), ["5"]);
    assert_eq!(messages(Framing::Lines, ["", "3.4\n5\n"]), ["5"]);
    assert_eq!(messages(Framing::WholeLines, ["123.4\n", "5\n"]), ["123.4", "5"]);
}
