//! What is counted of the requests of a source or sink, and what the report says of them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::Tape;
use qsc_formats::modbus::{EXCEPTIONS, Exception, Subject};

use crate::console::{Count, log};
use crate::link::LinkStats;
use crate::stats::{Counter, Note, Status, pass_atomics};

/// So many failures of each kind are told as they come.
const TOLD: u64 = 3;

/// Why a request was not carried out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Timeout,
    /// Bytes came, but no answer that fits.
    Garbled,
    Exception(u8),
}

impl Failure {
    /// Whether the unit has not been heard. A gateway says so with an exception.
    pub fn is_absence(self) -> bool {
        !matches!(self, Self::Exception(code) if code != 10 && code != 11)
    }

    /// Its place among the counters.
    fn kind(self) -> usize {
        match self {
            Self::Timeout => 0,
            Self::Garbled => 1,
            Self::Exception(code) => 2 + EXCEPTIONS.iter().take_while(|&&(known, _)| known != code).count(),
        }
    }

    fn explain(self, unit: u8, request: &[u8]) -> String {
        let (verb, subject) = (if request[0] <= 4 { "read" } else { "write" }, Subject(request));
        let (what, fix) = match self {
            Self::Timeout => {
                ("no answer in time".into(), "; check `unit_id` and the wiring, or raise `response_timeout`")
            }
            Self::Garbled => {
                ("a garbled answer".into(), "; on a line, check `baud`, `parity` and the termination")
            }
            Self::Exception(code @ 1) if matches!(request[0], 5 | 6) => {
                (Exception(code).to_string(), "; try write = \"multiple\"")
            }
            Self::Exception(code @ (2 | 3)) if request[0] <= 4 && request[3..5] != [0, 1] => {
                (Exception(code).to_string(), "; check the numbers, which count from 0, and any `max_hole`")
            }
            Self::Exception(code @ 2) => {
                (Exception(code).to_string(), "; check the numbers, which count from 0")
            }
            Self::Exception(code) => (Exception(code).to_string(), ""),
        };
        format!("{what} from unit {unit} to the {verb} of {subject}{fix}")
    }
}

#[derive(Default)]
pub struct UnitStats {
    pub link: OnceLock<&'static LinkStats>,
    pub unit: u8,
    requests: Counter,
    /// By their kinds, the last of which is any other exception: how many there were, and the latest.
    failures: [(Counter, Note); EXCEPTIONS.len() + 3],
    has_timed_out: AtomicBool,
    /// The polls that were left out, since the one before had not ended.
    pub missed: Counter,
}

impl UnitStats {
    pub fn new(unit: u8) -> &'static Self {
        Box::leak(Box::new(Self { unit, ..Self::default() }))
    }

    pub fn link(&self) -> &'static LinkStats {
        self.link.get().expect("it is set when the source or sink is opened")
    }

    pub fn note(&self, request: &[u8], failure: Option<Failure>) {
        self.requests.add(1, 0);
        self.has_timed_out.store(failure == Some(Failure::Timeout), Relaxed);
        let Some(failure) = failure else { return };
        let ((count, latest), why) = (&self.failures[failure.kind()], failure.explain(self.unit, request));
        count.add(1, 0);
        if count.count() <= TOLD || count.count().is_power_of_two() {
            log(&format!("warning: {}: {why}", self.link().name));
        }
        self.link().unsent_reason.set(format!("there was {}", why.split(';').next().unwrap_or_default()));
        latest.set(why);
    }

    /// Whether that is how the latest request has ended.
    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out.load(Relaxed)
    }

    pub fn pass(&self, tape: &mut Tape) {
        Counter::pass_all(tape, &[&self.requests, &self.missed]);
        pass_atomics!(tape, self.has_timed_out);
        for (count, latest) in &self.failures {
            count.pass(tape);
            latest.pass(tape);
        }
    }

    /// `timeouts` is the key of those in the report.
    pub fn describe(&self, name: &str, timeouts: &'static str, status: &mut Status) {
        let (place, counts) = (&self.link().name, self.failures.each_ref().map(|(count, _)| count.count()));
        let exceptions = counts[2..].iter().sum();
        status.counts.extend([("requests", self.requests.count()), (timeouts, counts[0])]);
        status.counts.extend([("garbled", counts[1]), ("exceptions", exceptions)]);
        let named = EXCEPTIONS.iter().zip(&counts[2..]).filter(|&(_, &count)| count > 0);
        status.counts.extend(named.map(|(&(_, key), &count)| (key, count)));
        // A unit that never carries a request out is no passing trouble.
        let is_futile = counts.iter().sum::<u64>() == self.requests.count();
        let lines = if is_futile { &mut status.losses } else { &mut status.warnings };
        for ((_, latest), count) in self.failures.iter().zip(counts) {
            let requests = Count(count, "request");
            lines.extend(
                latest
                    .get()
                    .map(|why| format!("{place}: {requests} of `{name}` failed, the latest with {why}")),
            );
        }
    }
}
