//! The values that an `aggregate` keeps for its quantiles: how many, what ranking them costs, and the code.

use super::Aggregate;
use crate::expr::{Accumulator, Measure};
use crate::operators::prelude::*;

/// A value in the ring, and its copy while its window is ranked.
const LINKED: Bytes = Bytes(24);
const WEIGHTED: Bytes = Bytes(16);
/// For each value: following its link, and a selection that falls back on the median of medians.
const GATHERING: f64 = 10.0;
const SELECTING: f64 = 30.0;

impl Measure {
    /// Set if it is a quantile.
    pub fn share(&self) -> Option<f64> {
        if let Accumulator::Quantile(bits) = self.accumulator { Some(f64::from_bits(bits)) } else { None }
    }
}

impl Aggregate {
    /// The places of the quantiles that share their values. The first of each series counts those.
    pub(super) fn series(&self) -> Vec<Vec<usize>> {
        let mut all = Vec::<Vec<usize>>::new();
        for (place, measure) in self.measures.iter().enumerate().filter(|(_, it)| it.share().is_some()) {
            let is_alike =
                |other: &Measure| (&other.argument, other.holds) == (&measure.argument, measure.holds);
            match all.iter_mut().find(|series| is_alike(&self.measures[series[0]])) {
                Some(series) => series.push(place),
                None => all.push(vec![place]),
            }
        }
        all
    }

    /// The most windows that a value is in.
    pub(super) fn overlap(&self) -> f64 {
        (self.window.0 as u64).div_ceil(self.every.0 as u64) as f64
    }

    /// The values of a series in a window, of all `keys` together. A step gives each key a further one for each pane.
    pub(super) fn values(&self, site: &Site, keys: u64) -> f64 {
        let holds = self.measures.iter().any(|measure| measure.holds && measure.share().is_some());
        let panes = if holds { keys as f64 * (2.0 * self.overlap() + 2.0) } else { 0.0 };
        site.density(0).within(self.reach()) + panes
    }

    fn room(&self, site: &Site, keys: u64) -> u64 {
        slots(DENSER * self.values(site, keys)).max(site.least_history())
    }

    /// `state`, and the values that it keeps.
    pub fn with_values(&self, site: &Site, keys: u64, mut state: State) -> State {
        let (series, room) = (self.series().len() as u64, self.room(site, keys));
        if series > 0 {
            let bytes = (LINKED.times(series) + WEIGHTED).times(room) + Bytes(8).times(series).times(keys);
            let terms = vec![density(site.density(0), self.reach())];
            state.bytes = state.bytes + bytes;
            state.reasons.push(Reasoning { holds: "the values of its quantiles".into(), bytes, terms });
        }
        state
    }

    /// Ranking all that one window has, and the part of one tuple in that. Weights take selections among ever fewer.
    pub fn ranking(&self, site: &Site, keys: u64) -> (f64, f64) {
        let of_series = |series: &Vec<usize>| {
            let selections = series.len() as f64 * if self.measures[series[0]].holds { 2.0 } else { 1.0 };
            GATHERING + SELECTING * selections
        };
        let each = self.series().iter().map(of_series).fold(0.0, |sum, cost| sum + cost);
        (each * self.values(site, keys), each)
    }

    /// `estimate` for the rows of windows, with their ranking. One key may have all values of a window. But a turn also
    /// ranks only what was there before it or has come in it, once in each window, which is less for many keys.
    pub fn with_ranking(&self, site: &Site, keys: u64, estimate: Estimate) -> Estimate {
        let ((window, each), overlap) = (self.ranking(site, keys), self.overlap());
        if each == 0.0 {
            return estimate;
        }
        let [turn, tuple, row] = match keys as f64 > overlap {
            // What a key holds adds two values for each row.
            true => [window * overlap, each * overlap, 2.0 * each * overlap],
            false => [0.0, 0.0, window],
        };
        let before =
            if let Unmeasured::WorstKeys { per_turn } = estimate.unmeasured { per_turn } else { 0.0 };
        Estimate {
            fixed: estimate.fixed + turn,
            per_input: estimate.per_input + tuple,
            per_output: estimate.per_output + row,
            unmeasured: Unmeasured::WorstKeys { per_turn: before + turn },
        }
    }
}

impl Code<'_> {
    /// Adds the storage of the values, and returns what follows the operator's constructor.
    pub fn values(&mut self, aggregate: &Aggregate, keys: u64) -> Option<TokenStream> {
        let series = Some(aggregate.series().len() as u64).filter(|&count| count > 0)?;
        let room = aggregate.room(self, keys);
        let why =
            format!("The values of {} for its quantiles, at {DENSER} times their density.", aggregate.window);
        let ring = self.slab("values", quote!(window::Linked), series * room, &why);
        let window = self.slab("ranked", quote!(window::Weighted), room, "Those that are being ranked.");
        let latest = self.slab("series", quote!(u64), series * keys, "Where each series of them ends.");
        Some(quote!(.keeping(window::Values::new(
            #ring.take(window::Linked::NONE), #window.take(window::Weighted::NONE), #latest.take(0)
        ))))
    }

    /// The methods of a summary for its quantiles. `fields` has a slot for each measure.
    pub(super) fn quantiles(&self, aggregate: &Aggregate, fields: &[Slot]) -> Option<TokenStream> {
        let all = Some(aggregate.series()).filter(|all| !all.is_empty())?;
        let (measures, scope) = (&aggregate.measures, self.scope());
        let keeping = |holds: bool| {
            let firsts = all.iter().map(|series| series[0]).enumerate();
            let firsts = firsts.filter(|&(_, first)| measures[first].holds == holds);
            firsts.clone().next()?;
            let (name, span) =
                if holds { (ident("keep_held"), Some(quote!(span))) } else { (ident("keep"), None) };
            let parameters = self.parameters(firsts.clone().map(|(_, first)| &measures[first].argument));
            let keeps = block(firsts.map(|(series, first)| {
                let (series, field, value) =
                    (index(series), &fields[first], scope.value(&measures[first].argument));
                quote!(values.#name(#series, &mut self.#field, #value, #span);)
            }));
            let span = span.map(|span| quote!(#span: Span,));
            Some(
                quote!(#[inline] fn #name(&mut self, #parameters, #span values: &mut window::Values) { #keeps }),
            )
        };
        let ranks = all.iter().enumerate().map(|(number, series)| {
            let (number, counted) = (index(number), &fields[series[0]]);
            let ranks = series.iter().filter_map(|&place| {
                let (field, share) = (&fields[place], float(measures[place].share()?, ""));
                Some(quote!(self.#field.rank(series, #share);))
            });
            quote!(let series = values.gather(#number, self.#counted); #(#ranks)*)
        });
        let [keep, keep_held] = [false, true].map(keeping);
        Some(quote! {
            const KEEPS: bool = true;
            #keep
            #keep_held
            fn rank(&mut self, values: &mut window::Values) { #(#ranks)* }
        })
    }
}
