//! Which traces share a panel, and which panels an axis.

use super::Column;
use super::axis::{Axis, Quantity, Scale};
use super::collect::{Collected, Content, Series};
use super::palette::{self, Colour};
use super::signals::OTHER_KEYS;
use super::spectra::{Spectra, Spectrogram};
use super::trace::{Style, Trace, extent};
use super::view::{self, View};
use crate::diagnostic::{counted, list, printable};
use crate::sort::Sort;

const MOST_PANELS: usize = 40;
/// With more samples, a trace would cover the others in its panel.
const DENSE: u64 = 3000;

pub struct Lanes {
    /// One for each key.
    pub traces: Vec<Trace>,
    /// For each value: its word, its colour, and its rank, of which the lowest gets a pixel that several touch.
    pub states: Vec<(String, Colour, usize)>,
    pub is_flag: bool,
    pub is_alarm: bool,
}

pub enum Body {
    /// Each with its colour.
    Traces {
        traces: Vec<(Trace, Colour)>,
        is_logarithmic: bool,
    },
    Lanes(Lanes),
    /// With the unit of its frequencies.
    Spectrogram(Spectrogram, String),
}

pub struct Panel {
    pub title: String,
    pub unit: String,
    /// Its table, and what else tells it from others.
    pub remark: String,
    pub body: Body,
}

pub struct Section {
    pub axis: Axis,
    pub panels: Vec<Panel>,
}

pub struct Figure {
    pub title: String,
    pub rows: u64,
    pub sections: Vec<Section>,
    /// What is left out.
    pub notes: Vec<String>,
}

/// A column on its way to a panel.
struct Item {
    table: usize,
    /// Its place in `--columns`, and whether that joins it with others.
    choice: (usize, bool),
    column: Column,
    content: Content,
}

/// The stretches for which each value holds.
pub fn runs(trace: &Trace) -> Vec<([i64; 2], usize)> {
    let mut runs: Vec<([i64; 2], usize)> = Vec::new();
    for (index, point) in trace.points.iter().enumerate().filter(|(_, point)| !point.y.is_nan()) {
        let next = trace.points.get(index + 1).filter(|_| trace.style == Style::Steps).unwrap_or(point);
        match runs.last_mut() {
            Some(([_, end], value)) if (*end, *value) == (point.x, point.y as usize) => *end = next.x,
            _ => runs.push(([point.x, next.x], point.y as usize)),
        }
    }
    runs
}

impl Lanes {
    fn new(traces: Vec<Trace>, words: Vec<String>, is_alarm: bool, colour: Colour) -> Self {
        let (is_flag, is_alarm) = (words.is_empty(), words.is_empty() && is_alarm);
        let mut states =
            Vec::from_iter(words.into_iter().zip(0..).map(|(word, it)| (word, palette::line(it), 0)));
        if is_flag {
            let on = if is_alarm { palette::ALARM } else { colour };
            states = vec![("off".into(), palette::IDLE, 0), ("on".into(), on, 0)];
        }
        // What is rare must not be hidden by what is usual, and an alarm by nothing.
        let mut durations = Vec::from_iter((0..states.len()).map(|value| (0, value)));
        for ([from, to], value) in traces.iter().flat_map(runs).filter(|&(_, value)| !is_alarm || value == 0)
        {
            durations[value].0 += 1 + u128::from(to.abs_diff(from));
        }
        durations.order_by(Ord::cmp);
        durations.iter().enumerate().for_each(|(rank, &(_, value))| states[value].2 = rank);
        Self { traces, states, is_flag, is_alarm }
    }
}

impl Body {
    pub fn traces(&mut self) -> Vec<&mut Trace> {
        match self {
            Self::Traces { traces, .. } => traces.iter_mut().map(|(trace, _)| trace).collect(),
            Self::Lanes(lanes) => lanes.traces.iter_mut().collect(),
            Self::Spectrogram(..) => Vec::new(),
        }
    }

