//! The step that marks a silence of this length as a gap.

use crate::operators::prelude::*;

#[derive(Debug)]
pub struct Timeout(pub Span);

impl Work for Timeout {
    fn traits(&self, _: &Step) -> Traits {
        Traits { pace: Pace::Bounded, ..Traits::row_by_row(Rows::Passed) }
    }

    fn identity(&self) -> Identity {
        Identity::new("timeout", tuple("Timeout", &[&self.0]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::copying(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).plus(site.density(0).silences(self.0)))
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(8.0 + 2.0 * site.writing(), Unmeasured::Nothing)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let per_input = usual(TAKING + 40.0 + site.giving()) + rare(site.giving());
        Instructions { per_turn: usual(60.0 + site.giving()), per_input, per_output: Count::ZERO }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(1200)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let after = span(self.0);
        let is_default = code.node().as_source().is_some_and(|source| source.timeout.is_none());
        let patient = is_default.then(|| quote!(.once_it_has_spoken()));
        code.stage(quote!(ops::Timeout::new(#after) #patient))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        // The statistics of the average rate count the markers among the tuples.
        let after = setting.is_free().then_some(self.0);
        setting.as_declared(timed(move |tuple, due| {
            *due = after.filter(|_| !tuple.is_gap).map(|after| Tuple::gap(tuple.time + after));
            Some(tuple)
        }))
    }
}
