//! The step of a `match`. A last input, beyond those with tuples, has the punctuations that free its keys.

use super::{Band, Match, Window};
use crate::operators::keyed::model::{Effect, Merging};
use crate::operators::keyed::tables;
use crate::operators::prelude::*;

/// What a window knows of a tuple, and of the tuples of a key.
const LINK: Bytes = Bytes(24);
const LIST: Bytes = Bytes(16);
/// The nanoseconds for a cell of a cache.
const CELL: f64 = 30.0;

fields!(Match => "Match",
    windows => "windows", columns => "columns", max_groups => "max_groups", bands => "bands", on => "on"
);
fields!(Window => "Window", key => "key", within => "within", max_per_key => "max_per_key");
fields!(Band => "Band", from => "from", to => "to", least => "least", most => "most");

/// A count, and a slot in each of the other inputs, for each cell.
pub fn cache_bytes(cells: u64, inputs: usize) -> Bytes {
    Bytes(1 + 4 * (inputs as u64 - 1)).times(cells)
}

/// The time that the smallest window of a `match` has room for, so that a shorter one saves nothing.
pub fn least_lag(input: Envelope) -> Span {
    let tuples = (AT_A_JOIN - SPARE) as f64 / DENSER - input.burst;
    Span::of_seconds(tuples / input.rate).max(Span(1)).round_down(2)
}

impl Match {
    /// The rows of one tuple: one for each choice of a partner from every other window.
    fn partners(&self, site: &Site, port: usize) -> f64 {
        let of_one_key = |(other, window): (usize, &Window)| {
            let by_density = window.within.map(|within| site.density(other).within(within).floor());
            let declared = window.max_per_key.map(|most| most as f64);
            declared.into_iter().chain(by_density).reduce(f64::min).unwrap_or(1.0)
        };
        self.windows.iter().enumerate().filter(|(other, _)| *other != port).map(of_one_key).product()
    }

    /// The keys and the tuples of a window, with room for a replay that is denser than declared.
    fn room(&self, window: &Window, input: Envelope) -> (u64, u64) {
        let by_density =
            window.within.map(|within| (slots(DENSER * input.within(within)) + SPARE).max(AT_A_JOIN));
        let groups = if window.key.is_empty() { Some(1) } else { self.max_groups };
        let by_keys = groups.zip(window.max_per_key).map(|(groups, each)| groups.saturating_mul(each));
        let tuples = by_density.into_iter().chain(by_keys).min().unwrap_or(1).min(1 << 48);
        (groups.unwrap_or(tuples).min(tuples), tuples)
    }

    fn table(&self, site: &Site, port: usize) -> KeyTable {
        let (window, input) = (&self.windows[port], site.density(port));
        let TableTuning { reach, cells, .. } = site.tuning().table(port);
        let (keys, tuples) = self.room(&Window { within: reach.or(window.within), ..window.clone() }, input);
        let table = KeyTable::new(site, port, &window.key, keys, LIST);
        KeyTable {
            is_ordered: table.is_ordered && window.within.is_none(),
            witnesses: reach
                .map_or(0, |_| tables::witnesses(input, window.within, site.declared(self).max_groups)),
            is_sampled: self.windows.len() > 2 && !site.query.is_bare,
            cells,
            cache: cache_bytes(cells, self.windows.len()),
            tuples,
            tuple: LINK + Bytes(site.input_row(port).bytes().0 - 8),
            ..table
        }
    }

    fn reasoning(&self, site: &Site, port: usize, table: &KeyTable) -> Reasoning {
        let (window, name) = (&self.windows[port], &site.query.nodes[site.node().inputs[port]].name);
        let bounds = [("max_groups", self.max_groups), ("max_per_key", window.max_per_key)];
        let declared: Vec<String> =
            bounds.iter().filter_map(|(key, most)| Some(format!("{key} = {}", (*most)?))).collect();
        let spans = site.tuning().table(port).reach.into_iter().chain(window.within);
        let mut terms: Vec<Term> = spans.map(|span| density(site.density(port), span)).collect();
        terms.extend((!declared.is_empty()).then(|| ("distribution", declared.join(", "))));
        let holds = format!("{} of {name}{}", counted(table.tuples, "tuple"), table.aids());
        Reasoning { holds, bytes: table.bytes(), terms }
    }
}

impl Work for Match {
    fn traits(&self, _: &Step) -> Traits {
        let longest = self.windows.iter().filter_map(|window| window.within).max();
        Traits::summarising(Pace::Clocked, longest.unwrap_or_default())
    }

