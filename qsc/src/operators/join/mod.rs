//! The sync-join: the role of each input, and the columns of the result.

mod lower;
mod model;
mod reconstruct;
mod step;

pub use reconstruct::{Reconstruction, SignalModel};
pub use step::{Merge, Part};

use super::prelude::*;
use crate::plan::Precision;
use crate::plan::table::name_of;

pub const SYNTAX: Syntax = Syntax {
    key: "join",
    companions: &["mode", "on", "align"],
    parse,
    inputs: |value, _| value.references(),
    schema: include_str!("schema.toml"),
};

#[derive(Clone, Debug)]
pub struct Declared {
    mode: JoinMode,
    on: Option<Sql>,
    pub align: Option<Align>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinMode {
    Inner,
    Outer,
}

/// How a continuous input is read off between its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Resample,
    Linear,
    Hold,
}

impl Align {
    const NAMES: [(&str, Self); 3] =
        [("resample", Self::Resample), ("linear", Self::Linear), ("hold", Self::Hold)];

    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }
}

fn parse(value: &Value, table: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    distinct(value, 64)?;
    let modes = [("inner", JoinMode::Inner), ("outer", JoinMode::Outer)];
    Ok(Arc::new(Declared {
        mode: table.optional("mode", |value| value.choice(&modes))?.unwrap_or(JoinMode::Inner),
        on: table.optional("on", Value::sql)?,
        align: table.optional("align", |value| value.choice(&Align::NAMES))?,
    }))
}

/// The inputs of an operator that joins each with the others.
pub fn distinct(value: &Value, most: usize) -> Result<Vec<Name>> {
    let inputs = value.references()?;
    if !(2..=most).contains(&inputs.len()) {
        let error = value.expected(&format!("2 to {most} sources or streams"));
        return Err(error.fix(format!("write {} = [\"a\", \"b\"]", value.key)));
    }
    let is_repeated =
        |&(index, name): &(usize, &Name)| inputs[..index].iter().any(|other| other.value == name.value);
    match inputs.iter().enumerate().find(is_repeated) {
        Some((_, name)) => Err(error!(&name.at, "`{}` is joined with itself", name.value)
            .fix("name each input once; for a second use, name a stream that copies it with a `select`")),
        None => Ok(inputs),
    }
}

pub struct Join {
    pub mode: JoinMode,
    pub sides: Vec<Side>,
    pub on: Option<Expr>,
    /// The columns, before `class = "event"` is applied.
    pub joined: Schema,
}

#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub role: Role,
    /// A partner that also has event columns, which join as a stream of their own.
    pub has_events_apart: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The fastest continuous input: each of its tuples calls for a row.
    Lead,
    /// Each tuple joins at most one row.
    Events,
    /// It gives its value at any instant. If it `anchors`, its own tuples call for rows too.
    Partner { reading: Reading, anchors: bool },
}

/// How a partner is read off at an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The latest tuple, also after the last.
    Step,
    /// A sample at that very instant, since it has the lead's clock.
    InStep,
    Aligned(Align),
}

impl Join {
    pub fn lead(&self) -> Option<usize> {
        self.sides.iter().position(|side| side.role == Role::Lead)
    }

    /// Whether its rows are those of the lead, and no others.
    pub fn follows_its_lead(&self) -> bool {
        self.mode == JoinMode::Inner && self.lead().is_some()
    }

    /// The sides of which each row takes a tuple. Without any, the fastest sets the rate.
    fn pacing(&self) -> Vec<usize> {
        let is_needed = |&side: &usize| self.mode == JoinMode::Inner && self.sides[side].role == Role::Events;
        self.lead().map_or((0..self.sides.len()).filter(is_needed).collect(), |lead| vec![lead])
    }

    /// The rate that the result is sure of, from those of the sides.
    pub fn rate(&self, rate_of: impl Fn(usize) -> Rate) -> Rate {
        let fastest = (1..self.sides.len()).map(&rate_of).fold(rate_of(0), Rate::max);
        self.pacing().into_iter().map(rate_of).min().unwrap_or(fastest)
    }
}

