//! What is counted of a socket, and what a report says of it.

use std::io::ErrorKind;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::host::io::json::Json;
use crate::host::io::timestamp::seconds;
use crate::host::report::Count;
use crate::host::shared::{Counter, Note, Shared, SinkStats, SourceStats};
use crate::host::stats::Fault;
use crate::host::{SinkPlan, SourcePlan};
use crate::state::pass;
use crate::{Span, Tape};

#[derive(Default)]
pub struct SocketStats {
    /// Whether it leads to a broker. Unset where there is no socket, or a file is in its place.
    has_broker: OnceLock<bool>,
    pub messages: Counter,
    /// By message: the rows that could not be read, and why the first could not.
    pub malformed: Counter,
    flaw: Note,
    /// Tuples that were under way when the source began.
    pub before_start: Counter,
    /// Datagrams that found the kernel's buffer full.
    pub dropped: Counter,
    /// The longest that a late tuple was on the link.
    pub slowest: AtomicI64,
    /// Datagrams that the network has sent back.
    pub refused: Counter,
    /// Rows that did not leave, with the error of the socket or the reason.
    pub unsent: Counter,
    pub fault: Fault,
    pub excuse: Note,
    /// Of the broker: whether it is there and ever was, how often it went, and the last error.
    pub is_connected: AtomicBool,
    pub has_connected: AtomicBool,
    pub outages: Counter,
    pub trouble: Note,
    /// The times that it had forgotten the subscription, and so what was published meanwhile.
    pub lapses: Counter,
}

impl SocketStats {
    pub fn open(&self, has_broker: bool) {
        self.has_broker.get_or_init(|| has_broker);
    }

    pub fn is_open(&self) -> bool {
        self.has_broker.get().is_some()
    }

    /// Counts a row of the latest message as malformed.
    pub fn skip(&self, why: impl FnOnce() -> String) {
        if self.malformed.count() == 0 {
            self.flaw.set(why());
        }
        self.malformed.add(1, self.messages.count() as i64);
    }

    pub fn pass(&self, tape: &mut Tape) {
        let Self { messages, malformed, before_start, dropped, refused, unsent, outages, lapses, .. } = self;
        for counter in [messages, malformed, before_start, dropped, refused, unsent, outages, lapses] {
            counter.pass(tape);
        }
        [&self.flaw, &self.excuse, &self.trouble].into_iter().for_each(|note| note.pass(tape));
        let flags = [&self.is_connected, &self.has_connected];
        let (mut values, mut slowest) = (flags.map(|flag| flag.load(Relaxed)), self.slowest.load(Relaxed));
        let mut fault = self.fault.get().and_then(|error| error.raw_os_error());
        pass!(tape, values, slowest, fault);
        flags.into_iter().zip(values).for_each(|(flag, value)| flag.store(value, Relaxed));
        self.slowest.store(slowest, Relaxed);
        fault.into_iter().for_each(|code| self.fault.set(&std::io::Error::from_raw_os_error(code)));
    }

    /// What a source or a sink on a socket counts beside what all do.
    pub fn counts(&self, is_source: bool) -> Vec<(&'static str, u64)> {
        let Some(&has_broker) = self.has_broker.get() else { return Vec::new() };
        let counts = [
            ("messages", &self.messages, is_source),
            ("malformed", &self.malformed, is_source),
            ("before_start", &self.before_start, is_source),
            ("refused", &self.refused, !is_source && !has_broker),
            ("outages", &self.outages, has_broker),
            ("lapses", &self.lapses, is_source && has_broker),
        ];
        counts.into_iter().filter(|count| count.2).map(|(key, counter, _)| (key, counter.count())).collect()
    }

    /// The same as keys of an object.
    pub fn write(&self, json: &mut Json, is_source: bool) {
        self.counts(is_source).into_iter().for_each(|(key, count)| json.key(key).count(count));
        self.is_connected().into_iter().for_each(|is_connected| json.key("connected").truth(is_connected));
    }

    /// `None` unless it has a broker.
    pub fn is_connected(&self) -> Option<bool> {
        self.has_broker.get().filter(|&&has_broker| has_broker).map(|_| self.is_connected.load(Relaxed))
    }

