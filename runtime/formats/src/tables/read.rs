//! A table as the rows of a source. They are those that the same table gives as CSV.

use std::collections::VecDeque;

use qsc_core::{Span, State, Tape, Time, Tuple};

use super::chunk::{Chunk, Kind};
use crate::cell::parser::{CellParser, number_as_time, unfit};
use crate::value::parse_float;
use crate::{
    Datum, Decode, Fault, Field, FieldReader, FieldType, Input, Next, Request, RowReader, TimeLimits,
    TimeUnit, Timing, quoted,
};

pub struct TableFile {
    request: Request,
    input: Input,
    chunk: Chunk,
    /// Of the chunk's rows, or `Time::MIN`. The parser remembers what it has read, so it sees each time once.
    times: Vec<Time>,
    /// The rows of the chunk whose times are unreadable, in order.
    bad_times: VecDeque<(usize, Fault)>,
    /// The next row of the chunk, and the rows before the chunk.
    row: usize,
    earlier: u64,
    parser: CellParser,
    /// The numbers in the source's `missing`, also as an `f32` has them.
    missing: Vec<f64>,
    has_passed_bad_row: bool,
}

fn spell(datum: Datum) -> String {
    match datum {
        Datum::Float(value) => zmij::Buffer::new().format(value).into(),
        Datum::Integer(value) => value.to_string(),
        Datum::Text(text) => text.into(),
        Datum::Null | Datum::Bool(_) => String::new(),
    }
}

/// The nanoseconds of the shortest decimal that is `value`. So 1700000000.1 s is just that, as in a file.
fn nanos(unit: TimeUnit, value: f64) -> Option<i64> {
    let product = value * unit.nanos()? as f64;
    let whole = (product + 0.5_f64.copysign(product)) as i64;
    // Up to there, the product is within 0.01 ns of that decimal.
    if product.abs() < 1e13 && (product - whole as f64).abs() < 0.49 {
        return Some(whole);
    }
    number_as_time(unit, zmij::Buffer::new().format(value))
}

/// A number as a column of `kind` has it, unless it does not fit.
#[inline(always)]
fn convert(number: Datum, kind: FieldType) -> Option<Datum<'static>> {
    let whole = match (number, kind) {
        (Datum::Float(value), FieldType::F64) => return Some(Datum::Float(value)),
        (Datum::Float(value), FieldType::F32) => {
            return ((value as f32).is_finite() || value.is_infinite()).then_some(Datum::Float(value));
        }
        (Datum::Float(value), _) => {
            Some(value as i64).filter(|&whole| whole as f64 == value && whole != i64::MAX)?
        }
        (Datum::Integer(whole), _) => whole,
        _ => return None,
    };
    match kind {
        FieldType::F32 => Some(Datum::Float((whole as f32).into())),
        FieldType::F64 => Some(Datum::Float(whole as f64)),
        FieldType::Integer(bits) => matches!(whole >> (bits - 1), 0 | -1).then_some(Datum::Integer(whole)),
        FieldType::Bool => matches!(whole, 0 | 1).then_some(Datum::Bool(whole == 1)),
        FieldType::Text(_) => None,
    }
}

/// One value on its way into a row.
struct Cell<'a> {
    column: usize,
    value: Datum<'a>,
    parser: &'a mut CellParser,
    missing: &'a [f64],
    fault: Option<Fault>,
}

impl<'a> Cell<'a> {
    /// For text, and for a number that does not fit.
    #[inline(never)]
    fn parse(&mut self, kind: FieldType) -> Datum<'a> {
        let parsed = match self.value {
            Datum::Text(text) if matches!(kind, FieldType::Text(_)) => {
                self.parser.cell(self.column, kind, text)
            }
            Datum::Text(text) => self.parser.cell(self.column, kind, text.trim()),
            number => Err(unfit(kind, &spell(number))),
        };
        parsed.unwrap_or_else(|fault| {
            self.fault = Some(fault);
            Datum::Null
        })
    }
}

impl FieldReader for Cell<'_> {
    #[inline(always)]
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = match self.value {
            Datum::Null => F::NULL,
            Datum::Float(value) if self.missing.contains(&value) => F::NULL,
            Datum::Integer(value) if self.missing.contains(&(value as f64)) => F::NULL,
            value => convert(value, F::TYPE).map_or_else(|| F::of(self.parse(F::TYPE)), F::of),
        };
    }
}

