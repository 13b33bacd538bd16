//! Gathers [`Rows`] from a format that stores one row after the other.

use super::{Rows, Values};
use crate::{Datum, FieldType};

/// A batch ends when it has about so many.
const BYTES: usize = 256 << 10;

pub struct Gathered {
    rows: Rows,
    bytes: usize,
}

impl Gathered {
    /// Adds a row without values.
    pub fn begin_row(&mut self, time: Option<i64>) {
        self.rows.times.extend(time);
        self.bytes += 16 * (1 + self.rows.columns.len());
        for column in &mut self.rows.columns {
            match column {
                Values::Float(values) => values.push(f64::NAN),
                Values::Integer(values) => values.push(None),
                Values::Bool(values) => values.push(None),
                Values::Text(values) => values.push(None),
            }
        }
    }

    /// Gives that row an integer that is beyond an `i64`. All of the column then comes as digits.
    #[cfg(feature = "mdf")]
    #[cold]
    pub fn set_wide(&mut self, column: usize, value: u64) {
        if let Values::Integer(values) = &self.rows.columns[column] {
            let digits = values.iter().map(|value| value.map(|value| value.to_string()));
            self.rows.columns[column] = Values::Text(digits.collect());
        }
        self.set(column, Datum::Text(&value.to_string()));
    }

    /// Gives that row a value, unless it is of another kind than the column.
    #[inline]
    pub fn set(&mut self, column: usize, value: Datum) {
        let row = self.rows.count;
        match (&mut self.rows.columns[column], value) {
            (Values::Float(values), Datum::Float(value)) => values[row] = value,
            (Values::Float(values), Datum::Integer(value)) => values[row] = value as f64,
            (Values::Integer(values), Datum::Integer(value)) => values[row] = Some(value),
            (Values::Bool(values), Datum::Bool(value)) => values[row] = Some(value),
            (Values::Text(values), Datum::Integer(value)) => values[row] = Some(value.to_string()),
            (Values::Text(values), Datum::Text(value)) => {
                self.bytes += value.len();
                values[row] = Some(value.into());
            }
            _ => {}
        }
    }

    fn finish(self) -> Option<Rows> {
        let Self { mut rows, .. } = self;
        rows.times.truncate(rows.count);
        for column in &mut rows.columns {
            match column {
                Values::Float(values) => values.truncate(rows.count),
                Values::Integer(values) => values.truncate(rows.count),
                Values::Bool(values) => values.truncate(rows.count),
                Values::Text(values) => values.truncate(rows.count),
            }
        }
        (rows.count > 0).then_some(rows)
    }
}

pub struct Gatherer {
    kinds: Vec<FieldType>,
    /// What follows the rows that were given, if no row does.
    end: Option<Result<(), String>>,
}

impl Gatherer {
    pub fn new(kinds: Vec<FieldType>) -> Self {
        Self { kinds, end: None }
    }

    /// `read` adds a row, or returns false at the end. The rows before a fault are given ahead of it.
    pub fn next(
        &mut self,
        mut read: impl FnMut(&mut Gathered) -> Result<bool, String>,
    ) -> Result<Option<Rows>, String> {
        let column = |&kind| Values::new(kind, 0);
        let rows = Rows { columns: self.kinds.iter().map(column).collect(), ..Rows::default() };
        let mut batch = Gathered { rows, bytes: 0 };
        while self.end.is_none() && batch.bytes < BYTES {
            match read(&mut batch) {
                Ok(true) => batch.rows.count += 1,
                end => self.end = Some(end.map(drop)),
            }
        }
        match (batch.finish(), &self.end) {
            (None, Some(Err(why))) => Err(why.clone()),
            (rows, _) => Ok(rows),
        }
    }
}
