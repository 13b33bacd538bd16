//! The step that reads its input off at the instants of its own clock.

use crate::ir::model::Grid;
use crate::operators::join::{Reconstruction, SignalModel};
use crate::operators::prelude::*;

#[derive(Debug)]
pub struct Regrid(pub Reconstruction);

impl Work for Regrid {
    fn traits(&self, step: &Step) -> Traits {
        Traits { reads_ahead: true, rows: Rows::Copied, ..Traits::summarising(Pace::Clocked, step.reach()) }
    }

    fn identity(&self) -> Identity {
        Identity::new(format!("regrid {}", self.0.state_key()), tuple("Regrid", &[&self.0]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::copying(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        let flow =
            FlowModel::Clock { earliest: 0.0, latest: 0.0, rows: None, stutters: self.0.has_exact_hits() };
        Output::new(site.step().on_its_clock(), flow)
    }

    fn state(&self, site: &Site) -> State {
        State::of(self.0.bytes(site.given_row(0)))
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let (taking, giving) = self.0.costs(site.row());
        let per_output = giving + site.writing() + 20.0;
        Estimate { per_output, ..Estimate::per_tuple(taking, Unmeasured::Nothing) }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let (taking, giving) = self.0.instructions(site.row());
        // It finds its place on the clock anew after each instant without a value, as those before a kernel is full are.
        let (placing, giving) = (rare(2.0 * site.step().placing()) + 200.0, giving + (80.0 + site.giving()));
        let is_held = matches!(self.0, Reconstruction::Hold { .. }) && !site.meets_gaps();
        let per_output = if is_held { giving } else { giving.or(placing) };
        Instructions { per_turn: placing, per_input: taking, per_output }
    }

    fn footprint(&self, site: &Site) -> Footprint {
        self.0.adding_to(Footprint::of(4400), site.given_row(0))
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let grid = grid_of(code.step());
        Some(Stage { operator: quote!(ops::Regrid::new(#grid)), input: self.0.emit(code, 0) })
    }

    fn model(&self, setting: &mut Setting) -> Model {
        setting.as_declared(model(SignalModel::new(&self.0, setting.input(0)), Grid::of(setting.step())))
    }
}

fn model(mut signal: SignalModel, grid: Grid) -> Model {
    // The number of the next instant, unless that is to be found anew from `resume` on.
    let (mut next, mut resume, mut had_row) = (None, Time::MIN, false);
    Box::new(move |_, inputs, output| {
        let input = &mut inputs[0];
        output.start = input.start;
        while let change = signal.next_change(input)
            && change != Time::MIN
        {
            let index = *next.get_or_insert_with(|| grid.index_from(change.max(resume)));
            let time = grid.time(index);
            let is_settled = signal.seek(time, input);
            output.advance(time.min(input.progress()));
            if !is_settled {
                return;
            }
            let has_row = signal.is_defined(time, input);
            let tuple = Tuple { is_gap: !has_row, ..Tuple::row(time) };
            if !(if has_row || had_row { output.push(tuple) } else { output.spend() }) {
                return;
            }
            (next, resume, had_row) = (has_row.then_some(index + 1), time.next(), has_row);
        }
    })
}
