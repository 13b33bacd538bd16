//! `[require.NAME]`: its keys, and the stream of its violations.

mod step;

use super::alarm::warming::{Judge, Warming};
use super::alarm::watch::watched;
use super::prelude::*;
use super::temporal::Instants;

pub const KEYS: [&str; 6] = ["from", "always", "whenever", "then", "within", "hold"];
pub const SCHEMA: &str = include_str!("schema.toml");
const MARGIN: &str = "margin";

#[derive(Clone, Debug)]
pub struct Declared {
    /// `None` under `always`.
    pub whenever: Option<Sql>,
    pub then: Sql,
    pub within: Span,
    pub hold: Span,
}

pub fn parse(name: &Name, table: &Table) -> Result<Declared> {
    if let Some(always) = table.get("always") {
        table.refuse(&KEYS[2..], "a requirement with `always`")?;
        return Ok(Declared { whenever: None, then: always.sql()?, within: Span::ZERO, hold: Span::ZERO });
    } else if table.get("whenever").or(table.get("then")).is_none() {
        return Err(error!(&name.at, "the requirement `{}` has no condition", name.value)
            .fix("give it always = \"force < 120\", or whenever = \"brake\" and then = \"pressure > 40\""));
    }
    Ok(Declared {
        whenever: Some(table.require("whenever", "\"brake\"")?.sql_or_constant()?),
        then: table.require("then", "\"pressure > 40\"")?.sql()?,
        within: table.span_or_zero("within")?,
        hold: table.span_or_zero("hold")?,
    })
}

impl Declared {
    /// The trigger and its answer, if it has those, and what has to be true at each trigger or tuple.
    fn bind(&self, binder: &mut Binder) -> Result<(Option<[Expr; 2]>, Expr)> {
        let whenever = self.whenever.as_ref().map(|sql| binder.condition(sql)).transpose()?;
        binder.grades = true;
        let then = binder.condition(&self.then)?;
        let over = |name: &str, condition: Expr, interval: Span| {
            if interval == Span::ZERO { condition } else { binder.temporal(name, &[condition], interval) }
        };
        let answer = over("throughout", then, self.hold);
        let required = over("eventually", answer.clone(), self.within);
        Ok((whenever.map(|whenever| [whenever, answer]), required))
    }

    /// It in the words of a report.
    pub fn sentence(&self) -> String {
        let Self { whenever, then, within, hold } = self;
        let timed = [("within", within), ("for", hold)].into_iter().filter(|(_, span)| **span > Span::ZERO);
        let timed: String = timed.map(|(word, span)| format!(" {word} {span}")).collect();
        let opening =
            whenever.as_ref().map_or("always".into(), |whenever| format!("whenever {}, then", whenever.text));
        format!("{opening} {}{timed}", then.text).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// The columns of `input` that a requirement reads, and their schema.
fn read_by(trigger: &Option<[Expr; 2]>, required: &Expr, input: &Schema) -> (Vec<usize>, Schema) {
    let mut is_read = vec![false; input.0.len()];
    note_reads(trigger.iter().flatten().chain([required]), &mut is_read);
    let columns: Vec<usize> = (0..is_read.len()).filter(|&column| is_read[column]).collect();
    let schema = Schema(columns.iter().map(|&column| input.0[column].clone()).collect());
    (columns, schema)
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let ((trigger, required), input) = (self.bind(&mut typing.binder)?, typing.inputs[0]);
        let (columns, mut schema) = read_by(&trigger, &required, &input.schema);
        let mut margin = MARGIN.to_owned();
        while schema.0.iter().any(|column| column.name.eq_ignore_ascii_case(&margin)) {
            margin.push('_');
        }
        schema.0.push(Column::new(&margin, Type::F64, Class::Event));
        if trigger.is_none() && input.facts.leaves_gaps && input.schema.marks_gaps() {
            let message = format!("wherever `{}` drops a tuple, this requirement is undecided", input.name);
            typing.binder.warnings.push(
                Diagnostic::warning(&self.then.at, message)
                    .note("what is dropped from a continuous or step stream leaves a gap, in which the signal is unknown")
                    .fix("read the stream before it, and make the condition part of this one, as in NOT running OR x < 5"),
            );
        }
        let fails = required.clone().negated_if(true);
        let fails = trigger.iter().fold(fails, |fails, [whenever, _]| whenever.clone().and(fails));
        let warming = Warming::of(&[fails.clone(), fails], typing, Judge::Requirement);
        let (name, within) = (typing.stream.name.value.clone(), self.within);
        let require = Require { name, trigger, margin: required.margin(true), within, warming, columns };
        Ok(Typed::new(require, schema.reclassified(Class::Event), input.rate, Timestamps::Own))
    }
}

/// In place of a requirement's violations: the columns that it reads, at every tuple.
#[derive(Debug)]
pub struct Evidence(pub Declared);

impl Declaration for Evidence {
    fn throughput(&self) -> Throughput {
        Throughput::unless(false)
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let ((trigger, required), input) = (self.0.bind(&mut typing.binder)?, typing.inputs[0]);
        let (mut columns, mut schema) = read_by(&trigger, &required, &input.schema);
        if columns.is_empty() {
            (columns, schema) = (vec![0], Schema(input.schema.0[..1].into()));
        }
        let entries = columns.iter().map(|&column| Expr::column(column, &input.schema.0[column]));
        Ok(Typed { schema, ..Typed::like(input, Select::of(entries.collect())) })
    }
}

/// It is also the step's work.
#[derive(Clone, Debug)]
pub struct Require {
    /// Each has its own tally, so equal ones are not shared.
    pub name: String,
    /// `whenever`, and whether a tuple answers it.
    trigger: Option<[Expr; 2]>,
    margin: Expr,
    pub within: Span,
    warming: Option<Warming>,
    /// Those of its input that a violation shows, before its margin.
    columns: Vec<usize>,
}

impl Operator for Require {
    fn facts(&self, draft: &Draft) -> Facts {
        let (warm_ups, keys) = Default::default();
        Facts {
            marks: Marks::Watches,
            silence: Vec::new(),
            ends: None,
            warm_ups,
            keys,
            ..draft.picking("require")
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        let warming = self.warming.iter().flat_map(|warming| &warming.conditions);
        self.trigger.iter().flatten().chain([&self.margin]).chain(warming).collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().filtered(self.exprs(), false)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let (mut work, from) = (self.clone(), watched(builder, builder.first()));
        let warming = work.warming.iter_mut().flat_map(|warming| &mut warming.conditions);
        let exprs = work.trigger.iter_mut().flatten().chain([&mut work.margin]).chain(warming);
        let from = builder.tracked_at(Instants::All, from, exprs).step;
        let step = builder.summarising(from, work);
        Ok(builder.finish(step, None))
    }
}
