//! The step that drops tuples, and the order in which it makes its tests.

use crate::expr::BinaryOp;
use crate::operators::prelude::*;

/// A sample has a bit for each.
const MOST_CONJUNCTS: usize = 32;

/// Without a condition, it only drops gap markers.
#[derive(Debug)]
pub struct Filter(pub Option<Expr>);

/// A bit for each that calls a function of the user's, which may rely on the conjuncts before it.
pub fn guarded(conjuncts: &[Expr]) -> u32 {
    let calls = |conjunct: &Expr| conjunct.contains(|kind| matches!(kind, Kind::User(..)));
    conjuncts.iter().enumerate().map(|(place, conjunct)| u32::from(calls(conjunct)) << place).sum()
}

impl Filter {
    /// Those of a filter that has several, as they are written. A tuple passes if all are true, so NULL
    /// is like false, and what they remember has been computed by an earlier step.
    pub fn conjuncts(&self) -> Vec<Expr> {
        let Some(condition) = &self.0 else { return Vec::new() };
        let (mut found, mut open) = (Vec::new(), vec![condition]);
        while let Some(part) = open.pop() {
            match &part.kind {
                Kind::Binary(BinaryOp::And, sides) => open.extend(sides.iter().rev()),
                _ => found.push(part.clone()),
            }
        }
        let rest = found.split_off(found.len().min(MOST_CONJUNCTS - 1));
        found.extend(rest.into_iter().reduce(Expr::and));
        if found.len() > 1 { found } else { Vec::new() }
    }

    /// A library has no clock to time its tests with, and nobody to tell.
    fn is_sampled(&self, site: &Site) -> bool {
        !site.query.is_bare && !self.conjuncts().is_empty()
    }

    /// What follows its constructor if it has several conjuncts, whose outcomes it then samples.
    fn sampled(&self, code: &mut Code) -> Option<TokenStream> {
        let tests = Some(self.conjuncts()).filter(|_| self.is_sampled(code))?;
        let parameters = code.parameters(&tests);
        let (places, scope) = ((0..tests.len()).map(number), code.scope());
        let bodies = tests.iter().map(|test| scope.truth(test));
        let rest =
            quote!((number: u8, #parameters) -> bool { match number { #(#places => #bodies,)* _ => true } });
        let function = code.function("conjunct", "For samples: each conjunct, as it is written in", rest);
        let (samples, count, guarded) = (code.samples(1), number(tests.len()), number(guarded(&tests)));
        let sampler = quote!(statistics::Sampler::new(&#samples[0], #count, qsc_host::now));
        Some(quote!(.sampled(ops::Conjuncts::<_, #count, #guarded>::new(#function, #sampler))))
    }
}

impl Work for Filter {
    fn traits(&self, step: &Step) -> Traits {
        let intake = if step.marks_gaps { Intake::Consumer } else { Intake::Selection };
        Traits { intake: intake.if_short(&self.0, false), ..Traits::row_by_row(Rows::Copied) }
    }

    fn identity(&self) -> Identity {
        Identity::new("filter", tuple("Filter", &[&self.0]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::copying(needed, &self.0, &mut inputs[0])
    }

    /// A gap marker takes the place of a tuple.
    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0))
    }

    fn state(&self, site: &Site) -> State {
        State::of(SAMPLES.times(self.is_sampled(site).into()))
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let (tests, branches) = (exprs_cost(&self.0), branches_cost(&self.0));
        if !self.is_sampled(site) {
            let unmeasured = Unmeasured::Work { per_tuple: branches, per_turn: 0.0 };
            return Estimate::per_tuple(site.writing() + tests, unmeasured);
        }
        let (fixed, share) = sampling_cost(tests);
        let each = site.writing() + tests + share;
        Estimate { fixed, ..Estimate::per_tuple(each, Unmeasured::SampledTests { branches }) }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        // Only the first conjunct is sure to be tested.
        let tests = computing(self.0.iter().take(1)) + computing(self.0.iter().skip(1)).rarely();
        Instructions::in_slices(tests + (site.passing() + 16.0 + site.row().copying()))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(600).computing(&self.0)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (sampled, tests) = (self.sampled(code), self.conjuncts());
        let marking = code.step().marks_gaps.then(|| quote!(.marking_gaps()));
        let passes = self.0.as_ref().map_or(quote!(|_, _| true), |condition| {
            let ordered = code.tuning().order.iter().map(|&test| tests[test].clone()).reduce(Expr::and);
            let parameters = code.parameters([condition]);
            let body = code.scope().truth(ordered.as_ref().unwrap_or(condition));
            code.function("passes", "The condition of", quote!((#parameters) -> bool { #body }))
        });
        code.stage(quote!(ops::Filter::new(#passes) #marking #sampled))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let mut passing =
            if self.0.is_some() { setting.condition() } else { setting.variable(Bias::Most, 0) };
        let (marks_gaps, mut is_in_gap) = (setting.step().marks_gaps, false);
        setting.as_declared(transfer(move |tuple| {
            let passes = !tuple.is_gap && passing.is_high();
            let opens_gap = marks_gaps && !passes && !is_in_gap;
            is_in_gap = !passes;
            (passes || opens_gap).then_some(Tuple { is_gap: opens_gap, ..tuple })
        }))
    }
}
