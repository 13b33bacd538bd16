//! The I/O thread that collects statistics, keeps the report fresh, and answers who asks.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Time};

use crate::console::log;
use crate::parts;
use crate::report::{Report, ReportFile, Stop, breaches};
use crate::shared::Shared;
use crate::sys;
use crate::task::SLOW_POLL;

/// How often the report is renewed at least; and at most, for a new breach.
const RENEWAL: [Span; 2] = [Span(1_000_000_000), Span(100_000_000)];
/// How long tuples are traced after somebody has asked.
const TRACE_TIME: Span = Span(5_000_000_000);

pub struct Monitor {
    shared: &'static Shared,
    listener: Option<UnixListener>,
    file: Option<ReportFile>,
    renewed: Time,
    asked: Time,
    /// The breaches that have been announced, and those in the file.
    announced: Vec<(String, String)>,
    reported: usize,
}

impl Monitor {
    pub fn new(shared: &'static Shared, file: Option<ReportFile>) -> Self {
        let listen = || {
            let name = format!("qstream/{}", std::process::id());
            let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        let listener = (parts::MONITOR && shared.is_monitored).then(listen).and_then(Result::ok);
        let (renewed, asked) = (Time::MIN, Time::MIN);
        Self { shared, listener, file, renewed, asked, announced: Vec::new(), reported: 0 }
    }

    pub fn poll(&mut self) {
        let (shared, now) = (self.shared, sys::now());
        shared.repository().collect(shared, true);
        for breach in breaches::current(shared) {
            if !self.announced.iter().any(|(kind, at)| (kind, at) == (&breach.kind, &breach.at)) {
                log(&format!("breach at {breach}"));
                self.announced.push((breach.kind, breach.at));
            }
        }
        if now - self.renewed >= RENEWAL[usize::from(self.reported < self.announced.len())] {
            (self.renewed, self.reported) = (now, self.announced.len());
            if parts::REPORT
                && let Some(file) = &self.file
            {
                // The last writing, at the end of the run, says if it fails.
                let _ = file.replace(&Report::new(shared, Stop::Running).json(false));
            }
        }
        // One in each poll, so that no client keeps the journals from being emptied for long.
        if parts::MONITOR
            && let Some((mut client, _)) = self.listener.as_ref().and_then(|listener| listener.accept().ok())
            && sys::socket::trusted_user(&client).is_some()
        {
            self.asked = now;
            let _ = client.set_write_timeout(Some(5 * SLOW_POLL));
            let _ = client.write(&Report::new(shared, Stop::Running).json(true));
        }
        shared.is_watched.store(now - self.asked < TRACE_TIME, Relaxed);
    }
}
