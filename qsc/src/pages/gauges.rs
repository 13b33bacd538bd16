//! The latest values of the sinks, as samples for Prometheus.

use std::collections::BTreeMap;

use crate::run_report::{Run, SinkBounds, Trace};

/// The labels that the samples have anyway, and those that mean something to Prometheus.
const RESERVED: [&str; 9] = ["plan", "sink", "column", "unit", "state", "job", "instance", "le", "quantile"];

pub type Labels = Vec<(String, String)>;

#[derive(Default)]
pub struct Gauges {
    pub values: Vec<(Labels, f64)>,
    pub states: Vec<(Labels, f64)>,
    pub ages: Vec<(Labels, f64)>,
    /// The sinks of which only the last row is known, which is that of any one of their keys.
    pub keyed: Vec<String>,
}

/// For each of `columns`, a name in snake case that Prometheus takes, and that no other label has.
fn label_names<'a>(columns: impl Iterator<Item = &'a str>) -> Vec<String> {
    columns.fold(Vec::new(), |mut names, column| {
        let words = column.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut name = Vec::from_iter(words).join("_").to_lowercase();
        while !name.starts_with(char::is_alphabetic) || RESERVED.contains(&&*name) || names.contains(&name) {
            name = format!("key_{name}").trim_end_matches('_').into();
        }
        names.push(name);
        names
    })
}

/// That of a cell of the type `ty`, unless it is NULL.
fn number(cell: &str, ty: &str) -> Option<f64> {
    match (cell, ty) {
        ("true" | "false", _) => Some(f64::from(cell == "true")),
        // The digits that a file has, and not the further ones of a wider type.
        (_, "f32") => (cell.parse::<f64>().ok()? as f32).to_string().parse().ok(),
        _ => cell.parse().ok(),
    }
}

/// What is known of the columns of a sink.
struct Columns<'a> {
    types: BTreeMap<&'a str, &'a str>,
    units: &'a BTreeMap<String, String>,
    bounds: &'a SinkBounds,
}

impl Gauges {
    pub fn of(run: &Run) -> Self {
        let mut gauges = Self::default();
        for trace in run.traces.iter().filter(|trace| trace.section == "sink") {
            let vertex = |name: &String, is_sink: bool| {
                run.bounds.graph.iter().find(|it| it.name == *name && (it.section == "sink") == is_sink)
            };
            let Some(input) = vertex(&trace.name, true).and_then(|sink| vertex(sink.inputs.first()?, false))
            else {
                continue;
            };
            if trace.labels.is_none() && !input.keys.is_empty() {
                gauges.keyed.push(trace.name.clone());
            } else if let Some((stream, bounds)) =
                run.bounds.streams.get(&input.name).zip(run.bounds.sinks.get(&trace.name))
            {
                let types = stream
                    .types
                    .iter()
                    .filter_map(|(name, ty)| Some((name.as_str(), ty.as_str()?)))
                    .collect();
                gauges.add(trace, &Columns { types, units: &stream.units, bounds });
            }
        }
        gauges
    }

    fn add(&mut self, trace: &Trace, Columns { types, units, bounds }: &Columns) {
        let is_key = |column: &usize| trace.labels.iter().flatten().any(|key| key == column);
        let (keys, others): (Vec<usize>, Vec<usize>) = (0..trace.columns.len()).partition(is_key);
        let names = label_names(keys.iter().map(|&column| &*trace.columns[column]));
        let label = |name: &str, value: &str| vec![(name.to_owned(), value.to_owned())];
        for row in trace.latest.iter().filter(|row| row.cells.len() == trace.columns.len()) {
            // A gap marker has no value at all.
            let Some(now) = trace.now_s.filter(|_| row.cells.iter().any(|cell| !cell.is_empty())) else {
                continue;
            };
            let key = names.iter().cloned().zip(keys.iter().map(|&column| row.cells[column].clone()));
            let (series, age) =
                (Labels::from_iter(label("sink", &trace.name).into_iter().chain(key)), now - row.time_s);
            self.ages.push((series.clone(), (age.max(0.0) * 1e6).round() / 1e6));
            if bounds.stale_after_s.is_some_and(|stale| age > stale) {
                continue;
            }
            for (name, cell) in others.iter().map(|&column| (&trace.columns[column], &row.cells[column])) {
                let (labels, ty) =
                    ([&series[..], &label("column", name)].concat(), types.get(&**name).unwrap_or(&""));
                if !ty.starts_with("text") {
                    let unit = units.get(name).map(|unit| label("unit", unit)).unwrap_or_default();
                    self.values.extend(number(cell, ty).map(|value| ([labels, unit].concat(), value)));
                } else if !cell.is_empty() {
                    let states = bounds.states.get(name).into_iter().flatten().filter(|state| *state != cell);
                    let sample = |state: &String| {
                        ([&labels[..], &label("state", state)].concat(), f64::from(state == cell))
                    };
                    self.states.extend([cell].into_iter().chain(states).map(sample));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_columns_give_labels_that_are_valid_and_differ() {
        let columns = ["Oven Id", "oven_id", "__name__", "job", "key_job", "1st", "é", "ü"];
        let names = ["oven_id", "key_oven_id", "name", "key_job", "key_key_job", "key_1st", "key", "key_key"];
        assert_eq!(label_names(columns.into_iter()), names);
    }

    #[test]
    fn a_cell_gives_the_number_that_a_file_has() {
        let cells =
            [("0.10000000149011612", "f32"), ("0.1", "f32"), ("-inf", "f64"), ("true", "bool"), ("", "i16")];
        let numbers = [Some(0.1), Some(0.1), Some(f64::NEG_INFINITY), Some(1.0), None];
        assert_eq!(cells.map(|(cell, ty)| number(cell, ty)), numbers);
    }
}
