//! The messages of a sink that wait for their wire.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;

use qsc_core::{Span, Time};

use crate::link::LinkStats;
use crate::stats::{Counter, SinkStats};

/// Outputs that are reached again get no value that is older than this, but for the latest.
const FRESH: Span = Span(100_000_000);
/// How long the latest values wait after they have failed.
const RETRY: Span = Span(250_000_000);

/// Its times are those of the monotonic clock.
#[derive(Clone, Default)]
pub struct Message {
    pub bytes: Vec<u8>,
    pub queued: Time,
    /// From then on it is not begun, unless it has the latest values of outputs.
    pub deadline: Time,
    /// Otherwise it has safe values, or repeats the latest.
    pub is_row: bool,
}

qsc_core::state!(Message: bytes, queued, deadline, is_row);

/// What only a sink on a wire has in its report.
#[derive(Default)]
pub struct Tally {
    /// The rows that a later one has replaced, as its `rate` asks.
    pub superseded: Counter,
    /// Whether its outputs have been left without their safe values.
    pub is_unsafe: AtomicBool,
}

impl Tally {
    pub fn new() -> &'static Self {
        Box::leak(Box::default())
    }
}

pub struct Outbox {
    pub tally: &'static Tally,
    stats: &'static SinkStats,
    link: &'static LinkStats,
    /// Whether each message has the values of all outputs, and so the latest has to get through.
    has_outputs: bool,
    /// The least time between two rows, of which the latest replaces any that waits.
    interval: Span,
    messages: VecDeque<Message>,
    /// Whether the first is under way, and how many of its bytes are done.
    is_begun: bool,
    pub done: usize,
    /// No row is begun before this, and nothing before that.
    next_row: Time,
    retry_at: Time,
    /// Whether the latest attempt has not got through.
    is_failing: bool,
    /// What the outputs have.
    delivered: Option<Message>,
    /// The messages that have got through.
    pub finished: u64,
}

impl qsc_core::State for Outbox {
    fn pass(&mut self, tape: &mut qsc_core::Tape) {
        qsc_core::pass!(tape, self.messages, self.is_begun, self.done, self.next_row, self.retry_at);
        qsc_core::pass!(tape, self.is_failing, self.delivered);
        self.tally.superseded.pass(tape);
    }
}

impl Outbox {
    pub fn new(
        stats: &'static SinkStats,
        (link, tally): (&'static LinkStats, &'static Tally),
        has_outputs: bool,
        interval: Span,
    ) -> Self {
        Self {
            tally,
            stats,
            link,
            has_outputs,
            interval,
            messages: VecDeque::new(),
            is_begun: false,
            done: 0,
            next_row: Time::MIN,
            retry_at: Time::MIN,
            is_failing: false,
            delivered: None,
            finished: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    fn lose_first(&mut self) {
        self.link.unsent.add(self.messages.pop_front().is_some_and(|first| first.is_row).into(), 0);
        (self.is_begun, self.done, self.retry_at) = (false, 0, Time::MIN);
    }

    /// Loses those that have waited too long.
    pub fn expire(&mut self, now: Time) {
        let is_late = |message: &Message| {
            now >= message.deadline || self.has_outputs && self.is_failing && now >= message.queued + FRESH
        };
        let mortal = self.messages.len().saturating_sub(self.has_outputs.into());
        let (from, mut rows) = (usize::from(self.is_begun).min(mortal), 0);
        let count = self.messages.range(from..mortal).take_while(|message| is_late(message)).count();
        self.messages.drain(from..from + count).for_each(|message| rows += u64::from(message.is_row));
        self.link.unsent.add(rows, 0);
    }

    pub fn push(&mut self, message: Message) {
        if self.retry_at != Time::MIN {
            self.lose_first();
        } else if self.interval > Span::ZERO && self.messages.len() > self.is_begun.into() {
            self.tally
                .superseded
                .add(self.messages.pop_back().is_some_and(|waiting| waiting.is_row).into(), 0);
        }
        self.messages.push_back(message);
    }

    /// The first message, and from when on it may be begun.
    pub fn first(&self) -> Option<(&Message, Time)> {
        let first = self.messages.front()?;
        let from = if first.is_row { self.next_row.max(self.retry_at) } else { self.retry_at };
        Some((first, if self.is_begun { Time::MIN } else { from }))
    }

    /// What is left of the first message, if it is under way or may be begun `now`.
    pub fn begin(&mut self, now: Time) -> Option<&[u8]> {
        self.expire(now);
        let (first, _) = self.first().filter(|&(_, from)| from <= now)?;
        if first.is_row && !self.is_begun {
            // A row that is a little late does not put off those after it.
            let turn = self.next_row.max(first.queued).max(now - Span(self.interval.0 / 2));
            self.next_row = if self.interval == Span::ZERO { Time::MIN } else { turn + self.interval };
        }
        (self.is_begun, self.retry_at) = (true, Time::MIN);
        self.under_way()
    }

    pub fn under_way(&self) -> Option<&[u8]> {
        self.messages.front().filter(|_| self.is_begun)?.bytes.get(self.done..)
    }

    /// Those behind the first.
    pub fn others(&self) -> impl Iterator<Item = &[u8]> {
        self.messages.iter().skip(1).map(|message| &message.bytes[..])
    }

    /// So many further bytes have got through, which may be of several messages.
    pub fn advance(&mut self, bytes: usize) {
        self.done += bytes;
        while self.messages.front().is_some_and(|first| first.bytes.len() <= self.done)
            && let Some(first) = self.messages.pop_front()
        {
            self.done -= first.bytes.len();
            self.stats.written.add(first.is_row.into(), 0);
            self.delivered = self.has_outputs.then_some(Message { is_row: false, ..first });
            (self.is_failing, self.finished) = (false, self.finished + 1);
        }
        self.is_begun = self.done > 0;
    }

    /// The first has not got through. It is tried again unless a later one is there.
    pub fn fail(&mut self, now: Time) {
        (self.is_begun, self.done, self.is_failing) = (false, 0, true);
        match self.messages.len() {
            0 => {}
            1 => self.retry_at = now + RETRY,
            _ => self.lose_first(),
        }
    }

    /// For a new connection: what was under way begins again, and outputs get their values again.
    pub fn restart(&mut self) {
        (self.is_begun, self.done, self.is_failing, self.retry_at) = (false, 0, true, Time::MIN);
        if self.messages.is_empty() {
            self.messages.extend(self.delivered.clone());
        }
    }

    /// Loses all but the rest of a message that is half sent, if it `keeps_rest`.
    pub fn abandon(&mut self, keeps_rest: bool) {
        let kept = usize::from(keeps_rest && self.done > 0).min(self.messages.len());
        let rows = self.messages.iter().filter(|message| message.is_row).count();
        self.link.unsent.add(rows as u64, 0);
        self.messages.truncate(kept);
        self.messages.iter_mut().for_each(|first| first.is_row = false);
        (self.is_begun, self.done, self.retry_at) = (kept > 0, self.done * kept, Time::MIN);
    }
}
