//! The tests' own model of a plan, and its spelling in TOML.

use crate::expression::Expression;
use crate::harness::Folder;
use crate::table::{Class, Column, Nanos};

pub struct Stream {
    pub name: String,
    pub columns: Vec<Column>,
    pub period: Nanos,
    pub operator: Operator,
    /// `class = "event"`.
    pub reclassified: bool,
}

/// Inputs are indices of earlier streams.
pub enum Operator {
    Source(Source),
    Where { from: usize, condition: Expression },
    Select { from: usize, entries: Vec<Expression> },
    Sample { from: usize, keep: usize, of: usize },
    Aggregate { from: usize, window: Nanos, measures: Vec<Measure> },
    Resample { from: usize },
    Rainflow { from: usize, column: usize },
    Join(Join),
}

#[derive(Default)]
pub struct Source {
    pub timestamped: bool,
    pub offset: Nanos,
    pub disorder: Nanos,
    pub max_gap: Nanos,
    pub burst: usize,
}

/// That of each `quantile_cont`.
pub const SHARE: f64 = 0.875;

pub struct Measure {
    pub function: &'static str,
    /// `None` is `*`.
    pub column: Option<usize>,
    /// The second column of a pair.
    pub other: Option<usize>,
    pub filter: Option<Expression>,
}

pub struct Join {
    pub inputs: Vec<usize>,
    pub outer: bool,
    pub align: &'static str,
    pub on: Option<Expression>,
}

impl Stream {
    pub fn has(&self, class: Class) -> bool {
        self.columns.iter().any(|column| column.class == class)
    }

    pub fn marks_gaps(&self) -> bool {
        self.has(Class::Continuous) || self.has(Class::Step)
    }

    pub fn inputs(&self) -> Vec<usize> {
        match self.operator {
            Operator::Source(_) => vec![],
            Operator::Where { from, .. }
            | Operator::Select { from, .. }
            | Operator::Sample { from, .. }
            | Operator::Aggregate { from, .. }
            | Operator::Rainflow { from, .. }
            | Operator::Resample { from } => vec![from],
            Operator::Join(ref join) => join.inputs.clone(),
        }
    }

    /// What coverage is counted by.
    pub fn label(&self, plan: &[Stream]) -> &'static str {
        match self.operator {
            Operator::Source(_) => "source",
            Operator::Where { .. } => "where",
            Operator::Select { .. } => "select",
            Operator::Sample { .. } => "sample",
            Operator::Aggregate { from, .. } if plan[from].marks_gaps() => "signal aggregate",
            Operator::Aggregate { .. } => "event aggregate",
            Operator::Resample { .. } => "resample",
            Operator::Rainflow { .. } => "rainflow",
            Operator::Join(Join { outer: true, .. }) => "outer join",
            Operator::Join(_) => "inner join",
        }
    }

    pub fn toml(&self, plan: &[Stream]) -> String {
        let Self { name, period, .. } = self;
        let keys = match &self.operator {
            Operator::Source(source) => return self.source_toml(source),
            Operator::Where { condition, .. } => format!("where = \"{}\"", condition.sql),
            Operator::Select { entries, .. } => {
                format!("select = {}", self.entries(entries.iter().map(|entry| entry.sql.clone())))
            }
            Operator::Sample { keep, of, .. } => format!("sample = {{ keep = {keep}, of = {of}, seed = 1 }}"),
            Operator::Aggregate { from, window, measures } => format!(
                "aggregate = {}\nwindow = \"{window} ns\"\nevery = \"{period} ns\"",
                self.entries(measures.iter().map(|measure| measure.sql(&plan[*from])))
            ),
            Operator::Resample { .. } => format!("resample = \"1 per {period} ns\""),
            &Operator::Rainflow { from, column } => {
                format!("rainflow.of = \"{}\"", plan[from].columns[column].name)
            }
            Operator::Join(join) => join.toml(plan),
        };
        let from = match self.inputs()[..] {
            [from] => format!("from = \"{}\"\n", plan[from].name),
            _ => String::new(),
        };
        let class = if self.reclassified { "class = \"event\"\n" } else { "" };
        format!("[stream.{name}]\n{from}{keys}\n{class}")
    }

    fn entries(&self, texts: impl Iterator<Item = String>) -> String {
        let entry = |(column, text): (&Column, String)| format!("{} = \"{text}\"", column.name);
        format!("{{ {} }}", self.columns.iter().zip(texts).map(entry).collect::<Vec<_>>().join(", "))
    }

    fn source_toml(&self, source: &Source) -> String {
        let Self { name, period, .. } = self;
        let mut text = format!(
            "[source.{name}]\nkind = \"csv\"\npath = \"{name}.in\"\nrate = \"1 per {period} ns\"\nclass = \"{}\"\n",
            self.columns[0].class.name()
        );
        if source.timestamped {
            text += &format!("time = {{ column = \"t\", unit = \"ns\" }}\nburst = {}\n", source.burst);
        }
        for (key, span) in
            [("offset", source.offset), ("disorder", source.disorder), ("max_gap", source.max_gap)]
        {
            if span != 0 {
                text += &format!("{key} = \"{span} ns\"\n");
            }
        }
        for Column { name, kind, class } in &self.columns {
            text +=
                &format!("columns.{name} = {{ type = \"{}\", class = \"{}\" }}\n", kind.name(), class.name());
        }
        text
    }
}

impl Measure {
    fn sql(&self, input: &Stream) -> String {
        let argument = self.column.map_or("*", |column| &input.columns[column].name);
        let filter = self.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", filter.sql));
        let second = match self.other {
            Some(other) => format!(", {}", input.columns[other].name),
            None if self.function == "quantile_cont" => format!(", {SHARE}"),
            None => String::new(),
        };
        format!("{}({argument}{second}){}", self.function, filter.unwrap_or_default())
    }
}

impl Join {
    /// The place among the inputs of the first of the fastest continuous ones.
    pub fn lead(&self, plan: &[Stream]) -> Option<usize> {
        let input = |place: &usize| &plan[self.inputs[*place]];
        (0..self.inputs.len())
            .filter(|place| input(place).has(Class::Continuous))
            .min_by_key(|place| input(place).period)
    }

    fn toml(&self, plan: &[Stream]) -> String {
        let names: Vec<_> = self.inputs.iter().map(|&input| &plan[input].name).collect();
        let mut text = format!("join = {names:?}\nmode = \"{}\"", if self.outer { "outer" } else { "inner" });
        if self.lead(plan).is_some() {
            text += &format!("\nalign = \"{}\"", self.align);
        }
        if let Some(on) = &self.on {
            text += &format!("\non = \"{}\"", on.sql);
        }
        text
    }
}

/// A sink that writes the stream `name` to `name.out`.
pub fn sink(name: &str) -> String {
    format!("[sink.{name}]\nfrom = \"{name}\"\nkind = \"csv\"\npath = \"{name}.out\"\n")
}

/// Reads and removes the file of such a sink, so that no run can pass on what an earlier one wrote.
pub fn take_output(folder: &Folder, name: &str) -> String {
    let file = format!("{name}.out");
    let text = folder.read(&file);
    folder.remove(&file);
    text
}

/// The plan with a sink on every stream. `qos` gives further keys of a sink by its name.
pub fn toml(plan: &[Stream], qos: impl Fn(&str) -> String) -> String {
    plan.iter().map(|stream| stream.toml(plan) + &sink(&stream.name) + &qos(&stream.name) + "\n").collect()
}
