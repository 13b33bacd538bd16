//! Chooses the filters for a ratio of rates, and adds their steps.

use super::design::{Fir, Kernel, Lowpass};
use super::regrid::Regrid;
use crate::operators::filter;
use crate::operators::join::{JoinMode, Part, Reconstruction};
use crate::operators::prelude::*;
use crate::plan::Precision;
use crate::units::to_f64;

/// The largest factor by which one stage decimates. A sharp filter needs about 26 taps for each
/// unit of it, while an earlier stage gets by with 7.
const LARGEST_FACTOR: i128 = 16;
/// The most coefficients of a polyphase table. Beyond it, polynomials stand in for the phases.
const LARGEST_TABLE: i128 = 16_384;

enum FilterStage {
    Fir(Fir),
    Interpolate(Lowpass),
}

/// One stage for `ratio`, which is the output's rate over the input's.
fn stage(ratio: Fraction, lowpass: Lowpass) -> FilterStage {
    let (up, down) = (*ratio.numer(), *ratio.denom());
    if up == 1 && (2..=4 * LARGEST_FACTOR).contains(&down) {
        FilterStage::Fir(Fir { up: 1, down: down as usize, lowpass: lowpass.with_odd_taps() })
    } else if up.saturating_mul(lowpass.taps as i128) <= LARGEST_TABLE {
        FilterStage::Fir(Fir { up: up as usize, down: down as usize, lowpass: lowpass.with_even_taps() })
    } else {
        FilterStage::Interpolate(lowpass.with_even_taps())
    }
}

/// The factor of the next early stage, if one is needed. It leaves at least a halving, and
/// divides the ratio if it can, which keeps the last stage small.
fn early_factor(ratio: Fraction) -> Option<i128> {
    let reduction = ratio.recip().to_integer();
    let is_awkward = matches!(stage(ratio, Lowpass::for_ratio(to_f64(ratio))), FilterStage::Interpolate(_));
    let largest = LARGEST_FACTOR.min(reduction / 2);
    let divisor = (2..=largest).rev().find(|factor| ratio.denom() % factor == 0);
    (reduction > LARGEST_FACTOR || (is_awkward && largest >= 2)).then(|| divisor.unwrap_or(largest))
}

/// Each stage with the rate of its output. `None` if one of those cannot be represented.
fn stages(mut from: Rate, to: Rate) -> Option<Vec<(FilterStage, Rate)>> {
    let mut stages = Vec::new();
    while let Some(factor) = early_factor(to.over(from)) {
        let lowpass = Lowpass::early(factor as f64, to_f64(to.over(from)));
        from = from.times(Fraction::new(1, factor))?;
        stages.push((stage(Fraction::new(1, factor), lowpass), from));
    }
    stages.push((stage(to.over(from), Lowpass::for_ratio(to_f64(to.over(from)))), to));
    Some(stages)
}

/// With `taps`, one filter does it all.
fn single_stage(ratio: Fraction, taps: &At<usize>) -> Result<FilterStage> {
    let least = ratio.recip().ceil().to_integer() + 1;
    if (taps.value as i128) < least {
        return Err(error!(&taps.at, "with {}, samples would be skipped", counted(taps.value, "tap"))
            .fix(format!("give at least {least}, or resample in two streams")));
    }
    Ok(stage(ratio, Lowpass::of_length(to_f64(ratio), taps.value)))
}

impl Builder<'_> {
    fn regrid(&self, from: StepId, part: &'static str, reading: Reconstruction, rate: Rate) -> Step {
        let inputs = vec![reading.port(from, self.step(from))];
        let (clock, marks_gaps) = (self.node.clock, true);
        let step = self.after(from, part, Regrid(reading));
        Step { inputs, rate, planned_rate: rate, clock, marks_gaps, ..step }
    }

    fn interpolate(&self, from: StepId, part: &'static str, lowpass: Lowpass, rate: Rate) -> Step {
        let exact_hits = rate == self.step(from).rate;
        let reading = Reconstruction::Interpolate { kernel: Kernel::Sinc(lowpass), exact_hits };
        self.regrid(from, part, reading, rate)
    }

    /// Adds the stage, but for the last step of it.
    fn filter(&mut self, mut from: StepId, stage: FilterStage, rate: Rate) -> Step {
        let input_rate = self.step(from).rate;
        let is_clocked = matches!(self.step(from).clock, Clock::Grid(_));
        let fir = match stage {
            FilterStage::Interpolate(lowpass) => return self.interpolate(from, "filtered", lowpass, rate),
            FilterStage::Fir(fir) if !is_clocked && rate >= input_rate => {
                return self.interpolate(from, "filtered", fir.lowpass.with_even_taps(), rate);
            }
            FilterStage::Fir(fir) => fir,
        };
        if !is_clocked {
            let taps = Lowpass::for_ratio(1.0).taps.min(fir.lowpass.taps);
            let lowpass = Lowpass::of_length(1.0, taps.max(2)).with_even_taps();
            from = self.add(self.interpolate(from, "on clock", lowpass, input_rate));
        }
        self.rely_on_clock(from);
        let wait: Span = input_rate.span_of((fir.lowpass.taps / 2) as i128);
        let inputs = vec![Port::new(from, wait)];
        Step { inputs, rate, planned_rate: rate, ..self.after(from, "filtered", fir) }
    }

    pub fn resample(&mut self, from: StepId, input: &Node, taps: Option<&At<usize>>) -> Result<Step> {
        let (node, rate) = (self.node, self.node.rate);
        if !input.schema.has(Class::Continuous) {
            return Ok(self.regrid(from, "held", Reconstruction::Hold { outlasts_input: false }, rate));
        }
        let is_narrowed = |(old, new): (&Column, &Column)| old.ty.is_integer() && new.ty == Type::F32;
        let is_single = input.schema.0.iter().zip(&node.schema.0).any(is_narrowed);
        let precision = if is_single { Precision::Single } else { Precision::Double };
        let floats = self.as_floats(from, &input.schema, precision);
        if (input.rate, input.clock) == (rate, node.clock) {
            return Ok(self.after(floats, "copy", filter::Filter(None)));
        }
        let stages = match taps {
            Some(taps) => vec![(single_stage(rate.over(input.rate), taps)?, rate)],
            None => stages(input.rate, rate).ok_or_else(|| {
                error!(&node.at, "the ratio of these rates has too many digits").fix("round one of them")
            })?,
        };
        let (mut filtered, mut last) = (floats, None);
        for (stage, rate) in stages {
            filtered = last.take().map_or(filtered, |step| self.add(step));
            last = Some(self.filter(filtered, stage, rate));
        }
        let last = last.expect("there is a stage");
        if !input.schema.has(Class::Step) {
            return Ok(last);
        }
        let held = Part::Partner { reading: Reconstruction::Hold { outlasts_input: true }, anchors: false };
        let sides = vec![(self.add(last), Part::Lead), (floats, held)];
        let columns = input.schema.0.iter().enumerate();
        let columns =
            columns.map(|(index, column)| (usize::from(column.class == Class::Step), index)).collect();
        Ok(self.merge(JoinMode::Inner, sides, columns))
    }
}
