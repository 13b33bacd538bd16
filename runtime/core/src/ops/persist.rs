//! The part of an operator's state that outlasts a restart.

use super::Operator;
use crate::{State, Tape, Time};

/// Its lasting state is a count of rows, and in each row a [part](Tape::part) for the key and one for each value. A value
/// whose part is empty begins anew. These bytes are a stored format.
///
/// They have no timestamp. A time is kept as its distance from `Tape::now`, so the time between two runs does not count.
pub trait Persist: Operator {
    /// When its input began, or `Time::NEVER` while that is unknown.
    fn start(input: &Self::Input) -> Time;
    /// Loading replaces all keys, and leaves times that count from 0.
    fn pass_lasting(&mut self, tape: &mut Tape);
    /// Makes the times that it has loaded count from `start`.
    fn begin(&mut self, start: Time);
}

/// A function that has a value to keep.
pub trait Lasting {
    fn pass_lasting(&mut self, tape: &mut Tape);
}

struct Part<F>(F);

impl<F: FnMut(&mut Tape)> State for Part<F> {
    fn pass(&mut self, tape: &mut Tape) {
        (self.0)(tape);
    }
}

impl Tape<'_> {
    /// The part that `pass` saves or loads.
    pub fn part_of(&mut self, pass: impl FnMut(&mut Tape)) {
        self.part(Some(&mut Part(pass)));
    }

    pub fn lasting(&mut self, value: &mut impl Lasting) {
        self.part_of(|tape| value.pass_lasting(tape));
    }
}
