//! The step that passes the tuples around each edge.

use super::Shot;
use crate::operators::prelude::*;

fields!(Shot => "Shot", before => "before", after => "after", holdoff => "holdoff");

impl Work for Shot {
    fn traits(&self, _: &Step) -> Traits {
        Traits { pace: Pace::Bounded, reads_ahead: true, ..Traits::row_by_row(Rows::Copied) }
    }

    fn identity(&self) -> Identity {
        Identity::new("capture", tuple("Capture", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        inputs[1].fill(true);
        Trim::copying(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0))
    }

    /// What comes before an edge waits in its input's ring.
    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(12.0 + site.writing(), Unmeasured::Nothing)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        Instructions {
            per_turn: usual(80.0),
            ..Instructions::per_tuple(usual(TAKING + 90.0 + site.giving()))
        }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(2000)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let edges = code.input_type(1);
        let [before, after, holdoff] = [self.before, self.after, self.holdoff].map(span);
        let rest = quote!((row: &#edges) -> bool { sql::is_true(row.edge) });
        let triggers = code.function("triggers", "Whether this is an edge for", rest);
        let operator = quote!(ops::Capture::new(#triggers, ops::Shot { before: #before, after: #after, holdoff: #holdoff }));
        Some(Stage { operator, input: nested(&code.readers) })
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let model = model(setting, *self);
        setting.counted(model, setting.volume().is_some(), setting.unless_declared(Some(0)))
    }
}

fn model(setting: &mut Setting, shot: Shot) -> Model {
    let (mut rising, passes_all) = (setting.condition(), !setting.is_free());
    // Up to when shots reach.
    let (mut covered, mut is_open) = (Time::MIN, false);
    Box::new(move |_, inputs, output| {
        let [input, trigger] = inputs else { unreachable!("a capture has a trigger") };
        while input.progress() > Time::MIN {
            let (time, horizon) = (input.progress(), input.progress() + shot.before);
            while let Some(tuple) = trigger.pop_until(horizon) {
                if !passes_all && rising.is_high() {
                    covered = tuple.time + shot.after;
                }
            }
            let is_known = time <= covered || trigger.progress() > horizon;
            let Some(tuple) = is_known.then(|| input.pop()).flatten() else { break };
            let passes = passes_all || time <= covered && !tuple.is_gap;
            if std::mem::replace(&mut is_open, passes) || passes {
                output.push(if passes { tuple } else { Tuple::gap(time) });
            }
        }
        output.follow(input);
    })
}
