//! The step that drops the rows which temporal functions have repeated.

use crate::operators::prelude::*;

#[derive(Debug)]
pub struct Given {
    /// It is false in those.
    pub column: usize,
    /// How many tuples each of the others can have become.
    pub tuples: f64,
}

impl Work for Given {
    fn traits(&self, _: &Step) -> Traits {
        Traits { pace: Pace::Bounded, ..Traits::row_by_row(Rows::Passed) }
    }

    fn identity(&self) -> Identity {
        Identity::new("given", "Given")
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        inputs[0][self.column] = true;
        Trim::copying(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).times((1.0 + 1e-9) / self.tuples))
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(8.0 + site.writing(), Unmeasured::Nothing)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        Instructions::in_slices(usual(site.passing() + 12.0))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(800)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (row, field) = (code.input_type(0), &code.scope().columns[self.column]);
        let test = code.function(
            "given",
            "Whether its input has this row, for",
            quote!((row: &#row) -> bool { sql::is_true(row.#field) }),
        );
        code.stage(quote!(ops::temporal::Given(#test)))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        setting.as_declared(transfer(|tuple| (!tuple.is_repeated).then_some(tuple)))
    }
}
