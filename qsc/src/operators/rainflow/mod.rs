//! `rainflow`: the load cycles of a signal, as events.

mod step;

use super::prelude::*;

pub const SYNTAX: Syntax = Syntax {
    key: "rainflow",
    companions: &["from"],
    parse,
    inputs: from,
    schema: include_str!("schema.toml"),
};

const COLUMNS: [&str; 3] = ["range", "mean", "count"];
const DEFAULT_OPEN: u64 = 1024;

#[derive(Debug)]
struct Declared {
    of: Sql,
    gate: f64,
    max_open: u64,
}

fn gate(value: &Value) -> Result<f64> {
    let wrong =
        || value.expected("a range of 0 or more").fix("give it in the unit of the load, as in gate = 2.5");
    value.real().ok().filter(|gate| (0.0..f64::INFINITY).contains(gate)).ok_or_else(wrong)
}

fn parse(value: &Value, _: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let table =
        value.table().map_err(|_| value.expected("a table").fix("write rainflow = { of = \"force\" }"))?;
    table.only(&["of", "gate", "max_open"])?;
    Ok(Arc::new(Declared {
        of: table.require("of", "\"force\"")?.sql()?,
        gate: table.optional("gate", gate)?.unwrap_or(0.0),
        max_open: table.optional("max_open", |value| value.count(2..=1 << 24))?.unwrap_or(DEFAULT_OPEN),
    }))
}

impl Declaration for Declared {
    /// Where each tuple is a reversal of one size, each gives half a cycle.
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let (load, input) = (typing.binder.value(&self.of)?, typing.inputs[0]);
        if !load.ty.is_number() {
            return Err(error!(&self.of.at, "a load has to be a number, but this is {}", load.ty)
                .fix("name a column of numbers, as in of = \"force\""));
        }
        let mut columns = COLUMNS.map(|name| Column::new(name, Type::F64, Class::Event));
        for column in &mut columns[..2] {
            column.unit = load.as_column().and_then(|load| input.schema.0[load].unit.clone());
        }
        let rainflow = Rainflow { load: load.cast(Type::F64), gate: self.gate, max_open: self.max_open };
        Ok(Typed::new(rainflow, Schema(columns.into()), input.rate, Timestamps::Own))
    }
}

#[derive(Clone, Debug)]
struct Rainflow {
    load: Expr,
    gate: f64,
    max_open: u64,
}

impl Operator for Rainflow {
    fn facts(&self, draft: &Draft) -> Facts {
        Facts { ends: None, warm_ups: Vec::new(), keys: Vec::new(), ..draft.picking("rainflow") }
    }

    fn exprs(&self) -> Vec<&Expr> {
        vec![&self.load]
    }

    /// Nothing bounds how long a cycle stays open.
    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().windowed(Span::ZERO).filtered(self.exprs(), false).older(f64::INFINITY)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let mut work = self.clone();
        let from = builder.tracked(builder.first(), [&mut work.load]);
        let step = builder.summarising(from, work);
        Ok(builder.finish(step, None))
    }
}
