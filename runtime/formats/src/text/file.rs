//! A text file as the rows of a source: CSV in any dialect, or JSON Lines.

use qsc_core::dsp::Simd;
use qsc_core::{Span, State, Tape, Time, Tuple, pass};

use super::reader::Reader;
use crate::cell::parser::Conventions;
use crate::csv::fast::FastPath;
use crate::csv::labview::Part;
use crate::csv::table::Table;
use crate::read::duration;
use crate::time::local::{HourState, RowOrder};
use crate::time::seconds;
use crate::{DateOrder, Decode, Fault, Format, Input, Next, Put, Request, RowReader, TimeLimits, TimeUnit};

pub struct TextFile {
    reader: Reader,
    fast_path: Option<FastPath>,
    /// Whether to try that. The general reader always has a look at the first row.
    may_be_fast: bool,
    /// The file's, for remarks.
    name: String,
    has_passed_bad_row: bool,
}

impl TextFile {
    fn new(reader: Reader, name: &str) -> Self {
        let fast_path = FastPath::of(&reader, Simd::chosen());
        Self { fast_path, reader, may_be_fast: false, name: name.into(), has_passed_bad_row: false }
    }

    fn log_notes(&mut self) {
        for note in self.reader.records.notes.new.drain(..) {
            self.reader.request.log.note(&self.name, &note);
        }
    }

    #[inline(never)]
    fn any_row(&mut self, put: Put, timeout: Span) -> Result<Next, String> {
        let item = self.reader.next(put, duration(timeout));
        self.may_be_fast = self.fast_path.as_mut().is_some_and(|fast_path| fast_path.follow(&self.reader));
        self.log_notes();
        self.reader.request.log.count_unreadable(std::mem::take(&mut self.reader.parser.unreadable));
        self.has_passed_bad_row = matches!(item, Err(Fault::Row(_)));
        item.map_err(Fault::message)
    }
}

impl State for Table {
    fn pass(&mut self, tape: &mut Tape) {
        use TimeUnit::*;
        let (mut index, mut unit) = (self.time.map(|time| time.0), self.time.map_or(Seconds, |time| time.1));
        tape.choice(&mut unit, &[Seconds, Millis, Micros, Nanos, DateTime, Minutes, Hours, Days]);
        pass!(tape, self.delimiter, index, self.columns, self.marks);
        let mut first_part = self.time_parts.first().copied();
        pass!(tape, self.width, self.headings, first_part, self.begins_with_value);
        self.time_parts.splice(..self.time_parts.len().min(1), first_part);
        self.time = index.map(|index| (index, unit));
    }
}

impl State for Conventions {
    fn pass(&mut self, tape: &mut Tape) {
        use DateOrder::*;
        // The mark, and whether the cells only suggest a point, or a comma where there is none.
        let is_suggested = self.is_point_assumed || self.has_seen_comma && self.decimal.is_none();
        let (point, comma, mut mark) = (Some(b'.'), Some(b','), (self.decimal, is_suggested));
        tape.choice(&mut mark, &[(None, false), (point, false), (comma, false), (None, true), (point, true)]);
        self.decimal = mark.0;
        (self.has_seen_comma, self.is_point_assumed) = (mark == (None, true), mark == (point, true));
        tape.choice(&mut self.order, &[None, Some(DayFirst), Some(MonthFirst), Some(YearFirst)]);
        pass!(tape, self.groups, self.is_order_assumed, self.latest, self.wraps);
    }
}

impl State for RowOrder {
    fn pass(&mut self, tape: &mut Tape) {
        use HourState::*;
        tape.choice(&mut self.progress, &[Outside, Assumed, Continued, Doubled, Settled]);
        pass!(tape, self.front, self.step, self.rows, self.is_falling);
    }
}

impl State for TextFile {
    fn pass(&mut self, tape: &mut Tape) {
        let Reader { records, table, objects, .. } = &mut self.reader;
        records.next_line -= u64::from(records.input.take_back_line_feed());
        pass!(tape, self.name, records.input, records.line, records.next_line, records.notes.made, *table);
        tape.choice(&mut records.labview, &[None, Some(Part::Rows), Some(Part::Header), Some(Part::Special)]);
        objects.seen.as_mut_slice().pass(tape);
        if tape.is_loading() {
            self.reader.settle();
            self.fast_path = FastPath::of(&self.reader, Simd::chosen());
        }
        self.reader.parser.conventions.pass(tape);
        let dialect = &self.reader.request.dialect;
        if let Some(table) = self.reader.table.as_mut().filter(|_| dialect.time_parts.len() > 1) {
            table.time_parts.pass(tape);
        }
        if dialect.zone.is_some_and(|zone| !zone.is_fixed()) {
            self.reader.parser.conventions.local.pass(tape);
        }
    }
}

impl Format for TextFile {
    fn resume(request: Request, input: Input, tape: &mut Tape) -> Self {
        let mut file = Self::new(Reader::new(request, input), "");
        file.pass(tape);
        let fits = |table: &Table| table.columns.len() == file.reader.request.columns.len();
        tape.require(file.reader.table.as_ref().is_none_or(fits), "its file has other columns");
        file
    }

    fn open(request: Request, input: Input, name: &str) -> Result<Self, String> {
        let mut file = Self::new(Reader::open(request, input)?, name);
        let is_counted = file.reader.table.as_ref().is_some_and(|table| table.time.is_none());
        // LabVIEW rounds its period to six decimals.
        if let Some(period) = file.reader.period.filter(|_| is_counted)
            && (period - file.reader.request.grid.period().seconds()).abs() > 0.001 * period + 5e-7
        {
            let period = seconds(Span((period * 1e9).round() as i64));
            return Err(file.reader.request.other_rate(&format!("1 per {period} s")));
        }
        file.log_notes();
        Ok(file)
    }

    #[inline]
    fn follow(&mut self, before: &Self) {
        self.reader.follow(&before.reader);
    }

    #[inline]
    fn set_continued(&mut self, is_continued: bool) {
        self.reader.is_continued = is_continued;
    }
}

impl RowReader for TextFile {
    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String> {
        let mut slot = [Tuple::new(Time::MIN, *row)];
        if self.batch(&mut slot, TimeLimits::ANY) > 0 {
            *row = slot[0].row;
            return Ok(Next::Row(Some(slot[0].time).filter(|&time| time != Time::MIN)));
        }
        self.any_row(&mut |column, mut datum| row.decode(column, &mut datum), timeout)
    }

    #[inline]
    fn batch<T: Decode>(&mut self, slots: &mut [Tuple<T>], times: TimeLimits) -> usize {
        let fast_path = self.fast_path.as_mut().filter(|_| self.may_be_fast);
        fast_path.map_or(0, |fast_path| fast_path.rows(&mut self.reader, slots, times))
    }

    fn line(&self) -> u64 {
        self.reader.records.line
    }

    fn is_recording(&self) -> bool {
        self.reader.table.as_ref().is_some_and(|table| table.marks.is_some())
    }

    fn has_passed_bad_row(&self) -> bool {
        self.has_passed_bad_row
    }
}
