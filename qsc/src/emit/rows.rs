//! `rows.rs`: a struct for each type of tuple, with the traits that its readers need.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::expr::Interner;
use crate::ir::{KeyShape, Row, RowId, Rows};
use crate::plan::{Class, Type};
use crate::rust::{
    Computed, Holder, Module, Slot, block, doc, ident, index, null, number, rust_type, state_impl,
};
use crate::units::Span;

#[derive(Clone, Copy, Default)]
struct Needs {
    decode: bool,
    bridge: bool,
    retain: bool,
    plant: bool,
    encode: bool,
    signal: bool,
}

fn describe(row: &Row, Holder { members, .. }: &Holder) -> TokenStream {
    let [first, last] = [0, members.len() - 1].map(|member| &row.schema.0[members[member]]);
    doc(match members.len() {
        1 => format!("The {} column `{}`.", first.class.name(), first.name),
        count => format!("{count} {} columns, from `{}` to `{}`.", first.class.name(), first.name, last.name),
    })
}

/// A pattern for `columns`, which are in order.
fn pattern(columns: &[usize]) -> TokenStream {
    let ranges = columns.chunk_by(|a, b| a + 1 == *b).map(|run| {
        let [first, last] = [run[0], run[run.len() - 1]].map(number);
        if run.len() == 1 { first } else { quote!(#first..=#last) }
    });
    quote!(#(#ranges)|*)
}

/// The parameter and the body of `decode`. Columns that are read alike share an arm.
fn decoding(row: &Row, slots: &[Slot]) -> (&'static str, TokenStream) {
    let mut ways = Interner::default();
    let mut arms: Vec<Vec<usize>> = Vec::new();
    for (column, slot) in slots.iter().enumerate() {
        let field = row.carried[column].then_some(&slot.name);
        let arm = ways.intern((field, row.is_needed(column), row.schema.0[column].ty));
        arms.resize(ways.items.len(), Vec::new());
        arms[arm].push(column);
    }
    let mut has_table = false;
    let mut read = |columns: &Vec<usize>| {
        let (first, ty) = (columns[0], rust_type(row.schema.0[columns[0]].ty));
        let element = slots[first].element.map(|element| {
            let is_even =
                columns.iter().all(|&column| slots[column].element == Some(element + column - first));
            let before = (first > element).then(|| number(first - element)).into_iter();
            has_table |= !is_even;
            if is_even { quote!([column #(- #before)*]) } else { quote!([elements[column]]) }
        });
        let field = &slots[first].name;
        match (row.is_needed(first), row.carried[first]) {
            (true, _) => quote!(reader.read(&mut self.#field #element)),
            (false, true) => quote!(reader.spare(&mut self.#field #element)),
            (false, false) => quote!(reader.skip::<#ty>()),
        }
    };
    let reads: Vec<TokenStream> = arms.iter().map(&mut read).collect();
    let elements = slots.iter().map(|slot| number(slot.element.unwrap_or(0)));
    let table = has_table.then(|| quote!(let elements = &[#(#elements),*];));
    if let [only] = &reads[..] {
        return (if slots[0].element.is_some() { "column" } else { "_column" }, quote!(#table #only;));
    }
    let patterns = arms[..arms.len() - 1].iter().map(|columns| pattern(columns)).chain([quote!(_)]);
    ("column", quote!(#table match column { #(#patterns => #reads,)* }))
}

impl Emitter<'_> {
    fn needs(&self) -> Vec<Needs> {
        let circuit = &self.analysis.circuit;
        let mut needs = vec![Needs::default(); circuit.rows.len()];
        for step in &circuit.steps {
            needs[step.row].signal |= step.traits().rows == Rows::Filtered;
            step.inputs.iter().filter_map(|port| port.window).for_each(|row| needs[row].signal = true);
            // A library has no formats.
            if self.analysis.query.is_bare {
                continue;
            }
            let source = step.source(&self.analysis.query);
            needs[step.row].decode |= step.inputs.is_empty() || source.is_some();
            needs[step.row].bridge |= source.is_some_and(|source| source.max_gap > Span::ZERO);
            needs[step.row].retain |= source.is_some_and(|source| source.retain.is_some());
            needs[step.row].plant |= source.is_some() && self.analysis.query.plant_of(step.node).is_some();
            needs[step.row].encode |= step.is_sink() || source.is_some();
        }
        needs
    }

    /// The pairs of types between which a step copies tuples.
    fn narrowings(&self) -> BTreeSet<(RowId, RowId)> {
        let (circuit, mut pairs) = (&self.analysis.circuit, BTreeSet::new());
        for step in &circuit.steps {
            pairs.extend(
                (0..step.inputs.len())
                    .map(|port| (circuit.input(step, port).row, circuit.given_row(step, port))),
            );
            if let Rows::Copied | Rows::Filtered = step.traits().rows {
                pairs.insert((circuit.given_row(step, 0), step.row));
            }
        }
        pairs.retain(|(wide, narrow)| wide != narrow);
        pairs
    }

    fn narrowing(&self, (wide, narrow): (RowId, RowId)) -> TokenStream {
        let (from, to, fields) = (self.names.row(wide), self.names.row(narrow), self.names.fields(narrow));
        let values = self.analysis.circuit.rows[narrow].columns().map(|column| {
            let field = &self.names.fields(wide)[column];
            (column, quote!(row.#field))
        });
        let (row, body) = (
            ident(if fields.holders.is_empty() { "_row" } else { "row" }),
            fields.whole_row(quote!(Self), values),
        );
        quote! {
            impl From<#from> for #to {
                #[inline(always)]
                fn from(#row: #from) -> Self { #body }
            }
        }
    }

    /// Its type, if a row is a punctuation.
    fn closing(&self, id: RowId) -> Option<TokenStream> {
        let KeyShape { points, words } = self.analysis.circuit.rows[id].punctuation?;
        let (name, [points, words]) = (self.names.row(id), [points, words].map(number));
        let about = doc("A punctuation: the words of its points, and of all its key.");
        Some(quote!(#about pub type #name = keys::Closing<#points, #words>;))
    }

    pub(super) fn rows(&self) -> Module {
        let head = quote! {
            //! The types of tuples. A float's NULL is NaN, and text's is empty.
            #![allow(dead_code, reason = "a plan need not read every column")]
            #![allow(clippy::manual_memcpy, clippy::needless_range_loop, reason = "the members of channel sets go by their numbers")]
        };
        let mut items = Vec::new();
        for (id, needs) in self.needs().into_iter().enumerate() {
            items.extend(self.closing(id).map_or_else(|| self.declaration(id).into(), |alias| vec![alias]));
            items.extend(needs.signal.then(|| self.signal(id)));
            items.extend(needs.decode.then(|| self.decode(id, needs)));
            items.extend(needs.encode.then(|| self.encode(id)));
        }
        items.extend(self.narrowings().into_iter().map(|pair| self.narrowing(pair)));
        Module::new(head, items)
            .importing(quote!(qsc_formats), ["Decode", "Encode", "FieldReader", "FieldWriter"])
    }

    /// `Self { … }` with the `class` columns from `value`, and the others from `rest`.
    fn partly(
        &self,
        id: RowId,
        class: Class,
        value: impl Fn(usize) -> TokenStream,
        rest: TokenStream,
    ) -> Computed {
        let row = &self.analysis.circuit.rows[id];
        let plain = row.columns().filter(|&index| row.schema.0[index].class == class);
        self.names.fields(id).row(quote!(Self), plain.map(|index| (index, value(index))), rest)
    }

    fn declaration(&self, id: RowId) -> [TokenStream; 4] {
        let (row, name, layout) =
            (&self.analysis.circuit.rows[id], self.names.row(id), self.names.fields(id));
        let fields: Vec<_> = layout.holders.iter().map(|holder| &holder.name).collect();
        let columns: Vec<_> = row.columns().map(|column| &row.schema.0[column]).collect();
        let about = doc(format!("A tuple of `{}`.", row.name.trim_end()));
        let docs = layout.holders.iter().map(|holder| describe(row, holder));
        let ty = |holder: &Holder| row.schema.0[holder.members[0]].ty;
        let types = layout.holders.iter().map(|holder| holder.of_each(rust_type(ty(holder))));
        let nulls = layout.holders.iter().map(|holder| holder.of_each(null(ty(holder))));
        let steps = columns.iter().any(|column| column.class == Class::Step).then(|| {
            let held = self.partly(id, Class::Step, |index| self.copied(id, index), quote!(Self::NULL));
            quote!(#[inline] fn steps(&self) -> Self { #held })
        });
        let mut steps_with_it =
            self.analysis.circuit.steps.iter().enumerate().filter(|(_, step)| step.row == id);
        let blocks = steps_with_it.any(|(step, _)| self.has_blocks(step)).then(|| {
            quote!(
                const IN_BLOCKS: bool = true;
            )
        });
        let (bytes, budget) = (number(row.bytes().0), doc("The size that the memory budget counts."));
        let passes = row.columns().map(|column| (column, &layout[column])).map(|(column, field)| {
            match row.is_needed(column) {
                true => quote!(self.#field.pass(tape)),
                false => quote!(qsc_formats::pass_spare(&mut self.#field, tape)),
            }
        });
        let blanks = (0..row.carried.len()).filter(|&column| !row.carried[column]).map(|column| {
            let ty = rust_type(row.schema.0[column].ty);
            (column, quote!(tape.blank(<#ty as sql::Value>::NULL)))
        });
        [
            quote!(#about #[derive(Clone, Copy)] pub struct #name { #(#docs pub #fields: #types),* }),
            quote!(#budget const _: () = assert!(size_of::<Tuple<#name>>() <= #bytes);),
            quote!(impl Row for #name { const NULL: Self = Self { #(#fields: #nulls),* }; #blocks #steps }),
            state_impl(name, passes, blanks),
        ]
    }

    fn copied(&self, id: RowId, column: usize) -> TokenStream {
        let field = &self.names.fields(id)[column];
        quote!(self.#field)
    }

    fn signal(&self, id: RowId) -> TokenStream {
        let (row, name) = (&self.analysis.circuit.rows[id], self.names.row(id));
        let (channels, sample) = (row.channels(), rust_type(row.sample_type()));
        let is_narrower = |column: usize| row.schema.0[column].ty != row.sample_type();
        let gets = channels.iter().map(|&column| (self.copied(id, column), is_narrower(column)));
        let gets = gets.map(|(field, widens)| if widens { quote!(#field.into()) } else { field });
        let gets = Computed::array("channels", gets.collect(), quote!(0.0));
        let sets = block(channels.iter().enumerate().map(|(channel, &column)| {
            let (field, channel) = (self.copied(id, column), index(channel));
            let narrow = is_narrower(column).then(|| quote!(as f32));
            quote!(#field = channels[#channel] #narrow;)
        }));
        let count = number(channels.len());
        let given = ident(if channels.is_empty() { "_channels" } else { "channels" });
        quote! {
            impl Signal<#count> for #name {
                type Sample = #sample;
                #[inline]
                fn channels(&self) -> [#sample; #count] { #gets }
                #[inline]
                fn set_channels(&mut self, #given: [#sample; #count]) { #sets }
            }
        }
    }

    fn decode(&self, id: RowId, needs: Needs) -> TokenStream {
        let (name, fields) = (self.names.row(id), self.names.fields(id));
        let row = &self.analysis.circuit.rows[id];
        let (column, body) = decoding(row, &fields.slots);
        let column = ident(column);
        let on_the_line = |index: usize| {
            let field = &fields[index];
            let value = quote!(sql::between(self.#field, next.#field, fraction));
            match row.schema.0[index].ty {
                Type::F64 => value,
                Type::F32 => quote!(sql::to_f32(#value)),
                _ => quote!(sql::to_int(#value)),
            }
        };
        let retains = needs.retain.then(|| {
            quote!(
                const IS_RETAINED: bool = true;
            )
        });
        let plant = needs.plant.then(|| {
            quote!(
                const HAS_PLANT: bool = true;
            )
        });
        let between = needs.bridge.then(|| {
            if row.channels().is_empty() {
                return quote!(
                    fn between(&self, _next: &Self, _fraction: f64) -> Self {
                        self.steps()
                    }
                );
            }
            let row = self.partly(id, Class::Continuous, on_the_line, quote!(self.steps()));
            quote!(fn between(&self, next: &Self, fraction: f64) -> Self { #row })
        });
        quote! {
            impl Decode for #name {
                #retains
                #plant
                #[inline]
                fn decode(&mut self, #column: usize, reader: &mut impl FieldReader) { #body }
                #between
            }
        }
    }

    fn encode(&self, id: RowId) -> TokenStream {
        let (name, fields) = (self.names.row(id), self.names.fields(id));
        let row = &self.analysis.circuit.rows[id];
        let write = |(column, field): (usize, &Slot)| match (row.is_needed(column), row.carried[column]) {
            (true, _) => quote!(writer.write(self.#field)),
            (false, true) => quote!(writer.spare(self.#field)),
            (false, false) => quote!(writer.skip()),
        };
        let writes = block(fields.slots.iter().enumerate().map(write).map(|write| quote!(#write;)));
        let events = (!row.schema.marks_gaps()).then(|| {
            quote!(
                const HAS_GAPS: bool = false;
            )
        });
        quote! {
            impl Encode for #name {
                #events
                #[inline]
                fn encode(&self, writer: &mut impl FieldWriter) { #writes }
            }
        }
    }
}
