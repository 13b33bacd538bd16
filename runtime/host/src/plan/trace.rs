//! The latest tuples of a source or sink, as the report has them.

use qsc_core::{State, Tape, Tuple};
use qsc_formats::{Encode, Field, FieldWriter};

pub struct Trace {
    /// Among the steps of all tasks, the one whose ring has the tuples.
    pub(crate) step: usize,
    /// Loads a tuple, and adds its seconds and a number for each column. Text is NaN.
    pub(crate) numbers: fn(&mut Tape, &mut Numbers),
}

/// With the text of each cell that has some, by its place among the numbers.
#[derive(Default)]
pub(crate) struct Numbers(pub Vec<f64>, pub Vec<(usize, String)>);

impl Numbers {
    #[inline(never)]
    fn push(&mut self, number: f64) {
        self.0.push(number);
    }

    /// As a file has it. NULL is empty.
    pub fn cell(&self, place: usize) -> String {
        let mut text = Vec::new();
        match self.1.iter().rfind(|(other, _)| *other == place) {
            Some((_, text)) => return text.clone(),
            None if self.0[place].is_nan() => {}
            None => self.0[place].spell(&mut text),
        }
        String::from_utf8_lossy(&text).into_owned()
    }
}

impl FieldWriter for Numbers {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        if let Some(text) = field.text() {
            self.1.push((self.0.len(), text.into()));
        }
        self.push(field.to_sample());
    }
}

impl Trace {
    pub const fn of<T: Encode>(step: usize) -> Self {
        Self { step, numbers: numbers::<T> }
    }
}

#[cold]
fn numbers<T: Encode>(tape: &mut Tape, numbers: &mut Numbers) {
    let mut tuple = Tuple::<T>::NONE;
    tuple.pass(tape);
    numbers.push(tuple.time.seconds());
    tuple.row.encode(numbers);
}
