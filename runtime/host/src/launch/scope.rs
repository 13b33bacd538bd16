//! Sends `qsc monitor` the tuples that it asks for, and at the end the last report. Each client has an ordinary thread.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use qsc_core::Span;
use qsc_core::ring::Place;
use qsc_formats::scope::{Frame, HEAD, Wish};
use rustix::net::{RecvFlags, recv};

use crate::report::Report;
use crate::shared::{Shared, look};
use crate::sys;
use crate::task::{Body, POLL, io_stack, spawn};

const MOST_CLIENTS: usize = 16;
/// How long a wish keeps the loops apart.
const LEASE: Span = Span(2_000_000_000);
/// How many polls the end of the run waits for clients to take its report.
const FAREWELL: usize = 60;

static CLIENTS: AtomicUsize = AtomicUsize::new(0);
static LAST_REPORT: OnceLock<Vec<u8>> = OnceLock::new();

pub fn admit(shared: &'static Shared, client: UnixStream) {
    let body = move || {
        if CLIENTS.fetch_add(1, Relaxed) < MOST_CLIENTS {
            let _ = serve(shared, &client);
        }
        CLIENTS.fetch_sub(1, Relaxed);
    };
    let _ = spawn("scope", io_stack(shared.plan), Box::new(body) as Body);
}

pub fn bid_farewell(report: &Report) {
    for _ in (0..FAREWELL).take_while(|_| CLIENTS.load(Relaxed) > 0) {
        LAST_REPORT.get_or_init(|| report.json(false));
        thread::sleep(POLL);
    }
}

fn send(mut client: &UnixStream, kind: Frame, step: usize, [first, rest]: [&[u8]; 2]) -> io::Result<()> {
    let head = [kind as usize, step, first.len() + rest.len()].map(|number| (number as u32).to_le_bytes());
    client.write_all(&[head.as_flattened(), first, rest].concat())
}

fn serve(shared: &Shared, client: &UnixStream) -> io::Result<()> {
    // A client that is slow for a moment then misses nothing.
    sys::socket::enlarge(client, 2 << 20);
    send(client, Frame::Bounds, 0, [shared.plan.bounds.as_bytes(), &[]])?;
    let steps = shared.steps().count();
    let (mut wishes, mut places) = (vec![0; HEAD + steps], vec![Place::default(); steps]);
    let (mut received, mut saved, mut is_first) = (0, Vec::new(), true);
    loop {
        let last_report = LAST_REPORT.get();
        while let Ok((count, _)) = recv(client, &mut wishes[received..], RecvFlags::DONTWAIT) {
            if count == 0 {
                return Ok(());
            }
            received = (received + count) % wishes.len();
            if wishes[1] != 0 {
                shared.watched_until.store((sys::now() + LEASE).0, Relaxed);
            }
        }
        for (index, (step, stats)) in shared.steps().enumerate() {
            let (origin, wish) = (shared.origin(step.epoch).0.to_le_bytes(), &mut wishes[HEAD + index]);
            if let Some(inherited) = stats.inherited.get().filter(|_| is_first) {
                send(client, Frame::Inherited, index, [&origin, inherited])?;
            }
            // A stream that is faster than its client must leave time for the others.
            for _ in 0..if *wish == Wish::Nothing as u8 { 0 } else { 256 } {
                saved.clear();
                let is_once = *wish == Wish::Latest as u8;
                let seen = look(step, &mut places[index], if is_once { 1 } else { usize::MAX }, &mut saved);
                if seen.missed + seen.given > 0 {
                    let kind = if seen.missed > 0 { Frame::AfterMissed } else { Frame::Tuples };
                    send(client, kind, index, [&origin, &saved])?;
                }
                if is_once && seen.is_all {
                    *wish = Wish::Nothing as u8;
                }
                if seen.is_all || seen.missed + seen.given == 0 {
                    break;
                }
            }
        }
        if is_first || !shared.is_watched() {
            send(client, Frame::Fused, 0, [&[]; 2])?;
        }
        if let Some(report) = last_report {
            return send(client, Frame::LastReport, 0, [report, &[]]);
        }
        is_first = false;
        thread::sleep(if wishes[0] == 0 { POLL } else { Duration::from_millis(wishes[0].into()) });
    }
}
