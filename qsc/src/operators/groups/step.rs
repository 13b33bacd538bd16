//! The step that gives a row for each key of each window.

use std::collections::VecDeque;

use super::Groups;
use crate::operators::aggregate::Aggregate;
use crate::operators::keyed::model::Due;
use crate::operators::keyed::tables;
use crate::operators::prelude::*;

fields!(Groups => "Groups", keying => "keying", aggregate => "aggregate", is_instant => "is_instant"; but holding);

/// If `input` has the rows of a window by key, the time between its ends.
fn grid(circuit: &Circuit, input: &Step) -> Option<Span> {
    match input.work.get::<Groups>() {
        Some(Groups { is_instant: false, aggregate, .. }) => {
            Some(aggregate.every).filter(|_| aggregate.stretch() == Span::ZERO)
        }
        None if input.traits().pace != Pace::OneToOne || input.inputs.is_empty() => None,
        _ => grid(circuit, circuit.input(input, 0)),
    }
}

impl Groups {
    /// The keys that one window can have.
    fn in_a_window(&self, input: Envelope) -> f64 {
        let by_tuples =
            if self.holding.is_some() { f64::INFINITY } else { input.within(self.aggregate.reach()).floor() };
        by_tuples.min(self.keying.groups() as f64)
    }

    fn slides(&self) -> bool {
        self.aggregate.window > self.aggregate.every
    }

    /// The summaries that a group keeps of earlier panes.
    fn earlier_panes(&self) -> u64 {
        if self.slides() { 3 + self.aggregate.panes() } else { 0 }
    }
}

impl Work for Groups {
    fn traits(&self, _: &Step) -> Traits {
        let pace = self.holding.map_or(Pace::Clocked, |_| Pace::Ticking(self.aggregate.every));
        Traits::summarising(pace, self.aggregate.reach())
    }

    fn identity(&self) -> Identity {
        let key = columns_key(&self.keying.columns);
        let Aggregate { window, every, behind, .. } = &self.aggregate;
        let state = format!("groups {key} {} {} {}", window.0, every.0, self.aggregate.state_key());
        Identity::new(state, tuple("Groups", &[self])).behind_windows(behind.is_some())
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        self.keying.columns.iter().for_each(|&column| inputs[0][column] = true);
        self.aggregate.trim(needed, &mut inputs[0])
    }

    /// A row stands for a key of one window, and for a tuple that is in at most ⌈window / every⌉ of them.
    fn output(&self, site: &Site) -> Output {
        let (input, aggregate @ &Aggregate { window, every, .. }) = (site.density(0), &self.aggregate);
        let by_keys =
            |every: Span| Envelope::new(self.in_a_window(input), self.in_a_window(input) / every.seconds());
        let by_tuples =
            input.widened(aggregate.reach()).times((window.0 as u64).div_ceil(every.0 as u64) as f64);
        let stretched = by_keys(every).widened(aggregate.stretch());
        let rows = if self.holding.is_some() { stretched } else { by_tuples.or(stretched) };
        // With `GROUP BY time` of rows that come at the ends of windows, each of those has a row for a key.
        let regrouped = grid(site.circuit, site.input(0))
            .filter(|_| self.is_instant)
            .map(|every| rows.or(by_keys(every)));
        Output::new(regrouped.unwrap_or(rows), FlowModel::Bursts)
    }

    fn state(&self, site: &Site) -> State {
        let (pane, held) = (self.aggregate.pane_bytes(), site.input_row(0).bytes() + Bytes(16 + 8));
        let value =
            pane.times(1 + self.earlier_panes()) + Bytes(16 + 8) + held.times(self.holding.is_some().into());
        let tables = vec![KeyTable::new(site, 0, &self.keying.columns, self.keying.groups(), value)];
        let state = State { tables, widest: pane, ..State::NONE };
        if self.keying.columns.is_empty() {
            return self.aggregate.with_values(site, 1, state);
        }
        let (word, tuples) = density(site.density(0), self.aggregate.window);
        let rows =
            format!("{tuples}, so at most {} in a window", counted(self.in_a_window(site.density(0)), "row"));
        let (keys, terms) = (self.keying.groups(), vec![self.keying.distribution(), (word, rows)]);
        self.aggregate.with_values(site, keys, state.because(counted(keys, "group"), terms))
    }

    fn cost(&self, site: &Site, state: &State) -> Estimate {
        let ([finding, changing, watching], table) = (tables::costs(&state.tables), &state.tables[0]);
        let ((add, merge), ordering) = (self.aggregate.costs(), 1.4 * table.depth() * table.level_cost());
        let sliding = if self.slides() { 8.0 * merge } else { merge };
        // A gap marker and the end of the input end what all keys hold. Gap markers lie a timeout apart.
        let expiry = self.holding.map_or(0.0, |_| 14.0 * self.keying.groups() as f64);
        let share = |timeout: Span| (site.input(0).rate.period().seconds() / timeout.seconds()).min(1.0);
        let expiring = expiry * self.holding.and_then(|holding| holding.timeout).map_or(0.0, share);
        let (holding, local) = (self.holding.map_or(0.0, |_| add + merge), self.aggregate.zone_costs()[0]);
        let taking = add + merge + finding + changing + watching + ordering / 2.0;
        let giving = holding + local + sliding + ordering + finding + changing + site.writing();
        let estimate = Estimate {
            fixed: expiry,
            per_input: taking + holding + expiring + local,
            per_output: giving + exprs_cost(&self.aggregate.entries),
            unmeasured: Unmeasured::WorstKeys { per_turn: expiry },
        };
        self.aggregate.with_ranking(site, self.keying.groups(), estimate)
    }

