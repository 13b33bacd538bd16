//! `aggregate` with `by`: at the end of each window, a row for each key that has tuples in it.
//!
//! A group lasts while a window has one of its tuples, so the table holds the keys of one window.
//! Where steps hold, it also lasts while its latest value does.

use super::order::Order;
use crate::keys::{Key, TOO_MANY, Table};
use crate::ops::{Bound, Losses, Operator, Stamps, Windows};
use crate::ring::{Pace, Reader, Writer};
use crate::statistics::Gauges;
use crate::window::{Position, Summary, Values};
use crate::{Row, Span, State, Tape, Time, Tuple, pass};

/// What a window's rows are stamped with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    End,
    /// For windows of a single instant.
    Start,
}

/// The latest tuple of a key, and the time for which it holds and that no pane has yet.
#[derive(Clone, Copy)]
struct Held<T> {
    tuple: Tuple<T>,
    from: Time,
    until: Time,
}

crate::state!([T: Row] Held<T>: tuple, from, until);

/// `HELD` is 1 if its steps hold between its tuples, and else 0.
#[derive(Clone, Copy)]
pub struct Group<S: Summary, const HELD: usize> {
    pane: S,
    /// The latest instant that a pane has anything of.
    latest: Time,
    position: Position,
    held: [Held<S::Input>; HELD],
}

impl<S: Summary, const HELD: usize> Group<S, HELD> {
    pub const EMPTY: Self = Self {
        pane: S::EMPTY,
        latest: Time::MIN,
        position: Position::START,
        held: [Held { tuple: Tuple::NONE, from: Time::MIN, until: Time::MIN }; HELD],
    };
}

/// What ends the value that a key holds, beside its next tuple.
#[derive(Clone, Copy, Debug)]
pub struct Expiry {
    pub idle: Span,
    /// Whether a gap marker is a silence of all keys.
    pub at_gaps: bool,
}

/// Before its blocks, a group stores the pane before the cut, and the two totals of [`Position::push`].
const SPARE: usize = 3;

/// The tuples whose keys are looked up together.
const AHEAD: usize = 64;

pub struct Groups<S: Summary, K, R, const N: usize, const HELD: usize> {
    key: K,
    row: R,
    windows: Windows,
    stamp: Stamp,
    stamps: Stamps,
    expiry: Expiry,
    table: Table<N, Group<S, HELD>>,
    gauges: &'static Gauges,
    order: Order,
    /// For windows that overlap, `share` summaries for each slot of the table.
    earlier: &'static mut [S],
    share: usize,
    /// The next end. It is stale while there is no group.
    end: Time,
    latest: Time,
    values: Values,
    losses: Losses,
}

