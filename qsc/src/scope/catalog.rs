//! The streams of an executable, as its admission report describes them.

use crate::plan::{Class, Type};
use crate::run_report::{Bounds, Step, Stream, Vertex};

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub class: Class,
    pub unit: Option<String>,
    /// Otherwise no sink depends on it, and the executable leaves it out.
    pub is_computed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Plain,
    Alarm,
    /// With the column of its state.
    Machine(usize),
    Requirement,
    /// The rows of one instant are bins. It has their unit, and the column that places them, if it has one.
    Spectrum(String, Option<usize>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub name: String,
    pub operator: String,
    pub role: Role,
    pub columns: Vec<Column>,
    /// The columns that tell the rows of one instant apart, but for the bins of a spectrum.
    pub keys: Vec<usize>,
    pub inputs: Vec<String>,
    pub sinks: Vec<String>,
    pub rate_hz: f64,
    /// `None` if it does not run, since no sink depends on it.
    pub ring: Option<Ring>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ring {
    /// The number of its step among those of all tasks, and the key that tells what that computes.
    pub step: usize,
    pub key: String,
    /// The seconds for which it is sure to keep a tuple.
    pub keeps: f64,
    /// Whether its step is such as can stand within a loop.
    pub may_be_passed_by: bool,
}

impl Description {
    pub fn values_per_second(&self) -> f64 {
        self.rate_hz * (2 + self.columns.len()) as f64
    }

    /// Whether a column is a signal, and does not say which signal a row is of.
    pub fn is_signal(&self, column: usize) -> bool {
        !self.keys.contains(&column) && !matches!(self.role, Role::Spectrum(_, Some(axis)) if axis == column)
    }
}

/// The operator that runs for the stream `name`.
fn vertex<'a>(bounds: &'a Bounds, name: &str) -> Option<&'a Vertex> {
    let mut streams = bounds.graph.iter().filter(|vertex| matches!(&*vertex.section, "source" | "stream"));
    streams.find(|vertex| vertex.name == name || vertex.shared.iter().any(|twin| twin == name))
}

/// The unit of its bins, if it is a spectrum or has kept the bins of one. `depth` ends a report that goes in circles.
fn bins<'a>(bounds: &'a Bounds, of: &'a Vertex, depth: usize) -> Option<&'a String> {
    let inherited = || bins(bounds, vertex(bounds, of.inputs.first()?)?, depth.checked_sub(1)?);
    of.bins.as_ref().or_else(|| if of.keys.is_empty() { None } else { inherited() })
}

fn ring(bounds: &Bounds, vertex: &Vertex) -> Option<Ring> {
    let is_result = |step: &Step| {
        (&step.name, &step.section) == (&vertex.name, &vertex.section) && matches!(&*step.part, "" | "marked")
    };
    let (id, step) = bounds.steps.iter().enumerate().find(|(_, step)| is_result(step))?;
    let before = bounds.steps.iter().enumerate().filter(|(other, it)| (it.task, *other) < (step.task, id));
    let readers = Vec::from_iter(bounds.steps.iter().filter(|reader| reader.inputs.contains(&id)));
    let may_be_passed_by = matches!(&*vertex.operator, "select" | "where" | "sample")
        && matches!(readers[..], [only] if only.task == step.task && !only.is_sink());
    let (key, keeps) = (step.key.clone(), step.capacity as f64 / step.rate_hz);
    Some(Ring { step: before.count(), key, keeps, may_be_passed_by })
}

fn describe(bounds: &Bounds, name: &str, stream: &Stream) -> Option<Description> {
    let vertex = vertex(bounds, name);
    // An equal stream has the same columns, under names of its own.
    let owner = vertex.and_then(|vertex| bounds.streams.get(&vertex.name)).unwrap_or(stream);
    let column = |((name, ty), own): ((&String, &serde_json::Value), &String)| {
        let class = [Class::Continuous, Class::Step, Class::Event]
            .into_iter()
            .find(|class| stream.classes.get(name).is_some_and(|other| other == class.name()));
        Some(Column {
            name: name.clone(),
            ty: Type::parse(ty.as_str()?)?,
            class: class?,
            unit: stream.units.get(name).cloned(),
            is_computed: vertex.is_some_and(|vertex| !vertex.pruned.contains(own)),
        })
    };
    let columns: Vec<Column> =
        stream.types.iter().zip(owner.types.keys()).map(column).collect::<Option<_>>()?;
    let place = |wanted: &String| owner.types.keys().take(columns.len()).position(|own| own == wanted);
    let mut keys = Vec::from_iter(vertex.iter().flat_map(|vertex| &vertex.keys).filter_map(place));
    keys.retain(|&key| columns[key].is_computed);
    let operator = vertex.map_or("", |vertex| &vertex.operator);
    let role = match (operator, vertex.and_then(|vertex| bins(bounds, vertex, 64))) {
        ("alarm", _) => Role::Alarm,
        ("require", _) => Role::Requirement,
        ("machine", _) => place(&"state".into()).map_or(Role::Plain, Role::Machine),
        (_, Some(unit)) if keys.len() <= 1 && keys.iter().all(|&key| columns[key].ty.is_float()) => {
            Role::Spectrum(unit.clone(), keys.pop())
        }
        _ => Role::Plain,
    };
    let sinks = bounds.graph.iter().filter(|sink| sink.section == "sink" && sink.inputs == [name]);
    Some(Description {
        name: name.into(),
        operator: operator.into(),
        role,
        keys,
        inputs: vertex.map(|vertex| vertex.inputs.clone()).unwrap_or_default(),
        sinks: sinks.map(|sink| sink.name.clone()).collect(),
        rate_hz: stream.rate_hz,
        ring: vertex.and_then(|vertex| ring(bounds, vertex)),
        columns,
    })
}

/// Each comes after those that it reads.
pub fn streams(bounds: &Bounds) -> Vec<Description> {
    let running = bounds.graph.iter().filter(|vertex| matches!(&*vertex.section, "source" | "stream"));
    let running = running.flat_map(|vertex| [&vertex.name].into_iter().chain(&vertex.shared));
    let names = running.chain(bounds.streams.keys().filter(|name| vertex(bounds, name).is_none()));
    names.filter_map(|name| describe(bounds, name, bounds.streams.get(name)?)).collect()
}
