//! The step by which an alarm sees a silent sensor, though the operators between them drop its gap markers.

use crate::operators::prelude::*;

/// Passes on its first input, with a gap marker where the source at its second is silent for `timeout`.
#[derive(Clone, Copy, Debug)]
struct Watch {
    timeout: Span,
    until_first_row: bool,
}

/// `from`, with a gap marker for each silence of the node's sensors.
pub fn watched(builder: &mut Builder, mut from: StepId) -> StepId {
    for (sensor, timeout, shows) in std::mem::take(&mut builder.sensors) {
        let work = Watch { timeout, until_first_row: shows == Shows::AfterFirstRow };
        let mut step = Step { marks_gaps: true, ..builder.after(from, "watched", work) };
        step.inputs.push(Port::new(sensor, Span::ZERO));
        from = builder.add(step);
    }
    from
}

impl Work for Watch {
    fn traits(&self, _: &Step) -> Traits {
        Traits { pace: Pace::Bounded, keeps_clock: None, ..Traits::row_by_row(Rows::Passed) }
    }

    fn identity(&self) -> Identity {
        Identity::new(format!("watch {}", self.until_first_row), "Watch")
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::copying(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).plus(site.density(1).silences(self.timeout)))
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let per_tuple = 8.0 + 2.0 * site.writing();
        Estimate::per_tuple(per_tuple, Unmeasured::Work { per_tuple, per_turn: 0.0 })
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        Instructions::per_tuple(usual(2.0 * TAKING + 80.0 + site.giving()) + rare(site.giving()))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(1500)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let timeout = span(self.timeout);
        let watching = ident(if self.until_first_row { "UntilFirstRow" } else { "Always" });
        let operator = quote!(ops::Watch::new(#timeout, ops::Watching::#watching));
        Some(Stage { operator, input: nested(&code.readers) })
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let model = model(setting.is_free().then_some(self.timeout), self.until_first_row);
        setting.counted(model, setting.volume().is_some(), Some(0))
    }
}

/// Under the average rate there is no `timeout`, since its statistics count the markers among the tuples.
fn model(mut timeout: Option<Span>, until_first_row: bool) -> Model {
    let mut deadline = None;
    Box::new(move |_, inputs, output| {
        let [input, sensor] = inputs else { unreachable!("it watches a sensor") };
        output.start = input.start;
        loop {
            while let Some(tuple) = sensor.pop_until(deadline.unwrap_or(Time::NEVER)) {
                deadline = timeout.filter(|_| !tuple.is_gap).map(|silence| tuple.time + silence).or(deadline);
            }
            let unbroken = timeout.map_or(Time::NEVER, |timeout| sensor.progress() + timeout);
            let horizon = deadline.unwrap_or(unbroken);
            if input.progress() > horizon {
                if deadline.take_if(|_| sensor.progress() > horizon).is_none() {
                    return output.advance(horizon);
                }
                output.push(Tuple::gap(horizon));
                continue;
            }
            let Some(tuple) = input.pop() else { return output.advance(input.progress()) };
            output.push(tuple);
            if until_first_row {
                (timeout, deadline) = (None, None);
            }
        }
    })
}
