//! A state for each key, from its first tuple until it falls idle, a punctuation closes it, or the
//! input ends. At one instant, idle keys leave first, then tuples come, then keys are closed, and then
//! the changes follow that are due.

use core::marker::PhantomData;

use super::functions::Tracking;
use super::timers::{Timer, Timers};
use crate::keys::{Aged, Closings, Key, LruTable, Table, Witnesses};
use crate::ops::{Bound, Formula, Losses, Operator, Persist};
use crate::ring::{End, Reader, Writer};
use crate::statistics::Gauges;
use crate::{Row, Span, State, Tape, Time, Tuple, pass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Idle,
    Closed,
    Ended,
}

/// What is done with the tuples of one key.
pub trait KeyedFunction<const N: usize> {
    type Input: Row;
    type Output: Row;
    type KeyState: State + 'static;
    /// Whether `take` and `leave` can give a row.
    const TAKING_GIVES: bool;
    const LEAVING_GIVES: bool;

    /// The first tuple of a key is about to be taken.
    fn restart(state: &mut Self::KeyState, time: Time);
    fn take(
        &mut self,
        state: &mut Self::KeyState,
        key: &Key<N>,
        tuple: &Tuple<Self::Input>,
        losses: &mut Losses,
    ) -> Option<Self::Output>;
    fn leave(
        &self,
        entry: &Aged<Self::KeyState>,
        key: &Key<N>,
        time: Time,
        why: Removal,
    ) -> Option<Self::Output>;

    /// The source began at this time.
    fn set_start(&mut self, _start: Time) {}
    /// When the state changes without a further tuple.
    fn due(&self, _state: &Self::KeyState) -> Time {
        Time::NEVER
    }
    /// That time has come.
    fn change(&self, _state: &mut Self::KeyState, _key: &Key<N>) -> Option<Self::Output> {
        None
    }
}

pub struct PerKey<B: KeyedFunction<N>, K, C, const N: usize> {
    function: B,
    key: K,
    /// `Span::FOREVER` if no key is ever idle.
    idle: Span,
    keys: LruTable<N, B::KeyState>,
    timers: Timers,
    gauges: &'static Gauges,
    losses: Losses,
    closings: PhantomData<C>,
}

