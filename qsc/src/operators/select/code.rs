//! The code that computes a row, and the struct of a step whose functions remember.

use super::banks;
use super::states::States;
use super::step::history_length;
use crate::expr::Stateful;
use crate::operators::prelude::*;

impl<'a> Code<'a> {
    /// The variables of the entries that later ones read, and a slot for every entry.
    fn variables(&self, select: &Select, banks: &[Bank], is_read: &[bool]) -> Layout {
        let called = |expr: &Expr| {
            String::from(if let Kind::Stateful(stateful, _) = &expr.kind { stateful.name() } else { "entry" })
        };
        let mut names: Vec<String> = select.entries.iter().map(called).collect();
        for (&entry, column) in select.columns.iter().zip(&self.row().schema.0) {
            names[entry] = snake(&column.name, "column");
        }
        let mut taken = Names::locals();
        let outputs: Vec<Ident> = banks.iter().map(|bank| taken.ident(&names[bank.entries[0]])).collect();
        let kind = |entry: usize| {
            (is_read[entry] && banked_at(banks, entry).is_none())
                .then(|| select.entries[entry].ty.to_string())
        };
        let mut variables =
            Layout::new(names.into_iter().zip((0..).map(kind).take(is_read.len())), &mut taken);
        for (bank, name) in banks.iter().zip(outputs) {
            for (channel, &entry) in bank.entries.iter().enumerate() {
                variables.slots[entry] = Slot { name: name.clone(), element: Some(channel) };
            }
        }
        variables
    }

