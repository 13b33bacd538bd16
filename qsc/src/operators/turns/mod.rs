//! An `aggregate` or a `spectrum` over windows of whole turns.

mod step;

use super::aggregate::{self, Aggregate};
use super::prelude::*;
use super::spectrum::Spectrum;

/// The keys of a `window` that is a table. The first is that of cycles.
pub const KEYS: [&str; 6] = ["while", "turns", "pulse", "per_turn", "min", "max"];
const MOST_PULSES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Declared {
    pub at: Place,
    pub turns: u64,
    per_turn: u64,
    pulse: Sql,
    shortest: Option<Span>,
    longest: At<Span>,
}

/// Whether a `window` that is a table is of turns, and not of cycles.
pub fn is_meant(window: &Table) -> bool {
    window.get("turns").or(window.get("pulse")).is_some()
}

/// The `window` of a stream's `table`.
pub fn parse(window: &Value, table: &Table) -> Result<Declared> {
    let keys = window.table()?;
    keys.only(&KEYS)?;
    keys.refuse(&KEYS[..1], "a window of turns")?;
    table.refuse(&["every", "zone", "by", "segment", "overlap"], "a window of turns")?;
    let turns = keys.require("turns", "10")?.count(1..=1 << 16)?;
    let longest = keys.require("max", "\"1 s\"")?;
    Ok(Declared {
        at: window.at.clone(),
        turns,
        per_turn: keys.optional("per_turn", |count| count.count(1..=MOST_PULSES / turns))?.unwrap_or(1),
        pulse: keys.require("pulse", "\"x > 0\"")?.sql()?,
        shortest: keys.optional("min", aggregate::length)?,
        longest: At { value: aggregate::length(longest)?, at: longest.at.clone() },
    })
}

impl Declared {
    pub fn throughput(&self) -> Throughput {
        Throughput::Share(Fraction::new(1, (self.turns * self.per_turn).into()))
    }

    /// Unless the plan says how short a window can be, a turn has at least so many `samples`.
    pub fn bound(&self, typing: &mut Typing, samples: u64) -> Result<Turns> {
        let (&Self { turns, per_turn, .. }, input) = (self, typing.inputs[0]);
        let pulse = typing.binder.condition(&self.pulse)?;
        let least = input.rate.least_period() * (turns * samples.max(per_turn)) as i64;
        let (shortest, longest) = (self.shortest.unwrap_or(least), self.longest.value);
        if shortest > longest {
            let message = format!("no window fits in `max`, since the shortest takes {shortest}");
            return Err(Diagnostic::error(&self.longest.at, message)
                .fix("give `max` the time that the turns take at the lowest speed"));
        }
        typing.binder.turns = Some(turns);
        Ok(Turns { turns, per_turn, margin: expr::margin(&pulse), pulse, shortest, longest })
    }

    pub fn aggregate(&self, typing: &mut Typing, entries: &[Entry]) -> Result<Typed> {
        let (turns, binder) = (self.bound(typing, 1)?, &mut typing.binder);
        (binder.context, binder.weighs_steps) = (Context::Cycle, true);
        let (aggregate, schema) =
            Aggregate::new(turns.longest, turns.longest).of(entries, Class::Step, binder)?;
        OverTurns { turns, gathered: Gathered::Aggregate(aggregate) }.typed(typing, schema)
    }
}

#[derive(Clone, Debug)]
pub struct Turns {
    pub turns: u64,
    pub per_turn: u64,
    pub pulse: Expr,
    margin: Expr,
    shortest: Span,
    pub longest: Span,
}

#[derive(Clone, Debug)]
pub enum Gathered {
    Aggregate(Aggregate),
    /// Its `size` is that of the transform, which gives so many bins.
    Orders(Spectrum, u64),
}

#[derive(Clone, Debug)]
pub struct OverTurns {
    pub turns: Turns,
    pub gathered: Gathered,
}

impl OverTurns {
    /// Set if a window gives so many events, and not one row of steps.
    fn bins(&self) -> Option<u64> {
        if let Gathered::Orders(spectrum, _) = &self.gathered { spectrum.bins } else { None }
    }

    pub fn typed(self, typing: &Typing, schema: Schema) -> Result<Typed> {
        let rate =
            typing.scaled(Rate::per(self.turns.shortest), i128::from(self.bins().unwrap_or(1)).into())?;
        Ok(Typed::new(self, schema, rate, Timestamps::Own))
    }
}

impl Operator for OverTurns {
    fn facts(&self, draft: &Draft) -> Facts {
        let gathered = match &self.gathered {
            Gathered::Aggregate(aggregate) => aggregate.facts(draft),
            Gathered::Orders(spectrum, _) => spectrum.facts(draft),
        };
        let warm_ups = match &self.gathered {
            Gathered::Aggregate(aggregate) => aggregate.warm_ups(draft.warm_ups(0), false),
            Gathered::Orders(..) => gathered.warm_ups,
        };
        Facts {
            marks: Marks::Heeds,
            silence: draft.marking(Shows::AfterFirstRow),
            leaves_gaps: self.bins().is_none(),
            yields: Yield::Values,
            mean_rate: MeanRate::AtMost(None, Some(draft.rate)),
            ends: None,
            warm_ups,
            ..gathered
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        let gathered = match &self.gathered {
            Gathered::Aggregate(aggregate) => aggregate.exprs(),
            Gathered::Orders(spectrum, _) => spectrum.exprs(),
        };
        [gathered, vec![&self.turns.pulse]].concat()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().windowed(self.turns.longest).filtered(self.exprs(), false)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let mut work = self.clone();
        let read: Vec<&mut Expr> = match &mut work.gathered {
            Gathered::Aggregate(aggregate) => aggregate.arguments_mut().collect(),
            Gathered::Orders(spectrum, _) => spectrum.signals.iter_mut().collect(),
        };
        let level = [&mut work.turns.pulse, &mut work.turns.margin];
        let from = builder.tracked(builder.first(), read.into_iter().chain(level));
        let step = builder.summarising(from, work);
        Ok(builder.finish(step, None))
    }
}
