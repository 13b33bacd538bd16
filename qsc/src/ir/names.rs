//! Every generated name. Any text of the plan becomes a distinct, plain identifier.

use proc_macro2::Ident;

use super::{Circuit, Query, Row, RowId, Step, StepId};
use crate::expr::{Column, Expr, Kind};
use crate::plan::{Globals, Param, Setting};
use crate::rust::{Layout, Taken, camel, ident, snake};

/// Names that generated functions use themselves.
const LOCALS: [&str; 8] = ["bin", "key", "number", "row", "span", "spectra", "t", "time"];

pub struct Names {
    /// What the names of each step begin with. No suffix below ends in another, so they stay distinct.
    steps: Vec<String>,
    types: Vec<String>,
    rows: Vec<Ident>,
    fields: Vec<Layout>,
    summaries: Vec<Ident>,
    formulas: Vec<Ident>,
    params: Layout,
}

/// The fields of those that expressions read.
fn params(globals: &Globals, query: &Query) -> Layout {
    let mut is_read = vec![false; globals.params.len()];
    for part in query.exprs().flat_map(Expr::walk) {
        if let Kind::Param(index, ..) = part.kind {
            is_read[index] = true;
        }
    }
    let field = |(Param { name, value, .. }, is_read): (&Param, bool)| {
        let length = if let Setting::List(items) = value { Some(items.len()) } else { None };
        (snake(&name.value, "param"), is_read.then_some((value.ty().to_string(), length)))
    };
    Layout::new(globals.params.iter().zip(is_read).map(field), &mut Taken::default())
}

impl Names {
    pub fn new(globals: &Globals, query: &Query, circuit: &Circuit) -> Self {
        let (mut steps, mut rows, mut summaries) = <(Taken, Taken, Taken)>::default();
        let step = |step: &Step| {
            let part = if step.is_sink() { "sink" } else { step.part };
            let name = snake(&format!("{} {part}", query.nodes[step.node].name), "stream");
            steps.unique(name.trim_end_matches('_'), "_")
        };
        let fields = |row: &Row| {
            let field = |(column, &is_carried): (&Column, &bool)| {
                (
                    snake(&column.name, "column"),
                    is_carried.then_some((column.ty.to_string(), column.class.name())),
                )
            };
            Layout::new(row.schema.0.iter().zip(&row.carried).map(field), &mut Taken::default())
        };
        let steps: Vec<String> = circuit.steps.iter().map(step).collect();
        let types: Vec<String> = steps.iter().map(|step| summaries.unique(&camel(step), "")).collect();
        let row = |row: &Row| ident(&(rows.unique(&camel(&row.name), "") + "Row"));
        Self {
            rows: circuit.rows.iter().map(row).collect(),
            fields: circuit.rows.iter().map(fields).collect(),
            summaries: types.iter().map(|name| ident(&format!("{name}Accumulators"))).collect(),
            formulas: types.iter().map(|name| ident(&format!("{name}State"))).collect(),
            params: params(globals, query),
            steps,
            types,
        }
    }

    pub fn row(&self, row: RowId) -> &Ident {
        &self.rows[row]
    }

    pub fn all_rows(&self) -> &[Ident] {
        &self.rows
    }

    pub fn fields(&self, row: RowId) -> &Layout {
        &self.fields[row]
    }

    pub fn summary(&self, step: StepId) -> &Ident {
        &self.summaries[step]
    }

    pub fn formula(&self, step: StepId) -> &Ident {
        &self.formulas[step]
    }

    pub fn params(&self) -> &Layout {
        &self.params
    }

    pub fn all_states(&self) -> impl Iterator<Item = &Ident> {
        self.summaries.iter().chain(&self.formulas)
    }

    /// A variable or function of a step, such as `slow_out`.
    pub fn local(&self, step: StepId, suffix: &str) -> Ident {
        ident(&format!("{}_{suffix}", self.steps[step]))
    }

    /// A type of a step, such as `SlowSignals`.
    pub fn type_of(&self, step: StepId, suffix: &str) -> Ident {
        ident(&format!("{}{suffix}", self.types[step]))
    }

    /// A static of a step, such as `SLOW_RING`.
    pub fn global(&self, step: StepId, suffix: &str) -> Ident {
        ident(&format!("{}_{suffix}", self.steps[step]).to_uppercase())
    }

    /// What the variables of entries must not hide.
    pub fn locals() -> Taken {
        Taken::of(&LOCALS)
    }
}
