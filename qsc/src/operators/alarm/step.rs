//! The step that gives an alarm's changes.

use super::warming::Warming;
use super::{Alarm, Debounce, OnNull};
use crate::operators::prelude::*;

variants!(OnNull: Set => "Set", Clear => "Clear", Hold => "Hold");
fields!(Debounce => "Debounce", set_after => "set_after", clear_after => "clear_after", on_null => "on_null");
fields!(Alarm => "Alarm", conditions => "conditions", debounce => "debounce"; but is_timed, resumes, warming);

impl Alarm {
    /// Its conditions, and what it does during a warm-up.
    pub fn conditions_cost(&self) -> f64 {
        exprs_cost(self.exprs()) + if self.warming.is_some() { 12.0 } else { 0.0 }
    }

    /// The instructions for the conditions of a tuple, and for the latch.
    pub fn judging(&self) -> Count {
        computing(self.exprs()) + if self.warming.is_some() { 260.0 } else { 130.0 }
    }

    pub fn policy(&self) -> TokenStream {
        let Debounce { set_after, clear_after, on_null } = self.debounce;
        let ([set, clear], on_null) = ([set_after, clear_after].map(span), ident(&format!("{on_null:?}")));
        let [sets, clears] = self.is_timed;
        let timed = (sets || clears).then(|| quote!(.on_steps([#sets, #clears])));
        let warm_up = self.warming.as_ref().map(Warming::limits).map(|limits| quote!(.with(#limits)));
        let resuming = self.resumes.then(|| quote!(.resuming()));
        quote!(ops::Policy::new(ops::Debounce { set_after: #set, clear_after: #clear, on_null: ops::OnNull::#on_null }) #timed #warm_up #resuming)
    }

    /// Adds the function that tests a tuple, and returns its path.
    pub fn emit_conditions(&self, code: &mut Code) -> TokenStream {
        let [set, clear] = self.conditions.each_ref().map(|condition| code.scope().value(condition));
        let parameters = code.parameters(self.exprs());
        let warming = self.warming.as_ref().map(|warming| warming.call(code.scope()));
        let rest = quote!((#parameters) -> ops::Conditions { ops::Conditions::new(#set, #clear) #warming });
        code.function("conditions", "What sets and what clears", rest)
    }
}

impl Work for Alarm {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Sparse, Span::ZERO)
    }

    fn identity(&self) -> Identity {
        Identity::new("alarm", tuple("Alarm", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::whole(needed, self.exprs(), &mut inputs[0])
    }

    /// A tuple causes one change at most, before the next comes. The first gives the first state too.
    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).plus(Envelope::at_once(2.0)))
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(12.0 + site.writing() + self.conditions_cost(), Unmeasured::WorstCase)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        // A tuple may end one wait, and change the alarm again.
        let per_input = self.judging() + TAKING + rare(2.0 * site.giving() + 40.0);
        Instructions { per_turn: usual(40.0) + rare(site.giving()), per_input, per_output: Count::ZERO }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(1300).computing(&self.conditions)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let output = code.output_type();
        let rest = quote!((active: bool) -> #output { #output { active: Some(active) } });
        let row = code.function("result", "The row for a state of", rest);
        let (conditions, policy) = (self.emit_conditions(code), self.policy());
        code.stage(quote!(ops::Alarm::new(#conditions, #row, #policy)))
    }

    /// It changes at any tuple, or some time into a gap or after a step.
    fn model(&self, setting: &mut Setting) -> Model {
        let after = if setting.is_free() { self.debounce.set_after } else { Span::ZERO };
        let (mut changing, is_timed) = (setting.condition(), self.is_timed[0]);
        setting.as_declared(timed(move |tuple, due| {
            let changes = (after == Span::ZERO || !tuple.is_gap) && changing.is_high();
            let waits = after > Span::ZERO && (tuple.is_gap || is_timed && !changes);
            *due = waits.then(|| Tuple::row(tuple.time + after));
            changes.then_some(Tuple::row(tuple.time))
        }))
    }
}
