//! `ports.rs`: the structs that a program pushes and takes, and how they become rows. C has the same structs.

use proc_macro2::TokenStream;
use quote::quote;

use super::interface::{Interface, Port, needs_flag};
use crate::emit::Emitter;
use crate::plan::Type;
use crate::rust::{Module, Slot, block, doc, ident, number, primitive};

/// The type of a field's member, and a value of it.
fn member(ty: Type) -> [TokenStream; 2] {
    let name = || primitive(ty);
    match ty {
        Type::Text(length) => {
            let length = number(length + 1);
            [quote!([u8; #length]), quote!([0; #length])]
        }
        Type::Bool => [quote!(bool), quote!(false)],
        _ => {
            let name = name();
            [quote!(#name), if ty.is_float() { quote!(0.0) } else { quote!(0) }]
        }
    }
}

fn declaration(port: &Port, about: String, first: TokenStream) -> TokenStream {
    let holders = port.fields.holders.iter().zip(port.types()).zip(port.descriptions()).zip(&port.null_flags);
    let fields = holders.map(|(((holder, ty), about), flag)| {
        let (name, about, [ty, _]) = (&holder.name, about.map(doc), member(ty));
        let (ty, flags, flag) = (holder.of_each(ty), holder.of_each(quote!(bool)), flag.iter());
        quote!(#about pub #name: #ty, #(pub #flag: #flags,)*)
    });
    let (about, name) = (doc(about), &port.ty);
    quote!(#about #[derive(Clone, Copy, Debug, PartialEq)] #[repr(C)] pub struct #name { #first #(#fields)* })
}

impl Emitter<'_> {
    fn source_port(&self, port: &Port) -> [TokenStream; 2] {
        let id = self.analysis.circuit.steps[port.step].row;
        let row = &self.analysis.circuit.rows[id];
        let values = row.columns().map(|column| {
            let field = &port.fields[column];
            let value = match port.columns[column].ty {
                Type::Text(_) => quote!(qsc_bare::c::text(&tuple.#field)),
                ty if needs_flag(ty) => quote!(Some(tuple.#field)),
                _ => quote!(tuple.#field),
            };
            (column, value)
        });
        let (body, from, to) =
            (self.names.fields(id).whole_row(quote!(Self), values), &port.ty, self.names.row(id));
        let tuple = ident(if row.columns().next().is_some() { "tuple" } else { "_tuple" });
        [
            declaration(port, format!("A tuple for the source `{}`.", port.title), quote!()),
            quote!(impl From<&#from> for #to { #[inline(always)] fn from(#tuple: &#from) -> Self { #body } }),
        ]
    }

    fn sink_port(&self, port: &Port) -> [TokenStream; 2] {
        let id = self.analysis.circuit.steps[port.step].row;
        let (mut blanks, mut assignments) = (Vec::new(), Vec::new());
        for ((holder, ty), flag) in port.fields.holders.iter().zip(port.types()).zip(&port.null_flags) {
            let (name, [_, blank], flags) = (&holder.name, member(ty), flag.iter());
            let (blank, no) = (holder.of_each(blank), holder.of_each(quote!(false)));
            blanks.push(quote!(#name: #blank, #(#flags: #no,)*));
            let slots = || {
                holder.members.iter().map(|&column| (&port.fields[column], &self.names.fields(id)[column]))
            };
            assignments.extend(slots().map(|(to, from)| match ty {
                Type::Text(_) => quote!(result.#to = qsc_bare::c::bytes(&row.#from);),
                _ if needs_flag(ty) => quote!(result.#to = row.#from.unwrap_or_default();),
                _ => quote!(result.#to = row.#from;),
            }));
            assignments.extend(slots().filter_map(|(to, from)| {
                let to = Slot { name: flag.clone()?, element: to.element };
                Some(quote!(result.#to = row.#from.is_none();))
            }));
        }
        let (from, to, assignments) = (self.names.row(id), &port.ty, block(assignments));
        let [time, gap] = [
            doc("Its timestamp, since the start."),
            doc("It has no values, and says that the stream is undefined until its next row."),
        ];
        let about =
            format!("A result of the sink `{}`. A float's NULL is NaN, and text's is empty.", port.title);
        [
            declaration(port, about, quote!(#time pub time_ns: i64, #gap pub is_gap: bool,)),
            quote! {
                impl From<&Tuple<#from>> for #to {
                    #[inline]
                    fn from(tuple: &Tuple<#from>) -> Self {
                        let row = &tuple.row;
                        let mut result = Self { time_ns: tuple.time.0, is_gap: tuple.is_gap(), #(#blanks)* };
                        #assignments
                        result
                    }
                }
            },
        ]
    }

    pub(super) fn ports(&self, interface: &Interface) -> Module {
        let head = quote! {
            //! What a program pushes and takes. Text is UTF-8, and ends at a zero byte.
            #![allow(clippy::manual_memcpy, clippy::needless_range_loop, reason = "the members of channel sets go by their numbers")]
        };
        let sources = interface.sources.iter().flat_map(|port| self.source_port(port));
        let items = sources.chain(interface.sinks.iter().flat_map(|port| self.sink_port(port)));
        Module::new(head, items.collect()).importing(quote!(crate::rows), self.names.all_rows())
    }

    /// Their queues, for `memory.rs`.
    pub(super) fn port_memory(&self, interface: &Interface) -> Vec<TokenStream> {
        let of = |port: &Port, kind: TokenStream, why: String| {
            let (name, ty, about) = (self.names.global(port.step, "port"), &port.ty, doc(why));
            let slots = number(self.analysis.sizes.steps[port.step].port);
            quote!(#about pub static #name: qsc_bare::#kind<ports::#ty, #slots> = qsc_bare::#kind::new();)
        };
        let delay = |port: &Port| self.analysis.schedule.delay(port.step).total();
        let sources = interface.sources.iter().map(|port| {
            let kind = if port.is_timed { quote!(TimedPort) } else { quote!(SourcePort) };
            of(port, kind, format!("The tuples of the {} until its task has taken them.", delay(port)))
        });
        let sinks = interface.sinks.iter().map(|port| {
            of(
                port,
                quote!(SinkPort),
                format!("The rows of its delay of {}, and of its `queue`.", delay(port)),
            )
        });
        sources.chain(sinks).collect()
    }
}
