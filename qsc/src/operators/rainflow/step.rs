//! The step that counts cycles.

use super::Rainflow;
use crate::operators::keyed::model::Due;
use crate::operators::prelude::*;

fields!(Rainflow => "Rainflow", load => "load", gate => "gate", max_open => "max_open");

impl Work for Rainflow {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Clocked, Span::ZERO)
    }

    /// Its gate and its room can be edited without losing what is open.
    fn identity(&self) -> Identity {
        Identity::new(format!("rainflow {}", expr_key(&self.load)), self.encode())
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::whole(needed, [&self.load], &mut inputs[0])
    }

    /// A row takes at least one reversal, which was open before or has come with a tuple since.
    fn output(&self, site: &Site) -> Output {
        Output::new(site.density(0).plus(Envelope::at_once(self.max_open as f64)), FlowModel::Bursts)
    }

    fn state(&self, _: &Site) -> State {
        let terms = vec![("distribution", format!("max_open = {}", self.max_open))];
        State::of(Bytes(8).times(self.max_open + 1)).because(counted(self.max_open, "open reversal"), terms)
    }

    /// With a branch mispredicted for each reversal and each cycle.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::keyed(30.0 + expr_cost(&self.load), 20.0 + site.writing())
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let taking = computing([&self.load])
            + (TAKING + 110.0 + 2.0 * soft::EXTREME + soft::ADD + 4.0 * soft::COMPARE);
        let giving = usual(110.0 + 2.0 * soft::COMPARE + soft::ADD + soft::MIDPOINT + site.giving());
        Instructions {
            per_turn: usual(60.0 + 2.0 * soft::COMPARE),
            per_input: taking,
            per_output: giving.rarely(),
        }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(3000).computing([&self.load])
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (parameters, body) = (code.parameters([&self.load]), code.scope().value(&self.load));
        let load = code.function("load", "The load of", quote!((#parameters) -> f64 { #body }));
        let (output, names) = (code.output_type(), super::COLUMNS.map(ident));
        let values = names.iter().map(|name| quote!(#name)).enumerate();
        let row = code.names.fields(code.step().row).whole_row(output, values);
        let row = code.function(
            "cycle",
            "The row for a cycle of",
            quote!(([#(#names),*]: [f64; 3]) -> #output { #row }),
        );
        let why = "`max_open` reversals, and the one that pushes the oldest out.";
        let (reversals, gate) =
            (code.slab("state", quote!(f64), self.max_open + 1, why), float(self.gate, ""));
        code.stage(quote!(ops::Rainflow::new(#load, #row, #gate, #reversals.take(0.0))))
    }

    /// Each tuple is a reversal. The scenario says when all that are open give their rows.
    fn model(&self, setting: &mut Setting) -> Model {
        let (mut closing, most) = (setting.variable(setting.scenario.passing, self.max_open), self.max_open);
        let (mut open, mut current) = (0, None::<Due>);
        let model: Model = Box::new(move |_, inputs, output| {
            let input = &mut inputs[0];
            output.start = input.start;
            while current.as_mut().is_none_or(|due| due.work_off(output)) {
                current = None;
                let Some(tuple) = input.pop() else { return output.follow(input) };
                open += u64::from(!tuple.is_gap);
                let rows = if closing.is_high() { open } else { open.saturating_sub(most) };
                open -= rows;
                current = Some(Due { time: tuple.time, rows, freed: 0 });
            }
        });
        setting.counted(model, true, None)
    }
}
