//! The backlog and the login. `cargo xtask system-test postgres` has all that needs a server.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Time, Tuple};
use qsc_formats::FieldType;

use super::backlog::{Backlog, Batch, Place};
use super::chunk::{Chunk, Column, Packer};
use super::dial::{Exposure, Link};
use super::login::log_in;
use crate::link::LinkStats;
use crate::stats::SinkStats;
use crate::sys::locked;
use crate::testing::{hand_over, leak};

struct Sink {
    backlog: MutexGuard<'static, Backlog>,
    packer: Packer,
    stats: &'static SinkStats,
    link: &'static LinkStats,
}

impl Sink {
    fn new(folder: &Path, max_bytes: u64) -> Self {
        let place = Place { folder: folder.into(), stem: "a-0".into(), max_bytes };
        let (stats, link) = (leak(SinkStats::default()), leak(LinkStats::default()));
        let packer = Packer::new(&[Column::new("x", FieldType::F64)], Some(max_bytes));
        Self { backlog: locked(Backlog::shared(Some(place), stats, link)), packer, stats, link }
    }

    /// A row for each of the `times`.
    fn push(&mut self, times: std::ops::Range<i64>) {
        let mut tuples = Vec::from_iter(times.map(|time| Tuple::new(Time(time * 1000), [0.5_f64])));
        while !tuples.is_empty() {
            let chunk = self.packer.pack(&tuples, 0);
            tuples.drain(..chunk.len() as usize);
            self.backlog.push(chunk);
        }
    }

    /// Settles up to so many rows, and returns their times.
    fn deliver(&mut self, most_rows: i64) -> Vec<i64> {
        let batch = self.backlog.batch(most_rows);
        batch.iter().for_each(|batch| self.backlog.settle(batch, None));
        batch.iter().flat_map(Batch::lines).map(|line| line.time / 1000).collect()
    }

    /// Lets go of its spools, as the end of its process does. A process that another test starts shares a lock for a moment.
    fn end(&mut self, folder: &Path) {
        self.backlog.close();
        let is_locked =
            |entry: std::fs::DirEntry| std::fs::File::open(entry.path()).unwrap().try_lock().is_err();
        while folder.read_dir().unwrap().flatten().any(is_locked) {}
    }
}

#[test]
fn each_row_is_given_once_and_in_order_through_hand_overs() {
    for seed in 0..30 {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let (max_bytes, mut pushed, mut given, mut written) = (rng.u64(100..3000), 0, Vec::new(), 0);
        let mut sink = Sink::new(folder.path(), max_bytes);
        sink.backlog.open();
        for _ in 0..200 {
            match rng.u8(..10) {
                0..5 => {
                    let first = pushed;
                    pushed += rng.i64(1..20);
                    sink.push(first..pushed);
                }
                5..9 => given.extend(sink.deliver(rng.i64(1..40))),
                _ => {
                    let mut next = Sink::new(folder.path(), max_bytes);
                    hand_over(&mut *sink.backlog, &mut *next.backlog);
                    sink.end(folder.path());
                    next.backlog.open();
                    (written, sink) = (written + sink.stats.written.count(), next);
                }
            }
            let sizes =
                folder.path().read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
            assert!(sizes.sum::<u64>() <= max_bytes, "seed {seed}");
        }
        let lost = sink.backlog.drop_held("") as i64;
        assert_eq!(sink.link.spooled.load(Relaxed) as i64, pushed - lost - given.len() as i64, "seed {seed}");
        while !sink.backlog.is_empty() {
            given.extend(sink.deliver(1000));
        }
        assert!(given.iter().copied().eq(0..pushed - lost), "seed {seed}");
        assert_eq!(
            (written + sink.stats.written.count(), sink.link.inherited.count()),
            (given.len() as u64, 0)
        );
    }
}

#[test]
fn runs_in_one_folder_have_a_spool_each_and_one_later_run_sends_all() {
    let folder = tempfile::tempdir().unwrap();
    let [mut one, mut other, mut later] = [(); 3].map(|()| Sink::new(folder.path(), 1 << 20));
    for (sink, times) in [(&mut one, 0..3), (&mut other, 3..5)] {
        sink.backlog.open();
        sink.push(times);
        assert_eq!(sink.backlog.drop_held(""), 0);
    }
    one.backlog.close();
    other.end(folder.path());
    later.backlog.open();
    assert_eq!(later.deliver(9), [0, 1, 2]);
    later.backlog.adopt();
    assert_eq!((later.deliver(9), later.link.inherited.count()), (vec![3, 4], 5));
    later.end(folder.path());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

/// Two chunks of the run 1700000000000123456, whose shift is 1700000000 s.
const SAMPLE: &[u8] = include_bytes!("../../../../../tests/stored/postgres-1.qsq");

#[test]
fn the_stored_sample_opens() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a-0.qsq"), SAMPLE).unwrap();
    let (mut sink, mut text) = (Sink::new(folder.path(), 1 << 20), Vec::new());
    sink.backlog.open();
    let batch = sink.backlog.batch(9).unwrap();
    batch.lines().for_each(|line| line.write(&mut text));
    assert_eq!(batch.columns(), [Column::new("x", FieldType::F64), Column::new("é", FieldType::Text(8))]);
    assert_eq!(
        String::from_utf8(text).unwrap(),
        "2023-11-14T22:13:19.999999Z\t1700000000000123456\t7\t-1\t0.5\ta\\tb\n\
         2023-11-14T22:13:20.000001Z\t1700000000000123456\t8\t1999\t-Infinity\t\\N\n\
         2023-11-14T22:13:21Z\t1700000000000123456\t9\t1000000000\t\\N\t\\\\\n"
    );
}