    /// The one value that all its traces have.
    pub fn constant(&self) -> Option<f64> {
        let Self::Traces { traces, .. } = self else { return None };
        let mut values =
            traces.iter().flat_map(|(trace, _)| &trace.points).map(|point| point.y).filter(|y| !y.is_nan());
        values.next().filter(|&first| values.all(|value| value == first))
    }

    /// The vertical one.
    pub fn scale(&self) -> Option<Scale> {
        match self {
            &Self::Traces { ref traces, is_logarithmic } => {
                let values = traces.iter().flat_map(|(trace, _)| &trace.points).map(|point| point.y);
                let ends = extent(&mut values.filter(|&value| !is_logarithmic || value > 0.0));
                let [low, high] = ends.unwrap_or([1.0; 2]);
                Some(Scale::around(
                    [if is_logarithmic { low.max(high * 1e-12) } else { low }, high],
                    is_logarithmic,
                ))
            }
            Self::Lanes(_) => None,
            Self::Spectrogram(spectrogram, _) => {
                Some(Scale { range: spectrogram.frequencies, is_logarithmic: false })
            }
        }
    }
}

impl Section {
    /// The stretches in which an alarm without keys is on.
    pub fn alarms(&self) -> Vec<[i64; 2]> {
        let lanes = self.panels.iter().filter_map(|panel| match &panel.body {
            Body::Lanes(Lanes { traces, is_alarm: true, .. }) if traces.len() == 1 => Some(&traces[0]),
            _ => None,
        });
        lanes.flat_map(runs).filter(|&(_, value)| value == 1).map(|(stretch, _)| stretch).collect()
    }
}

/// What the channels of one quantity have in common: `rms` of `rms0`, and `accel` of `accel_x`.
fn stem(label: &str) -> String {
    let words = label.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_axis = |word: &&str| ["x", "y", "z"].iter().any(|axis| word.eq_ignore_ascii_case(axis));
    Vec::from_iter(words.filter(|word| !is_axis(word))).join(" ")
}

fn distinct<'a>(all: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    all.filter(|text| !text.is_empty() && seen.insert(*text)).collect()
}

/// Whether an offset would flatten all else.
fn is_steep(curves: &[Trace]) -> bool {
    let offset =
        curves.iter().filter_map(|curve| curve.points.first()).map(|point| point.y).fold(0.0, f64::max);
    let others =
        extent(&mut curves.iter().flat_map(|curve| curve.points.iter().skip(1)).map(|point| point.y));
    others.is_some_and(|[_, high]| high > 0.0 && offset > 8.0 * high)
}

struct Arranger<'a> {
    view: &'a View,
    tables: &'a [Collected],
    sections: Vec<Section>,
}

