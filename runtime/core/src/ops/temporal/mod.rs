//! The temporal functions that need a step of their own: those that wait for later tuples, and those that change between
//! the tuples of steps.
//!
//! Each copies its input to a wider row, which also has the operands of its calls and their values. Among steps it repeats
//! the row that holds at each instant at which a value changes, so what reads it sees every change.

mod future;
mod past;
mod queue;
#[cfg(test)]
mod tests;

pub use future::{Until, Window};
pub use past::Lapse;
pub use queue::Waiting;

use super::Operator;
use crate::ring::{Reader, Writer};
use crate::{Row, Time, Tuple};

/// How generated code lays out the rows of a step with `N` calls.
pub trait Calls<const N: usize> {
    type Input: Row;
    type Output: Row;

    /// The row for a tuple, with the operands but without the values.
    fn row(time: Time, row: &Self::Input) -> Self::Output;
    /// The margins a and b of each call.
    fn operands(row: &Self::Output) -> [[f64; 2]; N];
    fn set_values(row: &mut Self::Output, values: [f64; N]);
    /// Clears what is true only at the instant of its tuple, such as an edge, in a row that is repeated.
    fn repeat(row: &mut Self::Output);
}

/// Drops the repeated rows again, and leaves no gap for them.
pub struct Given<T>(pub fn(&T) -> bool);

impl<T: Row> Operator for Given<T> {
    type Input = Reader<T>;
    type Output = T;

    fn run(&mut self, input: &mut Reader<T>, output: &mut Writer<T>) {
        let mut is_done = |&tuple: &Tuple<T>| !(tuple.is_gap() || self.0(&tuple.row)) || output.push(tuple);
        while input.tuples().first().is_some_and(&mut is_done) {
            input.consume(1);
        }
        output.follow(input);
    }
}

crate::state!([T] Given<T>:);