    /// The step's row, after a variable for each entry that a later one reads.
    pub fn construct(&self, select: &Select, scope: Scope, banks: &[Bank]) -> TokenStream {
        let mut is_read = vec![false; select.entries.len()];
        banks.iter().flat_map(|bank| &bank.entries).for_each(|&entry| is_read[entry] = true);
        let parts = select.entries.iter().flat_map(Expr::walk);
        parts.filter_map(Expr::as_entry).for_each(|entry| is_read[entry] = true);
        let variables = self.variables(select, banks, &is_read);
        let scope = Scope { entries: &variables.slots, ..scope };
        let value = |entry: usize| Scope { entry, ..scope }.value(&select.entries[entry]);
        let arrays = variables.holders.iter().filter(|holder| holder.is_array()).map(|array| {
            let (name, ty) = (&array.name, select.entries[array.members[0]].ty);
            let [ty, nulls] = [rust_type(ty), null(ty)].map(|member| array.of_each(member));
            quote!(let mut #name: #ty = #nulls;)
        });
        let statements = block((0..is_read.len()).filter(|&entry| is_read[entry]).filter_map(|entry| {
            if let Some((bank, channel)) = banked_at(banks, entry) {
                return (channel == 0).then(|| scope.banked(bank));
            }
            let (variable, ty, value) =
                (&variables[entry], rust_type(select.entries[entry].ty), value(entry));
            Some(match variable.element {
                Some(_) => quote!(#variable = #value;),
                None => quote!(let #variable: #ty = #value;),
            })
        }));
        let columns = self.row().columns().map(|column| {
            let (entry, variable) = (select.columns[column], &variables[select.columns[column]]);
            (column, if is_read[entry] { quote!(#variable) } else { value(entry) })
        });
        let row = self.names.fields(self.step().row).whole_row(self.output_type(), columns);
        quote!(#(#arrays)* #statements #row)
    }

    /// The first value of `field`, whose functions are like `stateful`. If they share out a slab, with the
    /// statement that prepares that.
    fn first_state(
        &mut self,
        field: &Holder,
        (stateful, arguments): (&Stateful, &[Expr]),
        (density, keyed): (Envelope, Option<(u64, &Keying)>),
    ) -> (Option<TokenStream>, TokenStream) {
        let (name, ty) = (&field.name, stateful.rust_type(arguments).0);
        let (each, kept) = match (stateful, stateful.history(), keyed) {
            (&Stateful::MovingMedian(length), ..) => (expr::median_nodes(length), format!("{length} values")),
            (_, None, _) => return (None, field.of_each(quote!(stateful::#ty::NEW))),
            (_, Some(longest), None) => (history_length(self, density, longest), longest.to_string()),
            (_, Some(longest), Some((_, keying))) => {
                (keying.history_length(density, longest), longest.to_string())
            }
        };
        let ((slot, generics), count) =
            (stateful.slot_type(arguments), field.members.len() as u64 * keyed.map_or(1, |(keys, _)| keys));
        let why = format!("The tuples of the latest {kept}, for `{}`.", stateful.name());
        let slab = self.slab(
            &format!("past{}", field.members[0]),
            quote!(stateful::#slot #generics),
            each * count,
            &why,
        );
        let (all, each, longest) =
            (quote!(#slab.take(stateful::#slot::NONE)), number(each), stateful.history().map(span));
        if keyed.is_none() && !field.is_array() {
            return (None, quote!(stateful::#ty::new(#all, #longest)));
        }
        let one = quote!(stateful::#ty::new(#name.next().unwrap_or_default(), #longest));
        let value = if field.is_array() { quote!(core::array::from_fn(|_| #one)) } else { one };
        (Some(quote!(let mut #name = #all.chunks_exact_mut(#each);)), value)
    }

    /// Adds the struct with a field for each function, and returns its name. With keys, each has such a struct,
    /// and `keyed` has their number and what tells the length of one's history.
    pub fn formula(&mut self, select: &Select, keyed: Option<(u64, &Keying)>) -> &'a Ident {
        self.formula_on((self.input(0).row, self.density(0)), select, keyed)
    }

    /// The same for tuples of this type and density, in place of those of the step's input.
    pub fn formula_on(
        &mut self,
        (row, density): (RowId, Envelope),
        select: &Select,
        keyed: Option<(u64, &Keying)>,
    ) -> &'a Ident {
        let (name, input, output) = (self.names.formula(self.id), self.names.row(row), self.output_type());
        let scope = self.scope_of(row);
        // A bank's alignment would waste room in the state of each key.
        let banks = if keyed.is_none() { banks::banks(select) } else { Vec::new() };
        let states = States::new(select, &banks);
        let (mut fields, mut types, mut values, mut shares) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for Bank { field, filter, entries, .. } in &banks {
            let [sections, channels] = [filter.sections.len(), entries.len()].map(number);
            fields.push(field);
            types.push(quote!(stateful::Bank<#sections, #channels>));
            values.push(quote!(stateful::Bank::NEW));
        }
        for field in &states.fields.holders {
            let call @ (stateful, arguments) = states.call(field.members[0]);
            let ((ty, generics), (share, value)) =
                (stateful.rust_type(arguments), self.first_state(field, call, (density, keyed)));
            fields.push(&field.name);
            types.push(field.of_each(quote!(stateful::#ty #generics)));
            values.push(value);
            shares.extend(share);
        }
        let (time, row) = parameters(&select.entries);
        let takes_time = select.stateful_calls().any(|(_, stateful, _)| stateful.takes_time());
        let time = if takes_time { ident("time") } else { time };
        let scope = Scope { states: &states.fields.slots, filters: &states.filters, ..scope };
        let body = self.construct(select, scope, &banks);
        let about = doc(format!("What the functions of `{}` remember.", self.node().name));
        let value = quote!(Self { #(#fields: #values),* });
        let constructor = match keyed {
            Some(_) => {
                quote!(#[doc = " Makes the state of one key after another."] pub fn maker() -> impl FnMut() -> Self { #(#shares)* move || #value })
            }
            None => quote!(pub fn new() -> Self { #(#shares)* #value }),
        };
        let (constants, inline) = (&states.constants, banks::inline(!banks.is_empty()));
        let lasting = self.persisted().map(|_| states.pass_lasting());
        let (interrupt, restart, lost) =
            (states.interrupt(lasting.is_some()), keyed.map(|_| states.restart()), states.take_lost());
        let pruned = self.circuit.trims[self.id].states.iter().map(|&place| (place, quote!(tape.part(None))));
        let items = [
            quote!(#about pub struct #name { #(#fields: #types),* }),
            quote!(impl #name { #(#constants)* #constructor }),
            quote! {
                impl ops::Formula for #name {
                    type Input = #input;
                    type Output = #output;
                    #inline
                    fn next(&mut self, #time: Time, #row: &#input) -> #output { #body }
                    #interrupt
                    #restart
                    #lasting
                    #lost
                }
            },
            state_impl(name, states.passes(), pruned),
        ];
        self.items.queries.extend(items);
        name
    }
}