impl Arranger<'_> {
    fn add(&mut self, quantity: Quantity, items: &[&Item], kind: &str, body: Body) {
        let labels = distinct(items.iter().map(|item| item.column.label.as_str()));
        let is_named =
            |item: &&&Item| self.tables.len() > 1 && self.tables[item.table].table.name != item.column.label;
        let tables =
            distinct(items.iter().filter(is_named).map(|item| self.tables[item.table].table.name.as_str()));
        let title = match labels[..] {
            [first, _, .., last] if !items[0].choice.1 => format!("{first} … {last}"),
            _ => labels.join(", "),
        };
        let keys = &self.tables[items[0].table].keys;
        let by = if keys.is_empty() { String::new() } else { format!("by {}", keys.join("/")) };
        let kind = &distinct([kind, &by].into_iter()).join(" ")[..];
        let (title, remark) = match (title.as_str(), &tables[..]) {
            ("active", [table]) => (table.to_string(), kind.into()),
            _ => (title, distinct([&tables.join(", "), kind].into_iter()).join(" · ")),
        };
        let unit = distinct(items.iter().map(|item| item.column.unit.as_str())).join(", ");
        let place =
            self.sections.iter().position(|section| section.axis.quantity == quantity).unwrap_or_else(|| {
                self.sections.push(Section { axis: Axis { quantity, range: [0, 1] }, panels: Vec::new() });
                self.sections.len() - 1
            });
        self.sections[place].panels.push(Panel { title, unit, remark, body });
    }

    fn add_traces(&mut self, quantity: Quantity, items: &[&Item], kind: &str, traces: Vec<Trace>) {
        let is_steep = matches!(quantity, Quantity::Frequency(..)) && is_steep(&traces);
        let first = if traces.len() == 1 { items[0].table } else { 0 };
        let is_positive = |trace: &Trace| trace.extent().is_some_and(|[_, high]| high > 0.0);
        let is_signed = |trace: &Trace| trace.extent().is_some_and(|[low, _]| low < 0.0);
        let is_logarithmic = (self.view.is_logarithmic || is_steep)
            && traces.iter().any(is_positive)
            && !traces.iter().any(is_signed);
        let coloured = |(trace, number): (Trace, usize)| {
            let colour =
                if trace.label.ends_with(OTHER_KEYS) { palette::EDGE } else { palette::line(number) };
            (trace, colour)
        };
        let traces = traces.into_iter().zip(first..).map(coloured).collect();
        self.add(quantity, items, kind, Body::Traces { traces, is_logarithmic });
    }

    /// `items` are of one kind.
    fn add_group<'i>(&mut self, items: &[&'i Item]) {
        let (first, is_alone) = (items[0], items.len() == 1);
        let time = Quantity::Time(self.tables[first.table].table.clock);
        let is_ambiguous = distinct(items.iter().map(|item| item.column.label.as_str())).len() < items.len();
        let spectra_of = |item: &&'i Item| {
            if let Content::Spectra(spectra) = &item.content { Some(spectra) } else { None }
        };
        let (all_spectra, mut traces) = (Vec::from_iter(items.iter().filter_map(spectra_of)), Vec::new());
        for item in items {
            let table = if is_ambiguous { self.tables[item.table].table.name.as_str() } else { "" };
            let labelled = |trace: &Trace, key: &str| match is_alone {
                true => trace.clone(),
                false => {
                    let parts = [table, item.column.label.as_str(), key];
                    Trace { label: distinct(parts.into_iter()).join(" "), ..trace.clone() }
                }
            };
            match &item.content {
                Content::Signal(all) => traces.extend(all.iter().map(|trace| labelled(trace, &trace.label))),
                Content::Spectra(Spectra { curves, .. }) => {
                    traces.extend(
                        curves.iter().take(if is_alone { 2 } else { 1 }).map(|trace| labelled(trace, "")),
                    );
                }
                Content::Lanes(..) => {}
            }
            if let Content::Spectra(Spectra { spectrogram: Some(cells), axis: (_, unit), .. }) = &item.content
            {
                let mut cells = cells.clone();
                all_spectra
                    .iter()
                    .flat_map(|spectra| &spectra.spectrogram)
                    .for_each(|other| cells.share_colours(other));
                self.add(time.clone(), &[item], "spectrogram", Body::Spectrogram(cells, unit.clone()));
            }
        }
        match &first.content {
            Content::Signal(_) => self.add_traces(time, items, "", traces),
            Content::Lanes(traces, words) => {
                let lanes = Lanes::new(
                    traces.clone(),
                    words.clone(),
                    first.column.is_alarm,
                    palette::line(first.table),
                );
                let Collected { table, rows, .. } = &self.tables[first.table];
                let kind = match table.has_violations {
                    true if *rows == 0 => "no violation".into(),
                    true => counted(rows, "violation"),
                    false => {
                        if lanes.is_alarm && !first.column.label.contains("larm") { "alarm" } else { "" }
                            .into()
                    }
                };
                self.add(time, items, &kind, Body::Lanes(lanes));
            }
            Content::Spectra(spectra) => {
                let windows = counted(spectra.windows, "window");
                let kind = match spectra.curves[0].label.as_str() {
                    "" => "spectrum".into(),
                    _ if is_alone && spectra.curves.len() > 1 => format!("spectrum of {windows}"),
                    "highest" => format!("spectrum, the highest of {windows}"),
                    _ => format!("spectrum, the last of {windows}"),
                };
                let quantity = Quantity::Frequency(spectra.bins, spectra.axis.clone());
                self.add_traces(quantity, items, &kind, traces);
            }
        }
    }

    fn shares_panel(&self, one: &Item, other: &Item) -> bool {
        let has_room = self.tables[one.table].series.len() <= 8;
        let is_plain = |traces: &[Trace]| matches!(traces, [only] if only.label.is_empty() && !(has_room && only.samples > DENSE));
        let (fits, may_group) = match (&one.content, &other.content) {
            (Content::Signal(first), Content::Signal(second)) => (
                self.tables[one.table].table.clock == self.tables[other.table].table.clock,
                is_plain(first) && is_plain(second),
            ),
            (Content::Spectra(first), Content::Spectra(second)) => {
                ((first.bins, &first.axis) == (second.bins, &second.axis), true)
            }
            _ => (false, false),
        };
        let kind = |item: &Item| (item.table, stem(&item.column.label), item.column.unit.clone());
        fits && one.choice == other.choice && (one.choice.1 || may_group && kind(one) == kind(other))
    }

    /// The range of a section's axis, to whose end the steps that are known to last then hold.
    fn fit(&self, section: &mut Section) {
        let tables = self.tables.iter().filter(|it| Quantity::Time(it.table.clock) == section.axis.quantity);
        let (mut ends, mut bounds, mut changes) = (Vec::new(), [None; 2], Vec::new());
        for table in tables {
            ends.extend(table.span.into_iter().flatten());
            bounds = [0, 1].map(|end| bounds[end].or(table.bounds[end]));
        }
        for panel in &mut section.panels {
            if let Body::Spectrogram(spectrogram, _) = &panel.body {
                ends.extend(spectrogram.spans.first().map(|span| span[0]));
            }
            for trace in panel.body.traces() {
                ends.extend(
                    [trace.points.first(), trace.points.last()].into_iter().flatten().map(|point| point.x),
                );
                let is_sparse = trace.style == Style::Steps && trace.points.len() < 100;
                if let (true, [.., before, last]) = (is_sparse && trace.holds, &trace.points[..]) {
                    changes.extend((before.y != last.y).then_some(last.x));
                }
            }
        }
        let [first, last] = [ends.iter().min(), ends.iter().max()].map(|end| end.copied().unwrap_or(0));
        // The state that a log of changes ends with has to be seen.
        let end =
            if changes.contains(&last) { last.saturating_add(last.saturating_sub(first) / 20) } else { last };
        let [from, to] =
            [bounds[0].map_or(first, |from| from.max(first)), bounds[1].map_or(end, |to| to.min(end))];
        let room = if matches!(section.axis.quantity, Quantity::Time(_)) { 1_000_000_000 } else { 1 };
        section.axis.range =
            if from < to { [from, to] } else { [from.saturating_sub(room), from.saturating_add(room)] };
        for trace in
            section.panels.iter_mut().flat_map(|panel| panel.body.traces()).filter(|trace| trace.holds)
        {
            trace.hold_until(section.axis.range[1]);
        }
    }
}

