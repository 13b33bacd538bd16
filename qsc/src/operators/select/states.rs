//! Where a step's struct has the states of its functions, and the methods that go through them all.

use std::collections::HashMap;

use crate::expr::{Filter, Interner, Stateful};
use crate::operators::prelude::*;

pub struct States<'a> {
    select: &'a Select,
    banks: &'a [Bank<'a>],
    /// By entries. It leaves out those of banks.
    pub fields: Layout,
    /// The constant of each entry that is a filter, and the definitions of those.
    pub filters: Vec<Option<Slot>>,
    pub constants: Vec<TokenStream>,
}

fn fields(select: &Select, banks: &[Bank]) -> Layout {
    let mut states = vec![(String::from("entry"), None); select.entries.len()];
    let mut recurrences = HashMap::new();
    for (entry, stateful, arguments) in select.stateful_calls() {
        let (ty, generics) = stateful.rust_type(arguments);
        let kind = (quote!(#ty #generics).to_string(), stateful.history().map(|longest| longest.0));
        states[entry] =
            (format!("{}_{entry}", stateful.name()), banked_at(banks, entry).is_none().then_some(kind));
        if let Stateful::Recurrence { slot, .. } = stateful {
            recurrences.insert(slot, entry);
        }
    }
    let mut fields = Layout::new(states, &mut Taken::default());
    for (entry, expr) in select.entries.iter().enumerate() {
        if let Kind::Stateful(stateful, _) = &expr.kind
            && let Stateful::Recall(slot) = &**stateful
        {
            fields.slots[entry] = fields[recurrences[slot]].clone();
        }
    }
    fields
}

impl<'a> States<'a> {
    pub fn new(select: &'a Select, banks: &'a [Bank<'a>]) -> Self {
        let (mut distinct, mut numbers) = (Interner::<&Filter>::default(), vec![None; select.entries.len()]);
        for (entry, stateful, _) in select.stateful_calls() {
            if let Stateful::Filter(filter) = stateful {
                numbers[entry] = Some(distinct.intern(filter));
            }
        }
        let constant = |(number, filter): (usize, &&Filter)| {
            let (name, ty) = filter.constant_type();
            (format!("{name}_{number}"), Some(ty.to_string()))
        };
        let layout = Layout::new(distinct.items.iter().enumerate().map(constant), &mut Taken::default());
        let slot = |number: usize| Slot { name: capitals(&layout[number].name), ..layout[number] };
        Self {
            select,
            banks,
            fields: fields(select, banks),
            filters: numbers.into_iter().map(|number| number.map(slot)).collect(),
            constants: layout.holders.iter().map(|holder| filter_constant(holder, &distinct.items)).collect(),
        }
    }

    pub fn call(&self, entry: usize) -> (&'a Stateful, &'a [Expr]) {
        let Kind::Stateful(stateful, arguments) = &self.select.entries[entry].kind else {
            unreachable!("only such a call has a field")
        };
        (stateful, arguments)
    }

    /// Each but those of banks, with its call.
    fn each(&self) -> impl Iterator<Item = (&Slot, (&'a Stateful, &'a [Expr]))> {
        self.fields.members().map(|entry| (&self.fields[entry], self.call(entry)))
    }

    /// In a stream that `persists`, a gap leaves what is held.
    pub fn interrupt(&self, persists: bool) -> TokenStream {
        let needs_time = |(stateful, arguments): (&Stateful, &[Expr])| stateful.times_gaps(arguments);
        let time = ident(if self.each().any(|(_, call)| needs_time(call)) { "time" } else { "_time" });
        let banks = self.banks.iter().map(|bank| &bank.field);
        let interrupted =
            self.each().filter(|(_, (stateful, _))| !(persists && **stateful == Stateful::Held));
        let others = block(interrupted.map(|(slot, call)| {
            let time = needs_time(call).then_some(&time);
            quote!(self.#slot.interrupt(#time);)
        }));
        quote!(fn interrupt(&mut self, #time: Time) { #(self.#banks.interrupt();)* #others })
    }

    pub fn restart(&self) -> TokenStream {
        let restarts = block(self.each().map(|(slot, (stateful, arguments))| {
            let ty = stateful.rust_type(arguments).0;
            match (stateful, stateful.history()) {
                (Stateful::MovingMedian(_), _) | (_, Some(_)) => quote!(self.#slot.interrupt();),
                _ => quote!(self.#slot = stateful::#ty::NEW;),
            }
        }));
        quote!(fn restart(&mut self) { #restarts })
    }

    /// The values that outlast a restart, in the order of the entries.
    pub fn pass_lasting(&self) -> TokenStream {
        let lasting = self.select.stateful_calls().filter(|(_, stateful, _)| stateful.can_last());
        let passes = block(
            lasting.map(|(entry, ..)| &self.fields[entry]).map(|slot| quote!(tape.lasting(&mut self.#slot);)),
        );
        quote!(fn pass_lasting(&mut self, tape: &mut Tape) { #passes })
    }

    pub fn take_lost(&self) -> Option<TokenStream> {
        let histories = self.each().filter(|(_, (stateful, _))| stateful.history().is_some());
        let counts: Vec<TokenStream> = histories.map(|(slot, _)| quote!(self.#slot.take_lost())).collect();
        let sum = match counts.len() {
            0 => return None,
            1..FEWEST_MEMBERS => Computed::plain(quote!(#(#counts)+*)),
            _ => Computed::fold(
                "lost",
                (quote!(usize), quote!(0)),
                counts,
                |lost, count| quote!(#lost += #count;),
            ),
        };
        Some(quote!(fn take_lost(&mut self) -> usize { #sum }))
    }

    /// Hands each over, in the order of the entries.
    pub fn passes(&self) -> impl Iterator<Item = TokenStream> {
        self.select.stateful_calls().map(|(entry, ..)| match banked_at(self.banks, entry) {
            Some((Bank { field, .. }, channel)) => {
                let channel = index(channel);
                quote!(tape.part(Some(&mut self.#field.channel(#channel))))
            }
            None => {
                let slot = &self.fields[entry];
                quote!(tape.part(Some(&mut self.#slot)))
            }
        })
    }
}