/// That of a row, whose column of times is of `kind`.
fn time(parser: &mut CellParser, unit: TimeUnit, kind: Kind, value: Datum) -> Result<i64, Fault> {
    let count = match (kind, value) {
        (_, Datum::Text(text)) => return parser.time(unit, text.trim()),
        (Kind::Nanos | Kind::Local, Datum::Integer(time)) => {
            return match parser.rules().filter(|_| kind == Kind::Local) {
                Some(rules) => parser.conventions.local.instant(time, &rules),
                None => Ok(time),
            };
        }
        (_, Datum::Null) => return Err(Fault::Row("is no time; each row needs one".into())),
        _ if unit == TimeUnit::DateTime => return parser.time(unit, &spell(value)),
        (_, Datum::Integer(count)) => unit.nanos().and_then(|unit| count.checked_mul(unit)),
        (_, Datum::Float(count)) => nanos(unit, count),
        (_, Datum::Bool(_)) => None,
    };
    let time =
        count.and_then(|time| parser.dialect.wrap.map_or(Some(time), |wrap| parser.unwrap(time, wrap)));
    time.ok_or_else(|| Fault::Row("is not a time, or is too large for its `unit`".into()))
}

impl TableFile {
    pub fn new(request: Request, input: Input) -> Self {
        let parser = CellParser { disorder: request.disorder, ..CellParser::new(request.dialect, b',') };
        let listed = request.dialect.missing.iter().filter_map(|word| parse_float(word));
        let narrowed = |number: f64| Some(f64::from(number as f32)).filter(|narrow| narrow.is_finite());
        let missing = listed.flat_map(|number| [Some(number), narrowed(number)]).flatten().collect();
        let (chunk, times, bad_times, row, earlier, has_passed_bad_row) = Default::default();
        Self { request, input, chunk, times, bad_times, row, earlier, parser, missing, has_passed_bad_row }
    }

    fn explain(&self, value: Datum, column: Option<usize>, fault: Fault) -> Fault {
        let value = if value == Datum::Null { "NULL".into() } else { quoted(&spell(value)) };
        fault.map(|why| format!("{value} in {} {why}", self.request.describe(column)))
    }

    /// Goes on to the next chunk that has rows. Returns false at the end.
    fn load(&mut self) -> Result<bool, String> {
        while self.row == self.chunk.rows {
            self.earlier += std::mem::take(&mut self.row) as u64;
            if !self.chunk.load(&mut self.input, self.request.columns.len())? {
                let rules = self.parser.rules();
                let ended = rules.map_or(Ok(()), |rules| self.parser.conventions.local.finish(&rules));
                return ended.map(|()| false).map_err(Fault::message);
            }
        }
        let column = self.chunk.columns[0];
        let unit = match self.request.timing {
            Timing::Column(_, unit) => unit,
            Timing::Counted | Timing::Optional => self.request.default_unit,
        };
        let was_order_assumed = self.parser.conventions.is_order_assumed;
        self.times.clear();
        self.times.resize(self.chunk.rows, Time::MIN);
        for row in (0..self.chunk.rows).filter(|_| column.kind != Kind::Absent) {
            let value = self.chunk.value(column, row);
            match time(&mut self.parser, unit, column.kind, value) {
                // The least would pass for no time. The next is out of range too.
                Ok(time) => self.times[row] = Time(time.max(Time::MIN.0 + 1)),
                Err(fault) => self.bad_times.push_back((row, self.explain(value, None, fault))),
            }
        }
        if self.parser.conventions.is_order_assumed && !was_order_assumed {
            let note =
                "dates with dots are read with the day first, unless the source's key `dates` says otherwise";
            self.request.log.note(&format!("the table for `{}`", self.request.source), note);
        }
        Ok(true)
    }

    /// Sets the fields of the next row of the chunk, and stays before it.
    #[inline(always)]
    fn decode<T: Decode>(&mut self, row: &mut T) -> Result<(), Fault> {
        for (column, &place) in self.chunk.columns[1..].iter().enumerate() {
            let (value, parser) = (self.chunk.value(place, self.row), &mut self.parser);
            let mut cell = Cell { column, value, parser, missing: &self.missing, fault: None };
            row.decode(column, &mut cell);
            if let Some(fault) = cell.fault {
                return Err(self.explain(self.chunk.value(place, self.row), Some(column), fault));
            }
        }
        Ok(())
    }
}

