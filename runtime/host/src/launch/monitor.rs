//! The I/O thread that collects statistics, keeps the report fresh, and answers who asks.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Time};
use qsc_formats::scope::SERVICE;

use super::scope;
use crate::console::log;
use crate::parts;
use crate::report::{Report, ReportFile, Stop, breaches};
use crate::shared::Shared;
use crate::sys;
use crate::task::SLOW_POLL;

/// How often the report is renewed at least; and at most, for a new breach.
const RENEWAL: [Span; 2] = [Span(1_000_000_000), Span(100_000_000)];

pub struct Monitor {
    shared: &'static Shared,
    listener: Option<UnixListener>,
    scope: Option<UnixListener>,
    file: Option<ReportFile>,
    renewed: Time,
    /// The breaches that have been announced, and those in the file.
    announced: Vec<(String, String)>,
    reported: usize,
}

impl Monitor {
    pub fn new(shared: &'static Shared, file: Option<ReportFile>) -> Self {
        let listen = |service: &str| {
            let name = format!("{service}/{}", std::process::id());
            let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        // Whoever finds the socket of the reports then finds the other.
        let [scope, listener] = [SERVICE, "qstream"].map(|service| {
            (parts::MONITOR && shared.is_monitored).then(|| listen(service)).and_then(Result::ok)
        });
        Self { shared, listener, scope, file, renewed: Time::MIN, announced: Vec::new(), reported: 0 }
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
        if !parts::MONITOR {
            return;
        }
        // One in each poll, so that no client keeps the journals from being emptied for long.
        if let Some(mut client) = accept(&self.listener) {
            let _ = client.set_write_timeout(Some(5 * SLOW_POLL));
            let _ = client.write(&Report::new(shared, Stop::Running).json(true));
        }
        if let Some(client) = accept(&self.scope) {
            scope::admit(shared, client);
        }
        shared.is_watched.store(now.0 < shared.watched_until.load(Relaxed), Relaxed);
    }
}

fn accept(listener: &Option<UnixListener>) -> Option<UnixStream> {
    let (client, _) = listener.as_ref()?.accept().ok()?;
    sys::socket::trusted_user(&client).map(|_| client)
}
