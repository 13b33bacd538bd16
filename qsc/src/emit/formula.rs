//! The struct of a step whose functions remember, with a field for each.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::banks::{self, Bank};
use super::expr::{Scope, rust_type};
use super::queries::parameters;
use super::{Emitter, doc, float, ident, number, span};
use crate::expr::{Expr, Filter, Memory, Timing};
use crate::lower::{Step, StepId};
use crate::plan::Class;
use crate::query::{Keying, Select};

pub const TYPES: [&str; 20] = [
    "Bank",
    "Biquads",
    "Changed",
    "Delay",
    "Derivative",
    "Edge",
    "Held",
    "Integral",
    "Interval",
    "Mode",
    "Past",
    "Previous",
    "Recurrence",
    "Response",
    "Section",
    "Slew",
    "StepIntegral",
    "StepSlew",
    "TimedFilter",
    "Travel",
];

fn field(memory: &Memory, entry: usize) -> Ident {
    match memory {
        Memory::Recall(slot) | Memory::Recurrence { slot, .. } => ident(&format!("recurrence_{slot}")),
        _ => ident(&format!("{}_{entry}", memory.name())),
    }
}

/// The name of the constant that has the filter at `index`.
fn constant_name(index: usize, filter: &Filter) -> Ident {
    ident(&format!("{}_{index}", if filter.timing.is_some() { "RESPONSE" } else { "SECTIONS" }))
}

