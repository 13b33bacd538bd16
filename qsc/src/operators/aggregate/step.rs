//! The step that gives a row for each window.

use super::{Aggregate, window_model};
use crate::operators::prelude::*;
use crate::operators::select;

#[derive(Debug)]
pub struct Windows {
    pub aggregate: Aggregate,
    /// Whether it gives rows while its input is silent.
    pub ticks: bool,
}

impl Work for Windows {
    fn traits(&self, _: &Step) -> Traits {
        let pace = if self.ticks { Pace::Ticking(self.aggregate.every) } else { Pace::Clocked };
        let intake =
            Intake::Consumer.if_short(self.aggregate.arguments(), !self.aggregate.banked_sums().is_empty());
        Traits { intake, ..Traits::summarising(pace, self.aggregate.reach()) }
    }

    fn identity(&self) -> Identity {
        let Self { aggregate, ticks: _ } = self;
        let state = format!("aggregate {} {}", aggregate.window.0, aggregate.state_key());
        Identity::new(state, tuple("Aggregate", &[aggregate])).behind_windows(aggregate.behind.is_some())
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        self.aggregate.trim(needed, &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        // The first row of inner windows comes at the end of the time that it covers.
        let covered = self.aggregate.behind.map_or(0.0, |inner| inner.every.seconds());
        let latest = self.aggregate.window.seconds();
        let flow = match self.aggregate.heeds_gaps(site.input(0).marks_gaps) {
            true => FlowModel::Clock { earliest: latest - covered, latest, rows: None, stutters: false },
            // Windows over events begin with the source, whenever the first event comes.
            false => FlowModel::Source,
        };
        Output::new(site.step().on_its_clock().widened(self.aggregate.stretch()), flow)
    }

    fn state(&self, site: &Site) -> State {
        let pane = self.aggregate.pane_bytes();
        self.aggregate.with_values(
            site,
            1,
            State { widest: pane, ..State::of(pane.times(self.aggregate.panes())) },
        )
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let ((add, merge), [outer, inner]) = (self.aggregate.costs(), self.aggregate.zone_costs());
        // Up to two panes end in each window, with four merges each.
        let per_output =
            2.0 * (add + 4.0 * merge) + outer + site.writing() + exprs_cost(&self.aggregate.entries);
        let per_tuple = branches_cost(self.aggregate.arguments()) + inner;
        let unmeasured = Unmeasured::Work { per_tuple, per_turn: per_output };
        self.aggregate.with_ranking(
            site,
            1,
            Estimate { fixed: 0.0, per_input: add + inner, per_output, unmeasured },
        )
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let (aggregate, summing) = (&self.aggregate, self.aggregate.summing());
        // A second pane ends in each window unless `every` divides it. One that slides takes four merges.
        let panes = if aggregate.window.0 % aggregate.every.0 == 0 { 1.0 } else { 2.0 };
        let merges = if aggregate.panes() == 0 { 0.0 } else { 4.0 };
        let pane = summing.hold + (summing.merge + summing.copy) * merges + summing.copy * 2.0 + 330.0;
        let per_output = pane * panes + computing(&aggregate.entries) + site.giving();
        // After a gap it finds the next window's end, and counts those that it has missed.
        let missing = if aggregate.heeds_gaps(site.input(0).marks_gaps) { 7.0 } else { 1.0 };
        let opening = rare(soft::DIVIDE_64 * missing);
        let [in_a_turn, resuming] =
            site.resumptions().map(|count| (summing.copy * 2.0 + 300.0).rarely() * count);
        let per_input = summing.add + summing.hold + summing.centre * (1.0 / 16.0) + resuming + 20.0;
        let per_output = per_output + opening * if site.meets_gaps() { 0.5 } else { 0.0 };
        let per_turn = opening
            + in_a_turn
            + summing.centre
            + summing.copy * 2.0
            + 250.0
            + if panes > 1.0 { pane } else { Count::ZERO };
        aggregate.with_ranking_instructions(site, 1, Instructions { per_turn, per_input, per_output })
    }

    fn footprint(&self, _: &Site) -> Footprint {
        self.aggregate.footprint(4800)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let aggregate @ Aggregate { window, every, .. } = &self.aggregate;
        let bank = self.aggregate.banked_sums();
        let summary = code.summary(aggregate, "pane", None, &bank);
        let why =
            format!("Earlier panes of a window of {window} every {every}: three blocks of half a window.");
        let panes = code.slab("state", quote!(#summary), aggregate.panes(), &why);
        let ((windows, behind), simd) = (aggregate.windows(), select::simd(code, !bank.is_empty()));
        let gaps = gaps(aggregate.heeds_gaps(code.input(0).marks_gaps));
        let values = code.values(aggregate, 1);
        code.stage(
            quote!(ops::Aggregate::new(#windows, #gaps, #panes.take(window::Summary::EMPTY)) #behind #simd #values),
        )
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let Aggregate { window, every, behind, .. } = self.aggregate;
        let has_gaps = self.aggregate.heeds_gaps(setting.input(0).marks_gaps);
        let inner = behind.map(|inner| inner.every);
        setting.as_declared(window_model([window, every], None, has_gaps, inner))
    }
}