    /// Why the broker was never reached, if it was not.
    pub fn never_connected(&self) -> Option<String> {
        self.is_connected().filter(|_| !self.has_connected.load(Relaxed))?;
        Some(format!(
            "the broker was never reached: {}",
            self.trouble.get().unwrap_or("it did not answer".into())
        ))
    }
}

/// Why a source lacks tuples, each with the key that would keep them.
pub fn source_losses(plan: &SourcePlan, stats: &SourceStats) -> Vec<String> {
    let (name, place, mut losses) = (plan.name, stats.file.get().unwrap_or_default(), Vec::new());
    if let count @ 1.. = stats.late.count() {
        let [slowest, behind] = [&stats.socket.slowest, &stats.worst_lateness].map(|most| most.load(Relaxed));
        let rounded =
            |nanos: i64| seconds(Span((nanos / 1_000_000).saturating_add(1).saturating_mul(1_000_000)));
        let keys = [("link_delay", slowest), ("disorder", behind)].into_iter().filter(|key| key.1 > 0);
        let keys: Vec<String> =
            keys.map(|(key, nanos)| format!("{key} = \"{} s\"", rounded(nanos))).collect();
        let fix = if slowest > 86_400_000_000_000 {
            "its times have to be Unix time, so check the sender's clock, and the `unit` and `offset`".into()
        } else {
            format!("to keep them, give the source `{name}` {}", keys.join(" and "))
        };
        let first = stats.late.first();
        let tuples = Count(count, "late tuple");
        losses.push(format!("{place}: {tuples} dropped, the first in message {first}; {fix}"));
    }
    if let count @ 1.. = stats.lost.count() {
        let tuples = Count(count, "tuple");
        losses.push(format!(
            "{place}: {tuples} lost, since more than {} came within `disorder`; to keep them, raise \
             `burst` or `rate` of the source `{name}`",
            plan.reorder_capacity
        ));
    }
    if let count @ 1.. = stats.socket.dropped.count() {
        let datagrams = Count(count, "datagram");
        losses.push(format!(
            "{place}: {datagrams} lost, since the kernel's buffer was full; to keep them, raise `rate`, \
             `burst` or `queue` of the source `{name}`, and the sysctl net.core.rmem_max"
        ));
    }
    losses
}

/// The same for a sink.
pub fn sink_losses(plan: &SinkPlan, stats: &SinkStats) -> Vec<String> {
    let (name, place, mut losses) = (plan.name, stats.file.get().unwrap_or_default(), Vec::new());
    if let count @ 1.. = stats.lost.count() {
        let rows = Count(count, "row");
        losses.push(format!(
            "{place}: {rows} lost while the broker was down or slow; to outlast that, raise `queue` of the \
             sink `{name}`"
        ));
    }
    if let count @ 1.. = stats.socket.unsent.count() {
        let why = stats.socket.fault.get().map(|error| match error.kind() {
            ErrorKind::WouldBlock => {
                "the socket's buffer was full; raise the sysctl net.core.wmem_max".into()
            }
            _ => format!("they could not be sent: {error}"),
        });
        let why = why.or(stats.socket.excuse.get()).unwrap_or_default();
        let rows = Count(count, "row");
        losses.push(format!("{place}: {rows} of the sink `{name}` lost, since {why}"));
    }
    losses
}

/// What is worth a warning, but does not make a run fail.
pub fn remarks(shared: &Shared) -> Vec<String> {
    let mut remarks = Vec::new();
    for SourceStats { socket, file, .. } in &shared.sources {
        let place = file.get().unwrap_or_default();
        if let (count @ 1.., Some(flaw)) = (socket.malformed.count(), socket.flaw.get()) {
            let first = socket.malformed.first();
            remarks.push(format!(
                "{place}: {count} malformed and skipped, the first in message {first}: {flaw}"
            ));
        }
        if let count @ 1.. = socket.lapses.count() {
            remarks.push(format!(
                "{place}: the broker came back {count} × without the subscription, so what was published meanwhile \
                 is missing; turn on its persistence"
            ));
        }
    }
    for SinkStats { socket, file, .. } in shared.sinks.iter().filter(|stats| stats.socket.refused.count() > 0)
    {
        let (place, count) = (file.get().unwrap_or_default(), socket.refused.count());
        let datagrams = Count(count, "datagram");
        remarks.push(format!("{place}: nothing was listening for at least {datagrams}"));
    }
    remarks
}