    fn identity(&self) -> Identity {
        let keys = key_list(self.windows.iter().map(|window| columns_key(&window.key)));
        Identity::new(format!("match {keys}"), tuple("Match", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        // A column that a hand-over brought back would be NULL for as long as a key stays open.
        if self.is_endless() {
            needed.fill(true);
        }
        for (window, input) in self.windows.iter().zip(&mut *inputs) {
            window.key.iter().for_each(|&column| input[column] = true);
        }
        Trim::combining(&self.columns, needed, inputs)
    }

    /// Its effort has the tuples that expire, and the keys that are closed.
    fn output(&self, site: &Site) -> Output {
        let ports = || 0..self.windows.len();
        let rows = ports().map(|port| site.density(port).times(self.partners(site, port))).sum();
        let open =
            |port: usize| self.windows[port].within.map_or(self.max_groups.unwrap_or(1) as f64, |_| 0.0);
        let leaving = ports().map(|port| site.density(port).plus(Envelope::at_once(open(port))));
        Output { effort: Some(leaving.fold(rows, Envelope::plus)), ..Output::share(rows) }
    }

    fn state(&self, site: &Site) -> State {
        let tables: Vec<KeyTable> = (0..self.windows.len()).map(|port| self.table(site, port)).collect();
        let reasons =
            tables.iter().enumerate().map(|(port, table)| self.reasoning(site, port, table)).collect();
        State { tables, reasons, ..State::NONE }
    }

    fn cost(&self, site: &Site, State { tables, .. }: &State) -> Estimate {
        let count = |test: fn(&KeyTable) -> bool| tables.iter().filter(|table| test(table)).count() as f64;
        let keeping = (0..tables.len()).map(|port| moving_cost(site.input_row(port))).fold(0.0, f64::max);
        let probing = tables.iter().map(KeyTable::finding_cost).sum::<f64>();
        let turning = 15.0 * (tables.len() + self.bands.len()) as f64;
        // Every probe is made, so no order is worse. Each cache misses, and has to follow each key.
        let upkeep = count(|table| table.cells > 0) * (CELL + 2.0 * probing);
        let sampling = if tables[0].is_sampled { sampling_cost(probing).1 } else { 0.0 };
        let [finding, changing, watching] = tables::costs(tables);
        let watching =
            watching + if count(|table| table.witnesses > 0) > 0.0 { probing + upkeep } else { 0.0 };
        let taking = turning + probing + changing + keeping + watching + sampling + upkeep;
        let fixed = count(|table| table.is_sampled) * sampling_cost(taking).0;
        let giving = (turning + site.writing()).max(finding + changing + upkeep);
        Estimate { fixed, ..Estimate::keyed(taking, giving) }
    }

    fn instructions(&self, site: &Site, state: &State) -> Instructions {
        let [finding, changing] = tables::instructions(&state.tables);
        let keeping = (0..state.tables.len()).map(|port| site.input_row(port).copying()).fold(0.0, f64::max);
        let probing = finding * state.tables.len() as f64;
        let turning = 130.0 * state.tables.len() as f64 + 60.0 * self.bands.len() as f64;
        // Each cache misses, and has to follow each key.
        let upkeep = (probing * 2.0 + 100.0).rarely()
            * state.tables.iter().filter(|table| table.cells > 0).count() as f64;
        let per_input = probing + changing + upkeep + (TAKING + 200.0 + turning + 2.0 * keeping);
        let per_output =
            (finding + changing + upkeep + 100.0).or(usual(turning + site.giving() + site.row().copying()));
        Instructions { per_turn: usual(2.0 * turning), per_input, per_output: per_output.rarely() }
    }

    fn footprint(&self, site: &Site) -> Footprint {
        Footprint::of(10_000 * self.windows.len() as u64).computing(site.node().op.exprs())
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        Some(self.stage(code))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let effect = |(port, window): (usize, &Window)| {
            let rows = self.partners(setting, port) as u64;
            let leaves = window.within.map(|within| (within, false));
            Effect { rows, leaves, changes: None, opens: leaves.is_none(), closes: None }
        };
        let mut effects: Vec<Effect> = self.windows.iter().enumerate().map(effect).collect();
        let most_open =
            effects.iter().filter(|effect| effect.opens).count() as u64 * self.max_groups.unwrap_or(1);
        effects.extend(setting.punctuation().map(|_| Effect::closing(false)));
        let model = Merging::model(setting, effects, most_open, setting.scenario.passing);
        setting.counted(model, true, None)
    }
}
