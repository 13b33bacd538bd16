//! A trace for each column and key of a table.

use std::collections::HashMap;

use super::collect::{ABSENT, Collected, Content, MOST_TRACES, Series};
use super::spectra::MOST_SPECTROGRAMS;
use super::trace::{Holes, Point, Style, Thinner, Trace, Values};
use super::transform::Transform;
use super::words::Words;
use super::{Column, Kind, Table, Transformed, View};
use crate::plan::Class;
use crate::sort::Sort;

/// What a trace may keep, however many there are.
const LEAST_POINTS: usize = 1 << 13;
const MOST_KEYS: usize = 24;
/// The label of all further ones.
pub const OTHER_KEYS: &str = "other keys";
/// So many keys are remembered. Any other is spelled anew for each row.
const KNOWN_KEYS: usize = 1 << 16;
/// More events are joined by a line, since their dots would be a smear.
const MOST_DOTS: u64 = 2000;

/// One column of one key.
struct Line {
    thinner: Thinner,
    /// The last point before the view.
    before: Option<Point>,
    transform: Option<Transform>,
}

/// The rows of one key.
struct Group {
    label: String,
    /// It stands for all keys beyond the most.
    is_rest: bool,
    lines: Vec<Line>,
}

pub struct Signals<'a> {
    view: &'a View,
    keys: Vec<usize>,
    drawn: Vec<usize>,
    /// The group of each key, if it is wanted.
    places: HashMap<Vec<u64>, Option<usize>>,
    key: Vec<u64>,
    groups: Vec<Group>,
    most_groups: usize,
    /// The points of a trace.
    capacity: usize,
    /// The samples of a transform, and their period.
    segment: Option<(usize, f64)>,
}

/// Whether its values are states that hold.
fn has_states(column: &Column) -> bool {
    !column.kind.is_number() && column.class != Some(Class::Event)
}

impl Line {
    fn style(&self, column: &Column, is_keyed: bool) -> (Style, Holes) {
        let Thinner { samples, repeats, .. } = self.thinner;
        match (column.class, column.kind) {
            _ if has_states(column) => (Style::Steps, Holes::Never),
            (_, Kind::Flag | Kind::Text) => (Style::Dots, Holes::Never),
            (Some(Class::Step), _) => (Style::Steps, Holes::Never),
            (Some(Class::Event), _) if !is_keyed && samples <= MOST_DOTS => (Style::Dots, Holes::Never),
            (None, kind) if samples > 1 && (kind == Kind::Integer || 2 * repeats >= samples) => {
                (Style::Steps, Holes::IfEven)
            }
            _ => (Style::Line, Holes::Always),
        }
    }

    /// A step lasts from the start of the view to the end of its table.
    fn finish(self, label: String, (style, holes): (Style, Holes), collected: &Collected) -> Trace {
        let (mut trace, [from, to]) = (self.thinner.finish(label, style, holes), collected.bounds);
        let start = from.filter(|&from| trace.points.first().is_none_or(|first| first.x > from));
        if let Some((before, x)) = self.before.zip(start).filter(|_| trace.holds) {
            trace.points.insert(0, Point { x, ..before });
        }
        if let (true, Some([_, last])) = (trace.holds, collected.span) {
            trace.hold_until(last.min(to.unwrap_or(last)));
        }
        trace
    }
}

impl<'a> Signals<'a> {
    /// It keeps about `budget` points.
    pub fn new(
        table: &Table,
        view: &'a View,
        [keys, drawn]: [Vec<usize>; 2],
        segment: Option<(usize, f64)>,
        budget: usize,
    ) -> Self {
        let (width, most_keys) = (drawn.len().max(1), MOST_KEYS.max(view.keys.len()));
        let most_groups = if keys.is_empty() { 1 } else { (MOST_TRACES / width).min(most_keys) };
        let (capacity, (places, key, groups)) =
            ((budget / width / most_groups).max(LEAST_POINTS), Default::default());
        let mut signals = Self { view, keys, drawn, places, key, groups, most_groups, capacity, segment };
        if signals.keys.is_empty() {
            signals.add_group(table, String::new());
        }
        signals
    }

    fn add_group(&mut self, table: &Table, label: String) {
        let line = |(index, &column): (usize, &usize)| {
            let (column, View { transformed, up_to, .. }) = (&table.columns[column], self.view);
            let has_spectrogram = *transformed == Some(Transformed::Spectrogram) && index < MOST_SPECTROGRAMS;
            let transform = |(size, period)| Transform::new(size, period, *up_to, has_spectrogram);
            let transform = self.segment.filter(|_| column.kind.is_number()).map(transform);
            let values = match column.class {
                _ if !has_states(column) => Values::Numbers,
                None => Values::SampledStates,
                Some(_) => Values::States,
            };
            Line { thinner: Thinner::new(self.capacity, values), before: None, transform }
        };
        let (lines, is_rest) =
            (self.drawn.iter().enumerate().map(line).collect(), self.groups.len() == self.most_groups);
        self.groups.push(Group { label: if is_rest { OTHER_KEYS.into() } else { label }, is_rest, lines });
    }