impl State for TableFile {
    fn pass(&mut self, tape: &mut Tape) {
        tape.require(false, "a table is not handed over");
    }
}

impl RowReader for TableFile {
    fn next<T: Decode>(&mut self, row: &mut T, _timeout: Span) -> Result<Next, String> {
        self.has_passed_bad_row = false;
        if self.row == self.chunk.rows && !self.load()? {
            return Ok(Next::End);
        }
        let has_bad_time = self.bad_times.front().is_some_and(|&(row, _)| row == self.row);
        let bad_time = has_bad_time.then(|| self.bad_times.pop_front()).flatten();
        let (read, time) =
            (bad_time.map_or_else(|| self.decode(row), |(_, fault)| Err(fault)), self.times[self.row]);
        self.row += 1;
        self.has_passed_bad_row = matches!(read, Err(Fault::Row(_)));
        read.map_err(|fault| format!("line {}: {}", self.line(), fault.message()))?;
        Ok(Next::Row(Some(time).filter(|&time| time != Time::MIN)))
    }

    #[inline]
    fn batch<T: Decode>(&mut self, slots: &mut [Tuple<T>], mut limits: TimeLimits) -> usize {
        let (first, end) = (self.row, self.bad_times.front().map_or(self.chunk.rows, |&(row, _)| row));
        for slot in slots.iter_mut().take(end - first) {
            let time = self.times[self.row];
            *slot = Tuple::new(time, T::NULL);
            if time != Time::MIN && !limits.admits(time) || self.decode(&mut slot.row).is_err() {
                break;
            }
            self.row += 1;
        }
        self.row - first
    }

    fn line(&self) -> u64 {
        self.earlier + self.row as u64
    }

    fn has_passed_bad_row(&self) -> bool {
        self.has_passed_bad_row
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use qsc_core::Row;

    use super::*;
    use crate::Dialect;
    use crate::testing::{Mixed, seeds};
    use crate::tests::plan;

    #[test]
    fn a_time_is_that_of_its_shortest_decimal() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in seeds(50_000) {
            let unit =
                rng.choice([TimeUnit::Seconds, TimeUnit::Millis, TimeUnit::Nanos, TimeUnit::Days]).unwrap();
            let divisor = rng.choice([1.0, 10.0, 44_100.0, 1e9, 2e9, -2e9, 2e3]).unwrap();
            let value = (rng.u64(..) >> rng.u32(..64)) as f64 / divisor;
            assert_eq!(nanos(unit, value), number_as_time(unit, &value.to_string()), "{value} {unit:?}");
        }
    }

    fn rows(bytes: Vec<u8>) -> Result<usize, String> {
        let request = plan(Timing::Optional, 4, Dialect::DETECTED).clone();
        let (mut file, mut count) = (TableFile::new(request, Input::new(Cursor::new(bytes))), 0);
        let mut slots = [Tuple::new(Time::MIN, Mixed::NULL); 2];
        while file.next(&mut slots[0].row, Span::ZERO)? != Next::End {
            count += 1 + file.batch(&mut slots, TimeLimits::ANY);
        }
        Ok(count)
    }

    #[test]
    fn a_damaged_table_is_refused_without_a_panic() {
        let words = |words: [u64; 2]| words.map(u64::to_le_bytes).concat();
        let floats = [&b"f"[..], &words([0.0, 1.0].map(f64::to_bits))].concat();
        let integers = [&b"i"[..], &words([1, 7]), &[1, 0]].concat();
        let body =
            [&floats[..], &floats, &integers, &integers, b"t", &words([2, 3]), "éa".as_bytes()].concat();
        let sound = [words([body.len() as u64, 2]), body].concat().repeat(2);
        assert_eq!(rows(sound.clone()), Ok(4));
        assert!((1..sound.len() / 2).all(|cut| rows(sound[..sound.len() - cut].to_vec()).is_err()));
        for mut rng in seeds(3000).map(fastrand::Rng::with_seed) {
            let mut bytes = sound.clone();
            (0..rng.usize(1..4)).for_each(|_| bytes[rng.usize(..sound.len())] = rng.u8(..));
            assert!(rows(bytes).unwrap_or(4) == 4);
        }
    }
}
