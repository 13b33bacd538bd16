//! The struct of accumulators that an `aggregate` keeps for a pane or a cycle.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::expr::{Scope, rust_type};
use super::queries::parameters;
use super::{Emitter, banks, ident, number};
use crate::expr::{Accumulator, Kind, Measure};
use crate::lower::{Step, StepId};
use crate::query::{Aggregate, Select};

pub const TYPES: [&str; 13] = [
    "Count",
    "Cycle",
    "Finish",
    "First",
    "Last",
    "Max",
    "Min",
    "Moments",
    "Sum",
    "Summary",
    "Sums",
    "TimeAverage",
    "Total",
];

impl Measure {
    fn name(&self) -> String {
        format!("{:?}", self.accumulator).split('(').next().unwrap_or_default().into()
    }

    fn rust_type(&self) -> TokenStream {
        let name = ident(&self.name());
        let argument = match self.accumulator {
            Accumulator::Count
            | Accumulator::Sum
            | Accumulator::Total
            | Accumulator::TimeAverage
            | Accumulator::Cycle => {
                return quote!(#name);
            }
            Accumulator::Min | Accumulator::Max | Accumulator::First | Accumulator::Last => {
                rust_type(self.argument.ty)
            }
            Accumulator::Moments(order) => number(order),
        };
        quote!(#name<#argument>)
    }
}

impl Emitter<'_> {
    /// Its declaration, its methods, its row and its state. With a `key`, the row begins with those columns.
    pub(super) fn summary(
        &self,
        id: StepId,
        step: &Step,
        aggregate: &Aggregate,
        key: Option<&[usize]>,
        scope: Scope,
    ) -> [TokenStream; 4] {
        let (name, output) = (self.names.summary(id), self.names.row(step.row));
        let (input, measures) =
            (self.names.row(self.analysis.circuit.input(step, 0).row), &aggregate.measures);
        let (bank, mut singles) = (banks::sums(step), Vec::new());
        let (mut places, mut passes) = (Vec::new(), Vec::new());
        for (index, measure) in measures.iter().enumerate() {
            if let Ok(channel) = bank.binary_search(&index).map(number) {
                places.push(quote!(sums.channel(#channel)));
                passes.push(quote!(self.sums.pass_channel(#channel, tape)));
            } else {
                let field = ident(&format!("{}_{index}", measure.name().to_lowercase()));
                let check = (measure.accumulator == Accumulator::Total).then(|| quote!(.checked(time)));
                places.push(quote!(#field #check));
                passes.push(quote!(self.#field.pass(tape)));
                singles.push((measure, field));
            }
        }
        let (mut fields, mut types, mut kinds): (Vec<_>, Vec<_>, Vec<_>) = singles
            .iter()
            .map(|(measure, field)| (field.clone(), measure.rust_type(), ident(&measure.name())))
            .collect();
        let banked = || bank.iter().map(|&index| &measures[index].argument);
        let add_to_bank = (!bank.is_empty()).then(|| {
            let (channels, values) = (number(bank.len()), banked().map(|argument| scope.value(argument)));
            fields.push(ident("sums"));
            types.push(quote!(Sums<#channels>));
            kinds.push(ident("Sums"));
            quote!(self.sums.add([#(#values),*]);)
        });
        let added = || {
            singles
                .iter()
                .filter(|(measure, _)| !measure.is_weighted() && measure.accumulator != Accumulator::Cycle)
        };
        let held = || singles.iter().filter(|(measure, _)| measure.holds);
        let update = |(measure, field): &(&Measure, Ident)| {
            let value = match measure.accumulator {
                Accumulator::Count => scope.truth(&measure.argument),
                _ => scope.value(&measure.argument),
            };
            if measure.is_weighted() {
                quote!(self.#field.hold(#value, span);)
            } else {
                quote!(self.#field.add(#value);)
            }
        };
        let ((time, row), adds) =
            (parameters(added().map(|(measure, _)| &measure.argument).chain(banked())), added().map(update));
        let trim = &self.analysis.circuit.trims[id];
        let blanks = trim.measures.iter().map(Measure::rust_type);
        // The latest tuple is also held for an accumulator that a hand-over may bring back.
        let hold = measures.iter().chain(&trim.measures).find(|measure| measure.holds).map(|_| {
            let ((time, row), holds) =
                (parameters(held().map(|(measure, _)| &measure.argument)), held().map(update));
            let is_weighted = held().any(|(measure, _)| measure.is_weighted());
            let span = ident(if is_weighted { "span" } else { "_span" });
            quote! {
                const HOLDS: bool = true;
                #[inline]
                fn hold(&mut self, #time: Time, #row: &#input, #span: Span) { #(#holds)* }
            }
        });
        let cycle = singles.iter().find(|(measure, _)| measure.accumulator == Accumulator::Cycle);
        let close =
            cycle.map(|(_, field)| quote!(fn close(&mut self, cycle: Cycle) { self.#field = cycle; }));
        let (later, end) =
            (ident(if fields.is_empty() { "_later" } else { "later" }), parameters(&aggregate.entries).0);
        let has_total = measures.iter().any(|measure| measure.accumulator == Accumulator::Total);
        let end = if has_total { ident("time") } else { end };
        let result = self.construct(
            step,
            &Select::of(aggregate.entries.clone()),
            Scope { measures: &places, ..scope },
        );
        let inline = banks::inline(!bank.is_empty());
        let methods = quote! {
            impl Summary for #name {
                type Input = #input;
                const EMPTY: Self = Self { #(#fields: #kinds::EMPTY),* };
                #hold
                #close
                #inline
                fn add(&mut self, #time: Time, #row: &#input) { #(#adds)* #add_to_bank }
                #[inline]
                fn merge(&mut self, #later: &Self) { #(self.#fields.merge(&later.#fields);)* }
            }
        };
        let reads_key =
            aggregate.entries.iter().any(|entry| entry.contains(|kind| matches!(kind, Kind::Column(_))));
        let row = match key.map(|key| self.key_as_row(step, key, reads_key)) {
            Some((key, row)) => {
                quote!(impl #name { #[inline] pub fn row(&self, #end: Time, #key) -> #output { #row #result } })
            }
            None => {
                quote!(impl Finish for #name { type Output = #output; fn finish(&self, #end: Time) -> #output { #result } })
            }
        };
        [
            quote!(#[derive(Clone, Copy)] pub struct #name { #(#fields: #types),* }),
            methods,
            row,
            super::state(
                name,
                passes,
                trim.states.iter().copied().zip(blanks.map(|ty| quote!(tape.blank(<#ty>::EMPTY)))),
            ),
        ]
    }
}
