//! The struct of accumulators that an `aggregate` keeps for a pane, a cycle or a group.

use qsc_core::Zone;

use super::Aggregate;
use crate::expr::{Accumulator, Measure};
use crate::operators::prelude::*;
use crate::operators::select;

/// With fewer channels, a bank would gain too little for its code.
const FEWEST_SUMS: usize = 16;

impl Measure {
    fn name(&self) -> String {
        if self.is_single_sum() {
            return "SingleSum".into();
        }
        format!("{:?}", self.accumulator).split(['(', ' ']).next().unwrap_or_default().into()
    }

    fn rust_type(&self) -> TokenStream {
        use Accumulator::*;
        let name = ident(&self.name());
        let argument = match self.accumulator {
            Count | Sum | Total | TimeAverage | Cycle | Comoments | Quantile(_) => {
                return quote!(window::#name);
            }
            Extreme { is_max } => {
                let types = self.argument.parts().into_iter().map(|part| rust_type(part.ty));
                quote!(#(#types,)* #is_max)
            }
            Min | Max | First | Last => rust_type(self.argument.ty),
            Moments(order) => number(order),
        };
        quote!(window::#name<#argument>)
    }
}

impl Aggregate {
    /// The measures that can be computed side by side, in order.
    pub fn banked_sums(&self) -> Vec<usize> {
        let measures = self.measures.iter().enumerate();
        let sums = measures.filter(|(_, measure)| {
            measure.accumulator == Accumulator::Sum && !measure.holds && !measure.is_single_sum()
        });
        let sums: Vec<usize> = sums.map(|(index, _)| index).collect();
        if sums.len() >= FEWEST_SUMS { sums } else { Vec::new() }
    }

    /// Its windows, and what follows its operator's constructor if it reads the rows of others.
    pub fn windows(&self) -> (TokenStream, Option<TokenStream>) {
        let of = |length: Span, every: Span, zone: Option<Zone>| {
            let [length, every] = [length, every].map(span);
            let zone = zone.map(crate::rust::zone).into_iter();
            quote!(ops::Windows::new(#length, #every) #(.local(const { &#zone }))*)
        };
        let inner = self.behind.map(|inner| of(inner.every, inner.every, inner.zone));
        (of(self.window, self.every, self.zone), inner.map(|inner| quote!(.behind(#inner))))
    }
}

impl<'a> Code<'a> {
    /// Adds the struct of one `unit`, and returns its name. With a `key`, its row begins with those columns.
    pub fn summary(
        &mut self,
        aggregate: &Aggregate,
        unit: &str,
        key: Option<&[usize]>,
        bank: &[usize],
    ) -> &'a Ident {
        let (name, input, output) = (self.names.summary(self.id), self.input_type(0), self.output_type());
        let (measures, scope) = (&aggregate.measures, self.scope());
        let field = |(place, measure): (usize, &Measure)| {
            let kind = bank.binary_search(&place).is_err().then(|| measure.rust_type().to_string());
            (format!("{}_{place}", measure.name().to_lowercase()), kind)
        };
        let layout = Layout::new(measures.iter().enumerate().map(field), &mut Taken::default());
        let (mut places, mut passes, mut singles) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (measure, field)) in measures.iter().zip(&layout.slots).enumerate() {
            if let Ok(channel) = bank.binary_search(&place).map(index) {
                places.push(quote!(sums.channel(#channel)));
                passes.push(quote!(self.sums.pass_channel(#channel, tape)));
            } else {
                let check = (measure.accumulator == Accumulator::Total).then(|| quote!(.checked(time)));
                places.push(quote!(#field #check));
                passes.push(quote!(self.#field.pass(tape)));
                singles.push((measure, field));
            }
        }
        singles.retain(|(measure, _)| measure.share().is_none());
        let quantiles = self.quantiles(aggregate, &layout.slots);
        let declaration = |holder: &Holder| {
            let measure = &measures[holder.members[0]];
            let (kind, ty) = (ident(&measure.name()), measure.rust_type());
            (holder.name.clone(), holder.of_each(ty), holder.of_each(quote!(window::#kind::EMPTY)))
        };
        let (mut fields, mut types, mut empties): (Vec<_>, Vec<_>, Vec<_>) =
            layout.holders.iter().map(declaration).collect();
        let banked = || bank.iter().map(|&index| &measures[index].argument);
        let add_to_bank = (!bank.is_empty()).then(|| {
            let (channels, values) = (number(bank.len()), banked().map(|argument| scope.value(argument)));
            fields.push(ident("sums"));
            types.push(quote!(window::Sums<#channels>));
            empties.push(quote!(window::Sums::EMPTY));
            let Computed { statements, result } = Computed::array("terms", values.collect(), quote!(0.0));
            quote!(#statements self.sums.add(&#result);)
        });
        let sums = (!bank.is_empty()).then(|| Slot::from(ident("sums")));
        let merged = layout.members().map(|place| &layout[place]).chain(&sums);
        let merges = block(merged.map(|field| quote!(self.#field.merge(&later.#field);)));
        let is_added = |measure: &Measure| {
            !measure.is_weighted() && !measure.is_integral() && measure.accumulator != Accumulator::Cycle
        };
        let added = || singles.iter().filter(|(measure, _)| is_added(measure));
        let held = || singles.iter().filter(|(measure, _)| measure.holds);
        let update = |(measure, field): &(&Measure, &Slot)| {
            let value = match measure.accumulator {
                Accumulator::Count => scope.truth(&measure.argument),
                _ => scope.value(&measure.argument),
            };
            if measure.is_weighted() || measure.is_integral() {
                quote!(self.#field.hold(#value, span);)
            } else {
                quote!(self.#field.add(#value);)
            }
        };
        let (time, row) = parameters(added().map(|(measure, _)| &measure.argument).chain(banked()));
        let adds = block(added().map(update));
        let trim = &self.circuit.trims[self.id];
        let blanks = trim.measures.iter().map(Measure::rust_type);
        // The latest tuple is also held for an accumulator that a hand-over may bring back.
        let hold = measures.iter().chain(&trim.measures).find(|measure| measure.holds).map(|_| {
            let (time, row) = parameters(held().map(|(measure, _)| &measure.argument));
            let holds = block(held().map(update));
            let is_weighted = held().any(|(measure, _)| measure.is_weighted());
            let span = ident(if is_weighted { "span" } else { "_span" });
            quote! {
                const HOLDS: bool = true;
                #[inline]
                fn hold(&mut self, #time: Time, #row: &#input, #span: Span) { #holds }
            }
        });
        let integrals = || singles.iter().filter(|(measure, _)| measure.is_integral());
        let weigh = integrals().next().map(|_| {
            let (time, row) = parameters(integrals().map(|(measure, _)| &measure.argument));
            let weighs = block(integrals().map(update));
            quote!(#[inline] fn weigh(&mut self, #time: Time, #row: &#input, span: Span) { #weighs })
        });
        let cycle = singles.iter().find(|(measure, _)| measure.accumulator == Accumulator::Cycle);
        let close = cycle
            .map(|(_, field)| quote!(fn close(&mut self, cycle: window::Cycle) { self.#field = cycle; }));
        let later = ident(if fields.is_empty() { "_later" } else { "later" });
        let end = parameters(&aggregate.entries).0;
        let has_total = measures.iter().any(|measure| measure.accumulator == Accumulator::Total);
        let end = if has_total { ident("time") } else { end };
        let result =
            self.construct(&Select::of(aggregate.entries.clone()), Scope { measures: &places, ..scope }, &[]);
        let inline = select::inline(!bank.is_empty());
        let methods = quote! {
            impl window::Summary for #name {
                type Input = #input;
                const EMPTY: Self = Self { #(#fields: #empties),* };
                #weigh
                #hold
                #close
                #quantiles
                #inline
                fn add(&mut self, #time: Time, #row: &#input) { #adds #add_to_bank }
                #[inline]
                fn merge(&mut self, #later: &Self) { #merges }
            }
        };
        let reads_key =
            aggregate.entries.iter().any(|entry| entry.contains(|kind| matches!(kind, Kind::Column(_))));
        let row = match key.map(|key| self.key_as_row(key, reads_key)) {
            Some((key, row)) => {
                quote!(impl #name { #[inline] pub fn row(&self, #end: Time, #key) -> #output { #row #result } })
            }
            None => {
                quote!(impl window::Finish for #name { type Output = #output; fn finish(&self, #end: Time) -> #output { #result } })
            }
        };
        let about = self.about(&format!("What a {unit} keeps for"));
        let definition = quote!(#about #[derive(Clone, Copy)] pub struct #name { #(#fields: #types),* });
        let pruned = trim.states.iter().copied().zip(blanks.map(|ty| quote!(tape.blank(<#ty>::EMPTY))));
        self.items.queries.extend([definition, methods, row, state_impl(name, passes, pruned)]);
        name
    }
}
