//! From the edges that the kernel gives to rows with the levels of all lines.
//!
//! The kernel numbers each edge in its interrupt, and a thread of that line then queues it. So edges of two lines can
//! change places, and a number is missing where one was lost: a full queue drops its oldest.

use std::collections::VecDeque;

use qsc_core::{Span, Time};

/// How long an edge may take from its interrupt to the queue.
pub const QUEUING: Span = Span(5_000_000);
/// The edges that the queue holds at least.
const SHORTEST_QUEUE: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Edge {
    /// By the system's clock.
    pub time: Time,
    /// It wraps around.
    pub number: u32,
    /// The bit of its line.
    pub line: u64,
    /// As that thread has found it.
    pub level: bool,
}

qsc_core::state!(Edge: time, number, line, level);

/// A column is NULL unless its bit is in `known`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub time: Time,
    pub levels: u64,
    pub known: u64,
}

qsc_core::state!(Row: time, levels, known);

#[derive(Default)]
pub struct Edges {
    /// The lines that have a level. Of the others, the kernel tells only one edge.
    held: u64,
    /// In the order of their numbers, and the number that is due.
    waiting: VecDeque<Edge>,
    next: u32,
    /// The time of the first row, until that is given. Edges before it are none of the run's.
    start: Option<Time>,
    /// Before the first that waits, if it `is_aligned`.
    levels: u64,
    known: u64,
    is_aligned: bool,
    /// The lines that have had no edge since their levels were read, and when that was.
    unconfirmed: u64,
    read_at: Time,
    /// `None` stands where edges are missing.
    pub rows: VecDeque<Option<Row>>,
    /// Until they are taken: the edges that are missing, and the pulses that were over before their level was read.
    pub lost: u64,
    pub short_pulses: u64,
}

qsc_core::state!(Edges: waiting, next, start, levels, known, is_aligned, unconfirmed, read_at, rows);

impl Edges {
    /// For a new request.
    pub fn new(held: u64) -> Self {
        Self { held, next: 1, ..Self::default() }
    }

    /// Goes on after a gap, with a new request.
    pub fn renew(&mut self) {
        *self = Self { rows: std::mem::take(&mut self.rows), ..Self::new(self.held) };
        self.mark_gap();
    }

    /// Has a row give the levels at `time`.
    pub fn begin(&mut self, time: Time) {
        (self.start, self.is_aligned) = (Some(time), false);
    }

    fn mark_gap(&mut self) {
        if self.rows.back() != Some(&None) {
            self.rows.push_back(None);
        }
    }

    pub fn add(&mut self, edge: Edge) {
        let is_later = |other: &&Edge| other.number.wrapping_sub(edge.number).cast_signed() > 0;
        self.waiting
            .insert(self.waiting.len() - self.waiting.iter().rev().take_while(is_later).count(), edge);
    }

    /// No row that follows those in `rows` is earlier, if all that was queued by `now` has been added.
    pub fn horizon(&self, now: Time) -> Time {
        let first = self.waiting.front().map(|edge| edge.time);
        first.into_iter().chain(self.start).fold(now - QUEUING, Time::min)
    }

    /// Takes the `levels` that were read at `time`. All that the kernel had queued by then has been added.
    pub fn align(&mut self, levels: u64, time: Time) {
        let (mut seen, mut next, mut is_whole) = (0, self.next, true);
        (self.levels, self.known, self.read_at, self.is_aligned) = (levels, self.held, time, true);
        for edge in &self.waiting {
            is_whole &= edge.number.wrapping_sub(next).cast_signed() <= 0;
            next = edge.number.wrapping_add(1);
            if is_whole && seen & edge.line == 0 {
                self.levels = self.levels & !edge.line | if edge.level { 0 } else { edge.line };
                seen |= edge.line;
            }
        }
        // What was read says nothing of the time before a further loss.
        self.known &= if is_whole { u64::MAX } else { seen };
        self.unconfirmed = self.known & !seen;
    }

    fn take(&mut self, Edge { time, line, level, .. }: Edge) {
        if self.held & line == 0 {
            return self.rows.push_back(Some(Row {
                time,
                levels: self.levels | line,
                known: self.known | line,
            }));
        }
        let was_read = self.unconfirmed & line != 0 && time <= self.read_at + QUEUING;
        self.unconfirmed &= !line;
        if self.known & line != 0 && (self.levels & line != 0) == level {
            if was_read {
                return;
            }
            self.short_pulses += 1;
            self.mark_gap();
        }
        (self.levels, self.known) = (self.levels & !line | if level { line } else { 0 }, self.known | line);
        self.rows.push_back(Some(Row { time, levels: self.levels, known: self.known }));
    }

    /// Makes rows of the edges that are in order by `now`. Returns true if it needs `align` to go on.
    pub fn release(&mut self, now: Time) -> bool {
        loop {
            let first = self.waiting.front().copied();
            let missing = first.map_or(0, |first| first.number.wrapping_sub(self.next).cast_signed());
            let is_early = first.zip(self.start).is_some_and(|(first, start)| first.time < start);
            if let Some(first) = first.filter(|_| missing > 0 && !is_early) {
                if (now - first.time).0.abs() < QUEUING.0 {
                    return false;
                }
                // A line's interrupt can come while the kernel still sets up the request. It takes a number, and is not queued.
                let are_of_set_up = self.next == 1
                    && missing.cast_unsigned() <= self.held.count_ones().max(1)
                    && self.waiting.len() < SHORTEST_QUEUE;
                self.next = first.number;
                if are_of_set_up {
                    continue;
                }
                self.lost += u64::from(missing.cast_unsigned());
                (self.start, self.is_aligned) = (None, false);
                self.mark_gap();
            }
            if !is_early && !self.is_aligned {
                return true;
            } else if let Some(time) = self.start.take_if(|_| !is_early).filter(|_| self.known != 0) {
                self.rows.push_back(Some(Row { time, levels: self.levels, known: self.known }));
            }
            let Some(edge) = self.waiting.pop_front() else { return false };
            self.next = if missing < 0 { self.next } else { edge.number.wrapping_add(1) };
            match is_early {
                true => self.is_aligned = false,
                false => self.take(edge),
            }
        }
    }
}
