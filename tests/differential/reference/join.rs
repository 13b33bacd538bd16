//! The sync-join, with `align` as `hold` or `linear`.

use std::collections::VecDeque;

use super::{Table, clock, extend, on_line};
use crate::plan::{Join, Stream};
use crate::table::{Class, Nanos, Row, Value};

struct Input<'a> {
    stream: &'a Stream,
    table: &'a Table,
    linear: bool,
    /// The longest time between two tuples of a signal without a gap.
    longest_step: Nanos,
}

/// Each input's events that have no row yet.
type Waiting<'a> = Vec<VecDeque<&'a Row>>;

pub fn evaluate(join: &Join, plan: &[Stream], tables: &[Table]) -> Table {
    let input = |&index: &usize| {
        let stream = &plan[index];
        let longest_step = if clock(stream, plan).is_some() { stream.period } else { stream.period * 3 / 2 };
        Input { stream, table: &tables[index], linear: join.align == "linear", longest_step }
    };
    let inputs: Vec<_> = join.inputs.iter().map(input).collect();
    let (rows, callers): (_, Vec<_>) = match join.lead(plan) {
        lead if join.outer => (outer(&inputs, lead), inputs.iter().collect()),
        _ if inputs.iter().any(Input::has_events) => {
            (at_events(&inputs), inputs.iter().filter(|input| input.has_events()).collect())
        }
        Some(lead) => return at_lead(&inputs, lead),
        None => (at_steps(&inputs), inputs.iter().collect()),
    };
    let extents = callers.iter().filter_map(|input| input.table.extent);
    let until = callers
        .iter()
        .map(|input| input.table.until)
        .chain(rows.last().map(|row| row.time + 1))
        .max()
        .unwrap();
    let cut = callers.iter().find_map(|input| input.table.cut);
    Table { rows, until, cut, extent: extents.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))) }
}

impl Input<'_> {
    fn has_events(&self) -> bool {
        self.stream.has(Class::Event)
    }

    /// The tuple that is valid at `time`.
    fn valid(&self, time: Nanos) -> Option<&Row> {
        match self.stream.has(Class::Continuous) {
            true => self.table.defined(time),
            false => self.table.held(time).filter(|_| self.stream.marks_gaps()),
        }
    }

    /// Its steps and signals at `time`, with NULL for its events.
    fn read(&self, time: Nanos) -> Option<Vec<Value>> {
        let before = self.valid(time)?;
        let after = match self.linear && self.stream.has(Class::Continuous) && before.time < time {
            true => Some(
                self.table
                    .rows
                    .iter()
                    .find(|row| row.time > time)
                    .filter(|row| row.is_tuple() && row.time - before.time <= self.longest_step)?,
            ),
            false => None,
        };
        let cells =
            self.stream.columns.iter().enumerate().map(|(index, column)| match (column.class, after) {
                (Class::Event, _) => Value::Null,
                (Class::Continuous, Some(after)) => on_line(before, after, index, column.kind, time),
                _ => before.cell(index).clone(),
            });
        Some(cells.collect())
    }

    /// The cells of `row` in columns of `class`, and `rest` elsewhere.
    fn overlay(&self, row: Option<&Row>, class: Class, rest: Option<Vec<Value>>) -> Vec<Value> {
        let cells = self.stream.columns.iter().enumerate().map(|(index, column)| match (row, &rest) {
            (Some(row), _) if column.class == class => row.cell(index).clone(),
            (_, Some(rest)) => rest[index].clone(),
            _ => Value::Null,
        });
        cells.collect()
    }
}

fn all(parts: impl Iterator<Item = Option<Vec<Value>>>) -> Option<Vec<Value>> {
    parts.collect::<Option<Vec<_>>>().map(|parts| parts.concat())
}

fn instants(inputs: &[Input]) -> Vec<Nanos> {
    let mut times: Vec<_> = inputs.iter().flat_map(|input| &input.table.rows).map(|row| row.time).collect();
    times.sort_unstable();
    times.dedup();
    times
}

fn earliest(waiting: &Waiting) -> Option<Nanos> {
    waiting.iter().filter_map(|events| events.front()).map(|event| event.time).min()
}

fn at_steps(inputs: &[Input]) -> Vec<Row> {
    let mut rows = Vec::new();
    for time in instants(inputs) {
        extend(&mut rows, time, all(inputs.iter().map(|input| input.read(time))));
    }
    rows
}

fn at_lead(inputs: &[Input], lead: usize) -> Table {
    let mut rows = Vec::new();
    for row in &inputs[lead].table.rows {
        let has_ended = |input: &Input| {
            let is_past_last = input.table.rows.last().is_none_or(|last| last.time < row.time);
            let expired = row.time >= input.table.until
                || input.valid(row.time).is_some() && input.read(row.time).is_none();
            input.stream.has(Class::Continuous) && is_past_last && expired
        };
        if inputs.iter().any(has_ended) {
            let extent = inputs[lead].table.extent.map(|(first, _)| (first, row.time - 1));
            return Table { rows, extent, until: row.time, cut: None };
        }
        let part =
            |place: usize| if place == lead { row.cells.clone() } else { inputs[place].read(row.time) };
        extend(&mut rows, row.time, all((0..inputs.len()).map(part)));
    }
    Table { rows, ..*inputs[lead].table }
}

