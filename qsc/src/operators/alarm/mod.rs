//! `alarm`: its keys, its column and its conditions.

mod step;
pub mod warming;
pub mod watch;

use super::per_key::{self, Job};
use super::prelude::*;
use super::temporal::Instants;
use warming::{Judge, Warming};

pub const SYNTAX: Syntax = Syntax {
    key: "alarm",
    companions: &["from", "on_null", "by", "max_groups", "idle", "key_rate"],
    parse,
    inputs: from,
    schema: include_str!("schema.toml"),
};

#[derive(Debug)]
struct Declared {
    set: Sql,
    clear: Option<Sql>,
    debounce: Debounce,
}

/// What a NULL condition, or a gap, counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnNull {
    Set,
    Clear,
    Hold,
}

#[derive(Clone, Copy, Debug)]
pub struct Debounce {
    pub set_after: Span,
    pub clear_after: Span,
    pub on_null: OnNull,
}

fn parse(value: &Value, stream: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let invalid = |_| value.expected("a table").fix("write alarm = { set = \"force > 120\" }");
    let table = value.table().map_err(invalid)?;
    table.only(&["set", "clear", "set_after", "clear_after", "on_null"])?;
    let choices = [("set", OnNull::Set), ("clear", OnNull::Clear), ("hold", OnNull::Hold)];
    let on_null =
        table.or_beside(stream, "on_null")?.map_or(Ok(OnNull::Set), |value| value.choice(&choices))?;
    Ok(Arc::new(Declared {
        set: table.require("set", "\"force > 120\"")?.sql_or_constant()?,
        clear: table.optional("clear", Value::sql_or_constant)?,
        debounce: Debounce {
            set_after: table.span_or_zero("set_after")?,
            clear_after: table.span_or_zero("clear_after")?,
            on_null,
        },
    }))
}

/// Whether `condition` reads steps alone. A comparison of a signal is known only at its samples.
fn holds(condition: &Expr, input: &Schema) -> bool {
    let varies = |kind: &Kind| matches!(kind, &Kind::Column(column) if input.0[column].class != Class::Step);
    !condition.contains(varies) && (condition.class.is_some() || dominant_class(input) == Class::Step)
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let (set, input, debounce) = (typing.binder.condition(&self.set)?, typing.inputs[0], self.debounce);
        let clear = self.clear.as_ref().map(|sql| typing.binder.condition(sql)).transpose()?;
        let clear = clear.unwrap_or_else(|| set.clone().negated_if(true));
        // Anywhere else, a temporal function has a value only at tuples.
        let is_dense = !typing.is_keyed() && input.schema.0.iter().all(|column| column.class == Class::Step);
        let [sets, clears] = [&set, &clear].map(|condition| {
            holds(condition, &input.schema) && (is_dense || condition.intervals().next().is_none())
        });
        let conditions = [set, clear];
        let warming = Warming::of(&conditions, typing, Judge::Alarm);
        let resumes = sets && warming.as_ref().is_some_and(|warming| warming.is_temporal);
        let waits = resumes || debounce.set_after > Span::ZERO;
        let is_timed = [sets && waits, sets && clears && debounce.clear_after > Span::ZERO];
        let alarm = Alarm { conditions, debounce, is_timed, resumes, warming };
        let schema = Schema(vec![Column::new("active", Type::Bool, Class::Step)]);
        match typing.is_keyed() {
            true => per_key::typed(typing, Job::Alarm(Box::new(alarm)), schema),
            false => Ok(Typed::new(alarm, schema, input.rate, Timestamps::Own)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Alarm {
    /// `set` and `clear`.
    pub conditions: [Expr; 2],
    pub debounce: Debounce,
    /// For each, whether it holds between tuples and has a time to wait, so that its change comes when it is due.
    pub is_timed: [bool; 2],
    /// Whether it is set when its warm-up ends, even between tuples.
    resumes: bool,
    pub warming: Option<Warming>,
}

impl Alarm {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.conditions.iter_mut().chain(self.warming.iter_mut().flat_map(|warming| &mut warming.conditions))
    }

    /// The times after a tuple at which it can change without another.
    pub fn timers(&self) -> impl Iterator<Item = Span> {
        let times = [self.debounce.set_after, self.debounce.clear_after];
        times.into_iter().zip(self.is_timed).filter_map(|(after, is_timed)| is_timed.then_some(after))
    }
}

impl Operator for Alarm {
    fn facts(&self, _: &Draft) -> Facts {
        Facts {
            name: "alarm",
            marks: Marks::Watches,
            // It has a state in any silence.
            silence: Vec::new(),
            leaves_gaps: false,
            yields: Yield::Values,
            mean_rate: MeanRate::Fastest,
            ends: None,
            start_up: Span::ZERO,
            warm_ups: Vec::new(),
            keys: Vec::new(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.conditions.iter().chain(self.warming.iter().flat_map(|warming| &warming.conditions)).collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().filtered(self.exprs(), false)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let mut work = self.clone();
        let from = builder.tracked_at(Instants::All, builder.first(), work.exprs_mut()).step;
        let from = watch::watched(builder, from);
        let step = builder.summarising(from, work);
        Ok(builder.finish(step, None))
    }
}
