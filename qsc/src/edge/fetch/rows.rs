//! Writes rows as a `csv` or a `jsonl` sink does, or passes their values on.

use std::io::Write;

use qsc_formats::archive::{Column, EARLIEST, Entry, Head};
use qsc_formats::csv::push_cell;
use qsc_formats::json::push_string;
use qsc_formats::{Datum, Epoch, Field, FieldType};

use super::Failure;

pub enum Output<'a> {
    /// With whether it is JSON Lines.
    Text(&'a mut dyn Write, bool),
    /// Takes the time of each row, and a value for each of the [`columns`]. Where rows are missing, it gets a gap marker.
    Values(&'a mut dyn FnMut(i64, &[Datum])),
}

pub struct Rows<'a> {
    output: Output<'a>,
    columns: Vec<String>,
    text: Vec<u8>,
}

/// Those of the newest segment, and then those that only older ones have.
pub fn columns(entries: &[Entry]) -> Vec<&Column> {
    let mut seen = std::collections::HashSet::new();
    let newest_first = entries.iter().rev().flat_map(|entry| &entry.head.columns);
    newest_first.filter(|column| seen.insert(&column.name)).collect()
}

impl<'a> Rows<'a> {
    pub fn new(output: Output<'a>, entries: &[Entry]) -> Self {
        let (columns, mut text) =
            (Vec::from_iter(columns(entries).iter().map(|it| it.name.clone())), b"time".to_vec());
        for column in &columns {
            text.push(b',');
            push_cell(&mut text, column.as_bytes());
        }
        text.push(b'\n');
        Self {
            text: if matches!(output, Output::Text(_, false)) { text } else { Vec::new() },
            output,
            columns,
        }
    }

    /// Rows are missing from `time` on.
    pub fn hole(&mut self, time: i64) {
        if let (Output::Values(take), true) = (&mut self.output, time != EARLIEST) {
            take(time, &vec![Datum::Null; self.columns.len()]);
        }
    }

    /// For each of its columns, that of `head`.
    pub fn places(&self, head: &Head) -> Vec<Option<usize>> {
        let place = |(index, name): (usize, &String)| {
            let mut places = [index].into_iter().chain(0..head.columns.len());
            places.find(|&place| head.columns.get(place).is_some_and(|column| column.name == *name))
        };
        self.columns.iter().enumerate().map(place).collect()
    }

    fn value(text: &mut Vec<u8>, value: Datum, kind: FieldType, is_json: bool) {
        match value {
            Datum::Null => text.extend(b"null".iter().filter(|_| is_json)),
            Datum::Float(f64::INFINITY) if is_json => text.extend(b"1e999"),
            Datum::Float(f64::NEG_INFINITY) if is_json => text.extend(b"-1e999"),
            Datum::Float(value) if kind == FieldType::F32 => (value as f32).spell(text),
            Datum::Float(value) => value.spell(text),
            Datum::Bool(value) => Some(value).spell(text),
            Datum::Integer(value) => Some(value).spell(text),
            Datum::Text(value) if is_json => push_string(text, value.as_bytes()),
            Datum::Text(value) => push_cell(text, value.as_bytes()),
        }
    }

    pub fn write(
        &mut self,
        head: &Head,
        places: &[Option<usize>],
        time: i64,
        values: &[Datum],
    ) -> Result<(), Failure> {
        let (text, is_json) = match &mut self.output {
            Output::Text(_, is_json) => (&mut self.text, *is_json),
            Output::Values(take) => {
                take(
                    time,
                    &Vec::from_iter(places.iter().map(|place| place.map_or(Datum::Null, |it| values[it]))),
                );
                return Ok(());
            }
        };
        let quote: &[u8] = if is_json && head.epoch == Epoch::Calendar { b"\"" } else { b"" };
        text.extend(b"{\"time\":".iter().filter(|_| is_json).chain(quote));
        head.epoch.push(text, time);
        text.extend_from_slice(quote);
        for (name, place) in self.columns.iter().zip(places) {
            text.push(b',');
            if is_json {
                push_string(text, name.as_bytes());
                text.push(b':');
            }
            let (value, kind) = place
                .map_or((Datum::Null, FieldType::F64), |place| (values[place], head.columns[place].kind));
            Self::value(text, value, kind, is_json);
        }
        text.extend_from_slice(if is_json { b"}\n" } else { b"\n" });
        if text.len() < 64 << 10 { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let Output::Text(output, _) = &mut self.output else { return Ok(()) };
        let written = output.write_all(&self.text).and_then(|()| output.flush());
        self.text.clear();
        written.map_err(|error| format!("cannot write the rows: {error}"))
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        self.flush()
    }
}
