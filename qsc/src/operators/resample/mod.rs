//! `resample`: a chain of filters for the continuous columns, and the step columns held beside it.

pub mod design;
mod fir;
mod regrid;
mod stages;

use super::prelude::*;
use crate::plan::Precision;

pub const SYNTAX: Syntax = Syntax {
    key: "resample",
    companions: &["from", "taps"],
    parse: |value, table, _| {
        let taps = table.located("taps", |value| Ok(value.count(2..=16_384)? as usize))?;
        Ok(Arc::new(Declared { rate: value.rate()?, taps }))
    },
    inputs: from,
    schema: include_str!("schema.toml"),
};

#[derive(Clone, Debug)]
pub struct Declared {
    pub rate: Rate,
    pub taps: Option<At<usize>>,
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Clocked(self.rate)
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        if let Some(column) = typing.inputs[0].schema.0.iter().find(|column| column.class == Class::Event) {
            return Err(typing
                .error(format!("`{}` is an event column, which has no value between its tuples", column.name))
                .fix("thin events with `sample` or `aggregate`, or give the column another `class` at its source"));
        }
        Ok(Resample { taps: self.taps.clone() }.typed(typing.inputs[0], self.rate, typing.stream.precision))
    }
}

pub struct Resample {
    pub taps: Option<At<usize>>,
}

impl std::fmt::Debug for Resample {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "resample {:?}", self.taps.as_ref().map(|taps| taps.value))
    }
}

impl Resample {
    /// It counts its instants from the origin of its input's clock, or else from 0.
    pub fn typed(self, input: &Node, rate: Rate, precision: Precision) -> Typed {
        let clock = if let Clock::Grid(_) = input.clock { input.clock } else { Clock::Grid(Span::ZERO) };
        Typed::new(self, input.schema.clone().filtered(precision), rate, Timestamps::On(clock))
    }
}

impl Operator for Resample {
    fn facts(&self, draft: &Draft) -> Facts {
        let reach = draft.longest_period() * REACH;
        Facts {
            name: "resample",
            marks: Marks::Ignores,
            silence: draft.marking(Shows::AfterFirstRow),
            leaves_gaps: false,
            yields: Yield::Gaps,
            mean_rate: MeanRate::Fixed,
            ends: None,
            start_up: if draft.schema.has(Class::Continuous) { reach } else { draft.longest_period() },
            warm_ups: draft.warm_ups(0).moved(reach).collect(),
            keys: draft.inputs[0].facts.keys.clone(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        Vec::new()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().resampled(inputs.inputs[0].0.rate, inputs.node)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let step = builder.resample(builder.first(), builder.inputs[0].1, self.taps.as_ref())?;
        Ok(builder.finish(step, None))
    }
}