fn sides(inputs: &[&Node], mode: JoinMode, align: Option<Align>) -> Vec<Side> {
    let is_as_of = mode == JoinMode::Inner && inputs.iter().any(|input| input.schema.has(Class::Event));
    let continuous = (0..inputs.len()).filter(|&side| inputs[side].schema.has(Class::Continuous));
    let lead = continuous.rev().max_by_key(|&side| inputs[side].rate).filter(|_| !is_as_of);
    let anchors = mode == JoinMode::Outer || (lead.is_none() && !is_as_of);
    let side = |(index, input): (usize, &&Node)| {
        let has_events = input.schema.has(Class::Event);
        let is_continuous = input.schema.has(Class::Continuous);
        let reading = match lead.map(|lead| inputs[lead]) {
            _ if !is_continuous => Reading::Step,
            Some(lead) if (lead.clock, lead.rate) == (input.clock, input.rate) => Reading::InStep,
            Some(_) => Reading::Aligned(align.unwrap_or(Align::Resample)),
            None => Reading::Aligned(align.unwrap_or(Align::Hold)),
        };
        let role = match has_events {
            _ if lead == Some(index) => Role::Lead,
            true if is_as_of || !is_continuous => Role::Events,
            _ => Role::Partner { reading, anchors },
        };
        Side { role, has_events_apart: has_events && matches!(role, Role::Partner { .. }) }
    };
    inputs.iter().enumerate().map(side).collect()
}

impl Side {
    pub fn interpolates(&self) -> bool {
        matches!(self.role, Role::Partner { reading: Reading::Aligned(Align::Resample | Align::Linear), .. })
    }
}

/// `joined`, and then the columns of each input. A name that two have is prefixed with its input's.
pub fn side_by_side(mut joined: Schema, inputs: &[Schema], references: &[Name]) -> Result<Schema> {
    for (input, reference) in inputs.iter().zip(references) {
        for mut column in input.0.iter().cloned() {
            let has_namesake = |other: &&Schema| other.0.iter().any(|it| it.name == column.name);
            let is_shared = inputs.iter().filter(has_namesake).count() > 1;
            column.aliases.retain(|(earlier, _)| references.iter().all(|input| input.value != *earlier));
            column.aliases.push((reference.value.clone(), column.name.clone()));
            if is_shared {
                column.name = format!("{}_{}", reference.value, column.name);
            }
            if joined.0.iter().any(|other| other.name == column.name) {
                let error =
                    error!(&reference.at, "the result would have two columns named `{}`", column.name);
                return Err(error.fix("rename one with a `select` before the join"));
            }
            joined.0.push(column);
        }
    }
    Ok(joined)
}

impl std::fmt::Debug for Join {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "join {:?} {:?} {:?} {:?}", self.mode, self.sides, self.on, self.joined.shape())
    }
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::unless(self.on.as_ref().is_some_and(expr::remembers))
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let (&Self { mode, align, .. }, inputs) = (self, typing.inputs);
        let sides = sides(inputs, mode, align);
        let read = |(input, side): (&&Node, &Side)| {
            if side.interpolates() {
                input.schema.clone().filtered(Precision::Double)
            } else {
                input.schema.clone()
            }
        };
        let schemas: Vec<Schema> = inputs.iter().zip(&sides).map(read).collect();
        let mut schema = side_by_side(Schema::default(), &schemas, &typing.stream.inputs)?;
        if mode == JoinMode::Inner && schema.has(Class::Event) {
            schema = schema.reclassified(Class::Event);
        }
        let mut join = Join { mode, sides, on: None, joined: schema.clone() };
        let rate = join.rate(|side| inputs[side].rate);
        join.on = typing.on(self.on.as_ref(), &schema, rate, join.follows_its_lead())?;
        let lead = join.lead().filter(|_| join.follows_its_lead());
        let timestamps = lead.map_or(Timestamps::Own, |lead| Timestamps::On(inputs[lead].clock));
        Ok(Typed::new(join, schema, rate, timestamps))
    }
}