    /// The group of a key that is not remembered.
    fn admit(&mut self, table: &Table, words: &[Words], row: &[f64]) -> Option<usize> {
        let spell = |&key: &usize| match table.columns[key].kind {
            _ if row[key].is_nan() => "NULL".into(),
            Kind::Text => words[key].all[row[key] as usize].clone(),
            Kind::Flag => (row[key] != 0.0).to_string(),
            Kind::Float | Kind::Integer => row[key].to_string(),
        };
        let label = Vec::from_iter(self.keys.iter().map(spell)).join("/");
        let is_wanted = self.view.keys.is_empty() || self.view.keys.contains(&label);
        let is_new = is_wanted && self.groups.len() <= self.most_groups;
        if is_new {
            self.add_group(table, label);
        }
        let place = is_wanted.then(|| self.groups.len() - 1);
        if is_new || self.places.len() < KNOWN_KEYS {
            self.places.insert(self.key.clone(), place);
        }
        place
    }

    /// The groups that a row is for. A gap marker is for all.
    fn groups_of(&mut self, table: &Table, words: &[Words], row: &[f64]) -> std::ops::Range<usize> {
        if self.keys.is_empty() || row.iter().all(|value| value.is_nan()) {
            return 0..self.groups.len();
        }
        self.key.clear();
        self.key.extend(self.keys.iter().map(|&key| (row[key] + 0.0).to_bits()));
        let place = self.places.get(&self.key).copied().unwrap_or_else(|| self.admit(table, words, row));
        place.map_or(0..0, |place| place..place + 1)
    }

    /// A row that `is_early` lies before the view.
    #[inline]
    pub fn add(&mut self, table: &Table, words: &[Words], (time, is_early): (i64, bool), row: &[f64]) {
        let groups = self.groups_of(table, words, row);
        for group in &mut self.groups[groups] {
            for (line, &column) in group.lines.iter_mut().zip(&self.drawn) {
                let point = Point { x: time, y: row[column] };
                if point.y.to_bits() == ABSENT.to_bits() {
                    continue;
                } else if is_early {
                    line.before = line.before.filter(|before| before.x > time).or(Some(point));
                    continue;
                }
                line.thinner.push(point);
                line.transform.iter_mut().for_each(|transform| transform.push(time, point.y));
            }
        }
    }

    pub fn finish(mut self, collected: &mut Collected, words: &mut [Words]) -> Result<(), String> {
        self.groups
            .order_by_key(|group| (group.is_rest, group.label.parse::<i64>().ok(), group.label.clone()));
        if self.groups.is_empty() && !self.places.is_empty() {
            collected.notes.push("No row has a key that --key names".into());
        } else if self.groups.last().is_some_and(|group| group.is_rest) {
            let count = self.most_groups;
            collected
                .notes
                .push(format!("The keys after the first {count} are drawn as one; --key chooses some"));
        }
        self.groups.iter_mut().for_each(|group| group.lines.reverse());
        collected.keys = self.keys.iter().map(|&key| collected.table.columns[key].label.clone()).collect();
        for index in self.drawn {
            let (column, mut traces, mut spectra) =
                (collected.table.columns[index].clone(), Vec::new(), None);
            if self.view.columns.is_empty() && words[index].are_date_times() {
                collected.notes.push(format!("`{}` has date-times, and is not drawn", column.label));
                self.groups.iter_mut().for_each(|group| drop(group.lines.pop()));
                continue;
            }
            for group in &mut self.groups {
                let Some(mut line) = group.lines.pop() else { continue };
                let transformed =
                    line.transform.take().filter(|_| line.thinner.samples > 0).map(Transform::finish);
                spectra = transformed.transpose().map_err(|why| format!("`{}` {why}", column.label))?;
                let style = match group.is_rest {
                    true => (Style::Dots, Holes::Never),
                    false => line.style(&column, !self.keys.is_empty()),
                };
                let trace = line.finish(group.label.clone(), style, collected);
                traces.extend(trace.points.iter().any(|point| !point.y.is_nan()).then_some(trace));
            }
            let is_bit = |point: &Point| point.y.is_nan() || point.y == 0.0 || point.y == 1.0;
            let is_digital = |trace: &Trace| {
                let switches = column.is_alarm || trace.extent() == Some([0.0, 1.0]);
                switches && trace.style == Style::Steps && trace.points.iter().all(is_bit)
            };
            let content = match column.kind {
                Kind::Text | Kind::Flag => Content::Lanes(traces, std::mem::take(&mut words[index].all)),
                Kind::Integer if traces.iter().all(is_digital) => Content::Lanes(traces, Vec::new()),
                _ => Content::Signal(traces),
            };
            let is_shown = spectra.is_none() || self.view.transformed == Some(Transformed::Spectrogram);
            let contents = is_shown.then_some(content).into_iter().chain(spectra.map(Content::Spectra));
            collected.series.extend(contents.map(|content| Series { column: column.clone(), content }));
        }
        Ok(())
    }
}