/// Fails if a flag names a column that no table has.
fn check_names(view: &View, tables: &[Collected]) -> Result<(), String> {
    let columns =
        || tables.iter().flat_map(|it| it.table.columns.iter().map(|column| (&it.table.name, column)));
    let is_known = |pattern: &str| columns().any(|(table, column)| view::names(pattern, table, column));
    let chosen = view.columns.iter().filter(|whole| !is_known(whole)).flat_map(|whole| whole.split('+'));
    let others = view.steps.iter().chain(view.by.iter().filter(|key| *key != "none")).map(String::as_str);
    let Some(unknown) = chosen.chain(others).find(|pattern| !is_known(pattern)) else { return Ok(()) };
    let names = list(&distinct(columns().map(|(_, column)| column.label.as_str())));
    Err(printable(&format!("it has no column `{unknown}`; it has {names}")).into())
}

fn items(view: &View, tables: &[Collected]) -> Vec<Item> {
    let mut items = Vec::new();
    for (table, collected) in tables.iter().enumerate() {
        for Series { column, content } in &collected.series {
            let mut choices = Vec::from_iter(view.choices(&collected.table.name, column));
            choices.extend(view.columns.is_empty().then_some((0, false)));
            items.extend(choices.into_iter().map(|choice| Item {
                table,
                choice,
                column: column.clone(),
                content: content.clone(),
            }));
        }
    }
    let is_alarm = |item: &Item| {
        item.column.is_alarm && matches!(&item.content, Content::Lanes(_, words) if words.is_empty())
    };
    items.order_by_key(|item| (item.choice.0, !is_alarm(item)));
    items
}

