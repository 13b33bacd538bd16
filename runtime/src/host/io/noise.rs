//! Made-up rows in place of a file, for a calibration.

use super::super::SourcePlan;
use super::{Decode, Field, FieldReader, Format, Input, Next};
use crate::{Span, State, Tape, random};

pub struct Noise {
    columns: usize,
    count: u64,
}

impl Noise {
    pub fn new(plan: &SourcePlan) -> Self {
        Self { columns: plan.columns.len(), count: 0 }
    }
}

impl FieldReader for Noise {
    /// Never NULL, which would spare work, and of either sign, which no branch predicts.
    fn read<F: Field>(&mut self, field: &mut F) {
        self.count += 1;
        let value = 2000.0 * random::uniform(0, self.count) - 1000.0;
        *field = F::from_sample(value);
        if field.is_null() {
            let whole = F::parse(itoa::Buffer::new().format(value as i32));
            *field = whole.or_else(|| F::parse(if value > 0.0 { "1" } else { "0" })).unwrap_or(F::NULL);
        }
    }
}

impl State for Noise {
    fn pass(&mut self, tape: &mut Tape) {
        self.count.pass(tape);
    }
}

impl Format for Noise {
    fn resume<T: Decode>(plan: &'static SourcePlan, _input: Input, _tape: &mut Tape) -> Self {
        Self::new(plan)
    }

    fn open<T: Decode>(plan: &'static SourcePlan, _input: Input, _name: &str) -> Result<Self, String> {
        Ok(Self::new(plan))
    }

    fn next<T: Decode>(&mut self, row: &mut T, _patience: Span) -> Result<Next, String> {
        (0..self.columns).for_each(|column| row.decode(column, self));
        Ok(Next::Row(None))
    }

    fn line(&self) -> u64 {
        self.count
    }
}