impl<S, K, R, O, const N: usize, const HELD: usize> Groups<S, K, R, N, HELD>
where
    S: Summary,
    K: Fn(&S::Input) -> Key<N>,
    R: Fn(&S, Time, &Key<N>) -> O,
    O: Row,
{
    /// For each slot of `table`, `order` has two places. Where a window has several panes, `earlier`
    /// has three more summaries than [`crate::window::Sliding::new`] asks for.
    pub fn new(
        (key, row): (K, R),
        (windows, stamp): (Windows, Stamp),
        (table, gauges): (Table<N, Group<S, HELD>>, &'static Gauges),
        order: &'static mut [u32],
        earlier: &'static mut [S],
    ) -> Self {
        let share = if windows.panes() > 1 { SPARE + 3 * (windows.panes() / 2) } else { 0 };
        let groups = table.capacity();
        assert!(order.len() == 2 * groups && earlier.len() == share * groups, "the storage does not fit");
        let (order, end, latest, losses) = (Order::new(order), Time::MIN, Time::MIN, Losses::default());
        let gauges = gauges.touched();
        let (stamps, expiry) = (Stamps::Instants, Expiry { idle: Span::FOREVER, at_gaps: false });
        Self {
            key,
            row,
            windows,
            stamp,
            stamps,
            expiry,
            table,
            gauges,
            order,
            earlier,
            share,
            end,
            latest,
            values: Values::default(),
            losses,
        }
    }

    /// For an input that has the rows of `inner`.
    pub fn behind(self, inner: Windows) -> Self {
        Self { stamps: Stamps::Ends(inner), ..self }
    }

    /// For a summary with quantiles.
    pub fn keeping(self, values: Values) -> Self {
        Self { values, ..self }
    }

    pub fn with(self, expiry: Expiry) -> Self {
        Self { expiry, ..self }
    }

    #[inline]
    fn stamped(&self, end: Time) -> Time {
        if self.stamp == Stamp::End { end } else { end - self.windows.length }
    }

    /// Apart, so that the loop over tuples stays small.
    #[inline(never)]
    fn open(&mut self, key: Key<N>, pace: Pace) -> Option<u32> {
        self.gauges.open(self.table.len());
        let slot = self.table.insert(key)?;
        self.table[slot] = Group::EMPTY;
        self.earlier[slot as usize * self.share..][..self.share.min(SPARE)].fill(S::EMPTY);
        self.order.add(slot, &self.table, pace);
        Some(slot)
    }

    /// The pane of a group that has `time`, which is no earlier than what it has had, and what gives it tuples.
    #[inline]
    fn pane(&mut self, slot: u32, time: Time, cut: Time) -> (&mut S, &mut Values) {
        let group = &mut self.table[slot];
        if time >= cut && group.latest < cut && self.share > 0 {
            self.earlier[slot as usize * self.share] = core::mem::replace(&mut group.pane, S::EMPTY);
        }
        group.latest = time;
        (&mut group.pane, &mut self.values)
    }

    /// Gives the panes of a group what it has held before `time`.
    #[inline]
    fn hold_until(&mut self, slot: u32, time: Time, [start, cut]: [Time; 2]) {
        let Some(held) = self.table[slot].held.first_mut() else { return };
        let (tuple, from, to) = (held.tuple, held.from.max(start), held.until.min(time));
        held.from = time;
        for (from, to) in [(from, to.min(cut)), (from.max(cut), to)] {
            if from < to {
                let (pane, values) = self.pane(slot, to - Span(1), cut);
                values.hold(pane, slot, &tuple, to - from);
            }
        }
    }

    /// No value holds beyond `time`.
    fn expire(&mut self, time: Time) {
        for &slot in self.order.lists().into_iter().flatten() {
            self.table[slot].held.iter_mut().for_each(|held| held.until = held.until.min(time));
        }
    }

    /// Takes the leading tuples that come before the next end.
    fn take(&mut self, tuples: &[Tuple<S::Input>], pace: Pace) -> usize {
        let shift = self.stamps.shift();
        if tuples[0].time - shift >= self.end {
            self.end = self.windows.next_end(tuples[0].time - shift);
        }
        let (end, start, cut) = (self.end + shift, self.windows.start(self.end), self.windows.cut(self.end));
        let count = tuples.partition_point(|tuple| tuple.time < end);
        self.gauges.count(count, tuples[0].time);
        for tuples in tuples[..count].chunks(AHEAD) {
            let buckets = self.table.buckets::<AHEAD>(tuples.iter().map(|tuple| (self.key)(&tuple.row)));
            for (tuple, &bucket) in tuples.iter().zip(&buckets) {
                self.add(tuple, bucket, [Time(tuple.time.0 - shift.0), start, cut], pace);
            }
        }
        count
    }

    /// Adds a tuple that is placed at `time`, and whose key belongs in `bucket`.
    #[inline(always)]
    fn add(&mut self, tuple: &Tuple<S::Input>, bucket: u32, [time, start, cut]: [Time; 3], pace: Pace) {
        if tuple.is_gap() {
            if HELD > 0 && self.expiry.at_gaps {
                self.expire(time);
            }
            return;
        }
        self.latest = time;
        if time < start && HELD == 0 {
            return;
        }
        let key = (self.key)(&tuple.row);
        let Some(slot) = self.table.find_in(bucket, &key).or_else(|| self.open(key, pace)) else {
            return self.losses.add(Bound::Groups, 1, tuple.time);
        };
        if HELD > 0 {
            self.hold_until(slot, time, [start, cut]);
            let held = Held { tuple: *tuple, from: time, until: time + self.expiry.idle };
            self.table[slot].held.fill(held);
        }
        if time >= start {
            let (pane, values) = self.pane(slot, time, cut);
            values.add(pane, slot, tuple);
        }
    }

    /// Closes the panes of a group, and returns its window.
    #[inline]
    fn window(&mut self, slot: u32) -> S {
        let (cut, panes) = (self.windows.cut(self.end), self.windows.panes());
        let group = &mut self.table[slot];
        let mut pane = core::mem::replace(&mut group.pane, S::EMPTY);
        let summaries = &mut self.earlier[slot as usize * self.share..][..self.share];
        let [before_cut, current, last, blocks @ ..] = summaries else { return pane };
        if cut < self.end {
            let first = core::mem::replace(if group.latest < cut { &mut pane } else { before_cut }, S::EMPTY);
            group.position.push(panes, blocks, [current, last], first);
        }
        group.position.push(panes, blocks, [current, last], pane)
    }

    /// Gives the windows that end at or before `time`. Returns false if it ran out of room.
    fn advance(&mut self, time: Time, output: &mut Writer<O>) -> bool {
        while self.end <= time && self.table.len() > 0 {
            let (stamp, next) = (self.stamped(self.end), self.windows.after(self.end));
            let (start, overlap) = (self.windows.start(self.end), self.windows.length > self.windows.every);
            let next_start = if overlap { self.windows.start(next) } else { self.end };
            while let Some(slot) = self.order.least(&self.table) {
                if !output.has_room() {
                    output.advance(stamp);
                    return false;
                }
                self.hold_until(slot, self.end, [start, self.windows.cut(self.end)]);
                let mut window = self.window(slot);
                _ = if HELD == 0 || self.table[slot].latest >= start {
                    self.values.rank(&mut window, slot, stamp, &mut self.losses);
                    output.push(Tuple::new(stamp, (self.row)(&window, stamp, self.table.key(slot))))
                } else {
                    output.spend()
                };
                self.order.remove_least(&self.table);
                let group = &self.table[slot];
                if group.latest >= next_start || group.held.iter().any(|held| held.until > self.end) {
                    self.order.keep(slot);
                } else {
                    self.table.remove(slot);
                }
            }
            self.order.renew();
            self.end = next;
            output.advance(stamp.next());
        }
        true
    }
}

impl<S, K, R, O, const N: usize, const HELD: usize> Operator for Groups<S, K, R, N, HELD>
where
    S: Summary,
    K: Fn(&S::Input) -> Key<N>,
    R: Fn(&S, Time, &Key<N>) -> O,
    O: Row,
{
    type Input = Reader<S::Input>;
    type Output = O;
    const HAS_CLOCK: bool = true;

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<O>) {
        output.set_start(input.start());
        let shift = self.stamps.shift();
        while self.advance(input.progress() - shift, output) {
            if let tuples @ [_, ..] = input.tuples() {
                let count = self.take(tuples, output.pace());
                input.consume(count);
                continue;
            }
            if input.progress() > Time::MIN {
                output.advance(self.stamped(input.progress().next() - shift));
            }
            if let Some(end) = input.end() {
                if HELD > 0 {
                    self.expire(end.until);
                }
                if self.advance(self.windows.next_end(end.last.max(self.latest)), output) {
                    output.close(end);
                }
            }
            return;
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        Some(&mut self.losses)
    }
}

/// Group by group, so that a table of another size can take them.
impl<S: Summary, K, R, const N: usize, const HELD: usize> State for Groups<S, K, R, N, HELD> {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.end, self.latest, self.values);
        for list in 0..2 {
            for place in 0..tape.count(self.order.lists()[list].len()) {
                let saved = (!tape.is_loading()).then(|| self.order.lists()[list][place]);
                let mut key = saved.map_or(Key::LEAST, |slot| *self.table.key(slot));
                key.pass(tape);
                let Some(slot) = saved.or_else(|| self.table.insert(key)) else {
                    tape.require(false, TOO_MANY);
                    return;
                };
                match (saved, list) {
                    (Some(_), _) => {}
                    (None, 0) => self.order.add(slot, &self.table, Pace::Periodic),
                    (None, _) => self.order.keep(slot),
                }
                let group = &mut self.table[slot];
                let earlier = &mut self.earlier[slot as usize * self.share..];
                pass!(tape, group.pane, group.latest, group.position, group.held, earlier[..self.share]);
                self.values.pass_group(slot, tape);
            }
        }
        self.gauges.keys.raise(self.table.len() as i64);
    }
}