impl Figure {
    /// An error completes "PATH: ".
    pub fn new(title: &str, tables: Vec<Collected>, view: &View) -> Result<Self, String> {
        check_names(view, &tables)?;
        if !view.keys.is_empty() && tables.iter().all(|table| table.keys.is_empty()) {
            return Err("it has no keys for --key; name their column with --by".into());
        }
        let mut arranger = Arranger { view, tables: &tables, sections: Vec::new() };
        let (items, mut groups) = (items(view, &tables), Vec::<Vec<&Item>>::new());
        for item in &items {
            match groups.iter_mut().find(|group| arranger.shares_panel(group[0], item)) {
                Some(group) => group.push(item),
                None => groups.push(vec![item]),
            }
        }
        let named = |table: &Collected, note: &String| match tables.len() {
            1 => note.clone(),
            _ => format!("{}: {note}", table.table.name),
        };
        let mut notes =
            Vec::from_iter(tables.iter().flat_map(|it| it.notes.iter().map(|note| named(it, note))));
        let rest = groups.split_off(groups.len().min(MOST_PANELS)).concat();
        if !rest.is_empty() {
            let names = list(&distinct(rest.iter().map(|item| item.column.label.as_str())));
            notes.push(format!(
                "{} not drawn, which --columns can choose: {names}",
                counted(rest.len(), "column")
            ));
        }
        groups.iter().for_each(|group| arranger.add_group(group));
        let mut sections = std::mem::take(&mut arranger.sections);
        sections.order_by_key(|section| matches!(section.axis.quantity, Quantity::Frequency(..)));
        sections.iter_mut().for_each(|section| arranger.fit(section));
        let has_ended = |table: &Collected| table.span.is_none_or(|[_, last]| table.bounds[0] > Some(last));
        if sections.is_empty() || view.from.is_some() && tables.iter().all(has_ended) {
            return Err(nothing(&tables, &notes));
        }
        let (title, rows) =
            (view.title.as_deref().unwrap_or(title).into(), tables.iter().map(|it| it.rows).sum());
        Ok(Self { title, rows, sections, notes })
    }

    pub fn summary(&self) -> String {
        let digits = self.rows.to_string();
        let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
        Vec::from_iter(groups).join(",") + if self.rows == 1 { " row" } else { " rows" }
    }

    /// Thins its traces so that all together have about `most` points. Short ones stay whole.
    pub fn shrink(&mut self, mut most: usize) {
        let panels = self.sections.iter_mut().flat_map(|section| &mut section.panels);
        let mut traces = Vec::from_iter(panels.flat_map(|panel| panel.body.traces()));
        traces.order_by_key(|trace| trace.points.len());
        for (left, trace) in (1..=traces.len()).rev().zip(traces) {
            trace.shrink((most / left).max(4000));
            most = most.saturating_sub(trace.points.len());
        }
    }
}

/// Why there is no panel.
fn nothing(tables: &[Collected], notes: &[String]) -> String {
    let spanned = tables.iter().find_map(|table| Some((table, table.span?)));
    match spanned {
        None => "it has no rows".into(),
        Some((Collected { table, .. }, span)) if tables.iter().all(|table| table.rows == 0) => {
            let [first, last] = span.map(|end| table.clock.spell(end));
            format!("it has no rows between --from and --to; its times go from {first} to {last}")
        }
        Some(_) => printable(&[&["it has nothing to draw".into()], notes].concat().join(". ")).into(),
    }
}
