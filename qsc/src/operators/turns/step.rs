//! The step that finds the pulses, and gives the rows of each window.

use super::{Gathered, OverTurns, Turns};
use crate::operators::prelude::*;
use crate::operators::spectrum::Spectrum;

fields!(Turns => "Turns",
    turns => "turns", per_turn => "per_turn", pulse => "pulse", margin => "margin", shortest => "shortest",
    longest => "longest"
);
variants!(Gathered: Aggregate(aggregate) => "Aggregate", Orders(spectrum, bins) => "Orders");

/// Looking for a pulse in a tuple, and half of judging one.
const WATCHING: f64 = 30.0;

impl Turns {
    fn pulses(&self) -> u64 {
        self.turns * self.per_turn
    }

    /// The samples that a spectrum has room for: those of the longest window, and one on either side.
    fn samples(&self, site: &Site) -> u64 {
        let input = site.input(0);
        let denser = if matches!(input.clock, Clock::Grid(_)) { 1.0 } else { DENSER };
        slots(denser * input.rate.hertz() * self.longest.seconds()) + 3
    }

    /// The floats of a spectrum's state.
    fn kept(&self, spectrum: &Spectrum, site: &Site) -> u64 {
        self.samples(site).saturating_mul(spectrum.signals.len() as u64).saturating_add(self.pulses() + 1)
    }
}