#[test]
fn any_bytes_are_a_chunk_or_none() {
    let (mut rng, sound) = (fastrand::Rng::with_seed(1), &SAMPLE[72..]);
    assert!(Chunk::parse(sound.into()).is_some() && Chunk::parse([&[2], &sound[1..]].concat()).is_none());
    for _ in 0..20_000 {
        let mut bytes = sound[..rng.usize(1..=sound.len())].to_vec();
        for at in [(); 3].map(|()| rng.usize(..bytes.len())) {
            bytes[at] = [0, 0x7f, 0x80, 0xff, rng.u8(..)][rng.usize(..5)];
        }
        if let Some(chunk) = Chunk::parse(bytes) {
            chunk.lines().for_each(|line| line.write(&mut Vec::new()));
            assert!(chunk.lines().count() as u64 <= chunk.len() && chunk.columns().len() < sound.len());
        }
    }
}

const PASSWORD: &str = "correct horse";

/// A message that asks for a way to log in. 0 lets the client in.
fn request(method: u32, body: &[u8]) -> Vec<u8> {
    [&b"R"[..], &(8 + body.len() as u32).to_be_bytes(), &method.to_be_bytes(), body].concat()
}

/// Logs in to a server that says `script`. Returns the error, and what the server has heard after the greeting.
fn attempt(exposure: Exposure, script: &[u8]) -> (Option<String>, Vec<u8>) {
    let ((client, mut server), mut heard) = (UnixStream::pair().unwrap(), Vec::new());
    server.write_all(script).and_then(|()| server.shutdown(std::net::Shutdown::Write)).unwrap();
    let link = Link::new([client.try_clone().unwrap(), client], exposure).unwrap();
    let error = log_in(link, "plant", ("rig".into(), Some(PASSWORD.into()))).err().map(|error| error.text);
    let _ = server.read_to_end(&mut heard);
    let greeting = u32::from_be_bytes(heard.as_chunks().0[0]) as usize;
    (error, heard.split_off(greeting))
}

#[test]
fn the_password_is_given_only_where_no_other_can_read_or_crack_it() {
    let welcome = [&request(0, b"")[..], b"Z\0\0\0\x05I"].concat();
    let [clear, hashed] =
        [request(3, b""), request(5, b"salt")].map(|first| [first, welcome.clone()].concat());
    for (exposure, is_clear_given, is_hashed_given) in [
        (Exposure::Private, true, true),
        (Exposure::Loopback, false, true),
        (Exposure::Network, false, false),
    ] {
        for (script, is_given) in [(&clear, is_clear_given), (&hashed, is_hashed_given)] {
            let (error, heard) = attempt(exposure, script);
            assert_eq!((error.is_none(), !heard.is_empty()), (is_given, is_given), "{error:?}");
            assert!(error.is_none_or(|text| text.contains("scram-sha-256") && !text.contains(PASSWORD)));
        }
    }
    let (error, _) = attempt(Exposure::Network, &[request(10, b"SCRAM-SHA-256\0\0"), welcome].concat());
    assert!(error.unwrap().contains("has not proved"));
}

#[test]
fn what_is_no_server_is_told_as_such() {
    let (error, _) = attempt(Exposure::Loopback, b"HTTP/1.1 400 Bad Request\r\n\r\n");
    assert!(error.unwrap().contains("does not answer as PostgreSQL does"));
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let body: Vec<u8> = (0..rng.usize(..24)).map(|_| [0, 1, 0xff, b'C', b'M'][rng.usize(..5)]).collect();
        let message =
            [&[b"DEGNRST"[rng.usize(..7)]][..], &(4 + body.len() as u32).to_be_bytes(), &body].concat();
        let before = if rng.bool() { request(0, b"") } else { Vec::new() };
        let (error, _) = attempt(Exposure::Network, &[before, message.clone()].concat());
        assert!(error.is_some() || message[0] == b'G');
    }
}
