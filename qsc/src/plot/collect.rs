//! Takes the rows of one table, in any number and order, and keeps what a picture needs of them.

use qsc_core::Zone;
use qsc_formats::Datum;

use super::bins::BinRows;
use super::guess::{self, Preview};
use super::signals::Signals;
use super::spectra::Spectra;
use super::trace::{Spacing, Trace};
use super::view::{self, Transformed, View};
use super::words::Words;
use super::{Clock, Column, Kind, Table};
use crate::diagnostic::{counted, list};
use crate::plan::Class;

/// In place of a value that a row says nothing about, as a CAN frame of another page does. Any other NaN is NULL.
pub const ABSENT: f64 = f64::from_bits(f64::NAN.to_bits() | 1);
/// Of one table.
pub(super) const MOST_TRACES: usize = 512;
/// About so many points are kept of all tables of a figure.
const POINTS: usize = 1 << 20;
const PREVIEWED_ROWS: usize = 1 << 16;
/// The Unix times from 2000 to 2039, in nanoseconds.
const UNIX_TIMES: std::ops::Range<i64> = 940_000_000_000_000_000..2_200_000_000_000_000_000;

#[derive(Clone)]
pub enum Content {
    /// A trace for each key.
    Signal(Vec<Trace>),
    /// The same, with the words that the values count. Flags have none.
    Lanes(Vec<Trace>, Vec<String>),
    Spectra(Spectra),
}

pub struct Series {
    pub column: Column,
    pub content: Content,
}

pub struct Collected {
    pub table: Table,
    /// Those within the view.
    pub rows: u64,
    /// The times of the first and the last of all rows.
    pub span: Option<[i64; 2]>,
    /// The ends that the view asks for.
    pub bounds: [Option<i64>; 2],
    pub series: Vec<Series>,
    /// The names of the columns that tell their traces apart.
    pub keys: Vec<String>,
    /// What is left out.
    pub notes: Vec<String>,
}

enum State<'a> {
    Preview(Preview),
    Signals(Signals<'a>),
    Bins(BinRows),
    Failed(String),
}

pub struct Collector<'a> {
    view: &'a View,
    /// The points that it may keep.
    budget: usize,
    words: Vec<Words>,
    state: State<'a>,
    collected: Collected,
    values: Vec<f64>,
}

impl<'a> Collector<'a> {
    /// It is one of so many `tables`.
    pub fn new(mut table: Table, view: &'a View, tables: usize) -> Self {
        for column in &mut table.columns {
            column.is_alarm = guess::is_alarm(column);
            if view.steps.iter().any(|pattern| view::names(pattern, &table.name, column)) {
                column.class = Some(Class::Step);
            }
        }
        let words = table.columns.iter().map(|_| Words::default()).collect();
        let (rows, span, bounds, series, keys, notes, values) = Default::default();
        let (collected, budget) =
            (Collected { table, rows, span, bounds, series, keys, notes }, POINTS / tables.max(1));
        Self { view, budget, words, state: State::Preview(Preview::default()), collected, values }
    }

    /// What stands for a value of `column` in a row.
    pub fn value(&mut self, column: usize, datum: Datum) -> f64 {
        let number = match datum {
            Datum::Null | Datum::Text("") => return f64::NAN,
            // An older run of a store may have had text under the name of a number.
            Datum::Text(_) if self.collected.table.columns[column].kind != Kind::Text => return f64::NAN,
            Datum::Text(word) => return self.words[column].number(word),
            Datum::Float(value) => value,
            Datum::Integer(value) => value as f64,
            Datum::Bool(value) => value.into(),
        };
        match self.collected.table.columns[column].kind {
            _ if number.is_nan() => f64::NAN,
            Kind::Text => self.words[column].number(&number.to_string()),
            Kind::Flag => (number != 0.0).into(),
            Kind::Float | Kind::Integer => number,
        }
    }