    fn instructions(&self, site: &Site, state: &State) -> Instructions {
        let ([finding, changing], table) = (tables::instructions(&state.tables), &state.tables[0]);
        let (summing, ordering) =
            (self.aggregate.summing(), table.depth() * (table.level_instructions() + 10.0));
        let holding = self
            .holding
            .map_or(Count::ZERO, |_| summing.hold * 2.0 + (150.0 + 2.0 * site.input_row(0).copying()));
        let sliding = if self.slides() { (summing.merge + summing.copy) * 8.0 } else { summing.copy };
        // A gap marker and the end of the input end what all keys hold. Gap markers lie a timeout apart.
        let expiry = rare(self.holding.map_or(0.0, |_| 30.0 * self.keying.groups() as f64));
        let share = |timeout: Span| (site.input(0).rate.period().seconds() / timeout.seconds()).min(1.0);
        let expiring = expiry * self.holding.and_then(|holding| holding.timeout).map_or(0.0, share);
        // The ends of a window are found for each stretch of tuples, and again for each of its rows.
        let placing = usual(2.0 * soft::DIVIDE_64 + 400.0);
        let opening = (changing + summing.copy * 4.0 + ordering).rarely();
        let taking = summing.add + summing.centre + summing.copy + finding + opening + 100.0;
        let giving = sliding + changing + placing + (2.0 * ordering + site.giving());
        let instructions = Instructions {
            per_turn: expiry + placing * 2.0,
            per_input: taking + holding + expiring,
            per_output: giving + holding + computing(&self.aggregate.entries),
        };
        self.aggregate.with_ranking_instructions(site, self.keying.groups(), instructions)
    }

    fn footprint(&self, _: &Site) -> Footprint {
        self.aggregate.footprint(19_000)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (key, keys) = (code.key_function(0, &self.keying.columns), code.state.tables[0].keys);
        let summary = code.summary(&self.aggregate, "group", Some(&self.keying.columns), &[]);
        let held = number(u8::from(self.holding.is_some()));
        let why = "The open pane of each of `max_groups` keys.";
        let table = code.table(0, quote!(ops::keyed::Group<#summary, #held>), why);
        let why = "The keys that a window has yet to give, and those that stay.";
        let order = code.slab("order", quote!(u32), 2 * keys, why);
        let why = "Their earlier panes, if windows overlap.";
        let panes = code.slab("state", quote!(#summary), self.earlier_panes() * keys, why);
        let ((windows, behind), gauges) = (self.aggregate.windows(), code.gauges());
        let stamp = ident(if self.is_instant { "Start" } else { "End" });
        let idle = span(self.keying.idle.unwrap_or(Span::UNBOUNDED));
        let values = code.values(&self.aggregate, keys);
        let at_gaps = self.holding.iter().map(|holding| holding.timeout.is_some());
        code.stage(quote!(ops::keyed::Groups::new(
            (#key, queries::#summary::row),
            (#windows, ops::keyed::Stamp::#stamp),
            (#table.table(|| ops::keyed::Group::EMPTY), &#gauges[0]),
            #order.take(0),
            #panes.take(window::Summary::EMPTY)
        ) #behind #values #(.with(ops::keyed::Expiry { idle: #idle, at_gaps: #at_gaps }))*))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let model = model(setting, self);
        setting.counted(model, true, None)
    }
}

/// Each tuple of a window has a key of its own, as far as there are keys.
fn model(setting: &mut Setting, groups: &Groups) -> Model {
    let (Aggregate { window, every, behind, .. }, is_instant) = (&groups.aggregate, groups.is_instant);
    let (window, every, most) = (*window, *every, groups.keying.groups());
    let keys_stay = groups.holding.is_some();
    // How far before its stamp a tuple is placed.
    let shift = Span(behind.is_some().into());
    let stamped = move |end: Time| if is_instant { end - Span(1) } else { end };
    let mut volume = setting.variable(setting.scenario.passing, 0);
    // The latest tuples of the next window, and its end.
    let (mut tuples, mut end, mut current) = (VecDeque::new(), Time::MIN, None::<Due>);
    Box::new(move |_, inputs, output| {
        let input = &mut inputs[0];
        output.start = input.start;
        while current.as_mut().is_none_or(|due| due.work_off(output)) {
            while tuples.front().is_some_and(|&time| !keys_stay && time < end - window)
                || tuples.len() as u64 > most
            {
                tuples.pop_front();
            }
            current = None;
            let progress = input.progress();
            if !tuples.is_empty() && end <= progress - shift {
                let rows = (tuples.len() as f64 * volume.share()).ceil() as u64;
                current = Some(Due { time: stamped(end), rows, freed: 0 });
                end = end + every;
            } else if let Some(tuple) = input.pop() {
                end = (tuple.time - shift).next_multiple(every);
                tuples.extend((!tuple.is_gap).then_some(tuple.time - shift));
            } else {
                let reached = if progress > Time::MIN { stamped(progress.next() - shift) } else { progress };
                return output.advance(reached);
            }
        }
    })
}
