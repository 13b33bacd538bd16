//! `machine`: gives each tuple the state that the transitions have led to.

use super::{Operator, Persist};
use crate::ring::{Reader, Writer};
use crate::{Row, Span, State, Tape, Time, Tuple, pass};

/// Where a machine with `N` states stands. The first is the initial one.
pub struct Status<const N: usize> {
    pub state: usize,
    /// Since it entered that.
    pub elapsed: Span,
    /// How often it has entered each.
    pub entries: [i64; N],
}

/// The transitions, and the layout of the rows: generated code.
pub trait Chart<const N: usize> {
    type Input: Row;
    type Output: Row;
    /// Among steps: for each state, the times in it at which a transition falls due, in order,
    const TIMERS: [&'static [Span]; N] = [&[]; N];
    /// whether one of its conditions changes with time alone,
    const POLLS: [bool; N] = [false; N];
    /// and how often it then looks. It also looks that long after a transition that no tuple has caused.
    const PERIOD: Option<Span> = None;

    /// The row for a tuple, without the status.
    fn row(time: Time, row: &Self::Input) -> Self::Output;
    fn show(row: &mut Self::Output, status: &Status<N>);
    /// The state to which the first transition leads that applies.
    fn transition(time: Time, row: &Self::Output, status: &Status<N>) -> Option<usize>;

    /// False for a row that a temporal function has repeated.
    fn is_given(_row: &Self::Output) -> bool {
        true
    }

    /// Clears what is true only at the instant of its tuple, such as an edge.
    fn repeat(_row: &mut Self::Output) {}
}

pub struct Machine<C: Chart<N>, const N: usize> {
    status: Status<N>,
    /// The latest instant that it has looked at, and the row that holds there.
    latest: Tuple<C::Output>,
    /// Whether it took a transition then, though no tuple had come.
    has_moved: bool,
    /// Whether its first tuple has made it enter the initial state.
    has_begun: bool,
}

impl<C: Chart<N>, const N: usize> Machine<C, N> {
    pub fn new(_: C) -> Self {
        let status = Status { state: 0, elapsed: Span::ZERO, entries: [0; N] };
        Self { status, latest: Tuple::NONE, has_moved: false, has_begun: false }
    }

    /// When it has to look without a tuple.
    #[inline]
    fn due(&self) -> Time {
        let Some(period) = C::PERIOD.filter(|_| !self.latest.is_gap()) else { return Time::NEVER };
        let Status { state, elapsed, .. } = self.status;
        let timer =
            C::TIMERS[state].iter().find(|&&after| after > elapsed).map(|after| Span(after.0 - elapsed.0));
        let poll = (self.has_moved || C::POLLS[state]).then_some(period);
        timer.into_iter().chain(poll).min().map_or(Time::NEVER, |wait| self.latest.time + wait)
    }

    #[inline]
    fn move_to(&mut self, tuple: Tuple<C::Output>) {
        if self.has_begun {
            self.status.elapsed =
                Span(self.status.elapsed.0.saturating_add((tuple.time - self.latest.time).0.max(0)));
        } else if !tuple.is_gap() {
            self.has_begun = true;
            self.status.entries[0] += 1;
        }
        self.latest = tuple;
    }

    /// Takes the first transition that applies. Returns whether one did.
    #[inline]
    fn look(&mut self) -> bool {
        let (Tuple { time, row, .. }, status) = (&mut self.latest, &mut self.status);
        C::show(row, status);
        let Some(state) = C::transition(*time, row, status) else { return false };
        (status.state, status.elapsed) = (state, Span::ZERO);
        status.entries[state] += 1;
        C::show(row, status);
        true
    }
}

impl<C: Chart<N>, const N: usize> Operator for Machine<C, N> {
    type Input = Reader<C::Input>;
    type Output = C::Output;
    const HAS_CLOCK: bool = C::PERIOD.is_some();

    fn run(&mut self, input: &mut Self::Input, output: &mut Writer<C::Output>) {
        output.set_start(input.start());
        loop {
            let due = self.due();
            let is_given;
            if due < input.held_until() {
                if !output.has_room() {
                    return output.advance(due);
                }
                let mut row = self.latest.row;
                C::repeat(&mut row);
                self.move_to(Tuple::new(due, row));
                is_given = false;
            } else if let Some(tuple) = input.tuples().first()
                && output.has_room()
            {
                let (time, is_gap) = (tuple.time, tuple.is_gap());
                self.move_to(if is_gap {
                    Tuple::gap(time)
                } else {
                    Tuple::new(time, C::row(time, &tuple.row))
                });
                is_given = is_gap || C::is_given(&self.latest.row);
                input.consume(1);
            } else {
                return output.follow(input);
            }
            let has_moved = !self.latest.is_gap() && self.look();
            self.has_moved = has_moved && !is_given;
            _ = if is_given || has_moved { output.push(self.latest) } else { output.spend() };
        }
    }
}

impl<C: Chart<N>, const N: usize> State for Machine<C, N> {
    fn pass(&mut self, tape: &mut Tape) {
        let Status { state, elapsed, entries } = &mut self.status;
        pass!(tape, *state, *elapsed, *entries, self.latest, self.has_moved, self.has_begun);
        if !tape.require(*state < N, "its state is damaged") {
            *state = 0;
        }
    }
}

/// Only the counts outlast a restart, so that no sequence resumes in the middle by itself.
impl<C: Chart<N>, const N: usize> Persist for Machine<C, N> {
    fn start(input: &Self::Input) -> Time {
        input.start()
    }

    fn pass_lasting(&mut self, tape: &mut Tape) {
        for _ in 0..tape.count(1) {
            tape.part(None);
            self.status.entries.iter_mut().for_each(|count| tape.part(Some(count)));
        }
    }

    fn begin(&mut self, _start: Time) {}
}