impl Work for OverTurns {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(
            if self.bins().is_some() { Pace::Bounded } else { Pace::Sparse },
            self.turns.longest,
        )
    }

    fn identity(&self) -> Identity {
        let Turns { turns, per_turn, pulse, longest, .. } = &self.turns;
        let gathered = match &self.gathered {
            Gathered::Aggregate(aggregate) => aggregate.state_key(),
            Gathered::Orders(spectrum, _) => {
                format!("orders {}", key_list(spectrum.signals.iter().map(expr_key)))
            }
        };
        let state = format!("turns {turns} {per_turn} {} {} {gathered}", longest.0, expr_key(pulse));
        Identity::new(state, tuple("OverTurns", &[&self.turns, &self.gathered]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        note_reads([&self.turns.pulse], &mut inputs[0]);
        match &mut self.gathered {
            Gathered::Aggregate(aggregate) => aggregate.trim(needed, &mut inputs[0]),
            Gathered::Orders(spectrum, _) => spectrum.trim(needed, inputs),
        }
    }

    /// Windows end at least the shortest apart. A gap marker can follow each row of steps.
    fn output(&self, _: &Site) -> Output {
        let windows = Envelope::new(1.0, 1.0 / self.turns.shortest.seconds());
        match self.bins() {
            Some(bins) => Output::new(windows.times(bins as f64), FlowModel::Bursts),
            None => Output::share(windows.times(2.0).plus(Envelope::at_once(1.0))),
        }
    }

    /// A spectrum also has a place and a weight for each sample.
    fn state(&self, site: &Site) -> State {
        let own = Bytes(256) + site.input_row(0).bytes().times(2);
        match &self.gathered {
            Gathered::Aggregate(aggregate) => {
                let widest = own + aggregate.pane_bytes();
                State { widest, ..State::of(widest) }
            }
            Gathered::Orders(spectrum, bins) => {
                let samples = Bytes(8).times(self.turns.kept(spectrum, site))
                    + Bytes(16).times(self.turns.samples(site));
                let spectra =
                    Bytes(8).times(bins * spectrum.signals.len() as u64) + spectrum.phase_bytes(*bins);
                State { widest: own, ..State::of(own + samples + spectra + Bytes(64).times(spectrum.size)) }
            }
        }
    }

    /// Any turn can end the longest window, and a further one for each shortest that its tuples span.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let turns = &self.turns;
        let (taking, ending, spreading) = match &self.gathered {
            Gathered::Aggregate(aggregate) => {
                let (add, merge) = aggregate.costs();
                (add, 2.0 * add + merge + site.writing() + exprs_cost(&aggregate.entries), 0.0)
            }
            Gathered::Orders(spectrum, bins) => {
                let signals = spectrum.signals.len() as f64;
                let taking = 4.0 * signals + exprs_cost(&spectrum.signals);
                let shaping = 20.0 * (signals * *bins as f64 + turns.pulses() as f64);
                (
                    taking,
                    2.0 * taking + shaping + spectrum.window_cost(*bins, site.writing()),
                    12.0 + 24.0 * signals,
                )
            }
        };
        // A pulse takes two tuples, and only those of a spectrum are known to come evenly.
        let by_time = site.input(0).longest_step().seconds() / turns.shortest.seconds();
        let is_even = matches!(self.gathered, Gathered::Orders(..));
        let share = (0.5 / turns.pulses() as f64).min(if is_even { by_time } else { 1.0 });
        let each = WATCHING + exprs_cost([&turns.pulse, &turns.margin]) + taking + spreading + ending * share;
        let fixed = ending + spreading * turns.samples(site) as f64;
        Estimate { fixed, ..Estimate::per_tuple(each, Unmeasured::WorstCase) }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        // No bare plan has a spectrum.
        let Gathered::Aggregate(aggregate) = &self.gathered else {
            return Instructions::per_tuple(Count::ZERO);
        };
        let (turns, summing) = (&self.turns, aggregate.summing());
        let sharing = soft::FROM_INTEGER + soft::MULTIPLY + soft::ADD + soft::TO_INTEGER;
        let taking = (summing.add + summing.hold + summing.centre * (1.0 / 16.0) + sharing).rarely();
        let ending = (taking * 2.0 + summing.copy + computing(&aggregate.entries) + site.giving()).rarely();
        // A pulse takes two tuples.
        let pulses = expr::instructions::PULSES;
        let edges = rare(pulses.rare) + ending * (1.0 / turns.pulses() as f64);
        let watching = computing([&turns.pulse, &turns.margin])
            + (pulses.usual + TAKING + 180.0 + 3.0 * site.input_row(0).copying());
        let per_turn = rare(pulses.rare) + ending + summing.centre;
        Instructions { per_turn, per_input: watching + taking + edges * 0.5, per_output: Count::ZERO }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        match &self.gathered {
            Gathered::Aggregate(aggregate) => {
                aggregate.footprint(6000).computing([&self.turns.pulse, &self.turns.margin])
            }
            // No bare plan has a spectrum.
            Gathered::Orders(..) => Footprint::default(),
        }
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let Turns { pulse, margin, shortest, longest, .. } = &self.turns;
        let ([turns, per_turn], scope) = ([self.turns.turns, self.turns.per_turn].map(number), code.scope());
        let (parameters, holds, margin) = (code.parameters([pulse]), scope.value(pulse), scope.value(margin));
        let rest = quote!((#parameters) -> (Option<bool>, f64) { (#holds, #margin) });
        let level = code.function("level", "The pulse's condition, and how far it is met, for", rest);
        let [shortest, longest] = [*shortest, *longest].map(span);
        let windows = quote!(ops::TurnWindows { turns: #turns, per_turn: #per_turn, shortest: #shortest, longest: #longest });
        let gather = match &self.gathered {
            Gathered::Aggregate(aggregate) => {
                let summary = code.summary(aggregate, "window", None, &[]);
                quote!(ops::Summed::<queries::#summary>::NEW)
            }
            Gathered::Orders(spectrum, bins) => {
                let [functions, rows, taper, phases] = spectrum.parts(code);
                let why = format!(
                    "The pulses of a window, and for each signal the {} samples of the longest.",
                    self.turns.samples(code)
                );
                let kept = self.turns.kept(spectrum, code);
                let state = code.slab("state", quote!(f64), kept, &why);
                let [signals, bins, angles] =
                    [spectrum.signals.len() as u64, *bins, spectrum.size].map(number);
                let angles =
                    quote!(ops::spectrum::Angles::new(#signals, (#taper, #turns), [#bins, #angles], #phases));
                quote!(ops::spectrum::Orders::new(#functions, (#windows, #rows), #angles, #state.take(0.0)))
            }
        };
        code.stage(quote!(ops::Turns::new(#level, #windows, #gather)))
    }

    /// Once a window is long enough, the scenario ends it. A window that has just begun may also be given up.
    fn model(&self, setting: &mut Setting) -> Model {
        let (Turns { shortest, longest, .. }, bins) = (self.turns.clone(), self.bins());
        let mut is_pulse = setting.condition();
        let (mut first, mut had_row) = (None::<Time>, false);
        let model: Model = Box::new(move |_, inputs, output| {
            loop {
                let cut = first.take_if(|first| inputs[0].progress() > *first + longest);
                let Some(tuple) = cut.map(|first| Tuple::gap(first + longest)).or_else(|| inputs[0].pop())
                else {
                    return output.follow(&inputs[0]);
                };
                let is_due = first.is_some_and(|first| tuple.time - first >= shortest);
                if !tuple.is_gap && is_due && is_pulse.is_high() {
                    (0..bins.unwrap_or(1)).for_each(|_| _ = output.push(Tuple::row(tuple.time)));
                    (first, had_row) = (Some(tuple.time), bins.is_none());
                } else if std::mem::take(&mut had_row) && (tuple.is_gap || is_pulse.is_high()) {
                    output.push(Tuple::gap(tuple.time));
                }
                first = (!tuple.is_gap).then(|| first.unwrap_or(tuple.time));
            }
        });
        setting.counted(model, true, None)
    }
}