    /// Takes a row whose columns `datum` gives.
    pub fn data<'d>(&mut self, time: i64, datum: &dyn Fn(usize) -> Datum<'d>) {
        let mut values = std::mem::take(&mut self.values);
        values.clear();
        values.extend((0..self.words.len()).map(|column| self.value(column, datum(column))));
        self.row(time, &values);
        self.values = values;
    }

    /// Nothing is known from `time` until the next row.
    pub fn gap(&mut self, time: i64) {
        self.data(time, &|_| Datum::Null);
    }

    /// Takes a `value` of each column.
    pub fn row(&mut self, time: i64, row: &[f64]) {
        let State::Preview(preview) = &mut self.state else { return self.add(time, row) };
        if preview.times.is_empty()
            && (matches!(self.collected.table.clock, Clock::Dates(_)) || UNIX_TIMES.contains(&time))
        {
            self.view.first_date.get_or_init(|| time);
        }
        preview.times.push(time);
        preview.cells.extend_from_slice(row);
        if preview.cells.len() >= self.budget / 4 || preview.times.len() >= PREVIEWED_ROWS {
            self.end_preview(false);
        }
    }

    fn add(&mut self, time: i64, row: &[f64]) {
        let Collected { table, span, bounds: [from, to], rows, .. } = &mut self.collected;
        *span = Some(span.map_or([time; 2], |[first, last]| [first.min(time), last.max(time)]));
        if to.is_some_and(|to| time >= to) {
            return;
        }
        let is_early = from.is_some_and(|from| time < from);
        *rows += u64::from(!is_early);
        match &mut self.state {
            State::Signals(signals) => signals.add(table, &self.words, (time, is_early), row),
            State::Bins(bins) if !is_early => {
                bins.add(if table.clock == Clock::Rows { 0 } else { time }, row)
            }
            _ => {}
        }
    }

    /// The samples of a transform and their period, if one is asked for.
    fn segment(&self, preview: &Preview, is_whole: bool) -> Result<Option<(usize, f64)>, String> {
        let Some((transformed, &first)) = self.view.transformed.zip(preview.times.first()) else {
            return Ok(None);
        };
        let Collected { table, bounds: [from, to], .. } = &self.collected;
        if table.clock == Clock::Rows {
            return Err(
                "a spectrum needs the rate of the rows; give --rate, or name the time with --time".into()
            );
        }
        let period = Spacing::of(preview.times.iter().copied()).period.ok_or(
            "a spectrum needs samples that come evenly, and these do not; `resample` them in a plan, or choose \
             other --columns",
        )?;
        let last = preview.times.last().copied().filter(|_| is_whole);
        let end = to.iter().chain(&last).min().map_or(f64::INFINITY, |&end| end as f64);
        let samples = ((end - from.unwrap_or(first).max(first) as f64) / period + 1.5).clamp(16.0, 1e9);
        let size = match transformed {
            Transformed::Spectrum => samples.min(8192.0),
            Transformed::Spectrogram => (3.0 * samples.sqrt()).min(1024.0),
        };
        Ok(Some((self.view.segment.unwrap_or(1 << (size as usize).ilog2()), period)))
    }

    fn decide(&mut self, preview: &Preview, is_whole: bool) -> Result<State<'a>, String> {
        let (view, first) = (self.view, preview.times.iter().copied().min());
        let Collected { table, bounds, notes, .. } = &mut self.collected;
        let is_unix = table.clock == Clock::Seconds && first.is_some_and(|first| UNIX_TIMES.contains(&first));
        table.clock = view.clock(if is_unix { Clock::Dates(Zone::UTC) } else { table.clock });
        // All tables count from one row. In the table that has it, an earlier one may follow.
        let first =
            view.first_date.get().filter(|&date| preview.times.first() != Some(date)).copied().or(first);
        for (bound, asked) in bounds.iter_mut().zip([view.from, view.to]) {
            *bound = asked.zip(first).map(|(asked, first)| asked.on(table.clock, first)).transpose()?;
        }
        let (all, columns) = (0..table.columns.len(), &table.columns);
        let spectrum = guess::frequency(table, preview).filter(|_| view.by.is_empty());
        let is_named =
            |&key: &usize| view.by.iter().any(|pattern| view::names(pattern, &table.name, &columns[key]));
        let keys = match spectrum {
            Some((frequency, _)) => vec![frequency],
            None if view.by.is_empty() => guess::keys(table, preview),
            None => all.clone().filter(is_named).collect(),
        };
        let fits = |column: &Column| {
            (spectrum.is_none() || column.kind != Kind::Text) && view.wants(&table.name, column)
        };
        let mut drawn =
            Vec::from_iter(all.filter(|column| !keys.contains(column) && fits(&columns[*column])));
        if drawn.len() > MOST_TRACES {
            let rest = counted(drawn.split_off(MOST_TRACES).len(), "further column");
            notes.push(format!("{rest} not drawn, which --columns can choose"));
        }
        if let Some(spectrum) = spectrum {
            return Ok(State::Bins(BinRows::new(spectrum, &drawn, view)));
        }
        let has_numbers = drawn.iter().any(|&column| columns[column].kind.is_number());
        if has_numbers && !keys.is_empty() && view.transformed.is_some() {
            return Err(format!(
                "a spectrum is of one signal, and its rows have the key `{}`",
                columns[keys[0]].label
            ));
        }
        let segment = if has_numbers { self.segment(preview, is_whole)? } else { None };
        Ok(State::Signals(Signals::new(&self.collected.table, view, [keys, drawn], segment, self.budget)))
    }

    /// `is_whole` says that no row follows.
    #[cold]
    fn end_preview(&mut self, is_whole: bool) {
        let State::Preview(preview) = &mut self.state else { return };
        let preview = std::mem::take(preview);
        self.state = self.decide(&preview, is_whole).unwrap_or_else(State::Failed);
        for (&time, row) in preview.times.iter().zip(preview.cells.chunks(self.words.len().max(1))) {
            self.add(time, row);
        }
    }

    /// An error completes "PATH: ".
    pub fn finish(mut self) -> Result<Collected, String> {
        self.end_preview(true);
        let Self { state, mut collected, mut words, .. } = self;
        match state {
            State::Failed(why) => return Err(why),
            State::Signals(signals) => signals.finish(&mut collected, &mut words)?,
            State::Bins(bins) => bins.finish(&mut collected),
            State::Preview(_) => {}
        }
        let Collected { table, series, notes, rows, .. } = &mut collected;
        let is_empty = |series: &mut Series| match &series.content {
            Content::Signal(traces) | Content::Lanes(traces, _) => traces.is_empty() && !table.has_violations,
            Content::Spectra(_) => false,
        };
        let empty = Vec::from_iter(series.extract_if(.., is_empty).map(|series| series.column.label));
        if !empty.is_empty() {
            let names = list(&Vec::from_iter(empty.iter().map(String::as_str)));
            notes.push(if *rows == 0 { "No rows".into() } else { format!("No values in {names}") });
        }
        Ok(collected)
    }
}
