//! A run: consecutive slots whose tuples are evenly spaced data. Their rows lie side by side in an array of
//! their own, and their timestamps are not stored.
//!
//! A ring has one run at a time, which grows for as long as its signal goes on. The next begins only when
//! every reader has released a tuple behind it, and so has stopped looking at what is published here.
//! Until then the writer writes tuples, which is always right. `tests/ring_model` compiles this file against `loom`.

use super::atomic::{AtomicUsize, Ordering, SharedI64};
use crate::Ticks;

/// What the writer publishes ahead of its head. All zeros at first.
pub struct Published {
    /// How many runs have begun.
    pub runs: AtomicUsize,
    /// The latest has the tuples of these numbers. They wrap, as the head does.
    pub from: AtomicUsize,
    pub until: AtomicUsize,
    /// Where the run before it ended, for a tap.
    pub before: AtomicUsize,
    /// At `from`.
    pub ticks: [SharedI64; Ticks::WORDS],
}

/// Whether the tuple `number` comes after `other`. They are never far apart.
#[inline]
fn is_after(number: usize, other: usize) -> bool {
    number.wrapping_sub(other).cast_signed() > 0
}

/// The writer's view: the run ends before the tuple `until`, which would have the instant `next`.
pub struct Written<'a> {
    published: &'a Published,
    run: Option<(usize, Ticks)>,
    length: usize,
}

impl<'a> Written<'a> {
    pub fn new(published: &'a Published) -> Self {
        Self { published, run: None, length: 0 }
    }

    /// Forgets a run that every reader is past. `tail` is the oldest tuple that is in use.
    #[inline]
    pub fn release(&mut self, tail: usize) {
        self.run.take_if(|(until, _)| is_after(tail, *until));
    }

    /// The instants that would make the run longer, unless a tuple has ended it.
    #[inline]
    pub fn next(&self, head: usize) -> Option<Ticks> {
        self.run.filter(|(until, _)| *until == head).map(|(_, next)| next)
    }

    /// Whether samples at `ticks` can be written next.
    #[inline]
    pub fn admits(&self, head: usize, ticks: &Ticks) -> bool {
        self.run.is_none() || self.next(head).as_ref() == Some(ticks)
    }

    /// Adds `count` samples that it admits, and returns the instants that follow.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn extend(&mut self, head: usize, ticks: Ticks, count: usize) -> Ticks {
        debug_assert!(self.admits(head, &ticks));
        let (published, until, next) =
            (self.published, head.wrapping_add(count), ticks.skipped(count as i64));
        let before = published.until.load(Ordering::Relaxed);
        published.until.store(until, Ordering::Relaxed);
        if self.run.replace((until, next)).is_none() {
            published.before.store(before, Ordering::Relaxed);
            published.from.store(head, Ordering::Relaxed);
            let words = published.ticks.iter().zip(ticks.words());
            words.for_each(|(shared, word)| shared.store(word, Ordering::Relaxed));
            published.runs.store(published.runs.load(Ordering::Relaxed).wrapping_add(1), Ordering::Release);
            self.length = 0;
        }
        self.length = self.length.saturating_add(count);
        next
    }

    /// Those from the tuple `number` on, if it is in the run.
    pub fn ticks_at(&self, number: usize) -> Option<Ticks> {
        let (until, next) = self.run?;
        let back = until.wrapping_sub(number);
        (is_after(until, number) && back <= self.length).then(|| next.skipped(-(back as i64)))
    }
}

/// A reader's view of the part of the run that it had not read at the start of its turn.
pub struct Unread<'a> {
    published: &'a Published,
    seen: usize,
    run: Option<Part>,
}

struct Part {
    from: usize,
    until: usize,
    ticks: Ticks,
}

impl<'a> Unread<'a> {
    pub fn new(published: &'a Published) -> Self {
        Self { published, seen: 0, run: None }
    }

    /// Call it after loading the head. `tail` is the next tuple to read.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn refresh(&mut self, tail: usize) {
        let published = self.published;
        self.run.take_if(|run| is_after(tail, run.until));
        let runs = published.runs.load(Ordering::Acquire);
        if core::mem::replace(&mut self.seen, runs) != runs {
            let from = published.from.load(Ordering::Relaxed);
            let words = published.ticks.each_ref().map(|word| word.load(Ordering::Relaxed));
            self.run = Some(Part { from, until: from, ticks: Ticks::from_words(words) });
        }
        if let Some(run) = &mut self.run {
            run.until = published.until.load(Ordering::Relaxed);
            if is_after(tail, run.from) {
                (run.ticks, run.from) = (run.ticks.skipped(tail.wrapping_sub(run.from) as i64), tail);
            }
        }
    }

    /// Those from the tuple `number` on, and how many of them the run has, if it has that one.
    #[inline]
    pub fn ticks_at(&self, number: usize) -> Option<(Ticks, usize)> {
        let run = self.run.as_ref()?;
        let (offset, length) = (number.wrapping_sub(run.from), run.until.wrapping_sub(run.from));
        (offset < length).then(|| (run.ticks.skipped(offset as i64), length - offset))
    }

    /// How many tuples from `number` on come before the run, or any number if none of it is left.
    #[inline]
    pub fn tuples_before(&self, number: usize) -> usize {
        match &self.run {
            Some(run) if is_after(run.from, number) => run.from.wrapping_sub(number),
            Some(run) if is_after(run.until, number) => 0,
            _ => usize::MAX,
        }
    }
}
