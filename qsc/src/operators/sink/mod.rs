//! A sink as a node and as a step. Its connector says where the rows go.

use super::prelude::*;

#[derive(Debug)]
pub struct Deliver;

impl Operator for Deliver {
    fn facts(&self, draft: &Draft) -> Facts {
        Facts {
            name: "sink",
            marks: Marks::Ignores,
            silence: Vec::new(),
            leaves_gaps: false,
            yields: Yield::Fixed,
            mean_rate: MeanRate::Fastest,
            ends: None,
            start_up: Span::ZERO,
            warm_ups: Vec::new(),
            keys: draft.inputs[0].facts.keys.clone(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        Vec::new()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged()
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        if builder.node.beat.is_some() && builder.node.clock == Clock::Grid(Span::ZERO) {
            builder.rely_on_clock(builder.first());
        }
        let step = Step { end: Some(End::Sink), ..builder.after(builder.first(), "", Deliver) };
        Ok(builder.finish(step, None))
    }
}

impl Work for Deliver {
    fn traits(&self, _: &Step) -> Traits {
        Traits::row_by_row(Rows::Passed)
    }

    fn identity(&self) -> Identity {
        Identity::new("sink", "Sink")
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        inputs[0].fill(true);
        Trim::whole(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0))
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    /// Tuples that come one by one share no call and no line of the cache.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let alone = if site.input(0).traits().pace == Pace::Sparse { 32.0 } else { 0.0 };
        Estimate::per_tuple(site.writing() + alone, Unmeasured::Nothing)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let is_port = site.node().connector().and_then(Connector::in_library) == Some(InLibrary::Port);
        let per_input = usual(if is_port { 190.0 + 1.5 * site.row().copying() } else { 0.0 });
        // One that discards takes blocks.
        let blocks = if !is_port && site.input(0).suits_blocks(true) { 220.0 } else { 0.0 };
        Instructions { per_turn: usual(80.0) + rare(blocks), ..Instructions::per_tuple(per_input) }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(500)
    }

    fn emit(&self, _: &mut Code) -> Option<Stage> {
        None
    }

    /// It keeps a value back for `hold`, which gives a constant delay.
    fn model(&self, setting: &mut Setting) -> Model {
        let hold = setting.hold;
        Box::new(move |release, inputs, _| {
            let is_due = |input: &Reader| hold == Span::ZERO || input.progress() + hold <= release;
            while is_due(&inputs[0]) && inputs[0].pop().is_some() {}
        })
    }
}