impl<B: KeyedFunction<N>, K: Fn(&B::Input) -> Key<N>, C: Closings, const N: usize> PerKey<B, K, C, N> {
    pub fn new(
        function: B,
        key: K,
        idle: Span,
        (table, gauges): (Table<N, Aged<B::KeyState>>, &'static Gauges),
    ) -> Self {
        let (keys, gauges) = (LruTable::new(table), gauges.touched());
        let (timers, losses) = (Timers::default(), Losses::default());
        Self { function, key, idle, keys, timers, gauges, losses, closings: PhantomData }
    }

    /// For a table that is smaller than the plan's bounds call for. Its keys give no row as they leave,
    /// and no punctuation closes them.
    pub fn witnessed(mut self, places: &'static mut [u64]) -> Self {
        assert!(!B::LEAVING_GIVES, "a key that is dropped early would lose its row");
        self.keys.witnesses = Some(Witnesses::new(places, self.idle));
        self
    }

    /// For states that change between tuples. `storage` has a timer for each slot of the table.
    pub fn timed(self, storage: &'static mut [Timer]) -> Self {
        assert!(storage.len() == self.keys.table.capacity(), "the storage does not fit");
        Self { timers: Timers::new(storage), ..self }
    }

    #[inline]
    fn open(&mut self, key: Key<N>, now: Time) -> Option<u32> {
        if let Some(age) = self.keys.witnesses.as_mut().and_then(|witnesses| witnesses.age(&key, now)) {
            self.gauges.age.raise(age.0);
            self.gauges.missed.add(1);
            self.losses.add(Bound::Idle, 1, now);
        }
        self.gauges.open(self.keys.table.len());
        self.keys.evict(now);
        self.keys.insert(key, now)
    }

    /// The key that falls idle next, and when.
    #[inline]
    fn idlest(&self) -> Option<(u32, Time)> {
        let slot = self.keys.oldest().filter(|_| self.idle != Span::FOREVER)?;
        Some((slot, self.keys.table[slot].time + self.idle))
    }

    /// Returns false, and has changed nothing, if there is no room.
    fn leave(&mut self, slot: u32, time: Time, why: Removal, output: &mut Writer<B::Output>) -> bool {
        let (entry, key) = (&self.keys.table[slot], self.keys.table.key(slot));
        let has_left = match self.function.leave(entry, key, time, why) {
            Some(row) => output.push(Tuple::new(time, row)),
            None => output.spend(),
        };
        if has_left {
            self.timers.set(slot, Time::NEVER, &self.keys.table);
            self.keys.remove(slot);
        }
        has_left
    }

    /// The same. A key that is idle by then does not change.
    fn change(&mut self, (due, slot): (Time, u32), output: &mut Writer<B::Output>) -> bool {
        if !output.has_room() {
            return false;
        }
        self.timers.set(slot, Time::NEVER, &self.keys.table);
        let (key, entry) = (*self.keys.table.key(slot), &mut self.keys.table[slot]);
        let row =
            (due < entry.time + self.idle).then(|| self.function.change(&mut entry.value, &key)).flatten();
        row.is_none_or(|row| output.push(Tuple::new(due, row)))
    }

    /// The same.
    #[inline]
    fn take(&mut self, tuple: &Tuple<B::Input>, output: &mut Writer<B::Output>) -> bool {
        if tuple.is_gap() {
            return true;
        }
        if B::TAKING_GIVES && !output.has_room() {
            return false;
        }
        let key = (self.key)(&tuple.row);
        let known = self.keys.table.find(&key).inspect(|&slot| {
            self.gauges.age.raise((tuple.time - self.keys.table[slot].time).0);
            self.keys.touch(slot, tuple.time);
        });
        self.gauges.count(1, tuple.time);
        let Some(slot) = known.or_else(|| self.open(key, tuple.time)) else {
            self.losses.add(Bound::Groups, 1, tuple.time);
            return true;
        };
        let state = &mut self.keys.table[slot].value;
        if known.is_none() {
            B::restart(state, tuple.time);
        }
        let row = self.function.take(state, &key, tuple, &mut self.losses);
        self.timers.set(slot, self.function.due(state), &self.keys.table);
        row.is_none_or(|row| output.push(Tuple::new(tuple.time, row)))
    }

    /// The keys that are left when the input has ended.
    fn flush(&mut self, end: End, output: &mut Writer<B::Output>) {
        while let Some(slot) = self.keys.oldest().filter(|_| B::LEAVING_GIVES) {
            if !self.leave(slot, end.until, Removal::Ended, output) {
                return;
            }
        }
        let until = if B::LEAVING_GIVES && end.until > Time::MIN { end.until.next() } else { end.until };
        output.close(End { until, ..end });
    }
}

impl<B: KeyedFunction<N>, K: Fn(&B::Input) -> Key<N>, C: Closings, const N: usize> Operator
    for PerKey<B, K, C, N>
{
    type Input = (Reader<B::Input>, C);
    type Output = B::Output;

    fn run(&mut self, (input, closings): &mut Self::Input, output: &mut Writer<B::Output>) {
        output.set_start(input.start());
        self.function.set_start(input.start());
        self.keys.witnesses.iter_mut().for_each(|witnesses| _ = witnesses.advance(input.progress()));
        loop {
            let closing = closings.upcoming();
            let now = input.progress().min(closing);
            let idlest = self.idlest().filter(|&(_, time)| time <= now);
            let horizon = idlest.map_or(input.held_until().min(closing), |(_, time)| time);
            if let Some(timer) = self.timers.earliest().filter(|&(due, _)| due < horizon) {
                if !self.change(timer, output) {
                    return output.advance(timer.0);
                }
                continue;
            }
            if let Some((slot, time)) = idlest {
                if !self.leave(slot, time, Removal::Idle, output) {
                    return output.advance(time);
                }
                continue;
            }
            output.advance(now);
            if let Some(end) = input.end().filter(|_| closing == Time::NEVER) {
                return self.flush(end, output);
            }
            if input.upcoming() <= closing {
                if !input.tuples().first().is_some_and(|tuple| self.take(tuple, output)) {
                    return;
                }
                input.consume(1);
            } else if !closings.is_ready() {
                return;
            } else if let Some(slot) = closings.covered(&self.keys.table) {
                if !self.leave(slot, closing, Removal::Closed, output) {
                    return;
                }
            } else {
                closings.consume();
            }
        }
    }

    fn losses(&mut self) -> Option<&mut Losses> {
        Some(&mut self.losses)
    }
}

impl<B: KeyedFunction<N>, K, C, const N: usize> State for PerKey<B, K, C, N> {
    fn pass(&mut self, tape: &mut Tape) {
        self.keys.pass(tape);
        for slot in self.keys.slots().filter(|_| tape.is_loading()) {
            self.timers.set(slot, self.function.due(&self.keys.table[slot].value), &self.keys.table);
        }
        self.gauges.keys.raise(self.keys.table.len() as i64);
    }
}

/// A key is kept with how long it has been silent, from the oldest on.
impl<F: Formula + 'static, K: Fn(&F::Input) -> Key<N>, C: Closings, const N: usize> Persist
    for PerKey<Tracking<F>, K, C, N>
{
    fn start((input, _): &Self::Input) -> Time {
        input.start()
    }

    fn pass_lasting(&mut self, tape: &mut Tape) {
        if !tape.is_loading() {
            tape.count(self.keys.table.len());
            return self.keys.each(|&key, entry| {
                let age = tape.now - entry.time;
                tape.part_of(|tape| pass!(tape, { key }, { age }));
                entry.value.pass_lasting(tape);
            });
        }
        while let Some(slot) = self.keys.oldest() {
            self.keys.remove(slot);
        }
        for _ in 0..tape.count(0) {
            let (mut key, mut age) = (Key::LEAST, Span::ZERO);
            tape.part_of(|tape| pass!(tape, key, age));
            let Some(slot) = self.keys.insert(key, Time(0) - age.max(Span::ZERO)) else {
                tape.require(false, "it has more keys than there is room for; raise `max_groups`");
                return;
            };
            self.keys.table[slot].value.restart();
            self.keys.table[slot].value.pass_lasting(tape);
        }
        self.gauges.keys.raise(self.keys.table.len() as i64);
    }

    fn begin(&mut self, start: Time) {
        self.keys.each(|_, entry| entry.time = start + Span(entry.time.0));
    }
}
