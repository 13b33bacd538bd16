//! An `aggregate` over the cycles in which a condition holds.

use super::aggregate::Aggregate;
use super::prelude::*;

/// Each cycle has a tuple within it, and one after.
pub const SHARE: Fraction = Fraction::new_raw(1, 2);

#[derive(Clone, Debug)]
pub struct Cycles {
    /// Its `window` is the longest cycle.
    pub aggregate: Aggregate,
    pub condition: Expr,
}

fields!(Cycles => "Cycles", aggregate => "aggregate", condition => "condition");

pub fn typed(typing: &mut Typing, entries: &[Entry], condition: &Sql, longest: Span) -> Result<Typed> {
    let (binder, input) = (&mut typing.binder, typing.inputs[0]);
    let condition = binder.condition(condition)?;
    (binder.context, binder.weighs_steps) = (Context::Cycle, !typing.query.is_clocked(input));
    binder.may_keep_values = true;
    let (aggregate, schema) = Aggregate::new(longest, longest).of(entries, Class::Step, binder)?;
    let rate = input.rate.times(SHARE).unwrap_or(input.rate);
    Ok(Typed::new(Cycles { aggregate, condition }, schema, rate, Timestamps::Own))
}

impl Operator for Cycles {
    fn facts(&self, draft: &Draft) -> Facts {
        Facts {
            name: "aggregate",
            marks: Marks::Heeds,
            silence: vec![Shows::Never],
            leaves_gaps: false,
            yields: Yield::Values,
            mean_rate: MeanRate::AtMost(Some(SHARE), None),
            ends: None,
            start_up: self.aggregate.window,
            warm_ups: self.aggregate.warm_ups(draft.warm_ups(0), false),
            keys: Vec::new(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        [self.aggregate.exprs(), vec![&self.condition]].concat()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().windowed(self.aggregate.window).filtered(self.exprs(), false)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let mut work = self.clone();
        let from =
            builder.tracked(builder.first(), work.aggregate.arguments_mut().chain([&mut work.condition]));
        let step = builder.summarising(from, work);
        Ok(builder.finish(step, None))
    }
}

impl Work for Cycles {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Sparse, self.aggregate.window)
    }

    fn identity(&self) -> Identity {
        let state = format!("cycles {} {}", self.aggregate.window.0, self.aggregate.state_key());
        Identity::new(state, tuple("Cycles", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        note_reads([&self.condition], &mut inputs[0]);
        self.aggregate.trim(needed, &mut inputs[0])
    }

    /// Between two rows, one tuple ends a cycle or follows a cut, and another begins the next.
    fn output(&self, site: &Site) -> Output {
        Output::share(Envelope::new(site.density(0).burst / 2.0 + 1.5, site.density(0).rate / 2.0))
    }

    fn state(&self, site: &Site) -> State {
        let pane = self.aggregate.pane_bytes();
        self.aggregate.with_values(site, 1, State { widest: pane, ..State::of(pane) })
    }

    /// Every other tuple can end a cycle, and so can the first of a turn.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let (add, merge) = self.aggregate.costs();
        let fixed = merge + site.writing() + exprs_cost(&self.aggregate.entries);
        let each = 4.0 + add + expr_cost(&self.condition) + fixed / 2.0;
        let (waiting, ranking) = self.aggregate.ranking(site, 1);
        Estimate { fixed: fixed + waiting, ..Estimate::per_tuple(each + ranking, Unmeasured::WorstCase) }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let (summing, (window, ranking)) =
            (self.aggregate.summing(), self.aggregate.ranking_instructions(site, 1));
        // A cycle takes two tuples.
        let ending =
            (summing.hold + summing.copy + computing(&self.aggregate.entries) + site.giving() + 60.0)
                .rarely();
        let taking = (summing.add + summing.hold + summing.centre * (1.0 / 16.0) + ranking).rarely();
        let per_input = computing([&self.condition]) + (TAKING + 80.0) + taking + ending * 0.5;
        Instructions {
            per_turn: ending + summing.centre + window.rarely(),
            per_input,
            per_output: Count::ZERO,
        }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        self.aggregate.footprint(1500).computing([&self.condition])
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let summary = code.summary(&self.aggregate, "cycle", None, &[]);
        let longest = span(self.aggregate.window);
        let (parameters, body) = (code.parameters([&self.condition]), code.scope().value(&self.condition));
        let rest = quote!((#parameters) -> Option<bool> { #body });
        let holds = code.function("holds", "Whether a tuple is within a cycle of", rest);
        let values = code.values(&self.aggregate, 1);
        code.stage(quote!(ops::Cycles::<queries::#summary, _>::new(#holds, #longest) #values))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let (mut changing, longest, mut held) = (setting.condition(), self.aggregate.window, false);
        let model = timed(move |tuple, due| {
            let holds = !tuple.is_gap && held != changing.is_high();
            match (std::mem::replace(&mut held, holds), holds) {
                (false, true) => *due = Some(Tuple::row(tuple.time + longest)),
                (true, false) => return due.take().map(|_| Tuple::row(tuple.time)),
                _ => {}
            }
            None
        });
        setting.counted(model, true, None)
    }
}