impl Join {
    fn ends(&self, draft: &Draft) -> Option<Ends> {
        let calls_for_rows = |&port: &usize| match self.sides[port].role {
            Role::Partner { anchors, .. } => anchors || self.mode == JoinMode::Outer,
            Role::Lead | Role::Events => true,
        };
        let ends = draft.ends_of((0..self.sides.len()).filter(calls_for_rows))?;
        // Steps that come at uneven times have to be weighed by how long they hold.
        let is_even = !draft.schema.marks_gaps() || Rate::per(ends.every) == draft.rate;
        is_even.then(|| if self.on.is_some() { ends.broken() } else { ends })
    }

    fn warm_ups(&self, draft: &Draft, port: usize) -> Vec<WarmUp> {
        let (input, period) = (draft.inputs[port], draft.inputs[port].rate.period());
        let reach = if self.sides[port].interpolates() { period * REACH } else { Span::ZERO };
        let of_column = |(moved, column): (WarmUp, &Column)| {
            // An outer join gives rows before all its inputs have had a tuple.
            let waits = self.mode == JoinMode::Outer && column.class != Class::Event;
            if waits { moved.then(Span::ZERO, input.facts.start_up + reach) } else { moved }
        };
        draft.warm_ups(port).moved(reach.max(period)).zip(&input.schema.0).map(of_column).collect()
    }
}

impl Operator for Join {
    fn facts(&self, draft: &Draft) -> Facts {
        let interpolates = self.sides.iter().any(Side::interpolates);
        Facts {
            name: "join",
            marks: Marks::Ignores,
            silence: match self.mode {
                JoinMode::Inner => draft.marking(Shows::AfterFirstRow),
                // The other inputs go on, and give rows in which the silent one is NULL.
                JoinMode::Outer => vec![Shows::AfterFirstRow; self.sides.len()],
            },
            leaves_gaps: self.on.is_some(),
            yields: if self.on.is_none() && self.follows_its_lead() { Yield::Gaps } else { Yield::Values },
            mean_rate: if self.pacing().is_empty() {
                MeanRate::Fastest
            } else {
                MeanRate::Slowest(self.pacing())
            },
            ends: self.ends(draft),
            start_up: if interpolates { draft.longest_period() * REACH } else { Span::ZERO },
            warm_ups: (0..self.sides.len()).flat_map(|port| self.warm_ups(draft, port)).collect(),
            keys: draft.inputs.iter().flat_map(|input| input.facts.keys.clone()).collect(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.on.iter().collect()
    }

    /// ΔT′ of 7.2.2. Beyond the dissertation, a held sample can be its own period old.
    fn quality(&self, inputs: &InputQualities) -> Quality {
        let periods = || inputs.inputs.iter().map(|(input, _)| 1.0 / input.rate.hertz());
        let is_held =
            |side: &Side| matches!(side.role, Role::Partner { reading: Reading::Aligned(Align::Hold), .. });
        let held = periods().zip(&self.sides).filter_map(|(period, side)| is_held(side).then_some(period));
        inputs.merged().older(held.fold(periods().fold(f64::INFINITY, f64::min), f64::max))
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        let passes = |&port: &usize| self.mode == JoinMode::Inner && self.sides[port].role == Role::Events;
        let first = |port: usize| (0..port).map(|earlier| offers.columns(earlier).len()).sum::<usize>();
        let passing = |port: usize| offers.passing(port, |column| Some(first(port) + column));
        (0..self.sides.len()).filter(passes).flat_map(passing).collect()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let step = builder.join(self, builder.inputs);
        Ok(builder.finish(step, self.on.clone()))
    }
}
