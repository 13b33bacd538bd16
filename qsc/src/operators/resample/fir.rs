//! The step that filters between two clocks.

use super::design::{Fir, Lowpass};
use crate::ir::model::Grid;
use crate::operators::prelude::*;
use crate::units::significant;

fields!(Lowpass => "Lowpass", taps => "taps", is_capped => "is_capped", cutoff => "cutoff", width => "width");
fields!(Fir => "Fir", up => "up", down => "down", lowpass => "lowpass");

/// The taps' reach, and as much again as makes moving it rare.
fn samples(fir: &Fir, site: &Site) -> u64 {
    let (taps, row) = (fir.lowpass.taps, site.row());
    let channels = row.channels().len();
    if site.query.is_bare {
        // Moving them once in eight outputs is little beside computing those.
        return ((taps + 8 * fir.down.div_ceil(fir.up)) * channels) as u64;
    }
    if fir.is_decimator() {
        return (fir.down * (taps / fir.down + 66 + 256) * channels) as u64;
    }
    // As `Polyphase::TABLE`: the taps once more, in the order of the outputs.
    let has_table = row.sample_type() == Type::F32 && channels > 0 && 2 * fir.down <= 3 * fir.up;
    let cycle = fir.up * 128_usize.div_ceil(fir.up);
    let cycle = if has_table && cycle * taps <= 1 << 16 { cycle } else { 0 };
    (16 * (cycle.div_ceil(16) * (taps + 1) + 1) + (taps + taps.max(1024) + 32) * channels) as u64
}

impl Work for Fir {
    fn traits(&self, step: &Step) -> Traits {
        let (rows, intake) = (Rows::Filtered, Intake::Blocks);
        Traits { rows, intake, gives_blocks: true, ..Traits::summarising(Pace::Clocked, step.reach()) }
    }

    fn identity(&self) -> Identity {
        Identity::new(format!("fir {} {} {}", self.up, self.down, self.lowpass.taps), tuple("Fir", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::copying(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        let earliest = ((self.lowpass.taps - 1) / 2) as f64 / site.input(0).planned_rate.hertz();
        let flow = FlowModel::Clock { earliest, latest: 0.0, rows: None, stutters: false };
        Output::new(site.step().on_its_clock(), flow)
    }

    fn state(&self, site: &Site) -> State {
        let values = samples(self, site) + (self.up * self.lowpass.taps) as u64;
        State::of(Bytes(site.row().sample_type().layout().0).times(values))
    }

    /// A turn computes a whole block of outputs, and may move the history.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let channels = site.row().channels().len() as f64;
        let products = self.lowpass.taps as f64 * channels;
        let per_output = site.writing() + 10.0 * channels + products * 0.6;
        let (fixed, per_input) = (products * 6.0, 2.0 + 3.0 * channels);
        Estimate { fixed, per_input, per_output, unmeasured: Unmeasured::Nothing }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let (channels, taps) = (site.row().channels().len() as f64, self.lowpass.taps as f64);
        // The samples of an f64 may be subnormal.
        let product = if site.row().sample_type() == Type::F32 { 6.0 } else { soft::MULTIPLY + soft::ADD };
        let per_output = usual(110.0 + site.giving() + channels * ((taps + 8.0) * product + taps));
        // A stretch finds its place on both clocks, and the history is moved once in eight outputs.
        let starting = rare(site.input(0).placing() + site.step().placing() + 3.0 * soft::DIVIDE_64 + 400.0);
        let [in_a_turn, for_a_tuple] = site.resumptions().map(|count| starting * count);
        let per_turn = in_a_turn + (200.0 + 6.0 * channels * (taps + self.down as f64));
        Instructions { per_turn, per_input: for_a_tuple + (30.0 + 16.0 * channels), per_output }
    }

    fn footprint(&self, site: &Site) -> Footprint {
        let constants =
            Bytes(site.row().sample_type().layout().0).times((self.up * self.lowpass.taps) as u64);
        let code = if site.row().sample_type() == Type::F32 { 8500 } else { 11_000 };
        Footprint {
            constants,
            ..Footprint::of(code + 300 * site.row().channels().len() as u64).with_frame(450)
        }
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (input, step, ty) = (code.input(0), code.step(), code.row().sample_type());
        let decibels = significant(self.lowpass.attenuation(), 2);
        let about = format!("from {} to {}, designed for {decibels} dB", input.rate, step.rate);
        let is_bare = code.query.is_bare;
        let taps = code.taps("taps", &about, &self.phases(), ty, self.is_decimator() && !is_bare);
        let count = self.lowpass.taps;
        let why = format!("For each channel, the {count} samples under the taps and a block of new ones.");
        let state = code.slab("state", rust_type(ty), samples(self, code), &why);
        let ([up, down], [from, to]) = ([self.up, self.down].map(number), [input, step].map(grid_of));
        let filter = match self.is_decimator() {
            _ if is_bare => quote!(dsp::Compact::<_, _, #up, #down, _>::new(#taps, #state.take(0.0))),
            true => quote!(dsp::Decimator::<_, _, #down>::new(#taps, #state.take(0.0), run.simd())),
            false => quote!(dsp::Polyphase::<_, _, #up, #down, _>::new(#taps, #state.take(0.0), run.simd())),
        };
        code.stage(quote!(ops::Resample::new(#filter, #from, #to)))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        setting.as_declared(model(self, Grid::of(setting.input(0)), Grid::of(setting.step())))
    }
}

/// A filter between two clocks: an output leaves once the sample under its last tap is there.
fn model(fir: &Fir, from: Grid, to: Grid) -> Model {
    let [up, down, taps] = [fir.up, fir.down, fir.lowpass.taps].map(|count| count as i128);
    // The taps before and after an output's instant.
    let (behind, ahead) = ((taps - 1) / 2, taps / 2);
    // In a stretch without gaps: the number of its next output, and of its newest sample.
    let (mut stretch, mut had_row): (Option<(i128, i128)>, _) = (None, false);
    Box::new(move |_, inputs, output| {
        let input = &mut inputs[0];
        output.start = input.start;
        'turn: loop {
            while let Some((next, newest)) = &mut stretch
                && *next * down < (*newest - ahead + 1) * up
            {
                if !output.push(Tuple::row(to.time(*next as i64))) {
                    break 'turn;
                }
                (*next, had_row) = (*next + 1, true);
            }
            let Some(tuple) = input.offer() else { break };
            if tuple.is_gap {
                if stretch.is_some_and(|(next, _)| had_row && !output.push(Tuple::gap(to.time(next as i64))))
                {
                    break;
                }
                (stretch, had_row) = (None, false);
            } else if let Some((_, newest)) = &mut stretch {
                *newest += 1;
            } else {
                let first = i128::from(from.index_from(tuple.time));
                stretch = Some((-(-(first + behind) * up).div_euclid(down), first));
            }
            input.pop();
        }
        output.advance(input.progress().min(stretch.map_or(Time::NEVER, |(next, _)| to.time(next as i64))));
    })
}