fn floats(values: &[f64]) -> TokenStream {
    let values = values.iter().map(|value| float(value, ""));
    quote!([#(#values),*])
}

fn constant(index: usize, filter: &Filter) -> TokenStream {
    let about = doc(format!("Butterworth of order {}, for what lies {}.", filter.order, filter.band));
    let name = constant_name(index, filter);
    let Some(Timing { gain, period, modes, .. }) = &filter.timing else {
        let (count, rows) = (number(filter.sections.len()), filter.sections.iter().map(|row| floats(row)));
        return quote!(#about const #name: [Section; #count] = [#(#rows),*];);
    };
    let (count, gain, period) = (number(modes.len()), float(gain, ""), span(*period));
    let modes = modes.iter().map(|mode| {
        let (pole, weight, even) =
            (floats(&mode.pole), floats(&mode.weight), mode.even.map(|own| floats(&own)));
        quote!(Mode { pole: #pole, weight: #weight, even: [#(#even),*] })
    });
    quote!(#about const #name: Response<#count> = Response { gain: #gain, period: #period, modes: [#(#modes),*] };)
}

fn is_step(arguments: &[Expr]) -> bool {
    arguments[0].class == Some(Class::Step)
}

impl Memory {
    fn takes_time(&self) -> bool {
        matches!(
            self,
            Self::Interval
                | Self::Derivative
                | Self::Integral
                | Self::Slew
                | Self::Filter(Filter { timing: Some(_), .. })
        ) || self.history().is_some()
    }

    /// Its type's name and generic arguments.
    fn rust_type(&self, arguments: &[Expr]) -> (Ident, Option<TokenStream>) {
        let value = arguments.first().map(|value| rust_type(value.ty));
        let (name, generics) = match self {
            Self::Previous => ("Previous", value),
            Self::Held => ("Held", value),
            Self::Changed => ("Changed", value),
            Self::Edge { to } => ("Edge", Some(quote!(#to))),
            Self::Interval => ("Interval", None),
            Self::Derivative => ("Derivative", None),
            Self::Integral if is_step(arguments) => ("StepIntegral", None),
            Self::Slew if is_step(arguments) => ("StepSlew", None),
            Self::Filter(Filter { timing: Some(Timing { modes, holds, bridges, .. }), .. }) => {
                let modes = number(modes.len());
                ("TimedFilter", Some(quote!(#modes, #holds, #bridges)))
            }
            Self::Integral => ("Integral", None),
            Self::Slew => ("Slew", None),
            Self::Filter(filter) => ("Biquads", Some(number(filter.sections.len()))),
            Self::Delay { .. } => ("Delay", value),
            Self::Travel { speed_holds, .. } => ("Travel", Some(quote!(#value, #speed_holds))),
            Self::Recurrence { outlasts_gaps, .. } => ("Recurrence", Some(quote!(#value, #outlasts_gaps))),
            Self::Recall(_) => unreachable!("it has the field of its recurrence"),
        };
        (ident(name), generics.map(|generics| quote!(<#generics>)))
    }
}

impl Scope<'_> {
    fn sections(&self, filter: &Filter) -> Option<TokenStream> {
        self.filters
            .iter()
            .position(|&known| known == filter)
            .map(|index| constant_name(index, filter))
            .map(|name| quote!(&Self::#name))
    }

    /// Computes all the entries of `bank`.
    pub(super) fn banked(&self, bank: &Bank) -> TokenStream {
        let (field, sections) = (&bank.field, self.sections(bank.filter));
        let variables = bank.entries.iter().map(|&entry| &self.entries[entry]);
        let values = bank.arguments.iter().map(|argument| self.value(argument));
        quote!(let [#(#variables),*] = self.#field.next(#sections, [#(#values),*]);)
    }

    /// The call that is the entry of this scope.
    pub(super) fn remembered(&self, memory: &Memory, arguments: &[Expr]) -> TokenStream {
        let field = field(memory, self.entry);
        let method = ident(if matches!(memory, Memory::Recall(_)) { "recall" } else { "next" });
        let constant = if let Memory::Filter(filter) = memory { self.sections(filter) } else { None };
        let first = constant.into_iter().chain(memory.takes_time().then(|| quote!(time)));
        let arguments = first.chain(arguments.iter().map(|argument| self.value(argument)));
        let reading = match memory {
            Memory::Delay { interpolates, .. } | Memory::Travel { interpolates, .. } => {
                Some(if *interpolates { quote!(.linear()) } else { quote!(.held()) })
            }
            _ => None,
        };
        quote!(self.#field.#method(#(#arguments),*) #reading)
    }
}

impl Emitter<'_> {
    pub(super) fn formula(
        &self,
        id: StepId,
        step: &Step,
        select: &Select,
        keying: Option<&Keying>,
        scope: Scope,
    ) -> Vec<TokenStream> {
        let (name, output) = (self.names.formula(id), self.names.row(step.row));
        let (input, node) =
            (self.names.row(self.analysis.circuit.input(step, 0).row), &self.analysis.query.nodes[step.node]);
        let (mut fields, mut types, mut values, mut filters) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::<&Filter>::new());
        let (mut shares, mut restarts, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        // Those that need to know when a gap begins.
        let mut ending = Vec::new();
        // A bank's alignment would waste room in the state of each key.
        let banks = if keying.is_none() { banks::banks(select) } else { Vec::new() };
        for Bank { field, filter, entries, .. } in &banks {
            let [sections, channels] = [filter.sections.len(), entries.len()].map(number);
            fields.push(field.clone());
            types.push(quote!(Bank<#sections, #channels>));
            values.push(quote!(Bank::NEW));
        }
        for (entry, memory, arguments) in select.memories() {
            if let Memory::Filter(filter) = memory
                && !filters.contains(&filter)
            {
                filters.push(filter);
            }
            if let Some((Bank { field, .. }, channel)) = banks::place(&banks, entry) {
                let channel = number(channel);
                parts.push(quote!(self.#field.channel(#channel)));
                continue;
            }
            let ((ty, generics), slab) =
                (memory.rust_type(arguments), self.names.global(id, &format!("past{entry}")));
            let own = field(memory, entry);
            types.push(quote!(#ty #generics));
            restarts.push(
                memory.history().map_or(quote!(self.#own = #ty::NEW;), |_| quote!(self.#own.interrupt();)),
            );
            values.push(memory.history().map_or(quote!(#ty::NEW), |longest| {
                let (all, each) =
                    (quote!(memory::#slab.take(Past::NONE)), number(self.history(step, keying, longest)));
                shares.push(quote!(let mut #own = #all.chunks_exact_mut(#each);));
                let (slots, longest) =
                    (keying.map_or(all, |_| quote!(#own.next().unwrap_or_default())), span(longest));
                quote!(#ty::new(#slots, #longest))
            }));
            parts.push(quote!(self.#own));
            ending.extend((*memory == Memory::Integral && is_step(arguments)).then(|| own.clone()));
            fields.push(own);
        }
        let constants = filters.iter().enumerate().map(|(index, filter)| constant(index, filter));
        let (time, row) = parameters(&select.entries);
        let time =
            if select.memories().any(|(_, memory, _)| memory.takes_time()) { ident("time") } else { time };
        let body = self.construct(step, select, Scope { filters: &filters, banks: &banks, ..scope });
        let histories = select.memories().filter(|(_, memory, _)| memory.history().is_some());
        let histories: Vec<Ident> = histories.map(|(entry, memory, _)| field(memory, entry)).collect();
        let lost = (!histories.is_empty())
            .then(|| quote!(fn take_lost(&mut self) -> usize { #(self.#histories.take_lost())+* }));
        let about = doc(format!("What the functions of `{}` remember.", node.name));
        let value = quote!(Self { #(#fields: #values),* });
        let constructor = match keying {
            Some(_) => {
                quote!(#[doc = " Makes the state of one key after another."] pub fn maker() -> impl FnMut() -> Self { #(#shares)* move || #value })
            }
            None => quote!(pub fn new() -> Self { #value }),
        };
        let (gap, times) = (
            ident(if ending.is_empty() { "_time" } else { "time" }),
            fields.iter().map(|field| ending.contains(field).then(|| quote!(time))),
        );
        let inline = banks::inline(!banks.is_empty());
        let restart = keying.map(|_| quote!(fn restart(&mut self) { #(#restarts)* }));
        vec![
            quote!(#about pub struct #name { #(#fields: #types),* }),
            quote!(impl #name { #(#constants)* #constructor }),
            quote! {
                impl Formula for #name {
                    type Input = #input;
                    type Output = #output;
                    #inline
                    fn next(&mut self, #time: Time, #row: &#input) -> #output { #body }
                    fn interrupt(&mut self, #gap: Time) { #(self.#fields.interrupt(#times);)* }
                    #restart
                    #lost
                }
            },
            super::state(
                name,
                parts.iter().map(|part| quote!(tape.part(Some(&mut #part)))),
                self.analysis.circuit.trims[id].states.iter().map(|&place| (place, quote!(tape.part(None)))),
            ),
        ]
    }
}