fn at_events(inputs: &[Input]) -> Vec<Row> {
    let reach =
        inputs.iter().filter(|input| input.has_events()).map(|input| input.stream.period).min().unwrap();
    let mut waiting: Waiting = inputs
        .iter()
        .map(|input| input.table.rows.iter().filter(|row| row.is_tuple() && input.has_events()).collect())
        .collect();
    let mut rows = Vec::new();
    while let Some(time) = earliest(&waiting) {
        let is_near = |events: &VecDeque<&Row>| events.front().is_some_and(|event| event.time < time + reach);
        if inputs.iter().zip(&waiting).all(|(input, events)| !input.has_events() || is_near(events)) {
            let parts: Vec<_> = inputs
                .iter()
                .zip(&mut waiting)
                .map(|(input, events)| {
                    events.pop_front().map_or_else(|| input.read(time), |it| it.cells.clone())
                })
                .collect();
            rows.extend(all(parts.into_iter()).map(|cells| Row::tuple(time, cells)));
        } else {
            waiting.iter_mut().find_map(|events| take_before(events, time + 1));
        }
    }
    rows
}

fn outer(inputs: &[Input], lead: Option<usize>) -> Vec<Row> {
    let brings_events = |place: usize| inputs[place].has_events() && lead != Some(place);
    let events = |place: usize| {
        let Input { stream, table, .. } = inputs[place];
        let has_event = |row: &Row| {
            (0..stream.columns.len())
                .any(|at| stream.columns[at].class == Class::Event && !row.cell(at).is_null())
        };
        let counts = |row: &&Row| row.is_tuple() && (!stream.has(Class::Continuous) || has_event(row));
        table.rows.iter().filter(|_| brings_events(place)).filter(counts).collect()
    };
    let places = || 0..inputs.len();
    let mut waiting: Waiting = places().map(events).collect();
    let reach = places().filter(|&place| brings_events(place)).map(|place| inputs[place].stream.period).min();
    // A row at `time`, with the lead's tuple or marker if it has one, and the next events that come before `limit`.
    let row = |waiting: &mut Waiting, time, leading: Option<&Row>, limit| {
        let part = |place: usize| {
            let (input, event) = (&inputs[place], take_before(&mut waiting[place], limit));
            match (leading, event) {
                (Some(leading), _) if lead == Some(place) => {
                    (0..input.stream.columns.len()).map(|at| leading.cell(at).clone()).collect()
                }
                _ if lead == Some(place) => input.overlay(input.valid(time), Class::Step, None),
                (_, Some(event)) if !input.stream.has(Class::Continuous) => event.cells.clone().unwrap(),
                _ => {
                    let steps = input.overlay(input.valid(time), Class::Step, None);
                    input.overlay(event, Class::Event, input.read(time).or(Some(steps)))
                }
            }
        };
        Row::tuple(time, places().flat_map(part).collect())
    };
    let has_anything = |time| places().any(|place| lead != Some(place) && inputs[place].read(time).is_some());
    let mut rows = Vec::new();
    for time in instants(inputs) {
        let mut is_settled = false;
        if let Some(Input { table, longest_step, .. }) = lead.map(|lead| &inputs[lead]) {
            for (index, leading) in table.rows.iter().enumerate().filter(|(_, row)| row.time == time) {
                let next = table.rows.get(index + 1).map(|next| next.time);
                let has_event = earliest(&waiting) == Some(time);
                let limit = match leading.is_tuple() {
                    true => next.unwrap_or(table.until).min(time + longest_step),
                    false => next.unwrap_or(Nanos::MAX).min(time + reach.filter(|_| has_event).unwrap_or(0)),
                };
                let cells = row(&mut waiting, time, Some(leading), limit.max(time + 1)).cells;
                extend(
                    &mut rows,
                    time,
                    cells.filter(|_| leading.is_tuple() || has_event || has_anything(time)),
                );
                is_settled = true;
            }
        }
        while earliest(&waiting) == Some(time) {
            let next_lead = lead.and_then(|lead| inputs[lead].table.rows.iter().find(|row| row.time > time));
            let limit = next_lead.map_or(Nanos::MAX, |row| row.time).min(time + reach.unwrap());
            rows.push(row(&mut waiting, time, None, limit));
            is_settled = true;
        }
        if is_settled || lead.is_some_and(|lead| inputs[lead].valid(time).is_some()) {
            continue;
        }
        // An event that has joined an earlier row calls for none of its own.
        let calls = |place: usize| {
            let Input { stream, table, .. } = inputs[place];
            let is_signal = !brings_events(place) || stream.has(Class::Continuous);
            table.rows.iter().any(|row| row.time == time && (is_signal || !row.is_tuple()))
        };
        if places().any(calls) {
            extend(&mut rows, time, row(&mut waiting, time, None, time).cells.filter(|_| has_anything(time)));
        }
    }
    rows
}

fn take_before<'a>(events: &mut VecDeque<&'a Row>, limit: Nanos) -> Option<&'a Row> {
    if events.front()?.time < limit { events.pop_front() } else { None }
}
