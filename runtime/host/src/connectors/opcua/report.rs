//! What is counted of a subscription, and what stderr and the report say of it.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Tape};
use qsc_opcua::frames::Trouble;

use crate::console::{Count, log, millis};
use crate::link::LinkStats;
use crate::stats::{Counter, Note, Status, pass_atomics};

/// So many troubles of each kind are told as they come. Then one is whenever their number has doubled.
const TOLD: u64 = 8;

/// The key of a trouble in the report, and whether it makes the exit code 3.
fn facts(kind: Trouble) -> (&'static str, bool) {
    match kind {
        Trouble::Bad => ("bad", false),
        Trouble::Uncertain => ("uncertain", false),
        Trouble::Unfit => ("unfit", true),
        Trouble::Refused => ("refused", true),
        Trouble::Overflow => ("queue_overflows", true),
        Trouble::Missed => ("missed", true),
        Trouble::Republished => ("republished", false),
        Trouble::Revised => ("revised", false),
        Trouble::Insecure => ("insecure", false),
        Trouble::Skewed => ("skewed", false),
    }
}

#[derive(Default)]
pub struct ServerStats {
    source: &'static str,
    period: Span,
    /// Of each kind: how many there were, and the latest.
    troubles: [(Counter, Note); Trouble::ALL.len()],
    /// The rows that could not keep their timestamps, and the furthest that one was moved.
    mistimed: Counter,
    furthest: AtomicI64,
}

impl ServerStats {
    pub fn new(source: &'static str, period: Span) -> &'static Self {
        Box::leak(Box::new(Self { source, period, ..Self::default() }))
    }

    fn warn(&self, link: &LinkStats, text: &str) {
        log(&format!("warning: {}: source `{}`: {text}", link.name, self.source));
    }

    pub fn come_up(&self, link: &LinkStats) {
        [&link.is_connected, &link.has_connected].into_iter().for_each(|flag| flag.store(true, Relaxed));
        if link.last_error.get().is_some() {
            log(&format!("note: {}: source `{}` is connected", link.name, self.source));
        }
    }

    /// Returns whether an outage begins.
    pub fn go_down(&self, link: &LinkStats, why: &str) -> bool {
        let was_up = link.is_connected.swap(false, Relaxed);
        link.outages.add(was_up.into(), 0);
        if was_up || link.last_error.get().is_none_or(|last| last != why) {
            self.warn(link, &format!("trying again, since {why}"));
        }
        link.last_error.set(why.into());
        was_up
    }

    pub fn note(&self, link: &LinkStats, kind: Trouble, more: u64, text: &str) {
        let (count, latest) = &self.troubles[kind as usize];
        let before = count.count();
        count.add(more, 0);
        if before < TOLD && latest.get().is_none_or(|last| last != text)
            || before >= TOLD && before.ilog2() < count.count().ilog2()
        {
            self.warn(link, text);
        }
        latest.set(text.into());
    }

    fn mistiming(&self) -> String {
        format!(
            "by up to {}, for coming late, out of order or from the future; check the server's clock, raise `link_delay`, \
             or write time = \"arrival\"",
            millis(Span(self.furthest.load(Relaxed)))
        )
    }

    pub fn mistime(&self, link: &LinkStats, by: Span) {
        self.mistimed.add(1, 0);
        let distance = by.0.saturating_abs();
        if self.furthest.fetch_max(distance, Relaxed) <= self.period.0 && distance > self.period.0 {
            self.warn(link, &format!("rows are restamped {}", self.mistiming()));
        }
    }

    pub fn pass(&self, tape: &mut Tape) {
        for (count, latest) in &self.troubles {
            count.pass(tape);
            latest.pass(tape);
        }
        self.mistimed.pass(tape);
        pass_atomics!(tape, self.furthest);
    }

    pub fn describe(&self, link: &LinkStats, status: &mut Status) {
        let (place, why) = (format!("{}: source `{}`", link.name, self.source), link.last_error.get());
        let (why, outages) = (why.unwrap_or("it did not answer".into()), link.outages.count());
        status.counts.extend([("outages", outages), ("mistimed", self.mistimed.count())]);
        status.is_connected = Some(link.is_connected.load(Relaxed));
        status.unreached =
            (!link.has_connected.load(Relaxed)).then(|| format!("there was never a subscription: {why}"));
        if outages > 0 {
            status.warnings.push(format!(
                "{place}: {} without values, the latest since {why}",
                Count(outages, "outage")
            ));
        }
        let troubles = Trouble::ALL.into_iter().zip(&self.troubles).filter_map(|(kind, (count, latest))| {
            let (key, is_loss) = facts(kind);
            status.counts.push((key, count.count()));
            let repeats = (count.count() > 1).then(|| format!(" (the latest of {})", count.count()));
            Some((is_loss, latest.get()? + &repeats.unwrap_or_default()))
        });
        let rows = Count(self.mistimed.count(), "row");
        // Within a period, a server that samples knows the time no better.
        let mistimed = (rows.0 > 0).then(|| {
            (self.furthest.load(Relaxed) > self.period.0, format!("{rows} restamped {}", self.mistiming()))
        });
        for (is_loss, text) in troubles.chain(mistimed) {
            if is_loss { &mut status.losses } else { &mut status.warnings }.push(format!("{place}: {text}"));
        }
    }
}
